"""FCS 2.0 to 3.2 and LMD files: keywords are parsed at once, events on demand."""

from .data import FcsData
from .keywords import acquired, spillover
from .reader import is_fcs, open_fcs
from .writer import write_fcs

__all__ = ["FcsData", "acquired", "is_fcs", "open_fcs", "spillover", "write_fcs"]
