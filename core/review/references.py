"""What the review reads of the cohort's references."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..cohort import Cohort, cached
from ..transfer import reference_ensemble
from .check import with_voting
from .comparison import FEWEST_VOTERS, regate


def disputed_examples(
    cohort: Cohort, sample: str, gate: str, peers: Sequence[str]
) -> tuple[Floats, Floats]:
    """Some events that these peers would take out of a gate, and some that they would add."""
    ensemble, column = reference_ensemble(cohort), cohort.gates.index(gate)
    voting = np.array([one.valid[: len(one.drawn)] for one in ensemble.references])
    # The last scores stand for a moment after a rejection, and so do their peers.
    voting[:, column] = True
    places = [cohort.references.index(peer) for peer in peers]
    own, quorum = cohort.references.index(sample), min(len(places), FEWEST_VOTERS)
    found = regate(with_voting(ensemble, voting), own, places, quorum)[0]
    events = found.sample.events
    return events[found.extra[:, column] > 0], events[found.lost[:, column] > 0]


@cached
def samples_key(cohort: Cohort) -> object:
    """Changes with any sample's events or gates, but not with the verdicts."""
    keys = [(sample, cohort.pipeline.sample_key(sample)) for sample in cohort.samples]
    return keys, cohort.gates, cohort.index.columns, cohort.settings.seed
