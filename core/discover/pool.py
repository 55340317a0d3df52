"""The passes over a sample's events within the parent gate. Each can run on a worker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypedDict

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..cohort import Cohort, Reader, Space, Work, blocks, cached, cached_pass
from ..errors import CannotAnswer
from ..sampling.landmarks import Landmarks, choose_landmarks
from ..sampling.partition import PopulationTree
from ..sampling.priority import random_stream, subsample
from ..threads import thread_count, thread_map
from .model import landmarks_a_sample

SHOWN_EVENTS, _FEWEST_SHOWN = 200_000, 300
"""From all samples together, for the heatmap and the map; and the fewest from one."""
PILOT_EVENTS = 10_000


@dataclass(frozen=True)
class Events:
    """A sample's events in the parent, on the markers of a ``space``. It pickles, for a worker.

    ``held`` says which of the sample's strata the parent holds.
    """

    reader: Reader
    space: Space
    held: Bools

    @classmethod
    def of(cls, cohort: Cohort, sample: str, parent: str, markers: Sequence[str]) -> "Events":
        members = cohort.gating.summaries[sample].members
        column = cohort.index.columns[sample].get(parent)
        held = members[:, column] if parent else np.ones(len(members), bool)
        columns = tuple(cohort.data.panel.columns[sample][marker] for marker in markers)
        reader = Reader(cohort.gating.first_pass(sample), columns)
        return cls(reader, space_of(cohort, markers), held)

    @cached_property
    def inside(self) -> Bools:
        """Which rows of the file they are."""
        return np.append(self.held, False)[self.reader.strata()]

    def draw(self, size: int, seed: int) -> Ints:
        """Up to ``size`` of their rows at random, in order."""
        rows = np.flatnonzero(self.inside)
        return np.sort(random_stream(seed).choice(rows, min(size, len(rows)), replace=False))

    def read(self, rows: Ints) -> Floats:
        """The scaled events of some rows, which are in order."""
        source = self.reader.sample.source

        def pick(block: tuple[int, int]) -> Floats:
            own = rows[slice(*np.searchsorted(rows, block))]
            return source.read(*block)[own - block[0]] if len(own) else source.read(0, 0)

        raw = np.concatenate(thread_map(pick, blocks(0, source.n_events)))
        return self.space.scale(self.reader.linear(raw))

    def chunks(self) -> Iterator[Floats]:
        """All of them, scaled, in order."""
        source, inside = self.reader.sample.source, self.inside

        def scaled(block: tuple[int, int]) -> Floats:
            with np.errstate(all="ignore"):  # Events that are left out may hold no numbers.
                linear = self.reader.linear(source.read(*block))
            own = inside[slice(*block)]
            return self.space.scale(linear if own.all() else linear[own])

        ranges = [block for block in blocks(0, len(inside)) if inside[slice(*block)].any()]
        for first in range(0, len(ranges), step := 2 * thread_count()):
            yield from thread_map(scaled, ranges[first : first + step])


def space_of(cohort: Cohort, markers: Sequence[str]) -> Space:
    """The cohort's space, on some of its markers."""
    scalings = cohort.pipeline.space.scalings
    return Space(tuple(scalings[cohort.markers.index(marker)] for marker in markers))


@cached
def parent_sizes(cohort: Cohort, parent: str) -> dict[str, int]:
    """The events in the parent, for each sample that has it. ``""`` stands for all events."""
    if not parent:
        return {sample: summary.n_events for sample, summary in cohort.gating.summaries.items()}
    counts = ((sample, cohort.gating.counts(sample)) for sample in cohort.samples)
    return {sample: own[parent] for sample, own in counts if parent in own}


def filled_samples(cohort: Cohort, parent: str) -> list[str]:
    """Those with events in the parent."""
    if samples := [sample for sample, size in parent_sizes(cohort, parent).items() if size]:
        return samples
    raise CannotAnswer(f"No sample has events in {parent}. Choose another gate (`parent`).")


@cached
def sample_key(cohort: Cohort, sample: str, parent: str) -> object:
    """Changes with the sample's scaled events in the parent, but not with its other gates."""
    return cohort.pipeline.events_key(sample), cohort.gating.fingerprint(sample, parent)


def cohort_key(cohort: Cohort, parent: str, *more: object) -> object:
    return *(sample_key(cohort, s, parent) for s in filled_samples(cohort, parent)), *more


def _landmarks_key(cohort: Cohort, sample: str, parent: str, *asked: object) -> object:
    return sample_key(cohort, sample, parent), cohort.settings.seed, asked


@cached_pass(key=_landmarks_key, stage="Choosing events to cluster")
def _landmarks(
    cohort: Cohort, sample: str, parent: str, markers: tuple[str, ...], count: int
) -> Work[Landmarks]:
    return partial(_choose, Events.of(cohort, sample, parent, markers), count, cohort.settings.seed)


def _choose(events: Events, count: int, seed: int) -> Landmarks:
    pilot = events.read(events.draw(PILOT_EVENTS, seed))
    return choose_landmarks(events.chunks(), pilot, count=count, seed=seed)


def cohort_landmarks(cohort: Cohort, parent: str, markers: tuple[str, ...]) -> list[Landmarks]:
    """Those of each of the `filled_samples`."""
    samples = filled_samples(cohort, parent)
    asked = parent, markers, landmarks_a_sample(len(samples))
    _landmarks.ensure(cohort, samples, *asked)
    return [_landmarks(cohort, sample, *asked) for sample in samples]


@dataclass(frozen=True)
class Shown:
    """Scaled events on all markers, with some of every leaf, and how many each stands for."""

    events: Floats
    weights: Floats
    leaves: Ints
    rows: Ints


class Assigned(TypedDict, total=False):
    """The leaf of each row of the file (-1 outside the parent), and the leaves' sizes."""

    leaves: Ints
    sizes: Ints
    shown: Shown


def assign_events(typed: Events, whole: Events, tree: PopulationTree, shown: int) -> Assigned:
    """``typed`` has the tree's markers, and ``whole`` all of them."""
    own = np.concatenate([tree.assign(events) for events in typed.chunks()])
    leaves = np.full(len(typed.inside), -1, np.int16)
    leaves[typed.inside] = own
    sizes = np.bincount(own, minlength=tree.hierarchy.n_leaves)
    # Half of the events that are shown go to the leaves alike, so that a rare one can be seen.
    importance = (1 / len(own) + 1 / (np.count_nonzero(sizes) * sizes.clip(min=1))).astype("f4")
    ones = np.ones(len(own), np.float32)
    picked, weights = subsample(ones, shown, importance=importance[own], groups=own)
    rows = np.flatnonzero(typed.inside)[picked]
    events = whole.read(rows)
    return {"leaves": leaves, "sizes": sizes, "shown": Shown(events, weights, own[picked], rows)}


def shown_a_sample(n_samples: int) -> int:
    """In steps of two, so that one more sample seldom has the others assigned again."""
    return max(SHOWN_EVENTS >> (n_samples - 1).bit_length(), _FEWEST_SHOWN)
