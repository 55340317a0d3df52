"""Each sample's batch, and the anchors."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..cohort import BY_DATE, Cohort, find_column, patients_of
from ..columns import Column
from ..errors import CannotAnswer, InputError
from ..lookup import not_found
from ..notes import Note, listing
from ..shifts import found_shifts
from .biology import NOTHING, is_biology, keeping, refuse_biology, sheet_groups, specimens
from .effects import Design

SHIFTS = "shifts"
"""Stands for the groups of all found shifts in place of a column, and ``shifts:2`` for one."""
REST = "the other samples"
REFERENCE = "the reference study"
"""Its samples are one batch, which stays as it is and is the goal."""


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
        With the columns spelt as the study spells them, and all those that are kept.
    of, design
        The batch of each sample that can be normalised, and all else that the fit knows of it.
    from_shifts
        Whether the batches are found shifts. `REST` is then the goal.
    """

    plan: Plan
    title: str
    of: pd.Series
    design: Design
    from_shifts: bool
    notes: tuple[Note, ...]


def is_shifts(by: str) -> bool:
    return re.fullmatch(rf"{SHIFTS}?(:\d{{1,4}})?", by.strip().casefold()) is not None


def find_batches(cohort: Cohort, plan: Plan) -> Batches:
    """The batches. Those that cannot be told from the samples' own differences are refused."""
    borrowed = () if is_shifts(plan.by) and plan.by not in cohort.sheet else cohort.borrowed
    cohort = cohort.joint if borrowed else cohort
    named = [name for name in plan.keep if name.strip().casefold() != NOTHING]
    guarded = len(named) == len(plan.keep)
    asked = list(dict.fromkeys(find_column(cohort, name, "`keep`") for name in named))
    conditions = dict(_condition(cohort, text) for text in plan.anchors)
    table = pd.DataFrame(index=pd.Index(cohort.samples, name="sample"))
    table["row"] = range(len(table))
    table["anchor"] = [all(own) for own in zip(*conditions.values(), strict=True)] or False
    notes: list[Note] = []
    if from_shifts := is_shifts(plan.by) and plan.by not in cohort.sheet:
        number = int(plan.by.partition(":")[2] or 0)
        by = f"{SHIFTS}:{number}" if number else SHIFTS
        title, table["batch"] = _shift_groups(cohort, number=number)
    else:
        column = find_column(cohort, plan.by, "`by`")
        by, title, table["batch"] = column.name, column.name, list(column.values)
        table.loc[list(borrowed), "batch"] = REFERENCE
        anchored = set(table["batch"][table["anchor"]]) >= set(table["batch"]) - {""}
        if guarded and not anchored and len(column.levels) > 1 and is_biology(cohort, column):
            raise refuse_biology(column)
        if borrowed:
            title = f"{by}, onto {REFERENCE}"
        elif from_shifts := (table["batch"].value_counts() == 1).sum() > len(table) / 2:
            title, table["batch"] = _shift_groups(cohort, column=column)
            text = f"Most samples have a {by} of their own, so the batches are those of {title}."
            notes.append(Note("info", text))
    table, more = _comparable(cohort, table, by)
    notes += [*more, *_anchor_notes(tuple(conditions), table)]
    codes, names = pd.factorize(table["batch"])
    kept, anchors = specimens(cohort, table["batch"], table["anchor"].to_numpy(bool))
    if anchors.any() and not conditions:
        donors = dict.fromkeys(map(patients_of(cohort).__getitem__, table.index[anchors]))
        notes.append(Note("info", f"The anchors are the repeated runs of {listing(donors)}."))
    elif kept[~anchors].any():
        text = "Patients who were run in several batches are compared with themselves."
        notes.append(Note("info", text))
    taken = {by, *(one.name for one in asked), *(text.partition("=")[0] for text in conditions)}
    usual = [one.take(table["row"]) for one in sheet_groups(cohort) if one.name not in taken]
    design, keep, more = keeping(
        Design(codes, kept, anchors, np.zeros(len(names), np.bool_)),
        table["batch"],
        title,
        [one.take(table["row"]) for one in asked],
        [one for one in usual if guarded and len(one.levels) > 1],
    )
    plan = Plan(by, tuple(conditions), tuple(keep))
    return Batches(plan, title, table["batch"], design, from_shifts, (*notes, *more))


def _comparable(cohort: Cohort, table: pd.DataFrame, by: str) -> tuple[pd.DataFrame, list[Note]]:
    """The samples whose batch can be told from their own differences."""
    placed = table[table["batch"] != ""]
    if placed["batch"].nunique() < 2:
        raise InputError("`by`", f"the samples are all of one {by}", "Name the batch's column.")
    kept, anchors = specimens(cohort, placed["batch"], placed["anchor"].to_numpy(bool))
    alone = ~placed["batch"].duplicated(keep=False) & ~anchors & (kept == 0)
    lone = f"It is alone in its {by}, which cannot be told from its own differences"
    if placed["batch"][~alone].nunique() < 2:
        remedy = "Run a control in every batch and name it as the anchors, or join like batches."
        raise InputError(listing(placed.index[alone]), lone, remedy)
    causes = {f"It has no {by}": table.index.difference(placed.index), lone: placed.index[alone]}
    return placed[~alone], [
        Note("skipped", f"{cause}, so it is not normalised.", tuple(names))
        for cause, names in causes.items()
        if len(names)
    ]


def _condition(cohort: Cohort, text: str) -> tuple[str, list[bool]]:
    name, equals, typed = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError("`anchors`", f"'{text}' is not COLUMN=VALUE", "Write, say, anchor=yes.")
    column = find_column(cohort, name, "`anchors`")
    if (level := column.level(typed)) is None:
        raise not_found("`anchors`", f"value of {column.name}", typed, column.levels)
    return f"{column.name}={level}", [value == level for value in column.values]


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
                "`by`",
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


def _anchor_notes(conditions: tuple[str, ...], table: pd.DataFrame) -> list[Note]:
    anchored = table.groupby("batch")["anchor"].any()
    if conditions and anchored.sum() < 2:
        cause = f"fewer than two batches have a sample with {' and '.join(conditions)}"
        raise InputError("`anchors`", cause, "Name a control that was run in every batch, or none.")
    if not conditions or anchored.all():
        return []
    lacking = listing(anchored.index[~anchored])
    text = f"These batches have no anchor, and are placed by their samples: {lacking}."
    return [Note("warning", text)]
