"""What should this gate be? Single edits, and proposals."""

from ..study.adapt.apply import samples_to_adapt
from ..study.editing import imported_gate, restore_gate

__all__ = [
    "imported_gate", "restore_gate", "samples_to_adapt",
]  # fmt: skip
