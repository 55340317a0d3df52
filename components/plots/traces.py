"""Pieces that many of Plotly's figures have."""

from collections.abc import Sequence

from .theme import plain


def joined(lines: Sequence[str]) -> str:
    """Lines as one text for Plotly."""
    return "<br>".join(map(plain, lines))
