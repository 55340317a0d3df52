"""Whether a population is in a sample at all, and clusters that no reference explains."""

from .detection import CANNOT_TELL, DETECTED_FROM, NOT_DETECTED, PRESENT
from .tables import presence_table, unexplained_table
