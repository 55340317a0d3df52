"""The one reading of a sample sheet's column: each cell is missing, a number, a date or a group."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from .arrays import Floats
from .cytometry.names import natural_key, population_key
from .formats.cells import (
    MISSING,
    ORDERS,
    Order,
    date_readings,
    decimal_marks,
    is_number,
    plain_number,
)

Reading = tuple[dict[str, str], list[str]]
"""The one spelling of each cell, and notes on what was assumed."""

_MISSING = {
    *MISSING,
    *("-", "--", "?", "n.a", "<na>", "#value!", "unknown", "unk", "missing", "tbd"),
    *("notavailable", "notknown", "notrecorded", "notreported", "notdone", "notdetermined"),
    *("notapplicable", "n.d", "(null)", "\\n", "#div/0!", "#ref!", "#nv"),
}
_CONTROL = re.compile(
    r"(healthy|control|ctrl|ref|reference|unstim|unstimulated|untreated|vehicle|placebo|mock|dmso"
    r"|baseline|before|pre|wt|wild.?type|normal|naive|hc|hd|none|no|false|neg|negative)s?($|[^a-z])"
    r"|-$|\+/\+$"
)
_GENOTYPE_TITLE = re.compile("geno|allele|haplo", re.IGNORECASE)
_ALLELES = re.compile(r"(?:([a-z])\1[ ;]?)+|(\w+)/\2", re.IGNORECASE)
_WORD = re.compile(r"wt|ko|het|hom|null|[a-z -]{5,}", re.IGNORECASE)
_DATE_TITLE = re.compile("date|datum|fecha|acquired|collected", re.IGNORECASE)
_EXCEL_EPOCH = datetime.date(1899, 12, 30)
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# One in this many cells and values may be a stray, such as ">89" among ages.
_CELLS_A_STRAY = 5
_DOSES = 6  # So many values may be doses, however few the samples.


@dataclass(frozen=True)
class Column:
    """One text for each sample, with one spelling a value; ``""`` where it is not known."""

    name: str
    values: tuple[str, ...]
    notes: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, name: str, typed: Iterable[str]) -> "Column":
        """Read cells as people type them. Numbers become plain, and dates YYYY-MM-DD.

        >>> Column.of("dose", ["10", "1,000", "NULL"]).values
        ('10', '1000', '')
        """
        cells = _without_missing(name, [" ".join(text.split()) for text in typed])
        given = [cell for cell, _ in Counter(filter(None, cells)).most_common()]
        spellings, notes = _dates(name, given) or _numbers(given) or _groups(name, given)
        values = tuple(spellings.get(cell, "") for cell in cells)
        return cls(name, values, tuple(f"in the column '{name}', {note}" for note in notes))

    @cached_property
    def kind(self) -> Literal["missing", "number", "date", "group"]:
        """What the values are. Doses beside ``vehicle`` are groups."""
        given = list(filter(None, self.values))
        strays = [text for text in given if not _PLAIN_NUMBER.fullmatch(text)]
        if not given:
            return "missing"
        if all(map(_ISO_DATE.fullmatch, given)) and all(map(date_readings, set(given))):
            return "date"
        few = all(_CELLS_A_STRAY * len(of(strays)) <= len(of(given)) for of in (list, set))
        # Doses are given to several samples each. Among ages, None is no control.
        doses = any(map(is_control, strays)) and len(set(given)) <= max(_DOSES, len(given) / 3)
        return "number" if few and not doses else "group"

    @property
    def levels(self) -> list[str]:
        """The values: numbers and dates in order, and names with any that means a control first."""
        found = sorted(set(self.values) - {""}, key=lambda level: (natural_key(level), level))
        return sorted(
            found, key=lambda t: (not is_control(t), np.nan_to_num(_number(t), nan=1e300))
        )

    def level(self, typed: str) -> str | None:
        """The value that a person means, however it is spelled."""
        if typed in (levels := self.levels):
            return typed
        *read, wanted = Column.of(self.name, [*levels, typed]).values
        if wanted and wanted in read:
            return levels[read.index(wanted)]
        equal = [level for level in levels if _number(level) == _number(wanted)]  # 0 for 0.0
        return equal[0] if len(equal) == 1 else None

    def numbers(self) -> Floats | None:
        """The values of a column of numbers, with NaN for a missing cell or a stray; else None."""
        return np.array([*map(_number, self.values)]) if self.kind == "number" else None

    def days(self) -> Floats | None:
        """The same for dates, in days."""
        if self.kind != "date":
            return None
        dates = np.array(self.values, "datetime64[D]")
        return (dates - np.datetime64(0, "D")) / np.timedelta64(1, "D")

    def take(self, rows: Iterable[int]) -> "Column":
        return Column(self.name, tuple(self.values[row] for row in rows))


def is_control(level: str) -> bool:
    """Whether a value names the group that others are compared with."""
    return bool(_CONTROL.match(level.casefold()))


def _number(text: str) -> float:
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else np.nan


def _without_missing(title: str, cells: list[str]) -> list[str]:
    """``-`` beside ``+`` is a result, and ``null`` among genotypes is a mutant."""
    keys = {cell: population_key(cell).rstrip(".") for cell in set(cells)}
    signed = any(re.fullmatch(r"[-+/]*\+[-+/]*", key) for key in keys.values())
    missing = _MISSING - {"-", "--"} if signed else _MISSING
    mutants = ("null", "Null") if _GENOTYPE_TITLE.search(title) else ()
    return ["" if keys[cell] in missing and cell not in mutants else cell for cell in cells]


def _dates(title: str, given: Sequence[str]) -> Reading | None:
    """Dates that could be read in two ways stay as they are, and so are groups."""
    titled = bool(_DATE_TITLE.search(title))
    read = {cell: dates for cell in given if (dates := _date_readings(cell, titled))}
    unread = [cell for cell in given if cell not in read]
    if not read or (unread and not titled):
        return None
    orders = [order for order in ORDERS if all(order in dates for dates in read.values())]
    doubtful = [cell for cell, dates in read.items() if len(set(dates.values())) > 1]
    notes = [f"these are no dates: {', '.join(unread[:5])}."] * bool(unread)
    if doubtful and len(orders) == 2 and all(re.match(r"\d+\. ?\d+\.", c) for c in doubtful):
        notes.append(f"dates such as {doubtful[0]} are read with the day first.")
    elif doubtful and len(orders) != 1:
        note = (
            f"{doubtful[0]} could have the day or the month first, so the values are used as "
            "groups and not as dates. Write them as YYYY-MM-DD."
        )
        return {cell: cell for cell in given}, [note]
    chosen = {cell: one[orders[0]] if orders else min(one.values()) for cell, one in read.items()}
    return {cell: date.isoformat() for cell, date in chosen.items()}, notes


def _date_readings(cell: str, titled: bool) -> dict[Order, datetime.date]:
    if titled and re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", cell):
        return date_readings(str(_EXCEL_EPOCH + datetime.timedelta(int(cell[:5]))))
    # Without a title that says so, 20240105 or 1-2-03 may well be an identifier.
    if not titled and not re.search(r"\b(19|20)\d\d\b|[a-zA-Z]{3}|\d\d?/\d\d?/\d\d$", cell):
        return {}
    return date_readings(cell)


def _numbers(given: Sequence[str]) -> Reading | None:
    """Digits stay as they are typed, since 007 and 1.10 may be identifiers."""
    numbers = [cell for cell in given if is_number(cell)]
    if 2 * len(numbers) <= len(given):
        return None
    spellings, notes = _groups("", [cell for cell in given if not is_number(cell)])
    proven, doubtful = decimal_marks(numbers)
    decimal = min(proven) if len(proven) == 1 else _likely_decimal_mark(numbers, doubtful)
    for cell in numbers:
        spellings[cell] = plain_number(cell, min(decimal_marks([cell])[0], default=decimal))
    if doubtful and len(proven) != 1 and spellings[doubtful] != doubtful:
        notes.append(f"{doubtful} is read as {spellings[doubtful]}.")
    return spellings, notes


def _likely_decimal_mark(numbers: Sequence[str], doubtful: str) -> str:
    """Whether 1,250 is a thousand or more, where no cell proves the decimal mark.

    Who writes 100 without decimals does not write 1 as 1,000. Otherwise the reading wins that
    lies nearer to the column's whole numbers.
    """
    if not doubtful:
        return "."
    mark = doubtful[-4]
    unclear = (cell for cell in numbers if decimal_marks([cell])[1] and mark in cell)
    marked = [float(cell.replace(mark, "")) for cell in unclear]
    whole = [float(cell) for cell in numbers if cell.isdecimal() and float(cell)]
    thousands = all(number % 100 == 0 for number in marked) and (mark == "," or bool(whole))
    if whole and not thousands:
        thousands = np.median(np.abs(marked)) < np.sqrt(1000) * np.median(whole)
    return ".,".replace(mark, "") if thousands else mark


def _groups(title: str, given: Sequence[str]) -> Reading:
    """``Healthy`` and ``healthy`` are one group, in the commoner spelling. Aa and aa are two."""
    alleles = {cell for cell in given if _ALLELES.fullmatch(cell)}
    if _GENOTYPE_TITLE.search(title):
        alleles |= {cell for cell in given if not _WORD.fullmatch(cell)}
    elif len(alleles) < len(given) and all(cell.isupper() or cell.islower() for cell in alleles):
        alleles = set()  # Without a heterozygote, MM and mm beside other words are a myeloma.
    same: dict[str, list[str]] = {}
    for cell in given:
        key = cell if cell in alleles else population_key(cell).rstrip(".")
        same.setdefault(key, []).append(cell)
    several = (cells for cells in same.values() if len(cells) > 1)
    notes = [f"{' and '.join(map(repr, cells))} are taken as one value." for cells in several]
    return {cell: cells[0] for cells in same.values() for cell in cells}, notes
