"""From disputed events to scores: how unusual each disagreement is in this cohort."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats
from .comparison import Comparison

THRESHOLD = 4.0
"""The score above which a gate is flagged."""

SPARE_EVENTS = 5
"""Added to every denominator, so that a handful of events is never a large share."""
SMALL_SHARE = 0.02
"""Disagreement below this share counts as none when samples are compared by ratio."""
LEAST_SPREAD = 0.05
"""In arcsine units: however well a cohort agrees, a few percent of a gate is no fault."""
LOSS_WEIGHT = 0.7
"""What a gate lacks is measured less surely than what it holds."""
MAD_TO_SD = 1.48
"""Turns the median absolute deviation of normal values into their standard deviation."""


@dataclass(frozen=True)
class Scores:
    """Samples x gates: the evidence that a gate holds too much, and that it holds too little."""

    excess: Floats
    loss: Floats

    @property
    def overall(self) -> Floats:
        """The larger of the two."""
        return np.maximum(self.excess, self.loss)


def score_gates(comparisons: Sequence[Comparison], judged: Bools, references: Bools) -> Scores:
    """Robust z-scores of each disagreement, given what is usual for the gate and for the sample.

    Gates that are not ``judged`` (samples x gates) score zero. Only ``references`` count as usual.
    """
    size, extra, taken, lost, beyond = (
        np.array([getattr(one, field) for one in comparisons])
        for field in ("size", "extra", "taken", "lost", "beyond")
    )
    held, whole = size + SPARE_EVENTS, size + lost + SPARE_EVENTS
    typical = judged & references & (size + lost >= SPARE_EVENTS)
    level = _sample_levels(np.stack([extra / held, lost / whole], axis=2), typical)

    def excess_over_usual(events: Floats, out_of: Floats) -> Floats:
        shares = (events / out_of).clip(0, 1)
        logs = np.log(shares + SMALL_SHARE) - level
        usual = np.exp(_median(logs, typical[..., None], axis=0) + level) - SMALL_SHARE
        return np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(usual.clip(0, 1)))

    parts = [
        (extra[..., None], held[..., None]),
        (taken, whole[:, None, :]),
        (lost[..., None], whole[..., None]),
        (beyond.reshape(*size.shape, -1), whole[..., None]),
    ]
    gaps = [excess_over_usual(*part) for part in parts]
    spread = max(
        float(np.quantile(np.abs(gaps[0][typical]), 0.75)) if typical.any() else 0, LEAST_SPREAD
    )
    allowance = (
        1 + 2 / np.maximum(typical.sum(axis=0), 1)[:, None]
    )  # few samples understate a spread
    z = []
    for gap, (_, out_of) in zip(gaps, parts, strict=True):
        own_spread = np.maximum(
            MAD_TO_SD * _median(np.abs(gap), typical[..., None], axis=0), spread
        )
        variance = allowance * own_spread**2 + 0.25 / out_of
        z.append(judged * (gap / np.sqrt(variance)).max(axis=2).clip(min=0))
    return Scores(excess=np.hypot(z[0], z[1]), loss=LOSS_WEIGHT * np.hypot(z[2], z[3]))


def _sample_levels(shares: Floats, typical: Bools) -> Floats:
    """The log of the factor by which most of a sample's gates disagree more than others' do.

    A sample from another instrument has no close peers, which is no fault of any one gate. The
    factor is bounded, so that a sample whose gates are all wrong still stands out.
    """
    logs = np.log(shares + SMALL_SHARE)
    residuals = (logs - _median(logs, typical[..., None], axis=0)).reshape(len(shares), -1)
    levels = _median(residuals, np.repeat(typical, 2, axis=1), axis=1)
    return levels.clip(-1, 1)[:, None, None]


def _median(values: Floats, mask: Bools, *, axis: int) -> Floats:
    """The median of the values under the mask; zero where there are none."""
    hidden = ~np.broadcast_to(mask, values.shape)
    return np.ma.filled(np.ma.median(np.ma.array(values, mask=hidden), axis=axis), 0)
