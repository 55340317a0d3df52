"""From disputed events to evidence: how unusual each disagreement is in this cohort.

Each measure is a share of the gate. Its evidence is the log of its ratio to what is usual for
that gate, in units of the log ratio that sound gates show.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats
from .disagreement import Disputes

THRESHOLD = 4.0
"""The score above which a gate is flagged."""
WHOLE_GATE = 16.0
"""What a flag adds to the threshold if the fault is certain and changes all the gate's events."""
FEWEST_EVENTS = 5
"""A gate of fewer events, held or lost, says nothing about what is usual."""
ENOUGH_SAMPLES = 6
"""Fewer other samples with a gate are often unanimous by chance, so their evidence counts less."""
USUAL_QUANTILE, MOST_SPREAD = 0.8, 3.0
"""A disagreement is measured against this quantile of the other samples', so a gate that is drawn
loosely is forgiven more: but 3 times their median at most, or one fault would excuse the next."""
SAMPLE_LEVEL = 0.85
"""How much of a sample's general disagreement is forgiven, up to a log ratio of 1. A sample from
another instrument has no close peers, but one whose gates are all wrong must still stand out."""
NOISE_QUANTILE, USUAL_NOISE, MOST_NOISE = 0.9, 2.55, 3.0
"""Where a tenth of the gates have more evidence than 2.55, gating varies much, and all evidence is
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


MAJORITY = Measure(floor=0.04, spare_events=1.75, spread=0.43)
"""Events that most references dispute. Sound gates through a continuum have many."""
SURE_EXTRA = Measure(floor=0.0015, spare_events=1.4, spread=0.18)
SURE_LOST = Measure(floor=0.0025, spare_events=0.7, spread=0.16)
"""Events that all references dispute. Sound gates have hardly any, so these tell most."""
BEYOND = Measure(floor=0.01, spare_events=0.5, spread=0.34)
"""Lost events beyond one edge of the gate on one marker, as a cut leaves them."""
_MEASURES = (MAJORITY, SURE_EXTRA, MAJORITY, SURE_LOST, BEYOND)
UNDISPUTED = 3.0
"""Evidence that raises no flag even in a study whose other samples have no disputes at all."""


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
    disputes: Sequence[Disputes], judged: Bools, valid: Bools, by_trusted: Bools
) -> Evidence:
    """Judge each disagreement by what is usual for the gate, the sample and the cohort.

    Parameters
    ----------
    judged, valid
        Samples × gates. Gates that are not judged get no evidence; only valid ones count as usual.
    by_trusted
        The gates that trusted samples voted on. There a disagreement is not excused by being usual.
    """
    size, lost = (np.array([getattr(one, name) for one in disputes]) for name in ("size", "lost"))
    typical = (judged & valid & (size + lost >= FEWEST_EVENTS))[..., None]

    def log_ratio(shares: Floats, floor: Floats, measure: Measure) -> Floats:
        middle, high = (among_others(shares, typical, q) + floor for q in (0.5, USUAL_QUANTILE))
        usual = np.minimum(high, MOST_SPREAD * middle)
        usual = np.where(by_trusted[..., None], usual.clip(max=measure.floor + floor), usual)
        return np.log((shares + floor) / usual)

    ratios = [log_ratio(*given) for given in _measured(disputes)]
    both = np.hstack([ratios[0], ratios[2]])
    level = SAMPLE_LEVEL * _median(both, np.hstack([typical] * 2), axis=1).clip(-1, 1)
    z = [
        judged * ((ratio.max(axis=2) - level) / measure.spread).clip(min=0)
        for ratio, measure in zip(ratios, _MEASURES, strict=True)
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


def is_undisputed(disputes: Disputes) -> bool:
    """Whether all of a sample's gates are clear of suspicion, whatever is usual."""
    return all(
        np.all(np.log1p(shares / floor) < UNDISPUTED * measure.spread)
        for shares, floor, measure in _measured([disputes])
    )


def gate_score(evidence: float, change: float) -> float:
    """The evidence, up to the threshold. Above it, gates rank by what a repair would change.

    ``change`` is the share of the gate's events that are in dispute, from 0 to 1.
    """
    if evidence <= THRESHOLD:
        return evidence
    return THRESHOLD + WHOLE_GATE * change * (1 - THRESHOLD / evidence)


def among_others(values: Floats, mask: Bools, level: float) -> Floats:
    """For each row, a quantile of the other rows' values under the mask; 0 where there are none."""
    mask = np.broadcast_to(mask, values.shape)
    order = np.where(mask, values, np.inf).argsort(axis=0)
    ordered, ranks = np.take_along_axis(values, order, 0), order.argsort(axis=0)
    others = mask.sum(axis=0) - mask
    position = level * (others - 1).clip(min=0)
    low, high = (
        np.take_along_axis(ordered, (at + (at >= ranks)).clip(max=len(values) - 1), 0)
        for at in (np.floor(position).astype(int), np.ceil(position).astype(int))
    )
    return np.where(others > 0, low + (high - low) * (position % 1), 0)


def _measured(disputes: Sequence[Disputes]) -> Iterator[tuple[Floats, Floats, Measure]]:
    """For each measure, its shares and its floor: samples × gates × one or more values."""
    size, drawn, extra, sure_extra, lost, sure_lost, beyond = (
        np.array([getattr(one, name).reshape(len(one.size), -1) for one in disputes])
        for name in ("size", "drawn", "extra", "sure_extra", "lost", "sure_lost", "beyond")
    )
    counts, wholes = (extra, sure_extra, lost, sure_lost, beyond), (size, size, *[size + lost] * 3)
    for events, out_of, measure in zip(counts, wholes, _MEASURES, strict=True):
        floor = measure.floor + measure.spare_events / (drawn + 1)
        yield events / out_of.clip(min=1), floor, measure


def _median(values: Floats, mask: Bools, *, axis: int) -> Floats:
    """The median of the values under the mask; zero where there are none."""
    mask = np.broadcast_to(mask, values.shape)
    ordered, count = np.sort(np.where(mask, values, np.inf), axis), mask.sum(axis, keepdims=True)
    middle = np.concatenate([(count - 1).clip(min=0) // 2, count // 2], axis)
    return np.where(count > 0, np.take_along_axis(ordered, middle, axis), 0).mean(axis)
