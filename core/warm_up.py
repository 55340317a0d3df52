"""Compiling, before it is asked for, the loops that the first check of a study would wait for."""

from collections.abc import Iterator

import numpy as np

from .cleaning import check_run
from .cytometry.scales import parse_transform
from .sampling.search import nearest_point
from .transfer import fit_forest


def compile_ahead() -> Iterator[object]:
    """Run each on a few random events, one step at a time. Later starts only load them."""
    events = np.random.default_rng(0).random((32, 2), np.float32)
    logicle = parse_transform("logicle", top=262144.0)
    yield logicle.apply(events.astype(np.float64))
    yield logicle.apply(events)
    classes, weights = np.arange(len(events)) % 2, np.ones(len(events))
    yield (forest := fit_forest(events, classes, weights, trees=1, seed=0))
    yield forest.probabilities(events)
    yield nearest_point(events, events)
    yield check_run(lambda start, stop: events[start:stop], len(events), {"": 0}, None)
