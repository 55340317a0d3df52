"""What a column of the sample sheet stands for, and so which samples are not independent."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import scipy

from .columns import Column, is_control

_SUFFIX = r"(s|[ _.-]?(id|no|nr|num|number|name|code|#))?\.?"
_PERSON = "patient|donor|subject|individual|participant|volunteer|infant|animal|mouse|rat|pt|u?subj"
_PATIENT = re.compile(rf"({_PERSON}){_SUFFIX}|pid|mrn")
_NUMBERED_PATIENT = re.compile(rf"({_PERSON})[ _.#-]*\d+")
_BATCH = re.compile(
    r"(^|[^a-z])(batch|cent(re|er)|site|lab|laboratory|run|plate|instrument|cytometer|operator"
    rf"|experiment|date){_SUFFIX}($|[^a-z])|^\$cyt(sn)?$"
)
_HOUSING = re.compile(rf"(cage|litter|dam|tank|pen|family|household){_SUFFIX}")
_CODE = re.compile(r"[^\W\d].*\d|\d{3}[A-Z]")
# A few patients may change group, or lack a value, in a column that is nested all the same.
_MOST = 0.8


def is_batch(name: str) -> bool:
    """Whether a column's name says that it tells where, when or by whom samples were run."""
    return bool(_BATCH.search(name.casefold())) and "birth" not in name.casefold()


def is_replicate(name: str) -> bool:
    """Whether a column's name says that it only numbers the repeats of one specimen."""
    return bool(re.search("(?i)replicate|repeat|well|tube", name))


def is_housing(name: str) -> bool:
    """Whether a column's name says that it tells who lives with whom."""
    return bool(_HOUSING.fullmatch(name.casefold()))


def names_patients(column: Column) -> bool:
    """Whether the title, or values such as ``Donor 3``, say that the column holds the patients."""
    levels = [level.casefold() for level in column.levels]
    titled = _PATIENT.fullmatch(column.name.strip().casefold())
    return bool(levels and (titled or all(map(_NUMBERED_PATIENT.fullmatch, levels))))


def likely_patients(sheet: Sequence[Column]) -> Column | None:
    """The finest column of codes or numbers that divides the groups of another column further."""
    columns = [one for one in sheet if not is_batch(one.name)]
    nested = (
        one
        for one in columns
        if (_has_codes(one) or one.kind == "number")
        and any(
            len(by.levels) < len(one.levels) and _tells_patients(one, by, sheet) for by in columns
        )
    )
    return max(nested, key=lambda one: (_has_codes(one), len(one.levels)), default=None)


def nested_units(by: Column, sheet: Sequence[Column], *, patients_known: bool) -> list[Column]:
    """The columns, other than batches, whose samples share more than their group.

    Codes and cages always count. Words and numbers may be subtypes and ages, so the finest such
    column counts only where nothing else tells the patients.
    """
    others = (one for one in sheet if one.name != by.name and not is_batch(one.name))
    nested = [one for one in others if _tells_patients(one, by, sheet)]
    sure = [one for one in nested if _has_codes(one) or is_housing(one.name)]
    return sure or sorted(nested, key=lambda one: -len(one.levels))[: 1 - patients_known]


def is_nested(column: Column, by: Column, *, share: float = 1.0) -> bool:
    """Whether samples share values, and this ``share`` of those only with their own group."""
    pairs = [pair for pair in zip(column.values, by.values, strict=True) if all(pair)]
    sizes, cells = Counter(value for value, _ in pairs), Counter(pairs)
    within = [cells[pair] == sizes[pair[0]] for pair in pairs if sizes[pair[0]] > 1]
    covered = len({group for _, group in pairs}) >= max(_MOST * len(by.levels), 2)
    return bool(covered and within and np.mean(within) >= share)


def values_a_group(column: Column, by: Column) -> Counter[str]:
    """How many values the column has in each group; a sample without one has its own."""
    own = (value or row for row, value in enumerate(column.values))
    return Counter(group for group, _ in set(zip(by.values, own, strict=True)) if group)


def joined(columns: Sequence[Column], by: Column) -> Column:
    """One value for the samples of a group that are linked by a value in any of the columns."""
    if len(columns) == 1:
        return columns[0]
    rows = range(len(by.values))
    links = []
    for column in columns:
        first: dict[object, int] = {}
        keys = ((column.values[row] or row, by.values[row]) for row in rows)
        links += [(row, first.setdefault(key, row)) for row, key in enumerate(keys)]
    graph = scipy.sparse.coo_array(
        (np.ones(len(links)), tuple(np.transpose(links))), (len(rows),) * 2
    )
    labels = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    whole = Column(" and ".join(one.name for one in columns), tuple(map(str, labels)))
    alike = (one for one in columns if values_a_group(one, by) == values_a_group(whole, by))
    return next(alike, whole)


def _has_codes(column: Column) -> bool:
    """Whether most values are identifiers, such as P01 or 390C."""
    codes = sum(bool(_CODE.search(level)) for level in column.levels)
    return 2 * codes > len(column.levels)


def _tells_patients(column: Column, by: Column, sheet: Sequence[Column]) -> bool:
    """Whether it is nested in the groups, and neither by chance nor as a description of them."""
    if not is_nested(column, by, share=_MOST):
        return False
    if is_housing(column.name):
        return True
    if set(values_a_group(column, by).values()) == {1}:  # Another name for the groups?
        return _has_codes(column) and not _spells(column, by)
    if any(_spells(column, one) and _crosses(column, by, one) for one in sheet):
        return False  # Such as WT_stim: genotype and treatment in one column.
    if _has_codes(column):
        return True
    sizes = Counter(filter(None, column.values))
    shared = sum(size for size in sizes.values() if size > 1)
    if column.kind in ("number", "date") and 2 * shared < sizes.total():
        return False  # A few patients of one age.
    return not _has_untreated(column, by)


def _has_untreated(column: Column, by: Column) -> bool:
    """Whether a control or a dose of 0 is among the values. Patients may be numbered from 0."""
    untreated = {one for one in column.levels if re.fullmatch(r"0[.0]*", one) or is_control(one)}
    if column.levels != [str(number) for number in range(len(column.levels))]:
        return bool(untreated)
    pairs = set(zip(column.values, by.values, strict=True))
    sizes = values_a_group(column, by)
    return all(sizes[group] == 1 for value, group in pairs if value in untreated)


def _spells(column: Column, other: Column) -> bool:
    pairs = zip(column.values, other.values, strict=True)
    return all(part.casefold() in whole.casefold() for whole, part in pairs if whole)


def _crosses(column: Column, by: Column, other: Column) -> bool:
    """Whether ``other`` is a second factor, and the column has a value for each combination."""
    cells = {pair for pair in zip(by.values, other.values, strict=True) if all(pair)}
    words = other.kind == "group" and 1 < len(other.levels) < len(column.levels)
    return words and len(cells) == len(column.levels)
