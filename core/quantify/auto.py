"""The default estimator on plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats, Ints
from ..sampling.priority import subsample
from ..transfer import (
    Estimate,
    GatedSample,
    GateHierarchy,
    Parameters,
    Reference,
    ReferenceEnsemble,
    Target,
    estimate_proportions,
    in_memory,
    reference_of,
)
from .estimator import Quantifier, one_an_event
from .lookalikes import shared_lookalikes, warn_of_lookalikes

TARGET_EVENTS = 100_000
"""Of a larger sample this many are drawn, and the intervals allow for that."""
_SCALING_EVENTS = 200_000


@dataclass(kw_only=True, eq=False)
class Auto(Quantifier):
    """Proportions that hold across patients, with intervals.

    Each gated sample is fitted to the new one, drift included, and cross-validation on the gated
    samples decides how to combine their answers. Give transformed markers, on any scale.

    >>> model = Auto().fit([[0], [1]] * 50, ["B", "T"] * 50)
    >>> model.predict([[0], [1], [1], [1]]).round(2)
    array([0.25, 0.75])

    Parameters
    ----------
    ungated
        The label of the events in no gate, if there are any.
    """

    ungated: str | int = "ungated"
    seed: int = 0

    def fit(
        self,
        events: ArrayLike,
        labels: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        samples: ArrayLike | None = None,
        groups: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        """As `Quantifier.fit`.

        Parameters
        ----------
        samples
            The sample that each event comes from. Without it they are taken for one sample, and
            nothing can be cross-validated.
        groups
            Each event's patient, batch and so on, by name: ``{"patient": [...]}``.
        """
        table, codes, mass = self._training_set(events, labels, weights)
        count = len(table)
        owners = np.zeros(count) if samples is None else one_an_event("samples", samples, count)
        columns = {name: one_an_event(name, of, count) for name, of in (groups or {}).items()}
        self._fit(table, codes, mass, owners, columns)
        return self

    def estimate(
        self,
        events: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        groups: Mapping[str, object] | None = None,
    ) -> Estimate:
        """The proportions with their intervals and warnings, for a sample of the given groups."""
        table, mass = self._target(events, weights)
        rows = np.flatnonzero(mass)
        kept, stands_for = subsample(mass[rows], TARGET_EVENTS, seed=self.seed)
        # Alignments are kept by the target's key, and this one has none that would last.
        ensemble = replace(self._ensemble, remember=in_memory())
        target = Target("", self._scaled(table[rows[kept]]), stands_for, ensemble.parameters)
        own = {name: str(value) for name, value in (groups or {}).items()}
        transfer = ensemble.fit(target, groups=own)
        chances = transfer.probabilities(target.events)
        found = estimate_proportions(transfer, chances, stands_for, total=len(rows))
        # Without a class for ungated events, those that no class explains are shared out.
        scale = 1 / max(found.proportions[self._labels].sum(), 1e-12)
        return replace(
            found,
            proportions=found.proportions[self._labels] * scale,
            low=found.low[self._labels],
            high=(found.high[self._labels] * scale).clip(max=1),
        )

    def _predict(self, events: Floats, weights: Floats) -> Floats:
        return self.estimate(events, weights=weights).proportions

    def _fit(
        self,
        events: Floats,
        codes: Ints,
        weights: Floats,
        samples: ArrayLike = 0,
        groups: Mapping[str, Floats] | None = None,
    ) -> None:
        some = events[:: 1 + len(events) // _SCALING_EVENTS]
        least, self._low, high, most = np.percentile(some, [0.01, 0.5, 99.5, 99.99], axis=0)
        # A marker that only a rare population expresses would otherwise be all noise.
        self._span = np.maximum(high - self._low, (most - least) / 4)
        self._span[self._span == 0] = 1
        self.samples_, owners = np.unique(samples, return_inverse=True)
        names, parameters = self.classes_.tolist(), Parameters(seed=self.seed)
        gated = np.array([name != self.ungated or len(names) == 1 for name in names])
        self._labels = np.where(gated, gated.cumsum() - 1, gated.sum())
        references = []
        for owner in range(len(self.samples_)):
            rows = np.flatnonzero((owners == owner) & (weights > 0))
            if len(rows):
                own = {name: str(values[rows[0]]) for name, values in (groups or {}).items()}
                sample = self._scaled(events[rows]), codes[rows], weights[rows]
                references.append(self._reference(str(owner), *sample, gated, own, parameters))
        hierarchy = GateHierarchy.flat(tuple(map(str, self.classes_[gated])))
        self._ensemble = ReferenceEnsemble(references, hierarchy, parameters)
        lookalikes = shared_lookalikes(references, len(hierarchy.names))
        warn_of_lookalikes(lookalikes, [*hierarchy.names, self.ungated])

    def _reference(
        self,
        name: str,
        events: Floats,
        codes: Ints,
        weights: Floats,
        gated: Bools,
        groups: Mapping[str, str],
        parameters: Parameters,
    ) -> Reference:
        """Each class is a stratum, and so, last, are the events without a label."""
        labels = np.append(self._labels, gated.sum())
        members = labels[:, None] == np.arange(gated.sum())
        strata = np.where(codes < 0, len(gated), codes)
        # Its unlabelled events may be any population that it shows none of.
        known = members[np.unique(strata)].any(axis=0) | (codes >= 0).all()
        sample = GatedSample(events, weights, strata, members, known)
        return reference_of(
            sample, parameters, name=name, labels=labels, known=known, groups=groups
        )

    def _scaled(self, events: Floats) -> Floats:
        return ((events - self._low) / self._span).astype(np.float32)
