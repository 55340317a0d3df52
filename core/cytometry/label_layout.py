"""Text in figures: long names broken into lines, and labels placed so that none covers another."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter

from ..arrays import Floats

LETTER_PIXELS, LINE_PIXELS = 7.4, 14.5
"""The room to allow for text of 11 to 12 pixels in the usual sans-serif fonts."""
_STEP_PIXELS = 4
_CLUTTER_PIXELS = 280  # How far a label would move to get off what covers all of its room.


@dataclass(frozen=True)
class Label:
    """Lines of text, and where their centre would best be, in pixels from the lower left corner.

    ``clutter`` is an image of the plot (rows from the bottom), from 0 to 1 where the label had
    better not be.
    """

    lines: Sequence[str]
    x: float
    y: float
    clutter: Floats | None = None

    @property
    def size(self) -> tuple[float, float]:
        return LETTER_PIXELS * max(map(len, self.lines)), LINE_PIXELS * len(self.lines)


def lines_of(text: str, pixels: float) -> list[str]:
    """The text in lines that fit a width. A path breaks after a slash, as a sentence at a space."""
    letters = max(int(pixels / LETTER_PIXELS), 1)
    lines = [""]
    for word in filter(None, re.split(r"(?<=[ /_])", text)):
        if lines[-1] and len((lines[-1] + word).rstrip()) > letters:
            lines.append("")
        lines[-1] += word
    return [part for line in lines for part in textwrap.wrap(line, letters)] or [""]


def spread_out(labels: Sequence[Label], width: float, height: float) -> Floats:
    """Each label's centre (labels x 2): the free place in the plot nearest to where it wants to be.

    Earlier labels choose first. One that finds no free place gets NaN.
    """
    centres, sizes = np.full((len(labels), 2), np.nan), np.array([label.size for label in labels])
    for number, label in enumerate(labels):
        half, room = sizes[number] / 2, np.array([width, height])
        wanted = np.clip([label.x, label.y], half, np.maximum(room - half, half))
        steps = (
            np.append(np.arange(low, high, _STEP_PIXELS), own)
            for low, high, own in zip(half, room - half, wanted, strict=True)
        )
        places = np.stack(np.meshgrid(*steps), axis=-1).reshape(-1, 2)
        for centre, size in zip(centres[:number], sizes, strict=False):
            places = places[~(np.abs(places - centre) < half + size / 2).all(axis=1)]
        if len(places):
            costs = np.linalg.norm(places - wanted, axis=1)
            if label.clutter is not None:
                costs += _CLUTTER_PIXELS * _covered(label.clutter, places / room, half / room)
            centres[number] = places[costs.argmin()]
    return centres


def _covered(image: Floats, centres: Floats, half: Floats) -> Floats:
    """The image's mean under boxes, whose centres and half size are shares of its sides."""
    sides = np.array(image.shape[::-1])
    means = uniform_filter(image, np.maximum(2 * half * sides, 1).astype(int)[::-1])
    columns, rows = np.minimum(centres * sides, sides - 1).astype(int).T
    return np.asarray(means[rows, columns])
