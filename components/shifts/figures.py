"""How samples differ on a marker: overlaid histograms, and each sample's median."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.cohort import Space
from ...core.shifts import EDGES, Contrast
from ..page import Figure
from ..plots.density import marker_scale
from ..plots.theme import ACCENT, INK, axis, each, figure, plain, selects, subplot_title, subplots

_CENTRES = (EDGES[1:] + EDGES[:-1]) / 2
_LEGEND = {"orientation": "h", "x": 0, "y": 1, "yref": "container", "yanchor": "top"}


def histograms_figure(
    contrast: Contrast,
    space: Space,
    markers: Sequence[str],
    names: tuple[str, str],
    *,
    colour: str = ACCENT,
    columns: int = 4,
) -> Figure:
    """Both sides' histograms on each of ``markers``, titled with its share of the difference."""
    places, height = subplots(len(markers), columns, row_height=130, gap=(0.03, 78))
    looks: tuple[dict[str, Any], ...] = (
        {"line": {"color": colour, "width": 2}, "fill": "tozeroy", "fillcolor": f"{colour}44"},
        {"line": {"color": INK, "width": 2, "dash": "dot"}},
    )
    traces, titles, layout = [], [], {}
    for marker, (suffix, across, up) in zip(markers, places, strict=True):
        row, x, y = space.markers.index(marker), f"x{suffix}", f"y{suffix}"
        scale = marker_scale(space, marker).layout(domain=across, anchor=y)
        layout[f"xaxis{suffix}"] = {**scale, "title": None, "mirror": False}
        layout[f"yaxis{suffix}"] = axis(domain=up, anchor=x, visible=False, rangemode="tozero")
        title = f"<b>{plain(marker)}</b><br>{contrast.shares[row]:.0%} of the difference"
        titles.append(subplot_title(title, suffix))
        for name, side, look in zip(names, (contrast.first, contrast.second), looks, strict=True):
            smooth = np.convolve(side[row], [0.25, 0.5, 0.25], "same").round(5)
            curve = {"x": _CENTRES.round(4).tolist(), "y": smooth.tolist(), "xaxis": x, "yaxis": y}
            legend = {"name": plain(name), "legendgroup": plain(name), "showlegend": not suffix}
            traces.append({**curve, **look, **legend, "mode": "lines", "hoverinfo": "skip"})
    margin = {"l": 14, "r": 14, "t": 68, "b": 26}
    return figure(
        traces, height=height + 94, annotations=titles, legend=_LEGEND, margin=margin, **layout
    )


def histograms_data(
    contrast: Contrast, space: Space, markers: Sequence[str], names: tuple[str, str]
) -> pd.DataFrame:
    """The curves before smoothing, one row a bin, with its centre in the instrument's units."""
    curves = [
        pd.DataFrame(
            {
                "marker": marker,
                "events_of": name,
                "value": space.unscale(marker, _CENTRES),
                "share_of_events": side[space.markers.index(marker)],
            }
        )
        for marker in markers
        for name, side in zip(names, (contrast.first, contrast.second), strict=True)
    ]
    return pd.concat(curves, ignore_index=True)


def contrast_data(
    contrast: Contrast, markers: Sequence[str], *, tested: bool = False
) -> pd.DataFrame:
    """The markers in order of their share; with p-values if the sides may be ``tested``."""
    table = pd.DataFrame({"marker": markers, "share": contrast.shares, "moved": contrast.moves})
    if tested:
        table["p_value"] = contrast.p_values
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def medians_figure(
    medians: pd.DataFrame,
    space: Space,
    marker: str,
    group: Collection[str],
    looks: Mapping[str, tuple[str, str]],
) -> Figure:
    """Each sample's median in each population (samples x populations), the ``group`` shaded.

    ``looks`` gives each population its name and colour.
    """
    samples = list(medians.index)
    labels = [plain(sample) for sample in samples]
    traces = [
        {
            "name": plain(looks[population][0]),
            "x": labels,
            "y": [None if np.isnan(value) else round(value, 4) for value in values],
            "customdata": space.unscale(marker, values.fillna(0).to_numpy()).tolist(),
            "mode": "lines+markers",
            "line": {"width": 1, "color": looks[population][1]},
            "marker": {"size": 7 if len(samples) < 80 else 4},
            "hovertemplate": "%{x}: %{customdata:,.3~r}",
            "meta": selects(sample=each(samples), gate=population),
        }
        for population, values in medians.items()
    ]
    band = {"type": "rect", "yref": "y domain", "y0": 0, "y1": 1, "layer": "below"}
    shaded = {**band, "fillcolor": f"{ACCENT}26", "line": {"width": 0}}
    edges = np.flatnonzero(np.diff([False, *(sample in group for sample in samples), False])) - 0.5
    scale = marker_scale(space, marker).layout()
    low, high = medians.min(axis=None), medians.max(axis=None)
    if sum(low <= tick <= high for tick in scale["tickvals"]) < 2:
        ticks = np.linspace(low, high, 4)
        texts = [f"{float(f'{value:.3g}'):,g}" for value in space.unscale(marker, ticks)]
        scale |= {"tickvals": ticks.tolist(), "ticktext": texts}
    return figure(
        traces,
        height=360,
        xaxis=axis(
            type="category", showgrid=False, range=[-0.5, len(samples) - 0.5], tickangle=-90
        ),
        yaxis={**scale, "range": None, "title": {"text": f"Median {plain(marker)}"}},
        shapes=[
            {**shaded, "x0": start, "x1": stop} for start, stop in edges.reshape(-1, 2).tolist()
        ],
        showlegend=True,
        legend={**_LEGEND, "y": 1, "yref": "paper", "yanchor": "bottom"},
    )
