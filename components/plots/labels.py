"""Text in Plotly's figures."""

from collections.abc import Sequence

from ...core.cytometry.label_layout import LETTER_PIXELS, LINE_PIXELS, Label, lines_of, spread_out
from .theme import plain

__all__ = ["LETTER_PIXELS", "LINE_PIXELS", "Label", "joined", "lines_of", "spread_out"]


def joined(lines: Sequence[str]) -> str:
    """Lines as one text for Plotly."""
    return "<br>".join(map(plain, lines))
