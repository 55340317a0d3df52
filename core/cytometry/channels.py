"""A channel of a sample."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Channel:
    """One column of events.

    Attributes
    ----------
    name
        The detector (``$PnN``), unique within its sample.
    label
        The stain (``$PnS``), or ``""``.
    range
        The top of the scale, in the linear units of the values that are read.
    unmixed
        What a channel that unmixing has made stands for. Its label is then its marker as it is.
    """

    name: str
    label: str = ""
    range: float = 262144.0
    unmixed: Literal["", "stain", "auxiliary"] = ""
