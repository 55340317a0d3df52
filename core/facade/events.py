"""What does a sample look like? Its events, their axes and the outlines of its gates."""

from ..cytometry.label_layout import LETTER_PIXELS, LINE_PIXELS, Label, lines_of, spread_out
from ..cytometry.quadrants import quadrant_of
from ..cytometry.regions import grid_offsets, grid_size
from ..cytometry.scales import axis_ticks
from ..cytometry.shapes import (
    Axis,
    Ellipsoid,
    Listed,
    Not,
    Polygon,
    Rectangle,
    Region,
    Shape,
    parts,
)
from ..cytometry.transforms import Logicle
from ..study.passes.space import Space

__all__ = [
    "LETTER_PIXELS", "LINE_PIXELS", "Axis", "Ellipsoid", "Label", "Listed", "Logicle", "Not",
    "Polygon", "Rectangle", "Region", "Shape", "Space", "axis_ticks", "grid_offsets", "grid_size",
    "lines_of", "parts", "quadrant_of", "spread_out",
]  # fmt: skip
