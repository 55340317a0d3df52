"""Each gate's count, share or median across the samples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.cytometry.label_layout import LETTER_PIXELS
from ..page import Figure
from ..plots.theme import INK, PALETTE, SYMBOLS, axis, each, figure, plain, selects

_WIDTH_PIXELS = 1100
_MOST_SLANTED = 30  # More names than this would touch each other at a slant.


def strip_figure(
    table: pd.DataFrame,
    names: Sequence[str],
    colours: Mapping[str, str],
    *,
    title: str,
    log: bool,
    groups: pd.Series | None,
    selected: str,
) -> Figure:
    """One dot a sample above each column of a `measure_table`; ``groups`` colours them."""
    values = table.to_numpy(float, na_value=np.nan)
    samples, places = np.nonzero(~np.isnan(values))
    long = pd.DataFrame(
        {
            "sample": table.index[samples],
            "gate": table.columns.get_level_values(0)[places],
            "name": np.array(names, object)[places],
            "value": values[samples, places],
        }
    )
    spread = samples * 0.618 % 1  # even, and the same for a sample above every gate
    long["group"] = (
        long["gate"] if groups is None else long["sample"].map(groups).replace("", "not given")
    )
    order = list(dict.fromkeys(long["group"])) if groups is None else sorted(set(long["group"]))
    if groups is not None:
        spread = (pd.Index(order).get_indexer(long["group"]) + 0.2 + 0.6 * spread) / len(order)
    long["x"] = places + 0.7 * (spread - 0.5)
    traces = []
    for place, group in enumerate(order):
        rows = long[long["group"] == group]
        look = {"color": colours[group]} if groups is None else _group_look(place)
        traces.append(
            {
                "name": plain(group),
                "x": rows["x"].round(3).tolist(),
                "y": rows["value"].tolist(),
                "text": list(map(plain, rows["sample"] + " · " + rows["name"])),
                "mode": "markers",
                "marker": {"size": 7 if len(table) < 80 else 4, "opacity": 0.8, **look},
                "hovertemplate": "%{text}<br>%{y:,.4~r}<extra></extra>",
                "meta": selects(
                    sample=each(rows["sample"]), gate=each(rows["gate"]), page="samples"
                ),
            }
        )
    own = long[long["sample"] == selected]
    ring = {"symbol": "circle-open", "size": 14, "color": INK, "line": {"width": 2}}
    traces.append(
        {"x": own["x"].tolist(), "y": own["value"].tolist(), "mode": "markers", "marker": ring}
        | {"hoverinfo": "skip", "showlegend": False}
    )
    ticks: dict[str, Any] = {
        "tickvals": np.arange(table.shape[1]).tolist(),
        "ticktext": list(map(plain, names)),
    }
    scale = {"type": "log", "dtick": 1, "tickformat": ",~r"} if log else {"type": "linear"}
    longest = LETTER_PIXELS * max(map(len, names), default=0)
    upright = longest * table.shape[1] > _WIDTH_PIXELS and table.shape[1] > _MOST_SLANTED
    return figure(
        traces,
        height=270 + int(longest * (0.9 if upright else 0.5)),
        showlegend=groups is not None,
        xaxis=axis(
            showgrid=False,
            ticklabeloverflow="allow",
            autotickangles=[-90] if upright else [0, -35],
            range=[-0.6, table.shape[1] - 0.4],
            **ticks,
        ),
        yaxis=axis(plain(title), **scale),
    )


def _group_look(place: int) -> dict[str, str]:
    return {"color": PALETTE[place % len(PALETTE)], "symbol": SYMBOLS[place % len(SYMBOLS)]}
