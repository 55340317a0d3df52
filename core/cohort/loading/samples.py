"""The samples of a study folder, opened but not yet read."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ...cytometry.compensation import from_spillover
from ...cytometry.names import natural_key
from ...errors import InputError
from ...formats.event_table import EventTable, open_event_table
from ...formats.events import EventSource
from ...formats.fcs import open_fcs, spillover
from ...lookup import only
from ...notes import Note, skipped
from ...store.cache import file_state
from ...store.settings import Settings
from .discovery import Files, sample_names, stem
from .gate_files import GateFiles, JoinedFiles
from .gate_sources import LabelColumn, LabelFile
from .sample import Sample


def open_samples(folder: Path, files: Files, settings: Settings) -> tuple[list[Sample], list[Note]]:
    """Every sample that opens, with its labels; and a note on each file that does not."""
    notes: list[Note] = []
    paths = [*files.fcs, *(files.tables if settings.event_tables or not files.fcs else ())]
    if not paths:
        remedy = "Choose the folder that holds the samples; they may be in folders below it."
        raise InputError(folder, "holds no FCS file and no event table", remedy)
    opened: dict[Path, list[EventSource]] = {}
    for path in paths:
        try:
            is_fcs = path in files.fcs
            opened[path] = _open_fcs(path, file_state(path)) if is_fcs else [open_event_table(path)]
        except InputError as error:
            notes.append(skipped(error))
        except OSError as error:
            text = f"cannot be opened ({error.strerror}). Check the file and its permissions."
            notes.append(Note("skipped", text, (str(path),)))
    if settings.gate_files:
        samples = list(_from_gate_files(folder, opened, notes))
    else:
        names = dict(zip(paths, sample_names(paths, folder), strict=True))
        samples = [s for path in opened for s in _data_sets(names[path], folder, opened[path])]
    samples.sort(key=lambda sample: natural_key(sample.name))
    return _with_labels(samples, folder, files, notes), notes


def with_own_compensation(sample: Sample) -> Sample:
    """The sample with its file's matrix, unless a workspace gave it one."""
    if sample.compensation or not (found := spillover(sample.source)):
        return sample
    return replace(sample, compensation=from_spillover(*found, sample.source.path))


def find_sample(typed: str, samples: Iterable[Sample]) -> str | None:
    """The sample meant by a name, a file name or a path, in any letter case."""
    known = {sample.name: sample.file for sample in samples}
    if typed in known:
        return typed
    wanted = stem(typed.strip().replace("\\", "/")).casefold()
    named = only(name for name in known if name.casefold() == wanted)
    return named or only(
        name
        for name, file in known.items()
        if ("/" + (path := stem(file).casefold())).endswith("/" + wanted)
        or wanted.endswith("/" + path)
    )


@lru_cache(maxsize=5000)
def _open_fcs(path: Path, state: object) -> list[EventSource]:
    return list(open_fcs(path))


def _data_sets(name: str, folder: Path, sources: list[EventSource]) -> Iterable[Sample]:
    for number, source in enumerate(sources, 1):
        suffix = f" #{number}" if len(sources) > 1 else ""
        file = source.path.relative_to(folder).as_posix()
        labelled = isinstance(source, EventTable) and source.label_column is not None
        gates = LabelColumn() if labelled else None
        yield Sample(name + suffix, file + suffix, source, file_state(source.path), gates)


def _from_gate_files(
    folder: Path, opened: dict[Path, list[EventSource]], notes: list[Note]
) -> Iterable[Sample]:
    whole = {path.with_name(stem(path.name)): found[0] for path, found in opened.items()}
    folders = {path.parent for path in opened} - {folder}
    exported = defaultdict(list)
    for place in list(whole):
        if place.parent in folders and place not in folders:
            exported[place.parent].append(whole.pop(place))
    places = list(dict.fromkeys([*whole, *exported]))
    for place, name in zip(places, sample_names(places, folder), strict=True):
        parts = tuple(exported.get(place, ()))
        try:
            source = whole.get(place) or JoinedFiles(place, parts)
        except InputError as error:
            notes.append(skipped(error))
            continue
        state = [file_state(part.path) for part in ([source] if place in whole else parts)]
        file = source.path.relative_to(folder).as_posix()
        yield Sample(name, file, source, state, GateFiles(parts) if parts else None)


def _with_labels(
    samples: list[Sample], folder: Path, files: Files, notes: list[Note]
) -> list[Sample]:
    beside = {stem(sample.file).casefold(): sample.name for sample in samples}
    claims: defaultdict[str, list[Path]] = defaultdict(list)
    for path, name in files.labels.items():
        place = path.with_name(name).relative_to(folder).as_posix()
        if neighbour := beside.get(stem(place).casefold()):
            claims[neighbour].insert(0, path)
        elif owner := find_sample(place, samples) or find_sample(name, samples):
            claims[owner].append(path)
        else:
            text = (
                "matches no one sample that opened. Name it <sample>.labels.csv, beside its file."
            )
            notes.append(Note("skipped", text, (str(path),)))
    for name, (used, *others) in claims.items():
        text = f"is not used, because {used.relative_to(folder).as_posix()} labels {name}."
        notes.extend(Note("warning", text, (str(path),)) for path in others)
    labels = {name: LabelFile("label file", paths[0]) for name, paths in claims.items()}
    return [replace(one, gates=labels.get(one.name, one.gates)) for one in samples]
