"""Overlaid histograms of markers, on the scales of the analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Floats
from ...core.cohort import Space
from ..page import Figure
from .density import marker_scale
from .theme import axis, figure, line, plain, subplot_title, subplots


@dataclass(frozen=True)
class Histograms:
    """One marker's plot: each named curve's share of the events in each bin."""

    marker: str
    remark: str
    curves: Sequence[tuple[str, Floats]]


def histograms_figure(
    plots: Sequence[Histograms],
    space: Space,
    edges: Floats,
    looks: Sequence[dict[str, Any]],
    columns: int,
) -> Figure:
    """The plots in a grid. ``looks`` are those of each plot's curves, in their order."""
    places, height = subplots(len(plots), columns, row_height=130, gap=(0.03, 78))
    traces, titles, layout = [], [], {}
    for plot, (suffix, across, up) in zip(plots, places, strict=True):
        x, y = f"x{suffix}", f"y{suffix}"
        scale = marker_scale(space, plot.marker).layout(domain=across, anchor=y)
        layout[f"xaxis{suffix}"] = {**scale, "title": None, "mirror": False}
        layout[f"yaxis{suffix}"] = axis(domain=up, anchor=x, visible=False, rangemode="tozero")
        titles.append(subplot_title(f"<b>{plain(plot.marker)}</b><br>{plot.remark}", suffix))
        for (name, shares), look in zip(plot.curves, looks, strict=True):
            smooth = np.convolve(shares, [0.25, 0.5, 0.25], "same").round(5)
            legend = {"name": plain(name), "legendgroup": plain(name), "showlegend": not suffix}
            traces.append(
                line(_centres(edges).round(4), smooth, {}, xaxis=x, yaxis=y) | legend | look
            )
    # A line a curve, since two long names do not fit side by side.
    layout["legend"] = {"x": 0, "y": 1, "yref": "container", "yanchor": "top", "tracegroupgap": 0}
    margin = {"l": 14, "r": 14, "t": 48 + 20 * len(looks), "b": 26}
    height += margin["t"] + margin["b"]
    return figure(traces, height=height, annotations=titles, margin=margin, **layout)


def histograms_data(plots: Sequence[Histograms], space: Space, edges: Floats) -> pd.DataFrame:
    """The curves before smoothing, one row a bin, with its centre in the instrument's units."""
    rows = [
        (plot.marker, plot.remark, name, value, share)
        for plot in plots
        for name, shares in plot.curves
        for value, share in zip(space.unscale(plot.marker, _centres(edges)), shares, strict=True)
    ]
    return pd.DataFrame(rows, columns=["marker", "remark", "events_of", "value", "share_of_events"])


def _centres(edges: Floats) -> Floats:
    return (edges[1:] + edges[:-1]) / 2
