"""What does a sample look like? Its events, their axes and the outlines of its gates."""

from ..cytometry.gating import Outline
from ..cytometry.scales import axis_ticks
from ..cytometry.transforms import Logicle
from ..study.gating_steps import Dimension, Step, gating_steps, separating_markers
from ..study.passes.space import Space
from ..study.pipeline import Preview

__all__ = [
    "Dimension", "Logicle", "Outline", "Preview", "Space", "Step", "axis_ticks", "gating_steps",
    "separating_markers",
]  # fmt: skip
