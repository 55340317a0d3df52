"""A study folder as it stands at one moment: files, settings and decisions. No event is read."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import InputError
from ...gpus import wanted_gpu
from ...store.cache import file_state
from ...store.decisions import SHEET, Decision
from ...store.history import join_twin, save_settings
from ...store.location import Store, open_store, read_store, reference_cache
from ...store.settings import NAMING_SAMPLES, Settings, load_settings
from ..results import Memory, Progress, Results
from .decisions import Decisions
from .discovery import Files, Listing, require_folder
from .frozen import read_frozen
from .reference import NO_REFERENCE, borrowed_names, inherited, reference_path
from .selection import Inventory, Selection, nothing_left, select, take_inventory
from .sheets import filled_in

_CACHE_BYTES = 2 << 30  # beyond the size of the study's own files
_READ_BY_INVENTORY = ("workspace", "event_tables", "gate_files")


@dataclass(frozen=True)
class Request:
    """What to open, and how. ``options`` override the settings for this run."""

    folder: Path
    store: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    device: str = "auto"
    scheduler: str | None = None
    strict: bool = False


@dataclass(frozen=True)
class Snapshot:
    """The folder at one moment. Its properties raise `InputError` for what must be put right.

    ``read_other`` gives another study, from its folder or its frozen file, which is only read.
    """

    request: Request
    store: Store
    files: Files
    settings: Settings
    results: Results
    state: object
    log: Callable[[], Sequence[Decision]]
    _inventory: Callable[["Snapshot"], Inventory]
    read_other: Callable[[Path], "Snapshot"]

    @property
    def is_frozen(self) -> bool:
        return self.request.folder.is_file()

    @cached_property
    def inventory(self) -> Inventory:
        return self._inventory(self)

    @cached_property
    def selection(self) -> Selection:
        if not self.inventory.samples:
            raise nothing_left(self.request.folder, self.inventory.notes)
        return select(self.inventory, self.groups, self.settings, self._reference_inventory())

    @cached_property
    def reference(self) -> "Snapshot | None":
        """The reference study. Whatever is wrong with it is put down to the setting."""
        folder, source = self.request.folder, self.settings.origin("reference_study")
        if (path := reference_path(folder, self.settings)) is None:
            return None
        try:
            if path.is_dir() and path.is_relative_to(folder):
                cause = "is this study itself" if path == folder else "lies within this study"
                raise InputError(path, cause, "Choose a folder beside the study, or none.")
            other = self.read_other(path)
            if further := reference_path(path, load_settings(other.store, {})):
                remedy = f"Choose that one; or freeze {path.name}, which takes in both."
                raise InputError(path, f"has a reference study of its own, {further}", remedy)
            other.selection  # noqa: B018
        except InputError as error:
            raise InputError(source, f"{error.source}: {error.cause}", error.remedy) from error
        return other

    @cached_property
    def borrowed(self) -> dict[str, str]:
        """The reference study's samples: their names here, and their names there."""
        theirs = self.reference.selection.samples if self.reference else {}
        return borrowed_names(self.decisions.samples.values(), theirs) if theirs else {}

    def _reference_inventory(self) -> Inventory | None:
        if not (other := self.reference):
            return None
        if not self.borrowed:
            cause = "every sample of the reference study is in this study too"
            remedy = "Choose a study of other samples, or none."
            raise InputError(self.settings.origin("reference_study"), cause, remedy)
        samples, rising = (
            {here: own[there] for here, there in self.borrowed.items()}
            for own in (other.selection.samples, other.inventory.rising)
        )
        return replace(other.inventory, samples=samples, rising=rising)  # type: ignore[arg-type]

    @cached_property
    def before_compensation(self) -> "Snapshot":
        """The same moment, with the samples too that cannot be compensated."""
        if not self.inventory.uncompensable:
            return self
        return replace(self, _inventory=lambda _: self.inventory.before_compensation())

    @cached_property
    def decisions(self) -> Decisions:
        samples = {**self.inventory.samples, **self.inventory.uncompensable}
        return Decisions(self.store.decisions, self.log(), samples, self.settings.user)

    @cached_property
    def sheet(self) -> pd.DataFrame:
        """The sample sheet, with the values that a person has typed."""
        return filled_in(self.inventory.sheet, self.decisions.in_force(SHEET))

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """The samples of each group that can be analysed alone."""
        return self.inventory.groups(self.sheet)

    def save_settings(self, changes: Mapping[str, Any]) -> None:
        """Change some settings, as one step of the history."""
        contents = {}
        with suppress(InputError):  # The change may be what lets the study open.
            contents = {name: sample.content for name, sample in self.inventory.samples.items()}
        save_settings(self.store, changes, contents)


class StudyFolder:
    """Gives the current snapshot, and a new one as soon as any file of the study has changed.

    If ``patient``, a folder that is slow to list is not listed for every snapshot: see `Listing`.
    """

    def __init__(
        self,
        request: Request,
        *,
        compute: bool = True,
        progress: Callable[[Progress], None] = lambda progress: None,
        memory_bytes: int = 64 << 20,
        store: Store | None = None,
        patient: bool = False,
    ) -> None:
        self.request = request
        require_folder(request.folder)
        wanted_gpu(request.device)  # Refuses a device that is not there.
        self.store = store or open_store(request.folder, request.store)
        join_twin(self.store)
        self._results = Results(
            self.store.cache, Memory(memory_bytes), compute, request.scheduler, progress
        )
        self._inventories = Memory(0)
        self._others: dict[Path, StudyFolder | Snapshot] = {}
        self._snapshot: Snapshot | None = None
        self._listing = Listing(request.folder, patient=patient)
        self._lock = threading.Lock()

    def snapshot(self) -> Snapshot:
        asked = time.perf_counter()
        with self._lock:
            files = self._listing.files(asked)
            watched = [*self.store.settings_files, self.store.decisions.path]
            state = (files.state, [file_state(path) for path in watched])
            last = self._snapshot
            if last is None or last.state != (state, self._outside(last.settings)):
                settings = load_settings(self.store, self.request.options)
                whole = (state, self._outside(settings))
                last = self._snapshot = self._take(files, settings, whole)
            return last

    def look_again(self) -> None:
        """Have the next snapshot see the files as they are then, however slow that is."""
        self._listing.forget()
        for other in list(self._others.values()):
            if isinstance(other, StudyFolder):
                other.look_again()

    def tidy(self) -> None:
        """Keep the cache within its bound, and likewise that of the reference study."""
        for one in (self, *self._others.values()):
            if seen := one._snapshot if isinstance(one, StudyFolder) else one:
                seen.store.cache.sweep(_CACHE_BYTES + seen.files.size)

    def _take(self, files: Files, settings: Settings, state: object) -> Snapshot:
        log = cache(self.store.decisions.history)
        given = self._results, state, log, self._inventory, self._read_other
        snapshot = Snapshot(self.request, self.store, files, settings, *given)
        with suppress(InputError):  # Whoever asks for the samples is told.
            if any(getattr(settings, name) for name in NAMING_SAMPLES):
                snapshot = replace(snapshot, settings=snapshot.decisions.followed(settings))
            if other := snapshot.reference:
                settings = inherited(snapshot.settings, other.settings, snapshot.borrowed)
                snapshot = replace(snapshot, settings=settings)
        return snapshot

    def _outside(self, settings: Settings) -> object:
        """Changes with what the settings name outside the folder."""
        try:
            path = reference_path(self.request.folder, settings)
            reference = path and self._read_other(path).state
        except InputError as error:
            reference = str(error)
        return self._named_workspaces(settings), reference

    def _read_other(self, path: Path) -> Snapshot:
        request, known = self.request, self._others.get(path)
        if not path.exists():
            remedy = "Name the folder of another study, or the file that it was frozen into."
            raise InputError(path, "there is no such folder or file", remedy)
        # The workers of a cluster may see nothing but the store.
        shared = not (request.store or request.scheduler)
        if isinstance(known, Snapshot) and known.state == file_state(path):
            return known
        cached_in = known.store.cached_in if isinstance(known, StudyFolder) else None
        cached_in = cached_in or reference_cache(path, self.store, shared=shared)
        asked = Request(path, None, {"reference_study": NO_REFERENCE}, request.device)
        if path.is_file():
            known = self._others[path] = self._thawed(asked, cached_in)
            return known
        store = read_store(path, cached_in)
        if not isinstance(known, StudyFolder) or known.store != store:
            known = self._others[path] = StudyFolder(
                asked, store=store, patient=self._listing.patient
            )
            known._results = replace(self._results, cache=store.cache)
        return known.snapshot()

    def _thawed(self, request: Request, cached_in: Path) -> Snapshot:
        state = file_state(request.folder)
        store = Store(cached_in, (), cached_in=cached_in / "results")  # Only those are swept.
        inventory, settings, log = read_frozen(request.folder, store.decisions)
        files, results = Files((), (), {}, (), (), ()), replace(self._results, cache=store.cache)
        given = lambda: log, lambda _: inventory, self._read_other
        return Snapshot(request, store, files, settings, results, state, *given)

    def _named_workspaces(self, settings: Settings) -> object:
        """A workspace that the settings name can lie outside the folder."""
        places = (self.request.folder, Path())
        return tuple(file_state(place / name) for name in settings.workspace for place in places)

    def _inventory(self, snapshot: Snapshot) -> Inventory:
        files, settings = snapshot.files, snapshot.settings
        chosen = tuple(getattr(settings, name) for name in _READ_BY_INVENTORY)
        key = (files.state, chosen, self._named_workspaces(settings))
        return self._inventories.get(
            key, lambda: take_inventory(self.request.folder, files, settings, self.store.cache)
        )
