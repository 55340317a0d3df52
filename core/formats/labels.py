"""Label files: one row an event, naming the population that it was gated into."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Ints
from ..cytometry.gates import MOST_GATES, refuse_too_many
from ..cytometry.names import UNGATED, natural_key, population_key
from ..errors import InputError
from ..store.atomic import atomic_write
from .spreadsheet import as_text, from_text
from .tables import Layout, blocks, is_index, read_block, sniff, tidy, title_key

_MOST_SPELLINGS = 5 * MOST_GATES  # before those that differ in case or spacing are merged
LABEL_TITLES = ("label", "labels", "population", "populations", "gate", "gates", "celltype")

REMOVED = -2
"""The code of an event that cleaning removed. It counts nowhere, not even as ungated."""
_REMOVED_LABEL = "(removed)"
_NO_GATE, _EMPTY = -1, -3
_STEP = 2**20


@dataclass(frozen=True, eq=False)
class Labels:
    """Each event's population, as a position in ``names``; -1 is no gate; or `REMOVED`."""

    names: tuple[str, ...]
    codes: Ints
    notes: tuple[str, ...] = ()


def label_column(header: Sequence[str]) -> int | None:
    """The position of the column whose title says that it holds labels."""
    keys = [title_key(title) for title in header]
    return next((keys.index(title) for title in LABEL_TITLES if title in keys), None)


def read_labels(path: str | PathLike[str], n_events: int) -> Labels:
    """The labels of a sample of ``n_events`` events; any other length is refused.

    Parameters
    ----------
    path
        A text table with a header and one row an event.
    n_events
        The number of events in the sample's file.

    Returns
    -------
    Labels
        With ``codes`` of shape (n_events,).
    """
    path = Path(path)
    layout = sniff(path, lambda row: label_column(row) is not None)
    column = _only_column(layout)
    names, codes, notes = _encode(path, _cells(layout, column))
    filled = np.count_nonzero(codes != _EMPTY)
    title = population_key(layout.header[column])
    keys = [*map(population_key, names), UNGATED]
    if title in keys and label_column(layout.header) is None:
        cause = f"It has no header: its first row, '{layout.header[column]}', is a label"
        raise InputError(path, cause, "Add a first row that says 'label'.")
    if len(codes) > n_events == filled:
        codes = codes[codes != _EMPTY]
    elif len(codes) > n_events and (codes[n_events:] == _EMPTY).all():
        notes.append(
            f"{path.name} ends in more empty rows than there are events; they are ignored."
        )
        codes = codes[:n_events]
    if len(codes) != n_events:
        cause = f"It has {len(codes):,} labels, and its sample has {n_events:,} events"
        raise InputError(path, cause, "Give one row for each event, with 'ungated' for no gate.")
    names = tuple(map(from_text, names))
    return Labels(names, _filled(codes), (*layout.notes, *notes))


def labels_from_cells(path: Path, cells: Iterable[pa.ChunkedArray]) -> Labels:
    """Labels from a table's column of text, a piece at a time."""
    names, codes, notes = _encode(path, cells)
    return Labels(names, _filled(codes), tuple(notes))


def write_labels(path: str | PathLike[str], labels: Labels) -> None:
    """Write a label file that `read_labels` reads back. It appears whole or not at all."""
    lines = np.array([_csv_line(name) for name in (*labels.names, _REMOVED_LABEL, UNGATED)], object)
    with atomic_write(Path(path), durable=False) as file:
        file.write(b"label\n")
        for at in range(0, len(labels.codes), _STEP):
            file.write("".join(lines[labels.codes[at : at + _STEP]].tolist()).encode())


def _filled(codes: Ints) -> Ints:
    codes[codes == _EMPTY] = _NO_GATE
    return codes


def _csv_line(name: str) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow([as_text(tidy(name))])
    return line.getvalue()


def _only_column(layout: Layout) -> int:
    named = label_column(layout.header)
    if named is not None:
        return named
    others = [at for at, title in enumerate(layout.header) if not is_index(title)]
    if len(others) != 1:
        cause = f"None of its columns ({', '.join(layout.header[:8])}) is called 'label'"
        raise InputError(layout.path, cause, "Give that title to the column of population names.")
    return others[0]


def _cells(layout: Layout, column: int) -> Iterator[pa.ChunkedArray]:
    """The label column, block by block, with a check that its rows were not sorted."""
    numbered = column > 0 and is_index(layout.header[0])
    last = -1
    for block in blocks(layout):
        table = read_block(layout, block, [0, column] if numbered else [column])
        if numbered:
            table = table.filter(pc.or_(pc.not_equal(table[0], ""), pc.not_equal(table[1], "")))
            index = table[0].filter(pc.match_substring_regex(table[0], r"^\d{1,18}$"))
            numbers = np.append(last, index.cast(pa.int64()).to_numpy())
            if (np.diff(numbers) < 0).any():
                cause = "Its row numbers are out of order, so its rows no longer follow the events"
                raise InputError(layout.path, cause, "Sort the table by its first column.")
            last = numbers[-1]
        yield table[str(column)]


def _encode(
    path: Path, cells: Iterable[pa.ChunkedArray]
) -> tuple[tuple[str, ...], Ints, list[str]]:
    """Names in alphabetical order, codes with `_EMPTY` for empty cells, and notes."""
    spellings: dict[str, int] = {}
    uses = np.zeros(_MOST_SPELLINGS, np.int64)
    pieces = [np.empty(0, np.int16)]
    for piece in cells:
        encoded = piece.combine_chunks().dictionary_encode()
        words = encoded.dictionary[: _MOST_SPELLINGS + 1].to_pylist()
        known = [spellings.setdefault(tidy(word), len(spellings)) for word in words]
        if max(len(words), len(spellings)) > _MOST_SPELLINGS:
            cause = f"It has more than {MOST_GATES:,} different labels, which is the limit"
            raise InputError(path, cause, "Check that the column holds population names.")
        pieces.append(np.array(known, np.int16)[encoded.indices.to_numpy()])
        uses += np.bincount(pieces[-1], minlength=_MOST_SPELLINGS)

    populations: dict[str, list[str]] = {}
    for spelling in sorted(spellings, key=lambda word: (-uses[spellings[word]], word)):
        populations.setdefault(population_key(spelling), []).append(spelling)
    reserved = {"": _EMPTY, UNGATED: _NO_GATE, _REMOVED_LABEL: REMOVED}
    keys = sorted(populations.keys() - reserved.keys(), key=natural_key)
    refuse_too_many(len(keys), path, "Its labels name")
    code_of = reserved | {key: code for code, key in enumerate(keys)}
    recode = np.array([code_of[population_key(word)] for word in spellings], np.int16)
    for codes in pieces:
        codes[:] = recode[codes]
    notes = [
        f"{path.name}: {' and '.join(map(repr, populations[key]))} are taken as one population."
        for key in keys
        if len(populations[key]) > 1
    ]
    if "NA" in spellings:
        notes.append(f"{path.name}: NA is taken as a population. Write 'ungated' for no gate.")
    return tuple(populations[key][0] for key in keys), np.concatenate(pieces), notes
