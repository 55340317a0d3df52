"""The sample sheet: one row a sample, with whatever the laboratory knows about it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from ..cytometry.names import unique_names
from ..errors import InputError
from .tables import is_index, read_table, tidy, title_key

MAX_SHEET_BYTES = 20 * 2**20

_SAMPLE_TITLES = (
    *("sample", "sampleid", "samplename", "samples"),
    *("file", "filename", "fcs", "fcsfile", "fcsfilename", "fil", "files"),
)
_EXTENSION = re.compile(r"\.(fcs|lmd|csv|tsv|parquet)$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Sheet:
    """The cells as they were typed, with ``sample`` first and the titles in lower case."""

    table: pd.DataFrame
    notes: tuple[str, ...] = ()


def read_sheet(path: str | PathLike[str], *, samples: Collection[str] = ()) -> Sheet:
    """Read a CSV, TSV or Excel sheet, which has one row a sample.

    Rows that spell one of the study's ``samples`` differently take its name. Of several columns
    that could name the samples, the one that names most of them is used.
    """
    path = Path(path)
    if path.is_file() and path.stat().st_size > MAX_SHEET_BYTES:
        cause = f"It is larger than the limit for a sample sheet, {MAX_SHEET_BYTES:,} bytes"
        raise InputError(path, cause, "Keep one row for each sample.")
    header, rows, notes = read_table(path, _is_header)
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
