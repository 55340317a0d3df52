"""A run against time: the flow rate and some markers, with its stretches shaded."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Floats
from ...core.cleaning import QUARTILES, Kept, Removed, RunCheck, Stretch
from ...core.cytometry.label_layout import lines_of
from ..page import Figure
from ..plots.theme import ACCENT, FLAG, GREY, HIGHLIGHT, INK, axis, figure, joined, subplots

PROPOSED_COLOUR, REMOVED_COLOUR, CHOSEN_COLOUR = "#e69f00", FLAG, ACCENT
_DECIDED_COLOURS: dict[type, str] = {Removed: REMOVED_COLOUR, Kept: GREY}
_TICK_RANKS = (0.1, 0.5, 0.9)
_ROW_PIXELS = 72


def run_figure(
    run: RunCheck,
    markers: Sequence[str],
    stretches: Sequence[Stretch],
    *,
    chosen: Stretch | None = None,
    in_seconds: bool = True,
) -> Figure:
    """One row for the rate and one a marker. `assets/runs.js` lets the user drag on it.

    A marker's axis is in ranks, labelled with its values, so that every marker fills its row.
    """
    clock, unit = _clock(run), "second" if in_seconds else "tick"
    title = f"Time ({unit}s)" if len(run.times) else "Event number"
    edges = clock[run.points]
    centres = ((edges[1:] + edges[:-1]) / 2).tolist()
    rows = [_marker_row(run, marker, centres) for marker in markers]
    if len(run.times):
        rate = {"x": edges.tolist(), "y": [*(rates := _rates(run).tolist()), rates[-1]]}
        line = {"line": {"color": INK, "width": 1.5, "shape": "hv"}, "hoverinfo": "skip"}
        rows.insert(0, ([rate | line], axis(f"Events<br>a {unit}", rangemode="tozero", nticks=3)))
    places, height = subplots(len(rows), 1, row_height=_ROW_PIXELS, gap=(0, 12))
    traces, layout = [], {}
    for (own, side), (suffix, _, up) in zip(rows, places, strict=True):
        traces += [{**trace, "mode": "lines", "yaxis": f"y{suffix}"} for trace in own]
        layout[f"yaxis{suffix}"] = side | {"domain": up, "fixedrange": True}
        layout[f"yaxis{suffix}"] |= {"tickfont": {"size": 10}}
    across = axis(title, range=[clock[0], clock[-1]], fixedrange=True, showgrid=False)
    shaded = [(one, _DECIDED_COLOURS.get(type(one), PROPOSED_COLOUR)) for one in stretches]
    dragged = [_band(run, chosen, CHOSEN_COLOUR) | HIGHLIGHT] if chosen else []
    return figure(
        traces,
        height=height + 60,
        showlegend=False,
        dragmode=False,
        xaxis=across | {"anchor": f"y{places[-1][0]}", "showline": True},
        shapes=[_band(run, one, colour) for one, colour in shaded] + dragged,
        margin={"l": 10, "r": 14, "t": 10, "b": 50},
        meta={"run": {"events": run.bounds.tolist(), "places": clock.tolist()}},
        **layout,
    )


def shown_markers(run: RunCheck, stretches: Sequence[Stretch], most: int) -> list[str]:
    """The markers that the stretches name, and then the least steady."""
    named = (one.marker for one in sorted(stretches, key=lambda one: -one.size))
    unsteady = (run.markers[place] for place in (-run.unsteadiness).argsort(kind="stable"))
    return [name for name in dict.fromkeys([*named, *unsteady]) if name in run.markers][:most]


def run_data(run: RunCheck) -> pd.DataFrame:
    """One row for each point of the curves, with every marker's quartiles in the file's units."""
    bounds = run.bounds[run.points]
    columns: dict[str, Any] = {"first_event": bounds[:-1], "last_event": bounds[1:] - 1}
    if len(run.times):
        columns |= {"start_time": run.times[run.points[:-1]], "rate": _rates(run)}
    for place, marker in enumerate(run.markers):
        values = np.interp(run.quartiles[:, place], run.ranks[place], run.edges[place])
        columns |= {f"{marker} {q:.0%}": own for q, own in zip(QUARTILES, values.T, strict=True)}
    return pd.DataFrame(columns)


def _clock(run: RunCheck) -> Floats:
    return run.times if len(run.times) else run.bounds.astype(float)


def _rates(run: RunCheck) -> Floats:
    durations = np.diff(run.times[run.points])
    return np.diff(run.bounds[run.points]) / np.where(durations > 0, durations, np.nan)


def _marker_row(
    run: RunCheck, marker: str, centres: list[float]
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    place = run.markers.index(marker)
    low, median, high = run.quartiles[:, place].astype(float).round(3).T.tolist()
    unseen = {"x": centres, "line": {"width": 0}, "hoverinfo": "skip"}
    traces = [
        unseen | {"y": low},
        unseen | {"y": high, "fill": "tonexty", "fillcolor": f"{INK}33"},
        unseen | {"y": median, "line": {"color": "#0072b2", "width": 1.3}},
    ]
    values = np.interp(_TICK_RANKS, run.ranks[place], run.edges[place])
    texts = [f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2g}" for value in values]
    name = joined(lines_of(marker, 1.15 * _ROW_PIXELS))
    return traces, axis(name, range=[0, 1], tickvals=_TICK_RANKS, ticktext=texts)


def _band(run: RunCheck, stretch: Stretch, colour: str) -> dict[str, Any]:
    x0, x1 = np.interp([stretch.first, stretch.last + 1], run.bounds, _clock(run)).tolist()
    look = {"fillcolor": f"{colour}33", "line": {"color": colour, "width": 1}}
    place = {"x0": x0, "x1": x1, "yref": "paper", "y0": 0, "y1": 1}
    return {"type": "rect", "name": f"{stretch.first}-{stretch.last}", **place, **look}
