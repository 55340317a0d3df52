"""The parent as a whole and the cohort's discovered populations, for a comparison without gates."""

from functools import partial

import numpy as np

from ..arrays import Floats
from ..cohort import ALL_EVENTS, Cohort, cached
from ..discover import Discovery, discovery, discovery_key, population_events, set_parent
from ..embedding import Features
from ..store.cache import Result, digest
from .measures import describe_events
from .populations import ComparedPopulations, bandwidths

MEASURED_EVENTS = 50_000
"""Of each population in each sample, for its medians and its distribution. All are counted."""
_STAGE = "Measuring the populations"


def discovered(cohort: Cohort) -> Discovery:
    return discovery(cohort, set_parent(cohort))


def compared_clusters(cohort: Cohort) -> ComparedPopulations:
    """The parent or all events, and then each population."""
    own = discovered(cohort)
    whole, types = own.parent or ALL_EVENTS, own.fitted.space.markers
    titles = {whole: cohort.index.short.get(whole, whole)}
    titles |= {one.gate: one.name for one in own.populations}
    key = digest(
        discovery_key(cohort, own), bandwidths(cohort), Features.of(cohort), cohort.samples
    )

    def distributions() -> tuple[Floats, Floats]:
        quantiles, embeddings = _stacked(cohort, key, "quantiles", "embeddings")
        return quantiles, embeddings

    counts = np.full((len(cohort.samples), len(titles)), np.nan)
    counts[np.isin(cohort.samples, own.samples)] = np.c_[own.counts.sum(axis=1), own.counts]
    return ComparedPopulations(
        names=tuple(titles),
        titles=titles,
        wholes=dict.fromkeys(titles, titles[whole]),
        gating_markers={name: frozenset(() if name == whole else types) for name in titles},
        are_clusters=True,
        counts=counts,
        parents=np.broadcast_to(counts[:, :1], counts.shape),
        errors=np.zeros(counts.shape),
        medians=_medians(cohort, key),
        key=digest(key, list(titles)),
        distributions=distributions,
        notes=(
            f"{titles[whole] if own.parent else 'Whole samples'} are compared, and the "
            f"{len(own.names)} populations that were discovered in them, on {', '.join(types)}. "
            "The other markers are states (`state_markers`), and define none.",
        ),
    )


def cluster_events(cohort: Cohort, sample: str, place: int) -> Floats:
    """Scaled events of the population at this place among the `compared_clusters`."""
    asked = cohort, discovered(cohort), sample, MEASURED_EVENTS
    events, places = population_events(*asked, together=not place)
    return events[places == max(place - 1, 0)]


@cached(key=lambda _, key: key, stage=_STAGE)
def _medians(cohort: Cohort, key: str) -> Floats:
    return _stacked(cohort, key, "medians")[0]


def _stacked(cohort: Cohort, key: str, *names: str) -> list[Floats]:
    found = cohort.results.for_each(cohort.samples, partial(_described, cohort, key), stage=_STAGE)
    return [np.array([one[name] for one in found.values()]) for name in names]


@cached(key=lambda cohort, key, sample: (key, sample), stage=_STAGE)
def _described(cohort: Cohort, key: str, sample: str) -> Result:
    own = discovered(cohort)
    draw = partial(population_events, cohort, own, sample, MEASURED_EVENTS)
    rest = Features.of(cohort).directions, bandwidths(cohort)
    whole = describe_events(*draw(together=True), 1, *rest)
    parts = describe_events(*draw(), len(own.names), *rest)
    return {name: np.concatenate([whole[name], parts[name]]) for name in whole}
