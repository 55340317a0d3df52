"""The cells behind the populations: those that are shown, their map, and each sample's own."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Floats, Ints
from ..cohort import Cohort, FittedTree, cached
from ..sampling.priority import random_stream
from . import found
from .layout import Layout, lay_out
from .pool import Events, cohort_key, filled_samples
from .populations import Discovery

_MAPPING = "Laying out the map of cells"


@dataclass(frozen=True)
class Cells:
    """Scaled events of all samples, among which rare populations have more than their share.

    ``weights`` say how many events each stands for. ``samples`` are places in the cohort's.
    """

    events: Floats
    weights: Floats
    populations: Ints
    samples: Ints


def shown_cells(cohort: Cohort, own: Discovery) -> Cells:
    pooled = found.pooled(cohort, own.parent, own.fitted)
    places = np.flatnonzero(np.isin(cohort.samples, filled_samples(cohort, own.parent)))
    shown, samples = pooled.shown, places[pooled.samples]
    return Cells(shown.events, shown.weights, own.grouping.places[shown.leaves], samples)


def event_populations(cohort: Cohort, own: Discovery, sample: str) -> Ints:
    """The place of each row's population; -1 if it is left out, or outside the parent."""
    leaves = found.event_leaves(cohort, sample, own.parent, own.fitted)
    return np.append(own.grouping.places, -1).astype(np.int16)[leaves]


def parent_events(cohort: Cohort, parent: str, sample: str, most: int) -> Floats:
    """Up to ``most`` of a sample's scaled events in the parent, at random."""
    if sample not in filled_samples(cohort, parent):
        return np.empty((0, len(cohort.markers)), np.float32)
    events = Events.of(cohort, sample, parent, cohort.markers)
    return events.read(events.draw(most, cohort.settings.seed))


def population_events(
    cohort: Cohort, own: Discovery, sample: str, most: int
) -> tuple[Floats, Ints]:
    """Up to ``most`` scaled events of each population, and the place of each one's."""
    places, rng = event_populations(cohort, own, sample), random_stream(cohort.settings.seed)
    if places.max() < 0:
        return parent_events(cohort, own.parent, sample, 0), places[:0]
    groups = (np.flatnonzero(places == place) for place in range(places.max() + 1))
    rows = np.sort(np.concatenate([rng.permutation(group)[:most] for group in groups]))
    return Events.of(cohort, sample, own.parent, cohort.markers).read(rows), places[rows]


def _typed(cohort: Cohort, fitted: FittedTree, events: Floats) -> Floats:
    return events[:, [cohort.markers.index(marker) for marker in fitted.space.markers]]


@cached(key=cohort_key, stage=_MAPPING)
def _layout(cohort: Cohort, parent: str, fitted: FittedTree) -> Layout:
    shown, progress = found.pooled(cohort, parent, fitted).shown, cohort.results.report
    events, seed = _typed(cohort, fitted, shown.events), cohort.settings.seed
    return lay_out(events, shown.leaves, seed=seed, progress=partial(progress, _MAPPING, ""))


@cached(key=cohort_key, stage=_MAPPING)
def _positions(cohort: Cohort, parent: str, fitted: FittedTree) -> Floats:
    shown = found.pooled(cohort, parent, fitted).shown
    return _layout(cohort, parent, fitted).place(_typed(cohort, fitted, shown.events), shown.leaves)


def cell_map(cohort: Cohort, own: Discovery) -> Floats:
    """The position of each of the `shown_cells`, from 0 to 1, by the type markers."""
    return _positions(cohort, own.parent, own.fitted)


def map_positions(
    cohort: Cohort, own: Discovery, sample: str, rows: Ints, events: Floats
) -> Floats:
    """On that map, of any rows of a file with their scaled events; NaN outside the parent."""
    leaves = found.event_leaves(cohort, sample, own.parent, own.fitted)[rows]
    return _layout(cohort, own.parent, own.fitted).place(_typed(cohort, own.fitted, events), leaves)


def _gates_key(cohort: Cohort, parent: str, fitted: FittedTree) -> object:
    gating = cohort.gating
    labels = [(gating.first_pass(s).key, gating.stratum_labels(s)) for s in cohort.gated]
    return cohort_key(cohort, parent, fitted, len(cohort.populations), len(cohort.samples), labels)


@cached(key=_gates_key, stage="Looking up the cells' gates")
def _labels(cohort: Cohort, parent: str, fitted: FittedTree) -> Ints:
    pooled, gating, labels = found.pooled(cohort, parent, fitted), cohort.gating, []
    for place, sample in enumerate(filled_samples(cohort, parent)):
        strata = cohort.pipeline.reader(sample).strata()[pooled.shown.rows[pooled.samples == place]]
        own = gating.stratum_labels(sample)[strata]
        has_gates = not set(cohort.populations).isdisjoint(gating.counts(sample))
        labels.append(own if has_gates else np.full(len(own), gating.populations.outside))
    return np.concatenate(labels)


def cell_gates(cohort: Cohort, own: Discovery) -> Ints:
    """For the `shown_cells`, the place in the cohort's ``populations``.

    The next number is for the ungated, and the one after it for a sample without those gates.
    """
    return _labels(cohort, own.parent, own.fitted)
