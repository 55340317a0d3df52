"""Can the batch be taken out? The proposal, its effect, and the decision."""

from ..study.normalise.batches import SHIFTS, Plan, is_shifts
from ..study.normalise.biology import NOTHING
from ..study.normalise.effect import EDGES, distributions, effect_table
from ..study.normalise.proposals import Proposal, accept, in_force, propose, undo

__all__ = [
    "EDGES", "NOTHING", "SHIFTS", "Plan", "Proposal", "accept", "distributions", "effect_table",
    "in_force", "is_shifts", "propose", "undo",
]  # fmt: skip
