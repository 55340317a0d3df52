"""The study's sample sheet, with a row for each sample."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from ...columns import Column
from ...cytometry.controls import control_reason
from ...errors import InputError
from ...formats.sheet import read_sheet
from ...lookup import only
from ...notes import Note, listing, skipped
from ...store.decisions import Decision
from .discovery import Files
from .sample import Sample
from .samples import find_sample

# Other tables are looked into only as far as that costs nothing.
_MOST_CANDIDATES = 20
_LARGEST_CANDIDATE = 2**20  # bytes


def sample_sheet(files: Files, samples: Sequence[Sample], notes: list[Note]) -> pd.DataFrame:
    """The sheet as text, indexed by sample. What is not used of it is added to ``notes``."""
    names = pd.Index([sample.name for sample in samples], name="sample")
    if not files.sheets:
        notes.extend(_possible_sheets(files, samples))
        return pd.DataFrame(index=names)
    path, *others = files.sheets
    notes.extend(Note("warning", f"is not used, because {path} is.", (str(p),)) for p in others)
    try:
        sheet = read_sheet(path, samples=list(names))
        owners = sheet.table["sample"].map(lambda typed: find_sample(typed, samples))
        table = sheet.table.assign(sample=owners).dropna(subset="sample").drop_duplicates()
        if twice := list(table["sample"][table["sample"].duplicated()]):
            raise InputError(path, f"has differing rows for {listing(twice)}", "Keep one of each.")
    except InputError as error:
        # A file such as metadata.csv may be about something else than the samples.
        note = skipped(error)
        notes.append(note if path.stem.lower() == "samples" else replace(note, level="warning"))
        return pd.DataFrame(index=names)
    assumed = (note for name in table.columns[1:] for note in Column.of(name, table[name]).notes)
    notes.extend(Note("info", text, (path.name,)) for text in (*sheet.notes, *assumed))
    if strangers := list(sheet.table["sample"][owners.isna()]):
        text = f"Rows that match no one sample are not used: {listing(strangers)}."
        notes.append(Note("warning", text, (path.name,)))
    specimens = names[[not control_reason(one.tube_name, one.groups) for one in samples]]
    if absent := tuple(specimens.difference(table["sample"], sort=False)):
        notes.append(Note("warning", f"Not in {path.name}.", absent))
    return table.set_index("sample").reindex(names).fillna("")


def _possible_sheets(files: Files, samples: Sequence[Sample]) -> Iterator[Note]:
    """A note on each table of another name that has one row for most of the samples."""
    names, events = {s.name for s in samples}, {s.source.path for s in samples}
    tables = [path for path in (*files.workbooks, *files.tables) if path not in events]
    for path in sorted(tables, key=lambda path: len(path.parts))[:_MOST_CANDIDATES]:
        with suppress(InputError, OSError):
            if path.stat().st_size > _LARGEST_CANDIDATE:
                continue
            if 2 * len(names & set(read_sheet(path, samples=names).table["sample"])) > len(names):
                text = (
                    "has a row for each sample, but is not used. If it is the sample sheet, "
                    f"rename it to samples{path.suffix.lower()}."
                )
                yield Note("warning", text, (path.name,))


def filled_in(sheet: pd.DataFrame, cells: Iterable[Decision]) -> pd.DataFrame:
    """The folder's sheet with what was typed on the Compare page, each column read by `Column`."""
    typed: dict[str, dict[str, str]] = {}
    names = {str(name).casefold(): name for name in sheet}
    for one in cells:
        column = names.setdefault(one.population.casefold(), one.population)
        typed.setdefault(column, {})[one.sample] = (one.value or {}).get("text", "")
    filled = sheet.copy()
    for column, texts in typed.items():
        before = sheet.get(column, {})
        filled[column] = [texts.get(name, before.get(name, "")) for name in sheet.index]
    for column, values in filled.items():
        filled[column] = Column.of(str(column), values).values
    return filled[[name for name in filled if name in sheet or filled[name].any()]]


def find_group(typed: str, groups: Collection[str]) -> str | None:
    """The FlowJo group or the ``column=value`` that a person means."""
    title, _, value = (part.strip() for part in typed.partition("="))
    own = {
        group.partition("=")[2]: group
        for group in groups
        if group.casefold().startswith(f"{title.casefold()}=")
    }
    if typed in groups:
        return typed
    if own:
        return own.get(Column(title, tuple(own)).level(value) or "")
    return only(group for group in groups if group.casefold() == typed.strip().casefold())
