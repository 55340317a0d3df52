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

from ..arrays import Floats
from ..cohort import Cohort
from ..cytometry.label_layout import LETTER_PIXELS, lines_of
from ..cytometry.scales import axis_ticks
from ..editing import PEAK, GatePlot, SampleGates, channel_names, gating_steps, outlines
from ..errors import CannotAnswer, InputError
from ..store.atomic import atomic_write

FORMS = ("svg", "pdf")
# Lengths are in millimetres. Four plots fill the 180 mm of a journal's two columns.
_COLUMNS, _SIDE, _LEFT, _RIGHT, _TOP, _BOTTOM, _FOOTER = 4, 31.0, 11.0, 3.0, 9.0, 10.0, 4.0
_MILLIMETRES_AN_INCH = 25.4
_FONT_POINTS = 6
_LAYOUT_PIXELS = 172  # The side of a plot in the units of `spread_out`, for text of that size.
_NEAR_ZERO = 0.13  # of a side: a label so near would touch that of the zero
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

    gates = SampleGates(cohort, sample)
    if not gates.shapes or (population and population not in gates.shapes):
        lacks = f"the gate {population}" if population else "gates"
        raise CannotAnswer(f"{sample} does not have {lacks}. Choose another sample, or gate it.")
    plots = list(gating_steps(gates, population))
    sources = {gate: at for at, one in enumerate(plots) for gate in one.only or [one.marked]}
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
            _draw(axes, plot, place, sources.get(plot.parent or ""))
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
    return f"{sample}{''.join(filter(remarks.get, remarks))}. Percentages are of the plot's events."


def _letter(place: int) -> str:
    before, last = divmod(place, len(ascii_uppercase))
    return (_letter(before - 1) if before else "") + ascii_uppercase[last]


def _draw(axes: Any, plot: GatePlot, place: int, source: int | None) -> None:
    """One plot, on axes that run from 0 to 1. ``source`` is the place of its parent's plot."""
    above = {"transform": axes.transAxes, "va": "baseline"}
    axes.text(-0.3, 1.14, _letter(place), size=_FONT_POINTS + 3, weight="bold", **above)
    title = _shortened(plot.gates.name(plot.parent), _LAYOUT_PIXELS * 0.9)
    axes.text(0, 1.14, title, size=_FONT_POINTS + 1, weight="bold", **above)
    origin = "" if source is None else f", from {_letter(source)}"
    axes.text(0, 1.04, f"{plot.gates.count(plot.parent):,} events{origin}", color="0.35", **above)
    if source == place - 1 and place % _COLUMNS:
        arrow = {"arrowstyle": "-|>", "lw": 0.6, "color": "black", "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", (-0.26, 1), (-0.43, 1), "axes fraction", arrowprops=arrow)
    axes.set(ylabel="Events", yticks=[])
    for side, own in zip(plot.sides, (axes.xaxis, axes.yaxis), strict=False):
        ticks, labels = axis_ticks(plot.axes[side].transform, *plot.ranges[side])
        own.set_label_text(_shortened(_stain(plot, plot.names[side]), _LAYOUT_PIXELS))
        places = plot.shares(side, np.array(ticks, float))
        zero = places[labels.index("0")] if "0" in labels else np.inf
        pairs = zip(labels, np.abs(places - zero), strict=True)
        own.set_ticks(places, ["" if 0 < gap < _NEAR_ZERO else text for text, gap in pairs])
    axes.tick_params(length=2, width=0.5, pad=1, labelsize=_FONT_POINTS - 0.5)
    if len(plot.axes) == 1:
        for heights, colour in zip(plot.heights(_BINS), (_OTHERS, _MARK), strict=False):
            curve = PEAK * gaussian_filter(heights, _SMOOTHING_BINS / 2)
            axes.stairs(curve, np.linspace(0, 1, _BINS + 1), fill=True, color=colour)
    else:
        axes.imshow(_image(plot), extent=(0, 1, 0, 1), origin="lower", interpolation="none")
    _draw_gates(axes, plot)
    axes.set(xlim=(0, 1), ylim=(0, 1))


def _stain(plot: GatePlot, marker: str) -> str:
    """The file's label of a marker, which may name the dye too."""
    cohort, sample = plot.gates.cohort, plot.gates.sample
    column = channel_names(cohort, sample).get(marker)
    label = "" if column is None else cohort.data.samples[sample].source.channels[column].label
    return label or marker


def _shortened(text: str, pixels: float) -> str:
    letters = int(pixels / LETTER_PIXELS) + 3
    return text if len(text) <= letters else text[: letters - 1] + "…"


def _image(plot: GatePlot) -> Floats:
    """A dot for each bin with events, coloured by the density around it."""
    from matplotlib import colormaps

    everything, pixels = plot.counts(_BINS), np.ones((_BINS, _BINS, 4))
    if plot.marked:
        pixels[everything > 0], pixels[plot.counts(_BINS, plot.marked_events) > 0] = _OTHERS, _MARK
    elif everything.any():
        density = np.sqrt(gaussian_filter(everything, _SMOOTHING_BINS)[everything > 0])
        levels = np.clip(density / np.percentile(density, 99.5), 0, 1)
        pixels[everything > 0] = colormaps["turbo"](0.06 + 0.88 * levels)
    return pixels


def _draw_gates(axes: Any, plot: GatePlot) -> None:
    """Each gate's outline and label. A line joins the two where the label could be another's."""
    box = {"boxstyle": "square,pad=0.1", "facecolor": "white", "alpha": 0.75, "linewidth": 0}
    look = {"ha": "center", "va": "center", "bbox": box, "linespacing": 1.1}
    if gate := plot.marked:
        text = f"{plot.gates.name(gate)} {plot.gates.share(gate, plot.parent)}"
        corner = look | {"ha": "right", "va": "top", "color": _MARK}
        axes.text(0.98, 0.98, "\n".join(lines_of(text, _LAYOUT_PIXELS)), **corner)
    for one in outlines(plot, _LAYOUT_PIXELS):
        axes.plot(*one.corners.T, color="black", lw=0.7, ls="--" if one.outside else "-")
        # The middles of its sides: a corner is often a neighbour's too.
        points = (one.corners[1:] + one.corners[:-1]).clip(0, 2) / 2
        nearest = points[np.linalg.norm(points - one.centre, axis=1).argmin()]
        line = {"arrowstyle": "-", "lw": 0.4, "shrinkA": 0, "shrinkB": 0} if one.apart else None
        text = "\n".join(one.lines)
        axes.annotate(text, nearest, one.centre, arrowprops=line, annotation_clip=False, **look)
