"""The curves that pick the bandwidth."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import Floats
from ..page import Figure
from ..plots.theme import ACCENT, GREY, INK, axis, each, figure, plain, selects


def bandwidth_figure(
    sigmas: Sequence[float],
    names: Sequence[str],
    curves: Floats,
    *,
    sigma: float,
    title: str,
    selected: str = "",
) -> Figure:
    """The pooled curve (the first) in colour, each sample's in grey, and their maxima."""
    texts = [f"{value:g}" for value in sigmas]
    own, peaks = curves[1:], curves.argmax(axis=1)
    # All the grey curves are one trace, broken by gaps, so that 500 draw as fast as 5.
    grey = {
        "name": "Each sample",
        "x": [*sigmas, None] * len(own),
        "y": [value for curve in own for value in (*curve.tolist(), None)],
        "mode": "lines",
        "line": {"color": GREY, "width": 1},
        "opacity": 0.6 if len(own) < 60 else 0.25,
        "hoverinfo": "skip",
    }
    maxima = {
        "name": "A sample's best σ",
        "x": [sigmas[peak] for peak in peaks[1:]],
        "y": own.max(axis=1, initial=0).tolist(),
        "text": [plain(name) for name in names[1:]],
        "mode": "markers",
        "marker": {"color": INK, "size": 6},
        "hovertemplate": "%{text}: best at σ = %{x}<extra></extra>",
        "meta": selects(sigma=each([texts[peak] for peak in peaks[1:]]), sample=each(names[1:])),
    }
    pooled = {
        "name": "All samples pooled",
        "x": list(sigmas),
        "y": curves[0].tolist(),
        "mode": "lines+markers",
        "line": {"color": ACCENT, "width": 3},
        "marker": {
            "size": [15 if place == peaks[0] else 6 for place in range(len(sigmas))],
            "opacity": 1,
        },
        "hovertemplate": "σ = %{x}: %{y:.3g}<extra>pooled</extra>",
        "meta": selects(sigma=each(texts)),
    }
    traces = [grey, maxima, pooled]
    if selected in names[1:]:
        line = {
            "mode": "lines",
            "line": {"color": INK, "width": 2, "dash": "dot"},
            "hoverinfo": "skip",
        }
        values = curves[list(names).index(selected)].tolist()
        traces.append({"name": plain(selected), "x": list(sigmas), "y": values, **line})
    top = float(curves.max()) * 1.08 or 1.0
    chosen: dict[str, Any] = {
        "type": "line",
        "x0": sigma,
        "x1": sigma,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
    }
    label = {
        "x": float(np.log10(sigma)),
        "yref": "paper",
        "y": 1,
        "yanchor": "bottom",
        "showarrow": False,
    }
    return figure(
        traces,
        height=470,
        dragmode=False,
        meta={"drag": {"key": "sigma", "steps": texts}},
        xaxis=axis("Bandwidth σ", type="log", dtick="D2", tickformat="~g"),
        yaxis=axis(title, range=[0, top]),
        shapes=[{**chosen, "line": {"color": ACCENT, "width": 2, "dash": "dash"}}],
        annotations=[{**label, "text": f"σ = {sigma:g}"}],
        margin={"l": 10, "r": 10, "t": 24, "b": 10},
        legend={"x": 1, "xanchor": "right", "y": 1},
    )
