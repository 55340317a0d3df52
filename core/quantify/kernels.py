"""Exact kernel mean matching. The cost grows with the product of the two numbers of events."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Floats, Ints
from ..embedding.backends import choose_backend
from ..threads import thread_map
from .estimator import Quantifier
from .fourier import best_bandwidth, checked_sigma
from .lookalikes import warn_of_lookalikes
from .solver import inseparable, solve_gram

ROWS, COLUMNS = 64, 2048


def blocked_sums(events: Floats, others: Floats, weights: Floats, sigma: float | None) -> Floats:
    """For each event, Σ weight × k(event, other): a Gaussian, or −‖x − y‖ if there is no σ."""
    centre = others.mean(axis=0)
    events, others = events - centre, others - centre
    precision = np.result_type(events, np.float32)
    # One product of these gives the squared distances.
    left = np.column_stack([-2 * events, (events**2).sum(axis=1), np.ones(len(events))])
    right = np.vstack([others.T, np.ones(len(others)), (others**2).sum(axis=1)])
    left, right, weights = (part.astype(precision) for part in (left, right, weights))

    def block(start: int) -> Floats:
        rows = left[start : start + ROWS]
        total = np.zeros(len(rows))
        for column in range(0, len(others), COLUMNS):
            squares = rows @ right[:, column : column + COLUMNS]
            mass = weights[column : column + COLUMNS]
            if sigma is None:
                total -= np.sqrt(np.abs(squares, out=squares), out=squares) @ mass
            else:
                squares *= -0.5 / sigma**2
                total += np.exp(np.maximum(squares, -50, out=squares), out=squares) @ mass
        return total

    return np.concatenate(thread_map(block, range(0, len(events), ROWS)))


def keops_sums(
    events: Floats, others: Floats, weights: Floats, sigma: float | None, device: str = "cuda"
) -> Floats:
    """`blocked_sums` by KeOps, which never stores the kernel's values."""
    import torch
    from pykeops.torch import LazyTensor

    tensor = partial(torch.tensor, dtype=torch.float32, device=device)
    centre, scale = others.mean(axis=0), sigma or 1.0
    rows, columns = (tensor((part - centre) / scale).contiguous() for part in (events, others))
    squares = LazyTensor(rows[:, None]).sqdist(LazyTensor(columns[None]))
    kernel = -squares.sqrt() if sigma is None else (-squares / 2).exp()
    return (kernel @ tensor(weights[:, None]))[:, 0].cpu().numpy().astype(np.float64)


@dataclass(kw_only=True, eq=False)
class _KernelMatching(Quantifier):
    soft: bool = False
    device: str = "auto"

    @abstractmethod
    def _bandwidth(self, events: Floats, codes: Ints) -> float | None:
        """σ, or None for the energy kernel."""

    def _fit(self, events: Floats, codes: Ints, weights: Floats) -> None:
        self.sigma_ = self._bandwidth(events, codes)
        self._on_gpu = choose_backend(self.device).on_gpu
        self._events, self._codes, self.counts_ = events, codes, np.bincount(codes)
        self._shares = weights / np.bincount(codes, weights)[codes]
        members = [codes == k for k in range(len(self.counts_))]
        self.gram_ = np.array([self._products(events[k], self._shares[k]) for k in members])
        norms = 2 * self._norms() if self.sigma_ is None else 1.0
        noise = (norms - self.gram_.diagonal()) / self.counts_
        groups = inseparable(self.gram_, soft=self.soft, noise=noise)
        warn_of_lookalikes(groups, self.classes_.tolist())

    def _predict(self, events: Floats, weights: Floats) -> Floats:
        products = self._products(events, weights / weights.sum())
        return solve_gram(self.gram_, products, soft=self.soft)

    def _norms(self) -> Floats:
        return self._class_means(np.linalg.norm(self._events, axis=1))

    def _class_means(self, values: Floats) -> Floats:
        return np.bincount(self._codes, self._shares * values).astype(float)

    def _products(self, events: Floats, shares: Floats) -> Floats:
        """The inner product of each population's embedding with that of the events."""
        products = self._class_means(self._sums(events, shares))
        if self.sigma_ is None:
            products += self._norms() + shares @ np.linalg.norm(events, axis=1)
        return products

    def _sums(self, events: Floats, shares: Floats) -> Floats:
        if self._on_gpu:
            try:
                return keops_sums(self._events, events, shares, self.sigma_)
            except Exception as error:  # Drivers and compilers fail in every way there is.
                self._on_gpu = False
                warnings.warn(f"KeOps failed, so the CPU is used: {error}", stacklevel=2)
        return blocked_sums(self._events, events, shares, self.sigma_)


@dataclass(kw_only=True, eq=False)
class KMM(_KernelMatching):
    """Match the exact Gaussian kernel's embeddings; ``soft`` and ``sigma`` are as in `RFFM`."""

    sigma: float | None = None
    seed: int = 0

    def _bandwidth(self, events: Floats, codes: Ints) -> float:
        if self.sigma is None:
            return best_bandwidth(events, codes, seed=self.seed)
        return checked_sigma(self.sigma)


@dataclass(kw_only=True, eq=False)
class Energy(_KernelMatching):
    """Match under the energy kernel ‖x‖ + ‖y‖ − ‖x − y‖, which has no bandwidth."""

    def _bandwidth(self, events: Floats, codes: Ints) -> None:
        return None
