"""Tables as Excel and R write them: their encoding, delimiter and header, and their cells."""

import codecs
import csv
import datetime
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import pyarrow as pa
import pyarrow.csv

from ..errors import InputError

SAVE_AS_CSV = "Save it again as 'CSV UTF-8', with one header row."

_HEAD_BYTES = 2**20
_BLOCK_BYTES = 4 * 2**20
_HEAD_ROWS = 200
_EXCEL_ROWS = 100_000
_NO_DELIMITER = "\x1f"
_DETECTED_BYTES = 64 * 2**20
# What Excel and R write. Among all encodings, a few accents would be too little to go by. None of
# these needs the byte-order mark, so a block of a large table is decoded by itself.
_ENCODINGS = ("ascii", "utf-8", "utf-16-le", "utf-16-be", "cp1252", "latin-1")
_INDEX_TITLE = re.compile(r"|#|unnamed: ?0|\.\.\.1|index|row|row\.?names?", re.IGNORECASE)

HeaderTest = Callable[[Sequence[str]], bool]
Rows = list[tuple[int, list[str]]]
"""Each with the number of its line."""


@dataclass(frozen=True)
class Layout:
    """How a text table is written. Its rows start at byte ``start``, on line ``first_line``."""

    path: Path
    encoding: str
    delimiter: str
    header: tuple[str, ...]
    start: int
    first_line: int
    notes: tuple[str, ...]


@lru_cache(maxsize=4096)
def title_key(title: str) -> str:
    """A column's title without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", title).casefold()


def is_index(title: str) -> bool:
    """Whether the title is what R and pandas give to a column of row numbers."""
    return _INDEX_TITLE.fullmatch(title) is not None


@lru_cache(maxsize=4096)
def tidy(cell: str) -> str:
    """The cell with composed accents, and no padding, invisible characters or runs of spaces."""
    return " ".join(re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", cell)).split())


def find_header(rows: Sequence[Sequence[str]], is_header: HeaderTest) -> int | None:
    """The row, below any title, that heads the table.

    Rows that pass ``is_header`` come first, and among them those that are as wide as the table.
    """
    filled = {at: count for at, row in enumerate(rows) if (count := sum(map(bool, map(tidy, row))))}
    if not filled:
        return None
    widths = Counter(filled.values())
    usual = max(widths, key=lambda width: (widths[width], width))

    def spans_table(at: int) -> bool:
        if filled[at] != usual - 1:
            return filled[at] >= usual > 1 or filled[at] == usual
        # A column of row numbers has an empty title, or none.
        below = rows[at + 1] if at + 1 in filled else [""]
        return not rows[at][0] or (len(below) > len(rows[at]) and below[0].isdigit())

    named = [at for at in filled if 2 * filled[at] >= usual and is_header([*map(tidy, rows[at])])]
    return min(named or filled, key=lambda at: not spans_table(at))


def sniff(path: Path, is_header: HeaderTest) -> Layout:
    """Work out a text table's layout. ``is_header`` recognises its header row."""
    try:
        with path.open("rb") as file:
            data = file.read(_DETECTED_BYTES)
        found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=_DETECTED_BYTES)
        encoding = (found["encoding"] or "ascii").replace("ascii", "utf-8")
        head = codecs.getincrementaldecoder(encoding)().decode(data[:_HEAD_BYTES])
    except OSError as error:
        cause = f"The file cannot be opened ({error.strerror})"
        raise InputError(path, cause, "Check that it exists and that you may read it.") from error
    except UnicodeError as error:
        raise InputError(path, f"It is not {encoding} text", SAVE_AS_CSV) from error
    if "\0" in head or head.startswith("PK\x03\x04"):
        raise InputError(path, "It is not a text table", SAVE_AS_CSV)
    mark = "\ufeff" if head.startswith("\ufeff") else ""
    lines = io.StringIO(head.removeprefix(mark), newline="").readlines()[:_HEAD_ROWS]
    delimiter = _delimiter(lines, is_header)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    try:
        numbered = [(row, reader.line_num) for row in reader]
    except csv.Error as error:
        raise InputError(path, f"It is not a table ({error})", SAVE_AS_CSV) from error
    rows, ends = [row for row, _ in numbered], [end for _, end in numbered]
    at = find_header(rows, is_header)
    if at is None:
        raise InputError(path, "The table is empty", "Give it a header row, and rows below it.")
    header = [tidy(cell) for cell in rows[at]]
    body = [row for row in rows[at + 1 :] if any(row)]
    if body and all(len(row) == len(header) + 1 for row in body):
        # R leaves out the title of its row names; some exports end every row with a delimiter.
        header.insert(0 if any(row[-1] for row in body) else len(header), "")
    start = len("".join([mark, *lines[: ends[at]]]).encode(encoding))
    western = f"{path.name} is not UTF-8, and was read as Western European text."
    notes = () if encoding.startswith("utf") else (western,)
    return Layout(path, encoding, delimiter, tuple(header), start, ends[at] + 1, notes)


def read_table(path: Path, is_header: HeaderTest) -> tuple[list[str], Rows, list[str]]:
    """A small text or Excel table: its header, the rows that hold something, and notes."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        header, rows = _excel(path, is_header)
        return header, _filled_rows(path, header, rows), []
    layout = sniff(path, is_header)
    header = list(layout.header)
    return header, _filled_rows(path, header, _text_rows(layout)), list(layout.notes)


def _excel(path: Path, is_header: HeaderTest) -> tuple[list[str], Rows]:
    """The first worksheet that has the header, or else the first."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # about styles
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            pages = [_excel_rows(page) for page in book.worksheets]
    except Exception as error:  # openpyxl lets errors of zip, XML and its own pass.
        raise InputError(path, "It cannot be read as an Excel workbook", SAVE_AS_CSV) from error
    headed = [
        (rows, at) for rows in pages if (at := find_header(rows[:200], is_header)) is not None
    ]
    if not headed:
        raise InputError(path, "The workbook is empty", "Give it a header row, and rows below it.")
    rows, at = next(((r, at) for r, at in headed if is_header(r[at])), headed[0])
    if len(rows) > _EXCEL_ROWS and any(map(any, rows[-100:])):
        cause = f"It has more rows than the limit for an Excel table, {_EXCEL_ROWS:,}"
        raise InputError(path, cause, "Keep only the rows of the table.")
    header = rows[at] + [""] * (max(map(len, rows)) - len(rows[at]))
    return header, list(enumerate(rows, 1))[at + 1 :]


def _excel_rows(page: Any) -> list[list[str]]:
    page.reset_dimensions()  # The size that a worksheet states can be wrong.
    return [[*map(_excel_text, row)] for row in islice(page.iter_rows(), _EXCEL_ROWS + 1)]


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


def _text_rows(layout: Layout) -> Rows:
    text = _decode(layout, layout.path.read_bytes()[layout.start :])
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=layout.delimiter,
        skipinitialspace=True,
        strict=False,
    )
    try:
        rows = [(layout.first_line + reader.line_num - 1, row) for row in reader]
    except csv.Error as error:
        raise InputError(layout.path, f"It is not a table ({error})", SAVE_AS_CSV) from error
    spanning = [cell for _, row in rows for cell in row if len(cell.splitlines()) > 1]
    if spanning and text.count('"') % 2:
        cause = f"The quote before '{spanning[0].splitlines()[0][:40]}' is never closed"
        raise InputError(layout.path, cause, "Close or remove it.")
    return rows


def blocks(layout: Layout) -> Iterator[range]:
    """The table's rows, cut at line ends into ranges of a few million bytes."""
    with layout.path.open("rb") as file:
        offset = file.seek(layout.start)
        while data := file.read(_BLOCK_BYTES):
            size = len(data) if len(data) < _BLOCK_BYTES else _after_last_line(layout, data)
            yield range(offset, offset + size)
            offset = file.seek(offset + size)


def read_block(layout: Layout, block: range, columns: Sequence[int] | None = None) -> pa.Table:
    """The block's cells as text, in columns named by position. An empty line is a row of them."""
    with layout.path.open("rb") as file:
        file.seek(block.start)
        data = file.read(len(block))
    if layout.encoding != "utf-8":
        data = _decode(layout, data).encode()
    names = [str(column) for column in range(len(layout.header))]
    odd_rows: list[pyarrow.csv.InvalidRow] = []

    def on_odd_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f' \t\x1a"{layout.delimiter}'):
            return "skip"
        odd_rows.append(row)
        return "error"

    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter, ignore_empty_lines=False, invalid_row_handler=on_odd_row
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[names[column] for column in columns or ()],
            ),
        )
    except pa.ArrowInvalid as error:
        cause = "It cannot be read as a table"
        for row in odd_rows[:1]:
            cause = (
                f"The row '{row.text[:80]}' has {row.actual_columns} cells, "
                f"and the header {row.expected_columns}"
            )
        raise InputError(
            layout.path, cause, f"Correct or remove that row. {SAVE_AS_CSV}"
        ) from error


def _decode(layout: Layout, data: bytes) -> str:
    try:
        return data.decode(layout.encoding)
    except UnicodeDecodeError as error:
        raise InputError(layout.path, f"It is not {layout.encoding} text", SAVE_AS_CSV) from error


def _delimiter(lines: list[str], is_header: HeaderTest) -> str:
    """What clevercsv chooses among the marks in the header, or after R's numbers of the rows.

    Other marks belong to names: a column of labels may well hold ``Q1: CD4- , CD8+``.
    """
    from clevercsv import Detector

    headers = [line for line in lines if is_header([*map(tidy, re.split(r'[\t;,|"]', line))])]
    marks = re.findall(r"[\t;,|]", "".join(headers or lines[:1]))
    marks += re.findall(r'(?m)(?:^"?1"?(?=[\t;,|])|"(?= "))(.)', text := "".join(lines))
    dialect = Detector().detect(text, delimiters=sorted(set(marks))) if marks else None
    return (dialect and dialect.delimiter) or _NO_DELIMITER


def _after_last_line(layout: Layout, data: bytes) -> int:
    for line_end in ("\n".encode(layout.encoding), "\r".encode(layout.encoding)):
        at = data.rfind(line_end)
        while at > 0 and at % len(line_end):
            at = data.rfind(line_end, 0, at)
        if at >= 0:
            return at + len(line_end)
    raise InputError(layout.path, f"A line is longer than {_BLOCK_BYTES:,} bytes", SAVE_AS_CSV)
