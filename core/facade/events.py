"""What does a sample look like? Its events, their axes and the outlines of its gates."""

from ..cytometry.gating import Outline
from ..cytometry.quadrants import quadrant_of
from ..cytometry.regions import grid_offsets, grid_size, outline_vertices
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
from ..study.gating_steps import Dimension, Step, gating_steps, separating_markers
from ..study.passes.space import Space
from ..study.pipeline import Preview

__all__ = [
    "Axis", "Dimension", "Ellipsoid", "Listed", "Logicle", "Not", "Outline", "Polygon", "Preview",
    "Rectangle", "Region", "Shape", "Space", "Step", "axis_ticks", "gating_steps", "grid_offsets",
    "grid_size", "outline_vertices", "parts", "quadrant_of", "separating_markers",
]  # fmt: skip
