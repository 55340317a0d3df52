"""Event plots: density images binned on the server, with axes in the instrument's units."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ...core.arrays import Floats, Ints
from ...core.cohort import Space
from ...core.cytometry.label_layout import LINE_PIXELS, lines_of
from ..page import Figure
from .theme import axis, figure, joined, plain, subplot_title, subplots

BINS = 128
_FEW_EVENTS = 60
_RAMP = np.array([[64, 84, 190], [38, 150, 200], [60, 190, 140], [235, 205, 50], [225, 80, 40]])


@dataclass(frozen=True)
class Scale:
    """An axis: its title, its ends, and ticks labelled in the instrument's units."""

    title: str
    low: float
    high: float
    ticks: Sequence[float]
    labels: Sequence[str]

    def bins(self, values: Floats, bins: int = BINS) -> Ints:
        """Each value's bin. Values beyond an end pile up there, as on a cytometer."""
        places = (np.nan_to_num(values, nan=self.low) - self.low) * (bins / (self.high - self.low))
        return np.clip(places, 0, bins - 1).astype(np.intp)

    def layout(self, **more: Any) -> dict[str, Any]:
        return axis(
            plain(self.title),
            range=[self.low, self.high],
            tickvals=list(map(float, self.ticks)),
            ticktext=list(self.labels),
            tickfont={"size": 10},
            tickangle=0,
            ticks="outside",
            ticklen=3,
            tickcolor="#c4cad3",
            showgrid=False,
            showline=True,
            mirror=True,
            **more,
        )


@dataclass(frozen=True)
class Layer:
    """Weighted events in one colour; without one, their density is shown in pseudo-colour."""

    name: str
    x: Floats
    y: Floats
    weights: Floats
    colour: str | None = None


@dataclass(frozen=True)
class EventPlot:
    """Layers, the last on top, and Plotly traces to draw over them.

    A plot of one axis has no layers, but the events in each bin as its ``histogram``.
    """

    x: Scale
    y: Scale
    layers: Sequence[Layer]
    title: str = ""
    traces: Sequence[dict[str, Any]] = field(default_factory=tuple)
    histogram: Floats | None = None

    def counts(self, layer: Layer, bins: int) -> Floats:
        cells = self.y.bins(layer.y, bins) * bins + self.x.bins(layer.x, bins)
        return np.bincount(cells, layer.weights, bins * bins).astype(float).reshape(bins, bins)


def marker_scale(space: Space, marker: str) -> Scale:
    """The axis of a marker's scaled values, the same for every sample."""
    low, high = -0.15, 1.25
    ticks, labels = space.ticks(marker, low, high)
    return Scale(marker, low, high, ticks.tolist(), labels)


def event_plots(
    plots: Sequence[EventPlot],
    *,
    columns: int = 1,
    row_height: int = 300,
    bins: int = BINS,
    width: int = 1140,
    title: str = "",
) -> Figure:
    """Event plots in a grid, under a ``title``. Their own break to fit ``width`` pixels in all."""
    headings = [lines_of(plot.title, 0.78 * width / columns) for plot in plots]
    extra = int(LINE_PIXELS * (max(map(len, headings), default=1) - 1))
    gap = 0.28 / columns, 78 + extra
    places, height = subplots(len(plots), columns, row_height=row_height, gap=gap)
    traces, layout = [], {}
    images, titles = [], []
    for plot, heading, (suffix, across, up) in zip(plots, headings, places, strict=True):
        x, y = f"x{suffix}", f"y{suffix}"
        layout[f"xaxis{suffix}"] = plot.x.layout(domain=across, anchor=y)
        layout[f"yaxis{suffix}"] = plot.y.layout(domain=up, anchor=x)
        frame = {"x": [], "y": [], "showlegend": False}  # Plotly draws no axes without a trace.
        traces += [{**trace, "xaxis": x, "yaxis": y} for trace in (frame, *plot.traces)]
        if plot.title:
            titles.append(subplot_title(joined(heading), suffix))
        if plot.layers:
            place = {"xref": x, "yref": y, "x": plot.x.low, "y": plot.y.high, "layer": "below"}
            size = {"sizex": plot.x.high - plot.x.low, "sizey": plot.y.high - plot.y.low}
            images.append(
                {"source": density_image(plot, bins), "sizing": "stretch", **place, **size}
            )
    if title:
        layout["title"] = {"text": f"<b>{plain(title)}</b>", "x": 0.005, "font": {"size": 13}}
        layout["title"] |= {"y": 1, "yanchor": "top", "pad": {"t": 6}}
        extra += 22
    margin = {"l": 56, "r": 12, "t": 24 + extra if titles else 8, "b": 46}
    return figure(
        traces,
        height=height + 70 + extra,
        images=images,
        annotations=titles,
        margin=margin,
        **layout,
    )


def event_data(plots: Sequence[EventPlot], bins: int = BINS) -> pd.DataFrame:
    """The bins that hold events, numbered from the lower left corner."""
    rows: list[tuple[object, ...]] = []
    for plot in plots:
        if plot.histogram is not None:
            names = (plot.title, plot.title, plot.x.title, "")
            rows += [(*names, x, 0, events) for x, events in enumerate(plot.histogram)]
        for layer in plot.layers:
            counts = plot.counts(layer, bins)
            names = (plot.title, layer.name, plot.x.title, plot.y.title)
            rows += [(*names, x, y, counts[y, x]) for y, x in np.argwhere(counts)]
    return pd.DataFrame(rows, columns=["plot", "events_of", "x", "y", "x_bin", "y_bin", "events"])


def density_image(plot: EventPlot, bins: int = BINS) -> str:
    """The plot's layers as a PNG, in a data address."""
    return png_address(_paint(plot, bins))


def _paint(plot: EventPlot, bins: int) -> Ints:
    colours, cover = np.zeros((bins, bins, 3)), np.zeros((bins, bins, 1))
    for layer in plot.layers:
        counts = plot.counts(layer, bins)
        # Over other events, single bins of a rare gate would not be seen.
        rare = layer is not plot.layers[0] and len(layer.x) <= _FEW_EVENTS
        if rare:
            padded = np.pad(counts, 1)
            counts += padded[2:, 1:-1] + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[1:-1, :-2]
        filled = np.nonzero(counts)
        if not len(filled[0]):
            continue
        logs = np.log(counts[filled] / counts[filled].min())
        level = (logs / max(np.percentile(logs, 99.5), np.log(8))).clip(int(rare), 1)[:, None]
        if layer.colour:
            colour, alpha = np.array(list(bytes.fromhex(layer.colour[1:]))), 0.5 + 0.5 * level
        else:
            stops = np.linspace(0, 1, len(_RAMP))
            colour = np.hstack([np.interp(level, stops, channel) for channel in _RAMP.T])
            alpha = np.minimum(0.6 + 2 * level, 1)
        colours[filled] += alpha * (colour - colours[filled])
        cover[filled] += alpha * (1 - cover[filled])
    pixels = np.concatenate([colours / np.maximum(cover, 1e-9), 255 * cover], axis=2)
    return pixels[::-1].round().astype(np.uint8)


def png_address(pixels: Ints) -> str:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG", compress_level=1)  # the quickest
    return "data:image/png;base64," + base64.b64encode(stream.getvalue()).decode()
