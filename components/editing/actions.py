"""What the Gates page saves. Each press names its sample and gate, and is one step."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...core.cohort import Cohort, Proposal
from ...core.editing import (
    GatePlot,
    as_in_workspace,
    combine,
    conflicts,
    copy_gate,
    count_if_quick,
    delete,
    draw,
    moving_together,
    redraw,
    rename,
    reparent,
    reshape,
    resolve,
    restore,
    restore_gate,
    swap,
)
from ...core.errors import CannotAnswer
from ...core.history import Step
from ...core.notes import Note
from ...core.review import confirmations
from ..adapt.proposals import ADAPTING, overlay, sample_gates
from ..changes import Edit, saving
from ..page import Action, View
from ..selection import OWN_PLOT
from .selection import ALL_EVENTS, open_plot
from .shapes import drawn_shape, moved_shape


def _correcting(decide: Callable[[Cohort, dict[str, Any]], Edit]) -> Action:
    """As `saving`, for a change to what the editor shows, which may be only proposed.

    The sample's proposals are then accepted in the same step, since its gates build on each other.
    """

    def with_proposals(cohort: Cohort, asked: dict[str, Any]) -> Edit:
        view, sample = View(asked["view"]), asked["sample"]
        found = overlay(cohort, view)
        shown = found and sample_gates(cohort, view, sample).proposed
        accepted = found.proposal([sample]) if found and shown else Proposal(cohort)
        count_if_quick(accepted.after, accepted.samples)
        saved = {key: value for key, value in view.items() if key not in ADAPTING}
        edit = decide(accepted.after, {**asked, "view": saved})
        notes = [*edit.change.notes]
        if accepted.decisions and sample not in cohort.gated:
            notes.append(Note("info", "Its other gates are saved as automatic."))
        both = [*accepted.decisions, *edit.change.decisions]
        return Edit(Proposal(cohort, both, notes=notes), edit.view)

    return saving(with_proposals)


def _samples(cohort: Cohort, asked: dict[str, Any]) -> list[str]:
    """``samples`` is ``all`` or a list; without it, the change is for the open sample."""
    names = asked.get("samples") or [asked["sample"]]
    return [sample for sample in cohort.samples if names == "all" or sample in names]


def _gate(cohort: Cohort, gate: str) -> str:
    if gate not in cohort.index.paths:
        raise CannotAnswer(f"There is no longer a gate {gate}, so nothing was saved.")
    return gate


def _plot(cohort: Cohort, asked: dict[str, Any]) -> GatePlot:
    """The plot on which something was drawn, if it still has the scales that it had then."""
    plot = open_plot(cohort, View(asked["view"]))
    if (plot.scales_key, plot.parent or ALL_EVENTS) != (asked["scales"], asked["parent"]):
        raise CannotAnswer("The plot has changed since you drew on it, so nothing was saved.")
    return plot


def _move(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    plot = _plot(cohort, asked)
    if lost := asked["shapes"].keys() - plot.drawn.keys():
        raise CannotAnswer(f"{min(lost)} is no longer on this plot, so nothing was saved.")
    shapes = {g: moved_shape(new, plot.drawn[g], plot.axes) for g, new in asked["shapes"].items()}
    return Edit(reshape(cohort, plot.gates.sample, shapes, [plot.gates.sample]))


def _draw(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    """``use`` says what the shapes become: ``new`` gates, the ``gate`` itself, or a part of it."""
    plot = _plot(cohort, asked)
    sample, samples = plot.gates.sample, _samples(cohort, asked)
    shapes = {
        name: as_in_workspace(cohort, sample, drawn_shape(drawn, plot.axes))
        for name, drawn in asked["shapes"]
    }
    first, samples = next(iter(shapes.values())), list(dict.fromkeys([sample, *samples]))
    if asked["use"] == "new":
        change = draw(cohort, sample, plot.parent, shapes, samples)
        made = [d for d in change.decisions if d.sample == sample][-len(shapes)]
        name = (made.value or {})["path"][-1]
        gate = "/".join(filter(None, [plot.parent, name]))
        return Edit(change, {**OWN_PLOT, "sample": sample, "gate": gate})
    gate = _gate(cohort, asked["gate"])
    if asked["use"] == "gate":
        return Edit(reshape(cohort, sample, {gate: first}, samples, how="redrawn"), OWN_PLOT)
    return Edit(redraw(cohort, sample, gate, first, keep=asked["use"] == "inside"))


def _apply(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    gate, samples = _gate(cohort, asked["gate"]), _samples(cohort, asked)
    return Edit(copy_gate(cohort, asked["sample"], gate, samples, below=bool(asked.get("below"))))


def _rename(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    gate = _gate(cohort, asked["gate"])
    change = rename(cohort, gate, asked["name"], _samples(cohort, asked))
    return Edit(change, _following(change, asked))


def _parent(cohort: Cohort, asked: dict[str, Any]) -> str | None:
    return None if asked["parent"] == ALL_EVENTS else _gate(cohort, asked["parent"])


def _reparent(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    gate, parent = _gate(cohort, asked["gate"]), _parent(cohort, asked)
    change = reparent(cohort, gate, parent, _samples(cohort, asked))
    return Edit(change, _following(change, asked))


def _combine(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    operands, parent = [_gate(cohort, gate) for gate in asked["operands"]], _parent(cohort, asked)
    name, samples = asked.get("name", ""), _samples(cohort, asked)
    change = combine(cohort, asked["how"], operands, parent, name, samples)
    return Edit(change, {**OWN_PLOT, "gate": change.decisions[0].population})


def _following(change: Proposal, asked: dict[str, Any]) -> dict[str, str | None]:
    """The view in which the gate stays selected, under the name that the change gives it."""
    return {**OWN_PLOT, "gate": Step(change.decisions).follow(asked["sample"], asked["gate"])}


def _swap(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    gate, other = _gate(cohort, asked["gate"]), _gate(cohort, asked["other"])
    return Edit(swap(cohort, gate, other, _samples(cohort, asked)))


def _delete(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    gate = _gate(cohort, asked["gate"])
    change = replace(delete(cohort, gate, _samples(cohort, asked)), notes=())  # The form said it.
    return Edit(change, {**OWN_PLOT, "gate": cohort.index.parents[gate]})


def _restore(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    change = restore(cohort, _gate(cohort, asked["gate"]), _samples(cohort, asked))
    view = _following(change, asked)
    return Edit(change, view if view["gate"] != asked["gate"] else {})


def _confirm(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    """Without a ``gate``, all of the sample's gates."""
    sample, own = asked["sample"], cohort.gating.counts(asked["sample"])
    gates = moving_together(cohort, sample, asked["gate"]) if asked["gate"] in own else []
    if not (decisions := confirmations(cohort, sample, gates if asked["gate"] else list(own))):
        raise CannotAnswer("There is nothing left to confirm here.")
    return Edit(Proposal(cohort, decisions))


def _bring_back(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    decision = restore_gate(asked["sample"], tuple(asked["path"]))
    return Edit(Proposal(cohort, [decision]), {**OWN_PLOT, "gate": decision.population})


def _resolve(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    open_ones = [one for one in conflicts(cohort) if [one.sample, one.gate] in asked["gates"]]
    if not open_ones:
        raise CannotAnswer("This has been settled already.")
    return Edit(Proposal(cohort, [resolve(cohort, one, keep=asked["keep"]) for one in open_ones]))


ACTIONS = {
    "move": _correcting(_move),
    "draw": _correcting(_draw),
    "apply": _correcting(_apply),
    "rename": _correcting(_rename),
    "reparent": _correcting(_reparent),
    "combine": _correcting(_combine),
    "swap": _correcting(_swap),
    "delete": _correcting(_delete),
    "confirm": _correcting(_confirm),
    "restore": saving(_restore),
    "bring-back": saving(_bring_back),
    "resolve": saving(_resolve),
}
