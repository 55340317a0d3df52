"""The markers' shares of the difference between any two gates or groups of samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..cohort import Cohort, cached, originals, patients_of
from ..compare import codes_of
from ..errors import CannotAnswer
from ..notes import listing
from ..review import FEWEST_EVENTS, samples_key
from ..store.cache import Result
from .contrasts import Contrast, contrast, histograms

_QUICK_SAMPLES = 3


@dataclass(frozen=True)
class Side:
    """One gate of some samples; without a gate, all their events."""

    samples: tuple[str, ...]
    gate: str | None = None


def compare(cohort: Cohort, first: Side, second: Side) -> tuple[Contrast, tuple[Side, Side]]:
    """The contrast, and the sides without the samples that could not take part.

    Those have no event in the gate or, in a group, very few or a rejected gate.
    """
    sides = _able(cohort, first), _able(cohort, second)
    a, b = (_by_patient(cohort, side) for side in sides)
    events = a["events"], b["events"]
    return contrast(a["histograms"], b["histograms"], events, seed=cohort.settings.seed), sides


def _able(cohort: Cohort, side: Side) -> Side:
    if side.gate is None:
        return side
    alone = len(side.samples) == 1
    samples = tuple(
        sample
        for sample in side.samples
        if cohort.gating.counts(sample).get(side.gate, 0) >= (1 if alone else FEWEST_EVENTS)
        and (alone or (sample, side.gate) not in cohort.gating.rejected)
    )
    if not samples:
        raise CannotAnswer(
            f"{cohort.index.short[side.gate]} holds too few events to compare in "
            f"{listing(side.samples)}. Choose another gate or other samples."
        )
    return Side(samples, side.gate)


def _by_patient(cohort: Cohort, side: Side) -> Result:
    """The histograms, with replicates and copies averaged, so that they count once."""
    found, patients = _histograms(cohort, side), patients_of(cohort)
    first = originals(cohort) if len(side.samples) > 1 else {}
    names = (first.get(name, name) for name in side.samples)
    codes = codes_of(patients[name] or (name,) for name in names)
    shares = (np.arange(codes.max() + 1)[:, None] == codes) / np.bincount(codes)[:, None]
    events = 1 / (np.square(shares) @ (1 / found["events"]))
    return {"histograms": np.tensordot(shares, found["histograms"], 1), "events": events}


def _histograms(cohort: Cohort, side: Side) -> Result:
    quick = len(side.samples) <= _QUICK_SAMPLES
    return _count(cohort, side.samples, side.gate) if quick else _stored(cohort, side)


@cached(key=lambda cohort, side: (samples_key(cohort), side), stage="Comparing the groups")
def _stored(cohort: Cohort, side: Side) -> Result:
    return _count(cohort, side.samples, side.gate)


def _count(cohort: Cohort, samples: Sequence[str], gate: str | None) -> Result:
    counted, events = [], []
    for preview in map(cohort.pipeline.preview, samples):
        rows = slice(None) if gate is None else preview.members[preview.gates.index(gate)]
        weights = preview.weights[rows]
        counted.append(histograms(preview.events[rows], weights))
        events.append(weights.sum() ** 2 / np.square(weights).sum())
    return {"histograms": np.array(counted), "events": np.array(events)}
