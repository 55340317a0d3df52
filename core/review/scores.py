"""From disputed events to evidence: how unusual each disagreement is in this cohort.

Each measure is a share of the gate. Its evidence is the log of its ratio to what is usual for
that gate, in units of the log ratio that sound gates show.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats
from .comparison import Comparison

THRESHOLD = 4.0
"""The score above which a gate is flagged."""
WHOLE_GATE = 16.0
"""What a flag adds to the threshold if the fault is certain and changes all the gate's events."""
FEWEST_EVENTS = 5
"""A gate of fewer events, held or lost, says nothing about what is usual."""
ENOUGH_SAMPLES = 7
"""Fewer other samples with a gate are often unanimous by chance, so their evidence counts less."""
SAMPLE_LEVEL = 0.5
"""How much of a sample's general disagreement is forgiven, up to a log ratio of 1. A sample from
another instrument has no close peers, but one whose gates are all wrong must still stand out."""
NOISE_QUANTILE, USUAL_NOISE, MOST_NOISE = 0.9, 2.75, 3.0
"""Where a tenth of the gates have more evidence than 2.75, gating varies much, and all evidence is
scaled down to that: but by 3 at most, so that many gross faults do not hide each other."""


@dataclass(frozen=True)
class Measure:
    """How one share is judged.

    Attributes
    ----------
    floor, spare_events
        The share, and the number of drawn events, below which a disagreement counts as none.
    spread
        The log ratio that is one unit of evidence.
    """

    floor: float
    spare_events: float
    spread: float


MAJORITY = Measure(floor=0.05, spare_events=2, spread=0.45)
"""Events that most references dispute. Sound gates through a continuum have many."""
SURE_EXTRA = Measure(floor=0.002, spare_events=2, spread=0.25)
SURE_LOST = Measure(floor=0.003, spare_events=1, spread=0.2)
"""Events that all references dispute. Sound gates have hardly any, so these tell most."""
BEYOND = Measure(floor=0.01, spare_events=1, spread=0.35)
"""Lost events beyond one edge of the gate on one marker, as a cut leaves them."""


@dataclass(frozen=True)
class Evidence:
    """Samples × gates: the evidence that a gate holds too much, and that it holds too little."""

    excess: Floats
    loss: Floats

    @property
    def overall(self) -> Floats:
        """The larger of the two."""
        return np.maximum(self.excess, self.loss)


def weigh_evidence(
    comparisons: Sequence[Comparison], judged: Bools, valid: Bools, by_trusted: Bools
) -> Evidence:
    """Judge each disagreement by what is usual for the gate, the sample and the cohort.

    Parameters
    ----------
    judged, valid
        Samples × gates. Gates that are not judged get no evidence; only valid ones count as usual.
    by_trusted
        The gates that trusted samples voted on. There a disagreement is not excused by being usual.
    """
    size, drawn, extra, sure_extra, lost, sure_lost, beyond = (
        np.array([getattr(one, name) for one in comparisons]).reshape(*judged.shape, -1)
        for name in ("size", "drawn", "extra", "sure_extra", "lost", "sure_lost", "beyond")
    )
    typical = (judged & valid)[..., None] & (size + lost >= FEWEST_EVENTS)

    def log_ratio(events: Floats, out_of: Floats, measure: Measure) -> Floats:
        shares = events / out_of.clip(min=1)
        usual = _median(shares, typical, axis=0)
        usual = np.where(by_trusted[..., None], usual.clip(max=measure.floor), usual)
        floor = measure.floor + measure.spare_events / (drawn + 1)
        return np.log((shares + floor) / (usual + floor))

    measures = (MAJORITY, SURE_EXTRA, MAJORITY, SURE_LOST, BEYOND)
    counts, wholes = (extra, sure_extra, lost, sure_lost, beyond), (size, size, *[size + lost] * 3)
    ratios = [log_ratio(*given) for given in zip(counts, wholes, measures, strict=True)]
    both = np.hstack([ratios[0], ratios[2]])
    level = SAMPLE_LEVEL * _median(both, np.hstack([typical] * 2), axis=1).clip(-1, 1)
    z = [
        judged * ((ratio.max(axis=2) - level) / measure.spread).clip(min=0)
        for ratio, measure in zip(ratios, measures, strict=True)
    ]
    overall, counted = np.max(z, axis=0), typical[..., 0].copy()
    # A mistake that all the untrusted samples share in one gate is not noise.
    worst = _median(overall, counted, axis=0).argmax()
    counted[:, worst] &= ~by_trusted[:, worst]
    usual = overall[counted]
    noise = np.quantile(usual, NOISE_QUANTILE, method="lower") / USUAL_NOISE if len(usual) else 1
    noise = np.clip(noise, 1, MOST_NOISE)
    others = (typical[..., 0].sum(axis=0) - 1).clip(1, ENOUGH_SAMPLES)
    scale = np.where(by_trusted, 1, np.sqrt(others / ENOUGH_SAMPLES)) / noise
    return Evidence(np.max(z[:2], axis=0) * scale, np.max(z[2:], axis=0) * scale)


def gate_score(evidence: float, change: float) -> float:
    """The evidence, up to the threshold. Above it, gates rank by what a repair would change.

    ``change`` is the share of the gate's events that are in dispute, from 0 to 1.
    """
    if evidence <= THRESHOLD:
        return evidence
    return THRESHOLD + WHOLE_GATE * change * (1 - THRESHOLD / evidence)


def _median(values: Floats, mask: Bools, *, axis: int) -> Floats:
    """The median of the values under the mask; zero where there are none."""
    mask = np.broadcast_to(mask, values.shape)
    ordered, count = np.sort(np.where(mask, values, np.inf), axis), mask.sum(axis, keepdims=True)
    middle = np.concatenate([(count - 1).clip(min=0) // 2, count // 2], axis)
    return np.where(count > 0, np.take_along_axis(ordered, middle, axis), 0).mean(axis)
