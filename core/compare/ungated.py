"""The parent as a whole and the cohort's discovered populations, for a comparison without gates."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..arrays import Floats
from ..cohort import ALL_EVENTS, Cohort, cached
from ..discover import (
    Discovery,
    cohort_key,
    discovery,
    last_parent,
    parent_events,
    parent_sizes,
    population_events,
)
from ..embedding import Features
from ..errors import CannotAnswer
from ..notes import counted, listing
from ..store.cache import Result, digest
from .measures import describe_events
from .populations import ComparedPopulations, bandwidths

MEASURED_EVENTS = 50_000
"""Of each population in each sample, for its medians and its distribution. All are counted."""
_STAGE = "Measuring the populations"


def _discovered(cohort: Cohort) -> Discovery | str:
    """The populations, or why there are none. The whole can be compared without them."""
    try:
        return discovery(cohort, last_parent(cohort))
    except CannotAnswer as reason:
        return str(reason)


def compared_clusters(cohort: Cohort) -> ComparedPopulations:
    """The parent or all events, and then each population."""
    parent, own = last_parent(cohort), _discovered(cohort)
    whole, sizes = parent or ALL_EVENTS, parent_sizes(cohort, parent)
    titles, types = {whole: cohort.index.short.get(whole, whole)}, {whole: frozenset[str]()}
    counted_there = np.array(list(sizes.values()))[:, None]
    if isinstance(own, Discovery):
        titles |= {one.gate: one.name for one in own.populations}
        types |= {one.gate: frozenset(own.fitted.space.markers) for one in own.populations}
        counted_there = np.c_[counted_there, own.counts]
    counts = np.full((len(cohort.samples), len(titles)), np.nan)
    counts[np.isin(cohort.samples, list(sizes))] = counted_there
    groups = (own.fitted, own.grouping.groups) if isinstance(own, Discovery) else None
    key = digest(
        cohort_key(cohort, parent, groups), bandwidths(cohort), Features.of(cohort), cohort.samples
    )

    def distributions() -> tuple[Floats, Floats]:
        quantiles, embeddings = _stacked(cohort, key, "quantiles", "embeddings")
        return quantiles, embeddings

    return ComparedPopulations(
        names=tuple(titles),
        titles=titles,
        wholes=dict.fromkeys(titles, titles[whole]),
        gating_markers=types,
        are_clusters=True,
        counts=counts,
        parents=np.broadcast_to(counts[:, :1], counts.shape),
        errors=np.zeros(counts.shape),
        medians=_medians(cohort, key),
        key=digest(key, list(titles)),
        distributions=distributions,
        notes=tuple(_notes(cohort, parent, own)),
    )


def _notes(cohort: Cohort, parent: str, own: Discovery | str) -> Iterator[str]:
    whole = f"The events of {cohort.index.short[parent]}" if parent else "Whole samples"
    if isinstance(own, str):
        yield f"{whole} are compared, and no populations within them. {own}"
    else:
        yield (
            f"{whole} are compared, and {counted(len(own.names), 'population')} that they share. "
            "Only the type markers define those (`type_markers`): "
            f"{', '.join(own.fitted.space.markers)}."
        )
    if lacking := [name for name in cohort.samples if name not in parent_sizes(cohort, parent)]:
        yield f"{listing(lacking)}: Left out, for want of that gate."


def cluster_events(cohort: Cohort, sample: str, place: int) -> Floats:
    """Scaled events of the population at this place among the `compared_clusters`."""
    if not place or isinstance(own := _discovered(cohort), str):
        return parent_events(cohort, last_parent(cohort), sample, MEASURED_EVENTS)
    events, places = population_events(cohort, own, sample, MEASURED_EVENTS)
    return events[places == place - 1]


@cached(key=lambda _, key: key, stage=_STAGE)
def _medians(cohort: Cohort, key: str) -> Floats:
    return _stacked(cohort, key, "medians")[0]


def _stacked(cohort: Cohort, key: str, *names: str) -> list[Floats]:
    found = cohort.results.for_each(cohort.samples, partial(_described, cohort, key), stage=_STAGE)
    return [np.array([one[name] for one in found.values()]) for name in names]


@cached(key=lambda cohort, key, sample: (key, sample), stage=_STAGE)
def _described(cohort: Cohort, key: str, sample: str) -> Result:
    events, rest = (
        cluster_events(cohort, sample, 0),
        (Features.of(cohort).directions, bandwidths(cohort)),
    )
    found = [describe_events(events, np.zeros(len(events), int), 1, *rest)]
    if isinstance(own := _discovered(cohort), Discovery):
        parts = population_events(cohort, own, sample, MEASURED_EVENTS)
        found.append(describe_events(*parts, len(own.names), *rest))
    return {name: np.concatenate([one[name] for one in found]) for name in found[0]}
