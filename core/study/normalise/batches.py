"""Each sample's batch, the anchors, and whether the batch can be told from biology."""

import re
from dataclasses import dataclass

import pandas as pd
from scipy.sparse.csgraph import connected_components

from ...compare.columns import Column, is_batch
from ...errors import CannotAnswer, InputError
from ..cohort import Cohort
from ..columns import find_column, patients_of
from ..distances import BY_DATE
from ..lookup import not_found
from ..notes import Note, listing
from ..review.shifts import found_shifts

SHIFTS = "shifts"
"""Stands for the groups of all found shifts in place of a column, and ``shifts:2`` for one."""
REST = "the other samples"
_NOT_GIVEN = "not given"


@dataclass(frozen=True)
class Plan:
    """What is asked for: the batch's column, conditions ``COLUMN=VALUE``, and columns to keep."""

    by: str
    anchors: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()


@dataclass(frozen=True)
class Batches:
    """A plan, worked out for a cohort.

    Attributes
    ----------
    plan
        With the columns spelt as the study spells them.
    table
        The ``batch``, the ``kept`` group and ``anchor`` of each sample that has a batch.
    from_shifts
        Whether the batches are found shifts. `REST` is then the goal.
    """

    plan: Plan
    title: str
    table: pd.DataFrame
    from_shifts: bool
    notes: tuple[Note, ...]


def is_shifts(by: str) -> bool:
    return re.fullmatch(rf"{SHIFTS}?(:\d{{1,4}})?", by.strip().casefold()) is not None


def find_batches(cohort: Cohort, plan: Plan) -> Batches:
    """The batches. Those that cannot be told from the samples' own differences are refused."""
    kept = [find_column(cohort, name, "--keep") for name in plan.keep]
    conditions = dict(_condition(cohort, text) for text in plan.anchors)
    table = pd.DataFrame(index=pd.Index(cohort.samples, name="sample"))
    table["kept"] = [
        ", ".join(filter(None, own)) for own in zip(*(c.values for c in kept), strict=True)
    ] or ""
    table["anchor"] = [all(own) for own in zip(*conditions.values(), strict=True)] or False
    notes: list[Note] = []
    if from_shifts := is_shifts(plan.by) and plan.by not in cohort.sheet:
        number = int(plan.by.partition(":")[2] or 0)
        by = f"{SHIFTS}:{number}" if number else SHIFTS
        title, table["batch"] = _shift_groups(cohort, number=number)
    else:
        column = find_column(cohort, plan.by, "--by")
        by, title, table["batch"] = column.name, column.name, list(column.values)
        if from_shifts := (table["batch"].value_counts() == 1).sum() > len(table) / 2:
            title, table["batch"] = _shift_groups(cohort, column=column)
            text = f"Most samples have a {by} of their own, so the batches are those of {title}."
            notes.append(Note("info", text))
    if unplaced := tuple(table.index[table["batch"] == ""]):
        notes.append(Note("skipped", f"It has no {by}, and is not normalised.", unplaced))
    table = table[table["batch"] != ""]
    if table["batch"].nunique() < 2:
        raise InputError("--by", f"the samples are all of one {by}", "Name the batch's column.")
    plan = Plan(by, tuple(conditions), tuple(column.name for column in kept))
    notes += _anchor_notes(plan, table)
    _refuse_confounded(plan, title, table)
    notes += _risks(cohort, plan, table)
    if (matched := _with_patients(cohort, table)) is not None:
        table = table.assign(kept=matched)
        notes.append(
            Note("info", "Patients who were run in several batches are compared with themselves.")
        )
    return Batches(plan, title, table, from_shifts, tuple(notes))


def _condition(cohort: Cohort, text: str) -> tuple[str, list[bool]]:
    name, equals, typed = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError("--anchors", f"'{text}' is not COLUMN=VALUE", "Write, say, anchor=yes.")
    column = find_column(cohort, name, "--anchors")
    chosen = [value.casefold() == typed.casefold() for value in column.values]
    if not any(chosen):
        raise not_found(
            "--anchors", f"value of {column.name}", typed, sorted(set(column.values) - {""})
        )
    return f"{column.name}={column.values[chosen.index(True)]}", chosen


def _shift_groups(
    cohort: Cohort, *, number: int = 0, column: Column | None = None
) -> tuple[str, list[str]]:
    """The chosen shifts in words, and each sample's group."""
    shifts = dict(enumerate(found_shifts(cohort), start=1))
    if column is not None:
        shifts = {
            n: one
            for n, one in shifts.items()
            if column.name in one["explanation"]
            or {column.name, one["explained_by"]} <= {BY_DATE, "$DATE", "date"}
        }
        if not shifts:
            raise InputError(
                "--by",
                f"most samples have a {column.name} of their own, and no shift goes with it, so "
                "normalising would erase the differences between the samples",
                "Name a column whose batches each hold several samples.",
            )
    elif number:
        shifts = {n: one for n, one in shifts.items() if n == number}
    if not shifts:
        raise CannotAnswer("No such shift was found. See Shifts, or name the batch's column.")
    markers = dict.fromkeys(moved["marker"] for one in shifts.values() for moved in one["markers"])
    groups = [
        " and ".join(f"group {n}" for n, one in shifts.items() if sample in one["samples"]) or REST
        for sample in cohort.samples
    ]
    return f"the shift{'s' * (len(shifts) > 1)} in {listing(markers, 3)}", groups


def _anchor_notes(plan: Plan, table: pd.DataFrame) -> list[Note]:
    anchored = table.groupby("batch")["anchor"].any()
    if plan.anchors and anchored.sum() < 2:
        cause = f"fewer than two batches have a sample with {' and '.join(plan.anchors)}"
        raise InputError("--anchors", cause, "Name a control that was run in every batch, or none.")
    if not plan.anchors or anchored.all():
        return []
    lacking = listing(anchored.index[~anchored])
    return [
        Note(
            "warning", f"These batches have no anchor, and are placed by their samples: {lacking}."
        )
    ]


def _is_linked(batches: pd.Series, groups: pd.Series) -> bool:
    """Whether groups that are in several batches lead from any batch to any other."""
    counts = pd.crosstab(batches, groups).drop(columns=_NOT_GIVEN, errors="ignore").to_numpy()
    return bool(connected_components(counts @ counts.T > 0, return_labels=False) == 1)


def _with_patients(cohort: Cohort, table: pd.DataFrame) -> pd.Series | None:
    """The kept groups, split by the patients who link batches; None if that would not serve."""
    patients = pd.Series(patients_of(cohort))[table.index].mask(table["anchor"], "")
    groups = table["kept"] + "\n" + patients
    repeated = (table["batch"].groupby(groups).transform("nunique") > 1) & (patients != "")
    groups = groups.where(repeated, table["kept"])
    linked = _is_linked(table["batch"], groups.mask(table["anchor"], "anchors"))
    return groups if repeated.any() and linked else None


def _refuse_confounded(plan: Plan, title: str, table: pd.DataFrame) -> None:
    """Two batches can be compared only through a kept group, or an anchor, that both have."""
    if not plan.keep:
        return
    groups = table["kept"].mask(table["anchor"], "anchors").replace("", _NOT_GIVEN)
    counts = pd.crosstab(table["batch"].rename(None), groups.rename(None))
    if not _is_linked(table["batch"], groups):
        kept = " and ".join(plan.keep)
        raise InputError(
            "--keep",
            f"{title} is confounded with {kept}: some batches share no {kept} with the others, so "
            f"taking out the one would erase the other. Samples:\n\n{counts.to_string()}\n\n"
            "Nothing was changed",
            f"Run a control in every batch and name it as the anchors, or add samples so that the "
            f"batches share a {kept}.",
        )


def _risks(cohort: Cohort, plan: Plan, table: pd.DataFrame) -> list[Note]:
    """What would be taken out with the batch, where no anchor tells the two apart."""
    notes, unanchored = [], table[~table.groupby("batch")["anchor"].transform("any")]
    if alone := tuple(unanchored.index[~unanchored["batch"].duplicated(keep=False)]):
        text = "It is alone in its batch, so its own differences are taken for the batch's."
        notes.append(Note("warning", text, alone))
    for name, values in cohort.sheet.loc[table.index].items():
        follows = values.groupby(table["batch"]).nunique().max() == 1 < values.nunique()
        if follows and not plan.anchors and name != plan.by and not is_batch(str(name)):
            text = f"{name} differs only between the batches, so its effect goes with theirs."
            notes.append(Note("warning", text))
    return notes
