"""Changes to how gates build on each other: another parent, Boolean gates, and deleting."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product

from ..cohort import Cohort, Proposal
from ..counts import holds
from ..cytometry.gates import refuse_too_many
from ..cytometry.shapes import AllOf, AnyOf, GatePath, Listed, Member, Not, Shape, parts, with_parts
from ..errors import CannotAnswer, InputError
from ..notes import Note, counted, listing
from ..store.decisions import Decision
from . import decisions as editing
from .changes import holders, in_each, moving_together
from .plots import SampleGates
from .trial import gate_events

BOOLEAN = ("all_of", "any_of", "none_of", "combinations")
MOST_COMBINED = 7
"""Seven gates have 128 combinations."""
_MARKER = re.compile(r"(\w+(?:-\d\w*)?) ?\+?")  # as IL-2 or IFNg+, but not CD4+ CD8+


def reparent(cohort: Cohort, gate: str, parent: str | None, samples: Sequence[str]) -> Proposal:
    """Move a gate, with its quadrant and all below it, into ``parent``; with None, to the top."""
    short = cohort.index.short

    def decide(sample: str) -> list[Decision]:
        gates = SampleGates(cohort, sample)
        if parent and parent not in gates.shapes:
            raise CannotAnswer(f"{sample} has no gate {short[parent]}.")
        if cohort.index.own_parents(sample)[gate] == parent:
            return []
        together = sorted(moving_together(cohort, sample, gate), key=lambda one: one == gate)
        if parent and parent in built_on(gates, together):
            raise CannotAnswer(f"{short[parent]} depends on {short[gate]}, so cannot hold it.")
        moves = [editing.reparent_gate(cohort, sample, one, parent) for one in together]
        return [*(_trimmed_lists(gates, together, parent) if parent else ()), *moves]

    return in_each(cohort, holders(cohort, gate, samples), decide)


def combine(
    cohort: Cohort,
    how: str,
    operands: Sequence[str],
    parent: str | None,
    name: str,
    samples: Sequence[str],
) -> Proposal:
    """Make Boolean gates in ``parent``, which follow the gates that they are built on.

    ``how`` is ``all_of``, ``any_of`` or ``none_of`` for one gate called ``name``; or
    ``combinations``, for a gate of each way to be in some of the ``operands`` and not in the rest.
    """
    operands, least = list(dict.fromkeys(operands)), 1 if how == "none_of" else 2
    if len(operands) < least:
        raise InputError("The Boolean gate", "has too few gates", f"Choose at least {least}.")
    if how == "combinations" and len(operands) > MOST_COMBINED:
        cause = f"{len(operands)} gates have {2 ** len(operands):,}"
        raise InputError("Combinations", cause, f"Choose at most {MOST_COMBINED} gates.")
    shapes = _boolean_shapes(cohort, how, operands, name)
    refuse_too_many(len(cohort.gates) + len(shapes), "The study", "it would have")

    def decide(sample: str) -> list[Decision]:
        needed = filter(None, [*operands, parent])
        if lacking := [gate for gate in needed if gate not in cohort.index.columns[sample]]:
            raise CannotAnswer(f"{sample} has no gate {cohort.index.short[lacking[0]]}.")
        above = cohort.gating.own_path(sample, parent) if parent else ()
        own: dict[Shape, Shape] = {
            Member(cohort.index.paths[gate]): Member(cohort.gating.own_path(sample, gate))
            for gate in operands
        }
        return [
            editing.draw_gate(
                cohort, sample, (*above, title), with_parts(shape, own.__getitem__), how="combined"
            )
            for title, shape in shapes.items()
        ]

    return in_each(cohort, samples, decide)


def common_parent(cohort: Cohort, gates: Sequence[str]) -> str | None:
    """The lowest gate that all of these lie below."""
    shared = [one for one in cohort.gates if all(cohort.index.is_within(g, one) for g in gates)]
    return shared[-1] if shared else None


def delete(cohort: Cohort, gate: str, samples: Sequence[str]) -> Proposal:
    """Remove a gate and all that is `built_on` it."""
    gone = Removal.of((SampleGates(cohort, sample) for sample in samples), gate)

    def decide(sample: str) -> list[Decision]:
        gates = SampleGates(cohort, sample)
        found = built_on(gates, [gate])
        tops = [one for one in found[::-1] if one != gate and gates.parent(one) not in found]
        return [
            *(editing.delete_gate(cohort, sample, one, how="needed") for one in tops),
            editing.delete_gate(cohort, sample, gate, others=len(gone.below) + len(gone.boolean)),
        ]

    change = in_each(cohort, gone.samples, decide)
    return replace(change, notes=[Note("info", str(gone))] if gone.below or gone.boolean else [])


@dataclass(frozen=True)
class Removal:
    """All that deleting a gate takes away from some samples, by short names."""

    name: str
    samples: list[str]
    below: list[str]
    boolean: list[str]

    @classmethod
    def of(cls, samples: Iterable[SampleGates], gate: str) -> "Removal":
        held, others, name = list[str](), dict[str, bool](), gate
        for gates in (one for one in samples if gate in one.shapes):
            short = gates.cohort.index.short
            held, name = [*held, gates.sample], short[gate]
            top = gates.cohort.gating.own_path(gates.sample, gate)
            for one in built_on(gates, [gate]):
                if one != gate:
                    path = gates.cohort.gating.own_path(gates.sample, one)
                    others[short[one]] = path[: len(top)] == top
        below, boolean = ([n for n in others if others[n] == side] for side in (True, False))
        return cls(name, held, below, boolean)

    def __str__(self) -> str:
        if not self.samples:
            return "None of these samples has this gate."
        where = self.samples[0] if len(self.samples) == 1 else f"{len(self.samples)} samples"
        kinds = {"below it": self.below, "built on it as Boolean, or below those": self.boolean}
        lists = (
            f" With it, {counted(len(names), 'gate')} {what}: {listing(names, 40)}."
            for what, names in kinds.items()
            if names
        )
        return f"This removes {self.name} from {where}.{''.join(lists)}"


def built_on(gates: SampleGates, tops: Sequence[str]) -> list[str]:
    """These gates, those below them, the Boolean gates that use any of those, and so on."""
    paths = {gate: gates.cohort.gating.own_path(gates.sample, gate) for gate in gates.shapes}
    needs: dict[GatePath, set[GatePath]] = {
        path: {path[:depth] for depth in range(len(path))}
        | {part.path for part in parts(gates.shapes[gate]) if isinstance(part, Member)}
        for gate, path in paths.items()
    }
    found = {paths[gate] for gate in tops}
    while more := {path for path, own in needs.items() if own & found} - found:
        found |= more
    return [gate for gate, path in paths.items() if path in found]


def _trimmed_lists(gates: SampleGates, tops: Sequence[str], parent: str) -> list[Decision]:
    """A list of events does not follow its parent by itself, so it is cut to the new one."""
    cohort, sample, decisions = gates.cohort, gates.sample, []
    for gate, own in cohort.gating.gates_of(sample).items():
        moves = isinstance(own.shape, Listed) and not set(tops).isdisjoint(gates.lineage(gate))
        if moves and not holds(cohort, sample, parent, gate):
            kept = gate_events(cohort, sample, gate) & gate_events(cohort, sample, parent)
            if gate in tops and not kept.any():
                where = cohort.index.short[parent]
                raise CannotAnswer(f"{gates.name(gate)} is a list with no event in {where}.")
            edit = cohort.gating.shaping_edits(sample).get(gate)
            node = {"node": True, "origin": "automatic"} if edit and edit.is_node else {}
            decisions.append(editing.set_events(cohort, sample, gate, kept, how="needed", **node))
    return decisions


def _boolean_shapes(cohort: Cohort, how: str, gates: Sequence[str], name: str) -> dict[str, Shape]:
    members = tuple(Member(cohort.index.paths[gate]) for gate in gates)
    if how != "combinations":
        joined = members[0] if len(members) == 1 else AnyOf(members)
        return {name: {"all_of": AllOf(members), "any_of": joined, "none_of": Not(joined)}[how]}
    names = [member.path[-1] for member in members]
    if len(set(names)) < len(names):
        names = [cohort.index.short[gate].replace("/", " ") for gate in gates]
    markers = [found[1] for found in map(_MARKER.fullmatch, names) if found]
    words, between = [(own, f"not {own}") for own in names], " & "
    if len(set(markers)) == len(names):
        words, between = [(f"{marker}+", f"{marker}-") for marker in markers], " "
    either: list[tuple[Shape, Shape]] = [(member, Not(member)) for member in members]
    sides = product(*either)
    pairs = zip(product(*words), sides, strict=True)
    return {between.join(title): AllOf(shapes) for title, shapes in pairs}
