"""Whether a population differs between the groups in any way, by permuting the patients.

The distance between the groups' mean embeddings is the effect. As a test it is weak, since most of
the distance between two patients is a shift in staining. So the test also looks at the embeddings
moved to a common median, and at each marker's width and tails. All of these are made without
knowing the groups, and permuted together, so their combination is one exact test.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from ..arrays import Floats, Ints
from ..embedding import BINS, HIGH, LOW
from .design import Design
from .linear import CONFIDENCE, Effect
from .measures import Measures
from .model import Model, explained, same_groups

_MOST_CARRIERS = 3
# Directions in which patients differ by more than this many mean eigenvalues all count alike, so
# that staining does not drown the rest. Chosen among 0.1, 1 and 10 on cytof and activation.
_RIDGE = 0.1
# The embeddings' share of the test; the single markers have the rest.
_EMBEDDING_SHARE = 0.5
# A marker is named as carrying a difference if it would be below this p-value among the markers.
_CARRIER_LEVEL = 0.05
_TINY = 1e-300


@dataclass(frozen=True)
class Difference:
    """``carriers`` are the markers that show it, the clearest first. No p is below ``least_p``."""

    effect: Effect
    carriers: tuple[int, ...]
    least_p: float


def distribution_difference(
    measures: Measures, population: int, design: Design, model: Model, shuffled: Floats
) -> Difference:
    """The test of one population, for the `shuffled_designs` of its unweighted ``model``."""
    usable = measures.described(population) > 0

    def by_unit(values: Floats) -> Floats:
        known = np.where(usable[:, None], values.reshape(len(values), -1), np.nan)
        return model.adjusted(design.average(known)[model.rows])

    own = measures.embeddings[:, population]
    raw = by_unit(own[:, 0])
    phases = np.nan_to_num(measures.medians[:, population]) @ measures.directions.T
    views = [raw]
    for place, sigma in enumerate(measures.sigmas):
        cosines, sines = np.split(own[:, place], 2, axis=1)
        moved = (cosines + 1j * sines) * np.exp(-1j * phases / sigma)
        views.append(by_unit(np.hstack([moved.real, moved.imag])))
    by_kernel = np.array([_kernel_p(view, shuffled) for view in views])

    shapes = marker_shapes(measures.quantiles[:, population])
    shares = explained(by_unit(shapes), shuffled)
    columns = shuffled.shape[1]

    def rough_p(share: Floats) -> Floats:
        """That of an F-test, corrected for the number of shapes."""
        ratio = share / (1 - share) * model.df / columns
        return scipy.special.fdtrc(columns, model.df, ratio) * shares.shape[1]

    by_marker = rough_p(shares.max(axis=1))
    # The harmonic mean of p-values follows the smallest, and lets several small ones add up.
    evidence = _EMBEDDING_SHARE * (1 / (by_kernel + _TINY)).mean(axis=0)
    evidence += (1 - _EMBEDDING_SHARE) / (by_marker + _TINY)
    p_value = float(np.mean(evidence >= evidence[0] * (1 - 1e-6)))

    best = shares[0].reshape(shapes.shape[1:]).max(axis=1)
    clear = rough_p(best) < _CARRIER_LEVEL
    size, low, high, groups = _distance(raw, model)
    if clear.any():
        carriers: Ints = np.argsort(-best)[: min(clear.sum(), _MOST_CARRIERS)]
    else:
        sharpest = views[int(by_kernel[:, 0].argmin())]
        carriers = _by_frequency(shuffled[0] @ sharpest, measures.directions)
    effect = Effect(size, low, high, p_value, groups)
    return Difference(effect, tuple(carriers.tolist()), float(same_groups(shuffled).mean()))


def marker_shapes(quantiles: Floats) -> Floats:
    """... × markers × 5: the median, and the logarithms of two widths and of each tail's length."""
    lowest, lower, median, upper, highest = np.moveaxis(quantiles, -1, 0)
    lengths = [upper - lower, highest - lowest, median - lowest, highest - median]
    return np.stack([median, *np.log(np.array(lengths) + (HIGH - LOW) / BINS)], axis=-1)


def _kernel_p(embeddings: Floats, shuffled: Floats) -> Floats:
    """For each permutation, a rough p-value of a regularised kernel Fisher discriminant."""
    sizes, axes = np.linalg.eigh(embeddings @ embeddings.T)
    sizes = sizes.clip(min=0)
    weights = sizes / (sizes + _RIDGE * sizes.mean() + _TINY)
    products = shuffled.reshape(-1, len(axes)) @ axes
    statistic = (np.square(products) @ weights).reshape(len(shuffled), -1).sum(axis=1)
    # The cube root of such a sum of squares is close to normal (Wilson and Hilferty).
    root = np.cbrt(statistic)
    if root.std() < 1e-9:
        return np.ones(len(root))
    return scipy.special.ndtr((root.mean() - root) / root.std())


def _distance(embeddings: Floats, model: Model) -> tuple[float, float, float, tuple[int, ...]]:
    """The MMD between the two groups that differ most, less what chance adds; and its interval."""
    tested = model.adjusted(model.tested)
    solver = np.linalg.pinv(tested)
    residuals = embeddings - tested @ (solver @ embeddings)
    pairs, contrasts = model.contrasts()
    mixes = contrasts @ solver
    changes, scales = mixes @ embeddings, np.square(mixes).sum(axis=1)
    best = int((np.square(changes).sum(axis=1) / scales).argmax())
    change, scale, df = changes[best], scales[best], model.df
    gram = residuals @ residuals.T / df
    trace = np.trace(gram)
    trace_of_square = max(np.square(gram).sum() - trace**2 / df, trace**2 / len(change))
    squared = change @ change - scale * trace
    along = max(np.square(residuals @ change).sum() / df - scale * trace_of_square, 0)
    error = np.sqrt(4 * scale * along + 2 * scale**2 * trace_of_square * (1 + 1 / df))
    margin = scipy.special.stdtrit(df, (1 + CONFIDENCE) / 2) * error
    size, low, high = np.sqrt(np.maximum([squared, squared - margin, max(squared, 0) + margin], 0))
    return float(size), float(low), float(high), pairs[best]


def _by_frequency(changes: Floats, directions: Floats) -> Ints:
    """The two markers along which the features that changed oscillate fastest.

    A difference that no marker shows alone, such as a new correlation, involves at least two.
    """
    power = np.square(changes).sum(axis=0).reshape(2, -1).sum(axis=0)
    squares = np.square(directions)
    return np.argsort(-(power @ (squares / squares.mean(axis=0))))[:2]
