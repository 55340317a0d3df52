"""What should this gate be? Single edits, and proposals."""

from ..study.adapt.apply import Proposal, samples_to_adapt, skipped_gates
from ..study.adapt.coverage import worth_gating
from ..study.adapt.overlay import Overlay, confirmations, kept_repair
from ..study.adapt.repair import Repair, repair_decisions
from ..study.adapt.templates import Sources, open_template
from ..study.editing import imported_gate, restore_gate

__all__ = [
    "Overlay", "Proposal", "Repair", "Sources", "confirmations", "imported_gate", "kept_repair",
    "open_template", "repair_decisions", "restore_gate", "samples_to_adapt", "skipped_gates",
    "worth_gating",
]  # fmt: skip
