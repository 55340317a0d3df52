"""What a reader should know before believing a comparison, and what it could not test."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..cohort import Cohort, batch_columns, cached, named_patients
from ..notes import Note, listing
from ..review import flagged_gates, is_scored
from .answer import SEPARATOR, STAGE, Comparison, comparison, measures_of
from .findings import ABUNDANCE, DISTRIBUTION, LEVEL, MARKER, abundance_findings, marker_findings
from .measures import FEWEST_EVENTS
from .model import PERMUTATIONS, Model, is_confounded
from .question import Question, covariates

MOST_REVIEWED = 100
"""Scoring the gates of more samples takes minutes, so a comparison does not start it."""
# With two patients a group, or two pairs, nothing but an assumption says how patients vary.
_FEW_PATIENTS = 3
_NO_CONTRAST = "cannot be measured: too few patients have it, or it does not vary"
Flags = Mapping[tuple[str, str], str]
_NO_GATE = "too few of the compared patients have the gate. Gate more samples"
_FEW_EVENTS = f"too few patients have {FEWEST_EVENTS} events of it"
_DETECTORS = "too few patients were measured on the same detectors and dyes. Normalise first"
_CONSTANT = "it is the same in every patient"


def compare_table(cohort: Cohort, question: Question) -> pd.DataFrame:
    """One row a test, the clearest first. ``attrs["notes"]`` holds what the user should be told.

    ``attrs["warnings"]`` repeats those notes that put a finding in doubt, and
    ``attrs["not_tested"]`` holds the rows of `untested`.
    """
    found = comparison(cohort, question)
    flags = known_flags(cohort, found)
    table = with_flags(cohort, found, flags or {})
    notes = comparison_notes(cohort, found, table, reviewed=flags is not None)
    table.attrs["notes"] = [str(note) for note in notes]
    table.attrs["warnings"] = [str(note) for note in notes if note.level == "warning"]
    table.attrs["not_tested"] = untested(cohort, found).to_dict("list")
    return table


def known_flags(cohort: Cohort, found: Comparison) -> Flags | None:
    """The flagged gates; None in a large study whose gates have not been scored."""
    if found.populations.are_clusters:
        return {}
    quick = len(cohort.gated) <= MOST_REVIEWED or is_scored(cohort)
    return flagged_gates(cohort) if quick else None


def with_flags(cohort: Cohort, found: Comparison, flags: Flags) -> pd.DataFrame:
    """The table, with the samples whose gate or a gate above it is ``flagged``.

    ``p_without_flagged`` is an abundance's or a marker's p-value with those gates left out.
    """
    populations, design, table = found.populations, found.design, found.table
    marked = np.zeros(populations.counts.shape, bool)
    for sample, flagged in flags:
        if sample in cohort.samples and design.units[row := cohort.samples.index(sample)] >= 0:
            within = [g == flagged or cohort.index.is_within(g, flagged) for g in cohort.gates]
            marked[row] |= within
    marked &= np.isfinite(populations.counts)
    names = {
        name: SEPARATOR.join(np.array(cohort.samples)[own])
        for name, own in zip(populations.names, marked.T, strict=True)
    }

    p_values = _retested(cohort, found, marked) if marked.any() else np.full(len(table), np.nan)
    table = table.assign(flagged=table["population"].map(names), p_without_flagged=p_values)
    holds = table[["gating_marker", "estimated", "flagged"]].astype(bool).to_numpy()
    words = np.array(["gating marker", "estimated", "flagged"])
    return table.assign(remarks=[", ".join(words[own]) for own in holds])


def comparison_notes(
    cohort: Cohort, found: Comparison, table: pd.DataFrame, *, reviewed: bool = True
) -> list[Note]:
    """The warnings, and then what was assumed. ``table`` is that of `with_flags`."""
    warnings = [
        *_confounding(cohort, found),
        *_too_few(found),
        *_flagged(found, table[(table["q_value"] < LEVEL) & (table["flagged"] != "")]),
    ]
    if not reviewed:
        warnings.append(
            "The gates have not been scored, so a finding may rest on a bad gate. Open Review, or "
            "run gatescope check, first."
        )
    left_out = [
        Note("info", f"Left out: {reason}.", tuple(cohort.samples[row] for row in rows))
        for reason, rows in found.design.left_out.items()
    ]
    assumed = (Note("info", text) for text in (*_unit(cohort, found), *found.populations.notes))
    notes = [*(Note("warning", text) for text in warnings), *assumed, *left_out]
    return sorted([*notes, *untested_notes(cohort, found)], key=lambda note: note.level == "info")


@cached(key=lambda _, found: found.key)
def untested(cohort: Cohort, found: Comparison) -> pd.DataFrame:
    """One row for each abundance, marker and distribution that the table lacks, with the reason."""
    design, own = found.design, found.populations
    measures = measures_of(cohort, own, whole=False)
    markers = found.table["marker"].where(found.table["kind"] == MARKER, "")
    tested = set(zip(found.table["kind"], found.table["population"], markers, strict=True))

    def suffices(known: Bools) -> bool:
        return bool(Model.of(design, design.total(known) > 0))

    pairs = found.table.groupby(["kind", "population", markers])[["reference", "compared"]]
    made = {key: set(own.itertuples(index=False)) for key, own in pairs} if design.pairwise else {}

    def find() -> Iterator[tuple[str, str, str, str]]:
        lacking = _DETECTORS if own.are_clusters else _NO_GATE
        for place, name in enumerate(own.names):
            counted = (own.parents[:, place] > 0) & np.isfinite(own.counts[:, place])
            whole_sample = own.are_clusters and place == 0
            if (ABUNDANCE, name, "") not in tested and not whole_sample:
                yield ABUNDANCE, name, "", _CONSTANT if suffices(counted) else lacking
            if found.question.background:  # Only abundances are asked for.
                continue
            gated = np.isfinite(own.counts[:, place]) & (own.errors[:, place] == 0)
            for at, marker in (*enumerate(cohort.markers), (None, "")):
                if (kind := MARKER if marker else DISTRIBUTION, name, marker) in tested:
                    continue
                needs = (
                    (lacking, gated),
                    (_FEW_EVENTS, gated & (own.counts[:, place] >= FEWEST_EVENTS)),
                    (_DETECTORS, measures.described(place, at) > 0),
                )
                unmet = (reason for reason, known in needs if not suffices(known))
                yield kind, name, marker, next(unmet, _CONSTANT)
        for (kind, name, marker), done in made.items():
            if left := [
                f"{b} vs {a}" for a, b in combinations(design.levels, 2) if (a, b) not in done
            ]:
                yield kind, name, marker, f"{listing(left)} {_NO_CONTRAST}"

    return pd.DataFrame(find(), columns=["kind", "population", "marker", "reason"])


def untested_in_brief(cohort: Cohort, found: Comparison) -> pd.DataFrame:
    """The same, with one row for each population and reason, and ``what`` in words."""
    rows, table = [], untested(cohort, found)
    for (name, reason), own in table.groupby(["population", "reason"], sort=False):
        markers = list(filter(None, own["marker"]))
        whole = len(markers) == len(cohort.markers)
        kinds = own["kind"][own["kind"] != MARKER]
        what = ", ".join([*kinds, *(["all markers"] if whole else markers)])
        rows.append((found.populations.titles[name], what, reason))
    return pd.DataFrame(rows, columns=["population", "what", "reason"])


def untested_notes(cohort: Cohort, found: Comparison) -> list[Note]:
    """One note for each reason. Where a difference may hide, it is a warning."""
    notes = []
    for reason, own in untested_in_brief(cohort, found).groupby("reason", sort=False):
        parts = (
            f"{listing(same['population'], 12)} ({what})"
            for what, same in own.groupby("what", sort=False)
        )
        text = f"Not tested: {listing(parts, 5)}, because {reason}."
        notes.append(Note("warning" if reason in (_NO_GATE, _DETECTORS) else "info", text))
    return notes


def _confounding(cohort: Cohort, found: Comparison) -> Iterator[str]:
    design = found.design
    own = {design.by, design.second and design.second.name, *design.patient.split(" and ")}
    others = (one for one in batch_columns(cohort) if one.name not in own)
    if names := [one.name for one in others if is_confounded(design, one)]:
        yield (
            f"{design.by} is confounded with {' and '.join(names)}, so a difference between the "
            "groups may be one between batches."
        )


def _too_few(found: Comparison) -> Iterator[str]:
    design = found.design
    least = len(design) - 1 if design.trend is not None else np.bincount(design.groups).min()
    if least < _FEW_PATIENTS:
        yield (
            f"Too few samples: {design.by} is compared on as few as {least} patients a group. No "
            "test by ranks or permutations could find anything, and these p-values rest wholly "
            "on the assumption that patients vary normally. Take the effects as a description."
        )
    if found.least_q >= LEVEL and not (found.findings["kind"] == DISTRIBUTION).any():
        yield (
            "Too few samples for a finding on a distribution: there are so few ways to shuffle "
            f"the patients that one population alone cannot reach q < {LEVEL}."
        )


def _flagged(found: Comparison, rows: pd.DataFrame) -> Iterator[str]:
    for name, own in rows.groupby("population", sort=False):
        samples = own["flagged"].iloc[0].split(SEPARATOR)
        retested = own[own["kind"] != DISTRIBUTION]
        lost = retested[~(retested["p_without_flagged"] < LEVEL)]
        if len(lost):
            what = listing(_tests(found, lost))
            outcome = f"Without them, these no longer reach p < {LEVEL}: {what}. "
        else:
            what = listing(_tests(found, retested))
            outcome = f"Without them, these keep p < {LEVEL}: {what}. " * bool(what)
        yield (
            f"Findings on {found.populations.titles[str(name)]} rest on flagged gates, in "
            f"{listing(samples)}. {outcome}Mend, accept or reject those gates in Review."
        )


def _tests(found: Comparison, rows: pd.DataFrame) -> Iterator[str]:
    for row in rows.itertuples():
        yield (row.marker or row.kind) + f" ({row.contrast})" * found.design.pairwise


def _unit(cohort: Cohort, found: Comparison) -> Iterator[str]:
    design = found.design
    samples = int((design.units >= 0).sum())
    if not design.patient:
        yield (
            f"Each of the {samples} samples is taken for a patient of its own. If some are "
            "replicates, name their patients in a column called patient."
        )
    else:
        replicates = " Replicates were averaged first." * (samples > len(design))
        counted = f"{samples} samples come from {design.counted()}, told by {design.patient}."
        yield counted + replicates
        named = named_patients(cohort)
        if not found.question.patient and not (named and named.name == design.patient):
            yield (
                f"Samples that share a value of {design.patient} are not taken as independent, "
                "because it is nested within the sheet's groups. If they are, name the column of "
                "patients, or none (`patient`)."
            )
    asked = {one.name for one in covariates(cohort, found.question.adjust)}
    batches = [one.name for one in batch_columns(cohort) if one.name in design.adjusted]
    pair = found.question.pair.casefold()
    if added := [name for name in batches if name not in asked and name.casefold() != pair]:
        yield (
            f"{design.by} goes with {' and '.join(added)}, so the comparison is adjusted for it. "
            "To see it without, adjust for none (`adjust=none`)."
        )
    if design.pairwise:
        yield f"Every two groups of {design.by} are tested on their own, and q allows for them all."
    if design.second:
        yield (
            f"Only the interaction is tested: whether the effect of {design.by} depends on "
            f"{design.second.name}. For the effect itself, adjust for {design.second.name} instead."
        )
    if design.paired_by:
        yield f"Samples are compared within each {design.paired_by}."
    if design.trend is not None:
        from_zero = "tenfold" in design.step and design.levels[0] == "0"
        zero = " A dose of 0 stands one step below the smallest." * from_zero
        yield f"{design.by} is a number, so effects are trends {design.step}.{zero}"


@cached(key=lambda _, found, marked: (found.key, marked), stage=STAGE)
def _retested(cohort: Cohort, found: Comparison, marked: Bools) -> Floats:
    """The table's p-values without the ``marked`` samples' populations; NaN where none is."""
    populations, table, again = found.populations, found.table, {}
    measures = measures_of(cohort, populations, whole=False)
    measures = replace(measures, counts=np.where(marked, np.nan, measures.counts))
    design, seed = found.design, cohort.settings.seed
    for part in design.parts().values():
        asked = measures, part, PERMUTATIONS, seed
        for one in (*abundance_findings(*asked), *marker_findings(*asked)):
            marker = "" if one.kind == ABUNDANCE else cohort.markers[one.markers[0]]
            pair = [design.levels[group] for group in one.effect.groups[:2] if design.pairwise]
            if marked[:, one.population].any():
                again[one.kind, populations.names[one.population], marker, *pair] = (
                    one.effect.p_value
                )
    columns = ["kind", "population", "marker", *["reference", "compared"] * design.pairwise]
    keys = table[columns].itertuples(index=False)
    return np.array([again.get(key, np.nan) for key in keys], float)
