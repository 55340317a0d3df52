"""Finding each batch's curves, from populations that are matched across the batches."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..sampling.kmeans import kmeans
from ..sampling.search import nearest_point
from .curves import KNOTS, apply_curves, fit_curve
from .effects import Design, batch_effects, precisions
from .parameters import Parameters

_JUDGED_EVENTS = 700  # All their distances are kept, and updated for each marker and candidate.


def best_start(samples: Sequence[Floats], batches: Ints, candidates: Sequence[Floats]) -> Floats:
    """For each marker, the best of the candidates' curves and of none.

    ``samples`` are events × markers in random order. Each of the ``candidates`` is batches ×
    markers × `KNOTS`, and the search begins at the first.
    """
    options = np.array([*candidates, np.broadcast_to(KNOTS, candidates[0].shape)])
    each = np.maximum(_JUDGED_EVENTS // (len(options[0]) * np.bincount(batches)), 1)
    drawn = [(batch, own[: each[batch]]) for batch, own in zip(batches, samples, strict=True)]
    moved = np.array([np.concatenate([apply_curves(c[b], x) for b, x in drawn]) for c in options])
    owners = np.concatenate([np.full(len(own), batch) for batch, own in drawn])

    def squares(option: int, marker: int) -> Floats:
        return np.square(np.subtract.outer(*[moved[option, :, marker]] * 2))

    total: Floats = np.where(owners[:, None] == owners, np.float32(np.inf), np.float32(0))
    markers, curves = range(moved.shape[2]), options[0].copy()
    for marker in markers:
        total += squares(0, marker)
    for marker in markers:
        others = total - squares(0, marker)
        totals = [others + squares(option, marker) for option in range(len(options))]
        best = int(np.argmin([np.sqrt(np.abs(one.min(axis=1))).mean() for one in totals]))
        total, curves[:, marker] = totals[best], options[best, :, marker]
    return curves


_EXTREMES = (0.001, 0.999)
_CONSTANT = 0.01  # of a marker's range
# Of the usual span: too little for the steepest curve, and little enough to be negatives alone.
_FLAT, _NARROW = 0.2, 0.7
# Stray values give a dead channel its span, but leave its bulk under this share of the usual.
_BULK, _STRAYS_ONLY = (0.05, 0.95), 0.1
# Correlations with the other markers count from this length, and are lost below this share of it.
_PATTERN, _LOST = 0.3, 0.25


def signals(samples: Sequence[Floats], batches: Ints) -> Bools:
    """Samples × markers: whether there is anything for a curve to move.

    There is not in a sample whose values are constant, nor in a batch whose stain failed. That
    batch's values span less than usual, and do not go with the other markers as they usually do.
    A dim stain still does.
    """
    pooled = [
        np.concatenate(list(compress(samples, batches == batch))).clip(-0.5, 1.5)
        for batch in range(batches.max() + 1)
    ]
    spans = np.array([np.ptp(np.quantile(events, _EXTREMES, axis=0), axis=0) for events in pooled])
    patterns = np.array([_correlations(events) for events in pooled])
    usual = np.argsort(spans, axis=0)[len(spans) // 2], np.arange(spans.shape[1])
    strength = np.sum(patterns[usual] ** 2, axis=-1)
    lost = (strength > _PATTERN**2) & (np.sum(patterns * patterns[usual], -1) < _LOST * strength)
    failed = spans < np.where(lost, _NARROW, _FLAT) * spans[usual].clip(max=1)
    bulks = np.array([np.ptp(np.quantile(events, _BULK, axis=0), axis=0) for events in pooled])
    usual_bulk = np.sort(bulks, axis=0)[len(bulks) // 2]
    failed |= (usual_bulk > _FLAT) & (bulks < _STRAYS_ONLY * usual_bulk)
    return np.array([np.ptp(events, axis=0) > _CONSTANT for events in samples]) & ~failed[batches]


def _correlations(events: Floats) -> Floats:
    """Markers × markers, with 0 on the diagonal and for a constant marker."""
    standard = (events - events.mean(axis=0)) / events.std(axis=0).clip(min=_CONSTANT)
    return standard.T @ standard / len(events) * (1 - np.eye(events.shape[1]))


_PILED = 0.01  # the share of events on a marker's lowest value that makes it a floor
_CLUSTERED_EVENTS = 6000
_KMEANS_STEPS = 15
_LEAST_SPREAD = 0.05  # of a marker's range: a blank channel's noise is not blown up to a stain's
_TAILS = np.array([0.02, 0.98])  # They hardly depend on how common each population is.
_DEFAULTS = Parameters()


def fit_curves(
    samples: Sequence[Floats],
    design: Design,
    parameters: Parameters = _DEFAULTS,
    progress: Callable[[float], None] = lambda share: None,
) -> Floats:
    """One rising curve for each batch and marker, which moves the batch onto the goal.

    Batches are compared within clusters, so a population that is rarer in one batch is not taken
    for a shift. No gate is used. Rough curves first bring the batches close enough for the same
    populations to cluster together; clustering and fitting then take turns.

    Parameters
    ----------
    samples
        Each sample's events × markers, scaled so that nearly all lie between 0 and 1.
    design
        The samples' batches, and what is to be kept.
    progress
        Is told the share of the work that is done.

    Returns
    -------
    Batches × markers × `KNOTS`, for `apply_curves`. A batch in which no sample has `signals` on a
    marker stays as it is there.

    Notes
    -----
    Matching quantiles within clusters comes from CytoNorm, and a linear
    model of batch and biology within clusters from cyCombine.
    """
    live = signals(samples, design.batches)
    rng, each = np.random.default_rng(parameters.seed), parameters.events_each(len(samples))
    samples = [events[rng.permutation(len(events))[:each]] for events in samples]
    floors = _floors(samples, live)
    # A marker that some sample lacks would part that sample's cells from the others'.
    shared = live.all(axis=0) | ~live.all(axis=0).any()

    def fitted(labels: Sequence[Ints], levels: Floats) -> Floats:
        quantiles, counts = _quantiles(samples, labels, levels)
        curves = np.tile(KNOTS, (len(design.fixed), len(floors), 1))
        for having in np.unique(live[:, live.any(axis=0)].T, axis=0):
            own = (having == live.T).all(axis=1)
            curves[:, own] = _fitted(
                quantiles[:, :, own], counts * having[:, None], floors[own], design, parameters
            )
        return curves

    whole: list[Ints] = [np.zeros(len(events), np.intp) for events in samples]
    rough = [fitted(whole, levels) for levels in (_TAILS, parameters.even_levels)]
    rounds = [rough[0].copy()]
    rounds[0][:, shared] = best_start(
        [events[:, shared] for events in samples], design.batches, [c[:, shared] for c in rough]
    )
    for done, n_clusters in enumerate(parameters.clusters):
        progress(done / len(parameters.clusters))
        pairs = zip(design.batches, samples, strict=True)
        moved = [apply_curves(rounds[-1][batch], events)[:, shared] for batch, events in pairs]
        labels = _clusters(moved, n_clusters, parameters.seed + done)
        rounds.append(fitted(labels, parameters.even_levels))
    return np.mean(rounds[-parameters.averaged :], axis=0)


def _fitted(
    quantiles: Floats,
    counts: Ints,
    floors: Floats,
    design: Design,
    parameters: Parameters,
) -> Floats:
    curves = np.tile(KNOTS, (len(design.fixed), len(floors), 1))
    weights = np.where(counts >= parameters.fewest, counts / (counts + parameters.half_weight), 0)
    effects, support = batch_effects(quantiles, weights, design, parameters)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    steadiness = precisions(quantiles, weights, shares.mean(axis=0), design)
    for batch in np.flatnonzero(~design.fixed):
        own = design.batches == batch
        each = weights[own] / np.maximum(weights[own].sum(axis=0), np.finfo(float).tiny)
        values = np.einsum("sc,scml->mcl", each, quantiles[own])
        # A cluster tells of the batch only as far as the other batches have it too.
        sizes = np.minimum(shares[own].mean(axis=0), shares[~own].mean(axis=0)) * support[batch]
        for marker, floor in enumerate(floors):
            shifts = -effects[batch, :, marker].ravel()
            points = (sizes[:, None] * steadiness[:, marker]).ravel()
            curves[batch, marker] = fit_curve(
                values[marker].ravel(), shifts, points, floor, parameters
            )
    return curves


def _floors(samples: Sequence[Floats], live: Bools) -> Floats:
    """Each marker's lowest value if events pile up on it, as ion counts do on zero; else NaN."""
    pairs = zip(samples, live, strict=True)
    events = np.concatenate([np.where(having, own, np.inf) for own, having in pairs])
    lowest = events.min(axis=0)
    return np.where((events == lowest).mean(axis=0) > _PILED, lowest, np.nan)


def _clusters(samples: Sequence[Floats], most: int, seed: int) -> list[Ints]:
    pooled = np.concatenate(samples).clip(KNOTS[0], KNOTS[-1])
    pooled /= pooled.std(axis=0).clip(min=_LEAST_SPREAD)
    drawn = pooled[:: len(pooled) // _CLUSTERED_EVENTS + 1]
    centres = kmeans(drawn, most, seed=seed, spread=True, rounds=_KMEANS_STEPS)[0]
    labels = nearest_point(pooled, centres)[0]
    return np.split(labels, np.cumsum([len(events) for events in samples])[:-1])


def _quantiles(
    samples: Sequence[Floats], labels: Sequence[Ints], levels: Floats
) -> tuple[Floats, Ints]:
    """Samples × clusters × markers × levels, and the events in each sample's clusters."""
    n_clusters = max(int(own.max()) for own in labels) + 1
    counts = np.array([np.bincount(own, minlength=n_clusters) for own in labels])
    quantiles = np.zeros((*counts.shape, samples[0].shape[1], len(levels)))
    for sample, cluster in np.argwhere(counts):
        events = np.sort(samples[sample][labels[sample] == cluster].T)
        quantiles[sample, cluster] = events[:, (levels * counts[sample, cluster]).astype(int)]
    return quantiles, counts
