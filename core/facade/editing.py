"""What should this gate be? Single edits, and proposals."""

from ..study.editing import imported_gate, restore_gate

__all__ = [
    "imported_gate", "restore_gate",
]  # fmt: skip
