"""Drawing a tile: its content, a progress bar while the job computes that, or why there is none."""

import time
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ...core.cohort import Cohort
from ...core.errors import CannotAnswer, InputError
from .. import messages
from ..jobs.queue import JobQueue, JobRequest, Priority
from ..page import Children, FolderBlock, Page, Tile, View
from ..readiness import attempt
from ..workbench import OpenStudy

_PARTS = 20  # A large study fills in by this many steps, so that a page's tiles share each one.
_part = lru_cache(maxsize=2)(Cohort.only)
_MOST_ROUNDS = 3
_SAME_WAIT_SECONDS = 30  # An older answer belongs to an earlier time that the tile had to wait.
_LOST = "The result was computed but cannot be found. Check the store's disk."


@dataclass(frozen=True)
class Drawn:
    """``state`` is ``ready``, ``partial`` (more will follow), ``waiting`` or ``message``."""

    state: str
    content: Any = None
    message: Children = None


def draw_tile(
    queue: JobQueue, study: OpenStudy, page: Page, tile: Tile, view: View, *, fresh: bool
) -> Drawn:
    """Draw a tile from the cache, and queue what is missing for the job.

    ``fresh`` says that the user has just turned to it; otherwise the browser is only asking again.
    """
    try:
        if isinstance(tile, FolderBlock):
            return Drawn("ready", tile.render(study, view))
        began = time.time()
        found = attempt(lambda: tile.render(study.cohort(view), view))
        if not found.missing:
            return Drawn("ready", found.value)
        stage, done = found.missing.stage, found.missing.done
        priority = Priority.OPEN_PAGE if tile.prefetch else Priority.REST_OF_OPEN_PAGE
        place = f"{study.request.folder}/{page.name}", page.tiles.index(tile)
        key, work = study.work(page=page.name, tile=tile.name, view=view)
        stop = _ask(queue, JobRequest(key, work, priority, *place, stage), began=began, fresh=fresh)
        if work.get("round"):  # The analysis may have seen newer files.
            study.look_again()
        if found.ended:
            return Drawn("partial", found.value, messages.unfinished(stage, stop))
        if tile.partial and done and (drawn := _finished_samples(study, tile, view, done, stop)):
            return drawn
        return Drawn("waiting", message=stop or messages.WAITING)
    except InputError as error:
        return Drawn("message", message=messages.refusal(error))
    except Exception as error:
        return Drawn("message", message=messages.explained(error))


def _ask(queue: JobQueue, request: JobRequest, *, began: float, fresh: bool) -> Children:
    """Queue the tile's needs. Returns what to say instead if the job has stopped or failed."""
    with queue.cache.transact():
        if stopped := queue.stopped():
            return messages.retry(stopped, "Resume")
        answer = queue.answer(request.key) or {"time": 0}
        if "error" in answer:
            return messages.retry(answer["error"])
        in_vain = began - _SAME_WAIT_SECONDS < answer["time"] < began
        request.work["round"] = answer["round"] + 1 if in_vain else 0
        if request.work["round"] == _MOST_ROUNDS:
            queue.settle(request, {"error": _LOST})
            return messages.retry(_LOST)
        queue.add(request, fresh=fresh)
    return None


def _finished_samples(
    study: OpenStudy, tile: Tile, view: View, done: tuple[str, ...], stop: Children
) -> Drawn | None:
    """The tile for the samples that are finished, unless they are too few for it."""
    try:
        cohort = study.cohort(view)
        if not stop and (step := len(cohort.data.samples) // _PARTS):
            done = done[: len(done) // step * step] or done
        found = attempt(lambda: tile.render(_part(cohort, done), view))
    except (CannotAnswer, InputError):
        return None
    note = messages.so_far(len(done), len(cohort.data.samples), stop)
    return Drawn("partial", found.value, note) if found.ended else None
