"""Tables as CSV or xlsx that a spreadsheet opens without running any of it."""

import io
import re

import pandas as pd

from ..errors import InputError

_XLSX_ROWS, _XLSX_COLUMNS = 1_048_576, 16_384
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


def table_file(table: pd.DataFrame, name: str) -> bytes:
    """The content of a ``.csv`` or ``.xlsx`` file, either of which Excel opens with its accents."""
    suffix = name.lower().rpartition(".")[2]
    if suffix == "csv":
        return csv_text(table).encode("utf-8-sig")
    if suffix != "xlsx":
        raise InputError(name, "is no name for a table", "End the name in .csv or .xlsx.")
    if len(table) >= _XLSX_ROWS or table.shape[1] > _XLSX_COLUMNS:
        cause = f"would have {len(table):,} rows and {table.shape[1]:,} columns, too many for Excel"
        raise InputError(name, cause, "Ask for one measure, or write a .csv file.")
    return _xlsx(table)


def _xlsx(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("gatescope")
    sheet.freeze_panes = "B2"

    def entry(value: object) -> object:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        text.data_type = "s"  # or "=A1" would be a formula
        return text

    for row in [table.columns, *table.astype(object).to_numpy()]:
        sheet.append([entry(value) for value in row])
    book.save(stream := io.BytesIO())
    return stream.getvalue()
