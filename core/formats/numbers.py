"""Numbers in tables, with either decimal mark and with or without thousands separators."""

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "#num!", "#div/0!")

_GAPS = " \u00a0\u202f'\u2019"
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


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
