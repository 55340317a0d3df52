"""What must outlast a normalisation, and whether the batch can be told from it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..cohort import FLOWJO_GROUP, Cohort, known_columns, likely_questions, patients_of
from ..column_roles import is_batch, is_housing
from ..columns import Column
from ..errors import InputError
from ..notes import Note, listing
from .effects import Design

NOTHING = "none"
"""In place of a column to keep: the sheet's groups are not kept unless they are named."""
_REAGENTS = re.compile(
    r"(^|[^a-z])(lot|kit|machine|device|barcode|pool|acquisition|staining)s?($|[^a-z])"
)
_UNLESS = f"If {{}} only describes the runs, set the biology to keep to None (`keep={NOTHING}`)."
# In fewer batches, the runs of one patient could as well be visits.
_LEAST_CONTROL_RUNS = 3


def is_biology(cohort: Cohort, column: Column) -> bool:
    """Whether a person made the column, and nothing in it says that it describes the runs."""

    def technical(text: str) -> bool:
        return is_batch(re.sub(r"\d+", " ", text)) or bool(_REAGENTS.search(text.casefold()))

    own = column.name in cohort.sheet or column.name == FLOWJO_GROUP
    runs = technical(column.name) or all(map(technical, column.levels)) or column.kind == "date"
    return own and not runs


def sheet_groups(cohort: Cohort) -> list[Column]:
    """The columns of biology that divide the samples into groups, as ages or cages do not."""
    patients = [patient or sample for sample, patient in patients_of(cohort).items()]

    def has_groups(column: Column) -> bool:
        pairs = set(zip(patients, column.values, strict=True))
        # What describes the patient counts once for each, however many samples they gave.
        values = (
            [value for _, value in pairs] if len(pairs) == len(set(patients)) else column.values
        )
        sizes = Counter(filter(None, values))
        if column.kind == "number" and min(sizes.values()) == 1:
            return len(sizes) <= max(2, sizes.total() / 3)
        return len(sizes) <= max(2, (sizes.total() + 1) / 2)

    columns = map(known_columns(cohort).__getitem__, likely_questions(cohort))
    own = (one for one in columns if is_biology(cohort, one) and not is_housing(one.name))
    return list(filter(has_groups, own))


def refuse_biology(column: Column) -> InputError:
    return InputError(
        "`by`",
        f"{column.name} ({listing(column.levels, 4)}) may be biology, and normalising by it would "
        "erase the differences between its groups. Nothing was changed",
        "Name the batch's column, or a control that was run in every batch as the anchors. "
        + _UNLESS.format(column.name),
    )


def specimens(cohort: Cohort, batches: pd.Series, anchors: Bools) -> tuple[Ints, Bools]:
    """Each sample's patient or control, and which samples serve as anchors.

    Patients who are in one batch only share the number 0. Where no anchors are named, a specimen
    that was run in most batches is taken for a control, as is then any other that was run again.
    """
    rows = [cohort.samples.index(name) for name in batches.index]
    patients = np.array(list(map(patients_of(cohort).__getitem__, batches.index)))

    def runs(codes: Ints) -> Ints:
        return batches.groupby(codes).transform("nunique").to_numpy()

    def split(codes: Ints, values: Sequence[str]) -> Ints:
        return pd.MultiIndex.from_arrays([codes, values]).factorize()[0]

    own = split(anchors.astype(int), patients.tolist())
    repeated = (runs(own) > 1) & (patients != "")
    groups = [one.take(rows).values for one in sheet_groups(cohort)]
    if not anchors.any():
        same = own
        for values in groups:  # Stimulated and resting cells of one donor are two specimens.
            same = split(same, values)
        often = runs(same) * repeated
        if often.max() < max(_LEAST_CONTROL_RUNS, batches.nunique() // 2 + 1):
            return (own + 1) * repeated, anchors
        return np.where(often > 1, own.max() + 2 + same, (own + 1) * repeated), often > 1
    # Anchors are other specimens where their donors differ, or what differs between two of them in
    # one batch. What every run has to itself tells nothing.
    control: Ints = np.zeros(len(rows), np.intp)
    sheet = cohort.sheet.loc[batches.index]
    varied = sheet[anchors].groupby(batches[anchors]).nunique().max() > 1
    telling = [n for n in sheet if varied[n] and is_biology(cohort, known_columns(cohort)[n])]
    for cells in (patients, *(sheet[name] for name in telling)):
        finer = split(control, np.where(anchors, "+" + np.array(cells, object), "").tolist())
        if (runs(finer) > 1)[anchors].mean() > 0.5:
            control = finer
    return np.where(anchors, control, (own + 1) * repeated), anchors


def keeping(
    design: Design, batches: pd.Series, title: str, asked: Sequence[Column], usual: Sequence[Column]
) -> tuple[Design, list[str], list[Note]]:
    """The design that keeps the columns asked for and the usual ones, and their names.

    A batch that is confounded with any one of them is refused. Where the samples are too few for
    all the usual ones, those are kept that are spread least evenly over the batches.
    """
    everyone = np.ones(len(batches), np.bool_)
    for column in (*asked, *usual):
        # A sample without a value links nothing, unless it is of a specimen that was run again.
        rows = (np.array(column.values) != "") | design.anchors | (design.kept > 0)
        whole = column in usual or batches[rows].nunique() == batches.nunique()
        if not (whole and _with(design, [column]).is_linked(rows)):
            raise _confounded(batches, design, title, [column], column in usual)
    if not _with(design, asked).is_linked(everyone):
        raise _confounded(batches, design, title, asked, by_default=False)
    kept, least = list(asked), design.freedom(everyone) // 2
    for column in sorted(usual, key=lambda one: -_imbalance(one, design)):
        wider = _with(design, [*kept, column])
        if not kept or (wider.is_linked(everyone) and wider.freedom(everyone) >= least):
            kept.append(column)
    left = [one.name for one in usual if one not in kept]
    text = (
        f"The samples are too few to keep {listing(left)} too. Name any that matters, to keep it."
    )
    names = [one.name for one in (*asked, *usual) if one in kept]
    return _with(design, kept), names, [Note("warning", text)] * bool(left)


def _with(design: Design, columns: Sequence[Column]) -> Design:
    return replace(design, covariates=np.hstack([*map(_terms, columns)]) if columns else None)


def _terms(column: Column) -> Floats:
    """Samples × values. A sample without a value is taken for an average one."""
    terms = np.equal.outer(np.array(column.values), np.array(column.levels, str)).astype(float)
    given = terms.any(axis=1, keepdims=True)
    return np.where(given, terms, terms.sum(axis=0) / max(given.sum(), 1))


def _imbalance(column: Column, design: Design) -> float:
    """The share of the column's variance that lies between the batches."""
    terms = pd.DataFrame(_terms(column))
    return float(terms.groupby(design.batches).transform("mean").var().sum() / terms.var().sum())


def _confounded(
    batches: pd.Series, design: Design, title: str, columns: Sequence[Column], by_default: bool
) -> InputError:
    kept = " and ".join(one.name for one in columns)
    rows = zip(*(one.values for one in columns), strict=True)
    groups = [", ".join(filter(None, values)) or "not given" for values in rows]
    counts = pd.crosstab(batches.to_numpy(), np.where(design.anchors, "anchors", groups))
    return InputError(
        "`by`" if by_default else "`keep`",
        f"{title} is confounded with {kept}: some batches share no {kept} with the others, so "
        "taking out the one would erase the other. Samples:\n\n"
        f"{counts.rename_axis(index=None, columns=None).to_string()}\n\nNothing was changed",
        "Run a control in every batch and name it as the anchors, or add samples so that the "
        f"batches share a {kept}." + f" {_UNLESS.format(kept)}" * by_default,
    )
