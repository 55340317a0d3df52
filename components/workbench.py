"""The studies that the server has open, and those opened last. Each tab's address names its own."""

import json
import secrets
import shutil
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..core.attention import refuse_skipped
from ..core.cohort import Cohort, Progress, Request, Snapshot, StudyFolder, WorkspaceChoice
from ..core.errors import InputError
from ..core.store.atomic import write_text
from ..core.store.cache import digest, file_state
from ..core.store.location import user_folder
from ..core.store.versions import version
from .jobs.queue import JobQueue, JobRequest, Priority, Work
from .page import View
from .readiness import attempt
from .wording import on_screen

_MOST_KEPT = 30
_NAME = "recent-studies.json"
_MEMORY_BYTES = 512 << 20
_DOWNLOAD_SECONDS = 3600  # A browser fetches its file at once; this allows for a slow line.
_OVERRIDDEN_BY = {"transforms": "transform", "exclude_markers": "markers"}


def recent_studies() -> list[Path]:
    """Their folders, the latest first."""
    try:
        return [Path(name) for name in json.loads((user_folder() / _NAME).read_bytes())["studies"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def remember_study(folder: Path) -> None:
    """Put a study first in the list. A list that cannot be written stops nobody from working."""
    folders = [*dict.fromkeys([folder, *recent_studies()])][:_MOST_KEPT]
    with suppress(InputError):
        text = json.dumps({"studies": list(map(str, folders))})
        write_text(user_folder() / _NAME, text, durable=False)


class OpenStudy:
    """One study. In the server it only reads the cache; given ``progress``, it computes."""

    def __init__(
        self, request: Request, root: Path, progress: Callable[[Progress], None] | None = None
    ) -> None:
        self.root = root
        self._progress = progress
        self._folder = self._open(request)
        self._cohorts: dict[object, Cohort] = {}
        self._lock = threading.RLock()
        self.downloads = self._folder.store.folder / "downloads"

    @property
    def request(self) -> Request:
        return self._folder.request

    def snapshot(self) -> Snapshot:
        return self._folder.snapshot()

    def look_again(self) -> None:
        self._folder.look_again()

    def revision(self) -> str:
        """Changes whenever what the pages show may have."""
        try:
            return digest(self.snapshot().state, self.request.folder, self.request.options)
        except InputError as error:
            return digest(str(error))

    def described(self) -> Work:
        """Its `Request` and root as JSON, from which the analysis opens it in the same way."""
        return json.loads(json.dumps({**asdict(self.request), "root": self.root}, default=str))

    def work(self, **asked: Any) -> tuple[str, Work]:
        """A key and the work for a `JobRequest`, on the study as the server sees it now."""
        work = {**asked, "study": self.described(), "revision": self.revision()}
        return digest(json.dumps(work, sort_keys=True)), work

    def tidy(self) -> None:
        """Delete old downloads, and what the cache no longer needs."""
        self._folder.tidy()
        for old in self.downloads.glob("*"):
            if time.time_ns() - file_state(old)[1] > _DOWNLOAD_SECONDS * 1e9:
                shutil.rmtree(old, ignore_errors=True)

    def cohort(self, view: View) -> Cohort:
        """The cohort as it is now, with the view's bandwidth and choice of markers."""
        if controls := view.get("controls"):  # The one folder that a page is told to read.
            below_root(self.root, str(self.request.folder / controls))
        snapshot = self.snapshot()
        with self._lock:
            whole = self._cohorts.get(None)
            if whole is None or whole.data.snapshot is not snapshot:
                whole = Cohort.of(snapshot)
                self._cohorts = {None: whole}
            cohort = whole
            if without := view.get("without"):
                if without not in self._cohorts:
                    self._cohorts[without] = whole.without_markers([without])
                cohort = self._cohorts[without]
        if self.request.strict:
            refuse_skipped(whole)
        sigma = view.number("sigma", 0, 1e-3, 1e6)
        return cohort.at_sigma(sigma) if sigma else cohort

    def save(self, changes: Mapping[str, Any]) -> None:
        """Save settings. They replace the options of this run that would override them."""
        replaced = {*changes, *(_OVERRIDDEN_BY.get(name, name) for name in changes)}
        given = {k: v for k, v in self.request.options.items() if v is not None}
        # What an option said is kept, unless the change is to that very setting.
        self.snapshot().save_settings({k: given[k] for k in replaced & set(given)} | dict(changes))
        if replaced & set(given):
            options = {name: value for name, value in given.items() if name not in replaced}
            self._folder = self._open(replace(self.request, options=options))

    def _open(self, request: Request) -> StudyFolder:
        progress = self._progress or (lambda step: None)
        compute = self._progress is not None
        return StudyFolder(
            request, compute=compute, progress=progress, memory_bytes=_MEMORY_BYTES, patient=True
        )


class Workbench:
    """The study that the server was started on, and any other below ``root``."""

    def __init__(self, request: Request, root: Path, queue: JobQueue) -> None:
        self.root, self.queue = root.resolve(), queue
        self.run_id = secrets.token_hex(8)
        """Tells this run of the server from an earlier one at the same address."""
        self.first = OpenStudy(request, self.root)
        self._studies = {request.folder: self.first}
        self._lock = threading.Lock()

    def study(self, view: Mapping[str, str]) -> OpenStudy:
        if not view.get("study"):
            return self.first
        folder = below_root(self.root, view["study"])
        with self._lock:
            if folder not in self._studies:
                first = self.first.request
                store = first.store and first.store / "studies" / f"{folder.name}-{digest(folder)}"
                request = Request(folder, store, {}, first.device, first.scheduler, first.strict)
                self._studies[folder] = OpenStudy(request, self.root)
                self.queue.resume()  # What was cancelled was another study's analysis.
                if not store:  # Opened without its --store, it would seem to have lost its work.
                    remember_study(folder)
            return self._studies[folder]

    def look_again(self) -> None:
        """A file was added, to whichever study."""
        for study in list(self._studies.values()):
            study.look_again()

    def resume(self, study: OpenStudy) -> None:
        """Forget a stop, and ask for all that the study's pages will need."""
        self.queue.resume()
        self.queue.add(JobRequest(*study.work(), Priority.UNASKED, "any"), fresh=False)


def open_workbench(
    folder: Path | None, options: dict[str, Any], root: Path | None, queue: JobQueue
) -> Workbench:
    """The workbench of a study, or else of the demo. ``options`` are those of `Study.open`."""
    study = (folder or _demo()).resolve()
    store = options.pop("store", None)
    run = {name: options.pop(name) for name in ("device", "scheduler", "strict") if name in options}
    request = Request(study, store and store.absolute(), options, **run)
    bench = Workbench(request, root or (study.parent if folder else Path.home()), queue)
    if folder and not store:
        remember_study(study)
    try:
        if attempt(lambda: bench.first.cohort(View()).samples).missing:
            bench.resume(bench.first)
    except InputError as error:
        # Set-up can put the folder right, but not a mistyped option.
        refused = request.strict and not isinstance(error, WorkspaceChoice)
        if error.source.startswith("`") or refused:
            raise
        print(on_screen(error), file=sys.stderr)
    return bench


def _demo() -> Path:
    from ..core.simulate.demo import write_demo

    folder = user_folder() / f"demo-{version()}" / "Simulated myeloma cohort"
    if not folder.exists():
        print("Writing the simulated demo cohort.", file=sys.stderr, flush=True)
        unfinished = folder.with_name(f".{secrets.token_hex(4)}")
        write_demo(unfinished)
        with suppress(OSError):  # Another gatescope may have been quicker.
            unfinished.rename(folder)
    return folder


def below_root(root: Path, relative: str) -> Path:
    """The place that a browser names, refused if it lies outside the root, through links too."""
    try:
        place = (root / relative).resolve()
    except (OSError, ValueError, RuntimeError):
        place = None
    if place is None or not place.is_relative_to(root):
        cause = f"lies outside {root}, below which this dashboard may open folders"
        raise InputError(relative, cause, "Start gatescope with --root and a folder that holds it.")
    return place
