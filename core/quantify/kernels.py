"""Exact kernel mean matching. The cost grows with the product of the two numbers of events."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..embedding import Backend, choose_backend
from .estimator import Quantifier
from .fourier import best_bandwidth, checked_sigma
from .lookalikes import warn_of_lookalikes
from .solver import inseparable, solve_gram


@dataclass(kw_only=True, eq=False)
class _KernelMatching(Quantifier):
    soft: bool = False
    device: str = "auto"

    @abstractmethod
    def _bandwidth(self, events: Floats, codes: Ints) -> float | None:
        """σ, or None for the energy kernel."""

    def _fit(self, events: Floats, codes: Ints, weights: Floats) -> None:
        self.sigma_ = self._bandwidth(events, codes)
        self._events, self._codes, self.counts_ = events, codes, np.bincount(codes)
        self._shares = weights / np.bincount(codes, weights)[codes]
        members = [codes == k for k in range(len(self.counts_))]
        with self._backend() as backend:
            rows = [self._products(backend, events[k], self._shares[k]) for k in members]
        self.gram_ = np.array(rows)
        norms = 2 * self._norms() if self.sigma_ is None else 1.0
        noise = (norms - self.gram_.diagonal()) / self.counts_
        groups = inseparable(self.gram_, soft=self.soft, noise=noise)
        warn_of_lookalikes(groups, self.classes_.tolist())

    def _predict(self, events: Floats, weights: Floats) -> Floats:
        with self._backend() as backend:
            products = self._products(backend, events, weights / weights.sum())
        return solve_gram(self.gram_, products, soft=self.soft)

    @contextmanager
    def _backend(self) -> Iterator[Backend]:
        """The device's back end. An engine that fails during the work is warned of."""
        backend = choose_backend(self.device)
        known = len(backend.notes)
        yield backend
        for note in backend.notes[known:]:
            warnings.warn(note, stacklevel=2)

    def _norms(self) -> Floats:
        return self._class_means(np.linalg.norm(self._events, axis=1))

    def _class_means(self, values: Floats) -> Floats:
        return np.bincount(self._codes, self._shares * values).astype(float)

    def _products(self, backend: Backend, events: Floats, shares: Floats) -> Floats:
        """The inner product of each population's embedding with that of the events."""
        products = self._class_means(backend.kernel_sums(self._events, events, shares, self.sigma_))
        if self.sigma_ is None:
            products += self._norms() + shares @ np.linalg.norm(events, axis=1)
        return products


@dataclass(kw_only=True, eq=False)
class KMM(_KernelMatching):
    """Match the exact Gaussian kernel's embeddings; ``soft`` and ``sigma`` are as in `RFFM`.

    >>> model = KMM(sigma=0.5).fit([[0], [1]] * 50, ["B", "T"] * 50)
    >>> model.predict([[0], [1], [1], [1]]).round(2)
    array([0.25, 0.75])
    """

    sigma: float | None = None
    seed: int = 0

    def _bandwidth(self, events: Floats, codes: Ints) -> float:
        if self.sigma is None:
            return best_bandwidth(events, codes, seed=self.seed)
        return checked_sigma(self.sigma)


@dataclass(kw_only=True, eq=False)
class Energy(_KernelMatching):
    """Match under the energy kernel ‖x‖ + ‖y‖ − ‖x − y‖, which has no bandwidth.

    >>> model = Energy().fit([[0], [1]] * 50, ["B", "T"] * 50)
    >>> model.predict([[0], [1], [1], [1]]).round(2)
    array([0.25, 0.75])
    """

    def _bandwidth(self, events: Floats, codes: Ints) -> None:
        return None
