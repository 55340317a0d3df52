"""How well a set of events agrees with a gate."""

from typing import Any

import numpy as np


def f1(shared: Any, chosen: Any, gated: Any) -> Any:
    """F1 from the events in both, in the set and in the gate; 0 if there are none. They broadcast.

    >>> float(f1(30, 40, 60))
    0.6
    """
    return 2 * shared / np.maximum(chosen + gated, 1e-12)
