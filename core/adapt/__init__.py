"""Gates for the samples that have none, and repairs: both are other samples' gates, moved."""

from .learning import Cut, Labelled, learn_tree, tree_gates
from .locks import lock_proposal, lock_table, locked_gates
from .proposals import Overlay, ProposedGate, samples_to_adapt, skipped_gates
from .references import coverage_table, worth_gating
from .repairs import Repair, repairs_proposal, suggest_repair
from .tables import apply_table, repair_table
from .templates import Sources, choose_template, chosen_template, is_study, open_template
