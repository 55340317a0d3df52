"""The samples behind a finding: one point each, a map of them, and where their events differ."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.cohort import Space
from ...core.compare import ExtraEvents
from ...core.cytometry.label_layout import lines_of
from ..page import Figure
from ..plots.density import Scale
from ..plots.theme import (
    FLAG,
    GREY,
    INK,
    PALETTE,
    SYMBOLS,
    axis,
    each,
    figure,
    plain,
    selects,
    typed,
)
from ..plots.traces import joined
from .figures import DIVERGING

_SPREAD = 0.22  # of the distance between two groups, on each side
_MOST_NAMED_LEVELS = 12
_LEGEND = {"orientation": "h", "x": 0, "y": -0.2, "yanchor": "top"}


def value_scale(space: Space, marker: str, low: float, high: float) -> Scale:
    """A marker's axis over a part of its range, with at least three ticks."""
    ticks, labels = space.ticks(marker, low, high)
    if sum(map(bool, labels)) < 3:
        ends = space.unscale(marker, np.linspace(low, high, 400))
        step = 10 ** np.floor(np.log10(np.ptp(ends) / 4 or 1))
        values = np.unique(np.round(ends[40::80] / step) * step)
        ticks = np.interp(values, ends, np.linspace(low, high, 400))
        labels = [f"{value + 0:,.6g}" for value in values]
    return Scale(marker, low, high, ticks.tolist(), labels)


def dots_figure(
    points: pd.DataFrame,
    levels: Sequence[str],
    y_axis: dict[str, Any],
    leads_to: Mapping[str, str],
    *,
    title: str,
    x_title: str,
    trend: bool,
) -> Figure:
    """One point a sample, with lines between pairs and a bar at each group's median.

    ``points`` has the columns ``sample``, ``place`` (on the x axis), ``group``, ``unit``, ``pair``,
    ``y``, ``low``, ``high``, ``hover``, ``estimated`` and ``flagged``.
    """
    order = points.groupby("group")["pair" if points["pair"].nunique() > 1 else "sample"]
    # Steps of the golden ratio spread any number of points evenly, and a pair's alike.
    aside = order.transform(lambda own: (pd.factorize(own, sort=True)[0] * 0.618 + 0.5) % 1)
    places = points.groupby("group")["place"].first()
    width = float(np.diff(places).min()) * _SPREAD if len(places) > 1 else _SPREAD
    points = points.assign(x=points["place"] + width * (2 * aside.astype(float) - 1))
    units = points.groupby("unit")[["x", "y", "place", "pair"]].mean().sort_values("place")
    traces: list[dict[str, Any]] = []
    if units["pair"].nunique() > 1:
        pairs = [own for _, own in units.groupby("pair")]
        x, y = ([end for own in pairs for end in (*own[name], None)] for name in "xy")
        line = {"color": GREY, "width": 1}
        traces.append({"x": x, "y": y, "mode": "lines", "line": line, "hoverinfo": "skip"})
    for group, own in points.groupby("group"):
        colour = PALETTE[0 if trend else int(group) % len(PALETTE)]
        trace = _points(own, colour, "circle", leads_to)
        if own["estimated"].any():
            bars = (own["high"] - own["y"]).tolist(), (own["y"] - own["low"]).tolist()
            look = {"color": colour, "thickness": 1, "width": 0}
            trace["error_y"] = {"array": bars[0], "arrayminus": bars[1], **look}
        traces.append(trace)
    few = len(places) <= _MOST_NAMED_LEVELS or not trend
    medians = units.groupby("place")["y"].median() if few else {}
    bar = {"type": "line", "line": {"color": INK, "width": 2}}
    shapes = [
        {**bar, "x0": x - 1.4 * width, "x1": x + 1.4 * width, "y0": y, "y1": y}
        for x, y in medians.items()
    ]
    sizes, named = (
        points.groupby("group")["unit"].nunique(),
        places[:: 1 if few else len(places) // 6],
    )
    names = [
        joined([*lines_of(levels[group], 380 / len(named)), *[f"n = {sizes[group]}"] * few])
        for group in named.index
    ]
    frame = {"showline": True, "showgrid": False, "ticks": "outside", "ticklen": 3, "mirror": False}
    return figure(
        [*traces, *_rings(points)],
        height=420,
        title={"text": title, "x": 0.02, "y": 0.97, "yanchor": "top", "font": {"size": 13}},
        margin={"l": 10, "r": 10, "t": 62, "b": 10},
        xaxis=axis(plain(x_title), tickvals=named.tolist(), ticktext=names, **frame),
        yaxis={**y_axis, **frame},
        shapes=shapes,
        showlegend=False,
    )


def sample_map_figure(
    points: pd.DataFrame, levels: Sequence[str], leads_to: Mapping[str, str], *, trend: bool
) -> Figure:
    """The samples by their embeddings; ``points`` as for `dots_figure`, with ``x`` and ``y``."""
    traces = []
    if trend:
        ticks = points.groupby("group")["place"].first()
        ticks = ticks[:: len(ticks) // _MOST_NAMED_LEVELS * 2 + 1]
        bar = {"tickvals": ticks.tolist(), "ticktext": [plain(levels[g]) for g in ticks.index]}
        trace = _points(points, INK, "circle", leads_to)
        trace["marker"] |= {"color": points["place"].tolist(), "colorscale": "Viridis"}
        trace["marker"]["colorbar"] = {"thickness": 10, "outlinewidth": 0, **bar}
        traces.append({**trace, "showlegend": False})
    for group, own in () if trend else points.groupby("group"):
        look = PALETTE[group % len(PALETTE)], SYMBOLS[group % len(SYMBOLS)]
        traces.append({**_points(own, *look, leads_to), "name": plain(levels[group])})
    frame = {"showline": True, "showgrid": False, "mirror": True, "ticks": "outside", "ticklen": 3}
    return figure(
        [*traces, *_rings(points)],
        height=400,
        xaxis=axis("First axis (MMD)", **frame),
        yaxis=axis("Second axis (MMD)", scaleanchor="x", **frame),
        legend=_LEGEND,
    )


def extra_events_figure(extra: ExtraEvents, space: Space, markers: tuple[str, str]) -> Figure:
    """The second side's density less the first's, under the outline of both together."""
    first, second = extra.densities
    x, y = extra.centres.round(4).tolist()
    both, limit = (first + second) / 2, float(np.abs(second - first).max()) or 1.0
    ends = [joined(["more in", *lines_of(name, 90)]) for name in extra.names]
    heat = {
        "type": "heatmap",
        "z": typed(second - first),
        "zmin": -limit,
        "zmax": limit,
        "zsmooth": "best",
        "colorscale": DIVERGING,
        "colorbar": {
            "tickvals": [-0.8 * limit, 0, 0.8 * limit],
            "ticktext": [ends[0], "alike", ends[1]],
            "thickness": 12,
            "outlinewidth": 0,
        },
    }
    outline = {
        "type": "contour",
        "z": typed(np.sqrt(both / both.max())),
        "contours": {"coloring": "none", "start": 0.2, "end": 0.9, "size": 0.2},
        "line": {"color": "#6b748088", "width": 0.8},
        "showlegend": False,
    }
    scales = [
        value_scale(space, m, *own) for m, own in zip(markers, extra.limits.tolist(), strict=True)
    ]
    traces = [{**trace, "x": x, "y": y, "hoverinfo": "skip"} for trace in (heat, outline)]
    return figure(traces, height=360, xaxis=scales[0].layout(), yaxis=scales[1].layout())


def _points(
    points: pd.DataFrame, colour: str, symbol: str, leads_to: Mapping[str, str]
) -> dict[str, Any]:
    symbols = [f"{symbol}-open" if estimated else symbol for estimated in points["estimated"]]
    return {
        "x": points["x"].tolist(),
        "y": points["y"].tolist(),
        "mode": "markers",
        "marker": {"color": colour, "symbol": symbols, "size": 9 if len(points) < 60 else 6},
        "text": [plain(text) for text in points["hover"]],
        "hoverinfo": "text",
        "meta": selects(sample=each(points["sample"]), **leads_to),
    }


def _rings(points: pd.DataFrame) -> list[dict[str, Any]]:
    own = points[points["flagged"]]
    look = {"symbol": "circle-open", "size": 16, "color": FLAG, "line": {"width": 1.5}}
    ring = {"x": own["x"].tolist(), "y": own["y"].tolist(), "mode": "markers", "marker": look}
    return [{**ring, "name": "Flagged gate", "hoverinfo": "skip"}] * bool(len(own))
