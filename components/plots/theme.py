"""The look and the pieces that all figures share, and how a figure says what a click selects.

Figures are plain dicts, which cost nothing to build. Their backgrounds are clear and the style
sheet colours their text and lines, so one figure serves both themes.
"""

import base64
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...core.cohort import Cohort, cached
from ..page import Figure

SILENT: dict[str, Any] = {"hoverinfo": "skip", "showlegend": False}
"""For a trace that only guides the eye."""
HIGHLIGHT: dict[str, Any] = {"legendgroup": "the selection"}
"""For a trace or a shape that only marks the selection, and so is left out of downloads."""
LEGEND_ABOVE = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
COLOUR_BAR = {"thickness": 12, "outlinewidth": 0}


# Okabe and Ito's colours, then Paul Tol's: both sets stay apart for colour-blind readers.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8a6fdf", "#999933"),
    *("#a8326e", "#44aa99", "#ee8866", "#117733", "#aa4499", "#77aadd", "#bbcc33", "#a6611a"),
)
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross")
GREY = "#98a0ab"
"""Ungated events, and anything in the background."""
INK = "#6b7480"
"""Lines and marks that are no population's; it shows on light and on dark."""
ACCENT = "#2f7de1"
FLAG = "#e5484d"
SEQUENTIAL = "Viridis"
CLEAR = "rgba(0,0,0,0)"


def gate_colours(cohort: Cohort) -> dict[str, str]:
    """Each gate's colour, the same on every page. Gates without children get the first ones."""
    return {gate: PALETTE[place % len(PALETTE)] for gate, place in _places(cohort).items()}


def gate_symbols(cohort: Cohort) -> dict[str, str]:
    """A shape for each gate, so that colour is not all that tells them apart."""
    return {gate: SYMBOLS[place % len(SYMBOLS)] for gate, place in _places(cohort).items()}


@cached
def _places(cohort: Cohort) -> dict[str, int]:
    """Leaves come first; gates that were made here come last, so that no other changes colour."""
    parents, gating = set(cohort.index.parents.values()), cohort.gating
    origins = (gating.origins(sample).items() for sample in cohort.gated)
    imported = {gate for own in origins for gate, origin in own if origin == "imported"}
    gates = sorted(cohort.gates, key=lambda gate: (gate not in imported, gate in parents))
    return {gate: place for place, gate in enumerate(gates)}


def plain(text: object) -> str:
    """A name as Plotly must be given it, which would otherwise read it as markup or a template."""
    return escape(str(text), quote=False).replace("%{", "%&#123;")


def typed(values: ArrayLike) -> dict[str, str]:
    """Many numbers, in Plotly's compact binary form."""
    array = np.ascontiguousarray(values, dtype="<f4")
    shape = ",".join(map(str, array.shape))
    return {"dtype": "f4", "bdata": base64.b64encode(array.tobytes()).decode(), "shape": shape}


def axis(title: str = "", **more: Any) -> dict[str, Any]:
    """An axis; ``title`` must be `plain` already."""
    look = {"gridcolor": "#e6e9ee", "linecolor": "#c4cad3", "zeroline": False, "automargin": True}
    return {"title": {"text": title, "standoff": 6}, **look, **more}


def figure(traces: Sequence[dict[str, Any]], *, height: int = 380, **layout: Any) -> Figure:
    """Traces in the shared layout."""
    shared = {
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "font": {"family": "Inter, system-ui, sans-serif", "size": 12, "color": "#39414d"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "#20262f", "bordercolor": "#20262f", "font": {"color": "#fff"}},
        "colorway": PALETTE,
        "xaxis": axis(),
        "yaxis": axis(),
    }
    return {"data": list(traces), "layout": {**shared, **layout}}


def showing(drawn: Figure, *words: str) -> Figure:
    """The figure, with the words that name its downloads. Without them, its tile's title does."""
    meta = {**drawn["layout"].get("meta", {}), "shows": " ".join(filter(None, words))}
    return {**drawn, "layout": {**drawn["layout"], "meta": meta}}


def selects(**view: object) -> dict[str, Any]:
    """A trace's ``meta``: a click sets these keys of the view, to a text or as `each` says."""
    return {"select": view}


def each(values: Sequence[object], by: str = "point") -> dict[str, Any]:
    """One value for each ``point`` of a trace, or for each ``row`` or ``column`` of a heatmap."""
    return {"by": by, "values": list(values)}


def subplots(
    count: int, columns: int, *, row_height: int, gap: tuple[float, int] = (0.06, 70)
) -> tuple[list[tuple[str, list[float], list[float]]], int]:
    """For a grid of plots: each one's axis suffix, x domain and y domain; and the whole height.

    ``gap`` is a share of the width between columns, and pixels between rows.
    """
    rows = max(-(-count // columns), 1)
    height = rows * row_height + (rows - 1) * gap[1]
    width = (1 - gap[0] * (columns - 1)) / columns
    places = []
    for place in range(count):
        left = place % columns * (width + gap[0])
        top = 1 - place // columns * (row_height + gap[1]) / height
        domains = [left, min(left + width, 1)], [max(top - row_height / height, 0), top]
        places.append((str(place + 1) if place else "", *domains))
    return places, height


def subplot_title(text: str, suffix: str, **more: Any) -> dict[str, Any]:
    """An annotation above a subplot; ``text`` must be `plain` already."""
    place = {"xref": f"x{suffix} domain", "yref": f"y{suffix} domain", "x": 0, "y": 1}
    return {
        "text": text,
        "showarrow": False,
        "xanchor": "left",
        "yanchor": "bottom",
        "align": "left",
        **place,
        **more,
    }


def joined(lines: Sequence[str]) -> str:
    """Lines as one text for Plotly."""
    return "<br>".join(map(plain, lines))


def points(x: ArrayLike, y: ArrayLike, marker: Mapping[str, Any], **more: Any) -> dict[str, Any]:
    places = {"x": np.asarray(x).tolist(), "y": np.asarray(y).tolist()}
    return {**places, "mode": "markers", "marker": dict(marker), "cliponaxis": False, **more}


def line(x: ArrayLike, y: ArrayLike, look: Mapping[str, Any], **more: Any) -> dict[str, Any]:
    """A `SILENT` line, which breaks at each ``None``."""
    places = {"x": np.asarray(x).tolist(), "y": np.asarray(y).tolist()}
    return {**places, "mode": "lines", "line": dict(look), **SILENT, **more}


def rings(
    x: ArrayLike, y: ArrayLike, colour: str = INK, size: int = 15, name: str = ""
) -> dict[str, Any]:
    """Around flagged points, or in `INK` around selected ones. A ``name`` is for the legend."""
    ring = {"symbol": "circle-open", "size": size, "color": colour, "line": {"width": 2}}
    drawn = points(x, y, ring, name=name, hoverinfo="skip", showlegend=bool(name))
    return drawn | HIGHLIGHT if colour == INK else drawn


def group_look(place: int) -> dict[str, str]:
    """The colour and symbol of a group of samples."""
    return {"color": PALETTE[place % len(PALETTE)], "symbol": SYMBOLS[place % len(SYMBOLS)]}


def category_axis(texts: Sequence[str], step: int = 1) -> dict[str, Any]:
    """The places 0, 1 and so on, under every ``step``-th of ``texts``, which must be `plain`."""
    ticks: dict[str, Any] = {
        "tickvals": list(range(0, len(texts), step)),
        "ticktext": texts[::step],
    }
    return axis(showgrid=False, range=[-0.5, len(texts) - 0.5], **ticks)
