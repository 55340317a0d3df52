"""One change to the gates, made in one sample or in many, as one step that can be undone."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..cohort import Cohort, Proposal, blocks
from ..cytometry.quadrants import quadrant_of
from ..cytometry.regions import region_test
from ..cytometry.shapes import AllOf, GatePath, Listed, Member, Not, Rectangle, Region, Shape, parts
from ..errors import CannotAnswer, InputError
from ..notes import Note, listing
from ..store.decisions import Decision
from . import decisions as editing
from .axes import carry
from .trial import tried_gates

_QUICK_EVENTS = 500_000  # are gated in about the time of one look at the job's progress


def reshape(
    cohort: Cohort,
    source: str,
    shapes: Mapping[str, Shape],
    samples: Sequence[str],
    *,
    how: str = "moved",
) -> Proposal:
    """Give gates the shapes that were drawn on ``source``, in each of ``samples``.

    A sample that lacks a gate gets it, with those of its ancestors that it also lacks.
    """
    _require_sound(shapes.values())

    def decide(sample: str) -> list[Decision]:
        told: dict[str, Any] = (
            {"how": how} if sample == source else {"how": "copied", "source": source}
        )
        needed = _missing(cohort, source, sample, shapes)
        return [
            editing.set_shape(cohort, sample, gate, carry(cohort, shape, source, sample), **told)
            for gate, shape in {**needed, **shapes}.items()
        ]

    return in_each(cohort, samples, decide)


def copy_gate(
    cohort: Cohort, source: str, gate: str, samples: Sequence[str], *, below: bool = False
) -> Proposal:
    """Give other samples a gate of ``source``, with its quadrant, and on request all below it."""
    gates = cohort.gating.gates_of(source)
    if gate not in gates:
        raise CannotAnswer(f"{source} has no gate {cohort.index.short.get(gate, gate)} to copy.")
    tops = moving_together(cohort, source, gate)
    under = [g for g in gates if below and any(cohort.index.is_within(g, top) for top in tops)]
    shapes = {name: gates[name].shape for name in (*tops, *under)}
    return reshape(cohort, source, shapes, [sample for sample in samples if sample != source])


def draw(
    cohort: Cohort,
    source: str,
    parent: str | None,
    shapes: Mapping[str, Shape],
    samples: Sequence[str],
) -> Proposal:
    """Make new gates under ``parent``; ``shapes`` are keyed by the names that a person typed."""
    _require_sound(shapes.values())

    def decide(sample: str) -> list[Decision]:
        needed = _missing(cohort, source, sample, {}, parent)
        above = cohort.gating.own_path(sample, parent) if parent else ()
        copies = reshape(cohort, source, needed, [sample]).decisions if needed else []
        return [*copies] + [
            editing.draw_gate(
                cohort, sample, (*above, name), carry(cohort, shape, source, sample), how="drawn"
            )
            for name, shape in shapes.items()
        ]

    return in_each(cohort, samples, decide, essential=source)


def redraw(cohort: Cohort, sample: str, gate: str, region: Region, *, keep: bool) -> Proposal:
    """Keep only those of a list's events that lie in a region, or else only those outside it.

    The result is a list again, so that it is exported and compared as the other labels are.
    """
    _require_sound([region])
    gates = cohort.gating.gates_of(sample)
    # A list of events does not follow its parent by itself.
    lists = (name for name, one in gates.items() if isinstance(one.shape, Listed))
    names = [*(name for name in lists if cohort.index.is_within(name, gate)), gate]
    part = region if keep else Not(region)
    cuts = {gates[name].path: AllOf((gates[name].shape, part)) for name in names}
    current, source = tried_gates(cohort, sample, cuts), cohort.data.samples[sample].source
    rows = [[one.path for one in current.bound.gates].index(gates[name].path) for name in names]
    pieces = [current.apply(source.read(*b), b[0])[rows] for b in blocks(0, source.n_events)]
    pairs = zip(names, np.hstack(pieces), strict=True)
    return Proposal(
        cohort, [editing.set_events(cohort, sample, n, m, how="redrawn") for n, m in pairs]
    )


def rename(cohort: Cohort, gate: str, name: str, samples: Sequence[str]) -> Proposal:
    return in_each(
        cohort,
        holders(cohort, gate, samples),
        lambda s: [editing.rename_gate(cohort, s, gate, name)],
    )


def swap(cohort: Cohort, gate: str, other: str, samples: Sequence[str]) -> Proposal:
    return in_each(cohort, samples, lambda sample: editing.swap_gates(cohort, sample, gate, other))


def restore(cohort: Cohort, gate: str, samples: Sequence[str]) -> Proposal:
    """Go back to the imported gate, with its quadrant or the gate that it was swapped with.

    A gate that was made here is removed.
    """

    def decide(sample: str) -> list[Decision]:
        gates = cohort.gating.gates_of(sample)
        together = moving_together(cohort, sample, gate) if gate in gates else [gate]
        together = [*dict.fromkeys([*together, *_swapped_with(cohort, sample, gate)])]
        changed = (name for name in together if is_changed(cohort, sample, name))
        paths = (cohort.gating.own_path(sample, name) for name in changed)
        return [
            editing.restore_gate(sample, path, editing.imported_place(cohort, sample, path))
            for path in paths
        ]

    return in_each(cohort, samples, decide)


def deleted_gates(cohort: Cohort, sample: str) -> list[GatePath]:
    """The tops of the imported branches that were deleted in a sample."""
    current = {gate.imported_path: gate.path for gate in cohort.gating.gate_set(sample).gates}
    current[()] = ()
    gone = (g.path for g in cohort.gating.imported_gates(sample).gates if g.path not in current)
    return [(*current[path[:-1]], path[-1]) for path in gone if path[:-1] in current]


def count_if_quick(cohort: Cohort, samples: Sequence[str]) -> None:
    """Gate changed samples at once if they are small, which is quicker than asking the job."""
    passes = [cohort.gating.first_pass(sample) for sample in samples]
    if sum(one.sample.source.n_events for one in passes) <= _QUICK_EVENTS:
        for one in passes:
            if not one.job.entry.exists():
                one.job.run()


def drop_superseded(cohort: Cohort, samples: Sequence[str]) -> None:
    """After an edit of ``cohort``, delete the first pass that now lies two steps back.

    Each holds a preview, so an afternoon of edits would otherwise take gigabytes. The imported
    gates' pass stays, and so does the one that a single undo goes back to.
    """
    for own in (cohort.data.samples[name] for name in samples):
        steps = [edit.decision.step if edit.decision else 0 for edit in own.edits]
        if earlier := own.edits[: steps.index(steps[-1])] if steps else ():
            before = replace(cohort.data, samples={own.name: replace(own, edits=earlier)})
            cohort.with_data(before).gating.first_pass(own.name).job.entry.remove()


def is_changed(cohort: Cohort, sample: str, gate: str) -> bool:
    """Whether the gate was moved, drawn, renamed or deleted here."""
    own = cohort.gating.gates_of(sample).get(gate)
    if own is None:
        path = cohort.gating.own_path(sample, gate)
        skipped = any(one.path == path for one in cohort.gating.gate_set(sample).gates)
        return not skipped and editing.imported_gate(cohort, sample, path) is not None
    return own.origin != "imported" or (own.imported_path or ())[-1:] != own.path[-1:]


def moving_together(cohort: Cohort, sample: str, gate: str) -> list[str]:
    """The parts of a gate's quadrant, or the gate alone."""
    gates = cohort.gating.gates_of(sample)
    siblings = {n: g.shape for n, g in gates.items() if g.path[:-1] == gates[gate].path[:-1]}
    return quadrant_of(siblings, gate)


def in_each(
    cohort: Cohort,
    samples: Iterable[str],
    decide: Callable[[str], list[Decision]],
    essential: str = "",
) -> Proposal:
    """A sample that cannot take the change is left, unless it is ``essential`` or none can."""
    decisions, errors = [], dict[str, CannotAnswer | InputError]()
    for sample in samples:
        try:
            decisions += decide(sample)
        except (CannotAnswer, InputError) as error:
            errors[sample] = error
    if essential in errors or (errors and not decisions):
        raise errors.get(essential) or next(iter(errors.values()))
    if not decisions:
        raise CannotAnswer("That would change nothing in these samples.")
    why = next(iter(errors.values()), None)
    left = [Note("skipped", f"Not changed: {listing(errors, 4)}. {why}")] if errors else []
    return Proposal(cohort, decisions, notes=left)


def _swapped_with(cohort: Cohort, sample: str, gate: str) -> list[str]:
    steps = {
        name: edit.decision.step
        for name, edit in cohort.gating.shaping_edits(sample).items()
        if edit.decision and (edit.decision.value or {}).get("how") == "swapped"
    }
    return [name for name, step in steps.items() if step == steps.get(gate)]


def holders(cohort: Cohort, gate: str, samples: Iterable[str]) -> list[str]:
    return [sample for sample in samples if gate in cohort.index.columns[sample]]


def _missing(
    cohort: Cohort,
    source: str,
    sample: str,
    shapes: Mapping[str, Shape],
    parent: str | None = None,
) -> dict[str, Shape]:
    """What ``sample`` lacks of ``parent`` and of the gates that ``shapes`` are built on."""
    own = cohort.gating.gates_of(source)
    names, found = {gate.path: name for name, gate in own.items()}, dict[str, Shape]()

    def require(gate: str | None) -> None:
        if gate is None or gate in cohort.index.columns[sample] or gate in {**found, **shapes}:
            return
        if gate not in own:
            raise CannotAnswer(f"{source} has no gate {cohort.index.short[gate]} to draw in.")
        visit(gate, own[gate].shape)
        found[gate] = own[gate].shape

    def visit(gate: str, shape: Shape) -> None:
        if gate not in cohort.index.columns[sample]:
            require(cohort.index.parents.get(gate))
        for part in parts(shape):
            require(names.get(part.path) if isinstance(part, Member) else None)

    require(parent)
    for gate, shape in shapes.items():
        visit(gate, shape)
    return found


def _require_sound(shapes: Iterable[Shape]) -> None:
    for region in (part for shape in shapes for part in parts(shape) if isinstance(part, Region)):
        try:
            region_test(region)
            if isinstance(region, Rectangle) and not np.less(region.low, region.high).all():
                raise ValueError("its lower bound is not below its upper bound")
        except ValueError as error:
            raise InputError("The gate", str(error), "Draw it again.") from None
