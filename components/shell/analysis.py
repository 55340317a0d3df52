"""The background callback: it computes what tiles need, and runs the slow actions."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from ...core.cohort import Request
from ...core.warm_up import compile_ahead
from ..jobs.queue import JobQueue, JobRequest, Priority, Work
from ..jobs.worker import Worker
from ..messages import explained
from ..page import Press, View
from ..workbench import OpenStudy
from .actions import find_action, perform
from .menu import PAGES

UNTIL_CALLED = compile_ahead()
"""What the job's process does while the server writes the demo, or opens the study."""


def analyse(set_progress: Callable[[Work], None], queue: JobQueue) -> Work:
    """Work until the queue is empty. The results go to the store, and the answers to the queue."""
    _analysis(set_progress, queue).worker.work()
    return {"stopped": queue.stopped()}


class _Analysis:
    def __init__(self, set_progress: Callable[[Work], None], queue: JobQueue) -> None:
        self.worker = Worker(queue, self._run, set_progress)
        self._queue = queue
        self._study: OpenStudy | None = None
        self._planned = ""

    def _run(self, work: Work) -> Work:
        try:
            study = self._open(work["study"])
            if not work.get("planned"):
                if "action" in work or work["revision"] != study.revision():
                    study.look_again()
                self._plan(study)
            if "action" in work:
                press = Press(View(work["view"]), **work["press"])
                return perform(find_action(work["view"]["page"], work["action"]), study, press)
            if "tile" in work:
                _prepare(study, work)
            elif "tidy" in work:
                study.tidy()
            return {"round": work.get("round", 0)}
        except Exception as error:
            return {"error": explained(error)}

    def _open(self, described: Work) -> OpenStudy:
        if not self._study or self._study.described() != described:
            paths = {k: described[k] and Path(described[k]) for k in ("folder", "store", "root")}
            given = {**described, **paths}
            root = given.pop("root")
            self._study = OpenStudy(Request(**given), root, self.worker.report)
        return self._study

    def _plan(self, study: OpenStudy) -> None:
        """Queue what all pages will need, once for each state of the study."""
        if self._planned != (revision := study.revision()):
            self._planned = revision
            ahead: list[Work] = [
                {"page": page.name, "tile": tile.name, "view": {}}
                for page in PAGES.values()
                for tile in page.tiles
                if tile.needs and tile.prefetch
            ]
            common = {"study": study.described(), "planned": True}
            requests = [
                JobRequest(f"{revision} {place}", work | common, Priority.UNASKED, "any")
                for place, work in enumerate([*ahead, {"tidy": True}])
            ]
            self._queue.plan(requests)


_analysis = cache(_Analysis)  # The next call finds the study open and in memory.


def _prepare(study: OpenStudy, work: Work) -> None:
    tile, view = PAGES[work["page"]].tile(work["tile"]), View(work["view"])
    cohort = study.cohort(view)
    if work.get("round"):
        # What it needs was there, and yet it cannot be drawn: a cached file is lost or damaged,
        # which shows only to whoever reads it.
        tile.render(cohort, view)
    else:
        tile.prepare(cohort, view)
    study.cohort(View()).pipeline.keep_scaling()
