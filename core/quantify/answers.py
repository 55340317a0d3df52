"""Each method, learnt from some of a cohort's gated samples and applied to another sample."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Floats
from ..cohort import Cohort, cached
from ..cytometry.names import UNGATED
from ..embedding import (
    choose_sigma,
    current_sigma,
    label_embeddings,
    own_curves,
    sample_embedding,
    sigma_grid,
)
from ..errors import CannotAnswer
from ..transfer import (
    OUTSIDE,
    Estimate,
    known_populations,
    reference_ensemble,
    sample_labels,
    taught,
)
from .lookalikes import (
    LOOKALIKE_REFERENCES,
    InseparableWarning,
    lookalike_sentence,
    shared_lookalikes,
)
from .methods import EXACT, Method
from .solver import inseparable, solve
from .sources import manual_proportions, target_events, training_events

POOLED_EVENTS = 20_000
# Exact kernels and QuaPy's density estimates compare every pair of events, so they get fewer.
PAIRWISE_EVENTS = 10_000


@dataclass(frozen=True)
class Answer:
    """One sample's proportions, ungated last. Only ``auto`` gives ``details`` and ``nearest``."""

    proportions: Floats
    details: Estimate | None = None
    nearest: str = ""


@dataclass(frozen=True)
class Learnt:
    """A method that is ready to estimate samples, and its warnings about the populations."""

    estimate: Callable[[str], Answer]
    notes: tuple[str, ...] = ()


def learn(
    cohort: Cohort, method: Method, references: Sequence[str], hold_out: str | None = None
) -> Learnt:
    """Fit a method to the references' gates, and to no other sample's."""
    if not any(known_populations(cohort, sample) for sample in references):
        raise CannotAnswer("No gate is left to learn from. Gate more samples, or reject fewer.")
    if method.family == "auto":
        return _transferred(cohort, references, hold_out)
    if method.family == "average":
        manual = np.ma.masked_invalid([manual_proportions(cohort, name) for name in references])
        average = manual.mean(axis=0).filled(0)
        return Learnt(lambda sample: Answer(average / (average.sum() or 1)))
    if method.family == "rffm" and method.metric == "identity":
        return _embedded(cohort, references, soft=method.soft)
    return _pooled(cohort, method, references)


def _transferred(cohort: Cohort, references: Sequence[str], hold_out: str | None) -> Learnt:
    def estimate(sample: str) -> Answer:
        found = sample_labels(cohort, sample, references, hold_out=hold_out)
        return Answer(found.estimate.proportions, _unsplit(found.estimate, groups), found.nearest)

    names, used = _label_names(cohort).tolist(), {*references}
    first = [name for name in cohort.references if name in used][:LOOKALIKE_REFERENCES]
    groups = _lookalikes(cohort, tuple(first))
    return Learnt(estimate, tuple(lookalike_sentence(group, names) for group in groups))


def _unsplit(estimate: Estimate, lookalikes: Sequence[Sequence[int]]) -> Estimate:
    """Of populations that look the same, any may hold none of their sum, or all of it."""
    low, high = estimate.low.copy(), estimate.high.copy()
    for group in lookalikes:
        if len(rows := [label for label in group if label < len(low)]) > 1:
            low[rows], high[rows] = 0, min(high[rows].sum(), 1)
    return replace(estimate, low=low, high=high)


def _embedded(cohort: Cohort, references: Sequence[str], *, soft: bool) -> Learnt:
    """The thesis's own: the unweighted mean of the references' embeddings, of all their events."""
    sigma, usable = _bandwidth(cohort, references), _usable(cohort, references, soft=soft)
    sums = np.zeros((usable.shape[1], cohort.settings.features))
    noise = np.zeros(usable.shape[1])
    for sample, kept in zip(references, usable, strict=True):
        counts, means = label_embeddings(cohort, sample, sigma)
        sums[kept] += means[kept]
        noise[kept] += (1 - (means[kept] ** 2).sum(axis=1)) / counts[kept]
    labels = np.flatnonzero(usable.any(axis=0))
    givers = usable.sum(axis=0)[labels]
    means = sums[labels] / givers[:, None]

    def estimate(sample: str) -> Answer:
        shares = np.zeros(usable.shape[1])
        shares[labels] = solve(means, sample_embedding(cohort, sample, sigma), soft=soft)
        return _answer(shares)

    groups = inseparable(means @ means.T, soft=soft, noise=noise[labels] / givers**2)
    names = _label_names(cohort)[labels].tolist()
    return Learnt(estimate, tuple(lookalike_sentence(group, names) for group in groups))


def _pooled(cohort: Cohort, method: Method, references: Sequence[str]) -> Learnt:
    """An estimator fitted to events of all the references, each of which weighs the same."""
    pairwise = method.family in EXACT or method.family.startswith("quapy:")
    each = (PAIRWISE_EVENTS if pairwise else POOLED_EVENTS) // len(references) + 1
    settings, parts = cohort.settings, []
    for sample, usable in zip(
        references, _usable(cohort, references, soft=method.soft), strict=True
    ):
        events, labels, weights = training_events(cohort, sample, each)
        parts.append((events[usable[labels]], labels[usable[labels]], weights[usable[labels]]))
    events, labels, weights = map(np.concatenate, zip(*parts, strict=True))
    model = method.estimator(
        sigma=_bandwidth(cohort, references) if method.family in ("rffm", "kmm") else None,
        features=settings.features,
        seed=settings.seed,
        device=cohort.data.device,
    )
    names = _label_names(cohort)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(events, names[labels], weights=weights)
    order = [names.tolist().index(name) for name in model.classes_]

    def estimate(sample: str) -> Answer:
        target, shares = target_events(cohort, sample), np.zeros(len(names))
        if pairwise:
            target = np.random.default_rng(settings.seed).permutation(target)[: 2 * PAIRWISE_EVENTS]
        shares[order] = model.predict(target)
        return _answer(shares)

    ours = [found for found in caught if found.category in (InseparableWarning, UserWarning)]
    return Learnt(estimate, tuple(str(found.message) for found in ours))


def _usable(cohort: Cohort, references: Sequence[str], *, soft: bool) -> Bools:
    """References × labels: which serve as examples."""
    usable = np.array([taught(cohort, sample) for sample in references])
    # Where a gate is missing its cells are among the ungated, so those serve only if they must.
    whole = np.array([not cohort.gating.unknown_populations(sample) for sample in references])
    usable[:, cohort.gating.populations.ungated] &= (whole | (not whole.any())) & (not soft)
    return usable


def _answer(shares: Floats) -> Answer:
    """What no population explains is ungated, and what lies outside the parent does not count."""
    inside = shares[:OUTSIDE].copy()
    rest = 1 - shares.sum()
    inside[-1] += rest if rest > 1e-9 else 0
    return Answer(inside / inside.sum() if inside.any() else np.full(len(inside), np.nan))


def _label_names(cohort: Cohort) -> NDArray[np.str_]:
    return np.array([*cohort.populations, UNGATED, "cells outside the parent gate"])


def _bandwidth(cohort: Cohort, references: Sequence[str]) -> float:
    """The chosen bandwidth, or the criterion's over these references alone."""
    others = set(cohort.references) - set(references)
    if cohort.settings.sigma or not others:
        return current_sigma(cohort)
    try:
        used, found = set(references), own_curves(cohort, None)
        own = [curve["delta"] for name, curve in found.items() if name in used]
        return choose_sigma(sigma_grid(cohort), own, None).sigma
    except CannotAnswer:
        return current_sigma(cohort.only(references))


@cached
def _lookalikes(cohort: Cohort, names: tuple[str, ...]) -> list[list[int]]:
    references = [one for one in reference_ensemble(cohort).references if one.name in names]
    return shared_lookalikes(references, len(cohort.gates))
