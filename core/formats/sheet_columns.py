"""One spelling for each value in a sample sheet's column: dates, numbers and categories."""

import datetime
import re
import unicodedata
from collections import Counter

import pyarrow as pa

from .dates import Order, date_readings
from .numbers import MISSING, decimal_marks, is_number, plain_numbers

_DATE_TITLE = re.compile(r"date|datum|fecha|acquired|collected")
_EXCEL_EPOCH = datetime.date(1899, 12, 30)
_ORDERS: tuple[Order, ...] = ("day first", "month first")


def tidy_column(title: str, cells: list[str]) -> tuple[str, list[str], list[str]]:
    """The column's title and cells, and notes.

    Dates that could be read in two ways are left as they are, under a title that says so.
    """
    given = sorted({cell for cell in cells if cell.lower() not in MISSING})
    if not given:
        return title, cells, []
    titled = _DATE_TITLE.search(title) is not None
    readings = {cell: _readings(cell, titled) for cell in given}
    unread = [cell for cell in given if not readings[cell]]
    if not unread or (titled and len(unread) < len(given)):
        return _dates(title, cells, {cell: dates for cell, dates in readings.items() if dates})
    if all(map(is_number, given)):
        return title, _numbers(cells, given), []
    return title, *_categories(title, cells)


def _readings(cell: str, titled: bool) -> dict[Order, datetime.date]:
    if titled and re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", cell):
        return dict.fromkeys(_ORDERS, _EXCEL_EPOCH + datetime.timedelta(int(cell[:5])))
    # Without a title that says so, 20240105 or 1-2-03 may well be an identifier.
    if not titled and not re.search(r"\b(19|20)\d\d\b|[a-zA-Z]{3}|\d\d?/\d\d?/\d\d$", cell):
        return {}
    return date_readings(cell)


def _dates(
    title: str, cells: list[str], readings: dict[str, dict[Order, datetime.date]]
) -> tuple[str, list[str], list[str]]:
    orders = [order for order in _ORDERS if all(order in dates for dates in readings.values())]
    ambiguous = [cell for cell, dates in readings.items() if len(set(dates.values())) > 1]
    notes = []
    if ambiguous and len(orders) == 2 and all(re.match(r"\d+\. ?\d+\.", c) for c in ambiguous):
        notes.append(f"dates such as {ambiguous[0]} are read with the day first.")
    elif ambiguous and len(orders) != 1:
        note = (
            f"in the column '{title}', {ambiguous[0]} could have the day or the month first, so "
            "the column is not used as dates. Write them as YYYY-MM-DD."
        )
        return f"{title} (as written)", cells, [note]
    iso = {
        cell: (dates[orders[0]] if orders else min(dates.values())).isoformat()
        for cell, dates in readings.items()
    }
    if unread := sorted({c for c in cells if c not in iso and c.lower() not in MISSING}):
        notes.append(f"in the column '{title}', these are no dates: {', '.join(unread[:5])}.")
    return title, [iso.get(cell, "") for cell in cells], notes


def _numbers(cells: list[str], given: list[str]) -> list[str]:
    """Decimal commas become points; anything that is in doubt stays as it was written."""
    proven, _ = decimal_marks(given)
    if len(proven) != 1:
        return cells
    plain, _ = plain_numbers(pa.chunked_array([cells]), proven.pop())
    return [number or "" for number in plain.to_pylist()]


def _categories(title: str, cells: list[str]) -> tuple[list[str], list[str]]:
    """``Healthy`` and ``healthy`` are one group. The genotypes Aa and aa are not."""
    spellings: dict[str, list[str]] = {}
    for cell, _ in Counter(cells).most_common():
        key = unicodedata.normalize("NFKC", cell).casefold().rstrip(".")
        spellings.setdefault(cell if re.search("geno|allele", title) else key, []).append(cell)
    usual = {cell: group[0] for group in spellings.values() for cell in group}
    notes = [
        f"in the column '{title}', {' and '.join(map(repr, group))} are taken as one value."
        for group in spellings.values()
        if len(group) > 1
    ]
    return [usual[cell] for cell in cells], notes
