"""Setting a gate's threshold at a percentile of its control, and what that has done."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np
import pandas as pd

from ..cohort import (
    ALL_EVENTS,
    BY_DATE,
    BY_FOLDER,
    Bound,
    Cohort,
    Proposal,
    Rule,
    find_sample,
    group_members,
    rules_in_force,
)
from ..cytometry.controls import STAINING
from ..cytometry.names import path_key
from ..cytometry.shapes import Rectangle, axes_of
from ..editing import (
    SampleGates,
    axis_name,
    axis_unit,
    channel_names,
    delete_gate,
    draw_gate,
    marker_axis,
    moving_together,
    set_shape,
)
from ..errors import CannotAnswer, InputError
from ..lookup import not_found, only
from ..notes import Note, counted, merged
from ..store.decisions import THRESHOLD, Decision
from .beside import study_tubes

USUAL_PERCENTILE = 99.0
_NONE, _MADE = "none", "threshold"
_COLUMNS = {
    **dict.fromkeys(("sample", "population", "marker"), object),
    **{"threshold": float, "count": "Int64", "percent_of_parent": float, "control": object},
    **{"control_events": "Int64", "percentile": float, "within": object, "note": object},
}
_NOT_FOLLOWING = {
    "by hand": "It was changed by hand, and follows its control no more. Set the threshold again.",
    "no side": "It has no straight side on the marker, and so does not follow its control.",
}
_NOT_SET = "It follows a control in the reference study, but not here. Add its tube, or set it."


@dataclass(frozen=True)
class Following:
    """The options of ``gatescope threshold``, as they were typed."""

    population: str
    marker: str = ""
    percentile: float = USUAL_PERCENTILE
    control: str = ""
    by: str = ""
    within: str = ""


class _Rules(Proposal):
    """Rules are on the study, so the cohort is formed anew."""

    @cached_property
    def after(self) -> Cohort:
        snapshot = self.before.data.snapshot
        step = max((one.step for one in snapshot.log()), default=0) + 1
        new = (replace(one, step=step, step_id="proposed", time="later") for one in self.decisions)
        log = [*snapshot.log(), *new]
        return Cohort.of(replace(snapshot, log=lambda: log), self.before.settings)


def threshold_table(
    cohort: Cohort, asked: Following, *, accept: bool, freeing: bool
) -> pd.DataFrame:
    """See `Study.threshold`."""
    if not asked.population:
        if accept or freeing or asked != Following(""):
            raise InputError(
                "`population`", "no gate is named", "Name a gate, or a new one's path."
            )
        table = thresholds_table(cohort)
        table.attrs["notes"] = ["No threshold follows a control."] * table.empty
        return table
    if freeing:
        proposal = release(cohort, cohort.gating.find_gate(asked.population, "`population`"))
    else:
        proposal = set_threshold(cohort, asked)
    table = thresholds_table(proposal.after)
    if accept or freeing:
        proposal.accept()
    table.attrs["notes"] = list(map(str, proposal.notes))
    return table


def set_threshold(cohort: Cohort, asked: Following) -> Proposal:
    """Have a gate's side follow a control, in every sample. A new gate is a range above it."""
    if not 50 <= asked.percentile < 100:
        cause = f"{asked.percentile:g} is not a control's upper end"
        raise InputError("`percentile`", cause, "Give 50 or more and under 100, such as 99.5.")
    gate = cohort.index.find(asked.population)
    marker = _marker(cohort, gate, asked.marker)
    control, by = _control(cohort, asked, marker)
    drawn = [] if gate else list(_new_range(cohort, asked.population, marker))
    path = cohort.index.paths[gate] if gate else tuple((drawn[0].value or {})["path"])
    above = 0
    if asked.within:
        top = asked.within.casefold() in ("/", ALL_EVENTS)
        whole = () if top else cohort.index.paths[cohort.gating.find_gate(asked.within, "`within`")]
        if path_key(path[:-1][: len(whole)]) != path_key(whole):
            raise InputError("`within`", f"{whole[-1]} is not above the gate", "Name one that is.")
        above = len(path) - 1 - len(whole)
    rule = Rule((), marker, "low", asked.percentile, control, by, above)
    if gate:
        rules = list(_sides(cohort, gate, rule))
    else:
        rules = [replace(rule, names=tuple(dict.fromkeys(one.population for one in drawn)))]
    proposal = _proposal(cohort, rules, drawn)
    bounds = [one for _, one in _bounds(proposal.after, rules[0])]
    skipped = sum(one.state == "skipped" for one in bounds)
    serving = f"the same {by}" if by else "whichever sample"
    text = f"{marker} is divided at the percentile {asked.percentile:g} of the {control} tube"
    notes = [Note("info", f"{text}{f' of {serving}' if by else ', which serves every sample'}.")]
    text = f"In {counted(skipped, 'sample')} without a usable control, the gate is not counted."
    return replace(proposal, notes=notes + [Note("skipped", text)] * bool(skipped))


def release(cohort: Cohort, gate: str) -> Proposal:
    """Leave a gate where its controls have put it, with the gates that were set with it."""
    rules = rules_in_force(cohort.data.snapshot)
    steps = {step for rule, step in rules if path_key([gate]) in rule.keys}
    if not (keys := {key for rule, step in rules if step in steps for key in rule.keys}):
        raise CannotAnswer(f"{cohort.index.short[gate]} follows no control.")
    decisions, whole = dict[object, Decision](), cohort.of_all_panels()
    for sample, summary in whole.gating.summaries.items():
        gates = {own.path: (name, own) for name, own in whole.gating.gates_of(sample).items()}
        for one in (one for one in summary.bounds if path_key(one.path) in keys):
            if one.state == "skipped" and _has_no_shape_yet(whole, sample, keys):
                decisions[sample, one.path] = delete_gate(whole, sample, "/".join(one.path))
            elif one.state == "follows" and one.path in gates:
                name, own = gates[one.path]
                decisions[sample, name] = set_shape(
                    whole, sample, name, own.shape, origin=own.origin
                )
    names = dict.fromkeys(rule.names[-1] for rule, step in rules if step in steps)
    freed = [Decision(THRESHOLD, "", name, None) for name in names]
    return _Rules(
        cohort, [*decisions.values(), *freed], notes=[Note("info", "It stays where it is.")]
    )


def thresholds_table(cohort: Cohort) -> pd.DataFrame:
    """One row for each threshold of each gate of each sample."""
    cohort, rows = cohort.of_all_panels(), []
    for sample, summary in cohort.gating.summaries.items():
        gates = SampleGates(cohort, sample)
        names = {cohort.gating.own_path(sample, gate): gate for gate in gates.shapes}
        for one in summary.bounds:
            rule, gate = cohort.data.samples[sample].thresholds[one.threshold], names.get(one.path)
            box, value = gates.shapes.get(gate or ""), one.value
            if one.state == "follows" and isinstance(box, Rectangle):
                value /= axis_unit(cohort, sample, box.axes[one.axis])
            rows.append(
                (
                    *(sample, gate or cohort.index.respell("/".join(one.path)), rule.marker, value),
                    *((gates.count(gate), gates.percent(gate)) if gate else (None, np.nan)),
                    *(rule.tube, one.events or None, rule.percentile),
                    (ALL_EVENTS, *one.path[: -1 - rule.above])[-1],
                    _NOT_FOLLOWING.get(one.state)
                    or f"Not counted: {one.reason}." * bool(one.reason),
                )
            )
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def threshold_notes(cohort: Cohort) -> list[Note]:
    """The gates that are counted, though they do not follow a control as their likes do."""
    rules, notes = rules_in_force(cohort.data.snapshot), []
    theirs = {key for rule, step in rules if step < 0 for key in rule.keys}
    for sample, summary in cohort.of_all_panels().gating.summaries.items():
        said = {path: _NOT_SET for path in summary.paths if theirs and path_key(path) in theirs}
        said |= {one.path: _NOT_FOLLOWING.get(one.state, "") for one in summary.bounds}
        texts = (f"The gate {path[-1]}: {text}" for path, text in said.items() if text)
        notes += [Note("warning", text, (sample,)) for text in texts]
    return merged(notes)


def _has_no_shape_yet(cohort: Cohort, sample: str, keys: set[str]) -> bool:
    """Whether all that a gate has is the open range of `_new_range`."""
    edits = (edit for edit in cohort.data.samples[sample].edits if path_key(edit.path) in keys)
    made = [edit.decision.value or {} for edit in edits if edit.action == "set" and edit.decision]
    return bool(made) and made[-1].get("how") == _MADE


def _proposal(cohort: Cohort, rules: Sequence[Rule], drawn: Sequence[Decision] = ()) -> Proposal:
    """It is refused if no sample can follow the first rule."""
    made = [Decision(THRESHOLD, "", one.names[0], msgspec.to_builtins(one)) for one in rules]
    proposal = _Rules(cohort, [*drawn, *made])
    bounds = dict(_bounds(proposal.after, rules[0]))
    if not any(one.state == "follows" for one in bounds.values()):
        why = next((f" In {s}, {one.reason}." for s, one in bounds.items() if one.reason), "")
        raise CannotAnswer(
            f"No sample can take this threshold.{why} Choose the tubes (`control`), what ties them "
            "to their samples, or a larger gate to take the percentile in (`within`)."
        )
    return proposal


def _bounds(cohort: Cohort, rule: Rule) -> Iterator[tuple[str, Bound]]:
    for sample, summary in cohort.gating.summaries.items():
        for one in summary.bounds:
            marker = cohort.data.samples[sample].thresholds[one.threshold].marker
            if marker == rule.marker and path_key(one.path) in rule.keys:
                yield sample, one


def _boxes(cohort: Cohort, gate: str) -> dict[str, Rectangle]:
    """The gate, in each sample in which it is a range, a rectangle or a part of a quadrant."""
    shapes = {name: SampleGates(cohort, name).shapes.get(gate) for name in cohort.gated}
    return {name: shape for name, shape in shapes.items() if isinstance(shape, Rectangle)}


def _marker(cohort: Cohort, gate: str | None, typed: str) -> str:
    """The marker that was typed, or the gate's only one that has a control."""
    offered = list(dict.fromkeys(m for name in cohort.samples for m in cohort.data.columns(name)))
    if gate:
        own = _boxes(cohort, gate).items()
        drawn = {axis_name(cohort, name, axis) for name, box in own for axis in box.axes}
        if not (offered := [marker for marker in offered if marker in drawn]):
            cause = f"{cohort.index.short[gate]} is no range, rectangle or quadrant on a marker"
            raise InputError("`population`", cause, "Name such a gate, or a new one's path.")
    if typed:
        if marker := cohort.data.panel.find(typed, offered):
            return marker
        raise not_found("`marker`", "marker of the gate" if gate else "marker", typed, offered)
    controlled = {marker for own in study_tubes(cohort).lacking.values() for marker in own}
    if gate and (marker := only(offered) or only(m for m in offered if m in controlled)):
        return marker
    cause = "the gate has several" if gate else "a new gate needs one"
    raise InputError("`marker`", cause, "Name the marker of the threshold.")


def _control(cohort: Cohort, asked: Following, marker: str) -> tuple[str, str]:
    """The tubes, and what ties them to their samples, as a `Rule` holds them."""
    snapshot, tubes = cohort.data.snapshot, study_tubes(cohort)
    kinds = [kind for kind in STAINING if asked.control.casefold() in ("", kind.casefold())]
    if not kinds:
        named = find_sample(asked.control, snapshot.inventory.samples.values())
        kinds = [named or asked.control]
        if not named:
            group_members(snapshot, asked.control, "`control`")
    if not (control := next((kind for kind in kinds if tubes.of(kind, marker)), "")):
        raise CannotAnswer(
            f"No tube is known as the {' or '.join(kinds)} control of {marker}. Name the marker in "
            f"the file's name, as in '{marker} FMO', or choose the tube (`control`)."
        )
    own = tubes.of(control, marker)
    if asked.by.casefold() in ("", _NONE):
        by = "" if asked.by or control in own else tubes.usual_column(own)
        if not (asked.by or by) and len(own) > 1 and control not in STAINING:
            raise CannotAnswer(
                f"Nothing says which sample with {control} belongs to which other. Name the column "
                "that they share, or choose none to pool them all."
            )
        return control, by
    if not any(tubes.values(asked.by)[name] for name in own):
        remedy = f"Add them to the sample sheet, or choose {BY_DATE}, {BY_FOLDER} or {_NONE}."
        raise InputError("`by`", f"the control tubes have no {asked.by}", remedy)
    return control, asked.by.strip()


def _new_range(cohort: Cohort, typed: str, marker: str) -> Iterator[Decision]:
    """An open range in each sample that has the parent. It is confirmed only where that is."""
    above, _, name = typed.strip("/").rpartition("/")
    parent = cohort.gating.find_gate(above, "`population`") if above else None
    own = cohort.data.snapshot.inventory.samples
    holders = [s for s in cohort.gated or cohort.samples if s in own]
    holders = [s for s in holders if not parent or parent in cohort.index.columns[s]]
    if not (holders := [s for s in holders if marker in channel_names(cohort, s)]):
        raise CannotAnswer(f"No sample has both {above or 'gates'} and {marker}.")
    for sample in holders:
        path = (*(cohort.gating.own_path(sample, parent) if parent else ()), name)
        shape = Rectangle((marker_axis(cohort, sample, marker),), (0.0,), (math.inf,))
        waiting = (sample, parent) in cohort.gating.unconfirmed
        origin = (
            "automatic"
            if waiting or (cohort.gated and sample not in cohort.references)
            else "edited"
        )
        yield draw_gate(cohort, sample, path, shape, how=_MADE, origin=origin)


def _sides(cohort: Cohort, gate: str, rule: Rule) -> Iterator[Rule]:
    """The rule for the gate's side, and for each side that a gate beside it has on that line."""

    def named(name: str, side: bool) -> Rule:
        holders = (s for s in cohort.gated if name in cohort.index.columns[s])
        paths = dict.fromkeys([name, *("/".join(cohort.gating.own_path(s, name)) for s in holders)])
        return replace(rule, names=tuple(paths), side="low" if side else "high")

    def ends(sample: str, box: object) -> tuple[float, float] | None:
        if isinstance(box, Rectangle):
            for axis, low, high in zip(box.axes, box.low, box.high, strict=True):
                if axis_name(cohort, sample, axis) == rule.marker:
                    return low, high
        return None

    drawn = {s: own for s, box in _boxes(cohort, gate).items() if (own := ends(s, box))}
    sample, (low, high) = next(iter(drawn.items()))
    is_low = math.isinf(high)
    if math.isinf(low) == is_low and not is_low:  # Of two sides, that nearer to the control moves.
        is_low = _nearer_to_low(cohort, rule, named(gate, side=True).names, drawn)
    yield named(gate, is_low)
    gates, line = SampleGates(cohort, sample), low if is_low else high
    quadrant = moving_together(cohort, sample, gate)
    for name, shape in gates.children(gates.parent(gate)).items():
        beside = name != gate and axes_of(shape) == axes_of(gates.shapes[gate])
        for at, end in enumerate((beside and ends(sample, shape)) or ()):
            if math.isfinite(end) and (name in quadrant or math.isclose(end, line, rel_tol=1e-6)):
                yield named(name, at == 0)


def _nearer_to_low(
    cohort: Cohort, rule: Rule, names: tuple[str, ...], drawn: dict[str, tuple[float, float]]
) -> bool:
    for side in ("low", "high"):
        try:
            tried = replace(rule, names=names, side=side)
            bounds = _bounds(_proposal(cohort, [tried]).after, tried)
        except CannotAnswer:
            continue
        gaps = [b.position - np.mean(drawn[s]) for s, b in bounds if s in drawn and b.events]
        return bool(np.median(gaps) < 0)
    return True
