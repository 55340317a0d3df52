"""What was changed here? Each edited gate, before and after."""

from ..study.gate_changes import GateChange, gate_changes, plots_of

__all__ = [
    "GateChange", "gate_changes", "plots_of",
]  # fmt: skip
