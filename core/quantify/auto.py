"""The default estimator on plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints
from .atlas import Reference
from .council import Council, Estimate
from .estimator import Quantifier, one_an_event
from .lookalikes import warn_of_lookalikes


@dataclass(kw_only=True, eq=False)
class Auto(Quantifier):
    """Proportions that hold across patients, with intervals.

    Each gated sample is fitted to the new one, drift included, and cross-validation on the gated
    samples decides how to combine their answers. Give transformed markers, on any scale.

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
        return self._council.estimate(
            self._scaled(table[mass > 0]),
            weights=mass[mass > 0],
            groups={name: str(value) for name, value in (groups or {}).items()},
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
        some = events[:: 1 + len(events) // 200_000]
        least, self._low, high, most = np.percentile(some, [0.01, 0.5, 99.5, 99.99], axis=0)
        # A marker that only a rare population expresses would otherwise be all noise.
        self._span = np.maximum(high - self._low, (most - least) / 4)
        self._span[self._span == 0] = 1
        self.samples_, owners = np.unique(samples, return_inverse=True)
        members = (np.flatnonzero((owners == i) & (weights > 0)) for i in range(owners.max() + 1))
        references = (
            Reference(
                self._scaled(events[rows]),
                codes[rows],
                weights[rows],
                {name: str(values[rows[0]]) for name, values in (groups or {}).items()},
            )
            for rows in members
            if len(rows)
        )
        names = self.classes_.tolist()
        ungated = names.index(self.ungated) if self.ungated in names else None
        self._council = Council(references, len(names), ungated=ungated, seed=self.seed)
        warn_of_lookalikes(self._council.lookalikes(), names)

    def _scaled(self, events: Floats) -> Floats:
        return ((events - self._low) / self._span).astype(np.float32)
