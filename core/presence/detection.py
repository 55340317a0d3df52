"""Present, not detected, or cannot tell: a population's events against their background.

The terms are those of Currie, *Limits for qualitative detection and quantitative determination*
(Analytical Chemistry, 1968). A gated sample without the events of one gate is a blank for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import gamma, poisson

from ..arrays import Floats
from .evidence import Evidence

PRESENT, NOT_DETECTED, CANNOT_TELL = "present", "not detected", "cannot tell"

BACKGROUND_SPREADS = 1.6
"""How far above its expectation the background is taken, in the blanks' own spread. At 2, a quarter
of the distinct populations of 50 events are lost."""
USUAL_SPREAD = 0.6
"""Of the background's logarithm between samples. It counts as two blanks."""
SURROUNDINGS_POWER, LEAST_SURROUNDINGS = 0.5, 0.7
"""The background follows this power of the events around the population, as against the blanks'.
Emptier surroundings than this share lower it no further: stray cells lie in the gate regardless."""
LEAST_RECOVERY = 0.3
"""With less of a population recognised in the blanks, a count says nothing about it."""
MOST_UNFAMILIAR = 0.3
"""With more of its events unlike any reference's, the gates have not been fitted to the sample."""
_FEW = 5  # events added to both surroundings, so that the ratio of two small counts stays near 1
_TELLING_EVENTS = 20  # A blank that holds fewer says less about how many are recognised.
_COUNTING, _POWER = 0.95, 0.9


@dataclass(frozen=True)
class Presence:
    """The call on one population in one sample.

    Attributes
    ----------
    events
        Those that look like the population.
    background, critical
        How many would without it, and the most that are still put down to that.
    limit
        The limit of detection: the size at which it is called present 9 times in 10.
    reason
        Why the test cannot tell.
    """

    call: str
    events: float = np.nan
    background: float = np.nan
    critical: float = np.nan
    limit: float = np.nan
    reason: str = ""


def detect(sample: Evidence, blanks: Sequence[Evidence], population: int) -> Presence:
    """Test for a population at the level of chance that gives the lowest limit of detection.

    Parameters
    ----------
    blanks
        Other samples, in which a person gated this population.
    """
    holders = [blank for blank in blanks if blank.sizes[population]]
    if not holders:
        return Presence(CANNOT_TELL, reason="No other gated sample holds it.")
    recovery = np.quantile(
        [blank.hits[population, 1:] / blank.sizes[population] for blank in holders],
        0.5,
        axis=0,
        method="inverted_cdf",
        weights=[min(blank.sizes[population], _TELLING_EVENTS) for blank in holders],
    )
    if recovery.max() < LEAST_RECOVERY:
        return Presence(CANNOT_TELL, reason="The markers do not tell it from its neighbours.")
    background, highest = _background(sample, blanks, population)
    grain = sample.grain[population]
    critical = grain * poisson.ppf(_COUNTING, highest / grain)
    needed = grain * gamma.ppf(_POWER, critical / grain + 1)  # the mean that exceeds it so often
    limits = (needed - background) / recovery.clip(min=LEAST_RECOVERY)
    level = int(np.where(recovery < LEAST_RECOVERY, np.inf, limits).argmin())
    events, call, reason = sample.like[population, 1 + level], NOT_DETECTED, ""
    usual = np.median([blank.sizes[population] / blank.total for blank in holders])
    if sample.unfamiliar > MOST_UNFAMILIAR * sample.total:
        call, reason = CANNOT_TELL, "The sample is unlike every gated one."
    elif events > critical[level]:
        call = PRESENT
    elif limits[level] > usual * sample.total:
        call, reason = (
            CANNOT_TELL,
            "At its usual size it would be lost in this sample's background.",
        )
    return Presence(call, events, background[level], critical[level], limits[level], reason)


def _background(
    sample: Evidence, blanks: Sequence[Evidence], population: int
) -> tuple[Floats, Floats]:
    """At each level but the first: the events expected without the population, and at the most."""
    like = sample.like[population]
    false = np.array([blank.like[population] - blank.hits[population] for blank in blanks])
    sizes = sample.total / np.array([[b.total - b.sizes[population]] for b in blanks]).clip(min=1)
    crowding = (like[0] - like[1:] + _FEW) / (false[:, :1] - false[:, 1:] + _FEW) / sizes
    scale = sizes * crowding.clip(min=LEAST_SURROUNDINGS) ** SURROUNDINGS_POWER
    logs = np.log((false[:, 1:] + 0.5) * scale)
    middle = np.median(logs, axis=0)
    # Only blanks above the middle matter: one with hardly any background is no danger.
    squares = 2 * np.square((logs - middle).clip(min=0)).sum(axis=0) + 2 * USUAL_SPREAD**2
    spread = np.sqrt(squares / (len(blanks) + 1))
    return np.exp(middle), np.exp(middle + BACKGROUND_SPREADS * spread)
