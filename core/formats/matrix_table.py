"""A spillover matrix as a table: one row a dye, one column a detector."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import Floats
from ..cytometry.compensation import Compensation, from_spillover
from ..errors import InputError
from .numbers import decimal_marks, is_number, plain_numbers
from .spreadsheet import from_text
from .tables import is_index, read_rows, sniff, tidy, title_key

MAX_MATRIX_BYTES = 2**20
_REMEDY = "Give one row for each dye and one column for each detector, with 1 on the diagonal."


def read_matrix_table(path: str | PathLike[str]) -> Compensation:
    """Read a square matrix from CSV, as FlowJo, flowCore and spreadsheets write it.

    The rows follow the columns' order, unless a column names them. A diagonal of 100 means
    percentages.
    """
    path = Path(path)
    if path.is_file() and path.stat().st_size > MAX_MATRIX_BYTES:
        raise InputError(path, f"It is larger than a matrix's {MAX_MATRIX_BYTES:,} bytes", _REMEDY)
    layout = sniff(path, _is_header)
    rows = [
        cells for _, row in read_rows(layout) if any(cells := [tidy(c).strip("\x1a") for c in row])
    ]
    width = len(layout.header)
    if any(any(row[width:]) for row in rows):
        raise InputError(path, "A row has more cells than the header", _REMEDY)
    columns = [[row[at] if at < len(row) else "" for row in rows] for at in range(width)]
    numbered = [any(is_number(cell.removesuffix("%").strip()) for cell in c) for c in columns]
    numeric = [at for at, title in enumerate(layout.header) if numbered[at] and not is_index(title)]
    if len(numeric) != len(rows) or len(rows) < 2:
        raise InputError(path, f"It has {len(rows)} rows for {len(numeric)} detectors", _REMEDY)
    names = [_detector(layout.header[at]) for at in numeric]
    values = _numbers(path, [columns[at] for at in numeric]).T
    for dyes in (column for column, own in zip(columns, numbered, strict=True) if not own):
        keys = [title_key(_detector(dye)) for dye in dyes]
        if sorted(keys) == sorted(map(title_key, names)):
            values = values[[keys.index(title_key(name)) for name in names]]
            break
    values = values / 100 if np.allclose(np.diag(values), 100, rtol=1e-3) else values
    if not np.allclose(np.diag(values), 1, rtol=1e-3):
        cause = "Its diagonal is not 1 or 100, so it is no spillover matrix; it may be the inverse"
        raise InputError(path, cause, _REMEDY)
    return from_spillover(names, values, path)


def matrix_table(matrix: Compensation) -> pd.DataFrame:
    """The table that `read_matrix_table` reads, with the rows' names in an untitled column."""
    rows = [(dye, *row) for dye, row in zip(matrix.outputs, matrix.matrix, strict=True)]
    return pd.DataFrame(rows, columns=["", *matrix.detectors])


def _is_header(row: Sequence[str]) -> bool:
    return sum(map(bool, row)) > 1 and not any(map(is_number, row))


def _detector(title: str) -> str:
    """FlowJo titles a column ``detector :: stain``."""
    return from_text(title).partition("::")[0].strip().removeprefix("Comp-")


def _numbers(path: Path, columns: list[list[str]]) -> Floats:
    cells = [cell.removesuffix("%").strip() for column in columns for cell in column]
    proven, ambiguous = decimal_marks(cells)
    # No spillover runs into thousands, so the mark of 1,234 parts decimals.
    decimal = "," if proven == {","} or (not proven and "," in ambiguous) else "."
    plain, stray = plain_numbers(pa.chunked_array([cells]), decimal)
    if stray is not None or plain.null_count:
        cause = f"It holds '{stray[:40]}', which is no number" if stray else "A cell has no number"
        raise InputError(path, cause, _REMEDY)
    return plain.cast(pa.float64()).to_numpy().reshape(len(columns), -1)
