"""The tables of ``apply`` and ``repair``."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..errors import CannotAnswer, InputError
from ..lookup import not_found, resolve
from ..notes import listing
from ..review import findings, flagged_gates
from .proposals import (
    STAGE,
    calibration,
    gates_proposal,
    propose_gates,
    samples_to_adapt,
    skipped_gates,
)
from .repairs import Repair, repairs_proposal, suggest_repair
from .templates import Sources, open_template

_APPLY = ["sample", "population", "count", "percent_of_parent", "confidence", "reference"]
_REPAIR = ["sample", "population", "count", "proposed_count", "score", "proposed_score"]


def apply_table(
    whole: Cohort, hide: Sequence[str], sources: Sources, *, method: str, accept: bool
) -> pd.DataFrame:
    """One row for each proposed gate of the samples without gates, and of the hidden ones."""
    hidden = whole.gating.find_samples(hide, "`hide`")
    cohort = whole.hiding(hidden)
    samples = samples_to_adapt(cohort)
    if not samples:
        raise CannotAnswer(
            "Every sample has gates already. Add samples without gates, or hide the gates of some "
            "with `hide`."
        )
    notes = list(open_template(cohort, sources).notes)
    propose = partial(propose_gates, cohort, sources=sources, method=method)
    found = cohort.results.for_each(samples, propose, stage=STAGE)
    left_out: dict[str, list[str]] = {}
    for sample in samples:
        for text in skipped_gates(cohort, sample, sources, method=method):
            left_out.setdefault(text.replace(sample, "the sample"), []).append(sample)
    skipped = [f"{listing(names)}: {text}" for text, names in left_out.items()]
    proposals = [one for own in found.values() for one in own.values()]
    if skipped and (not proposals or cohort.data.snapshot.request.strict):
        remedy = "Name the markers alike in the settings' aliases, or choose other references."
        raise InputError(cohort.data.folder, skipped[0], remedy)
    if not calibration(cohort, sources, method=method).trials:
        notes.append("With one reference the confidence cannot be checked on this study's samples.")
    if accept:
        (proposal := gates_proposal(whole, proposals, replacing=hidden)).accept()
        changed = sum((one.value or {})["action"] == "set" for one in proposal.decisions)
        notes.append(
            f"Accepted {changed} gates, marked as automatic. The Gates page can undo that."
        )
        notes += map(str, proposal.notes)
    rows = [
        (
            *(one.sample, one.gate, one.count),
            100 * one.count / one.parent_count if one.parent_count else np.nan,
            *(one.confidence, one.references[0], ", ".join(one.references[1:]), one.note),
        )
        for one in proposals
    ]
    table = pd.DataFrame(rows, columns=[*_APPLY, "other_references", "note"])
    table.attrs["notes"] = [*notes, *skipped]
    return table


def repair_table(
    cohort: Cohort, samples: Sequence[str], populations: Sequence[str], *, accept: bool
) -> pd.DataFrame:
    """One row for each flagged gate, or each gate named, with the repair that is proposed."""
    try:
        scores = _scores(cohort)
    except CannotAnswer:
        if not samples and not populations:
            raise
        scores = {}
    wanted = _wanted(cohort, samples, populations)
    repairs, rows = list[Repair](), []
    for done, (sample, gate) in enumerate(wanted):
        cohort.results.report("Looking for repairs", sample, done / len(wanted))
        earlier = [one for one in repairs if one.sample == sample]
        repair = next((one for one in earlier if gate in one.changed), None)
        if repair is None:
            repair = _unless_it_clashes(suggest_repair(cohort, sample, gate), earlier)
            repairs += [repair] if repair.changed else []
        else:
            text = f"It changes with {cohort.index.short[repair.gate]}."
            repair = replace(repair, gate=gate, text=text)
        rows.append(repair)
    # Counts and scores are those with all the sample's repairs made, as accepting leaves them.
    proposal, lines = repairs_proposal(cohort, repairs), []
    rescored = _scores(proposal.after) if repairs and scores else scores
    for one in rows:
        key, new = (one.sample, one.gate), rescored if one.sample in proposal.samples else scores
        counts = (c.gating.counts(one.sample).get(one.gate, 0) for c in (cohort, proposal.after))
        told = one.kind, next(iter(one.references), ""), one.text
        lines.append((*key, *counts, scores.get(key, np.nan), new.get(key, np.nan), *told))
    table = pd.DataFrame(lines, columns=[*_REPAIR, "repair", "reference", "note"])
    table.attrs["notes"] = [] if rows else ["No gate is flagged, so there is nothing to repair."]
    if accept:
        proposal.accept()
        changed = len(proposal.decisions)
        table.attrs["notes"].append(f"Changed {changed} gates. The Gates page can undo that.")
    return table


def _scores(cohort: Cohort) -> dict[tuple[str, str], float]:
    return {(row.sample, row.population): row.score for row in findings(cohort).itertuples()}


def _wanted(
    cohort: Cohort, samples: Sequence[str], populations: Sequence[str]
) -> list[tuple[str, str]]:
    """The gates to repair, parents before their children."""
    names = cohort.gating.find_samples(samples, "`sample`")
    gates, unknown = resolve(populations, cohort.index.find)
    if unknown:
        raise not_found("`population`", "gate", unknown[0], cohort.gates)
    if ungated := [name for name in names if name not in cohort.gated]:
        raise InputError("`sample`", f"{ungated[0]} has no gates", "Have gates proposed for it.")
    flagged = flagged_gates(cohort)
    return [
        (sample, gate)
        for sample in names or cohort.gated
        for gate in cohort.gates
        if (gate in gates if gates else (sample, gate) in flagged)
        or (names and not gates and gate in cohort.index.columns[sample])
    ]


def _unless_it_clashes(repair: Repair, earlier: Sequence[Repair]) -> Repair:
    """Two repairs are worked out apart, so they cannot both change one gate."""
    if not any(one.changed & repair.changed for one in earlier):
        return repair
    text = "It depends on a neighbour that is repaired here. Ask again once that is accepted."
    return Repair(repair.sample, repair.gate, "none", text, repair.count, repair.count)
