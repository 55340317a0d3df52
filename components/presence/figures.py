"""One population's events in each sample, against what its background can give."""

import numpy as np
import pandas as pd

from ...core.presence import CANNOT_TELL, DETECTED_FROM, NOT_DETECTED, PRESENT
from ..page import Figure
from ..plots.theme import GREY, INK, axis, each, figure, plain, selects

_SYMBOLS = {PRESENT: "circle", NOT_DETECTED: "circle-open", CANNOT_TELL: "x"}
_MOST_NAMED = 60


def presence_figure(rows: pd.DataFrame, colour: str) -> Figure:
    """``rows`` are those of `presence_table` for one population, with a number of events."""
    rows = rows.assign(place=range(len(rows)), needed=(rows["critical"] + 1).clip(DETECTED_FROM))
    dash = {"symbol": "line-ew", "size": 14, "line": {"width": 2, "color": INK}}
    traces = [_points(rows, "needed", "Fewest that count as present", dash)]
    for call, symbol in _SYMBOLS.items():
        look = {"symbol": symbol, "size": 10, "color": GREY if call == CANNOT_TELL else colour}
        traces.append(_points(rows[rows["call"] == call], "events", call.capitalize(), look))
    top = max(rows["events"].max(), rows["needed"].max())
    ticks = [0, *(10**power for power in range(int(np.log10(top)) + 2))]
    named = rows.iloc[:: 1 + len(rows) // _MOST_NAMED]
    return figure(
        traces,
        showlegend=True,
        legend={"orientation": "h", "y": 1.12},
        xaxis=axis(tickvals=named["place"].tolist(), ticktext=[*map(plain, named["sample"])]),
        yaxis=axis(
            "Events that look like it",
            tickvals=np.arcsinh(ticks).tolist(),
            ticktext=[f"{tick:,}" for tick in ticks],
            range=[-0.3, float(np.arcsinh(top)) + 0.5],
        ),
    )


def _points(rows: pd.DataFrame, column: str, name: str, marker: dict[str, object]) -> Figure:
    texts = [
        f"{plain(row.sample)}: {row.call}<br>{row.events:,} events; the background gives up to "
        f"{row.critical:,}<br>Detected from {row.limit:,} events, and quantified from "
        f"{row.quantification_limit:,}"
        for row in rows.itertuples()
    ]
    return {
        "name": name,
        "x": rows["place"].tolist(),
        "y": np.arcsinh(rows[column].to_numpy(float)).tolist(),
        "mode": "markers",
        "marker": marker,
        "text": texts,
        "hoverinfo": "text",
        "meta": selects(page="tree", sample=each(rows["sample"]), gate=each(rows["population"])),
    }
