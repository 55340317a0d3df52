"""The pass that chooses a sample's landmarks, on which its tree is grown and its labels summed."""

import numpy as np

from ..arrays import Floats
from ..cohort import Reader, Space
from ..sampling.landmarks import PILOT_EVENTS, Landmarks, choose_landmarks
from ..store.cache import Entry
from ..store.records import from_result, to_result
from .reference import marker_quantiles

_PILOT_RUNS = 50
"""The pilot is read in this many runs of events, which is much quicker than one by one."""


def run_landmarks(reader: Reader, space: Space, seed: int, entry: Entry) -> None:
    """Save the landmarks and the markers' quantiles."""
    load_landmarks(reader, space, seed, entry)


def load_landmarks(reader: Reader, space: Space, seed: int, entry: Entry) -> Landmarks:
    """What `run_landmarks` saved; chosen and saved now if it is missing."""
    if saved := entry.load():
        return from_result(Landmarks, saved)
    chunks = reader.chunks(space)
    usable = (events if strata.min() >= 0 else events[strata >= 0] for _, events, strata in chunks)
    found = choose_landmarks(usable, _pilot(reader, space), seed=seed)
    entry.save({**to_result(found), "quantiles": marker_quantiles(found.points, found.weights)})
    return found


def _pilot(reader: Reader, space: Space) -> Floats:
    """Runs of events from all along the file, chosen without regard to the gates."""
    usable, raw = reader.strata() >= 0, []
    step = -(-len(usable) // _PILOT_RUNS)
    for start in range(0, len(usable), step):
        rows = np.flatnonzero(usable[start : start + step])[: PILOT_EVENTS // _PILOT_RUNS]
        if len(rows):
            raw.append(reader.sample.source.read(start, start + int(rows[-1]) + 1)[rows])
    return space.scale(reader.linear(np.concatenate(raw)))
