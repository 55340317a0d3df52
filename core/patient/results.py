"""All that one patient's report says. It takes passes over that sample, and over no new one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..adapt import Overlay, Sources, chosen_template
from ..attention import cohort_notes, scaling_notes
from ..cleaning import in_seconds, run_check, run_notes, stretch_states, stretches_table
from ..cohort import ACCEPTED, ALL_EVENTS, Cohort, Proposal, cached
from ..editing import SampleGates
from ..errors import CannotAnswer, InputError
from ..notes import Note, counted, listing, merged
from ..presence import presence_table
from ..quantify import unlike_notes
from ..reference import reference_state
from ..review import findings, verdicts
from ..store.decisions import SIGN_OFF, VERDICT, Decision
from .ranges import ALL, FEWEST_FOR_A_RANGE, FEWEST_TO_MARK, gate_range, patients, peers
from .standing import SignOff, moment, sign_offs, signature, usual_group

_RARE = 0.01  # of the sample's events
_COLUMNS = {
    **{"population": object, "count": "Int64", "percent": float, "percent_of": object},
    **{"low": float, "high": float, "median": float, "patients": int, "range": object},
    **{"outside": object, "origin": object, "confidence": float, "flag": object},
    **dict.fromkeys(("verdict", "author", "time", "note"), object),
}


@dataclass(frozen=True)
class Findings:
    """One sample, as ``cohort`` has it: with proposed gates, if it has none of its own.

    Attributes
    ----------
    signed
        Its last sign-off, which may be withdrawn.
    gates
        The table of `Study.patient`. Its notes say what the ranges are.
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
    notes: Sequence[Note]


def patient_table(cohort: Cohort, sample: str, against: str = "") -> pd.DataFrame:
    """See `Study.patient`."""
    group = usual_group(cohort, sample, against)
    read = _as_read(cohort, sample, group)
    among = peers(cohort, sample, group, read.joint.references)
    flags, said = _flags(read, sample)
    table = pd.DataFrame(_rows(read, sample, among, flags), columns=list(_COLUMNS)).astype(_COLUMNS)
    table.attrs["notes"] = [_range_note(cohort, sample, group, among), *said]
    if sample not in cohort.gated:
        table.attrs["notes"].append("The gates were proposed for this report, and are not saved.")
    return table


def findings_of(cohort: Cohort, sample: str, against: str = "") -> Findings:
    group = usual_group(cohort, sample, against)
    read, signed = _as_read(cohort, sample, group), sign_offs(cohort).get(sample)
    if signed and not signed.withdrawn and signed.against != group:
        signed = replace(signed, withdrawn=f"it is for the report against {signed.against}")
    alone = read.only([sample])
    found = [*cohort_notes(alone), *scaling_notes(alone), *run_notes(cohort, [sample])]
    found += unlike_notes(read, [sample])
    own = (one for one in found if sample in one.subjects)
    notes = [replace(one, subjects=(), details=()) for one in own if one.level != "info"]
    table = patient_table(cohort, sample, against)
    return Findings(
        read, sample, signed, table, *_rare(read, sample), _run(cohort, sample), merged(notes)
    )


def sign_off(cohort: Cohort, sample: str, against: str = "", *, withdraw: bool = False) -> Proposal:
    """Sign a sample's report, with its proposed gates if it has no others; or take that back."""
    group, signed = usual_group(cohort, sample, against), sign_offs(cohort).get(sample)
    stands = signed is not None and not signed.withdrawn
    if withdraw:
        if not stands:
            raise InputError(sample, "is not signed off", "There is nothing to withdraw.")
        return Proposal(cohort, [Decision(SIGN_OFF, sample, "", None)])
    if signed and stands and signed.against == group:
        return Proposal(cohort)
    gates = _proposed(cohort, sample)
    return Proposal(cohort, [*gates.decisions, signature(gates.after, sample, group)])


@cached
def _proposed(cohort: Cohort, sample: str) -> Proposal:
    if sample in cohort.gated:
        return Proposal(cohort)
    sources = Sources(template=chosen_template(cohort))
    if not (proposal := Overlay.of(cohort, sources).proposal([sample])).decisions:
        raise CannotAnswer(f"{sample} has no gates, and the references' do not fit it. Gate it.")
    return proposal


@cached
def _as_read(cohort: Cohort, sample: str, group: str) -> Cohort:
    """A signed report goes on being read against the references that it was signed with."""
    signed = sign_offs(cohort).get(sample)
    stands = signed and not signed.withdrawn and signed.against == group
    if signed and stands and not {sample, *signed.references} >= set(cohort.references):
        return cohort.only([sample, *signed.references])
    return _proposed(cohort, sample).after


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
    for gate in (name for name in cohort.gates if name in gates.shapes or name in flags):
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
            verdict.note if verdict else "",
        )


def _range_note(cohort: Cohort, sample: str, group: str, among: dict[str, str]) -> str:
    size, state = len(set(among.values())), reference_state(cohort)
    who = "all references" if group == ALL else f"the references with {group}"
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
    if not all(map(patients(cohort).get, [sample, *among])):
        text += " Where the sheet names no patient, each sample is taken for another patient."
    return text + source


def _rare(cohort: Cohort, sample: str) -> tuple[pd.DataFrame, str]:
    try:
        table = presence_table(cohort, [sample])
    except CannotAnswer as reason:
        return pd.DataFrame(), str(reason)
    few = _RARE * cohort.gating.summaries[sample].n_events
    rows = table[table[["events", "gate_count"]].astype(float).min(axis=1) < few]
    counts, short = cohort.gating.counts(sample), cohort.index.short
    others = [
        short[gate] for gate, n in counts.items() if n < few and gate not in cohort.populations
    ]
    if others:
        return (
            rows,
            f"Rare too, but none of the study's populations, and not tested: {listing(others)}.",
        )
    return rows, f"No population is under {_RARE:.0%} of the events." * rows.empty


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
