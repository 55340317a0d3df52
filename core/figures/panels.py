"""Gate plots on paper, in rows: the events as an image, with outlines and labels clear of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import scipy

from ..arrays import Bools, Floats
from ..editing import PEAK, GatePlot, Outline, outlines
from ..notes import counted
from .paper import GREY, LARGE, LINE, POINT, SMALL, Sheet, draw_scale, width_of, wrapped

RED, BLUE = "#d6331a", "#1f5fbf"
_BACKGROUND, _DOTS = "#b8bdc4", "#27348b"
_INKS = ("#000000", "#b2182b", "#6a3d9a", "#8c510a", "#01665e", "#c51b7d", "#08519c", "#666666")
# Four plots fill the 180 mm of a journal's two columns.
_COLUMNS, _SIDE, _LEFT, _RIGHT, _BOTTOM = 4, 31.0, 11.0, 3.0, 10.5
_HEADING_WIDTH, _HEADING_STEP = 33.0, 2.7
_PIXELS = 180  # A plot's side in the units of `outlines`, where a letter is as wide as on a page.
_BINS = 320
_DOT_BINS = {100: 6, 1000: 4, 10_000: 3, np.inf: 2}  # A dot's width, up to so many events.
_FEW_FOR_A_DENSITY = 500
_CURVE_BINS = 192


@dataclass(frozen=True)
class Panel:
    """A plot under its title.

    Attributes
    ----------
    remarks
        Lines below the title, each with its colour.
    layers
        Events of the plot to show in a colour, over the rest in grey; the last is on top.
    follows
        Whether its events are those of a gate in the panel before it.
    inks
        The gates that have the same colours in all panels.
    """

    plot: GatePlot
    title: str
    remarks: Sequence[tuple[str, str]]
    layers: Sequence[tuple[Bools, str]] = ()
    letter: str = ""
    follows: bool = False
    inks: Sequence[str] = ()

    @cached_property
    def outlines(self) -> list[tuple[Outline, str]]:
        """Each gate and its colour: black, unless a colour must say which label is whose."""
        gates = outlines(self.plot, _PIXELS, measure=_label_size, keyed=True)
        coloured = len(gates) > 1 and (self.inks or any(one.overlaps or one.key for one in gates))
        inks = dict(zip(self.inks or self.plot.drawn, cycle(_INKS if coloured else _INKS[:1])))
        return [(one, inks[one.gate]) for one in gates]

    @cached_property
    def heading(self) -> list[tuple[str, dict[str, Any]]]:
        """The lines of the title and the remarks, each with its look."""
        bold = {"size": LARGE, "weight": "bold"}
        title = [(line, bold) for line in wrapped(self.title, _HEADING_WIDTH, LARGE, "bold")]
        return title + _small_lines(self.remarks)

    @cached_property
    def key(self) -> list[tuple[str, dict[str, Any]]]:
        """The same for the gates whose names have no room in the plot."""
        return _small_lines([(f"□ {one.key}", ink) for one, ink in self.outlines if one.key])


def _small_lines(texts: Sequence[tuple[str, str]]) -> list[tuple[str, dict[str, Any]]]:
    return [
        (line, {"size": SMALL, "color": colour})
        for text, colour in texts
        for line in wrapped(text, _HEADING_WIDTH, SMALL)
    ]


def events_remark(plot: GatePlot, more: str = "") -> tuple[str, str]:
    return counted(plot.gates.count(plot.parent), "event") + more, GREY


def draw_panels(
    title: str, panels: Sequence[Panel], notes: Sequence[str], columns: int = _COLUMNS
) -> Sheet:
    rows = [panels[at : at + columns] for at in range(0, len(panels), columns)]
    heads = [3 + _HEADING_STEP * max(len(one.heading + one.key) for one in row) for row in rows]
    across = _LEFT + _SIDE + _RIGHT
    height = sum(heads) + len(rows) * (_SIDE + _BOTTOM)
    sheet, top = Sheet(title, max(len(rows[0]), 2) * across, height, notes), 0.0
    for row, head in zip(rows, heads, strict=True):
        for column, panel in enumerate(row):
            left = column * across + _LEFT
            sheet.text(left - 9.5, top + 4.3, panel.letter, size=LARGE + 2, weight="bold")
            for line, (text, look) in enumerate(panel.heading):
                sheet.text(left, top + 4.3 + line * _HEADING_STEP, text, **look)
            for line, (text, look) in enumerate(panel.key, 1 - len(panel.key)):
                sheet.text(left, top + head - 1.4 + line * _HEADING_STEP, text, **look)
            axes = sheet.axes(left, top + head, _SIDE, _SIDE)
            if panel.follows and column:
                arrow = {"arrowstyle": "-|>", "lw": 0.6, "color": "k", "shrinkA": 0, "shrinkB": 0}
                axes.annotate("", (-0.26, 1), (-0.43, 1), "axes fraction", arrowprops=arrow)
            _draw_events(axes, panel)
            _draw_gates(axes, panel.outlines)
        top += head + _SIDE + _BOTTOM
    return sheet


def _label_size(lines: Sequence[str]) -> tuple[float, float]:
    width, height = max(width_of(line, SMALL) for line in lines), len(lines) * LINE * SMALL * POINT
    return width * _PIXELS / _SIDE, height * _PIXELS / _SIDE


def _draw_events(axes: Any, panel: Panel) -> None:
    plot = panel.plot
    axes.set(ylabel="Events", autoscale_on=False)
    for side, axis in zip(plot.sides, (axes.xaxis, axes.yaxis), strict=False):
        draw_scale(axis, plot, side, _SIDE, plot.names[side])
    if len(plot.axes) == 2:
        axes.imshow(_image(panel), extent=(0, 1, 0, 1), origin="lower", interpolation="none")
        return
    heights, everything = PEAK * plot.heights(_CURVE_BINS)[0], plot.counts(_CURVE_BINS)
    for events, colour in [(None, _BACKGROUND), *panel.layers]:
        curve = heights * plot.counts(_CURVE_BINS, events) / everything.clip(1e-9)
        edges = np.linspace(0, 1, _CURVE_BINS + 1)
        axes.stairs(scipy.ndimage.gaussian_filter(curve, 1), edges, fill=True, color=colour)


def _image(panel: Panel) -> Floats:
    """A dot for each event, coloured by its layer or else by the density around it."""
    from matplotlib import colormaps, colors

    plot, pixels = panel.plot, np.ones((_BINS, _BINS, 4))
    counts, events = plot.counts(_BINS), len(plot.rows)
    if panel.layers or events < _FEW_FOR_A_DENSITY:
        rest = np.ones(events, bool), _BACKGROUND if panel.layers else _DOTS
        for own, colour in [rest, *panel.layers]:
            pixels[_dots(plot.counts(_BINS, own), int(own.sum())) > 0] = colors.to_rgba(colour)
        return pixels
    smooth = scipy.ndimage.gaussian_filter(counts, 0.09 * _BINS * events**-0.2)
    density = np.sqrt(smooth) * (counts > 0)
    levels = _dots(density / np.percentile(density[counts > 0], 99.5), events)
    pixels[levels > 0] = colormaps["turbo"](0.03 + 0.91 * levels[levels > 0].clip(0, 1))
    return pixels


def _dots(image: Floats, events: int) -> Floats:
    """Each bin's value spread over a disc, which is the larger the fewer the events are."""
    width = next(width for most, width in _DOT_BINS.items() if events <= most)
    disc = np.hypot(*(np.indices((width, width)) - (width - 1) / 2)) <= width / 2
    return np.asarray(scipy.ndimage.grey_dilation(image, footprint=disc))


def _draw_gates(axes: Any, gates: Sequence[tuple[Outline, str]]) -> None:
    look = {"ha": "center", "va": "center", "size": SMALL, "linespacing": 1.1}
    for one, ink in gates:
        axes.plot(*one.corners.T, color=ink, lw=0.7, ls="--" if one.outside else "-")
        axes.text(*one.centre, "\n".join(one.lines), color=ink, **look)
        if one.leader is not None:
            axes.plot(*one.leader.T, color=ink, lw=0.35)
