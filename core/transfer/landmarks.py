"""The pass that chooses a sample's landmarks, on which its tree is grown and its labels summed."""

from functools import partial

import numpy as np

from ..arrays import Floats
from ..cohort import Cohort, Reader, Space, Work, cached, cached_pass
from ..sampling.landmarks import PILOT_EVENTS, Landmarks, choose_landmarks
from .reference import marker_quantiles

_CHOOSING = "Choosing events to label"
_PILOT_RUNS = 50
"""The pilot is read in this many runs of events, which is much quicker than one by one."""


def landmarks_key(cohort: Cohort, sample: str) -> object:
    return cohort.pipeline.events_key(sample), cohort.settings.seed


@cached_pass(key=landmarks_key, stage=_CHOOSING)
def sample_landmarks(cohort: Cohort, sample: str) -> Work[Landmarks]:
    """Up to 30,000 weighted events that stand for the sample, chosen without regard to gates."""
    pipeline = cohort.pipeline
    return partial(_choose, pipeline.reader(sample), pipeline.space, cohort.settings.seed)


@cached(key=landmarks_key, stage=_CHOOSING, quiet=True)
def landmark_deciles(cohort: Cohort, sample: str) -> Floats:
    """The sample's `marker_quantiles`, kept apart because they are asked for far more often."""
    landmarks = sample_landmarks(cohort, sample)
    return marker_quantiles(landmarks.points, landmarks.weights)


def _choose(reader: Reader, space: Space, seed: int) -> Landmarks:
    chunks = reader.chunks(space)
    usable = (events if strata.min() >= 0 else events[strata >= 0] for _, events, strata in chunks)
    return choose_landmarks(usable, _pilot(reader, space), seed=seed)


def _pilot(reader: Reader, space: Space) -> Floats:
    """Runs of events from all along the file, chosen without regard to the gates."""
    usable, raw = reader.strata() >= 0, []
    step = -(-len(usable) // _PILOT_RUNS)
    for start in range(0, len(usable), step):
        rows = np.flatnonzero(usable[start : start + step])[: PILOT_EVENTS // _PILOT_RUNS]
        if len(rows):
            raw.append(reader.sample.source.read(start, start + int(rows[-1]) + 1)[rows])
    return space.scale(reader.linear(np.concatenate(raw)))
