"""Dates and numbers as instruments, spreadsheets and people spell them."""

import datetime
import re
from collections.abc import Iterable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

Order = Literal["day first", "month first"]
_LONGEST = 60  # characters: a weekday, a date, a time and a zone fit
_MONTHS = (
    "Jan January janv janvier Januar Jänner ene enero gen gennaio",
    "Feb February fév févr février fev fevr fevrier Februar febrero febbraio",
    "Mar March mars Mär Mrz März marzo",
    "Apr April avr avril abr abril aprile",
    "May mai mayo mag maggio",
    "Jun June juin Juni junio giu giugno",
    "Jul July juil juillet Juli julio lug luglio",
    "Aug August aoû août aou aout ago agosto",
    "Sep Sept September septembre septiembre set settembre",
    "Oct October octobre Okt Oktober octubre ott ottobre",
    "Nov November novembre noviembre",
    "Dec December déc décembre decembre Dez Dezember dic diciembre dicembre",
)
# dateutil fills in what the text lacks, so a date is whole only if both of these give the same.
_FILLERS = (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 3))
MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "#num!", "#div/0!")
_GAPS = " \u00a0\u202f'\u2019"
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


ORDERS: tuple[Order, ...] = ("day first", "month first")


class _Words(parser.parserinfo):
    """The months in English, French, German, Spanish and Italian."""

    MONTHS = [tuple(names.split()) for names in _MONTHS]  # noqa: RUF012
    JUMP = [*parser.parserinfo.JUMP, "_", "er"]  # noqa: RUF012


_PARSER = parser.parser(_Words())


def date_readings(text: str) -> dict[Order, datetime.date]:
    """The date that ``text`` means under each order of day and month that fits it.

    A spelling that starts with the year, or names the month, gives the same date under both.
    """
    if len(text) > _LONGEST:
        return {}
    numeric = re.match(r"\s*(\d\d?)\W+\d\d?\W+\d", text)
    readings: dict[Order, datetime.date] = {}
    for order in ORDERS:
        day_first = bool(numeric) and order == "day first"
        try:
            date, other = (
                _PARSER.parse(text, filler, ignoretz=True, dayfirst=day_first).date()
                for filler in _FILLERS
            )
        except (ValueError, ArithmeticError):
            continue
        # Where the order asked for gives no date, dateutil takes the other one.
        in_order = not numeric or int(numeric[1]) == (date.day if day_first else date.month)
        if date == other and in_order:
            readings[order] = date
    return readings


def _separators(decimal: str) -> str:
    return _GAPS + ("." if decimal == "," else ",")


def number_pattern(decimal: str) -> str:
    """A regular expression for a whole cell that is a number with this decimal mark."""
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_separators(decimal)}]\d{{3}})+)"
    finite = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?"
    return f"^[+\u2212-]?({finite}|(?i:inf(inity)?))$"


_NUMBER = {decimal: re.compile(number_pattern(decimal)) for decimal in ".,"}


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return any(pattern.match(cell) for pattern in _NUMBER.values())


def decimal_marks(cells: Iterable[str]) -> tuple[set[str], str]:
    """The decimal marks that some cell proves, and a cell like 1,234 that proves none."""
    proven: set[str] = set()
    ambiguous = ""
    for cell in cells:
        fits = [decimal for decimal, pattern in _NUMBER.items() if pattern.match(cell)]
        if len(fits) == 1:
            proven.update(fits)
        elif _EITHER_WAY.fullmatch(cell):
            ambiguous = cell
    return proven, ambiguous


def plain_number(cell: str, decimal: str) -> str:
    """A number with a decimal point and no separators."""
    digits = re.sub(f"[{_separators(decimal)}]", "", cell)
    return digits.replace(",", ".").replace("\u2212", "-")


def plain_numbers(cells: pa.ChunkedArray, decimal: str) -> tuple[pa.ChunkedArray, str | None]:
    """The cells with decimal points and no separators, and the first that is no number, if any.

    Missing values become nulls.
    """
    cells = pc.utf8_trim(cells, ' \t\u00a0"')
    missing = pc.is_in(pc.utf8_lower(cells), pa.array(MISSING))
    valid = pc.or_(missing, pc.match_substring_regex(cells, number_pattern(decimal)))
    strays = cells.filter(pc.invert(valid))
    cells = pc.replace_substring_regex(cells, f"[{_separators(decimal)}]", "")
    cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "\u2212", "-")
    return pc.if_else(missing, None, cells), strays[0].as_py() if len(strays) else None
