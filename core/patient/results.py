"""All that one patient's report says. It takes passes over that sample, and over no new one."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ..adapt import Overlay, Sources, chosen_template, samples_to_adapt
from ..attention import cohort_notes, scaling_notes
from ..cleaning import in_seconds, run_check, run_notes, stretch_states, stretches_table
from ..cohort import ACCEPTED, ALL_EVENTS, Cohort, Proposal, cached
from ..editing import SampleGates
from ..errors import CannotAnswer, InputError
from ..notes import by_kind, counted, listing
from ..presence import presence_table
from ..quantify import unlike_notes
from ..reference import reference_state
from ..review import findings, verdicts
from ..store.decisions import SIGN_OFF, VERDICT, Decision
from .ranges import ALL, FEWEST_FOR_A_RANGE, FEWEST_TO_MARK, Peers, gate_range, patients, peers
from .standing import SignOff, moment, sign_offs, signature, usual_group

_RARE = 0.01  # of the sample's events
_COLUMNS = {
    **{"population": object, "count": "Int64", "percent": float, "percent_of": object},
    **{"low": float, "high": float, "median": float, "patients": int, "range": object},
    **{"outside": object, "origin": object, "confidence": float, "flag": object},
    **dict.fromkeys(("verdict", "author", "time", "note", "path"), object),
}


@dataclass(frozen=True)
class _Reading:
    """What the references and the history say of a sample. A sign-off keeps it, as JSON.

    ``gates`` and ``rare`` are rows of `Findings`' tables. NaN is kept as null.
    """

    gates: list[dict[str, Any]]
    remarks: list[str]
    rare: list[dict[str, Any]]
    untested: str
    notes: list[str]


@dataclass(frozen=True)
class Findings:
    """One sample, as ``cohort`` has it: with proposed gates, if it has none of its own.

    Attributes
    ----------
    signed
        Its last sign-off, which may be withdrawn.
    gates
        The table of `Study.patient`, and each gate's ``path``. Its notes say what the ranges are.
    rare, untested
        The rows of `presence_table` for the rare populations; and why some or all have none.
    run, notes
        The run's quality in words, and what else a reader must know of this sample.
    """

    cohort: Cohort
    sample: str
    signed: SignOff | None
    gates: pd.DataFrame
    rare: pd.DataFrame
    untested: str
    run: str
    notes: Sequence[str]


def patient_table(cohort: Cohort, sample: str, against: str = "") -> pd.DataFrame:
    """See `Study.patient`."""
    group = usual_group(cohort, sample, against)
    if kept := _signed(cohort, sample, group):
        table = _table(kept.gates, [*kept.remarks, str(sign_offs(cohort)[sample])])
    else:
        rows, remarks = _gates(cohort, sample, group)
        table = _table(rows, remarks + _unsaved(cohort, sample))
    return table.drop(columns="path")


def findings_of(cohort: Cohort, sample: str, against: str = "") -> Findings:
    group, signed = usual_group(cohort, sample, against), sign_offs(cohort).get(sample)
    if kept := _signed(cohort, sample, group):
        read, unsaved = cohort, []
    else:
        kept, unsaved = _reading(cohort, sample, group), _unsaved(cohort, sample)
        read = _proposed(cohort, sample).after
    if signed and not signed.withdrawn and signed.against != group:
        signed = replace(signed, withdrawn=f"it is for the report against {signed.against}")
    tables = _table(kept.gates, kept.remarks + unsaved), pd.DataFrame(kept.rare)
    return Findings(read, sample, signed, *tables, kept.untested, _run(cohort, sample), kept.notes)


def sign_off(cohort: Cohort, sample: str, against: str = "", *, withdraw: bool = False) -> Proposal:
    """Sign a sample's report, with its proposed gates if it has no others; or take that back."""
    group, signed = usual_group(cohort, sample, against), sign_offs(cohort).get(sample)
    if withdraw:
        if not signed or signed.withdrawn:
            raise InputError(sample, "is not signed off", "There is nothing to withdraw.")
        return Proposal(cohort, [Decision(SIGN_OFF, sample, "", None)])
    if _signed(cohort, sample, group):
        return Proposal(cohort)
    gates, report = _proposed(cohort, sample), msgspec.json.encode(_reading(cohort, sample, group))
    return Proposal(cohort, [*gates.decisions, signature(gates.after, sample, group, report)])


def _signed(cohort: Cohort, sample: str, group: str) -> _Reading | None:
    own = sign_offs(cohort).get(sample)
    stands = own and not own.withdrawn and own.against == group
    return msgspec.json.decode(own.report, type=_Reading) if own and stands else None


@cached
def _proposed(cohort: Cohort, sample: str) -> Proposal:
    """The references' gates, for a sample that has none but the cohort's populations."""
    gated = sample in cohort.gated
    if gated and (cohort.gating.beside_found(sample) or sample not in samples_to_adapt(cohort)):
        return Proposal(cohort)
    sources = Sources(template=chosen_template(cohort))
    if not (proposal := Overlay.of(cohort, sources).proposal([sample])).decisions and not gated:
        raise CannotAnswer(f"{sample} has no gates, and the references' do not fit it. Gate it.")
    return proposal


def _unsaved(cohort: Cohort, sample: str) -> list[str]:
    text = "The gates were proposed for this report, and are not saved."
    return [text] * bool(_proposed(cohort, sample).decisions)


def _reading(cohort: Cohort, sample: str, group: str) -> _Reading:
    read = _proposed(cohort, sample).after
    alone = read.only([sample])
    found = [*cohort_notes(alone), *scaling_notes(alone), *run_notes(cohort, [sample])]
    found += unlike_notes(read, [sample])
    own = (one for one in found if sample in one.subjects)
    notes = by_kind(replace(one, subjects=(), details=()) for one in own if one.level != "info")
    texts = [str(kind.first) for kind in notes]
    return _Reading(*_gates(cohort, sample, group), *_rare(read, sample), texts)


def _gates(cohort: Cohort, sample: str, group: str) -> tuple[list[dict[str, Any]], list[str]]:
    read, among = _proposed(cohort, sample).after, peers(cohort, sample, group)
    flags, said = _flags(read, sample)
    rows = _rows(read, sample, among.patients, flags)
    remarks = [_range_note(cohort, sample, group, among), *said]
    return [dict(zip(_COLUMNS, row, strict=True)) for row in rows], remarks


def _table(rows: list[dict[str, Any]], notes: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    table.attrs["notes"] = notes
    return table


def _flags(cohort: Cohort, sample: str) -> tuple[dict[str, str], list[str]]:
    """Why each flagged gate is so. Automatic gates go by their confidence, which is at hand."""
    try:
        table = findings(cohort if sample in cohort.references else cohort.only([sample]))
    except CannotAnswer as reason:
        return {}, [f"The gates were not checked. {reason}"]
    own = table[(table["sample"] == sample) & table["flagged"]]
    names = map(cohort.index.respell, own["population"])
    return dict(zip(names, own["reason"].replace("", "unlike the references'"), strict=True)), []


def _rows(
    cohort: Cohort, sample: str, among: dict[str, str], flags: dict[str, str]
) -> Iterator[tuple[object, ...]]:
    gates, gating = SampleGates(cohort, sample), cohort.gating
    origins, edits, given = gating.origins(sample), gating.shaping_edits(sample), verdicts(cohort)
    following = {one.path for one in gating.summaries[sample].bounds if one.state == "follows"}
    places = {name: at for at, name in enumerate(cohort.gates)}
    shown = (name for name in cohort.gates if name in gates.shapes or name in flags)
    for gate in sorted(shown, key=lambda name: [places[one] for one in gates.lineage(name)]):
        has = gate in gates.shapes
        whole = gates.whole(gate) if has else gates.parent(gate)
        size = (gates.count(gate), gates.percent(gate)) if has else (None, np.nan)
        usual, verdict = gate_range(cohort, gate, whole, among), given.get((sample, gate))
        standing = verdict.standing if verdict else ""
        who = gating.decided(VERDICT)[sample, gate] if standing else None
        origin = origins.get(gate, "missing")
        if gating.own_path(sample, gate) in following:
            origin = "automatic, " * (origin == "automatic") + "set by its control"
        elif origin == "edited" and gate in edits:
            who = who or edits[gate].decision
        if (sample, gate) in gating.rejected and not standing:
            standing = "within a rejected gate"
        yield (
            *(gate, *size, cohort.index.short[whole] if whole else ALL_EVENTS),
            *(usual.low, usual.high, usual.median, usual.patients, usual.kind, usual.side(size[1])),
            *(origin, gating.confidences(sample).get(gate), flags.get(gate, "")),
            "confirmed" if standing == ACCEPTED else standing,
            *((who.author, moment(who.time)) if who else ("", "")),
            *(verdict.note if verdict else "", gating.own_path(sample, gate)),
        )


def _range_note(cohort: Cohort, sample: str, group: str, among: Peers) -> str:
    size, state = len(set(among.patients.values())), reference_state(cohort)
    having = " and ".join([group] * (group != ALL) + among.alike)
    who = f"the references with {having}" if having else "all references"
    source = f" The reference study is {state}." if state else ""
    if state and state.changes:
        source += f" It has changed from state {state.earlier}, which this study used before."
    if not size:
        return f"There is no range: {who} hold no other patient.{source}"
    text = f"The reference range is the central 95% of {counted(size, 'other patient')}: {who}."
    if size < FEWEST_FOR_A_RANGE:
        text = (
            f"The observed spread is that of {counted(size, 'other patient')}: {who}. Under "
            f"{FEWEST_FOR_A_RANGE} give no reference range"
        )
        chance = f": another patient like them lies outside the spread 2 times in {size + 1}."
        text += chance if size >= FEWEST_TO_MARK else f", and under {FEWEST_TO_MARK} mark nothing."
    if among.averaged:
        text += f" The sheet gives this sample no {listing(among.averaged)}, so all are averaged."
    if not all(map(patients(cohort).get, [sample, *among.patients])):
        text += " Where the sheet names no patient, each sample is taken for another patient."
    return text + source


def _rare(cohort: Cohort, sample: str) -> tuple[list[dict[str, Any]], str]:
    try:
        table = presence_table(cohort, [sample])
    except CannotAnswer as reason:
        return [], str(reason)
    few = _RARE * cohort.gating.summaries[sample].n_events
    rare = table[table["gate_count"].fillna(table["events"]).astype(float) < few]
    counts, short = cohort.gating.counts(sample), cohort.index.short
    rows = json.loads(
        rare.assign(population=rare["population"].map(short)).to_json(orient="records")
    )
    others = [
        short[gate] for gate, n in counts.items() if n < few and gate not in cohort.populations
    ]
    if others:
        return (
            rows,
            f"Rare too, but none of the study's populations, and not tested: {listing(others)}.",
        )
    return rows, f"No population is under {_RARE:.0%} of the events." * (not rows)


def _run(cohort: Cohort, sample: str) -> str:
    recorded = cohort.data.samples[sample].source.n_events
    text = f"{counted(recorded, 'event')} were recorded"
    try:
        run = run_check(cohort, sample)
    except CannotAnswer:
        return f"{text}."  # Its note says why.
    if in_seconds(cohort, sample) and (seconds := run.time_of(recorded) - run.time_of(0)) > 0:
        text += f" in {seconds:,.0f} s, at {recorded / seconds:,.0f} a second"
    table = stretches_table(cohort, [sample])
    fates = {
        "removed": "removed",
        "kept": "kept by choice",
        "proposed": "still counted, since nobody has decided",
    }
    faults = table["reason"].map(lambda reason: reason.partition(":")[0].lower())
    parts = [
        f"{own['percent'].sum():.3g}% of them are unsteady ({listing(faults[own.index].unique())}),"
        f" and {fates[str(state)]}"
        for state, own in table.groupby(stretch_states(table))
    ]
    steady = "The run was steady" if run.in_order else "The run's steadiness could not be checked"
    return f"{text}. {'; '.join(parts) or steady}."
