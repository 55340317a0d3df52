"""The one history: saving settings as a step, undoing and redoing any step, joining two stores.

Decisions are in force because the log holds them. Settings are in force because their file holds
them, which people also edit by hand; so a step of settings holds the values before and after.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from ..errors import CannotAnswer, InputError
from .cache import file_state
from .decisions import (
    NOTE,
    REDO,
    SETTING,
    UNDO,
    VERDICT,
    Decision,
    DecisionFile,
    step_to_redo,
    step_to_undo,
)
from .location import SETTINGS_NAME, Store
from .settings import NAMING_SAMPLES, Settings, checked, load_settings, update_settings


def save_settings(
    store: Store, changes: Mapping[str, Any], contents: Mapping[str, str] | None = None
) -> None:
    """Change some settings as one step. ``contents`` holds each sample's fingerprint."""
    old, new = load_settings(store, {}), {name: checked(name, v) for name, v in changes.items()}

    def step(history: list[Decision]) -> list[Decision]:
        decisions = []
        for name, value in new.items():
            if value != (before := getattr(load_settings(store, {}), name)):
                named = (*before, *value) if name in NAMING_SAMPLES else ()
                samples = {n: content for n, content in (contents or {}).items() if n in named}
                record = {"before": before, "after": value, "samples": samples}
                decisions.append(Decision(SETTING, "", name, msgspec.to_builtins(record)))
        update_settings(store, lambda _: new)
        return decisions

    try:
        store.decisions.append(step, replace(old, author=new.get("author", old.author)).user)
    except InputError:
        update_settings(store, lambda now: _differing(now, {n: getattr(old, n) for n in new}))
        raise


def switch(
    store: Store, *, redo: bool = False, kind: str = "", step_id: str = ""
) -> tuple[list[Decision], list[str]]:
    """Take back the last step, or the last that holds a ``kind``; or bring back what was undone.

    With a ``step_id``, only that step is meant. Returns its decisions, and the settings that stay
    because their file was edited since.
    """
    found: list[Decision] = []
    kept: list[str] = []

    def entry(history: list[Decision]) -> list[Decision]:
        last = step_to_redo(history) if redo else step_to_undo(history, kind)
        found.extend(_meant(history, step_id, last, redo=redo) if step_id else last)
        update_settings(store, lambda now: switched_settings(now, found, redo=redo, kept=kept))
        return [Decision(REDO if redo else UNDO, "", "", {"step": one.step}) for one in found[:1]]

    store.decisions.append(entry, load_settings(store, {}).user)
    return found, kept


def _meant(
    history: Sequence[Decision], step_id: str, last: list[Decision], *, redo: bool
) -> list[Decision]:
    """A step that is still to be switched. Only a verdict or a note is undone out of turn."""
    step = [one for one in history if one.step_id == step_id and one.undone == redo]
    if step not in ([], last) and (redo or any(one.kind not in (VERDICT, NOTE) for one in step)):
        raise CannotAnswer("Something else was changed meanwhile. History lists the steps.")
    return step


def switched_settings(
    now: Settings, step: Sequence[Decision], *, redo: bool, kept: list[str]
) -> dict[str, Any]:
    """The settings that undoing or redoing a step changes. Those edited since go to ``kept``."""
    changes = {}
    for one in step:
        if one.kind == SETTING and one.value:
            name, sides = one.population, ("before", "after") if redo else ("after", "before")
            old, new = (checked(name, one.value[side]) for side in sides)
            # The scaling is fitted again as soon as it is gone, and that is no edit.
            if getattr(now, name) in (old, new) or name == "scaling":
                changes[name] = new
            else:
                kept.append(name)
    return changes


def join_twin(store: Store) -> None:
    """Take in what was decided while the study's folder was read-only, or while it was not."""
    if store.twin is None:
        return
    try:
        store.decisions.take_in(DecisionFile(store.twin / "decisions"))
    except InputError as error:
        if not isinstance(error.__cause__, PermissionError):  # The store's warning covers that.
            raise
    theirs, ours = store.twin / SETTINGS_NAME, store.settings_files[-1]
    if not theirs.is_file():
        return

    def changes(now: Settings) -> dict[str, Any]:
        older_first = sorted([ours, theirs], key=lambda path: file_state(path)[1])
        both = vars(load_settings(replace(store, settings_files=tuple(older_first)), {}))
        return _differing(now, {name: value for name, value in both.items() if name != "origins"})

    with suppress(InputError, OSError):  # Set-up mends a damaged file, and then this runs again.
        update_settings(store, changes)
        theirs.replace(theirs.with_suffix(".joined.toml"))


def _differing(now: Settings, values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value != getattr(now, name)}
