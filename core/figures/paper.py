"""A sheet of paper: text, axes and lines as vectors. Lengths are in millimetres."""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from ..cytometry.scales import axis_ticks
from ..editing import GatePlot

POINT = 25.4 / 72
SMALL, TEXT, LARGE = 5.5, 6.0, 7.0
"""Sizes of text, in points. Journals ask for 5 to 7."""
LINE = 1.25
"""The distance between lines of text, in its size."""
GREY = "0.35"
_TICK_GAP = 1.3
_CREATOR = "gatescope"
_STYLE: Any = {
    "font.size": TEXT,
    "font.family": "sans-serif",
    "text.parse_math": False,  # A name with $ in it stays text.
    "text.hinting": "no_hinting",
    "svg.fonttype": "none",
    "svg.hashsalt": _CREATOR,
    "pdf.fonttype": 42,  # TrueType, which journals ask for, and which stays editable.
    "axes.linewidth": 0.5,
    "axes.labelpad": 1.5,
    "axes.labelsize": LARGE,
}
_DRAWING = threading.Lock()  # Matplotlib's settings are global.


@contextmanager
def in_style() -> Iterator[None]:
    """Within this, a `Sheet` is drawn and saved."""
    import matplotlib.style  # It takes most of a second, which the dashboard's start is spared.

    with _DRAWING, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # An SVG viewer has other fonts.
        yield


class Sheet:
    """A figure of this size, with ``notes`` below that. Places are from the upper left corner."""

    def __init__(self, title: str, width: float, height: float, notes: Sequence[str]) -> None:
        from matplotlib.figure import Figure

        lines = wrapped(" ".join(notes), width - 2, SMALL)
        self.title, self.width = title, width
        self.height = height + len(lines) * LINE * SMALL * POINT + 1
        self.figure = Figure(figsize=(self.width / 25.4, self.height / 25.4))
        for row, line in enumerate(lines, 1):
            self.text(1, height + row * LINE * SMALL * POINT, line, size=SMALL, color=GREY)

    def text(self, left: float, baseline: float, text: str, **look: Any) -> None:
        self.figure.text(left / self.width, 1 - baseline / self.height, text, **look)

    def axes(self, left: float, top: float, width: float, height: float) -> Any:
        """Axes that run from 0 to 1."""
        corner = left / self.width, 1 - (top + height) / self.height
        axes = self.figure.add_axes((*corner, width / self.width, height / self.height))
        axes.set(xlim=(0, 1), ylim=(0, 1), yticks=[])
        axes.tick_params(length=2, width=0.5, pad=1, labelsize=SMALL)
        return axes

    def saved(self, form: str) -> bytes:
        """As ``svg`` or ``pdf``. It has no date, so the same figure is the same file."""
        stream, undated = io.BytesIO(), {"Date" if form == "svg" else "CreationDate": None}
        about = {"Creator": _CREATOR, "Title": self.title, **undated}
        self.figure.savefig(stream, format=form, metadata=about)
        return stream.getvalue()


@lru_cache(maxsize=4096)
def width_of(text: str, size: float, weight: str = "normal") -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=size, weight=weight)  # type: ignore[arg-type, unused-ignore]
    return float(text_to_path.get_text_width_height_descent(text, font, False)[0] * POINT)


def wrapped(text: str, width: float, size: float, weight: str = "normal") -> list[str]:
    """The whole text, in lines that fit. They break after a space, slash or underscore if any."""
    lines = [""]
    for letter in text:
        line = lines[-1] + letter
        if sum(width_of(one, size, weight) for one in line.rstrip()) <= width:
            lines[-1] = line
        else:
            cut = 1 + max(map(lines[-1].rfind, " /_")) or len(lines[-1])
            lines[-1:] = line[:cut], line[cut:]
    return [line.strip() for line in lines]


def draw_scale(axis: Any, plot: GatePlot, side: int, length: float, title: str) -> None:
    """A plot's scale along an axis of this ``length``. Labels that would touch are left off."""
    ticks, labels = axis_ticks(plot.axes[side].transform, *plot.ranges[side])
    places = plot.shares(side, np.array(ticks, float))
    sizes = np.array([SMALL * POINT if side else width_of(text, SMALL) for text in labels])
    if len(places) > 2 and np.ptp(np.diff(places)) < 1e-6:
        sizes[:] = sizes.max()  # Even steps stay even.
    first = labels.index("0") if "0" in labels else 0
    kept: list[int] = []
    for at in sorted(range(len(labels)), key=lambda at: abs(at - first)):
        gaps = np.abs(places[kept] - places[at]) * length - (sizes[kept] + sizes[at]) / 2
        kept += [at] * bool(np.all(gaps > _TICK_GAP))
    axis.set_ticks(places.clip(0, 1), [text * (at in kept) for at, text in enumerate(labels)])
    axis.set_label_text("\n".join(wrapped(title, length + 4, LARGE)))
