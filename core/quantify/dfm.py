"""Distribution feature matching with a finite feature map: a map, a metric and the solver."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import scipy

from ..arrays import Floats, Ints
from ..errors import InputError
from .classifiers import Classifier, held_out_outputs
from .estimator import Quantifier
from .fourier import FourierMap, best_bandwidth
from .lookalikes import class_shares, warn_of_lookalikes
from .solver import inseparable, solve, solve_gram

Metric = Literal["identity", "pooled", "optimal"]
"""The metrics of M-DFM are in section 4.4 of the thesis."""
# The values of γ that are tried, as multiples of the covariance's trace. Below the least of
# them, a covariance summed in float32 is rounding error.
GAMMAS = np.logspace(-6, 0, 13)
COVARIANCE_EVENTS = 5000


@dataclass(kw_only=True, eq=False)
class MeanDFM(Quantifier):
    """Match the markers' means: Φ(x) = x. The other finite maps replace Φ and keep the rest.

    >>> model = MeanDFM().fit([[0], [1]] * 50, ["B", "T"] * 50)
    >>> model.predict([[0], [1], [1], [1]]).round(2)
    array([0.25, 0.75])

    Parameters
    ----------
    soft
        Let the proportions sum to less than 1, leaving the rest to unknown cells.
    metric
        ``identity``, or for M-DFM ``pooled``, (Σ + γI)⁻¹, or ``optimal`` (Theorem 4.3). Σ is the
        covariance of the features under a first, plain estimate.
    gamma
        γ; by default it is chosen on held-out events, and with ``soft``, raised for unknown cells.

    Attributes
    ----------
    embeddings_, counts_
        Each population's mean of Φ, and the number of events behind it.
    """

    soft: bool = False
    metric: Metric = "identity"
    gamma: float | None = None
    seed: int = 0

    def _learn(self, events: Floats, codes: Ints, weights: Floats) -> Floats:
        """Fit whatever Φ depends on, and return the training events' `_inputs`."""
        return events

    def _inputs(self, events: Floats) -> Floats:
        """The first stage of Φ, which may be a classifier."""
        return events

    def _features(self, inputs: Floats) -> Floats:
        """The second stage of Φ, for each event."""
        return inputs.astype(np.float64)

    def _means(self, inputs: Floats, codes: Ints, weights: Floats) -> Floats:
        """The mean of the second stage over each class."""
        return class_shares(codes, weights) @ inputs

    def _fit(self, events: Floats, codes: Ints, weights: Floats) -> None:
        if self.metric not in get_args(Metric):
            raise InputError("metric", f"{self.metric!r} is unknown", "Use pooled or optimal.")
        if self.gamma is not None and not self.gamma > 0:
            raise InputError("gamma", f"{self.gamma} is not positive", "Leave it out, or try 1e-4.")
        inputs = self._learn(events, codes, weights)
        self.embeddings_, self.counts_ = self._means(inputs, codes, weights), np.bincount(codes)
        # A random order, in which the first events of each class stand for it.
        order = np.random.default_rng(self.seed).permutation(len(codes))
        rows = [order[codes[order] == k][:COVARIANCE_EVENTS] for k in range(len(self.counts_))]
        self._classes = [(inputs[chosen], weights[chosen]) for chosen in rows]
        self._covariances: Floats | None = None
        spread = [self._features(part[:200]).var(axis=0).sum() for part, _ in self._classes]
        gram = self.embeddings_ @ self.embeddings_.T
        groups = inseparable(gram, soft=self.soft, noise=spread / self.counts_)
        warn_of_lookalikes(groups, self.classes_.tolist())

    def _predict(self, events: Floats, weights: Floats) -> Floats:
        target = self._means(self._inputs(events), np.zeros(len(events), dtype=int), weights)[0]
        first = solve(self.embeddings_, target, soft=self.soft)
        if self.metric == "identity" or not first.any():
            return first
        pooled = np.tensordot(first / first.sum(), self.covariances_, 1)
        gamma = self.gamma_
        if self.soft and self.gamma is None:
            noise = np.sum(weights**2) / weights.sum() ** 2 + np.sum(first**2 / self.counts_)
            gamma += unexplained_variance(target - first @ self.embeddings_, pooled, noise)
        problem = metric_problem(self.embeddings_, target, pooled, gamma, self.metric)
        return solve_gram(*problem, soft=self.soft)

    @property
    def covariances_(self) -> Floats:
        """The covariance of Φ in each population. The first use also sets ``gamma_``."""
        if self._covariances is None:
            size, shares = self.embeddings_.shape[1], self.counts_ / self.counts_.sum()
            self._covariances = np.zeros((len(shares), size, size))
            means, pooled = np.zeros((2, len(shares), size)), np.zeros((2, size, size))
            for k, (inputs, weights) in enumerate(self._classes):
                for half in (0, 1):
                    rows = slice(min(half, len(inputs) - 1), None, 2)
                    means[half, k], scatter = _moments(self._features(inputs[rows]), weights[rows])
                    pooled[half] += shares[k] * scatter
                    self._covariances[k] += scatter / 2
            self.gamma_ = self.gamma or choose_gamma((means[0], pooled[0]), (means[1], pooled[1]))
        return self._covariances


def _moments(features: Floats, weights: Floats) -> tuple[Floats, Floats]:
    shares = weights / weights.sum()
    mean = shares @ features
    centred = features - mean.astype(features.dtype)
    centred *= np.sqrt(shares)[:, None]
    return mean, centred.T @ centred


@dataclass(kw_only=True, eq=False)
class RFFM(MeanDFM):
    """Match random Fourier features of the events. Other parameters are those of `MeanDFM`.

    >>> model = RFFM(sigma=0.5).fit([[0], [1]] * 50, ["B", "T"] * 50)
    >>> model.predict([[0], [1], [1], [1]]).round(2)
    array([0.25, 0.75])

    Parameters
    ----------
    sigma
        The bandwidth σ; by default the one that maximises Δ_min, kept in ``sigma_``.
    """

    sigma: float | None = None
    features: int = 1000
    device: str = "auto"

    def _learn(self, events: Floats, codes: Ints, weights: Floats) -> Floats:
        inputs = super()._learn(events, codes, weights)
        self.sigma_ = self.sigma
        if self.sigma_ is None:
            self.sigma_ = best_bandwidth(inputs, codes, features=self.features, seed=self.seed)
        self._map = FourierMap.around(inputs, self.sigma_, self.features, self.seed, self.device)
        return inputs

    def _features(self, inputs: Floats) -> Floats:
        return self._map.each(inputs)

    def _means(self, inputs: Floats, codes: Ints, weights: Floats) -> Floats:
        return self._map.means(inputs, codes, weights)


@dataclass(kw_only=True, eq=False)
class PACC(MeanDFM):
    """Match a classifier's probabilities, taken on held-out events. See `MeanDFM` for the rest.

    >>> model = PACC().fit([[0], [1]] * 50, ["B", "T"] * 50)
    >>> model.predict([[0], [1], [1], [1]]).round(2)
    array([0.25, 0.75])

    Parameters
    ----------
    classifier
        A scikit-learn classifier; logistic regression by default.
    """

    classifier: Any = None
    _crisp = False

    def _learn(self, events: Floats, codes: Ints, weights: Floats) -> Floats:
        self._fitted = Classifier(self.classifier, events, codes, weights, len(self.classes_))
        return held_out_outputs(
            self.classifier, events, codes, weights, crisp=self._crisp, seed=self.seed
        )

    def _inputs(self, events: Floats) -> Floats:
        return self._fitted.outputs(events, crisp=self._crisp)


@dataclass(kw_only=True, eq=False)
class BBSE(PACC):
    """BBSE+: as `PACC`, with the class that the classifier chooses in place of probabilities.

    >>> model = BBSE().fit([[0], [1]] * 50, ["B", "T"] * 50)
    >>> model.predict([[0], [1], [1], [1]]).round(2)
    array([0.25, 0.75])
    """

    _crisp = True


@dataclass(kw_only=True, eq=False)
class FourierClassifier(RFFM, PACC):
    """`RFFM` on the probabilities that `PACC` uses.

    >>> model = FourierClassifier().fit([[0], [1]] * 50, ["B", "T"] * 50)
    >>> model.predict([[0], [1], [1], [1]]).round(2)
    array([0.25, 0.75])
    """


def metric_problem(
    means: Floats, target: Floats, covariance: Floats, gamma: float, metric: Metric
) -> tuple[Floats, Floats]:
    """G and q of the quadratic program under the pooled metric (Σ + γI)⁻¹, or the optimal one."""
    regular = covariance + max(gamma, GAMMAS[0] * np.trace(covariance)) * np.eye(len(covariance))
    factor = scipy.linalg.cho_factor(regular, overwrite_a=True, check_finite=False)
    weighted = scipy.linalg.cho_solve(factor, means.T).T
    if metric == "pooled":
        return weighted @ means.T, weighted @ target
    matrix = optimal_matrix(means, weighted)
    images = means @ matrix.T
    return images @ images.T, images @ (matrix @ target)


def unexplained_variance(residual: Floats, covariance: Floats, noise: float) -> float:
    """What to add to γ for the part of a target that sampling (``noise`` × Σ) cannot explain.

    Unknown cells lie in the directions where the references hardly vary, which are just those
    that a small γ magnifies. They are taken for noise of the same size in every direction.
    """
    return max(float(residual @ residual / noise - 2 * np.trace(covariance)), 0) / len(residual)


def optimal_matrix(means: Floats, weighted: Floats) -> Floats:
    """An M (c × D) of Theorem 4.3, from V and VΣ⁻¹: with W = Σ^-½Vᵀ, M = W⁺Σ^-½."""
    return np.linalg.pinv(weighted @ means.T, rcond=1e-12, hermitian=True) @ weighted


def choose_gamma(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> float:
    """The γ whose M, fitted on one half of the events, scores best on the other half.

    Each half is its populations' means and their pooled covariance. The score is criterion (4.10),
    Tr(MΣMᵀ)/λ_min(G^M). On the events that M was fitted to, it would always favour the least γ.
    """
    values, vectors = np.linalg.eigh(first[1])
    values = values.clip(min=0)
    means, held_means = first[0] @ vectors, second[0] @ vectors
    rank = max(np.linalg.matrix_rank(means), 1)

    def score(gamma: float) -> float:
        matrix = optimal_matrix(means, means / (values + gamma))
        least = np.linalg.svd(held_means @ matrix.T, compute_uv=False)[rank - 1] ** 2
        rows = matrix @ vectors.T
        return float(np.sum(rows @ second[1] * rows) / max(least, 1e-300))

    return float(min(GAMMAS * (values.sum() if values.sum() > 1e-12 else 1), key=score))
