"""The markers' shares of the difference between any two gates or groups of samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..cohort import Cohort, cached, originals, patients_of
from ..compare import codes_of
from ..errors import CannotAnswer
from ..notes import listing
from ..review import FEWEST_EVENTS, samples_key
from ..store.cache import Result
from .splits import PERMUTATIONS

EDGES = np.linspace(-0.25, 1.25, 97)
"""Bins of scaled values. Events beyond them count in the outermost."""


@dataclass(frozen=True)
class Contrast:
    """Two sets of events, marker by marker.

    Attributes
    ----------
    first, second
        Markers x bins: each side's histograms, in which all its samples weigh the same.
    shares
        Each marker's share of the difference; all zero where counting noise accounts for it.
    moves
        The first side's mean less the second's, as a share of the marker's range.
    p_values
        From permuting the samples between the sides, corrected for the number of markers. NaN
        unless both sides have several samples. Valid only for sides chosen beforehand.
    """

    first: Floats
    second: Floats
    shares: Floats
    moves: Floats
    p_values: Floats


def histograms(events: Floats, weights: Floats) -> Floats:
    """Markers x bins: the share of these events in each bin."""
    bins = np.searchsorted(EDGES[1:-1], events.T)
    return np.array([np.bincount(row, weights, len(EDGES) - 1) for row in bins]) / weights.sum()


def contrast(
    first: Floats, second: Floats, events: tuple[Floats, Floats], *, seed: int = 0
) -> Contrast:
    """Compare histograms (samples x markers x bins) made of these numbers of ``events``.

    A marker's part is the Cramér distance between the sides' distributions, which is the squared
    MMD of the energy kernel, less what the finite number of events adds to it.
    """
    curves = [side.cumsum(axis=2) for side in (first, second)]
    gap = curves[0].mean(axis=0) - curves[1].mean(axis=0)
    noise = sum(
        (curve * (1 - curve) / np.maximum(count - 1, 1)[:, None, None]).sum(axis=(0, 2))
        / len(curve) ** 2
        for curve, count in zip(curves, events, strict=True)
    )
    parts = np.maximum(np.square(gap).sum(axis=1) - noise, 0)
    several = min(len(first), len(second)) > 1
    return Contrast(
        first=first.mean(axis=0),
        second=second.mean(axis=0),
        shares=parts / max(parts.sum(), 1e-12),
        moves=-gap.sum(axis=1) * (EDGES[1] - EDGES[0]),
        p_values=_p_values(curves[0], curves[1], seed) if several else np.full(len(gap), np.nan),
    )


def _p_values(first: Floats, second: Floats, seed: int) -> Floats:
    curves = np.concatenate([first, second])
    curves -= curves.mean(axis=0)
    sides = np.tile(np.arange(len(curves)) < len(first), (PERMUTATIONS + 1, 1))
    sides[1:] = np.random.default_rng(seed).permuted(sides[1:], axis=1)
    sums = (sides @ curves.reshape(len(curves), -1)).reshape(len(sides), *curves.shape[1:])
    between = np.square(sums).sum(axis=2) / (np.square(curves).sum(axis=(0, 2)) + 1e-12)
    return (between.max(axis=1)[:, None] >= between[0] - 1e-9).mean(axis=0)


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
