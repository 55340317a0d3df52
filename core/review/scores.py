"""From disputed events to evidence: how unusual each disagreement is in this cohort.

Each measure is a share of the gate, and counts by the log of its ratio to what is usual for that
gate. No step picks one value out of many, as a maximum or a single quantile would: each averages,
so that the luck of the draw cancels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np

from ..arrays import Bools, Floats, Ints
from .disagreement import Disputes

THRESHOLD = 4.0
"""The score above which a gate is flagged."""
WHOLE_GATE = 16.0
"""What a flag adds to the threshold if the fault is certain and changes all the gate's events."""
FEWEST_EVENTS = 5
"""A gate of fewer events, held or lost, says nothing about what is usual, and the evidence against
it counts less."""
ENOUGH_SAMPLES = 6
"""Fewer other samples with a gate are often unanimous by chance, so their evidence counts less."""
USUAL, MOST_SPREAD = (0.5, 0.6, 0.7, 0.8, 0.9), 3.0
"""A disagreement is measured against the mean of these quantiles of the other samples', so a gate
that is drawn loosely is forgiven more: 3 times their median at most, or one fault would excuse the
next."""
MIDDLE, SAMPLE_LEVEL = (0.3, 0.4, 0.5, 0.6, 0.7), 0.9
"""How much is forgiven of what a sample's other gates have in common, up to a log ratio of 1. A
sample from another instrument has no close peers, but one that is all wrong must stand out."""
USUAL_NOISE, MOST_NOISE = 2.4, 13.0
"""Where gating varies so much that the mean evidence is 2.4, all evidence is halved. No gate adds
more than 13 to that mean, so that gross faults do not hide each other."""


@dataclass(frozen=True)
class Measure:
    """How one share is judged.

    Attributes
    ----------
    floor, spare_events
        The share, and the number of events, below which a disagreement counts as none.
    weight
        The evidence of a log ratio of 1.
    """

    floor: float
    spare_events: float
    weight: float


MAJORITY = Measure(floor=0.008, spare_events=1.4, weight=3.5)
"""Events that most references dispute. Sound gates through a continuum have many."""
SURE = Measure(floor=0.0095, spare_events=0.7, weight=5.0)
"""Events that all references dispute. Sound gates have hardly any, so these show small faults."""
BEYOND = Measure(floor=0.01, spare_events=0.5, weight=3.3)
"""Lost events beyond one edge of the gate on one marker, as a cut leaves them."""
_MEASURES = (MAJORITY, SURE, MAJORITY, SURE, BEYOND)


@dataclass(frozen=True)
class Evidence:
    """Samples × gates: the evidence that a gate holds too much, and that it holds too little."""

    excess: Floats
    loss: Floats

    @property
    def overall(self) -> Floats:
        """Both together."""
        return np.hypot(self.excess, self.loss)


def weigh_evidence(
    disputes: Sequence[Disputes], peers: Ints, valid: Bools, by_trusted: Bools
) -> Evidence:
    """Judge each disagreement by what is usual for the gate, the sample and the cohort.

    Parameters
    ----------
    peers, valid
        Samples × gates: how many other samples could judge each, or 0 where none did; and the
        gates that may count as usual.
    by_trusted
        The gates that trusted samples voted on. There a disagreement is not excused by being usual.
    """
    measured, judged = list(_measured(disputes)), peers > 0
    enough = (np.array([one.size + one.lost for one in disputes]) / FEWEST_EVENTS).clip(max=1)
    typical = judged & valid & (enough == 1)

    def log_ratio(shares: Floats, floor: Floats, measure: Measure) -> Floats:
        middle, high = (among_others(shares, typical[..., None], q) + floor for q in ([0.5], USUAL))
        usual = np.minimum(high, MOST_SPREAD * middle)
        usual = np.where(by_trusted[..., None], usual.clip(max=measure.floor + floor), usual)
        return np.log((shares + floor) / usual)

    ratios = [log_ratio(*given) for given in measured]
    general = ((ratios[0] + ratios[2])[..., 0] / 2).clip(-1, 1)
    level = SAMPLE_LEVEL * among_others(general.T, typical.T, MIDDLE).T[..., None]
    # However well a sample's other gates agree, a gate answers only for what is in dispute.
    raw = _combined(
        [
            np.where(judged[..., None], np.minimum(ratio - level, np.log1p(shares / floor)), 0)
            for ratio, (shares, floor, _) in zip(ratios, measured, strict=True)
        ]
    )
    overall, counted = raw.overall.clip(max=MOST_NOISE), typical.copy()
    # A mistake that all the untrusted samples share in one gate is not noise.
    worst = (overall * counted).sum(axis=0).argmax()
    counted[:, worst] &= ~by_trusted[:, worst]
    noise = 1 + overall[counted].sum() / max(counted.sum(), 1) / USUAL_NOISE
    scale = np.where(by_trusted, 1, np.sqrt(peers / ENOUGH_SAMPLES).clip(max=1)) / noise
    scale *= np.sqrt(enough)
    return Evidence(raw.excess * scale, raw.loss * scale)


def in_doubt(disputes: Disputes) -> Bools:
    """The gates that would be flagged in a study whose other samples have no disputes at all."""
    ratios = [np.log1p(shares / floor) for shares, floor, _ in _measured([disputes])]
    return _combined(ratios).overall[0] > THRESHOLD


def gate_score(evidence: float, change: float) -> float:
    """The evidence, up to the threshold. Above it, gates rank by what a repair would change.

    ``change`` is the share of the gate's events that are in dispute, from 0 to 1.
    """
    if evidence <= THRESHOLD:
        return evidence
    return THRESHOLD + WHOLE_GATE * change * (1 - THRESHOLD / evidence)


def among_others(values: Floats, mask: Bools, levels: Sequence[float]) -> Floats:
    """For each row, the mean of some quantiles of the other rows under the mask, or else 0."""
    mask = np.broadcast_to(mask, values.shape)
    order = np.where(mask, values, np.inf).argsort(axis=0)
    ordered, ranks = np.take_along_axis(values, order, 0), order.argsort(axis=0)
    others = mask.sum(axis=0) - mask
    position = np.multiply.outer(levels, (others - 1).clip(min=0))
    low, high = (
        np.take_along_axis(ordered[None], (at + (at >= ranks)).clip(max=len(values) - 1), 1)
        for at in (np.floor(position).astype(int), np.ceil(position).astype(int))
    )
    return np.where(others > 0, (low + (high - low) * (position % 1)).mean(axis=0), 0)


def _measured(disputes: Sequence[Disputes]) -> Iterator[tuple[Floats, Floats, Measure]]:
    """For each measure, its shares and its floor: samples × gates × one or more values."""
    size, extra, sure_extra, lost, sure_lost, beyond = (
        np.array([getattr(one, field.name).reshape(len(one.size), -1) for one in disputes])
        for field in fields(Disputes)
    )
    counts, wholes = (extra, sure_extra, lost, sure_lost, beyond), (size, size, *[size + lost] * 3)
    for events, out_of, measure in zip(counts, wholes, _MEASURES, strict=True):
        floor = measure.floor + measure.spare_events / (size + lost + 1)
        yield events / out_of.clip(min=1), floor, measure


def _combined(ratios: Sequence[Floats]) -> Evidence:
    """The root of the summed squares of the measures' weighted log ratios, on each side."""
    parts = [
        measure.weight * ratio.max(axis=2).clip(min=0)
        for ratio, measure in zip(ratios, _MEASURES, strict=True)
    ]
    return Evidence(np.linalg.norm(parts[:2], axis=0), np.linalg.norm(parts[2:], axis=0))
