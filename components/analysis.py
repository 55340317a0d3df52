"""The background job's function: it computes what tiles need, and runs the slow actions."""

import json
import traceback
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.errors import CannotAnswer, InputError
from ..core.facade.cohort import Progress
from ..core.facade.folder import Request
from .actions import find_action, perform
from .jobs.worker import IDLE_SECONDS, Work, Worker
from .messages import unexpected
from .page import Press, View
from .pages import PAGES
from .wording import on_screen
from .workbench import OpenStudy


def analyse(request: dict[str, Any], root: str, idle_seconds: float = IDLE_SECONDS) -> None:
    """Work through the queue of the study that ``request``, a `Request` as JSON, names."""
    store = request["store"] and Path(request["store"])
    opened = Request(**{**request, "folder": Path(request["folder"]), "store": store})
    _Analysis(opened, Path(root)).worker.work(idle_seconds)


class _Analysis:
    def __init__(self, request: Request, root: Path) -> None:
        self.study = OpenStudy(request, root, self._report)
        self.worker = Worker(self.study.queue, self._run, self._unasked)
        self._prepared = ""

    def _report(self, step: Progress) -> None:
        self.worker.report(step)

    def _unasked(self) -> Iterator[Work]:
        """What the pages will need, once for each state of the study."""
        if self._prepared != (revision := self.study.revision()):
            self._prepared = revision
            for page in PAGES.values():
                tiles = (tile for tile in page.tiles if tile.needs and tile.prefetch)
                yield from ({"page": page.name, "tile": tile.name, "view": {}} for tile in tiles)
            yield {"tidy": True}

    def _run(self, work: Work) -> Work:
        request = self.study.request
        if json.dumps(work.get("options", request.options)) != json.dumps(request.options):
            request = replace(request, options=work["options"])
            self.study = OpenStudy(request, self.study.root, self._report)
        try:
            if "tidy" in work:
                self.study.tidy()
                return {}
            if "action" in work:
                press = Press(View(work["view"]), work["argument"], work["fields"])
                return perform(find_action(work["view"]["page"], work["action"]), self.study, press)
            self._prepare(work)
            return {"round": work.get("round", 0)}
        except (CannotAnswer, InputError) as error:
            return {"error": on_screen(error)}
        except Exception as error:
            traceback.print_exc()
            return {"error": unexpected(error)}

    def _prepare(self, work: Work) -> None:
        tile, view = PAGES[work["page"]].tile(work["tile"]), View(work["view"])
        cohort = self.study.cohort(view)
        if work.get("round"):
            # What it needs was there, and yet it cannot be drawn: a cached file is lost or damaged,
            # which shows only to whoever reads it.
            tile.render(cohort, view)
        else:
            tile.prepare(cohort, view)
        self.study.cohort(View()).pipeline.keep_scaling()
