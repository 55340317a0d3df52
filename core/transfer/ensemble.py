"""The gated samples of a cohort: which of them speak for a sample, and how well they do.

A reference is learnt once and alone, so hiding some of them costs no refitting. That makes it
cheap to cross-validate afresh for each sample, at that sample's own distance from the references.
The pools serve twice: each is tried on the fold that it left out, and all of them label the sample.
"""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import CannotAnswer
from ..sampling.priority import lot_of
from ..threads import one_blas_thread, thread_map
from .alignment import CERTAIN, Alignment, Tally, Target, align, tally
from .mixture import quadratic_terms
from .model import Transfer
from .parameters import Parameters
from .pooled import Pool, Pooled, fit_pool
from .reference import UNGATED, Reference, fit_reference
from .samples import GatedSample, GateHierarchy, thin
from .validation import (
    Groups,
    Trial,
    Validation,
    choose_blend,
    deal_folds,
    is_beyond,
    plan_hold_out,
)
from .voting import Vote, attention, vote

Keeper = Callable[[Hashable, Callable[[], Any]], Any]
"""Gives the value that it keeps under a key, or else makes and keeps it."""
_ISOLATED = 0.9
"""The references' spacing is this quantile of the distances to their nearest neighbours."""


def in_memory() -> Keeper:
    """A `Keeper` that forgets nothing."""
    kept: dict[Hashable, Any] = {}
    return lambda key, make: kept[key] if key in kept else kept.setdefault(key, make())


@dataclass(frozen=True)
class ReferenceEnsemble:
    """Gated samples that label other samples.

    Attributes
    ----------
    remember
        Keeps alignments, which are large and quick to fit again.
    store, pools
        Keep the `Tally` of each pair of held-out references, and each `Pool`. Samples share both.
    progress
        Called with the share of the held-out references that have been estimated.
    """

    references: Sequence[Reference]
    hierarchy: GateHierarchy
    parameters: Parameters
    remember: Keeper = field(default_factory=in_memory)
    store: Keeper = field(default_factory=in_memory)
    pools: Keeper = field(default_factory=in_memory)
    progress: Callable[[float], None] = lambda _: None

    def candidates(self, quantiles: Floats, hidden: Collection[int] = ()) -> list[int]:
        """The references worth fitting to a sample with these `marker_quantiles`, in order."""
        gaps = self._gaps(quantiles)
        gaps[self._shuffled[self.parameters.preferred :]] *= self.parameters.preference
        ranked = self._usable(np.argsort(gaps, kind="stable").tolist(), hidden)
        return sorted(self._first(ranked, self.parameters.candidates))

    def fewest(self, quantiles: Floats, places: Sequence[int]) -> list[int]:
        """Of these candidates, the most alike that give each gate its least number of voters."""
        ranked = sorted(places, key=self._gaps(quantiles).__getitem__)
        return sorted(self._first(ranked, self.parameters.voters_a_gate))

    def held_out(self, hidden: Collection[int] = ()) -> list[int]:
        """The references that are cross-validated. One more sample seldom changes them."""
        return sorted(self._usable(self._shuffled, hidden)[: self.parameters.held_out])

    def spacing(self, hidden: Collection[int] = ()) -> float:
        """How far the more isolated references lie from their nearest neighbours."""
        places = self.held_out(hidden)
        tallies = (self._cross_tallies(place, places).values() for place in places)
        nearest = [min((tally.distance for tally in own), default=0.0) for own in tallies]
        return float(np.quantile(nearest, _ISOLATED))

    def fit(
        self,
        target: Target,
        *,
        hidden: Collection[int] = (),
        candidates: Sequence[int] | None = None,
        groups: Groups | None = None,
        validate: bool = True,
        quorum: int = 1,
    ) -> Transfer:
        """Rank the references for a sample, fit its drift from them, and weigh their votes.

        Parameters
        ----------
        hidden
            The places of the references that may not be used.
        candidates
            The places of those to fit, if `candidates` has been asked already.
        groups
            The sample's patient, batch and the like. Where these are new, so are the trials'.
        validate
            Add the pooled learners, and choose the blend by the error on held-out references.
        quorum
            The fewest references that must know a gate for it to be voted on.
        """
        places = self.candidates(target.quantiles, hidden) if candidates is None else candidates
        if not places:
            raise CannotAnswer("No gated sample is left to learn from. Gate at least one more.")
        with one_blas_thread():
            fitted = thread_map(partial(self._align, target), places)
            aligned = dict(zip(places, fitted, strict=True))
            ranked = sorted(aligned, key=lambda place: aligned[place].distance)
            voters = self._first(ranked, self.parameters.voters)
            outcome = self._vote(voters, thread_map(partial(self._tally, target), voters), quorum)
            tested, pools = (
                self._validate(hidden, groups or {}, outcome.distance) if validate else (None, ())
            )
        alignments = tuple(aligned[place] for place in voters)
        return Transfer(
            hierarchy=self.hierarchy,
            places=tuple(voters),
            references=tuple(self.references[place] for place in voters),
            alignments=alignments,
            vote=outcome,
            blend=choose_blend(tested, outcome.distance, self.parameters),
            sharpness=self.parameters.sharpness,
            focus=self.parameters.focus,
            validation=tested,
            pooled=Pooled(pools, alignments, self.parameters) if pools else None,
        )

    def redrawn(self, draw: int, whole: Callable[[int], GatedSample]) -> "ReferenceEnsemble":
        """The references learnt afresh, with other luck. ``whole`` gives the sample at a place."""
        seed = int(np.random.default_rng([self.parameters.seed, draw]).integers(2**31))
        parameters = replace(self.parameters, seed=seed)

        def again(place: int, one: Reference) -> Reference:
            key = f"{one.key} {draw}"
            sample = partial(self.remember, (key, "sample"), lambda: thin(whole(place), parameters))
            model = partial(self.remember, key, lambda: fit_reference(sample(), parameters))
            return replace(one, key=key, sample=sample, model=model)

        references = [again(place, one) for place, one in enumerate(self.references)]
        return replace(self, references=references, parameters=parameters)

    def target(self, place: int, probe_size: int | None = None) -> Target:
        """A reference as a sample to be labelled."""
        sample = self.references[place].sample()
        key = self.references[place].key
        return Target(key, sample.events, sample.weights, self.parameters, probe_size)

    @cached_property
    def _tallies(self) -> dict[int, dict[int, Tally]]:
        return {}

    @cached_property
    def _quantiles(self) -> Floats:
        return np.array([one.quantiles for one in self.references])

    @cached_property
    def _knows(self) -> Any:
        """References × columns: the gates and populations of which each has valid events."""
        return np.array([one.knows for one in self.references])

    @cached_property
    def _teaching(self) -> set[int]:
        return set(np.flatnonzero(self._knows[:, :UNGATED].any(axis=1)).tolist())

    @cached_property
    def _shuffled(self) -> list[int]:
        draws = [one.lot or lot_of(one.name, self.parameters.seed) for one in self.references]
        return np.argsort(draws, kind="stable").tolist()

    def _gaps(self, quantiles: Floats) -> Floats:
        return np.abs(self._quantiles - quantiles).sum(axis=(1, 2))

    def _usable(self, places: list[int], hidden: Collection[int]) -> list[int]:
        return [place for place in places if place in self._teaching and place not in hidden]

    def _first(self, ranked: list[int], count: int) -> list[int]:
        """The head of a ranking, and for each column the first few that know it."""
        knows = self._knows[ranked]
        needed = (knows & (knows.cumsum(axis=0) <= self.parameters.voters_a_gate)).any(axis=1)
        needed[:count] = True
        return [ranked[rank] for rank in np.flatnonzero(needed)]

    def _align(self, target: Target, place: int) -> Alignment:
        one = self.references[place]
        key = (target.key, one.key, target.parameters.each_population.steps)
        return self.remember(key, lambda: align(one.model(), target))

    def _tally(self, target: Target, place: int) -> Tally:
        one = self.references[place]
        key = (target.key, one.key, target.parameters.each_population.steps, "tally")
        return self.remember(key, lambda: tally(one, self._align(target, place), target))

    def _vote(self, places: Sequence[int], tallies: Sequence[Tally], quorum: int = 1) -> Vote:
        references = [self.references[place] for place in places]
        return vote(references, tallies, self.parameters, quorum=quorum)

    def _cross_tallies(self, place: int, others: Sequence[int]) -> dict[int, Tally]:
        """What each of the other references makes of one."""
        target = cache(partial(self.target, place, self.parameters.trial_events))

        def kept(other: int) -> Tally:
            key = (self.references[place].key, self.references[other].key)
            one = self.references[other]
            return self.store(key, lambda: tally(one, self._align(target(), other), target()))

        known = self._tallies.setdefault(place, {})
        if new := [other for other in others if other != place and other not in known]:
            self.progress(others.index(place) / len(others))
            known |= zip(new, thread_map(kept, new), strict=True)
        return {other: known[other] for other in others if other != place}

    def _pool(self, places: Sequence[int]) -> tuple[Hashable, Pool]:
        references = [self.references[place] for place in places]
        key = tuple(one.key for one in references)
        return key, self.pools(key, partial(fit_pool, references, self.parameters))

    def _validate(
        self, hidden: Collection[int], groups: Groups, distance: float
    ) -> tuple[Validation, tuple[Pool, ...]]:
        """Hold each reference out, with as many neighbours as leave it about ``distance`` away."""
        places = self.held_out(hidden)
        tallies = [self._cross_tallies(place, places) for place in places]
        theirs = [self.references[place].groups for place in places]
        plan = plan_hold_out(theirs, groups)
        folds = np.array(deal_folds(theirs, plan, self.parameters.folds))
        # A single reference is its own pool, and has no trial.
        parts = [np.array(places)[folds != fold].tolist() or places for fold in np.unique(folds)]
        pools, trials = thread_map(self._pool, parts), []
        for place, own, allowed, fold in zip(places, tallies, plan.allowed, folds, strict=True):
            if ranked := sorted((places[at] for at in allowed), key=lambda p: own[p].distance):
                # A third of the references stay, however far the sample is.
                starts = np.array([own[p].distance for p in ranked[: (len(ranked) + 1) * 2 // 3]])
                start = np.abs(np.log((starts + 1e-6) / (distance + 1e-6))).argmin()
                voters = self._first(ranked[start:], self.parameters.voters)
                key = tuple(self.references[at].key for at in (place, *voters))
                learnt, pool = pools[fold]
                make = partial(self._trial, place, {voter: own[voter] for voter in voters}, pool)
                trials.append(self.remember(("trial", key, learnt), make))
        tested = Validation(tuple(trials), plan, is_beyond(distance, self.spacing(hidden)))
        return tested, tuple(pool for _, pool in pools)

    def _trial(self, place: int, tallies: dict[int, Tally], pool: Pool) -> Trial:
        own, target = self.references[place], self.target(place, self.parameters.trial_events)
        outcome, (rows, weights) = self._vote(list(tallies), list(tallies.values())), target.probe
        labels = slice(len(self.hierarchy.names), None)
        says = outcome.weights[:, labels].astype(np.float32)
        kept = attention(np.array([t.densities for t in tallies.values()]), self.parameters.focus)
        chances = sum(
            tally.chances * np.outer(part, say)
            for tally, part, say in zip(tallies.values(), kept, says, strict=True)
        ) / (CERTAIN * kept.T @ says).clip(min=1e-30)
        nearest = [self._align(target, at) for at in list(tallies)[: self.parameters.voters_a_gate]]
        events = target.events[rows]
        learners = Pooled((pool,), tuple(nearest), self.parameters)
        pooled = np.array(learners.predict(events, quadratic_terms(events), np.ones(3, bool)))
        pooled = np.where(pool.knows[labels], pooled[..., labels], chances.mean(axis=0))
        judged = says.any(axis=0) & own.valid[labels]
        # The cells of a population that it has no valid gate for lie among its ungated ones.
        judged[UNGATED] &= own.valid[labels].all()
        truth = own.table[:, labels].argmax(axis=1)[own.sample().strata[rows]]
        # An empty gate is a true zero, but a population that the probe has missed is not.
        judged &= (np.bincount(truth, minlength=len(judged)) > 0) | (own.counts[labels] == 0)
        chances = np.concatenate([chances, pooled], dtype=np.float32)
        return Trial(outcome, chances, truth, weights, judged, self.parameters.sharpness)
