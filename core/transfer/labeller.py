"""The pass in which aligned references vote on events. It is all arrays, so a worker can run it."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Bools, Floats
from ..embedding import Backend
from ..threads import thread_map
from .alignment import Alignment
from .mixture import quadratic_terms
from .voting import LEAST_SAY, attention, reconcile, sharpen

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
    """

    alignments: tuple[Alignment, ...]
    says: Floats
    tables: tuple[Floats, ...]
    blend: Floats
    sharpness: float
    focus: float
    n_gates: int

    def probabilities(self, events: Floats, backend: Backend | None = None) -> Probabilities:
        """Label scaled events (events × markers), on the CPU unless a back end is given."""
        values = np.ascontiguousarray(events, dtype=np.float32)
        on_cpu = partial(self._on_cpu, values)
        votes, familiar = (
            backend.on_torch(partial(self._on_torch, values), on_cpu) if backend else on_cpu()
        )
        parents, gates, labels = np.split(votes, [self.n_gates, 2 * self.n_gates], axis=1)
        in_parent = sharpen(parents, self.sharpness)
        gates = in_parent * sharpen(gates / parents.clip(min=1e-30), self.sharpness)
        labels = reconcile(labels, self.sharpness)
        return Probabilities(gates, in_parent, labels, familiar)

    def _on_cpu(self, events: Floats) -> tuple[Floats, Bools]:
        """The mean votes (events × columns), and which events are familiar."""
        parts = thread_map(self._chunk, np.array_split(events, len(events) // _CHUNK + 1))
        return np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts])

    def _chunk(self, events: Floats) -> tuple[Floats, Bools]:
        terms, wanted = quadratic_terms(events), self.blend > 0
        blends, densities = [], np.empty((len(self.says), len(events)), np.float32)
        for alignment, density in zip(self.alignments, densities, strict=True):
            predictions, density[:] = alignment.predict(events, terms, wanted)
            blends.append(sum(a * b for a, b in zip(self.blend[wanted], predictions, strict=True)))
        familiar = densities > [[one.model.background] for one in self.alignments]
        kept = np.where(familiar, attention(densities, self.focus), LEAST_SAY)
        votes = sum(
            part[:, None] * blended @ table
            for part, blended, table in zip(kept, blends, self.tables, strict=True)
        )
        return votes / (kept.T @ self.says).clip(min=1e-30), familiar.sum(axis=0) > 0

    def _on_torch(self, events: Floats, device: "Device") -> tuple[Floats, Bools]:
        from .torch_votes import torch_votes

        given = self.alignments, self.says, self.tables, self.blend, self.focus
        votes, familiar = torch_votes(device, events, *given)
        right = self._chunk(events[:_CHECKED_EVENTS])[0]
        if not np.abs(votes[:_CHECKED_EVENTS] - right).sum() <= _TOLERANCE * right.sum():
            raise ArithmeticError("its votes differ from the CPU's")
        return votes, familiar
