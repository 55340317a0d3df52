"""The map of gates."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..page import Figure
from .theme import FLAG, INK, axis, each, figure, plain, selects


def map_figure(
    points: pd.DataFrame,
    looks: Mapping[str, tuple[str, str]],
    *,
    selected: tuple[str, str] = ("", ""),
    height: int = 540,
) -> Figure:
    """One point a gate.

    ``points`` has the columns sample, gate, name, group, events, x, y, automatic and flag (the
    reason, or empty). ``looks`` gives each group its colour and symbol.
    """
    size = 9 if len(points) < 600 else 6 if len(points) < 3000 else 4
    traces = []
    for group, (colour, symbol) in looks.items():
        rows = points[points["group"] == group]
        if rows.empty:
            continue
        symbols = [f"{symbol}-open" if automatic else symbol for automatic in rows["automatic"]]
        marker = {"color": colour, "symbol": symbols if rows["automatic"].any() else symbol}
        trace = _trace(rows, plain(group), {**marker, "size": size, "opacity": 0.85})
        meta = selects(sample=each(rows["sample"]), gate=each(rows["gate"]))
        texts = list(map(_hover, rows.itertuples()))
        traces.append({**trace, "text": texts, "hoverinfo": "text", "meta": meta})
    flagged = points[points["flag"] != ""]
    chosen = points[(points["sample"] == selected[0]) & (points["gate"] == selected[1])]
    for rows, name, colour, width in (
        (flagged, "Flagged", FLAG, 19),
        (chosen, "Selected", INK, 27),
    ):
        ring = {"symbol": "circle-open", "size": width, "color": colour, "line": {"width": 2}}
        traces.append({**_trace(rows, name, ring), "hoverinfo": "skip"})
    hidden = axis(showticklabels=False, showgrid=False)
    return figure(
        traces,
        height=height,
        xaxis=hidden,
        yaxis={**hidden, "scaleanchor": "x"},
        showlegend=True,
        legend={"itemsizing": "constant"},
        uirevision="map",
    )


def _trace(rows: pd.DataFrame, name: str, marker: dict[str, Any]) -> dict[str, Any]:
    places = {column: rows[column].round(3).tolist() for column in ("x", "y")}
    return {"name": name, **places, "mode": "markers", "marker": marker}


def _hover(point: Any) -> str:
    lines = [f"{point.sample} · {point.name}", f"{point.events:,} events"]
    lines += ["automatic"] if point.automatic else []
    return "<br>".join(map(plain, [*lines, *([point.flag] if point.flag else [])]))
