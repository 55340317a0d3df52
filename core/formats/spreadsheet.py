"""Tables as CSV that a spreadsheet opens without running any of it."""

import re

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"-[1-9]\d*|-(0|[1-9]\d*)\.\d+")  # a spreadsheet shows the same number


def as_text(value: object) -> object:
    """Put an apostrophe before a name or note that a spreadsheet would take for a formula."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return str(value).lower() if isinstance(value, bool) else value


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if as_text(cell[1:]) == cell else cell


def csv_text(table: pd.DataFrame) -> str:
    """The table without its index, with ``true`` and ``false`` for flags."""
    safe = table.copy()
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind not in "iuf":
            safe.isetitem(place, table.iloc[:, place].astype(object).map(as_text))
    header = [as_text(str(name)) for name in table.columns]
    return safe.to_csv(index=False, header=header, lineterminator="\n")
