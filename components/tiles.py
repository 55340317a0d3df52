"""Drawing a tile: its content, or the reason why there is none."""

import json
import traceback
from collections import Counter
from dataclasses import dataclass
from typing import Any

from ..core.errors import CannotAnswer, InputError
from ..core.study.storage.results import Pending
from . import messages
from .page import Chart, Children, FolderBlock, Page, Tile, View
from .workbench import OpenStudy, Workbench

_MOST_TRIES = 4


@dataclass(frozen=True)
class Drawn:
    """``state`` is ``ready``, ``partial`` (more will follow), ``waiting`` or ``message``."""

    state: str
    content: Any = None
    message: Children = None


class Painter:
    """Draws tiles from the cache, and asks the job for what is not there."""

    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._tries: Counter[str] = Counter()

    def draw(self, page: Page, tile: Tile, whole_view: dict[str, str]) -> Drawn:
        view = tile.own_view(whole_view)
        try:
            study = self._bench.study(view)
        except InputError as error:
            return Drawn("message", message=messages.no_study(error))
        try:
            if isinstance(tile, FolderBlock):
                return Drawn("ready", tile.render(study, view))
            name = json.dumps([page.name, tile.name, view])
            try:
                content = tile.render(study.cohort(view), view)
            except Pending as pending:
                return self._meanwhile(study, page, tile, view, name, pending)
            if isinstance(content, Chart) and content.unfinished:
                self._meanwhile(study, page, tile, view, name, Pending())
                return Drawn("partial", content, content.unfinished)
            self._tries.pop(name, None)
            return Drawn("ready", content)
        except CannotAnswer as reason:
            return Drawn("message", message=str(reason))
        except InputError as error:
            return Drawn("message", message=messages.refusal(error))
        except Exception as error:
            traceback.print_exc()
            return Drawn("message", message=messages.unexpected(error))

    def _meanwhile(
        self, study: OpenStudy, page: Page, tile: Tile, view: View, name: str, pending: Pending
    ) -> Drawn:
        wish = {"page": page.name, "tile": tile.name, "view": view, **study.stamp()}
        if stopped := study.board.status().stopped:
            return Drawn("waiting", message=messages.retry(stopped, "Resume"))
        if failure := study.board.answer(wish):
            return Drawn("waiting", message=messages.retry(failure["error"]))
        if study.board.wish(wish):
            self._tries[name] += 1
            if self._tries[name] > _MOST_TRIES and len(study.board.wishes()) == 1:
                del self._tries[name]
                text = "The result was computed but cannot be found. Check the store's disk."
                study.board.settle(wish, {"error": text})
        if tile.partial and pending.done:
            try:
                cohort = study.cohort(view)
                note = f"{len(pending.done)} of {len(cohort.selected)} samples so far"
                return Drawn("partial", tile.render(cohort.only(pending.done), view), note)
            except (Pending, CannotAnswer, InputError):
                pass  # The samples that are finished are too few for this tile.
        return Drawn("waiting", message=messages.WAITING)
