"""Gates for the samples that have none, and repairs: both are other samples' gates, moved."""

from .apply import ProposedGate, samples_to_adapt, skipped_gates
from .coverage import coverage_table, worth_gating
from .overlay import Overlay
from .repairing import Repair, repairs_proposal, suggest_repair
from .tables import apply_table, repair_table
from .templates import Sources, choose_template, chosen_template, open_template
