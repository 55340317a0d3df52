"""The repair of one gate: a better shape, a swap, or the gate that is missing."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ..agreement import f1
from ..arrays import Bools, Floats
from ..cohort import Cohort, Proposal, cached
from ..cytometry.gates import Gate
from ..cytometry.regions import outline_vertices
from ..cytometry.shapes import Not, Rectangle, Region, Shape
from ..editing import (
    axis_name,
    drawn_region,
    exact_counts,
    preview_members,
    preview_test,
    set_events,
    set_shape,
)
from ..errors import CannotAnswer
from ..review import flagged_gates
from .hierarchy import Adaptation
from .plots import Plot
from .references import Reference, is_listed, plot_positions
from .relabel import expected_labels, relabelled
from .voting import mended

Kind = Literal["move", "swap", "missing", "none"]
_SAME, _BEYOND_ERROR = 0.85, 1.0
"""People differ, so a gate is presumed sound. A proposal must have less than this F1 against it,
and move this many times the events that it is itself expected to get wrong."""
_SAME_IF_FLAGGED = 0.98
"""A flag lifts that presumption: then any proposal that makes a difference is offered."""
_SWAP_GAIN = 0.4  # in F1, for each of the two gates
_NOTHING = "Nothing better was found"


@dataclass(frozen=True)
class Repair:
    """What is proposed for a gate. It changes nothing until it is accepted.

    Attributes
    ----------
    text
        The proposal in a sentence, or why there is none.
    shapes
        The new shape of the gate, and of each gate that changes with it.
    events
        In place of ``shapes`` for labels: their new events, one flag for each row of the file.
    """

    sample: str
    gate: str
    kind: Kind
    text: str
    count: int
    proposed_count: int
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    events: Mapping[str, Bools] = field(default_factory=dict, compare=False, repr=False)
    references: tuple[str, ...] = ()

    @property
    def changed(self) -> set[str]:
        return {*self.shapes, *self.events}


@cached
def suggest_repair(
    cohort: Cohort, sample: str, gate: str, suspects: Collection[tuple[str, str]] | None = None
) -> Repair:
    """The change to one gate that agrees best with the other samples.

    Parameters
    ----------
    suspects
        The samples' gates that are not to be learnt from; by default those that are flagged.
    """
    cohort = cohort.joint
    own, count = cohort.gating.gates_of(sample), cohort.gating.counts(sample).get(gate, 0)
    found = Repair(sample, gate, "none", f"{_NOTHING}.", count, count)
    labelled = is_listed(own[gate]) if gate in own else cohort.data.samples[sample].has_labels
    suspects = flagged_gates(cohort) if suspects is None else suspects
    try:
        if labelled:
            found = _repair_label(cohort, found, own, suspects)
        else:
            found = _repair_shape(cohort, found, own, suspects)
    except CannotAnswer as error:
        return replace(found, text=f"{_NOTHING}. {error}")
    if gate in found.events:
        count = int(found.events[gate].sum())
    elif found.shapes:
        shapes = {cohort.gating.own_path(sample, name): s for name, s in found.shapes.items()}
        count = exact_counts(cohort, sample, shapes).get(cohort.gating.own_path(sample, gate), 0)
    return replace(found, proposed_count=count)


def repairs_proposal(cohort: Cohort, repairs: Iterable[Repair]) -> Proposal:
    """A swap keeps a person's gates. Any other repair is automatic until it is confirmed."""
    decisions = []
    for one in repairs:
        origin, how = ("edited", "swapped") if one.kind == "swap" else ("automatic", "repaired")
        told = {"origin": origin, "how": how, "references": one.references}
        decisions += [set_shape(cohort, one.sample, g, s, **told) for g, s in one.shapes.items()]
        decisions += [set_events(cohort, one.sample, g, e, **told) for g, e in one.events.items()]
    return Proposal(cohort, decisions)


def _references(
    cohort: Cohort, sample: str, suspects: Collection[tuple[str, str]]
) -> list[Reference]:
    others = (
        Reference(name, cohort, name, frozenset(gate for own, gate in suspects if own == name))
        for name in cohort.references
        if name != sample
    )
    found = [one for one in others if one.gates]
    if not found:
        raise CannotAnswer("No other sample has gates with a shape to compare it with.")
    return found


def _repair_shape(
    cohort: Cohort, repair: Repair, own: Mapping[str, Gate], suspects: Collection[tuple[str, str]]
) -> Repair:
    sample, gate = repair.sample, repair.gate
    work = Adaptation.of(cohort, sample, _references(cohort, sample, suspects), keep=True)
    if not work.can_place(gate):
        raise CannotAnswer("No other sample has this gate on markers that this sample has.")
    parent = work.plan[gate].parent
    if parent and parent not in own:
        raise CannotAnswer(f"Its parent, {cohort.index.short[parent]}, is missing too.")
    if gate not in own:
        return _theirs(work, repair, own)[0]
    siblings = [name for name in own if work.can_place(name) and work.plan[name].parent == parent]
    expected = replace(work, kept={n: g for n, g in own.items() if n not in siblings}).only(
        siblings
    )
    members = {name: expected[name].members for name in siblings if name in expected}
    swap = _swap(cohort, repair, own, members, cohort.gating.raw_preview(sample)["weights"])
    if swap:
        return replace(swap, references=expected[gate].references)
    # An automatic gate is flagged for being unsure, which says nothing against its place.
    flagged = (sample, gate) in suspects and (sample, gate) not in cohort.gating.unconfirmed
    found, misplaced = _move(work, repair, own, siblings, flagged) or _theirs(work, repair, own)
    if _differs(cohort, found, parent, misplaced, flagged):
        return found
    text = f"{_NOTHING}: the gate lies about where {found.references[0]} would put it."
    return replace(repair, text=text, references=found.references)


def _differs(
    cohort: Cohort, repair: Repair, parent: str | None, misplaced: float, flagged: bool
) -> bool:
    """Whether the proposal is far enough from the gate to be worth offering."""
    sample, gate = repair.sample, repair.gate
    if gate not in repair.shapes:
        return False
    weights = cohort.gating.raw_preview(sample)["weights"]
    now, above = (preview_members(cohort, sample, name) for name in (gate, parent))
    then = preview_test(cohort, sample, repair.shapes[gate], above, {})
    moved, agreement = weights @ (now ^ then) / max(weights @ above, 1), _f1(weights, now, then)
    if flagged:
        return bool(moved and agreement < _SAME_IF_FLAGGED)
    return bool(agreement < _SAME and moved > _BEYOND_ERROR * misplaced)


def _theirs(work: Adaptation, repair: Repair, own: Mapping[str, Gate]) -> tuple[Repair, float]:
    """The references' gate, in their form and on their markers; and its expected error."""
    gate = repair.gate
    placed = replace(work, kept={n: g for n, g in own.items() if n != gate}).only([gate])[gate]
    found = replace(repair, shapes={gate: placed.shape}, references=placed.references)
    if gate not in own:
        text = f"Add the gate, as drawn in {placed.references[0]}."
        return replace(found, kind="missing", text=text), placed.misplaced
    if (region := drawn_region(placed.shape)) is None:
        raise CannotAnswer("It is made of other gates, or of more than two markers: mend those.")
    markers = " and ".join(axis_name(work.cohort, work.sample, axis) for axis in region.axes)
    text = f"Draw it on {markers}, as in {placed.references[0]}."
    return replace(found, kind="move", text=text), placed.misplaced


def _swap(
    cohort: Cohort,
    repair: Repair,
    own: Mapping[str, Gate],
    expected: Mapping[str, Floats | Bools],
    weights: Floats,
) -> Repair | None:
    """The exchange with another gate, if each of the two holds what is expected in the other."""
    gate = repair.gate
    drawn = {name: preview_members(cohort, repair.sample, name) for name in expected if name in own}

    def gain(one: str, other: str) -> float:
        return _f1(weights, drawn[other], expected[one]) - _f1(weights, drawn[one], expected[one])

    gains = {name: min(gain(gate, name), gain(name, gate)) for name in drawn if gate in drawn}
    other = max(gains, key=gains.__getitem__, default=gate)
    if gains.get(other, 0) < _SWAP_GAIN:
        return None
    text = f"Swap it with {cohort.index.short[other]}: each holds the other's events."
    shapes = {gate: own[other].shape, other: own[gate].shape}
    return replace(repair, kind="swap", text=text, shapes=shapes)


def _move(
    work: Adaptation,
    repair: Repair,
    own: Mapping[str, Gate],
    siblings: Sequence[str],
    flagged: bool,
) -> tuple[Repair, float] | None:
    """The gate's own shape moved, and its expected error.

    None if no reference has its plot, or if a gate on that plot is locked.
    """
    cohort, sample, gate = work.cohort, work.sample, repair.gate
    regions = {name: region for name in siblings if (region := drawn_region(own[name].shape))}
    if gate not in regions:
        return None
    axes, parent = regions[gate].axes, preview_members(cohort, sample, work.plan[gate].parent)
    regions = {name: region for name, region in regions.items() if region.axes == axes}
    if any(map(work.is_locked, regions)):
        return None
    boxes = all(isinstance(region, Rectangle) for region in regions.values())
    plot = Plot.of(cohort, sample, axes, plot_positions(cohort, sample, parent, axes), boxes=boxes)
    offered = [plot.drawn(one, [(name, 0) for name in regions], 0) for one in work.distances]
    fullest = max(
        (one.regions for one in offered if one and (gate, 0) in one.regions), key=len, default={}
    )
    if not fullest:
        return None
    names = [name for name in regions if (name, 0) in fullest]
    expected, voters = plot.adapt([(name, 0) for name in names], work.distances)
    place = names.index(gate)
    shapes, references = dict[str, Shape](), voters[place]
    before = [plot.enter(regions[name]) for name in names]
    for at, region in mended(before, place, expected, wholly=flagged).items():
        if not _alike(region, before[at]):
            negated = isinstance(own[names[at]].shape, Not)
            shapes[names[at]] = Not(plot.leave(region)) if negated else plot.leave(region)
    others = [cohort.index.short[name] for name in shapes if name != gate]
    text = f"Move it to lie as in {references[0]}"
    text += f", with {', '.join(others)}, which it borders on." if others else "."
    found = replace(repair, kind="move", text=text, shapes=shapes, references=references)
    return found, float(expected.misplaced[place])


def _repair_label(
    cohort: Cohort, repair: Repair, own: Mapping[str, Gate], suspects: Collection[tuple[str, str]]
) -> Repair:
    sample, gate = repair.sample, repair.gate
    suspected = {name for name, population in suspects if population == gate}
    others = [name for name in cohort.references if name != sample]
    others = [name for name in others if name not in suspected] or others
    rows, weights, chances, references = expected_labels(cohort, sample, others)
    listed = {n: c for n, c in chances.items() if n in own and is_listed(own[n])}
    repair = replace(repair, references=references)
    spread = np.zeros(len(preview_members(cohort, sample, None)))
    spread[rows] = weights
    if swap := _swap(cohort, repair, own, listed, spread):
        return swap
    events = relabelled(cohort, sample, gate, others)
    if not events:
        return replace(repair, text=f"{_NOTHING}: {references[0]} would label these events alike.")
    if gate not in own:
        text = f"Label its events as in {references[0]}."
        return replace(repair, kind="missing", text=text, events=events)
    text = f"Relabel the events that {references[0]} would label otherwise."
    return replace(repair, kind="move", text=text, events=events)


def _alike(one: Region, other: Region) -> bool:
    return bool(np.allclose(outline_vertices(one), outline_vertices(other), rtol=0, atol=1e-7))


def _f1(weights: Floats, inside: Bools, chances: Floats | Bools) -> float:
    return float(f1((weights * inside) @ chances, weights @ inside, weights @ chances))
