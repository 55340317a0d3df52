"""A gated sample as a reference: what is learnt from it, once, and what its gates may teach."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints
from .forest import Forest, fit_forest
from .mixture import Mixture, fit_mixture, quadratic_terms
from .parameters import Parameters
from .samples import GatedSample, thin, weighted_quantiles

UNGATED, OUTSIDE = -2, -1
"""After the populations come two more labels: in none of them, and outside their parent gate."""
_SPARE_EVERY, _SPARE_FROM = 8, 100
"""Every eighth event of a large stratum is kept out of the mixture, to see how new ones fare."""
_RARE_TAIL, _LEAST_MARGIN = 0.005, 5.0
"""The background lies as far below this quantile of the log densities as the median lies above."""
_LEVELS = np.linspace(0.05, 0.95, 10)


@dataclass(frozen=True)
class ReferenceModel:
    """A sample's strata as a forest and a mixture. It depends on no other sample or decision.

    Attributes
    ----------
    background
        A log density that hardly any of the sample's own events fall below.
    strata
        The sample's stratum for each class of the forest and the mixture.
    """

    forest: Forest
    mixture: Mixture
    background: float
    strata: Ints


def fit_reference(sample: GatedSample, parameters: Parameters) -> ReferenceModel:
    """Learn the gates of a sample that `thin` has thinned."""
    events, weights = sample.events, sample.weights
    strata, classes = _classes(sample, parameters.most_strata)
    forest = fit_forest(events, classes, weights, trees=parameters.trees, seed=parameters.seed)
    # With many markers, events that a mixture was fitted to look far likelier than new ones.
    spare = np.bincount(classes)[classes] >= _SPARE_FROM
    spare[np.flatnonzero(spare)[np.arange(spare.sum()) % _SPARE_EVERY > 0]] = False
    mixture = fit_mixture(events[~spare], classes[~spare], weights[~spare], parameters)
    densities = mixture.memberships(quadratic_terms(events[spare] if spare.any() else events))[1]
    low, middle = np.quantile(densities, [_RARE_TAIL, 0.5])
    return ReferenceModel(forest, mixture, float(low - max(middle - low, _LEAST_MARGIN)), strata)


def _classes(sample: GatedSample, most: int) -> tuple[Ints, Ints]:
    """The largest strata, and each event's place among them: its own, or that of the most alike."""
    kept = np.sort(np.argsort(-sample.sizes, kind="stable")[: min(most, (sample.sizes > 0).sum())])
    signs = np.where(sample.members, np.float32(1), np.float32(-1))
    places = (signs @ signs[kept].T).argmax(axis=1)
    places[kept] = np.arange(len(kept))
    return kept, places[sample.strata]


def marker_quantiles(events: Floats, weights: Floats) -> Floats:
    """Each marker's deciles: enough to tell which of hundreds of references are worth a fit."""
    return weighted_quantiles(events, weights[None], _LEVELS)[0]


@dataclass(frozen=True)
class Reference:
    """A gated sample in the terms of its cohort. Its events and model are fetched when needed.

    The *columns* of its tables are the cohort's gates, and then its labels: the populations,
    `UNGATED` and `OUTSIDE`.

    Attributes
    ----------
    key
        Changes with its events, its table or its valid columns.
    table
        Strata × columns: the gates that hold each stratum, and its label.
    sizes
        The events in each stratum.
    drawn
        Whether it has each gate.
    valid
        For each column, whether it may be learnt from: it was drawn, and is not rejected. The
        events of a population that is not valid are labelled ungated.
    quantiles
        From `marker_quantiles`.
    sample, model
        Give its thinned events, and `fit_reference` of them.
    groups
        Its patient, batch and the like, as column name to value.
    lot
        Its place in the order in which references are drawn, if its name does not give it.
    """

    name: str
    key: str
    table: Bools
    sizes: Floats
    drawn: Bools
    valid: Bools
    quantiles: Floats
    sample: Callable[[], GatedSample]
    model: Callable[[], ReferenceModel]
    groups: Mapping[str, str] = field(default_factory=dict)
    lot: int = 0

    @cached_property
    def counts(self) -> Floats:
        """The events in each column."""
        return self.sizes @ self.table

    @property
    def knows(self) -> Bools:
        """The columns of which it has valid events."""
        return self.valid & (self.counts > 0)


def label_table(members: Bools, labels: Ints, valid: Bools) -> Bools:
    """`Reference.table`, from strata × gates, each stratum's label, and the valid columns."""
    known = valid[members.shape[1] :]
    places = np.arange(len(known))
    return np.hstack([members, places[np.where(known[labels], labels, UNGATED), None] == places])


def reference_of(
    sample: GatedSample,
    parameters: Parameters,
    *,
    name: str,
    labels: Ints | None = None,
    known: Bools | None = None,
    groups: Mapping[str, str] | None = None,
) -> Reference:
    """A reference that is kept in memory.

    Parameters
    ----------
    name
        Tells it from the other references.
    labels, known
        Each stratum's label, and whether each population may be learnt from. Without them the
        reference teaches gates only.
    """
    thinned = thin(sample, parameters)
    labels = np.full(len(sample.members), UNGATED) if labels is None else labels
    valid = np.concatenate([sample.drawn, [] if known is None else known, [1, 1]]).astype(bool)
    return Reference(
        name=name,
        key=name,
        table=label_table(sample.members, labels, valid),
        sizes=thinned.sizes,
        drawn=sample.drawn,
        valid=valid,
        quantiles=marker_quantiles(thinned.events, thinned.weights),
        sample=lambda: thinned,
        model=cache(lambda: fit_reference(thinned, parameters)),
        groups=groups or {},
    )
