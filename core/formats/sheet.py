"""The sample sheet: one row a sample, with whatever the laboratory knows about it."""

import datetime
import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..cytometry.names import unique_names
from ..errors import InputError
from .tables import SAVE_AS_CSV, find_header, is_index, read_rows, sniff, tidy, title_key

MAX_SHEET_BYTES = 20 * 2**20
MAX_SHEET_ROWS = 100_000

_SAMPLE_TITLES = (
    *("sample", "sampleid", "samplename", "samples"),
    *("file", "filename", "fcs", "fcsfile", "fcsfilename", "fil", "files"),
)
_EXTENSION = re.compile(r"\.(fcs|lmd|csv|tsv|parquet)$", re.IGNORECASE)

Rows = list[tuple[int, list[str]]]


@dataclass(frozen=True, eq=False)
class Sheet:
    """The cells as they were typed, with ``sample`` first and the titles in lower case."""

    table: pd.DataFrame
    notes: tuple[str, ...] = ()


def read_sheet(path: str | PathLike[str], *, samples: Collection[str] = ()) -> Sheet:
    """Read a CSV, TSV or Excel sheet.

    Parameters
    ----------
    path
        A table with one row a sample.
    samples
        The study's samples. Rows that spell one of them differently take its name, and of
        several columns that could name the samples, the one that names most of them is used.
    """
    path = Path(path)
    if path.is_file() and path.stat().st_size > MAX_SHEET_BYTES:
        cause = f"It is larger than the limit for a sample sheet, {MAX_SHEET_BYTES:,} bytes"
        raise InputError(path, cause, "Keep one row for each sample.")
    header, rows, notes = (_excel if path.suffix.lower() in (".xlsx", ".xlsm") else _text)(path)
    rows = _filled_rows(path, header, rows)
    columns = [[row[at] for _, row in rows] for at in range(len(header))]
    key, names = _sample_column(path, header, columns, samples)
    if names and names[-1].casefold() in ("total", "sum", "mean") and names[-1] not in samples:
        names[-1] = ""
    kept = [at for at, name in enumerate(names) if name]
    if lines := [str(line) for (line, _), name in zip(rows, names, strict=True) if not name]:
        notes.append(
            f"{path.name}: rows that name no sample are left out ({', '.join(lines[:9])})."
        )

    titles, cells = ["sample"], [[names[at] for at in kept]]
    for at, title in enumerate(header):
        if at != key and (title or any(columns[at])) and not (at == 0 and is_index(title)):
            titles.append(title.lower() or f"column {at + 1}")
            cells.append([columns[at][row] for row in kept])
    table = pd.DataFrame(dict(zip(unique_names(titles), cells, strict=True)), dtype=str)
    table = table.drop_duplicates(ignore_index=True)
    for name, count in Counter(table["sample"]).items():
        if count > 1:
            cause = f"The sample {name} has {count} rows that differ"
            raise InputError(path, cause, "Keep one row for each sample.")
    return Sheet(table, tuple(notes))


def _is_header(row: Sequence[str]) -> bool:
    return any(title_key(cell) in _SAMPLE_TITLES for cell in row)


def _text(path: Path) -> tuple[list[str], Rows, list[str]]:
    layout = sniff(path, _is_header)
    return list(layout.header), read_rows(layout), list(layout.notes)


def _excel(path: Path) -> tuple[list[str], Rows, list[str]]:
    """The first worksheet that has a column of samples, or else the first."""
    import openpyxl

    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")  # About styles and extensions that are not needed.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            pages = [_excel_rows(page) for page in book.worksheets]
    except Exception as error:  # openpyxl lets errors of zip, XML and its own pass.
        raise InputError(path, "It cannot be read as an Excel workbook", SAVE_AS_CSV) from error
    headed = [
        (rows, at) for rows in pages if (at := find_header(rows[:200], _is_header)) is not None
    ]
    if not headed:
        raise InputError(path, "The workbook is empty", "Give it a header row, and rows below it.")
    rows, at = next(((r, at) for r, at in headed if _is_header(r[at])), headed[0])
    if len(rows) > MAX_SHEET_ROWS and any(map(any, rows[-100:])):
        cause = f"It has more rows than the limit for a sample sheet, {MAX_SHEET_ROWS:,}"
        raise InputError(path, cause, "Keep one row for each sample.")
    header = rows[at] + [""] * (max(map(len, rows)) - len(rows[at]))
    return header, list(enumerate(rows, 1))[at + 1 :], []


def _excel_rows(page: Any) -> list[list[str]]:
    page.reset_dimensions()  # The size that a worksheet states can be wrong.
    return [[*map(_excel_text, row)] for row in islice(page.iter_rows(), MAX_SHEET_ROWS + 1)]


def _excel_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.date().isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        # Excel shows 007 for the number 7 under the format 000.
        digits = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0
        return str(int(value)).zfill(digits)
    return "" if value is None else tidy(str(value))


def _filled_rows(path: Path, header: list[str], rows: Rows) -> Rows:
    """The rows that hold something, each as wide as the header."""
    filled = []
    for line, row in rows:
        cells = [tidy(cell).strip("\x1a") for cell in row] + [""] * (len(header) - len(row))
        if any(cells[len(header) :]):
            cause = f"Line {line} has {len(row)} cells, and the header {len(header)}"
            raise InputError(path, cause, f"Look for a stray delimiter or quote. {SAVE_AS_CSV}")
        if any(cells) and cells[: len(header)] != header:
            filled.append((line, cells))
    return filled


def _sample_column(
    path: Path, header: list[str], columns: list[list[str]], samples: Collection[str]
) -> tuple[int, list[str]]:
    """The position of the column that names the samples, and their names."""
    keys = [title_key(title) for title in header]
    titled = [keys.index(title) for title in _SAMPLE_TITLES if title in keys]
    known = set(samples)
    names = {at: _sample_names(columns[at], known) for at in titled or range(len(header))}
    best = max(names, key=lambda at: len(known.intersection(names[at])))
    if not titled and (2 * len(known.intersection(names[best])) <= len(known) or not known):
        cause = f"None of its columns ({', '.join(header[:8])}) is called 'sample'"
        raise InputError(path, cause, "Give that title to the column of file names.")
    return best, names[best]


def _sample_names(cells: list[str], samples: set[str]) -> list[str]:
    """Each cell without its extension, spelled as the sample that it alone can mean."""
    names = [
        cell if cell in samples else _EXTENSION.sub("", cell).replace("\\", "/") for cell in cells
    ]
    for fold in (str.casefold, _last_part, _without_zeros):
        unmatched = Counter(fold(name) for name in set(names) - samples)
        free: dict[str, list[str]] = {}
        for sample in samples.difference(names):
            free.setdefault(fold(sample), []).append(sample)
        only = {key: found[0] for key, found in free.items() if len(found) == unmatched[key] == 1}
        names = [n if n in samples or not n else only.get(fold(n), n) for n in names]
    return names


def _last_part(name: str) -> str:
    return tidy(name.rpartition("/")[2]).casefold()


def _without_zeros(name: str) -> str:
    """Excel turns the sample 007 into 7."""
    return name.lstrip("0") if name.isdigit() else name
