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
from ...store.location import Store, open_store
from ...store.settings import NAMING_SAMPLES, Settings, load_settings
from ..results import Memory, Progress, Results
from .decisions import Decisions
from .discovery import Files, find_files, require_folder
from .selection import Inventory, Selection, nothing_left, select, take_inventory
from .sheets import filled_in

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
    """The folder at one moment. Its properties raise `InputError` for what must be put right."""

    request: Request
    store: Store
    files: Files
    settings: Settings
    results: Results
    state: object
    log: Callable[[], Sequence[Decision]]
    _inventory: Callable[["Snapshot"], Inventory]

    @cached_property
    def inventory(self) -> Inventory:
        return self._inventory(self)

    @cached_property
    def selection(self) -> Selection:
        if not self.inventory.samples:
            raise nothing_left(self.request.folder, self.inventory.notes)
        return select(self.inventory, self.groups, self.settings)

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
    """Gives the current snapshot, and a new one as soon as any file of the study has changed."""

    def __init__(
        self,
        request: Request,
        *,
        compute: bool = True,
        progress: Callable[[Progress], None] = lambda progress: None,
        memory_bytes: int = 64 << 20,
    ) -> None:
        self.request = request
        require_folder(request.folder)
        wanted_gpu(request.device)  # Refuses a device that is not there.
        self.store = open_store(request.folder, request.store)
        join_twin(self.store)
        self._results = Results(
            self.store.cache, Memory(memory_bytes), compute, request.scheduler, progress
        )
        self._inventories = Memory(0)
        self._snapshot: Snapshot | None = None
        self._scan_began = 0
        self._lock = threading.Lock()

    def snapshot(self) -> Snapshot:
        asked = time.perf_counter_ns()
        with self._lock:
            # Threads that waited here share one look at the files, if it began after they asked.
            if self._snapshot and self._scan_began > asked:
                return self._snapshot
            began = time.perf_counter_ns()
            files = find_files(self.request.folder)
            watched = [*self.store.settings_files, self.store.decisions.path]
            state = (files.state, [file_state(path) for path in watched])
            last = self._snapshot
            if last is None or last.state != (state, self._named_workspaces(last.settings)):
                settings = load_settings(self.store, self.request.options)
                whole = (state, self._named_workspaces(settings))
                last = self._snapshot = self._take(files, settings, whole)
            self._scan_began = began
            return last

    def _take(self, files: Files, settings: Settings, state: object) -> Snapshot:
        log = cache(self.store.decisions.history)
        snapshot = Snapshot(
            self.request, self.store, files, settings, self._results, state, log, self._inventory
        )
        if any(getattr(settings, name) for name in NAMING_SAMPLES):
            with suppress(InputError):  # Whoever asks for the samples is told.
                return replace(snapshot, settings=snapshot.decisions.followed(settings))
        return snapshot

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
