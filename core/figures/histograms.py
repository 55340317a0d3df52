"""A marker in a population, as overlaid or stacked curves of samples or of groups.

The values are those of the medians, compensated and normalised, on the editor's scale. Each
`Reading` of the marker has a plot of its own, so that no curve pools detectors.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ..arrays import Floats
from ..cohort import Cohort, Reading, readings
from ..editing import GatePlot, SampleGates, axis_unit, marker_axis
from ..errors import CannotAnswer
from ..notes import counted
from .paper import GREY, LARGE, SMALL, TEXT, Sheet, draw_scale, width_of

# Okabe and Ito's colours, then Paul Tol's; further curves are dashed.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933")
MOST_OVERLAID = 2 * len(_COLOURS)
_BINS = 256
_WIDTH, _OVERLAY_HEIGHT, _HEAD, _BOTTOM = 60.0, 40.0, 7.0, 11.0
_RIDGE_STEP, _RIDGE_HEIGHT, _KEY_STEP = 4.5, 8.0, 2.5


@dataclass(frozen=True)
class Curve:
    """The mean of some samples' shares of events in each bin of the axis, smoothed."""

    name: str
    size: str
    shares: Floats

    @property
    def heights(self) -> Floats:
        """With the peak at 1. A pile at an edge does not set the scale."""
        return np.minimum(self.shares / (self.shares[1:-1].max() or 1), 1.05)


@dataclass(frozen=True)
class Histogram:
    """``scale`` is a plot with the axis that the curves lie on."""

    reading: Reading
    scale: GatePlot
    curves: list[Curve]


def histograms(
    cohort: Cohort, names: Mapping[str, str], population: str, marker: str, *, pooled: bool
) -> list[Histogram]:
    """``names`` gives each sample's curve; ``pooled`` says that these are groups."""
    found = []
    for reading, holders in readings(cohort, marker).items():
        if not (samples := [sample for sample in names if sample in holders]):
            continue
        axis = marker_axis(cohort, holders[0], marker)
        scale, curves = GatePlot(SampleGates(cohort, holders[0]), None, (axis,)), []
        for name in dict.fromkeys(names[sample] for sample in samples):
            own = [SampleGates(cohort, sample) for sample in samples if names[sample] == name]
            shares = np.mean([_shares(gates, population, marker, scale) for gates in own], axis=0)
            size = f"{own[0].count(population or None):,} events"
            size = counted(len(own), "sample") if pooled else size
            curves.append(Curve(name, size, shares))
        found.append(Histogram(reading, scale, curves))
    return found


def _shares(gates: SampleGates, population: str, marker: str, scale: GatePlot) -> Floats:
    cohort, sample, (axis,) = gates.cohort, gates.sample, scale.axes
    preview, rows = cohort.gating.raw_preview(sample), gates.members(population or None)
    events = cohort.data.samples[sample].corrected(preview["events"][rows])
    values = events[:, cohort.data.columns(sample)[marker]].astype(float)
    with np.errstate(all="ignore"):
        places = axis.transform.apply(values * axis_unit(cohort, scale.gates.sample, axis))
    places = np.nan_to_num(scale.shares(0, places)).clip(0, 1)
    counts = np.histogram(places, _BINS, (0, 1), weights=preview["weights"][rows])[0].astype(float)
    counts[1:-1] = scipy.ndimage.gaussian_filter(counts[1:-1], 0.05 * _BINS * len(places) ** -0.2)
    return np.asarray(counts / counts.sum())


def draw_histograms(
    plots: Sequence[Histogram], title: str, notes: Sequence[str], *, stacked: bool
) -> Sheet:
    """The plots below one another. A curve of one name has one colour."""
    curves = [curve for plot in plots for curve in plot.curves]
    names = list(dict.fromkeys(curve.name for curve in curves))
    if not stacked and len(names) > MOST_OVERLAID:
        raise CannotAnswer(
            f"An overlay tells {MOST_OVERLAID} curves apart, and these are {len(names)}. "
            "Choose fewer `samples`, group them with `by`, or draw a ridge plot."
        )
    named = max(width_of(name, TEXT) for name in names)
    sized = max(width_of(curve.size, SMALL) for curve in curves)
    left, right = (named + 3, sized + 3) if stacked else (10, named + sized + 11)
    ridges = [_RIDGE_STEP * (len(plot.curves) - 1) + 1.1 * _RIDGE_HEIGHT for plot in plots]
    heights = ridges if stacked else [_OVERLAY_HEIGHT] * len(plots)
    width = left + max(_WIDTH + right, width_of(title, LARGE, "bold") + 1)
    sheet, top = Sheet(title, width, _HEAD + sum(heights) + _BOTTOM * len(plots), notes), _HEAD
    sheet.text(left, 4.5, title, size=LARGE, weight="bold")
    for plot, height in zip(plots, heights, strict=True):
        axes = sheet.axes(left, top, _WIDTH, height)
        axes.spines[["top", "right", *["left"] * stacked]].set_visible(False)
        label = plot.reading.name + ", normalised" * plot.reading.normalised
        draw_scale(axes.xaxis, plot.scale, 0, _WIDTH, label)
        for row, curve in enumerate(plot.curves):
            place = names.index(curve.name)
            if stacked:
                _ridge(axes, curve, len(plot.curves) - 1 - row, place, height)
            else:
                _overlaid(axes, curve, row, place, named)
        top += height + _BOTTOM
    return sheet


def _ridge(axes: Any, curve: Curve, level: int, place: int, height: float) -> None:
    base, middles = _RIDGE_STEP * level / height, (np.arange(_BINS) + 0.5) / _BINS
    line, colour = base + curve.heights * _RIDGE_HEIGHT / height, _COLOURS[place % len(_COLOURS)]
    axes.fill_between(middles, base, line, facecolor=(colour, 0.7), edgecolor="black", lw=0.4)
    axes.text(-0.02, base, curve.name, ha="right", va="bottom")
    axes.text(1.02, base, curve.size, size=SMALL, color=GREY, va="bottom")


def _overlaid(axes: Any, curve: Curve, row: int, place: int, named: float) -> None:
    dashed, colour = divmod(place, len(_COLOURS))
    look = {"color": _COLOURS[colour], "lw": 0.9, "ls": "--" if dashed else "-"}
    axes.plot((np.arange(_BINS) + 0.5) / _BINS, curve.heights / 1.06, **look)
    axes.set(ylabel="% of peak", yticks=np.array([0, 0.5, 1]) / 1.06, yticklabels=[0, 50, 100])
    level = 1 - (row + 0.5) * _KEY_STEP / _OVERLAY_HEIGHT
    axes.plot(1 + np.array([2, 6]) / _WIDTH, [level, level], clip_on=False, **look)
    axes.text(1 + 7 / _WIDTH, level, curve.name, va="center")
    axes.text(1 + (9 + named) / _WIDTH, level, curve.size, size=SMALL, color=GREY, va="center")
