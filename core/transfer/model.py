"""The transfer for one sample: the references that vote on its events, and how."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..embedding import Backend
from ..threads import thread_map
from .alignment import BY_REFERENCE, Alignment
from .mixture import quadratic_terms
from .pooled import Pooled
from .reference import Reference
from .samples import GateHierarchy
from .validation import Validation
from .voting import LEAST_SAY, Vote, attention, reconcile, sharpen

if TYPE_CHECKING:
    from ..embedding import Device

_CHUNK = 4096
"""Events that are labelled at once: their quadratic terms stay in the processor's cache."""
_CHECKED_EVENTS, _TOLERANCE = 256, 0.005
"""A GPU must first give the CPU's votes on some events. Rounding moves a few across a split."""


@dataclass(frozen=True)
class Probabilities:
    """What the references make of some events.

    Attributes
    ----------
    gates
        Events × gates: the chance that the references would put the event in the gate.
    parents
        Events × gates: the same voters on the gate's parent; 1 for a gate without one. So
        ``gates / parents`` is the chance of the gate for an event that is in its parent.
    labels
        Events × (populations, ungated, outside the populations' parent). A row adds up to 1.
    familiar
        Whether some reference has events like it. The others still get the chances of the gates
        that they fall in, which is a guess.
    """

    gates: Floats
    parents: Floats
    labels: Floats
    familiar: Bools


@dataclass(frozen=True)
class Labeller:
    """All that is needed of a `Transfer` to label events.

    Attributes
    ----------
    says
        References × (the gates' parents, the gates, the labels).
    tables
        For each reference, its classes × the same columns: its say on those that hold the class.
    blend, sharpness
        The weight of each predictor, and the power to which the vote is raised.
    focus
        As in `attention`.
    pooled, parents
        The pooled learners, if they have a part in the blend, and each gate's parent.
    """

    alignments: tuple[Alignment, ...]
    says: Floats
    tables: tuple[Floats, ...]
    blend: Floats
    sharpness: float
    focus: float
    pooled: Pooled | None
    parents: Ints

    def probabilities(self, events: Floats, backend: Backend | None = None) -> Probabilities:
        """Label scaled events (events × markers), on the CPU unless a back end is given."""
        values = np.ascontiguousarray(events, dtype=np.float32)
        on_cpu = partial(self._on_cpu, values)
        votes, familiar = (
            backend.on_torch(partial(self._on_torch, values), on_cpu) if backend else on_cpu()
        )
        if self.pooled:
            pooled = np.concatenate(thread_map(self._pooled_chunk, _chunks(values)))
            knows = self.pooled.knows
            says = np.r_[knows[self.parents] & (self.parents >= 0), knows]
            votes += (pooled - votes) * (says * self.blend[BY_REFERENCE:].sum())
        parents, gates, labels = np.split(votes, np.array([1, 2]) * len(self.parents), axis=1)
        in_parent = sharpen(parents, self.sharpness)
        gates = in_parent * sharpen(gates / parents.clip(min=1e-30), self.sharpness)
        labels = reconcile(labels, self.sharpness)
        return Probabilities(gates, in_parent, labels, familiar)

    @cached_property
    def _shares(self) -> Floats:
        """The blend within a reference. Its mixture, which costs nothing, keeps a trace of a say:
        that decides the columns which no pool knows."""
        shares = self.blend[:BY_REFERENCE] + np.array([0, 0, 0, 1e-6 * bool(self.pooled)], "f4")
        return shares / shares.sum()

    def _pooled_chunk(self, events: Floats) -> Floats:
        assert self.pooled is not None
        shares = self.blend[BY_REFERENCE:] / self.blend[BY_REFERENCE:].sum()
        found = self.pooled.predict(events, quadratic_terms(events), shares > 0)
        votes = np.tensordot(shares[shares > 0], found, 1)
        return np.hstack([votes[:, self.parents], votes])

    def _on_cpu(self, events: Floats) -> tuple[Floats, Bools]:
        """The references' mean votes (events × columns), and which events are familiar."""
        parts = thread_map(self._chunk, _chunks(events))
        return np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts])

    def _chunk(self, events: Floats) -> tuple[Floats, Bools]:
        terms, wanted = quadratic_terms(events), self._shares > 0
        blends, densities = [], np.empty((len(self.says), len(events)), np.float32)
        for alignment, density in zip(self.alignments, densities, strict=True):
            predictions, density[:] = alignment.predict(events, terms, wanted)
            blends.append(
                sum(a * b for a, b in zip(self._shares[wanted], predictions, strict=True))
            )
        familiar = densities > [[one.model.background] for one in self.alignments]
        kept = np.where(familiar, attention(densities, self.focus), LEAST_SAY)
        votes = sum(
            part[:, None] * blended @ table
            for part, blended, table in zip(kept, blends, self.tables, strict=True)
        )
        return votes / (kept.T @ self.says).clip(min=1e-30), familiar.sum(axis=0) > 0

    def _on_torch(self, events: Floats, device: "Device") -> tuple[Floats, Bools]:
        from .torch_votes import torch_votes

        given = self.alignments, self.says, self.tables, self._shares, self.focus
        votes, familiar = torch_votes(device, events, *given)
        right = self._chunk(events[:_CHECKED_EVENTS])[0]
        if not np.abs(votes[:_CHECKED_EVENTS] - right).sum() <= _TOLERANCE * right.sum():
            raise ArithmeticError("its votes differ from the CPU's")
        return votes, familiar


def _chunks(events: Floats) -> list[Floats]:
    return np.array_split(events, len(events) // _CHUNK + 1)


@dataclass(frozen=True)
class Transfer:
    """References that were fitted to one sample, the nearest first.

    Attributes
    ----------
    places
        Where the references stand in their ensemble.
    vote
        Each reference's say on each gate and population.
    blend, sharpness
        The weight of each predictor, and the power to which the vote is raised.
    focus
        As in `Parameters`.
    validation, pooled
        The errors on held-out references, if they were measured, and the pools that were tried.
    """

    hierarchy: GateHierarchy
    places: tuple[int, ...]
    references: tuple[Reference, ...]
    alignments: tuple[Alignment, ...]
    vote: Vote
    blend: Floats
    sharpness: float
    focus: float
    validation: Validation | None
    pooled: Pooled | None

    @property
    def known(self) -> Bools:
        """For each column, whether any reference has a say on it. The others' chance is 0."""
        return self.vote.weights.sum(axis=0) > 0

    @property
    def least_shares(self) -> Floats:
        """Each label's smallest share among the references that have it."""
        first = len(self.hierarchy.names)
        shares = np.array([one.counts[first:] / one.sizes.sum() for one in self.references])
        return shares.min(axis=0, where=shares > 0, initial=1)

    def voters(self, column: int) -> Ints:
        """The places in ``references`` of those with a say on a column, the most first."""
        say = self.vote.weights[:, column]
        return np.argsort(-say, kind="stable")[: np.count_nonzero(say)]

    def as_cast(self, drawn: float = 1, each: float = 1) -> "Transfer":
        """The plain vote of the gates alone, which shows how many of the references agree.

        Moved with the whole sample they weigh 1; as ``drawn``, and moved with ``each``
        population, what those say.
        """
        blend = np.array([drawn, 1, each, 0, 0, 0, 0]) / (drawn + 1 + each)
        return replace(self, blend=blend, sharpness=1, focus=0)

    def probabilities(self, events: Floats, backend: Backend | None = None) -> Probabilities:
        """Label any of the sample's scaled events (events × markers); by default on the CPU."""
        return self.labeller.probabilities(events, backend)

    def positions(self) -> tuple[Floats, Floats]:
        """Where each gate is expected in this sample: gates × markers, the mean and the width."""
        moments = np.zeros((2, len(self.hierarchy.names), len(self.alignments[0].shift)))
        for one, alignment, say in zip(
            self.references, self.alignments, self.vote.weights, strict=True
        ):
            model, moved = alignment.model, alignment.whole
            shares = one.table[model.strata[moved.owners]].T * model.mixture.weights
            shares *= (say / shares.sum(axis=1).clip(min=1e-12))[:, None]
            moments += shares[: moments.shape[1]] @ [moved.means, moved.variances + moved.means**2]
        return moments[0], np.sqrt((moments[1] - moments[0] ** 2).clip(min=0))

    @cached_property
    def labeller(self) -> Labeller:
        """The part that labels events, without the references' files."""
        n_gates, tables = len(self.hierarchy.names), []
        says = np.hstack([self.vote.weights[:, :n_gates], self.vote.weights]).astype(np.float32)
        for one, alignment, say in zip(self.references, self.alignments, says, strict=True):
            own, above = one.table[alignment.model.strata], self.hierarchy.parents_among(one.drawn)
            tables.append(np.hstack([own[:, above] | (above < 0), own]) * say)
        return Labeller(
            alignments=self.alignments,
            says=says,
            tables=tuple(tables),
            blend=self.blend.astype(np.float32),
            sharpness=self.sharpness,
            focus=self.focus,
            pooled=self.pooled if self.blend[BY_REFERENCE:].any() else None,
            parents=self.hierarchy.parents,
        )
