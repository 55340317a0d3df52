"""A sample's tree as a folded dendrogram, and the marker profile of a node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.cytometry.label_layout import LETTER_PIXELS, Label, lines_of, spread_out
from ...core.sampling.dendrogram import Dendrogram
from ..page import Figure
from ..plots.theme import (
    ACCENT,
    CLEAR,
    GREY,
    HIGHLIGHT,
    INK,
    LEGEND_ABOVE,
    SILENT,
    axis,
    each,
    figure,
    joined,
    line,
    plain,
    points,
    selects,
)

_ROW_PIXELS, _MOST_PIXELS = 18, 1000
_MOST_EXTRA_ROWS = 25
# Across the plot: the root is at 0, the folded clusters at 1, then their bars, then their names.
_LEFT, _BAR_START, _BAR_WIDTH, _TEXT_START = -0.05, 1.04, 0.3, 1.36
_WIDTH_PIXELS, _LABEL_PIXELS = 590, 190  # The figure on a laptop, and a line of a label.
_BRANCH_LEVELS = (0.02, 0.2, 0.5, 0.85)


@dataclass(frozen=True)
class Folded:
    """The nodes that are drawn, and their places. ``rows`` are the folded ones, top down."""

    hierarchy: Dendrogram
    rows: list[int]
    places: dict[int, tuple[float, float]]

    def holder(self, node: int) -> int | None:
        """The node itself if it is drawn, else the row that hides it, if any."""
        drawn = [step for step in self.hierarchy.path_to(node) if step in self.places]
        return drawn[-1] if drawn else None


@dataclass(frozen=True)
class Colouring:
    """Each node's shares of some names. ``followed`` is its part of one population's events."""

    names: Sequence[str]
    colours: Sequence[str]
    shares: Floats
    followed: Floats | None = None


def fold(hierarchy: Dendrogram, top: int, rows: int, reveal: int | None = None) -> Folded:
    """Open the most prominent splits below ``top``, and a short enough way down to ``reveal``."""
    first, stop = hierarchy.spans[top]
    merges = np.arange(hierarchy.n_leaves, top + 1)
    below = merges[(hierarchy.spans[merges, 0] >= first) & (hierarchy.spans[merges, 1] <= stop)]
    opened = set(below[::-1][: rows - 1].tolist())
    way = [] if reveal is None else hierarchy.path_to(reveal)[:-1]
    if top in way and len(set(way := way[way.index(top) :]) - opened) <= _MOST_EXTRA_ROWS:
        opened |= set(way)
    children = {node: hierarchy.children[node - hierarchy.n_leaves].tolist() for node in opened}
    ends = {top, *(child for pair in children.values() for child in pair)} - opened
    ordered = sorted(ends, key=lambda node: hierarchy.spans[node, 0])
    places = {node: (0, float(row)) for row, node in enumerate(ordered)}
    for node in sorted(opened):
        (left, above), (right, beneath) = (places[child] for child in children[node])
        places[node] = (max(left, right) + 1, (above + beneath) / 2)
    depth = max(places[top][0], 1)
    return Folded(hierarchy, ordered, {n: (1 - x / depth, y) for n, (x, y) in places.items()})


def dendrogram(
    folded: Folded,
    sizes: Ints,
    colouring: Colouring,
    *,
    tokens: Mapping[int, str],
    labels: Mapping[int, str],
    selected: Sequence[int],
) -> Figure:
    """The folded tree. A click on a node sets the view's ``node`` to its token."""
    nodes, rows = list(folded.places), folded.rows
    height = int(np.clip(_ROW_PIXELS * len(rows) + 30, 440, _MOST_PIXELS))
    roomy = _ROW_PIXELS * len(rows) <= 1.3 * _MOST_PIXELS
    diameters = dict(zip(nodes, (5 + 11 * (sizes[nodes] / sizes[nodes].max()) ** 0.4), strict=True))
    texts = [_row_text(node, sizes, colouring) for node in rows] if roomy else [""]
    for_text = min(0.88 * LETTER_PIXELS * max(map(len, texts)) / _WIDTH_PIXELS, 0.65)
    ranges = (_LEFT, _LEFT + (_TEXT_START - _LEFT) / (1 - for_text)), (len(rows) - 0.4, -1.2)
    hover = {node: _hover(node, sizes, colouring, labels) for node in nodes}

    def clickable(shown: Sequence[int]) -> dict[str, Any]:
        meta = selects(node=each([tokens[node] for node in shown]), refine=None)
        return {"hovertext": [hover[node] for node in shown], "hoverinfo": "text", "meta": meta}

    def at(shown: Sequence[int], marker: dict[str, Any]) -> dict[str, Any]:
        x, y = np.reshape([folded.places[node] for node in shown], (-1, 2)).T
        return points(x, y, marker)

    marks = {
        "size": [diameters[node] * (1 if roomy else 0.5) for node in nodes],
        "color": [_node_colour(colouring, node) for node in nodes],
        "line": {"width": 0.7, "color": INK},
        "opacity": 1,
    }
    ringed = list({own for node in selected if (own := folded.holder(node)) is not None})
    ring = {
        "size": [diameters[node] + 9 for node in ringed],
        "color": ACCENT,
        "line": {"width": 2.5},
    }
    ring["symbol"] = ["circle-open" if node in selected else "diamond-open" for node in ringed]
    whole_rows: dict[str, Any] = {"type": "bar", "orientation": "h", "width": 1, "base": _BAR_START}
    whole_rows |= {"x": [ranges[0][1] - _BAR_START] * len(rows), "y": list(range(len(rows)))}
    traces = [
        *_branches(folded, colouring),
        at(ringed, ring) | SILENT | HIGHLIGHT,
        at(nodes, marks) | {"name": "nodes", **clickable(nodes)},
        _bars(rows, colouring) | {"hoverinfo": "skip"},
        whole_rows | {"marker": {"color": CLEAR}, **clickable(rows)},
    ]
    if roomy:
        place = {"x": [_TEXT_START] * len(rows), "y": list(range(len(rows)))}
        look = {"textposition": "middle right", "textfont": {"size": 11}, "cliponaxis": False}
        traces.append({"mode": "text", "text": list(map(plain, texts)), **look, **place, **SILENT})
    return figure(
        traces,
        height=height,
        showlegend=False,
        barmode="overlay",
        dragmode=False,
        margin={"l": 4, "r": 4, "t": 6, "b": 4},
        xaxis={"visible": False, "range": list(ranges[0]), "fixedrange": True},
        yaxis={"visible": False, "range": list(ranges[1]), "fixedrange": True},
        annotations=_node_labels(folded, labels, ranges, height),
    )


def _node_labels(
    folded: Folded, labels: Mapping[int, str], ranges: Sequence[Sequence[float]], height: int
) -> list[dict[str, Any]]:
    """The populations' names among the branches, each joined to its node by a line."""
    named = [node for node in folded.places if node in labels]
    (left, right), (bottom, top) = ranges
    scale = np.array([_WIDTH_PIXELS / (right - left), height / (top - bottom)])
    pixels = [(np.array(folded.places[node]) - (left, bottom)) * scale for node in named]
    room, wanted = (1 - left) * scale[0] - 8, []
    for node, (x, y) in zip(named, pixels, strict=True):
        lines = lines_of(labels[node], min(room, _LABEL_PIXELS))
        wide, tall = Label(lines, x, y).size
        wanted.append(Label(lines, x - wide / 2 - 8, y + tall / 2 + 2))
    look = {"font": {"size": 11, "weight": 600}, "borderpad": 0, "standoff": 4}
    look |= {"arrowcolor": INK, "arrowwidth": 1, "arrowhead": 0}
    centres = spread_out(wanted, room, height)
    return [
        {"text": joined(label.lines), "x": folded.places[node][0], "y": folded.places[node][1]}
        | {"ax": float(centre[0] - point[0]), "ay": float(point[1] - centre[1]), **look}
        for node, label, point, centre in zip(named, wanted, pixels, centres, strict=True)
        if not np.isnan(centre[0])
    ]


def _branches(folded: Folded, colouring: Colouring) -> list[dict[str, Any]]:
    """Elbows from each node to its parent, thicker where more of the followed population is."""
    lines: dict[int, list[tuple[float | None, float | None]]] = {}
    for node, (x, y) in folded.places.items():
        if (parent := int(folded.hierarchy.parents[node])) in folded.places:
            part = 0 if colouring.followed is None else colouring.followed[node]
            from_x, from_y = folded.places[parent]
            elbow = [(from_x, from_y), (from_x, y), (x, y), (None, None)]
            lines.setdefault(int(np.searchsorted(_BRANCH_LEVELS, part)), []).extend(elbow)
    traces = []
    for level, elbows in sorted(lines.items()):
        look = {"color": colouring.colours[0] if level else GREY, "width": 1 + level}
        across, down = np.array(elbows).T
        traces.append(line(across, down, look))
    return traces


def _bars(rows: list[int], colouring: Colouring) -> dict[str, Any]:
    widths = _BAR_WIDTH * colouring.shares[rows]
    starts = _BAR_START + widths.cumsum(axis=1) - widths
    row, part = np.nonzero(widths > 5e-4)
    return {
        "type": "bar",
        "orientation": "h",
        "y": row.tolist(),
        "x": widths[row, part].round(4).tolist(),
        "base": starts[row, part].round(4).tolist(),
        "width": 0.72,
        "marker": {"color": [colouring.colours[p] for p in part.tolist()], "line": {"width": 0}},
    }


def _node_colour(colouring: Colouring, node: int) -> str:
    """The main population's colour, which fades as its share falls."""
    part = 0 if colouring.followed is not None else int(colouring.shares[node].argmax())
    full = np.array(list(bytes.fromhex(colouring.colours[part][1:])))
    return "#" + bytes((240 + (full - 240) * colouring.shares[node, part]).astype(np.uint8)).hex()


def _row_text(node: int, sizes: Ints, colouring: Colouring) -> str:
    part = 0 if colouring.followed is not None else int(colouring.shares[node].argmax())
    share, name = colouring.shares[node, part], colouring.names[part]
    return f"{sizes[node]:,}" + (f" · {share:.0%} {name}" if name and share >= 0.005 else "")


def _hover(node: int, sizes: Ints, colouring: Colouring, labels: Mapping[int, str]) -> str:
    shares = colouring.shares[node]
    lines = [f"<b>Node {node}</b>: {sizes[node]:,} events"]
    lines += [f"Labelled {plain(labels[node])}"] if node in labels else []
    for part in np.argsort(-shares)[:4]:
        if shares[part] >= 0.005 and colouring.names[part]:
            lines.append(f"{shares[part]:.0%} {plain(colouring.names[part])}")
    if colouring.followed is not None:
        lines.append(f"Holds {colouring.followed[node]:.0%} of all {plain(colouring.names[0])}")
    return "<br>".join(lines)


def profile(markers: Sequence[str], own: Floats, whole: Floats, colour: str) -> Figure:
    """Five percentiles of each marker, for the selection and for the whole sample."""
    traces = [
        {
            "type": "box",
            "orientation": "h",
            "name": name,
            "y": [plain(marker) for marker in markers],
            **dict(
                zip(("lowerfence", "q1", "median", "q3", "upperfence"), v.tolist(), strict=True)
            ),
            "marker": {"color": shade},
            "line": {"width": 1.2},
            "hoverinfo": "skip",
        }
        for name, v, shade in (("Selected", own, colour), ("Whole sample", whole, GREY))
    ]
    return figure(
        traces,
        height=max(370, 22 * len(markers) + 70),
        boxmode="group",
        boxgap=0.25,
        legend=LEGEND_ABOVE,
        xaxis=axis(range=[-0.15, 1.25], tickvals=[0, 1], ticktext=["low", "high"]),
        yaxis=axis(type="category", autorange="reversed", showgrid=False, dtick=1),
    )
