"""What a page is made of.

A page declares tiles and actions as plain functions of the cohort and the view, and registers no
callback of its own. A function may raise `CannotAnswer` or `InputError`, whose text then shows in
its place. A tile names the results that it needs, and the background job computes those missing.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ..core.cohort import Cohort
from ..core.errors import CannotAnswer
from ..core.reference import reference_state

Figure = dict[str, Any]
Children = Any


class View(dict[str, str]):
    """The selection that the address holds.

    All pages share ``study``, ``sample``, ``gate``, ``other`` (a second sample), ``sigma`` and
    ``without`` (markers left out). Other keys belong to one page, and are dropped on leaving it.
    """

    def choice(self, key: str, options: Sequence[str], default: str | None = None) -> str:
        """The value if it is among ``options``; else the default, or the first option."""
        if self.get(key) in options:
            return self[key]
        return default if default is not None else next(iter(options), "")

    def number(self, key: str, default: float, low: float, high: float) -> float:
        """The value if it is a number within bounds, else the default."""
        try:
            value = float(self.get(key, ""))
        except ValueError:
            return default
        return value if low <= value <= high else default


Need = Callable[[Cohort, View], object]
"""Fetches a result from the library, and draws nothing."""


def result(function: Callable[[Cohort], object]) -> Need:
    """The need for a result that does not depend on the view."""
    return lambda cohort, view: function(cohort)


@dataclass(frozen=True)
class Chart:
    """A figure (a plain dict), the numbers in it for download, and a line to show below it."""

    figure: Figure
    data: Callable[[], pd.DataFrame]
    caption: Children = None


@dataclass(frozen=True)
class Tile:
    """A part of a page.

    Attributes
    ----------
    needs
        The costly results that it is drawn from, in the order in which the job should compute
        them. The samples' gates and scaling go without saying.
    uses
        The keys of the view that make ``render`` run again when they change.
    reads
        Keys that it also sees, but need not run again for: those of its own controls, which follow
        the view by themselves. It sees no other key, and the cohort follows ``sigma`` only if it is
        named in one of the two.
    span
        Its width, in twelfths of the page.
    partial
        While the job runs, show it for the samples that are finished.
    leads
        Redraw it before the page's other tiles, so that it keeps up with a slider or a key.
    prefetch
        Have the job compute its needs before anybody asks. Turn this off for what takes long or
        is seldom looked at; on the open page it then comes after the other tiles.
    keeps
        While it waits for the job, go on showing what it showed last.
    """

    name: str
    render: Callable[[Any, View], Any]
    title: str = ""
    _: KW_ONLY
    hint: str = ""
    needs: tuple[Need, ...] = ()
    uses: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    span: int = 12
    partial: bool = False
    leads: bool = False
    prefetch: bool = True
    keeps: bool = False

    def own_view(self, view: Mapping[str, str]) -> View:
        """The part of the view that this tile sees."""
        keys = {*self.uses, *self.reads, "study", "without"}
        return View({key: str(value) for key, value in view.items() if key in keys})

    def prepare(self, cohort: Cohort, view: View) -> None:
        """Compute what it needs. A question that has no answer is for ``render`` to explain."""
        for need in (result(_gated_and_scaled), *self.needs):
            with suppress(CannotAnswer):
                need(cohort, view)


def _gated_and_scaled(cohort: Cohort) -> object:
    return cohort.samples, cohort.pipeline.space, reference_state(cohort)


@dataclass(frozen=True)
class Plot(Tile):
    """One figure, redrawn in place. Its height is the figure's own, or else 380 pixels."""

    render: Callable[[Cohort, View], Chart]


@dataclass(frozen=True)
class Block(Tile):
    """Any components. Without a title it has no frame, as suits a row of controls."""

    render: Callable[[Cohort, View], Children]


@dataclass(frozen=True)
class FolderBlock(Tile):
    """A block that is given the `OpenStudy`, and so shows even when no cohort can be formed.

    It holds a form, so only the user's own actions redraw it.
    """


@dataclass(frozen=True)
class Download:
    """A file for the browser to save: text, bytes, or a file that is moved out of its place."""

    name: str
    content: str | bytes | Path


@dataclass(frozen=True)
class Outcome:
    """What an action did: a confirmation, changes to the view and to the settings, a file.

    ``data`` is JSON for the script that pressed the button.
    """

    message: str = ""
    view: Mapping[str, str | None] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    download: Download | None = None
    data: Any = None


@dataclass(frozen=True)
class Press:
    """A press of a button: the whole view, the button's argument, and the values of the fields.

    One that the browser keeps until it is saved may come late, and twice. It has a ``step_id`` for
    the step that it makes, and ``time`` is when it was made, by the server's clock.
    """

    view: View
    argument: Any
    fields: Mapping[str, Any]
    step_id: str = ""
    time: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Action:
    """What a button does: ``run(cohort, press)``, or with ``on_folder``, ``run(study, press)``.

    A ``heavy`` one runs in the background job, as does any that needs a result not yet cached.
    One that is ``in_order`` never overtakes an action that waits there.
    """

    run: Callable[[Any, Press], Outcome]
    heavy: bool = False
    on_folder: bool = False
    in_order: bool = False


@dataclass(frozen=True, kw_only=True)
class Page:
    """A page: its question, a line on how to read it, and its mathematics (a tooltip).

    ``feeds`` give its scripts what is too large for a tile: ``feed(cohort, view, argument)``
    returns JSON, from results that one of the tiles needs.
    """

    name: str
    title: str
    question: str
    reading: str
    mathematics: str = ""
    tiles: tuple[Tile, ...]
    actions: Mapping[str, Action] = field(default_factory=dict)
    feeds: Mapping[str, Callable[[Cohort, View, Any], Any]] = field(default_factory=dict)

    def tile(self, name: str) -> Tile:
        return {tile.name: tile for tile in self.tiles}[name]
