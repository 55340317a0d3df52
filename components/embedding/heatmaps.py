"""Distances between samples, as heatmaps."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Floats
from ...core.cytometry.label_layout import LETTER_PIXELS, LINE_PIXELS, lines_of
from ..page import Figure
from ..plots.theme import (
    FLAG,
    GREY,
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
from ..plots.traces import joined

THUMBNAIL_CELLS = 64
_STRIPE_RATIO = 1.5  # A row this much brighter than the usual one is seen as a stripe.
_MOST_NAMED, _ROW_PIXELS = 36, 12  # Up to this many samples, every row has room for its name.
_THUMBNAIL_PIXELS = 165


def colour_limit(matrix: pd.DataFrame) -> float:
    """The top of the colour scale: one far sample must not flatten the others."""
    values = matrix.to_numpy()[~np.eye(len(matrix), dtype=bool) & matrix.notna().to_numpy()]
    return float(min(values.max(), 2 * np.percentile(values, 75)) or 1) if len(values) else 1.0


def heatmap_figure(
    matrix: pd.DataFrame,
    gate: str,
    *,
    title: str = "",
    few_events: Mapping[str, int] | None = None,
    flagged: Collection[str] = (),
    selected: tuple[str, str] = ("", ""),
    groups: pd.Series | None = None,
    height: int = 520,
) -> Figure:
    """One gate's distances. Flagged samples are marked, and ``groups`` are ruled off and named.

    The samples in ``few_events`` have their count beside their name, and their distances greyed.
    """
    samples, few = list(matrix.index), few_events or {}
    labels = [
        plain("⚑ " * (name in flagged) + name + (f" (n = {few[name]})" if name in few else ""))
        for name in samples
    ]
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
        "meta": selects(gate=gate, sample=each(samples, "row"), other=each(samples, "column"))
        | {"stripes": _stripes(matrix, flagged)},
    }
    last = len(samples) - 0.5
    veil = {"fillcolor": GREY, "opacity": 0.85, "line": {"width": 0}}
    shapes = [
        _box(*corners, GREY) | veil
        for r in (place for place, name in enumerate(samples) if name in few)
        for corners in ((-0.5, last, r - 0.5, r + 0.5), (r - 0.5, r + 0.5, -0.5, last))
    ]
    shapes += [
        _box(-0.5, last, r - 0.5, r + 0.5, FLAG) for r, s in enumerate(samples) if s in flagged
    ]
    if selected[0] in samples:
        row = samples.index(selected[0])
        columns = (
            [samples.index(selected[1])] * 2
            if selected[1] in set(samples) - {selected[0]}
            else [0, len(samples) - 1]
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
    if len(samples) <= _MOST_NAMED:
        side["dtick"] = 1
        names_pixels = int(0.75 * LETTER_PIXELS * max(map(len, labels)))
        height = max(height, _ROW_PIXELS * len(samples) + names_pixels + 60)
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


def _stripes(matrix: pd.DataFrame, flagged: Collection[str]) -> list[float]:
    """For each sample that stands out as a bright cross or by its flag, how far; else 0."""
    far = np.median(matrix.to_numpy(), axis=1)
    odd = (far > _STRIPE_RATIO * np.median(far)) | matrix.index.isin(list(flagged))
    return np.where(odd, far, 0).round(4).tolist()


def thumbnails_figure(
    matrices: Mapping[str, pd.DataFrame], titles: Mapping[str, str], *, selected: str, columns: int
) -> Figure:
    """A small heatmap for each gate, each on its own colour scale."""
    marked = {gate: "▸ " * (gate == selected) + titles[gate] for gate in matrices}
    headings = {gate: lines_of(text, _THUMBNAIL_PIXELS) for gate, text in marked.items()}
    extra = int(LINE_PIXELS * (max(map(len, headings.values())) - 1))
    places, height = subplots(len(matrices), columns, row_height=138, gap=(0.03, 28 + extra))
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
        title = joined(headings[gate])
        text = f"<b>{title}</b>" if gate == selected else title
        names.append(subplot_title(text, suffix, font={"size": 11}))
    margin = {"l": 2, "r": 2, "t": 22 + extra, "b": 4}
    return figure(
        traces,
        height=height + 26 + extra,
        annotations=names,
        margin=margin,
        plot_bgcolor=f"{GREY}66",
        **axes,
    )


def _shrunk(values: Floats) -> Floats:
    if len(values) <= THUMBNAIL_CELLS:
        return values
    starts = np.linspace(0, len(values), THUMBNAIL_CELLS + 1).astype(int)
    sums, known = (
        np.add.reduceat(np.add.reduceat(own, starts[:-1], 0), starts[:-1], 1)
        for own in (np.nan_to_num(values), np.isfinite(values).astype(float))
    )
    return np.asarray(sums / np.where(known > 0, known, np.nan))


def _box(x0: float, x1: float, y0: float, y1: float, colour: str) -> dict[str, Any]:
    corners = {"x0": float(x0), "x1": float(x1), "y0": float(y0), "y1": float(y1)}
    return {"type": "rect", **corners, "line": {"color": colour, "width": 1.5}}
