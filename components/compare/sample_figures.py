"""The samples behind a finding: one point each, a map of them, and where their events differ."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...core.cohort import Space
from ...core.compare import ExtraEvents
from ...core.cytometry.label_layout import lines_of
from ..page import Figure
from ..plots.density import Scale
from ..plots.theme import (
    COLOUR_BAR,
    FLAG,
    GREY,
    INK,
    PALETTE,
    axis,
    each,
    figure,
    group_look,
    joined,
    line,
    plain,
    points,
    rings,
    selects,
    typed,
)
from .figures import DIVERGING, FRAME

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
    dots: pd.DataFrame,
    levels: Sequence[str],
    y_axis: dict[str, Any],
    leads_to: Mapping[str, str],
    *,
    title: str,
    x_title: str,
    trend: bool,
    series: Sequence[str] = (),
) -> Figure:
    """One point a sample, with lines between pairs and a bar at each group's median.

    ``dots`` has the columns ``sample``, ``place`` (on the x axis), ``group``, ``unit``, ``pair``,
    ``y``, ``low``, ``high``, ``hover``, ``estimated`` and ``flagged``. With the ``series`` of an
    interaction, each ``second`` has a colour, and a line through its medians in place of the bars.
    """
    order = dots.groupby("group")["pair" if dots["pair"].nunique() > 1 else "sample"]
    # Steps of the golden ratio spread any number of points evenly, and a pair's alike.
    aside = order.transform(lambda own: (pd.factorize(own, sort=True)[0] * 0.618 + 0.5) % 1)
    places = dots.groupby("group")["place"].first()
    width = float(np.diff(places).min()) * _SPREAD if len(places) > 1 else _SPREAD
    if series:
        aside = (dots["second"] + 0.5) / len(series)
    dots = dots.assign(x=dots["place"] + width * (2 * aside.astype(float) - 1))
    units = dots.groupby("unit")[["x", "y", "place", "pair", "second"]].mean().sort_values("place")
    traces: list[dict[str, Any]] = []
    if series:
        for second, own in units.groupby("second"):
            middles = own.groupby("x")["y"].median()
            look = {"color": PALETTE[int(second) % len(PALETTE)], "width": 1.5}
            name = {"name": plain(series[int(second)]), "showlegend": True}
            traces.append(line(middles.index.to_numpy(), middles.to_numpy(), look) | name)
    elif units["pair"].nunique() > 1:
        pairs = [own for _, own in units.groupby("pair")]
        x, y = ([end for own in pairs for end in (*own[name], None)] for name in "xy")
        traces.append(line(np.array(x), np.array(y), {"color": GREY, "width": 1}))
    for group, own in dots.groupby("second" if series else "group"):
        colour = PALETTE[0 if trend and not series else int(group) % len(PALETTE)]
        trace = _samples(own, leads_to, colour) | {"showlegend": False}
        if own["estimated"].any():
            bars = (own["high"] - own["y"]).tolist(), (own["y"] - own["low"]).tolist()
            look = {"color": colour, "thickness": 1, "width": 0}
            trace["error_y"] = {"array": bars[0], "arrayminus": bars[1], **look}
        traces.append(trace)
    few = len(places) <= _MOST_NAMED_LEVELS or not trend
    medians = units.groupby("place")["y"].median() if few and not series else {}
    bar = {"type": "line", "line": {"color": INK, "width": 2}}
    shapes = [
        {**bar, "x0": x - 1.4 * width, "x1": x + 1.4 * width, "y0": y, "y1": y}
        for x, y in medians.items()
    ]
    sizes = dots.groupby("group")["unit"].nunique()
    named = places[:: 1 if few else len(places) // 6]
    names = [
        joined([*lines_of(levels[group], 380 / len(named)), *[f"n = {sizes[group]}"] * few])
        for group in named.index
    ]
    return figure(
        [*traces, *_rings(dots)],
        height=420,
        title={"text": title, "x": 0.02, "y": 0.97, "yanchor": "top", "font": {"size": 13}},
        margin={"l": 10, "r": 10, "t": 62, "b": 10},
        xaxis=axis(plain(x_title), tickvals=named.tolist(), ticktext=names, **FRAME),
        yaxis={**y_axis, **FRAME, "mirror": False},
        shapes=shapes,
        showlegend=bool(series),
        legend=_LEGEND | {"y": -0.25},
    )


def sample_map_figure(
    dots: pd.DataFrame, levels: Sequence[str], leads_to: Mapping[str, str], *, trend: bool
) -> Figure:
    """The samples by their embeddings; ``dots`` as for `dots_figure`, with ``x`` and ``y``."""
    traces = []
    if trend:
        ticks = dots.groupby("group")["place"].first()
        ticks = ticks[:: len(ticks) // _MOST_NAMED_LEVELS * 2 + 1]
        bar = {"tickvals": ticks.tolist(), "ticktext": [plain(levels[g]) for g in ticks.index]}
        trace = _samples(dots, leads_to, INK)
        trace["marker"] |= {"color": dots["place"].tolist(), "colorscale": "Viridis"}
        trace["marker"]["colorbar"] = {"thickness": 10, "outlinewidth": 0, **bar}
        traces.append({**trace, "showlegend": False})
    for group, own in () if trend else dots.groupby("group"):
        trace = _samples(own, leads_to, **group_look(group))
        traces.append({**trace, "name": plain(levels[group])})
    return figure(
        [*traces, *_rings(dots)],
        height=400,
        xaxis=axis("First axis (MMD)", mirror=True, **FRAME),
        yaxis=axis("Second axis (MMD)", scaleanchor="x", mirror=True, **FRAME),
        legend=_LEGEND,
    )


def extra_events_figure(extra: ExtraEvents, space: Space, markers: tuple[str, str]) -> Figure:
    """The second side's density less the first's, under the outline of both together."""
    first, second = extra.densities
    x, y = extra.centres.round(4).tolist()
    both, limit = (first + second) / 2, float(np.abs(second - first).max()) or 1.0
    ends = [joined(["more in", *lines_of(name, 90)]) for name in extra.names]
    texts = [ends[0], "alike", ends[1]]
    heat = {
        "type": "heatmap",
        "z": typed(second - first),
        "zmin": -limit,
        "zmax": limit,
        "zsmooth": "best",
        "colorscale": DIVERGING,
        "colorbar": {**COLOUR_BAR, "tickvals": [-0.8 * limit, 0, 0.8 * limit], "ticktext": texts},
    }
    outline = {
        "type": "contour",
        "z": typed(np.sqrt(both / both.max())),
        "contours": {"coloring": "none", "start": 0.2, "end": 0.9, "size": 0.2},
        "line": {"color": "#6b748088", "width": 0.8},
        "showlegend": False,
    }
    across, up = map(partial(value_scale, space), markers, *extra.limits.T.tolist())
    traces = [{**trace, "x": x, "y": y, "hoverinfo": "skip"} for trace in (heat, outline)]
    return figure(traces, height=360, xaxis=across.layout(), yaxis=up.layout())


def _samples(
    dots: pd.DataFrame, leads_to: Mapping[str, str], color: str, symbol: str = "circle"
) -> dict[str, Any]:
    symbols = [f"{symbol}-open" if estimated else symbol for estimated in dots["estimated"]]
    marker = {"color": color, "symbol": symbols, "size": 9 if len(dots) < 60 else 6}
    texts, meta = list(map(plain, dots["hover"])), selects(sample=each(dots["sample"]), **leads_to)
    return points(dots["x"], dots["y"], marker, text=texts, hoverinfo="text", meta=meta)


def _rings(dots: pd.DataFrame) -> list[dict[str, Any]]:
    own = dots[dots["flagged"]]
    return [rings(own["x"], own["y"], FLAG, 16, "Flagged gate")] * bool(len(own))
