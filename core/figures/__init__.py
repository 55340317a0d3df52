"""Figures for a paper, as SVG or PDF."""

from .kinds import KINDS, Asked, draw_figure, marker_options, write_figure
