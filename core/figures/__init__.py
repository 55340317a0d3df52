"""Figures for a paper, as SVG or PDF."""

from .gating import fitted_strategy
from .kinds import KINDS, Asked, draw_figure, marker_options, write_figure
