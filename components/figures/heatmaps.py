"""Distances between samples, as heatmaps."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Floats
from ..page import Figure
from .theme import (
    FLAG,
    SEQUENTIAL,
    axis,
    each,
    figure,
    plain,
    selects,
    subplot_title,
    subplots,
    typed,
)

THUMBNAIL_CELLS = 64


def colour_limit(matrix: pd.DataFrame) -> float:
    """The top of the colour scale: one far sample must not flatten the others."""
    values = matrix.to_numpy()[~np.eye(len(matrix), dtype=bool)]
    return float(min(values.max(), 2 * np.percentile(values, 75)) or 1) if len(values) else 1.0


def heatmap_figure(
    matrix: pd.DataFrame,
    gate: str,
    *,
    title: str = "",
    flagged: Collection[str] = (),
    selected: tuple[str, str] = ("", ""),
    groups: pd.Series | None = None,
    height: int = 520,
) -> Figure:
    """One gate's distances. Flagged samples are marked, and ``groups`` are ruled off and named."""
    samples = list(matrix.index)
    labels = [plain(f"⚑ {name}" if name in flagged else name) for name in samples]
    top = colour_limit(matrix)
    heat = {
        "type": "heatmap",
        "z": typed(matrix),
        "x": labels,
        "y": labels,
        "zmin": 0,
        "zmax": top,
        "colorscale": SEQUENTIAL,
        "colorbar": {
            "title": {"text": "Distance", "side": "right"},
            "thickness": 12,
            "outlinewidth": 0,
        },
        "hovertemplate": "%{y} and %{x}: %{z:.3f}<extra></extra>",
        "meta": selects(gate=gate, sample=each(samples, "row"), other=each(samples, "column")),
    }
    last = len(samples) - 0.5
    shapes = [
        _box(-0.5, last, r - 0.5, r + 0.5, FLAG) for r, s in enumerate(samples) if s in flagged
    ]
    if selected[0] in samples:
        row = samples.index(selected[0])
        columns = (
            [samples.index(selected[1])] * 2 if selected[1] in samples else [0, len(samples) - 1]
        )
        shapes.append(_box(columns[0] - 0.5, columns[1] + 0.5, row - 0.5, row + 0.5, "#fff"))
    names = []
    if groups is not None and groups.nunique() <= min(12, len(samples) / 2):
        places = pd.Series(range(len(samples))).groupby(groups[samples].to_numpy())
        for name, (first, final) in places.agg(["min", "max"]).iterrows():
            shapes.append(_box(first - 0.5, final + 0.5, first - 0.5, final + 0.5, "#fff"))
            above = {"yref": "y domain", "y": 1, "yanchor": "bottom", "showarrow": False}
            names.append({"text": plain(name), "x": (first + final) / 2, **above})
    side = axis(type="category", showgrid=False, constrain="domain", tickfont={"size": 10})
    return figure(
        [heat],
        height=height,
        xaxis={**side, "range": [-0.5, last], "tickangle": -90},
        yaxis={**side, "range": [last, -0.5], "scaleanchor": "x"},
        shapes=shapes,
        annotations=names,
        title={"text": plain(title), "x": 0.01, "y": 0.99, "yanchor": "top", "font": {"size": 13}},
        margin={"l": 10, "r": 10, "t": 44 if title else 22, "b": 10},
    )


def thumbnails_figure(
    matrices: Mapping[str, pd.DataFrame], titles: Mapping[str, str], *, selected: str, columns: int
) -> Figure:
    """A small heatmap for each gate, each on its own colour scale."""
    places, height = subplots(len(matrices), columns, row_height=138, gap=(0.03, 28))
    traces, axes, names = [], {}, []
    for (gate, matrix), (suffix, across, up) in zip(matrices.items(), places, strict=True):
        x, y = f"x{suffix}", f"y{suffix}"
        traces.append(
            {"type": "heatmap", "z": typed(_shrunk(matrix.to_numpy())), "xaxis": x, "yaxis": y}
            | {
                "zmin": 0,
                "zmax": colour_limit(matrix),
                "colorscale": SEQUENTIAL,
                "showscale": False,
            }
            | {"hovertemplate": f"{plain(gate)}<extra></extra>", "meta": selects(gate=gate)}
        )
        hidden = {"visible": False, "fixedrange": True}
        axes[f"xaxis{suffix}"] = {**hidden, "domain": across, "anchor": y}
        axes[f"yaxis{suffix}"] = {**hidden, "domain": up, "anchor": x, "autorange": "reversed"}
        title = plain(titles[gate] if len(titles[gate]) < 24 else f"…{titles[gate][-22:]}")
        text = f"<b>▸ {title}</b>" if gate == selected else title
        names.append(subplot_title(text, suffix, font={"size": 11}))
    margin = {"l": 2, "r": 2, "t": 22, "b": 4}
    return figure(traces, height=height + 26, annotations=names, margin=margin, **axes)


def _shrunk(values: Floats) -> Floats:
    if len(values) <= THUMBNAIL_CELLS:
        return values
    starts = np.linspace(0, len(values), THUMBNAIL_CELLS + 1).astype(int)
    sizes = np.diff(starts)
    sums = np.add.reduceat(np.add.reduceat(values, starts[:-1], 0), starts[:-1], 1)
    return sums / np.outer(sizes, sizes)


def _box(x0: float, x1: float, y0: float, y1: float, colour: str) -> dict[str, Any]:
    corners = {"x0": float(x0), "x1": float(x1), "y0": float(y0), "y1": float(y1)}
    return {"type": "rect", **corners, "line": {"color": colour, "width": 1.5}}
