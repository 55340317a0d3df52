"""Findings between groups: ranked with their intervals, and as a heatmap."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.compare import ABUNDANCE, DISTRIBUTION, LEVEL, MARKER
from ...core.cytometry.label_layout import lines_of
from ..page import Figure
from ..plots.theme import (
    ACCENT,
    COLOUR_BAR,
    GREY,
    HIGHLIGHT,
    INK,
    axis,
    each,
    figure,
    joined,
    plain,
    selects,
    subplot_title,
    typed,
)

DIVERGING = [[0, "#2166ac"], [0.25, "#92c5de"], [0.5, "#f7f7f7"], [0.75, "#f4a582"], [1, "#b2182b"]]
"""Blue for less and red for more, which colour-blind readers tell apart."""
FRAME: dict[str, Any] = {"showline": True, "showgrid": False, "ticks": "outside", "ticklen": 3}
_KINDS = {
    ABUNDANCE: ("Abundance", "log₂ odds within the parent", ".2~r"),
    MARKER: ("Markers", "difference of medians, as a share of the range", "~%"),
    DISTRIBUTION: ("Distribution", "distance (MMD), and the markers that carry it", ".2~r"),
}
_EFFECT_AXIS = {
    **FRAME,
    "zeroline": True,
    "zerolinecolor": INK,
    "rangemode": "tozero",
    "fixedrange": True,
}
_ROW_PIXELS, _GAP_PIXELS, _LABEL_PIXELS = 30, 58, 250


def q_text(value: float) -> str:
    """A p-value or q-value as a paper prints it."""
    return "< 0.0001" if value < 1e-4 else f"= {value:.2g}"


def ranked_figure(rows: pd.DataFrame, colours: Mapping[str, str], selected: int) -> Figure:
    """A forest plot for each kind.

    ``rows`` have a ``label`` and their contrast's ``key``; ``selected`` is in their index.
    """
    parts = [(kind, own) for kind in _KINDS if len(own := rows[rows["kind"] == kind])]
    height = _ROW_PIXELS * len(rows) + _GAP_PIXELS * (len(parts) - 1)
    traces, notes, shapes, top = [], [], [], 1.0
    layout: dict[str, Any] = {}
    for number, (kind, own) in enumerate(parts):
        suffix, bottom = str(number + 1) if number else "", top - _ROW_PIXELS * len(own) / height
        x, y, (title, unit, form) = f"x{suffix}", f"y{suffix}", _KINDS[kind]
        layout[f"xaxis{suffix}"] = axis(anchor=y, tickformat=form, nticks=7) | _EFFECT_AXIS
        layout[f"yaxis{suffix}"] = axis(
            anchor=x,
            domain=[max(bottom, 0), top],
            range=[len(own) - 0.5, -0.5],
            tickvals=list(range(len(own))),
            ticktext=[_tick(label) for label in own["label"]],
            tickfont={"size": 11},
            fixedrange=True,
        )
        notes.append(subplot_title(f"<b>{title}</b>: {unit}", suffix, font={"size": 11}))
        for place, (index, row) in enumerate(own.iterrows()):
            traces.append({**_finding(row, place, colours), "xaxis": x, "yaxis": y})
            text = f"q {plain(q_text(row['q_value']))}"
            right = {"xref": "paper", "x": 1, "xanchor": "left", "yref": y, "y": place}
            text = f"<b>{text}</b>" if row["q_value"] < LEVEL else text
            notes.append({"text": text, "showarrow": False, "font": {"size": 11}, **right})
            if index == selected:
                band = {"xref": "paper", "x0": 0, "x1": 1, "yref": y, "layer": "below"}
                fill = {"fillcolor": f"{ACCENT}1c", "line": {"width": 0}}
                edges = {"y0": place - 0.5, "y1": place + 0.5}
                shapes.append({"type": "rect", **edges, **band, **fill, **HIGHLIGHT})
        top = bottom - _GAP_PIXELS / height
    margin = {"l": 10, "r": 84, "t": 24, "b": 28}
    return figure(
        traces,
        height=height + 52,
        annotations=notes,
        shapes=shapes,
        margin=margin,
        showlegend=False,
        hovermode="y",
        **layout,
    )


def _tick(label: str) -> str:
    """At most two lines. A contrast that follows a line break takes the second."""
    name, _, contrast = label.partition("\n")
    if contrast:
        return f"{plain(name)}<br><i>{plain(contrast)}</i>"
    first, *rest = lines_of(name, _LABEL_PIXELS)
    return joined([first, " ".join(rest)] if rest else [first])


def _finding(row: pd.Series, place: int, colours: Mapping[str, str]) -> dict[str, Any]:
    colour, found = colours.get(row["population"], INK), row["q_value"] < LEVEL
    hover = [
        f"{row['label'].splitlines()[0]}, {row['contrast']}",
        f"{row['effect']:.3g} ({row['low']:.3g} to {row['high']:.3g}) {row['unit']}",
        f"p {q_text(row['p_value'])}, {row['patients']} patients",
    ]
    bars = {"array": [row["high"] - row["effect"]], "arrayminus": [row["effect"] - row["low"]]}
    return {
        "x": [row["effect"]],
        "y": [place],
        "mode": "markers",
        "marker": {"color": colour, "size": 10, "symbol": "circle" if found else "circle-open"},
        "error_x": {"color": colour if found else GREY, "thickness": 1.5, "width": 0, **bars},
        "text": [joined(hover)],
        "hoverinfo": "text",
        "meta": selects(
            kind=row["kind"],
            gate=row["population"],
            marker=row["marker"],
            contrast=row["key"],
            x=None,
            y=None,
        ),
    }


def marker_heatmap(
    effects: pd.DataFrame, marks: pd.DataFrame, titles: Sequence[str], legend: str
) -> Figure:
    """Populations × markers. ``marks`` holds the text to print on each."""
    values = effects.to_numpy(float)
    limit = max(float(np.nanmax(np.abs(values), initial=0)), 0.05)
    bar_title = {"text": plain(legend), "side": "right"}
    gates, markers = each(effects.index, "row"), each(effects.columns, "column")
    heat = {
        "type": "heatmap",
        "z": typed(values),
        "x": [plain(marker) for marker in effects.columns],
        "y": [plain(title) for title in titles],
        "text": marks.to_numpy().tolist(),
        "texttemplate": "%{text}",
        "textfont": {"size": 13},
        "zmin": -limit,
        "zmax": limit,
        "xgap": 1,
        "ygap": 1,
        "colorscale": DIVERGING,
        "colorbar": {**COLOUR_BAR, "title": bar_title, "tickformat": "+.0%"},
        "hoverongaps": False,
        "hovertemplate": "%{x} in %{y}: %{z:+.1%}<extra></extra>",
        "meta": selects(kind=MARKER, gate=gates, marker=markers, x=None, y=None),
    }
    side = axis(type="category", showgrid=False, tickfont={"size": 11}, dtick=1)
    return figure(
        [heat],
        height=max(26 * len(effects) + 100, 260),
        xaxis={**side, "tickangle": -45},
        yaxis={**side, "autorange": "reversed"},
    )
