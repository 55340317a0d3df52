"""The map of gates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.cytometry.label_layout import Label, lines_of, spread_out
from ..page import Figure
from ..plots.theme import FLAG, INK, axis, each, figure, plain, selects
from ..plots.traces import joined

_MOST_NAMED = 8
_LEGEND_PIXELS = 190  # A longer name would take the room of the map.


def map_figure(
    points: pd.DataFrame,
    looks: Mapping[str, tuple[str, str]],
    *,
    selected: tuple[str, str] = ("", ""),
    height: int = 510,
    named: bool = True,
) -> Figure:
    """One point a gate.

    ``points`` has the columns sample, gate, name, group, events, x, y, automatic and flag (the
    reason, or empty). ``looks`` gives each group its colour and symbol. If ``named``, the
    flagged gates' names are written beside them, which takes the page's whole width.
    """
    size = 9 if len(points) < 600 else 6 if len(points) < 3000 else 4
    traces = []
    for group, (colour, symbol) in looks.items():
        rows = points[points["group"] == group]
        if rows.empty:
            continue
        symbols = [f"{symbol}-open" if automatic else symbol for automatic in rows["automatic"]]
        marker = {"color": colour, "symbol": symbols if rows["automatic"].any() else symbol}
        trace = _trace(
            rows, joined(lines_of(group, _LEGEND_PIXELS)), {**marker, "size": size, "opacity": 0.85}
        )
        traces.append({**trace, **_selectable(rows)})
    flagged = points[points["flag"] != ""]
    chosen = points[(points["sample"] == selected[0]) & (points["gate"] == selected[1])]
    # Drawn again on top, since a bad gate often lies under the very gates that it resembles.
    colours, symbols = ([looks[group][part] for group in flagged["group"]] for part in (0, 1))
    on_top = _trace(flagged, "", {"color": colours, "symbol": symbols, "size": size})
    traces.append({**on_top, **_selectable(flagged), "showlegend": False})
    names = _names(flagged, points, height) if named and 0 < len(flagged) <= _MOST_NAMED else []
    for rows, name, colour, width in (
        (flagged, "Flagged", FLAG, 19),
        (chosen, "Selected", INK, 27),
    ):
        ring = {"symbol": "circle-open", "size": width, "color": colour, "line": {"width": 2}}
        traces.append({**_trace(rows, name, ring), "hoverinfo": "skip"})
    hidden = axis(visible=False)
    return figure(
        traces,
        height=height,
        xaxis=hidden,
        yaxis={**hidden, "scaleanchor": "x"},
        showlegend=True,
        annotations=names,
        legend={"itemsizing": "constant"},
        uirevision="map",
    )


def _names(flagged: pd.DataFrame, points: pd.DataFrame, height: int) -> list[dict[str, Any]]:
    """The flagged gates' names, apart from each other, with a line to each one's point."""
    corner, span = points[["x", "y"]].min(), np.ptp(points[["x", "y"]].to_numpy(), axis=0).max()
    at = ((flagged[["x", "y"]] - corner) * 0.8 * height / (span or 1)).to_numpy() + 0.1 * height
    texts = flagged["sample"] + " · " + flagged["name"]
    labels = [
        Label(lines_of(text, _LEGEND_PIXELS), x + 30, y + 36)
        for text, (x, y) in zip(texts, at, strict=True)
    ]
    arrow = {"standoff": 10, "arrowcolor": FLAG, "arrowwidth": 1, "arrowhead": 0}
    moves = np.nan_to_num(spread_out(labels, height, height) - at).tolist()
    return [
        {"text": joined(label.lines), "x": x, "y": y, "ax": right, "ay": -up, **arrow}
        for label, x, y, (right, up) in zip(labels, flagged["x"], flagged["y"], moves, strict=True)
    ]


def _trace(rows: pd.DataFrame, name: str, marker: dict[str, Any]) -> dict[str, Any]:
    places = {column: rows[column].round(3).tolist() for column in ("x", "y")}
    return {"name": name, **places, "mode": "markers", "marker": marker}


def _selectable(rows: pd.DataFrame) -> dict[str, Any]:
    meta = selects(sample=each(rows["sample"]), gate=each(rows["gate"]))
    return {"text": list(map(_hover, rows.itertuples())), "hoverinfo": "text", "meta": meta}


def _hover(point: Any) -> str:
    lines = [f"{point.sample} · {point.name}", f"{point.events:,} events"]
    lines += ["automatic"] if point.automatic else []
    return "<br>".join(map(plain, [*lines, *([point.flag] if point.flag else [])]))
