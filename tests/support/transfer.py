"""References and transfers from arrays of events and labels."""

import numpy as np

from gatescope.core.transfer.alignment import Target
from gatescope.core.transfer.ensemble import ReferenceEnsemble
from gatescope.core.transfer.parameters import Parameters
from gatescope.core.transfer.reference import reference_of
from gatescope.core.transfer.samples import GatedSample, GateHierarchy

_NUMBERS = iter(range(10**9))


def reference(events, labels, *, populations=3, rejected=()):
    """A sample whose gates are its labels below ``populations``; the others are ungated."""
    strata, every = np.minimum(labels, populations), np.arange(populations + 1)
    known = ~np.isin(every[:-1], rejected)
    sample = GatedSample(events, np.ones(len(labels)), strata, every[:, None] == every[:-1], known)
    return reference_of(sample, Parameters(), name=str(next(_NUMBERS)), labels=every, known=known)


def ensemble(references, **parameters):
    hierarchy = GateHierarchy.flat(tuple("ABCDEFGH"[: len(references[0].drawn)]))
    return ReferenceEnsemble(references, hierarchy, Parameters(**parameters))


def fit(among, events, weights=None, **options):
    weights = np.ones(len(events)) if weights is None else weights
    return among.fit(Target(str(next(_NUMBERS)), events, weights, among.parameters), **options)
