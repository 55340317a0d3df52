"""Present, not detected, or cannot tell: a population's events against their background.

The terms are those of Currie, *Limits for qualitative detection and quantitative determination*
(Analytical Chemistry, 1968), at the 95% of CLSI EP17. A gated sample without the events of one gate
is a blank for it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from ..arrays import Floats, Ints
from ..sampling.priority import random_stream
from ..transfer import Transfer

LEVELS = np.array([0.1, 0.5, 0.7, 0.9])
"""Chances at which events are counted. Those between the first and another are its surroundings."""
EVENTS_AT_LARGE = 30_000
"""Events labelled evenly, which is plenty for a common population."""
EVENTS_NEARBY = 20_000
"""Events labelled around each rare population: all of them, unless it lies in a crowd."""
RARE_SHARE = 0.05
"""A population whose neighbourhood holds more of the sample is seen well in the even draw."""
NEARBY_WIDTHS = 2.0
"""The root mean square distance, in a population's own widths, that holds nearly all of it."""
_LEAST_WIDTH = 0.02  # of a marker's range: a gate of a few events seems narrower than it is
SMALL_SHIFT, LARGE_SHIFT = 0.03, 0.08
"""Of a marker's range. Between them, the gates as drawn lose their say: the cells have left."""
PRESENT, NOT_DETECTED, CANNOT_TELL = "present", "not detected", "cannot tell"
DETECTED_FROM, QUANTIFIED_FROM = 20, 50
"""The events that it takes even without any background, as is usual for residual disease."""
MOST_VARIATION = 0.2
"""The coefficient of variation, from counting and the background, up to which a size is given."""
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
_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Evidence:
    """A sample's events by how much they look like each population.

    Attributes
    ----------
    like
        Populations × `LEVELS`: the events whose chance of the population is above the level.
    seen
        The same, but none stands for more than its population's ``grain``. Else one stray event of
        the even draw would pass for dozens.
    hits, sizes
        Those of ``like`` that the sample's own gates put in it, and all that those gates hold.
    grain
        For each population, how many events one labelled event near it stands for.
    total, unfamiliar
        The sample's events, and those of them that are unlike any reference's.
    """

    like: Floats
    seen: Floats
    hits: Floats
    sizes: Floats
    grain: Floats
    total: float
    unfamiliar: float


def gather_evidence(
    transfer: Transfer,
    gates: Ints,
    chunks: Iterable[tuple[Floats, Ints]],
    points: Floats,
    weights: Floats,
    *,
    seed: int = 0,
) -> Evidence:
    """Label a sample's events: some of the crowd, and all that lie where a rare population would.

    Only the references' gates have a say. A mixture would hand the place of a missing population to
    its neighbour's tail.

    Parameters
    ----------
    gates
        Each population's place among the transfer's gates.
    chunks
        All the sample's scaled events (events × markers), each with its own label or -1.
    points, weights
        Events that stand for the sample, such as its landmarks.
    """
    centres, widths = (part[gates] for part in transfer.positions())
    precisions, total = widths.clip(min=_LEAST_WIDTH) ** -2, float(weights.sum())

    def nearby(events: Floats) -> Floats:
        squares = np.square(events) @ precisions.T - 2 * events @ (centres * precisions).T
        squares += (np.square(centres) * precisions).sum(axis=1)
        return (squares < NEARBY_WIDTHS**2 * events.shape[1]).astype(np.float32)

    crowds, even = weights @ nearby(points), min(EVENTS_AT_LARGE / total, 1)
    rates = np.where(crowds < RARE_SHARE * total, EVENTS_NEARBY / crowds.clip(min=1), 0).clip(
        even, 1
    )
    voters, rng = transfer.as_cast(_say_as_drawn(transfer)), random_stream(seed)
    like, seen, hits = np.zeros((3, len(gates), len(LEVELS)))
    sizes, unfamiliar = np.zeros(len(gates)), 0.0
    for events, labels in chunks:
        chance = (nearby(events) * rates).max(axis=1, initial=even)
        rows = np.flatnonzero(rng.random(len(events)) < chance)
        found, stands_for = voters.probabilities(events[rows]), 1 / chance[rows]
        above = found.labels[:, : len(gates), None] > LEVELS
        own = (labels[rows, None] == np.arange(len(gates))) * stands_for[:, None]
        like += np.einsum("e,epl->pl", stands_for, above)
        seen += np.einsum("ep,epl->pl", np.minimum(stands_for[:, None], 1 / rates), above)
        hits += np.einsum("ep,epl->pl", own, above)
        sizes += own.sum(axis=0)
        unfamiliar += float(stands_for @ ~found.familiar)
    return Evidence(like, seen, hits, sizes, 1 / rates, total, unfamiliar)


@dataclass(frozen=True)
class Presence:
    """The call on one population in one sample.

    Attributes
    ----------
    events
        Those that look like the population.
    background, critical
        How many would without it, and the limit of blank: the most that are put down to that.
    limit, quantification_limit
        The sizes from which it is detected, and from which its size can be given.
    quantifiable
        Whether it is present, and reaches the second.
    reason
        Why the test cannot tell, or why events above the background are not enough.
    """

    call: str
    events: float = np.nan
    background: float = np.nan
    critical: float = np.nan
    limit: float = np.nan
    quantification_limit: float = np.nan
    quantifiable: bool = False
    reason: str = ""


def detect(sample: Evidence, blanks: Sequence[Evidence], population: int) -> Presence:
    """Test for a population at the level of chance that gives the lowest limit of detection.

    The ``blanks`` are other samples, in which a person gated this population.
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
    critical = grain * scipy.stats.poisson.ppf(_CONFIDENCE, highest / grain)
    # The mean that passes so often.
    needed = grain * scipy.stats.gamma.ppf(_CONFIDENCE, critical / grain + 1)
    limits = np.maximum(needed - background, DETECTED_FROM) / recovery.clip(min=LEAST_RECOVERY)
    level = int(np.where(recovery < LEAST_RECOVERY, np.inf, limits).argmin())
    events, limit = sample.seen[population, 1 + level], limits[level]
    precise = max(_precise_from(background[level], highest[level], grain), needed[level])
    quantified_from = max(precise - background[level], QUANTIFIED_FROM) / recovery[level]
    usual = sample.total * np.median([blank.sizes[population] / blank.total for blank in holders])
    if sample.unfamiliar > MOST_UNFAMILIAR * sample.total:
        call, reason = CANNOT_TELL, "The sample is unlike every gated one."
    elif events > critical[level] and round(events) >= DETECTED_FROM:
        enough = round(events) >= max(precise, QUANTIFIED_FROM)
        call, reason = PRESENT, "" if enough else "Too few to quantify."
    elif limit > usual:
        call, reason = CANNOT_TELL, "Its usual size is under the limit here."
    else:
        few = f"Above the background, but under {DETECTED_FROM} events."
        call, reason = NOT_DETECTED, few if events > critical[level] else ""
    figures = events, background[level], critical[level], limit, quantified_from
    return Presence(call, *figures, quantifiable=call == PRESENT and not reason, reason=reason)


def _say_as_drawn(transfer: Transfer) -> float:
    shift = np.abs(transfer.alignments[0].shift).max()
    return float(np.interp(shift, [SMALL_SHIFT, LARGE_SHIFT], [1, 0]))


def _precise_from(background: float, highest: float, grain: float) -> float:
    """The count whose excess over the background varies by `MOST_VARIATION` of itself."""
    variance = grain * background + ((highest - background) / BACKGROUND_SPREADS) ** 2
    square = MOST_VARIATION**2
    return background + float(grain + np.sqrt(grain**2 + 4 * square * variance)) / (2 * square)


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
