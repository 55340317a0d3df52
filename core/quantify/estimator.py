"""What every estimator shares: labels, checks of the input, and the ``fit`` / ``predict`` pair."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from ..arrays import Floats, Ints
from ..errors import CannotAnswer, InputError


@dataclass(eq=False)
class Quantifier(BaseEstimator, ABC):
    """Learns populations from labelled events, and estimates their proportions in other events.

    Attributes
    ----------
    classes_
        The populations, sorted: the order of the proportions.
    """

    def fit(
        self, events: ArrayLike, labels: ArrayLike, *, weights: ArrayLike | None = None
    ) -> Self:
        """Learn from events × markers and one name or number an event.

        Nothing is learnt from an event labelled with the number -1. ``weights`` says how many
        events each stands for.
        """
        table, codes, mass = self._training_set(events, labels, weights)
        kept = (codes >= 0) & (mass > 0)
        self._fit(table[kept], codes[kept], mass[kept])
        return self

    def predict(self, events: ArrayLike, *, weights: ArrayLike | None = None) -> Floats:
        """The proportion of each of ``classes_`` among the events."""
        return self._predict(*self._target(events, weights))

    @abstractmethod
    def _fit(self, events: Floats, codes: Ints, weights: Floats) -> None: ...

    @abstractmethod
    def _predict(self, events: Floats, weights: Floats) -> Floats: ...

    def _training_set(
        self, events: ArrayLike, labels: ArrayLike, weights: ArrayLike | None
    ) -> tuple[Floats, Ints, Floats]:
        table = _checked_events(events)
        names = one_an_event("labels", labels, len(table))
        mass = _checked_weights(weights, len(table))
        known = (mass > 0) & (names != -1 if names.dtype.kind in "ifO" else True)
        if not known.any():
            raise CannotAnswer("No event has a label to learn from. Add gates.")
        codes = np.full(len(table), -1)
        self.classes_, codes[known] = np.unique(names[known], return_inverse=True)
        self.n_features_in_ = table.shape[1]
        return table, codes, mass

    def _target(self, events: ArrayLike, weights: ArrayLike | None) -> tuple[Floats, Floats]:
        if not hasattr(self, "classes_"):
            raise CannotAnswer("The estimator has learnt nothing yet. Call fit first.")
        table = _checked_events(events)
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                "events",
                f"they have {table.shape[1]} markers, and the references {self.n_features_in_}",
                "Give the same markers in the same order.",
            )
        return table, _checked_weights(weights, len(table))


def one_an_event(name: str, values: ArrayLike, count: int) -> NDArray[Any]:
    """``values`` as an array, if there is one for each event and none is missing."""
    array = np.asarray(values)
    if array.shape != (count,):
        raise InputError(name, f"there are {array.size} for {count} events", "Give one an event.")
    if np.any(array != array) or (array.dtype == object and None in array):
        raise InputError(name, "some are missing", "Give each event one, or leave the event out.")
    return array


def _checked_events(events: ArrayLike) -> Floats:
    table = np.asarray(events)
    if table.ndim != 2 or not table.size or table.dtype.kind not in "fiu":
        raise InputError(
            "events",
            f"an array of {table.dtype} and shape {table.shape} cannot be used",
            "Give numbers, with one row an event and one column a marker.",
        )
    if not np.isfinite(table).all():
        raise InputError("events", "some values are NaN or infinite", "Leave those events out.")
    return table if table.dtype.kind == "f" else table.astype(np.float64)


def _checked_weights(weights: ArrayLike | None, count: int) -> Floats:
    if weights is None:
        return np.ones(count)
    mass = one_an_event("weights", weights, count).astype(np.float64)
    if not (np.isfinite(mass).all() and mass.min() >= 0 and mass.any()):
        raise InputError("weights", "some are negative or infinite, or all are 0", "Give counts.")
    return mass


def deal(codes: Ints, hands: int, seed: int) -> Ints:
    """Deal the events of each class evenly into hands, at random."""
    order = np.lexsort((np.random.default_rng(seed).random(len(codes)), codes))
    hand = np.empty(len(codes), dtype=int)
    hand[order] = np.arange(len(codes)) % hands
    return hand
