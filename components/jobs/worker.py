"""The job itself: first what a page waits for, then what the other pages will need."""

import time
import traceback
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ...core.errors import CannotAnswer, InputError
from ...core.study.loading.folder import Request
from ...core.study.storage.results import Progress
from ..actions import find_action, perform
from ..messages import unexpected
from ..page import FolderBlock, Press, View
from ..pages import PAGES
from ..workbench import OpenStudy
from .board import Status, Wish


class _Overtaken(BaseException):
    """A page waits for something newer than the work in hand."""


def orders_for(study: OpenStudy) -> dict[str, Any]:
    """What a job needs to know to open the study."""
    return {"request": asdict(study.request), "root": study.root}


def analyse(orders: dict[str, Any]) -> dict[str, float]:
    """The background callback. Its results are in the store; the value only marks its end."""
    _Worker(orders).run()
    return {"ended": time.time()}


class _Worker:
    def __init__(self, orders: dict[str, Any]) -> None:
        request = Request(**orders["request"])
        store = request.store and Path(request.store)
        request = replace(request, folder=Path(request.folder), store=store)
        self.study = OpenStudy(request, Path(orders["root"]), self._progress)
        self.options = dict(request.options)
        self.board = self.study.board
        self.status = Status()
        self.in_hand_since: float = 0
        self.page = ""
        self.stage_began = (0.0, 0.0)

    def run(self) -> None:
        self.board.folder.mkdir(exist_ok=True)
        with suppress(Timeout), FileLock(self.board.folder / "job.lock", timeout=0.5):
            self.status = self.board.sign_on()
            ahead = [
                {"page": page.name, "tile": tile.name, "view": {}}
                for page in PAGES.values()
                for tile in page.tiles
                if tile.prefetch and not isinstance(tile, FolderBlock)
            ]
            while (wishes := self.board.wishes()) or ahead:
                self.in_hand_since, wish = wishes[0] if wishes else (0, ahead[0])
                with suppress(_Overtaken):
                    answer = self._attempt(wish)
                    if wishes:
                        self.board.settle(wish, answer)
                    else:
                        ahead.pop(0)
                    self._post(steps=self.status.steps + 1)
            with suppress(InputError):
                self.study.snapshot().store.cache.sweep()
            self.board.post(Status())

    def _attempt(self, wish: Wish) -> dict[str, Any] | None:
        if wish.get("options", self.options) != self.options:
            self.options = wish["options"]
            request = replace(self.study.request, options=self.options)
            self.study = OpenStudy(request, self.study.root, self._progress)
        view, self.page = View(wish["view"]), wish["page"]
        try:
            if "action" in wish:
                self.in_hand_since = float("inf")  # An action is not begun twice.
                self._post(
                    stage="Working on your request", sample="", fraction=0, seconds_left=None
                )
                press = Press(view, wish["argument"], wish["fields"])
                return perform(find_action(wish["page"], wish["action"]), self.study, press)
            PAGES[wish["page"]].tile(wish["tile"]).render(self.study.cohort(view), view)
        except (CannotAnswer, InputError) as error:
            return {"error": str(error)}
        except Exception as error:
            traceback.print_exc()
            return {"error": unexpected(error)}
        return None

    def _progress(self, step: Progress) -> None:
        now = time.monotonic()
        from_cache = not self.stage_began[1] and now - self.stage_began[0] < 0.2
        if step.stage != self.status.stage or step.fraction < self.status.fraction or from_cache:
            self.stage_began = (now, step.fraction)
        began, head_start = self.stage_began
        done = step.fraction - head_start
        left = (now - began) * (1 - step.fraction) / done if done > 0 else None
        steps = self.status.steps + step.checkpoint
        self._post(
            stage=step.stage,
            sample=step.sample,
            fraction=step.fraction,
            seconds_left=left,
            steps=steps,
        )
        newer = [wish for since, wish in self.board.wishes() if since > self.in_hand_since]
        # Between checkpoints, stopping wastes work: only another page is worth that.
        elsewhere = any(wish["page"] != self.page for wish in newer)
        if newer and (step.checkpoint or elsewhere):
            raise _Overtaken

    def _post(self, **changes: Any) -> None:
        self.status = replace(self.status, **changes)
        self.board.post(self.status)
