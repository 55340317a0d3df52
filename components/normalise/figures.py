"""Each batch's histograms, before and after normalising."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...core.normalise import EDGES, Normalisation, distributions
from ..page import Chart
from ..plots.density import marker_scale
from ..plots.theme import PALETTE, axis, figure, plain, showing, subplot_title, subplots

_CENTRES = (EDGES[1:] + EDGES[:-1]) / 2
_WHEN = ("before", "after")
_LEGEND = {"orientation": "h", "x": 0, "y": 1, "yref": "container", "yanchor": "top"}


def histograms_chart(proposal: Normalisation, markers: Sequence[str]) -> Chart:
    """One column for each marker, with the row after below the row before."""
    space, batches = proposal.before.pipeline.space, proposal.batches
    shares = distributions(proposal).histograms
    means = {name: shares[:, batches == name].mean(axis=1) for name in sorted(set(batches))}
    places, height = subplots(2 * len(markers), len(markers), row_height=120, gap=(0.03, 56))
    plots = [(side, marker) for side in range(2) for marker in markers]
    traces, titles, layout = [], [], {}
    for (side, marker), (suffix, across, up) in zip(plots, places, strict=True):
        x, y = f"x{suffix}", f"y{suffix}"
        scale = marker_scale(space, marker).layout(domain=across, anchor=y)
        layout[f"xaxis{suffix}"] = {**scale, "title": None, "mirror": False}
        layout[f"yaxis{suffix}"] = axis(domain=up, anchor=x, visible=False, rangemode="tozero")
        titles.append(subplot_title(f"<b>{plain(marker)}</b>, {_WHEN[side]}", suffix))
        for place, (name, own) in enumerate(means.items()):
            smooth = np.convolve(own[side, space.markers.index(marker)], [0.25, 0.5, 0.25], "same")
            curve = {
                "x": _CENTRES.round(4).tolist(),
                "y": smooth.round(5).tolist(),
                "mode": "lines",
            }
            legend = {"name": plain(name), "legendgroup": plain(name), "showlegend": not suffix}
            line = {"color": PALETTE[place % len(PALETTE)], "width": 1.6}
            traces.append(
                {**curve, **legend, "line": line, "hoverinfo": "name", "xaxis": x, "yaxis": y}
            )

    def data() -> pd.DataFrame:
        rows = [
            (marker, _WHEN[side], name, value, share)
            for side, marker in plots
            for name, own in means.items()
            for value, share in zip(
                space.unscale(marker, _CENTRES), own[side, space.markers.index(marker)], strict=True
            )
        ]
        return pd.DataFrame(rows, columns=["marker", "when", "batch", "value", "share_of_events"])

    margin = {"l": 14, "r": 14, "t": 60, "b": 26}
    drawn = figure(
        traces, height=height + 86, annotations=titles, legend=_LEGEND, margin=margin, **layout
    )
    caption = "One line a batch, in which every sample weighs the same."
    return Chart(showing(drawn, "histograms before and after normalising"), data, caption)
