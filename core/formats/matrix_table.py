"""Spillover or spectra in a file: FlowJo's ``.mtx``, or a table with one row a dye."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import Floats
from ..cytometry.compensation import Compensation, from_spillover
from ..cytometry.dyes import are_spectral
from ..errors import InputError
from .cells import decimal_marks, is_number, plain_numbers
from .spreadsheet import from_text
from .tables import is_index, read_table, title_key
from .workspace.document import read_document
from .workspace.flowjo_axes import read_matrix

MAX_MATRIX_BYTES = 2**20
_REMEDY = "Give one row for each dye and one column for each detector, with 1 in the dye's own."
_SPECTRA_REMEDY = "Give each dye a row, with its name first and a peak of 1 among the detectors."
_HIGHEST_PEAK = 2  # times the usual one: a dye may be scaled to another detector than its brightest


def read_matrix_table(path: str | PathLike[str]) -> Compensation:
    """Read a matrix from mtx, CSV or xlsx, as FlowJo, flowCore, CATALYST and spreadsheets write it.

    The rows follow the columns' order, unless a column names them. Then a detector that only
    receives needs no row. A diagonal of 100 means percentages. Rows that are named after dyes, and
    are fewer than the detectors, are spectra.
    """
    path = Path(path)
    if path.suffix.lower() == ".mtx":
        return _read_mtx(path)
    header, rows = _cells(path)
    columns = [[row[at] for row in rows] for at in range(len(header))]
    numbered = [any(is_number(cell.removesuffix("%").strip()) for cell in c) for c in columns]
    numeric = [at for at, title in enumerate(header) if numbered[at] and not is_index(title)]
    names = [_detector(header[at]) for at in numeric]
    keys, own = list(map(title_key, names)), list(range(len(names)))
    texts = [column for column, has in zip(columns, numbered, strict=True) if not has]
    numbers = partial(_numbers, path, [columns[at] for at in numeric], names)
    for titles in (column for column in texts if len(set(column) - {""}) == len(rows)):
        if len(rows) > len(names) and are_spectral(detectors := list(map(_detector, titles))):
            values = numbers()
            return _spectra(path, [header[at] for at in numeric], detectors, values)
        if len(rows) < len(names) and (
            are_spectral(names) or not {title_key(_detector(one)) for one in titles} & set(keys)
        ):
            return _spectra(path, titles, names, numbers().T)
    if len(rows) < len(names) and are_spectral(names):
        raise InputError(path, "No column gives each spectrum a name of its own", _SPECTRA_REMEDY)
    for dyes in texts:
        named = [title_key(_detector(dye)) for dye in dyes]
        if len(set(named) & set(keys)) == len(rows):
            own = [keys.index(key) for key in named]
            break
        strays = [dye for dye, key in zip(dyes, named, strict=True) if key not in keys]
        if len(rows) < len(names) and 0 < len(strays) < len(rows):
            raise InputError(path, f"No column is called '{strays[0][:40]}', as a row is", _REMEDY)
    if len(own) != len(rows) or len(rows) < 2:
        raise InputError(path, f"It has {len(rows)} rows for {len(names)} detectors", _REMEDY)
    values, own = numbers().T[np.argsort(own)], sorted(own)
    diagonal = np.diag(values[:, own])
    scale = 100 if np.isclose(np.median(diagonal), 100, rtol=1e-3) else 1
    if len(odd := np.flatnonzero(~np.isclose(diagonal, scale, rtol=1e-3))):
        cause = f"Its diagonal has {diagonal[odd[0]]:g} for {names[own[odd[0]]]}, and not {scale}"
        raise InputError(path, cause + "; it may be the inverse" * (len(odd) > 1), _REMEDY)
    return from_spillover(names, values / scale, path, outputs=[names[at] for at in own])


def _spectra(path: Path, dyes: Sequence[str], names: Sequence[str], values: Floats) -> Compensation:
    """Spectra keep their scale, unless they are percentages or the instrument's own units."""
    dyes = [from_text(dye).rpartition("::")[2].strip() or _detector(dye) for dye in dyes]
    peaks = values.max(axis=1)
    usual = float(np.median(peaks))
    scaled = any(np.isclose(peaks, top, rtol=1e-3).mean() > 0.5 for top in (1, 100))
    for dye, row, peak in zip(dyes, values, peaks, strict=True):
        if peak <= -row.min() or (scaled and peak > _HIGHEST_PEAK * usual):
            at = int(np.abs(row).argmax())
            cause = f"The spectrum of {dye[:40]} reaches {row[at]:g} in {names[at]}"
            raise InputError(path, cause, _SPECTRA_REMEDY)
    if usual > _HIGHEST_PEAK:
        values = values / (usual if scaled else peaks[:, None])
    return from_spillover(names, values, path, outputs=dyes)


def _read_mtx(path: Path) -> Compensation:
    root, _ = read_document(path)
    found = read_matrix(next(root.iter("spilloverMatrix"), None), path)
    if found.compensation is None:
        remedy = "Save the matrix again from FlowJo's matrix editor, as .mtx or as CSV."
        raise InputError(path, found.fault or "It holds no spillover matrix", remedy)
    return found.compensation


def matrix_titles(path: Path) -> list[str]:
    """The detectors in the header of a table that is about as long as wide; else none."""
    with suppress(InputError):
        header, rows = _cells(path)
        return list(map(_detector, header)) if 0 < len(rows) <= 2 * len(header) else []
    return []


def _cells(path: Path) -> tuple[Sequence[str], list[list[str]]]:
    """The header, and the rows that hold something."""
    if path.is_file() and path.stat().st_size > MAX_MATRIX_BYTES:
        raise InputError(path, f"It is larger than a matrix's {MAX_MATRIX_BYTES:,} bytes", _REMEDY)
    header, rows, _ = read_table(path, _is_header)
    return header, [row for _, row in rows]


def matrix_table(matrix: Compensation) -> pd.DataFrame:
    """The table that `read_matrix_table` reads, with the rows' names in its first column."""
    rows = [(dye, *row) for dye, row in zip(matrix.outputs, matrix.matrix, strict=True)]
    return pd.DataFrame(rows, columns=["dye" * matrix.unmixes, *matrix.detectors])


def _is_header(row: Sequence[str]) -> bool:
    return sum(map(bool, row)) > 1 and not any(map(is_number, row))


def _detector(title: str) -> str:
    """FlowJo titles a column ``detector :: stain``."""
    return from_text(title).partition("::")[0].strip().removeprefix("Comp-")


def _numbers(path: Path, columns: list[list[str]], titles: Sequence[str]) -> Floats:
    cells = [cell.removesuffix("%").strip() for column in columns for cell in column]
    proven, ambiguous = decimal_marks(cells)
    # No spillover runs into thousands, so the mark of 1,234 parts decimals.
    decimal = "," if proven == {","} or (not proven and "," in ambiguous) else "."
    plain, stray = plain_numbers(pa.chunked_array([cells]), decimal)
    if stray is not None:
        raise InputError(path, f"It holds '{stray[:40]}', which is no number", _REMEDY)
    if plain.null_count:
        column, row = divmod(plain.to_pylist().index(None), len(columns[0]))
        cause = f"Row {row + 1} below the header has no number for {titles[column]}"
        raise InputError(path, cause, _REMEDY)
    return plain.cast(pa.float64()).to_numpy().reshape(len(columns), -1)
