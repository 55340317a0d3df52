"""Each event's nearest landmark, on the back end's device."""

import numpy as np

from ..arrays import Floats, Ints
from .backends import Backend


def nearest(events: Floats, landmarks: Floats, backend: Backend) -> Ints:
    """The index of the landmark nearest to each event, by comparing with them all.

    That suits a GPU (``backend.on_gpu``); if it fails, the CPU finishes the work.
    """
    if not len(events):
        return np.zeros(0, dtype=np.int64)
    return backend.nearest(events, landmarks)
