"""A whole hierarchy of gates in a sample, adapted from the root down."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from ..arrays import Bools
from ..cohort import Cohort
from ..cytometry.gates import Gate, skipped_note
from ..cytometry.names import path_key
from ..cytometry.redraw import on_axes
from ..cytometry.shapes import (
    Axis,
    GatePath,
    Listed,
    Member,
    Rectangle,
    Region,
    Shape,
    axes_of,
    parts,
    with_parts,
)
from ..editing import event_positions, events_within, preview_members, preview_test
from ..errors import CannotAnswer
from .locks import locked_gates
from .plots import Part, Plot
from .references import (
    PlotPositions,
    Reference,
    candidates,
    is_listed,
    plot_positions,
    regions_of,
)
from .voting import beside

_TOO_FEW, _ENOUGH = 300, 1000
"""Where the preview holds fewer of a parent's events than the first, the file gives the second."""
_UNMOVED_ERROR = 0.1  # of a gate's events, where it is copied because it cannot be moved


@dataclass(frozen=True)
class PlannedGate:
    """A gate that the sample is to have: where, and whose gate it is modelled on."""

    path: GatePath
    parent: str | None
    source: Reference


@dataclass(frozen=True)
class PlacedGate:
    """A gate in the sample.

    Attributes
    ----------
    members
        Its events in the preview.
    misplaced
        The share of its parent's events that is expected on the wrong side of it.
    references
        The most important first; none for a gate that the sample keeps.
    """

    shape: Shape
    members: Bools
    misplaced: float = 0.0
    references: tuple[str, ...] = ()


def kept_gates(cohort: Cohort, sample: str) -> dict[str, Gate]:
    """The gates that adapting leaves alone: all but the unconfirmed ones that it proposed."""
    return {
        name: gate
        for name, gate in cohort.gating.gates_of(sample).items()
        if (sample, name) not in cohort.gating.unconfirmed or is_listed(gate)
    }


def locked_in(cohort: Cohort, source: Reference) -> set[str]:
    """The locked gates, as a reference names them."""
    locked = locked_gates(cohort) | locked_gates(source.cohort)
    return set(map(source.cohort.index.respell, locked))


def plan_gates(
    cohort: Cohort, sample: str, ranked: Sequence[Reference], own: Mapping[str, Gate]
) -> tuple[dict[str, PlannedGate], list[str]]:
    """The first reference's tree with what the others add to it, and why any gate is left out.

    The gates that the sample has already, ``own``, keep their places.
    """
    plan: dict[str, PlannedGate] = {}
    faults: dict[str, str] = {}
    parents = cohort.index.own_parents(sample) if own else {}
    deleted = _deleted(cohort, sample) if own else set()
    for turn, source in enumerate([*ranked, *ranked]):  # a parent may come from a later reference
        for name, gate in source.gates.items():
            parent = parents.get(name, source.parents[name])
            if parent in faults and parent not in plan and turn >= len(ranked):
                parent = source.cohort.index.parents[name]  # other samples may do without it
            if name in plan or not _needs(source, gate, parent) <= plan.keys():
                continue
            try:
                source.axes_in(cohort, sample, axes_of(gate.shape))
            except CannotAnswer as lacking:
                faults.setdefault(name, skipped_note(gate.path, str(lacking)))
                continue
            above = plan[parent].path if parent else ()
            path = own[name].path if name in own else (*above, gate.path[-1])
            taken = {path_key(one.path) for one in plan.values()}
            if name in own or path_key(path) not in deleted | taken:
                plan[name] = PlannedGate(path, parent, source)
    return plan, [text for name, text in faults.items() if name not in plan]


def shape_from(
    name: str, plan: Mapping[str, PlannedGate], region: Callable[[int, Region], Region]
) -> Shape:
    """A planned gate's shape: its source's, with ``region(place, theirs)`` for each region."""
    source, places = plan[name].source, count()
    names = source.names

    def change(part: Region | Member | Listed) -> Shape:
        if isinstance(part, Member):
            return Member(plan[names[part.path]].path)
        return region(next(places), part) if isinstance(part, Region) else part

    return with_parts(source.gates[name].shape, change)


@dataclass
class Adaptation:
    """The work of placing one sample's gates.

    Attributes
    ----------
    kept
        The sample's own gates that stay as they are. Their neighbours are fitted to them.
    move
        False to copy each gate from its source. Its error is then estimated, too.
    """

    cohort: Cohort
    sample: str
    plan: Mapping[str, PlannedGate]
    distances: Mapping[Reference, float]
    kept: Mapping[str, Gate] = field(default_factory=dict)
    move: bool = True
    skipped: tuple[str, ...] = ()
    _regions: dict[Part, tuple[Region, float, tuple[str, ...]]] = field(default_factory=dict)
    _placed: dict[str, PlacedGate] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        sample: str,
        references: Sequence[Reference],
        *,
        keep: bool = False,
        move: bool = True,
    ) -> "Adaptation":
        """Model the sample on the nearest reference whose markers it has.

        Without ``keep``, the sample's own gates are not looked at.
        """
        near = candidates(cohort, sample, references)
        distances = {one: one.distance(cohort, sample) for one in near}
        ranked = sorted(near, key=lambda one: (-one.fits(cohort, sample), distances[one]))
        own = cohort.gating.gates_of(sample) if keep else {}
        if own:  # A gate that this sample alone has may be the parent of one that the others have.
            shared = frozenset(name for one in ranked for name in one.gates)
            ranked.append(Reference(sample, cohort, sample, shared))
        plan, skipped = plan_gates(cohort, sample, ranked, own)
        kept = kept_gates(cohort, sample) if keep else {}
        return cls(cohort, sample, plan, distances, kept, move, tuple(skipped))

    @property
    def distance(self) -> float:
        """From the nearest reference."""
        return min(self.distances.values())

    def gates(self) -> dict[str, PlacedGate]:
        """Every gate of the plan, in its order."""
        cohort, sample = self.cohort, self.sample
        known = {gate.path: preview_members(cohort, sample, n) for n, gate in self.kept.items()}
        for name, planned in self.plan.items():
            parent = self._members(planned.parent)
            if name in self.kept:
                shape, members = self.kept[name].shape, known[planned.path]
                moved = any(gate.references for gate in self._placed.values())
                if moved and not is_listed(self.kept[name]) and _uses(shape) <= known.keys():
                    members = preview_test(cohort, sample, shape, parent, known)
                self._placed[name] = PlacedGate(shape, members)
            else:
                self._placed[name] = self._place(name, parent, known)
            known[planned.path] = self._placed[name].members
        return self._placed

    def only(self, names: Collection[str]) -> dict[str, PlacedGate]:
        """As `gates`, with these and the kept gates alone."""
        plan: dict[str, PlannedGate] = {}
        for name, one in self.plan.items():
            needs = _needs(one.source, one.source.gates[name], one.parent)
            if (name in names or name in self.kept) and needs <= plan.keys():
                plan[name] = one
        return replace(self, plan=plan, _regions={}, _placed={}).gates()

    def can_place(self, name: str) -> bool:
        """Whether a reference has the gate, on markers that the sample has."""
        return name in self.plan and self.plan[name].source in self.distances

    def is_locked(self, name: str) -> bool:
        """Whether a person has locked the gate, in this study or in that of its source."""
        return name in locked_in(self.cohort, self.plan[name].source)

    def _members(self, gate: str | None) -> Bools:
        if gate is None:
            return preview_members(self.cohort, self.sample, None)
        return self._placed[gate].members

    def _place(self, name: str, parent: Bools, known: Mapping[GatePath, Bools]) -> PlacedGate:
        source, used = self.plan[name].source, list[Part]()

        def adapted(place: int, theirs: Region) -> Region:
            if (name, place) not in self._regions:
                self._adapt_plot(self.plan[name].parent, self._axes(source, theirs))
            used.append((name, place))
            return self._regions[name, place][0]

        def copied(place: int, theirs: Region) -> Region:
            return on_axes(theirs, self._axes(source, theirs))

        shape = shape_from(name, self.plan, adapted)
        members = preview_test(self.cohort, self.sample, shape, parent, known)
        weights = self.cohort.gating.raw_preview(self.sample)["weights"]
        total = max(float(weights @ parent), 1.0)
        misplaced = sum(self._regions[part][1] for part in used)
        references = [one for part in used for one in self._regions[part][2]]
        for other in map(source.names.__getitem__, _uses(source.gates[name].shape)):
            theirs = self._placed[other]
            misplaced += (
                theirs.misplaced * (weights @ self._members(self.plan[other].parent)) / total
            )
            references += theirs.references
        if not self.move:
            shape, moved = shape_from(name, self.plan, copied), members
            members = preview_test(self.cohort, self.sample, shape, parent, known)
            misplaced, references = misplaced + weights @ (moved ^ members) / total, []
        named = tuple(dict.fromkeys(references or [source.name]))
        return PlacedGate(shape, members, float(misplaced), named)

    def _axes(self, source: Reference, region: Region) -> tuple[Axis, ...]:
        return source.axes_in(self.cohort, self.sample, region.axes)

    def _siblings(
        self, parent: str | None, axes: tuple[Axis, ...]
    ) -> Iterator[tuple[Part, Region]]:
        for name, planned in self.plan.items():
            beside_it = planned.parent == parent and self.can_place(name)
            for place, region in enumerate(regions_of(planned.source.gates[name]) * beside_it):
                waiting = (name, place) not in self._regions
                if waiting and self._axes(planned.source, region) == axes:
                    yield (name, place), region

    def _adapt_plot(self, parent: str | None, axes: tuple[Axis, ...]) -> None:
        """Place the regions that one reference draws on one plot."""
        siblings = dict(self._siblings(parent, axes))
        source = self.plan[next(iter(siblings))[0]].source
        wanted = [part for part in siblings if self.plan[part[0]].source is source]
        if len(axes) > 2:
            self._regions |= {
                part: (on_axes(region, axes), _UNMOVED_ERROR, (self.plan[part[0]].source.name,))
                for part, region in siblings.items()
            }
            return
        boxes = all(isinstance(siblings[part], Rectangle) for part in wanted)
        plot = Plot.of(self.cohort, self.sample, axes, self._events(parent, axes), boxes=boxes)
        found, names = plot.adapt(wanted, self.distances)
        channels = [axis.channel for axis in axes]
        locked = {part: siblings[part] for part in wanted if self.is_locked(part[0])}
        fixed = {wanted.index(part): plot.enter(region) for part, region in locked.items()}
        fixed |= {
            at: plot.enter(own)
            for at, (name, _) in enumerate(wanted)
            if name in self.kept
            and isinstance(own := self.kept[name].shape, Region)
            and [axis.channel for axis in own.axes] == channels
        }
        regions = beside(found.borders, fixed).regions
        for at, part in enumerate(wanted):
            self._regions[part] = plot.leave(regions[at]), float(found.misplaced[at]), names[at]
        for part, region in locked.items():
            self._regions[part] = on_axes(region, axes), 0.0, (source.name,)
        if len(wanted) < len(siblings):
            self._adapt_plot(parent, axes)

    def _events(self, parent: str | None, axes: tuple[Axis, ...]) -> PlotPositions:
        cohort, sample, inside = self.cohort, self.sample, self._members(parent)
        own = plot_positions(cohort, sample, inside, axes)
        whole = len(inside) == cohort.gating.summaries[sample].n_events
        if parent is None or whole or len(own.points) >= _TOO_FEW:
            return own
        shapes = {self.plan[n].path: g.shape for n, g in self._placed.items() if n not in self.kept}
        found = []
        for events in events_within(cohort, sample, shapes, self.plan[parent].path):
            rows = np.arange(len(events))
            found.append(
                np.column_stack([event_positions(cohort, sample, a, events, rows) for a in axes])
            )
            if sum(map(len, found)) >= _ENOUGH:
                break
        points = np.concatenate(found)
        points = points[np.isfinite(points).all(axis=1)]
        return replace(own, points=points, weights=np.ones(len(points)))


def _uses(shape: Shape) -> set[GatePath]:
    return {part.path for part in parts(shape) if isinstance(part, Member)}


def _needs(source: Reference, gate: Gate, parent: str | None) -> set[str]:
    return {source.names.get(path, "") for path in _uses(gate.shape)} | set(filter(None, [parent]))


def _deleted(cohort: Cohort, sample: str) -> set[str]:
    """The paths of the gates that the user deleted, which are not proposed again."""
    last = {path_key(edit.path): edit.action for edit in cohort.data.samples[sample].edits}
    return {key for key, action in last.items() if action == "delete"}
