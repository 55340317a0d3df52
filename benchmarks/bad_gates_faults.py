"""Faults planted in one gate of a sample."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from cohorts import PublicCohort

from gatescope.core.arrays import Bools, Floats
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cytometry.gating import bind
from gatescope.core.cytometry.shapes import Polygon, Rectangle
from gatescope.core.transfer.samples import GatedSample

FAULTS = ("swap", "leak", "spill", "cut")
FEWEST_EVENTS = 10
LEAK = 0.3


@dataclass(frozen=True)
class Fault:
    """A sample's spoiled gates (gates × events), and what a right reason names."""

    sample: int
    gate: int
    membership: Bools
    neighbour: int | None = None
    markers: tuple[int, ...] = ()

    def applied_to(self, sample: GatedSample) -> GatedSample:
        spoiled = GatedSample.from_membership(sample.events, self.membership)
        return replace(spoiled, drawn=sample.drawn)

    def change(self, sample: GatedSample) -> float:
        """The share of the gate's events, before or after, that the fault moves."""
        before, after = sample.membership[self.gate], self.membership[self.gate]
        return float((before ^ after).sum() / max((before | after).sum(), 1))


def planted(cohort: PublicCohort, kind: str, seed: int) -> Iterator[Fault]:
    """Random faults in the populations of 10 events or more; none if the cohort allows none.

    A gate's neighbour is the population of the same parent with the nearest mean embedding.
    *swap*: the two exchange their events. *leak*: the gate takes the neighbour's events nearest to
    its own mean, until they are 30% of it or half of the neighbour. *spill*: the same from the
    parent's events that are in no gate. *cut*: it loses its events above its median on a marker.
    """
    random, hierarchy, misses = np.random.default_rng(seed), cohort.ensemble.hierarchy, 0
    while misses < 100:
        place, marker = random.integers([len(cohort.samples), len(cohort.markers)]).tolist()
        sample, gate = cohort.gated[place], int(random.choice(cohort.population_gates))
        members, events, misses = sample.membership.copy(), sample.events, misses + 1
        parents = hierarchy.parents_among(sample.drawn)
        siblings = np.flatnonzero((parents == parents[gate]) & (sample.counts > 0))
        rivals = [g for g in siblings if g != gate and g in cohort.population_gates]
        own, neighbour = sample.membership[gate], None
        if own.sum() < FEWEST_EVENTS or (kind in ("swap", "leak") and not rivals):
            continue
        if kind == "cut":
            members[gate] &= events[:, marker] <= np.median(events[own, marker])
        elif kind == "spill":
            inside = members[parents[gate]] | (parents[gate] < 0)
            members[gate, _nearest(events, own, inside & ~members[siblings].any(axis=0))] = True
        else:
            gaps = [_embedding(events[own]) - _embedding(events[members[g]]) for g in rivals]
            neighbour = int(rivals[np.linalg.norm(gaps, axis=1).argmin()])
            if kind == "swap":
                members[[gate, neighbour]] = members[[neighbour, gate]]
            else:
                rows = _nearest(events, own, members[neighbour])
                members[gate, rows], members[neighbour, rows] = True, False
        for child, parent in enumerate(parents):
            members[child] &= members[parent] | (parent < 0)
        if (members[gate] != own).any():
            misses = 0
            yield Fault(place, gate, members, neighbour, (marker,) * (kind == "cut"))


def moved(study: Cohort, seed: int) -> Iterator[Fault]:
    """Random polygons and rectangles, moved along their x axis by a quarter of their width."""
    random = np.random.default_rng(seed)
    while True:
        place, column, side = random.integers([len(study.references), len(study.gates), 2]).tolist()
        name = study.references[place]
        gates, sample = study.gating.gates_of(name), study.data.samples[name]
        gate, preview = gates.get(study.gates[column]), study.pipeline.preview(name)
        if gate is None or study.gating.counts(name)[study.gates[column]] < FEWEST_EVENTS:
            continue
        shape = gate.shape
        if isinstance(shape, Polygon):
            step = (side - 0.5) * float(np.ptp([x for x, _ in shape.vertices])) / 2
            shape = replace(shape, vertices=tuple((x + step, y) for x, y in shape.vertices))
        elif isinstance(shape, Rectangle) and np.isfinite(shape.high[0] - shape.low[0]):
            step = (side - 0.5) * (shape.high[0] - shape.low[0]) / 2
            low, high = ((ends[0] + step, *ends[1:]) for ends in (shape.low, shape.high))
            shape = replace(shape, low=low, high=high)
        else:
            continue
        whole = study.gating.gate_set(name)
        changed = tuple(replace(g, shape=shape) if g.path == gate.path else g for g in whole.gates)
        bound = bind(replace(whole, gates=changed), sample.source)
        found = bound.apply(sample.source.read(0, sample.source.n_events)[preview.rows])
        rows = dict(zip((one.path for one in bound.gates), found, strict=True))
        none = np.zeros(len(preview.rows), bool)
        members = np.array([rows[gates[g].path] if g in gates else none for g in study.gates])
        channels, columns = sample.source.channels, study.data.panel.columns[name]
        axes = [axis.channel for axis in shape.axes]
        markers = [at for at, m in enumerate(study.markers) if channels[columns[m]].name in axes]
        yield Fault(place, column, members, markers=tuple(markers))


def _nearest(events: Floats, own: Bools, source: Bools) -> list[int]:
    rows = np.flatnonzero(source)
    distance = np.linalg.norm(events[rows] - events[own].mean(axis=0), axis=1)
    taken = min(round(own.sum() * LEAK / (1 - LEAK)), len(rows) // 2)
    return rows[np.argsort(distance)[:taken]].tolist()


def _embedding(events: Floats, sigma: float = 0.25) -> Floats:
    directions = np.random.default_rng(0).normal(size=(events.shape[1], 250)) / sigma
    phases = events[:: 1 + len(events) // 500] @ directions.astype(np.float32)
    return np.r_[np.cos(phases).mean(axis=0), np.sin(phases).mean(axis=0)]
