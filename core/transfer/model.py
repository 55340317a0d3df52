"""The transfer for one sample: the references that vote on its events, and how."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..embedding import Backend
from .alignment import Alignment
from .hierarchy import GateHierarchy
from .labeller import Labeller, Probabilities
from .reference import Reference
from .validation import Validation
from .voting import Vote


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
    focus: float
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

    def as_cast(self, drawn: float = 1) -> "Transfer":
        """The plain vote of the gates alone, which shows how many of the references agree.

        The gates as drawn weigh ``drawn``, beside 1 for each way of moving them.
        """
        blend = np.array([drawn, 1, 1, 0, 0]) / (2 + drawn)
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
        blend = self.blend.astype(np.float32)
        return Labeller(
            self.alignments, says, tuple(tables), blend, self.sharpness, self.focus, n_gates
        )
