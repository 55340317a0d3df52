"""What gated samples say about another one: each event's chance of each gate and population."""

from .alignment import Target
from .cohort import (
    departure,
    groups_of,
    hold_out_columns,
    known_populations,
    reference_ensemble,
    sample_labels,
    sample_transfer,
    taught,
    transfer_key,
)
from .ensemble import Keeper, ReferenceEnsemble, in_memory
from .estimate import LOST_SHARE, NORMAL, Estimate, estimate_proportions, half_widths, limits
from .forest import fit_forest
from .landmarks import sample_landmarks
from .model import Labeller, Transfer
from .parameters import Parameters
from .reference import OUTSIDE, UNGATED, Reference, marker_quantiles, reference_of
from .samples import GatedSample, GateHierarchy, thin, weighted_quantiles
from .validation import plan_hold_out
from .voting import angle
