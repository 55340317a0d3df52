"""The default method: every reference gives an opinion, and held-out references weigh them.

A reference is learnt once and alone, so hiding some of them costs no refitting. That makes it
cheap to cross-validate afresh for each sample, at that sample's own distance from the references.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from ..arrays import Floats
from ..errors import CannotAnswer
from ..threads import thread_count, thread_map
from .atlas import DRIFT_EVENTS, Atlas, Opinion, Reference, build_atlas, consult
from .fusion import Consensus, choose_blend, fuse
from .holdout import Groups, HoldOut, plan_hold_out
from .intervals import angle, half_widths, limits, sampling_width
from .lookalikes import find_lookalikes

LEARNING_EVENTS = 10_000
TRIAL_EVENTS = 5_000
TARGET_EVENTS = 100_000
# However many references there are, this many are screened for a sample or cross-validated,
# and the nearest of those vote.
PANEL, VOTERS = 24, 10
# The half-width, in units of a consensus's doubt, where no trial resembles the real estimate.
UNTESTED_WIDTH = 1.5
UNLIKE_DISTANCE, UNEXPLAINED_SHARE = 0.1, 0.01
# With this share of the cells unexplained, the references have not been fitted to the sample.
LOST_SHARE = 0.3


@dataclass(frozen=True)
class Estimate:
    """The proportions in one sample, and how far to trust them.

    Attributes
    ----------
    proportions, low, high
        Each population's share and its 90% interval.
    calibrated
        Whether the interval comes from held-out samples in a like position. If not, it is a guess
        from the distance to the references and from their disagreement.
    unlike
        Whether the sample lies further from every reference than they do from each other.
    unexplained
        The share of cells that resemble nothing in the references; 0 unless it is notable.
    nearest, distance, shift
        The position of the nearest reference, its distance, and the shift from it on each marker.
    ingredients, blend
        Each ingredient's proportions, and the weight that it was given.
    held_out, untested
        The kinds of group that were held out whole, and those that should have been but could not.
    """

    proportions: Floats
    low: Floats
    high: Floats
    calibrated: bool
    unlike: bool
    unexplained: float
    nearest: int
    distance: float
    shift: Floats
    ingredients: Floats
    blend: Floats
    held_out: tuple[str, ...]
    untested: tuple[str, ...]


class Council:
    """References, with whatever has been learnt from them so far.

    Parameters
    ----------
    references
        They are thinned here, so they can be read one at a time.
    ungated
        The population, if any, of the events in no gate.
    outside
        The population, if any, that does not count: the others are shares of what is left.
    """

    def __init__(
        self,
        references: Iterable[Reference],
        populations: int,
        *,
        ungated: int | None = None,
        outside: int | None = None,
        seed: int = 0,
    ) -> None:
        self.populations, self.seed = populations, seed
        self.ungated, self.outside = ungated, outside
        self.references = [reference.thinned(LEARNING_EVENTS, seed) for reference in references]
        self._support = np.array(
            [np.bincount(r.labels + 1, minlength=populations + 1)[1:] for r in self.references],
            dtype=float,
        )
        self._sketches = [_sketch(r.events, r.mass) for r in self.references]
        self._atlases: dict[int, Atlas] = {}
        self._opinions: dict[tuple[int, int], Opinion] = {}

    def estimate(
        self,
        events: Floats,
        *,
        weights: Floats | None = None,
        total: int | None = None,
        groups: Groups | None = None,
        hidden: Collection[int] = (),
    ) -> Estimate:
        """Estimate a sample from the references that are not ``hidden``.

        ``total`` is the sample's size, if the events are a uniform draw from it.
        """
        usable = [i for i, known in enumerate(self._support) if known.any() and i not in hidden]
        if not usable:
            raise CannotAnswer("No gated sample is left to learn from. Gate at least one more.")
        rows = np.random.default_rng(self.seed).permutation(len(events))[:TARGET_EVENTS]
        mass = np.ones(len(rows)) if weights is None else weights[rows]
        order = np.random.default_rng(self.seed).permutation(len(self.references)).tolist()
        panel = sorted([index for index in order if index in usable][:PANEL])
        with threadpool_limits(1):
            opinions = self._ask(np.asarray(events[rows], dtype=np.float32), mass, usable)
            self._cross_examine(panel)
        consensus = self._fuse(opinions)
        plan = plan_hold_out([self.references[index].groups for index in panel], groups or {})
        trials = self._trials(panel, plan, consensus.distance)
        unlike = consensus.distance > max(UNLIKE_DISTANCE, 1.5 * self._spacing(panel))
        # Trials within one batch say nothing about what works in another.
        blend = choose_blend([] if plan.untested and unlike else trials, consensus.distance)
        proportions = blend @ consensus.proportions

        furthest = max((trial.distance for trial, _ in trials), default=0.0)
        scores = [abs(angle(blend @ t.proportions) - angle(truth)) / t.doubt for t, truth in trials]
        factor = half_widths(scores, plan.independent)
        calibrated = factor is not None and not plan.untested
        calibrated &= consensus.distance <= max(UNLIKE_DISTANCE, 1.5 * furthest)
        factor = np.zeros(self.populations) if factor is None else factor
        widths = consensus.doubt * (factor if calibrated else factor.clip(min=UNTESTED_WIDTH))
        seen = mass.sum() ** 2 / (mass**2).sum()
        size = max(total or len(events), TRIAL_EVENTS)
        noise = sampling_width(seen * consensus.counted, size * consensus.counted)
        low, high = limits(proportions, np.hypot(widths, noise))

        unexplained, given = _unexplained(list(opinions.values()))
        # Whichever population was given such cells, they may belong to another or to none.
        low = (low - given / consensus.counted).clip(min=0)
        if unexplained > LOST_SHARE:
            calibrated = False
            low, high = (low - unexplained).clip(min=0), (high + unexplained).clip(max=1)
        elif self.ungated is not None:
            high[self.ungated] = min(high[self.ungated] + unexplained / consensus.counted, 1)
        nearest = min(opinions, key=lambda index: opinions[index].distance)
        return Estimate(
            proportions=proportions,
            low=low,
            high=high,
            calibrated=calibrated,
            unlike=unlike,
            unexplained=unexplained,
            nearest=nearest,
            distance=consensus.distance,
            shift=opinions[nearest].shift,
            ingredients=consensus.proportions,
            blend=blend,
            held_out=plan.columns,
            untested=plan.untested,
        )

    def lookalikes(self, hidden: Collection[int] = ()) -> list[list[int]]:
        """Groups of populations that look the same in each of the first references."""
        shown = [r for index, r in enumerate(self.references) if index not in hidden][:3]
        found = [find_lookalikes(reference.events, reference.labels) for reference in shown]
        return [group for group in found[0] if all(group in groups for groups in found)]

    def _ask(self, events: Floats, weights: Floats, usable: list[int]) -> dict[int, Opinion]:
        """The opinions of the references nearest to a sample."""
        sketch = _sketch(events, weights)
        ranked = sorted(usable, key=lambda index: np.abs(self._sketches[index] - sketch).sum())
        voters = self._first(ranked, PANEL)
        if len(voters) > VOTERS:
            first = self._consult(voters, events[:DRIFT_EVENTS], weights[:DRIFT_EVENTS])
            voters = self._first(sorted(first, key=lambda index: first[index].distance), VOTERS)
        return self._consult(voters, events, weights)

    def _fuse(self, opinions: dict[int, Opinion]) -> Consensus:
        consensus = fuse(list(opinions.values()), self._support[list(opinions)], self.ungated)
        return consensus if self.outside is None else consensus.without(self.outside)

    def _first(self, ranked: list[int], count: int) -> list[int]:
        """The head of a ranking, and for each population the first three that have it."""
        has = self._support[ranked] > 0
        needed = (has & (has.cumsum(axis=0) <= 3)).sum(axis=1)
        return [index for rank, index in enumerate(ranked) if rank < count or needed[rank]]

    def _learn(self, indices: Sequence[int]) -> list[Atlas]:
        new = [index for index in indices if index not in self._atlases]
        built = thread_map(
            lambda index: build_atlas(self.references[index], self.populations, self.seed), new
        )
        self._atlases.update(zip(new, built, strict=True))
        return [self._atlases[index] for index in indices]

    def _consult(self, indices: list[int], events: Floats, weights: Floats) -> dict[int, Opinion]:
        atlases = self._learn(indices)
        step = -(-len(atlases) // thread_count())
        parts = thread_map(
            lambda start: consult(atlases[start : start + step], events, weights),
            range(0, len(atlases), step),
        )
        return dict(zip(indices, (opinion for part in parts for opinion in part), strict=True))

    def _cross_examine(self, panel: list[int]) -> None:
        """Have each reference of the panel estimated by each other one."""
        self._learn(panel)

        def examine(one: int) -> None:
            others = [i for i in panel if i != one and (one, i) not in self._opinions]
            if others:
                sample = self.references[one].thinned(TRIAL_EVENTS, self.seed)
                found = consult([self._atlases[i] for i in others], sample.events, sample.mass)
                self._opinions.update(zip([(one, i) for i in others], found, strict=True))

        thread_map(examine, panel)

    def _spacing(self, panel: list[int]) -> float:
        """How far the more isolated references lie from their nearest neighbour."""
        gaps = [
            min((self._opinions[one, i].distance for i in panel if i != one), default=0.0)
            for one in panel
        ]
        return float(np.quantile(gaps, 0.9))

    def _trials(
        self, panel: list[int], plan: HoldOut, distance: float
    ) -> list[tuple[Consensus, Floats]]:
        """Each reference held out, with as many neighbours as leave it about ``distance`` away."""
        trials = []
        for one, allowed in zip(panel, plan.allowed, strict=True):
            gaps = {panel[i]: self._opinions[one, panel[i]].distance for i in allowed}
            if not gaps:
                continue
            ranked = sorted(gaps, key=gaps.__getitem__)
            starts = np.array([gaps[index] for index in ranked[: (len(ranked) + 1) * 2 // 3]])
            start = np.abs(np.log((starts + 1e-6) / (distance + 1e-6))).argmin()
            voters = self._first(ranked[start:], VOTERS)
            consensus = self._fuse({index: self._opinions[one, index] for index in voters})
            known = self._support[voters].any(axis=0)
            trials.append((consensus, np.where(known, self._truth(one), np.nan)))
        return trials

    def _truth(self, index: int) -> Floats:
        """A reference's manual proportions; NaN for what it has no gate for."""
        reference = self.references[index]
        sizes = np.bincount(reference.labels + 1, reference.mass, self.populations + 1)
        if self.outside is not None:
            sizes[self.outside + 1] = 0
        truth = np.where(sizes[1:] > 0, sizes[1:], np.nan) / (sizes.sum() or 1)
        if self.ungated is not None and sizes[0]:
            truth[self.ungated] = np.nan
        return truth


def _unexplained(opinions: Sequence[Opinion]) -> tuple[float, Floats]:
    """The share of cells that no reference explains, if notable, and each population's part."""
    shares = np.array([opinion.unexplained for opinion in opinions])
    least = float(shares[:, 0].sum(axis=1).min())
    least = least if least > UNEXPLAINED_SHARE else 0.0
    return least, shares[:, :, :-1].max(axis=(0, 1)).clip(max=least)


def _sketch(events: Floats, weights: Floats) -> Floats:
    """Each marker's deciles: enough to tell which of hundreds of references are worth a look."""
    levels = np.linspace(0.05, 0.95, 10)
    head = slice(TRIAL_EVENTS)
    return np.quantile(events[head], levels, axis=0, weights=weights[head], method="inverted_cdf")
