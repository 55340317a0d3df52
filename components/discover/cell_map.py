"""The map of cells. It is an image, under a grid of unseen points that answer the pointer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from dash import html
from plotly.colors import sequential

from ...core.arrays import Floats, Ints
from ...core.cohort import Cohort, grouping_columns, known_columns
from ...core.cytometry.names import UNGATED
from ...core.discover import cell_gates
from ...core.errors import CannotAnswer
from ...core.notes import counted
from ..page import Chart, Children, Figure, View
from ..plots.density import png_address
from ..plots.theme import (
    ACCENT,
    COLOUR_BAR,
    GREY,
    HIGHLIGHT,
    INK,
    PALETTE,
    SEQUENTIAL,
    each,
    figure,
    gate_colours,
    line,
    plain,
    selects,
    showing,
    subplot_title,
    subplots,
    typed,
)
from ..widgets import muted, optional_picker, picker, row, swatch
from .view import Shown, lasso_corners, populations, positions

_POPULATION, _GATE, _SAMPLE, _MARKER, _COLUMN = "population", "gate", "sample", "m:", "c:"
_MOST_PANELS, _MOST_LISTED, _TARGETS = 12, 32, 44
_LOW, _SPAN = -0.04, 1.08
_NOT_GIVEN = "not given"


@dataclass(frozen=True)
class _Colouring:
    """Each cell's ``values``: places in ``names``, or without names a marker's scaled values."""

    title: str
    values: Floats | Ints
    names: Sequence[str] = ()
    colours: Sequence[str] = ()

    def rgb(self) -> Floats:
        table = [list(bytes.fromhex(one[1:])) for one in self.colours or sequential.Viridis]
        if self.names:
            return np.array(table, float)[self.values.astype(int)]
        stops = np.linspace(0, 1, len(table))
        return np.column_stack([np.interp(self.values, stops, c) for c in np.transpose(table)])


def _colour_options(cohort: Cohort) -> dict[str, str]:
    drawn = not set(cohort.populations) <= cohort.gating.found_gates.keys()
    options = {_POPULATION: "Population", **({_GATE: "Gate"} if drawn else {}), _SAMPLE: "Sample"}
    options |= {_COLUMN + name: name for name in grouping_columns(cohort)}
    return options | {_MARKER + marker: marker for marker in cohort.markers}


def _split_options(cohort: Cohort) -> list[str]:
    columns = known_columns(cohort)
    return [name for name in grouping_columns(cohort) if len(columns[name].levels) <= _MOST_PANELS]


def controls(cohort: Cohort, view: View) -> Children:
    return row(
        picker(view, "colour", "Colour the map by", _colour_options(cohort), width=160),
        optional_picker(view, "split", "Split by", _split_options(cohort), "Nothing", width=140),
    )


def gates_if_shown(cohort: Cohort, view: View) -> Ints | None:
    wanted = view.choice("colour", list(_colour_options(cohort))) == _GATE
    return cell_gates(cohort, populations(cohort, view)) if wanted else None


def _groups(shown: Shown, column: str) -> tuple[Ints, list[str]]:
    """Each cell's place among the groups that have any cells, and their names."""
    own = known_columns(shown.cohort)[column]
    present = {own.values[place] for place in np.unique(shown.cells.samples)}
    levels = [level for level in (*own.levels, "") if level in present]
    places = np.array([levels.index(value) if value in levels else 0 for value in own.values])
    return places[shown.cells.samples], [level or _NOT_GIVEN for level in levels]


def _colouring(shown: Shown) -> _Colouring:
    cohort, cells = shown.cohort, shown.cells
    choice = shown.view.choice("colour", list(_colour_options(cohort)))
    if choice.startswith(_MARKER):
        marker = choice.removeprefix(_MARKER)
        return _Colouring(marker, cells.events[:, cohort.markers.index(marker)])
    if choice == _POPULATION:
        return _Colouring(choice, cells.populations, shown.labels, shown.colours)
    if (gates := gates_if_shown(cohort, shown.view)) is not None:
        names = [*map(cohort.index.short.__getitem__, cohort.populations), UNGATED, "no gates"]
        colours = [*map(gate_colours(cohort).__getitem__, cohort.populations), INK, "#d5d9e0"]
        return _Colouring(choice, gates, names, colours)
    column = choice.removeprefix(_COLUMN)
    values, names = (
        (cells.samples, [*cohort.samples]) if choice == _SAMPLE else _groups(shown, column)
    )
    colours = [
        GREY if name == _NOT_GIVEN else PALETTE[at % len(PALETTE)] for at, name in enumerate(names)
    ]
    return _Colouring(column, values, names, colours)


def map_chart(cohort: Cohort, view: View) -> Chart:
    shown = Shown(cohort, view)
    places, cells, colouring = positions(cohort, view), shown.cells, _colouring(shown)
    split = view.choice("split", _split_options(cohort), "")
    panels, titles = _groups(shown, split) if split else (np.zeros(len(places), int), [""])
    if not np.isfinite(places).any():
        raise CannotAnswer("There are no cells to show.")
    columns = 1 if len(titles) == 1 else 2 if len(titles) <= 4 else 3
    frames, height = subplots(len(titles), columns, row_height=480 // columns + 20, gap=(0.02, 26))
    # Every sample counts alike, so that the groups' densities can be compared.
    weights = cells.weights / np.bincount(cells.samples, cells.weights)[cells.samples]
    rgb, traces, layout = colouring.rgb(), [], dict[str, Any](images=[], annotations=[])
    for panel, (title, (suffix, across, up)) in enumerate(zip(titles, frames, strict=True)):
        rows, x, y = panels == panel, f"x{suffix}", f"y{suffix}"
        hidden = {"visible": False, "range": [_LOW, _LOW + _SPAN], "constrain": "domain"}
        layout[f"xaxis{suffix}"] = {**hidden, "domain": across, "anchor": y}
        layout[f"yaxis{suffix}"] = {**hidden, "domain": up, "anchor": x, "scaleanchor": x}
        corner = {"xref": x, "yref": y, "x": _LOW, "y": _LOW + _SPAN, "layer": "below"}
        image = _image(places[rows], weights[rows], rgb[rows], len(places) // len(titles), columns)
        size = {"sizex": _SPAN, "sizey": _SPAN, "sizing": "stretch"}
        layout["images"].append({"source": image, **corner, **size})
        layout["annotations"] += [subplot_title(plain(title), suffix)] * bool(title)
        layout["annotations"] += _numbers(shown, places, x, y, every=columns == 1)
        own = [_targets(shown, places[rows], cells.populations[rows]), *_lasso(view)]
        traces += [{**trace, "xaxis": x, "yaxis": y} for trace in own]
    traces += [] if colouring.names else [_colour_bar(cohort, colouring.title)]
    margin = {"l": 4, "r": 4, "t": 22 if split else 4, "b": 4}
    drawn = figure(traces, height=height + 26, margin=margin, dragmode="lasso", **layout)

    def data() -> pd.DataFrame:
        samples, names = np.array(cohort.samples), np.array(shown.own.names)
        table = {"sample": samples[cells.samples], "population": names[cells.populations]}
        return pd.DataFrame(
            {**table, "x": places[:, 0], "y": places[:, 1], "events": cells.weights}
        )

    text = (
        f"A t-SNE of {counted(len(places), 'cell')} on the type markers. Rare populations get more "
        "than their share of the room. Click a population, or draw around cells, to see the events."
    )
    return Chart(
        showing(drawn, "map of cells by", colouring.title), data, [_legend(colouring), muted(text)]
    )


def _image(places: Floats, weights: Floats, rgb: Floats, typical: int, columns: int) -> str:
    """A pixel has the mean colour of its cells, and is the stronger the more events they are."""
    side, known = 640 // columns, np.isfinite(places[:, 0])
    x, y = ((places[known] - _LOW) / _SPAN * side).astype(int).T
    width = 3 if typical * columns**2 < 25_000 else 2
    sums = np.zeros((4, side * side))
    values = np.vstack([rgb[known].T, np.ones(known.sum())]) * weights[known]
    for right, up in np.ndindex(width, width):
        pixels = (y + up - 1).clip(0, side - 1) * side + (x + right - 1).clip(0, side - 1)
        sums += [np.bincount(pixels, one, side * side) for one in values]
    filled = sums[3] > 0
    density = sums[3, filled] / weights.sum() * min(typical, side * side / width**2 / 8)
    pixels = np.zeros((side * side, 4), np.uint8)
    pixels[filled, :3] = (sums[:3, filled] / sums[3, filled]).T
    pixels[filled, 3] = 255 * (0.75 + 0.12 * np.log(density)).clip(0.35, 1)
    return png_address(pixels.reshape(side, side, 4)[::-1])


def _targets(shown: Shown, places: Floats, owners: Ints) -> Figure:
    """A point in each square of a grid that has cells, for the population with most of them."""
    known, count = np.isfinite(places[:, 0]), len(shown.labels)
    squares = (places[known] * (_TARGETS - 1)).round().astype(int) @ [1, _TARGETS]
    votes = np.bincount(squares * count + owners[known], minlength=_TARGETS**2 * count)
    filled = np.flatnonzero((votes := votes.reshape(-1, count)).any(axis=1))
    owners = votes[filled].argmax(axis=1)
    gates = [shown.own.populations[place].gate for place in owners]
    return {
        "x": typed(filled % _TARGETS / (_TARGETS - 1)),
        "y": typed(filled // _TARGETS / (_TARGETS - 1)),
        "mode": "markers",
        "marker": {"size": 12, "color": "rgba(0,0,0,0)"},
        "text": [plain(shown.labels[place]) for place in owners],
        "hoverinfo": "text",
        "showlegend": False,
        "meta": selects(gate=each(gates), lasso=None, x=None, y=None),
    }


def _numbers(shown: Shown, places: Floats, x: str, y: str, *, every: bool) -> list[Figure]:
    """Each population's number, on the cell nearest to its middle."""
    labels = []
    for place in range(len(shown.labels)) if every else [shown.place]:
        own = places[(shown.cells.populations == place) & np.isfinite(places[:, 0])]
        if len(own):
            at = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()].tolist()
            chosen = place == shown.place and not shown.view.get("lasso")
            look = {"bordercolor": ACCENT, "borderwidth": 2, "borderpad": 2} if chosen else {}
            text = f"<b>{place + 1}</b>"
            where = {"x": at[0], "y": at[1], "xref": x, "yref": y, "showarrow": False}
            where |= {"xshift": 10, "yshift": 12}  # It must not hide a small island.
            labels.append({"text": text, "font": {"size": 13, "shadow": "auto"}, **where, **look})
    return labels


def _lasso(view: View) -> list[Figure]:
    if (corners := lasso_corners(view)) is None:
        return []
    x, y = np.vstack([corners, corners[:1]]).T
    return [line(x, y, {"color": INK, "width": 2}, **HIGHLIGHT)]


def _colour_bar(cohort: Cohort, marker: str) -> Figure:
    ticks, labels = cohort.pipeline.space.ticks(marker, 0, 1)
    bar = {**COLOUR_BAR, "tickvals": ticks.tolist(), "ticktext": labels, "len": 0.6}
    scale = {"color": [0], "cmin": 0, "cmax": 1, "colorscale": SEQUENTIAL, "showscale": True}
    look = {**scale, "colorbar": {**bar, "title": {"text": plain(marker)}}}
    return {"x": [None], "y": [None], "mode": "markers", "marker": look, "showlegend": False}


def _legend(colouring: _Colouring) -> Children:
    """The populations need none: the heatmap beside their numbers names them."""
    used = set(np.unique(colouring.values).tolist()) if colouring.names else set()
    if colouring.title == _POPULATION or len(used) > _MOST_LISTED:
        return None
    style = {"display": "inline-block", "marginRight": 10}
    pairs = enumerate(zip(colouring.names, colouring.colours, strict=True))
    return html.P(
        [html.Span([swatch(c), name], style=style) for at, (name, c) in pairs if at in used]
    )
