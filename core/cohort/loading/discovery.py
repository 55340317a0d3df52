"""What a study folder holds, found without any set-up file."""

import os
import re
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from ...cytometry.names import natural_key
from ...errors import InputError
from ...formats.fcs import is_fcs
from ...formats.tables import title_key
from ...formats.workspace import workspace_kind
from ...notes import Note
from ...store.cache import digest, file_state
from ...store.location import STORE_MARK

EXPORT_MARK = ".gatescope-export"

_QUICK_SECONDS, _RESTS = 0.03, 20
_FCS = {".fcs", ".lmd"}
TABLE_SUFFIXES = {".csv", ".tsv", ".parquet"}
_WORKSPACES = {".wsp", ".wspt", ".xml", ".jo", ".flowjo", ".acs"}
_LABELS = re.compile(r"(.+)\.labels\.(csv|tsv|txt)", re.IGNORECASE | re.DOTALL)
_BACKUP = re.compile(r"(\.(bak|backup|old|orig|tmp|partial|autosave)\d*|~)$", re.IGNORECASE)
# The names and the forms of a sample sheet, the preferred first. The last two are refused by name.
_SHEET_NAMES = (
    *("samples", "samplesheet", "sampleinfo", "samplemetadata", "sampleannotations"),
    *("metadata", "meta", "annotations", "manifest", "experimentdetails"),
)
_SHEET_SUFFIXES = (".csv", ".xlsx", ".tsv", ".txt", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Files:
    """The files of a study by kind. ``labels`` maps a label file to the name before ``.labels``.

    ``workbooks`` are Excel files and FlowJo's matrices, which hold no events.
    """

    fcs: tuple[Path, ...]
    tables: tuple[Path, ...]
    labels: dict[Path, str]
    workspaces: tuple[Path, ...]
    sheets: tuple[Path, ...]
    notes: tuple[Note, ...]
    workbooks: tuple[Path, ...] = ()

    @cached_property
    def state(self) -> str:
        """Changes when a file is added, removed or changed."""
        return digest(repr(self._states), self.notes)

    @property
    def size(self) -> int:
        """Their bytes."""
        return sum(state[0] for _, state in self._states)

    @cached_property
    def _states(self) -> list[tuple[str, tuple[int, int, int]]]:
        paths = (*self.fcs, *self.tables, *self.labels, *self.workspaces, *self.sheets)
        return [(str(path), file_state(path)) for path in (*paths, *self.workbooks)]


class Listing:
    """A folder's files. The dashboard is ``patient``, since it asks several times a second.

    Where listing is slow, as on a network share, it then takes a twentieth of the time at most.
    """

    def __init__(self, folder: Path, *, patient: bool) -> None:
        self.folder, self.patient = folder, patient
        self._last: Files | None = None
        self._due = 0.0
        self._seconds = deque([0.0], maxlen=2)  # One slow listing may only mean a busy computer.

    def files(self, asked: float) -> Files:
        """Threads that waited for their turn share a listing, if it began after they ``asked``."""
        if self._last is None or asked >= self._due:
            began, self._last = time.perf_counter(), find_files(self.folder)
            self._last.state  # noqa: B018 - the dearer half of the work
            self._seconds.append(time.perf_counter() - began)
            slow = self.patient and min(self._seconds) > _QUICK_SECONDS
            self._due = began + _RESTS * min(self._seconds) * slow
        return self._last

    def forget(self) -> None:
        self._due = 0.0


def export_mark(workspace: Path) -> Path:
    """The hidden file that shows a workspace in a study to be an export, which is not an input."""
    return workspace.with_name(f".{workspace.name}{EXPORT_MARK}")


def require_folder(folder: Path) -> None:
    """Refuse a path that is not a folder."""
    if not folder.is_dir():
        cause = "is a file, not a folder" if folder.exists() else "there is no such folder"
        raise InputError(folder, cause, "Give the folder that holds the study's FCS files.")


def find_files(folder: Path) -> Files:
    """Sort the files at any depth below ``folder``, leaving out stores and exports.

    Exports are read in a folder that holds no other samples, such as the one that they went to.
    """
    files = _find_files(folder, {STORE_MARK, EXPORT_MARK})
    return files if files.fcs or files.tables else _find_files(folder, {STORE_MARK})


def _find_files(folder: Path, marks: set[str]) -> Files:
    require_folder(folder)
    fcs, tables, workspaces, sheets, workbooks = [], [], [], [], []
    labels = {}
    notes: list[Note] = []
    for path in _walk(folder, folder, marks, set(), notes):
        suffix = path.suffix.lower()
        if match := _LABELS.fullmatch(path.name):
            labels[path] = match[1]
        elif suffix in _SHEET_SUFFIXES and title_key(path.stem) in _SHEET_NAMES:
            sheets.append(path)
        elif suffix in TABLE_SUFFIXES:
            tables.append(path)
        elif suffix in (".xlsx", ".mtx"):
            workbooks.append(path)
        elif suffix in _FCS or (kind := _sniff(path, file_state(path))) == "fcs":
            fcs.append(path)
        elif kind == "workspace":
            workspaces.append(path)
    sheets.sort(key=_sheet_rank)
    kinds = (tuple(workspaces), tuple(sheets), tuple(notes), tuple(workbooks))
    return Files(tuple(fcs), tuple(tables), labels, *kinds)


def _sheet_rank(path: Path) -> tuple[int, int, int]:
    name, suffix = title_key(path.stem), path.suffix.lower()
    return _SHEET_NAMES.index(name), len(path.parts), _SHEET_SUFFIXES.index(suffix)


def stem(name: str) -> str:
    """A file's name without a known extension. ``060909.001`` keeps its number."""
    base, dot, suffix = name.rpartition(".")
    return base if base and (dot + suffix).lower() in _FCS | TABLE_SUFFIXES else name


def sample_names(paths: Sequence[Path], folder: Path) -> list[str]:
    """Each file's stem, with as much of its path as it takes to make it unique."""
    relative = [path.relative_to(folder).parts for path in paths]
    stems = [(*parts[:-1], stem(parts[-1])) for parts in relative]
    names = shortest_unique(stems)
    taken = Counter(names)
    return [n if taken[n] == 1 else "/".join(p) for n, p in zip(names, relative, strict=True)]


def shortest_unique(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """The last parts of each path, as few as tell it from the others, joined by ``/``."""
    tails = Counter(path[-depth:] for path in paths for depth in range(1, len(path) + 1))
    return [
        "/".join(next((t for d in range(1, len(path)) if tails[t := path[-d:]] == 1), path))
        for path in paths
    ]


# The dashboard lists the folder at every request, and the same names come up each time.
_name_key, _path = lru_cache(20_000)(natural_key), lru_cache(20_000)(Path)


def _walk(
    root: Path, folder: Path, marks: set[str], seen: set[Path], notes: list[Note]
) -> Iterator[Path]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: _name_key(entry.name))
    except OSError as error:
        text = f"The folder cannot be listed ({error.strerror}). Check its permissions."
        notes.append(Note("skipped", text, (str(folder),)))
        return
    if folder != root and marks & {entry.name for entry in entries}:
        return
    for entry in entries:
        if entry.name.startswith((".", "~$", "__MACOSX")):
            continue
        if entry.is_dir():
            yield from _walk(root, Path(entry.path), marks, seen, notes)
        elif entry.is_file() or entry.is_symlink():
            yield _path(entry.path)


@lru_cache(maxsize=20_000)
def _sniff(path: Path, state: object) -> str | None:
    suffix = path.suffix.lower()
    try:
        if is_fcs(path):
            return "fcs"
        if suffix in (".wsp", ".flowjo", ".jo") or (
            not _BACKUP.search(path.name) and workspace_kind(path)
        ):
            return "workspace"
    except (OSError, InputError):
        return "workspace" if suffix in _WORKSPACES else None
    return None
