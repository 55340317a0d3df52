"""Carry the gates of other samples over to the events of this one, allowing for its drift."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats
from ..quantify.atlas import Atlas, Reference, build_atlas
from ..quantify.drift import EACH_POPULATION, WHOLE_SAMPLE, follow_drift, undo_drift
from ..quantify.mixture import Mixture, fit_mixture, quadratic_terms
from ..threads import thread_map

TEACHER_EVENTS = 12_000
DRIFT_EVENTS = 3000
VOTERS = 5
VOTERS_A_POPULATION = 3
# The drift, as a share of a marker's range, past which gates are no longer trusted as drawn.
SMALL_DRIFT = 0.1
# A gate that overlaps the consensus less than this share of what others do is being outvoted.
OUTVOTED = 0.7
CHUNK = 8192


@dataclass(frozen=True)
class Teacher:
    """A gated sample. Its models are fitted when first needed, and then serve every other sample.

    The label -1 marks the events that are in none of the ``n_populations``.
    """

    name: str
    reference: Reference
    n_populations: int

    @cached_property
    def shares(self) -> Floats:
        own = self.reference
        return np.bincount(own.labels + 1, own.mass, self.n_populations + 1)[1:] / own.mass.sum()

    @property
    def knows(self) -> Bools:
        """The populations of which it has events. On the others it has no say."""
        return self.shares > 0

    @cached_property
    def mixture(self) -> Mixture:
        own = self.reference
        labels = np.where(own.labels < 0, self.n_populations, own.labels)
        return fit_mixture(own.events, labels, own.mass, np.random.default_rng(0))

    @cached_property
    def atlas(self) -> Atlas:
        return build_atlas(self.reference, self.n_populations, 0)


def teacher(name: str, reference: Reference, n_populations: int) -> Teacher:
    """A teacher that keeps only as many events as it needs."""
    return Teacher(name, reference.thinned(TEACHER_EVENTS), n_populations)


@dataclass(frozen=True)
class Voter:
    """A teacher whose mixture was moved onto the sample: as a whole, and each population alone."""

    teacher: Teacher
    whole: Mixture
    each: Mixture
    drift: float

    def vote(self, events: Floats, terms: Floats) -> tuple[Floats, Bools]:
        """Each event's chance of each population, and whether the teacher has events like it."""
        atlas = self.teacher.atlas
        members = self.whole.memberships(terms)[0]
        moved = undo_drift(events, members, self.whole, atlas.mixture, widths=False)
        as_drawn = 0.5 * float(np.exp(-((self.drift / SMALL_DRIFT) ** 2)))
        chances = as_drawn * _chances(atlas, events) + (1 - as_drawn) * _chances(atlas, moved)
        return chances, self.each.memberships(terms)[1] > atlas.background


def _chances(atlas: Atlas, events: Floats) -> Floats:
    events = np.ascontiguousarray(events, dtype=np.float32)
    total = sum(tree.tree_.value[:, 0].take(tree.tree_.apply(events), 0) for tree in atlas.trees)
    chances = np.zeros((len(events), atlas.populations + 1))
    chances[:, atlas.trees[0].classes_] = total / len(atlas.trees)
    return chances[:, :-1]


@dataclass(frozen=True)
class Transfer:
    """The teachers nearest to a sample, and the say of each on each population."""

    voters: tuple[Voter, ...]
    weights: Floats

    @cached_property
    def least_shares(self) -> Floats:
        """Each population's smallest share among the teachers that have it."""
        shares = np.array([voter.teacher.shares for voter in self.voters])
        return shares.min(axis=0, where=shares > 0, initial=1)

    def vote(self, events: Floats) -> tuple[Floats, Bools]:
        """Each event's chance of each population, and whether any teacher has events like it.

        What a row lacks of 1 is the chance of no population, which is all of it for an event unlike
        any that the teachers have.
        """
        parts = thread_map(self._vote, np.array_split(events, len(events) // CHUNK + 1))
        return np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts])

    def _vote(self, events: Floats) -> tuple[Floats, Bools]:
        terms = quadratic_terms(events)
        total = np.zeros((len(events), self.weights.shape[1]))
        familiar = np.zeros(len(events), bool)
        in_none = np.zeros(len(events))
        for voter, weight in zip(self.voters, self.weights, strict=True):
            chances, seen = voter.vote(events, terms)
            total += chances * weight
            in_none += (1 - chances.sum(axis=1)) * weight.sum() / self.weights.sum()
            familiar |= seen
        # A teacher that lacks a population calls it ungated, so that vote only fills what is left.
        gated = total.sum(axis=1)
        everything = gated + np.minimum(in_none, 1 - gated).clip(min=0)
        total *= (familiar / np.maximum(everything, 1e-9))[:, None]
        return total.astype(np.float32), familiar


def fit_transfer(teachers: Sequence[Teacher], events: Floats, weights: Floats) -> Transfer:
    """Measure a sample's drift from each teacher, and keep the nearest for each population."""
    rows = np.random.default_rng(0).permutation(len(events))[:CHUNK]
    terms, weights = quadratic_terms(events[rows[:DRIFT_EVENTS]]), weights[rows[:DRIFT_EVENTS]]

    def drift_from(teacher: Teacher) -> float:
        moved = follow_drift(teacher.mixture, terms, weights, WHOLE_SAMPLE, -np.inf)
        return _displacement(moved, teacher.mixture)

    def enlist(teacher: Teacher) -> Voter:
        atlas = teacher.atlas
        whole, each = (
            follow_drift(atlas.mixture, terms, weights, freedom, atlas.background)
            for freedom in (WHOLE_SAMPLE, EACH_POPULATION)
        )
        return Voter(teacher, whole, each, _displacement(whole, atlas.mixture))

    ranked = [teachers[i] for i in np.argsort([drift_from(t) for t in teachers], kind="stable")]
    knows = np.array([teacher.knows for teacher in ranked])
    needed = (knows & (knows.cumsum(axis=0) <= VOTERS_A_POPULATION)).any(axis=1)
    needed[:VOTERS] = True
    voters = thread_map(enlist, [ranked[i] for i in np.flatnonzero(needed)])
    says = _trust(voters, events[rows]) / np.array([[v.drift**2 + 1e-4] for v in voters])
    return Transfer(tuple(voters), says / np.maximum(says.sum(axis=0), 1e-12))


def _trust(voters: Sequence[Voter], events: Floats) -> Floats:
    """Voters × populations, 0 to 1: a gate that picks other events than most loses its say."""
    terms = quadratic_terms(events)
    votes = np.array(thread_map(lambda voter: voter.vote(events, terms)[0], voters))
    trust = np.array([voter.teacher.knows for voter in voters], float)
    for population in np.flatnonzero(trust.sum(axis=0) >= VOTERS_A_POPULATION):
        knowing = trust[:, population] > 0
        own = votes[knowing, :, population]
        usual = np.median(own, axis=0)
        overlap = (2 * np.minimum(own, usual).sum(axis=1) + 1) / (own.sum(axis=1) + usual.sum() + 1)
        trust[knowing, population] = np.minimum(overlap / np.median(overlap) / OUTVOTED, 1) ** 4
    return trust


def _displacement(moved: Mixture, reference: Mixture) -> float:
    return float(np.sqrt(moved.weights @ ((moved.means - reference.means) ** 2).sum(axis=1)))
