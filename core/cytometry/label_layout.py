"""Text in figures: long names broken into lines, and labels placed so that none covers another."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats

LETTER_PIXELS, LINE_PIXELS = 7.4, 14.5
"""The room to allow for text of 11 to 12 pixels in the usual sans-serif fonts."""
_STEP_PIXELS = 4


@dataclass(frozen=True)
class Label:
    """Lines of text, and where their centre would best be, in pixels from the lower left corner."""

    lines: Sequence[str]
    x: float
    y: float

    @property
    def size(self) -> tuple[float, float]:
        return text_size(self.lines)


def text_size(lines: Sequence[str]) -> tuple[float, float]:
    """The width and height to allow for lines of text."""
    return LETTER_PIXELS * max(map(len, lines)), LINE_PIXELS * len(lines)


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
            centres[number] = places[np.linalg.norm(places - wanted, axis=1).argmin()]
    return centres
