"""The transfer for one sample: the references that vote on its events, and how."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..threads import thread_map
from .alignment import Alignment
from .hierarchy import GateHierarchy
from .mixture import quadratic_terms
from .reference import Reference
from .validation import Validation
from .voting import Vote, reconcile, sharpen

_CHUNK = 4096
"""Events that are labelled at once: their quadratic terms stay in the processor's cache."""
UNFAMILIAR_SAY = 0.02
"""The part of its say that a reference keeps on an event unlike any of its own."""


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
    validation
        The errors on held-out references, if they were measured.
    """

    hierarchy: GateHierarchy
    places: tuple[int, ...]
    references: tuple[Reference, ...]
    alignments: tuple[Alignment, ...]
    vote: Vote
    blend: Floats
    sharpness: float
    validation: Validation | None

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

    def probabilities(self, events: Floats) -> Probabilities:
        """Label any of the sample's scaled events (events × markers)."""
        values = np.ascontiguousarray(events, dtype=np.float32)
        parts = thread_map(self._chunk, np.array_split(values, len(values) // _CHUNK + 1))
        return Probabilities(*(np.concatenate(part) for part in zip(*parts, strict=True)))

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
    def _tables(self) -> tuple[list[Floats], Floats]:
        """Each reference's classes × (parents, gates, labels), and its say on those columns."""
        parents, tables = self.hierarchy.parents, []
        says = np.hstack([self.vote.weights[:, : len(parents)], self.vote.weights]).astype("f4")
        for one, alignment, say in zip(self.references, self.alignments, says, strict=True):
            own, above = one.table[alignment.model.strata], self.hierarchy.parents_among(one.drawn)
            tables.append(np.hstack([own[:, above] | (above < 0), own]) * say)
        return tables, says

    def _chunk(self, events: Floats) -> tuple[Floats, Floats, Floats, Bools]:
        (tables, says), terms, wanted = self._tables, quadratic_terms(events), self.blend > 0
        blend, n_gates = self.blend[wanted].astype(np.float32), len(self.hierarchy.names)
        votes: Floats = np.zeros((len(events), says.shape[1]), np.float32)
        present = np.empty((len(events), len(says)), np.float32)
        for alignment, table, own in zip(self.alignments, tables, present.T, strict=True):
            predictions, familiar = alignment.predict(events, terms, wanted)
            own[:] = np.where(familiar, 1, UNFAMILIAR_SAY)
            blended = sum(part * one for part, one in zip(blend, predictions, strict=True))
            votes += own[:, None] * blended @ table
        votes /= (present @ says).clip(min=1e-30)
        parents, gates, labels = np.split(votes, [n_gates, 2 * n_gates], axis=1)
        in_parent = sharpen(parents, self.sharpness)
        gates = in_parent * sharpen(gates / parents.clip(min=1e-30), self.sharpness)
        return gates, in_parent, reconcile(labels, self.sharpness), (present == 1).any(axis=1)
