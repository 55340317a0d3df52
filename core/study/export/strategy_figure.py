"""Drawing a gating strategy for a paper: text, axes and outlines as vectors, events as images."""

import io
import math
import threading
import warnings
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from ...arrays import Bools, Floats, Ints
from ...cytometry.label_layout import LETTER_PIXELS, LINE_PIXELS, Label, lines_of, spread_out
from ...errors import InputError
from ..cohort import Cohort
from ..storage.atomic import atomic_write
from .strategy import PlotAxis, PlottedGate, StrategyPlot, strategy_plots

FORMS = ("svg", "pdf")
# Lengths are in millimetres. Four plots fill the 180 mm of a journal's two columns.
_COLUMNS, _SIDE, _LEFT, _RIGHT, _TOP, _BOTTOM, _FOOTER = 4, 31.0, 11.0, 3.0, 9.0, 10.0, 4.0
_MILLIMETRES_AN_INCH = 25.4
_FONT_POINTS = 6
_LAYOUT_PIXELS = 172  # The side of a plot in the units of `spread_out`, for text of that size.
_GAP_PIXELS = 4
_ON_EVENTS = 0.6  # How bad a label is on events, against one in another gate.
_BINS = 192
_SMOOTHING_BINS = 2.0
_MARK, _OTHERS = (0.84, 0.2, 0.1, 1.0), (0.72, 0.74, 0.77, 1.0)
_CREATOR = "gatescope"
_STYLE: Any = {
    "font.size": _FONT_POINTS,
    "font.family": "sans-serif",
    "text.parse_math": False,  # A name with $ in it stays text.
    "svg.fonttype": "none",
    "svg.hashsalt": _CREATOR,
    "pdf.fonttype": 42,  # TrueType, which journals ask for, and which stays editable.
    "axes.linewidth": 0.5,
    "axes.labelpad": 1.5,
    "axes.labelsize": _FONT_POINTS + 1,
}
_DRAWING = threading.Lock()  # Matplotlib's settings are global.


def write_strategy(cohort: Cohort, sample: str, output: Path, population: str = "") -> Path:
    """Write the figure as SVG or PDF, by the name of ``output``."""
    form = output.suffix.lower().removeprefix(".")
    if form not in FORMS or output.is_dir():
        raise InputError(output, "is not the name of a figure", "End it in .svg or .pdf.")
    content = strategy_figure(cohort, sample, form, population)
    with atomic_write(output) as stream:
        stream.write(content)
    return output


def strategy_figure(cohort: Cohort, sample: str, form: str, population: str = "") -> bytes:
    """The figure in one of `FORMS`; with a ``population``, only the plots that lead to it."""
    import matplotlib.figure  # It takes most of a second, which the dashboard's start is spared.

    plots = strategy_plots(cohort, sample, population)
    columns, rows = min(len(plots), _COLUMNS), math.ceil(len(plots) / _COLUMNS)
    across, down = _LEFT + _SIDE + _RIGHT, _TOP + _SIDE + _BOTTOM
    width, height = max(columns, 2) * across, rows * down + _FOOTER
    stream = io.BytesIO()
    with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # An SVG viewer has other fonts.
        inches = width / _MILLIMETRES_AN_INCH, height / _MILLIMETRES_AN_INCH
        figure = matplotlib.figure.Figure(figsize=inches)
        for place, plot in enumerate(plots):
            row, column = divmod(place, _COLUMNS)
            left, bottom = column * across + _LEFT, height - (row + 1) * down + _BOTTOM
            axes = figure.add_axes((left / width, bottom / height, _SIDE / width, _SIDE / height))
            _draw(axes, plot, place)
        footer = _footer(cohort, sample)
        figure.text(1 / width, 1.5 / height, footer, size=_FONT_POINTS - 1, color="0.35")
        undated = {"Date" if form == "svg" else "CreationDate": None}
        about = {"Creator": _CREATOR, "Title": f"Gating strategy of {sample}", **undated}
        figure.savefig(stream, format=form, metadata=about)
    return stream.getvalue()


def _footer(cohort: Cohort, sample: str) -> str:
    remarks = {
        " (simulated)": cohort.data.simulated,
        ", with automatic gates": cohort.gating.automatic(sample),
        ", without unsteady stretches": cohort.data.samples[sample].mask,
    }
    return f"{sample}{''.join(filter(remarks.get, remarks))}. Percentages are of the parent."


def _letter(place: int) -> str:
    before, last = divmod(place, len(ascii_uppercase))
    return (_letter(before - 1) if before else "") + ascii_uppercase[last]


def _draw(axes: Any, plot: StrategyPlot, place: int) -> None:
    """One plot, on axes that run from 0 to 1."""
    above = {"transform": axes.transAxes, "va": "baseline"}
    axes.text(-0.3, 1.14, _letter(place), size=_FONT_POINTS + 3, weight="bold", **above)
    title = _shortened(plot.title, _LAYOUT_PIXELS * 0.9)
    axes.text(0, 1.14, title, size=_FONT_POINTS + 1, weight="bold", **above)
    source = "" if plot.source is None else f", from {_letter(plot.source)}"
    axes.text(0, 1.04, f"{plot.count:,} events{source}", color="0.35", **above)
    if plot.source == place - 1 and place % _COLUMNS:
        arrow = {"arrowstyle": "-|>", "lw": 0.6, "color": "black", "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", (-0.26, 1), (-0.43, 1), "axes fraction", arrowprops=arrow)
    for own, scale in ((axes.xaxis, plot.x), (axes.yaxis, plot.y)):
        own.set_label_text(_shortened(scale.title, _LAYOUT_PIXELS) if scale else "Events")
        own.set_ticks(_shares(scale, scale.ticks) if scale else [], scale.labels if scale else [])
    axes.tick_params(length=2, width=0.5, pad=1, labelsize=_FONT_POINTS - 0.5)
    if plot.y is None:
        counts = np.bincount(_bins(plot.x), plot.weights, _BINS).astype(float)
        curve = gaussian_filter(counts, _SMOOTHING_BINS / 2)
        heights = 0.8 * curve / (curve.max() or 1)
        axes.stairs(heights, np.linspace(0, 1, _BINS + 1), fill=True, color=_OTHERS)
    else:
        pixels = _image(plot, plot.y)
        axes.imshow(pixels, extent=(0, 1, 0, 1), origin="lower", interpolation="none")
    _draw_gates(axes, plot)
    axes.set(xlim=(0, 1), ylim=(0, 1))


def _shortened(text: str, pixels: float) -> str:
    letters = int(pixels / LETTER_PIXELS) + 3
    return text if len(text) <= letters else text[: letters - 1] + "…"


def _shares(axis: PlotAxis, positions: Any) -> Floats:
    return (np.asarray(positions, float) - axis.low) / (axis.high - axis.low)


def _bins(axis: PlotAxis) -> Ints:
    """Each event's bin. Events beyond an end pile up there, as on a cytometer."""
    shares = np.clip(np.nan_to_num(_shares(axis, axis.values), nan=0), 0, 1)
    return np.minimum(shares * _BINS, _BINS - 1).astype(np.intp)


def _image(plot: StrategyPlot, y: PlotAxis) -> Floats:
    """A dot for each bin with events, coloured by the density around it."""
    from matplotlib import colormaps

    bins = _bins(y) * _BINS + _bins(plot.x)

    def counts(events: Bools | slice) -> Floats:
        found = np.bincount(bins[events], plot.weights[events], _BINS**2)
        return found.astype(float).reshape(_BINS, _BINS)

    everything, marked = counts(slice(None)), plot.gates[0].events
    pixels = np.ones((_BINS, _BINS, 4))
    if marked is not None:
        pixels[everything > 0], pixels[counts(marked) > 0] = _OTHERS, _MARK
    elif everything.any():
        density = np.sqrt(gaussian_filter(everything, _SMOOTHING_BINS)[everything > 0])
        levels = np.clip(density / np.percentile(density, 99.5), 0, 1)
        pixels[everything > 0] = colormaps["turbo"](0.06 + 0.88 * levels)
    return pixels


def _draw_gates(axes: Any, plot: StrategyPlot) -> None:
    """Each gate's outline and label. A line joins the two where the label could be another's."""
    from matplotlib.path import Path as Outline

    corners = [_corners(plot, gate, at) for at, gate in enumerate(plot.gates)]
    clutter, alone = _clutter(plot, corners), len(plot.gates) == 1 or plot.y is None
    labels = [_label(*own, alone=alone) for own in zip(plot.gates, corners, clutter, strict=True)]
    centres = spread_out(labels, _LAYOUT_PIXELS, _LAYOUT_PIXELS)
    box = {"boxstyle": "square,pad=0.1", "facecolor": "white", "alpha": 0.75, "linewidth": 0}
    for gate, own, label, centre in zip(plot.gates, corners, labels, centres, strict=True):
        at = np.where(np.isnan(centre), (label.x, label.y), centre) / _LAYOUT_PIXELS
        look = {"ha": "center", "va": "center", "bbox": box, "linespacing": 1.1}
        text = "\n".join(label.lines)
        if gate.outline is None:
            axes.text(*at, text, color=_MARK, **look)
            continue
        axes.plot(*own.T, color="black", lw=0.7, ls="--" if gate.outline.outside else "-")
        if alone or Outline(own).contains_point((at[0], at[1])):
            axes.text(*at, text, **look)
        else:
            points = (own[1:] + own[:-1]).clip(0, 2) / 2  # A corner is often a neighbour's too.
            nearest = points[np.linalg.norm(points - at, axis=1).argmin()]
            line = {"arrowstyle": "-", "lw": 0.4, "shrinkA": 0, "shrinkB": 0}
            axes.annotate(text, nearest, at, arrowprops=line, **look)


def _clutter(plot: StrategyPlot, corners: list[Floats]) -> list[Floats | None]:
    """For each gate, where its label had better not be: on events, or in another gate."""
    from matplotlib.path import Path as Outline

    if plot.y is None or plot.gates[0].outline is None:
        return [None] * len(corners)
    steps = (np.arange(_BINS) + 0.5) / _BINS
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    insides = np.array([Outline(own).contains_points(grid) for own in corners])
    events = np.bincount(_bins(plot.y) * _BINS + _bins(plot.x), minlength=_BINS**2) > 0
    costs = np.where(
        insides, _ON_EVENTS * events, np.maximum(insides.any(axis=0), _ON_EVENTS * events)
    )
    return list(costs.reshape(-1, _BINS, _BINS))


def _corners(plot: StrategyPlot, gate: PlottedGate, place: int) -> Floats:
    """The line around a gate, or the bar of a range. Open sides lie outside the plot."""
    if gate.outline is None:
        return np.empty((0, 2))
    xs = np.nan_to_num(_shares(plot.x, gate.outline.vertices[:, 0]), neginf=-1, posinf=2)
    if plot.y is None:
        xs = np.repeat(np.clip([xs.min(), xs.max()], 0, 1), 3)
        return np.c_[xs, 0.8 - 0.2 * (place % 4) + np.array([0.02, -0.02, 0, 0, 0.02, -0.02])]
    ys = np.nan_to_num(_shares(plot.y, gate.outline.vertices[:, 1]), neginf=-1, posinf=2)
    return np.c_[np.append(xs, xs[0]), np.append(ys, ys[0])]


def _label(gate: PlottedGate, corners: Floats, clutter: Floats | None, *, alone: bool) -> Label:
    """A gate's name and share: in the plot's corner for a quadrant, and else beside the gate."""
    percent = f"{gate.share:.1%}" if gate.share >= 0.01 else f"{100 * gate.share:.2g}%"
    outside = " outside" if gate.outline and gate.outline.outside else ""
    lines = [*lines_of(gate.name, 0.6 * _LAYOUT_PIXELS), percent + outside]
    if not len(corners):
        return Label(
            [f"{gate.name} {percent}"] if len(gate.name) < 12 else lines,
            _LAYOUT_PIXELS,
            _LAYOUT_PIXELS,
        )
    (left, bottom), (right, top) = corners.min(axis=0), corners.max(axis=0)
    x = float(np.clip([left, right], 0, 1).mean()) * _LAYOUT_PIXELS
    half = LINE_PIXELS * len(lines) / 2 + _GAP_PIXELS
    if (left < 0 or right > 1) and (bottom < 0 or top > 1):
        return Label(lines, x, _LAYOUT_PIXELS - half if top > 1 else half)
    if not alone:
        return Label(lines, x, float(np.clip([bottom, top], 0, 1).mean()) * _LAYOUT_PIXELS, clutter)
    above, below = top * _LAYOUT_PIXELS + half, bottom * _LAYOUT_PIXELS - half
    y = above if above + half <= _LAYOUT_PIXELS else below if below >= half else above
    return Label(lines, x, y, clutter)
