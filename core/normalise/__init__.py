"""Taking the batch out of events: one rising curve for each batch and marker."""

from .batches import SHIFTS, Plan, is_shifts
from .biology import NOTHING
from .command import normalise, take_back
from .files import write_normalised
from .proposals import Normalisation, in_force, propose, withdraw_normalisation
from .tables import distributions, effect_table
