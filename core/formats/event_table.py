"""Events in a CSV, TSV or Parquet table: one row an event, one column a channel."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import accumulate, pairwise
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ..arrays import Floats
from ..cytometry.channels import Channel
from ..cytometry.names import unique_names
from ..errors import InputError
from .cells import MISSING, decimal_marks, is_number, plain_numbers
from .events import MAX_CHANNELS
from .labels import Labels, label_column, labels_from_cells
from .tables import SAVE_AS_CSV, Layout, blocks, is_index, read_block, sniff, tidy

_BATCH_ROWS = 65_536
_SAMPLED_CELLS = 20_000


@dataclass(frozen=True)
class _Text:
    """A text table's blocks, which are parsed one at a time."""

    layout: Layout
    blocks: tuple[range, ...]

    def batches(self, part: int) -> Iterator[pa.Table]:
        table = read_block(self.layout, self.blocks[part])
        filled = (pc.not_equal(pc.utf8_trim(cells, " \t\x1a"), "") for cells in table.columns)
        yield table.filter(reduce(pc.or_, filled))


@dataclass(frozen=True)
class _Parquet:
    """A Parquet file's row groups, which are read a batch at a time."""

    path: Path

    def batches(self, part: int) -> Iterator[pa.Table]:
        with pyarrow.parquet.ParquetFile(self.path) as file:
            for batch in file.iter_batches(_BATCH_ROWS, row_groups=[part], use_threads=False):
                yield pa.Table.from_batches([batch])


@dataclass(frozen=True)
class EventTable:
    """A table as an `EventSource`. ``edges`` holds the first event of each part of the file."""

    path: Path
    channels: tuple[Channel, ...]
    notes: tuple[str, ...]
    storage: _Text | _Parquet = field(repr=False)
    edges: tuple[int, ...] = field(repr=False)
    columns: tuple[int, ...]
    label_column: int | None
    decimal: str

    @property
    def n_events(self) -> int:
        return self.edges[-1]

    @property
    def keywords(self) -> Mapping[str, str]:
        return {}

    @property
    def labels(self) -> Labels | None:
        """The label column, if there is one. It is read from the file each time."""
        if self.label_column is None:
            return None
        parts = range(len(self.edges) - 1)
        columns = (t[self.label_column] for part in parts for t in self.storage.batches(part))
        with _refusing(self.path):
            return labels_from_cells(
                self.path, (c.cast(pa.string()).fill_null("") for c in columns)
            )

    def read(self, start: int, stop: int) -> Floats:
        """Events ``start`` to ``stop``, with NaN for empty cells."""
        start, stop, _ = slice(start, stop).indices(self.n_events)
        pieces: list[Floats] = [np.empty((0, len(self.channels)))]
        with _refusing(self.path):
            for part, (at, end) in enumerate(pairwise(self.edges)):
                if end <= start or stop <= max(at, start):
                    continue
                for table in self.storage.batches(part):
                    if at + len(table) > start:
                        pieces.append(self.values(table[max(start - at, 0) : stop - at]))
                    at += len(table)
                    if at >= stop:
                        break
        return np.concatenate(pieces)

    def values(self, table: pa.Table) -> Floats:
        """The channels of a batch of rows, as numbers."""
        events = np.empty((len(table), len(self.columns)))
        for at, (column, channel) in enumerate(zip(self.columns, self.channels, strict=True)):
            events[:, at] = self._numbers(table[column], channel.name).to_numpy()
        return events

    def _numbers(self, cells: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
        if self.decimal == ".":
            with suppress(pa.ArrowInvalid):
                return cells.cast(pa.float64(), safe=False)
        cells, stray = plain_numbers(cells, self.decimal)
        if stray is not None:
            mark = "point" if self.decimal == "." else "comma"
            cause = (
                f"The column {name} holds '{stray[:40]}', which is no number with a decimal {mark}"
            )
            raise InputError(self.path, cause, "Correct or remove that row.")
        return cells.cast(pa.float64())


def open_event_table(path: str | PathLike[str]) -> EventTable:
    """Read a table through once, to count and check its events. None of them are kept."""
    path = Path(path)
    with _refusing(path):
        table, parts = (_open_parquet if path.suffix.lower() == ".parquet" else _open_text)(path)
        counts, top = [], np.ones(len(table.channels))
        for part in range(parts):
            counts.append(0)
            for batch in table.storage.batches(part):
                events = table.values(batch)
                top = np.maximum(top, events.max(axis=0, initial=1, where=np.isfinite(events)))
                counts[-1] += len(events)
    channels = tuple(replace(c, range=float(t)) for c, t in zip(table.channels, top, strict=True))
    notes = table.notes if sum(counts) else (*table.notes, "The sample has no events.")
    return replace(table, channels=channels, edges=(0, *accumulate(counts)), notes=notes)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        cause = f"The table cannot be read ({str(error)[:120]})"
        raise InputError(path, cause, "Check that the file is there and whole.") from error


def _open_parquet(path: Path) -> tuple[EventTable, int]:
    with pyarrow.parquet.ParquetFile(path) as file:
        schema, parts = file.schema_arrow, file.num_row_groups
    titles = ["" if name.startswith("__index_level_") else tidy(name) for name in schema.names]
    numeric = [pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in schema.types]
    return _describe(path, _Parquet(path), titles, numeric, ()), parts


def _is_header(row: Sequence[str]) -> bool:
    words = [cell for cell in row if any(map(str.isalpha, cell)) and not is_number(cell)]
    return 2 * len(words) > sum(map(bool, row))


def _open_text(path: Path) -> tuple[EventTable, int]:
    layout = sniff(path, _is_header)
    if any(layout.header) and all(is_number(title) for title in layout.header if title):
        raise InputError(path, "It has no header row", "Add a first row that names the channels.")
    storage = _Text(layout, tuple(blocks(layout)))
    head: list[list[str]] = [[] for _ in layout.header]
    if storage.blocks:
        rows = next(storage.batches(0))[: max(20, _SAMPLED_CELLS // len(head))]
        head = [[tidy(cell).strip('"') for cell in cells.to_pylist()] for cells in rows.columns]
        head = [[cell for cell in cells if cell.lower() not in MISSING] for cells in head]
    numeric = [2 * sum(map(is_number, cells)) >= len(cells) for cells in head]
    table = _describe(path, storage, layout.header, numeric, layout.notes)
    decimal = _decimal(layout, [cell for column in table.columns for cell in head[column]])
    return replace(table, decimal=decimal), len(storage.blocks)


def _decimal(layout: Layout, cells: list[str]) -> str:
    proven, ambiguous = decimal_marks(cells)
    if proven:
        return "," if proven == {","} else "."
    if "," in ambiguous or (ambiguous and layout.delimiter == ";"):
        cause = f"In '{ambiguous}', the mark could part decimals or thousands"
        raise InputError(layout.path, cause, f"Remove any thousands separators. {SAVE_AS_CSV}")
    return "."


def _describe(
    path: Path,
    storage: _Text | _Parquet,
    titles: Sequence[str],
    numeric: Sequence[bool],
    notes: Sequence[str],
) -> EventTable:
    labelled = label_column(titles)
    titled = [at for at, title in enumerate(titles) if at != labelled and not is_index(title)]
    columns = [at for at in titled if numeric[at]]
    if not columns:
        raise InputError(path, "It has no column of numbers", "Give one column for each channel.")
    if len(columns) > MAX_CHANNELS:
        cause = f"It has {len(columns):,} channels; the limit is {MAX_CHANNELS:,}"
        raise InputError(
            path, cause, "Give one row for each event, and one column for each channel."
        )
    # FlowJo's CSV export titles a column "detector :: stain".
    parts = [titles[at].partition("::") for at in columns]
    names = unique_names(name.strip() or label.strip() for name, _, label in parts)
    channels = tuple(Channel(n, part[2].strip()) for n, part in zip(names, parts, strict=True))
    if text := [titles[at] for at in titled if not numeric[at]]:
        notes = (*notes, f"Columns of text are left out: {', '.join(text)}.")
    return EventTable(path, channels, tuple(notes), storage, (0,), tuple(columns), labelled, ".")
