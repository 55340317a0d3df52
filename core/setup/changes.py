"""Trying a change of settings on the study before it is saved."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..cohort import Cohort, DrawnGates, Snapshot, WorkspaceChoice, choose_populations, index_gates
from ..errors import InputError
from ..lookup import Finder, resolve
from ..notes import listing
from ..store.settings import TITLES, Settings, checked

# These name things that another workspace, group or panel may not have.
_DEPENDENT = ("group", "panel", "markers", "populations", "parent")
# An option for the one also switches off what the file says of the other.
_PAIRS = {"transform": "transforms", "markers": "exclude_markers"}


def with_changes(snapshot: Snapshot, changes: Mapping[str, Any]) -> Snapshot:
    """The study as it would be. Its errors blame a setting by its name."""
    values = {name: checked(name, value) for name, value in changes.items()}
    return replace(snapshot, settings=replace(snapshot.settings, **values, origins={}))


def find_problem(snapshot: Snapshot) -> InputError | None:
    """What stops the study from being analysed, as far as shows without reading an event."""
    try:
        cohort = Cohort.of(snapshot)
        if cohort.settings.populations or cohort.settings.parent:
            _check_populations(cohort)
    except InputError as error:
        return error
    return None


def blamed(error: InputError, settings: Settings) -> str | None:
    """The setting that an error is about, if any."""
    if isinstance(error, WorkspaceChoice):
        return "workspace"
    return next((name for name in TITLES if settings.origin(name) == error.source), None)


def changes_to_save(
    snapshot: Snapshot, wanted: Mapping[str, Any], remark: str = ""
) -> tuple[dict[str, Any], str]:
    """What differs from the settings in use, and a message. Refused if the study would not open.

    A saved choice that the change leaves without meaning goes back to its default.
    """
    old, new = snapshot.settings, with_changes(snapshot, wanted).settings
    changes = {n: getattr(new, n) for n in wanted if getattr(new, n) != getattr(old, n)}
    if not changes:
        return {}, "Nothing was changed."
    saved = (f"{TITLES[name].lower()}{_names_in(name, value)}" for name, value in changes.items())
    sentences = [f"Saved: {', '.join(saved)}.", remark]
    while error := find_problem(trial := with_changes(snapshot, changes)):
        name = blamed(error, trial.settings)
        if name and name in _DEPENDENT and name not in changes:
            changes[name] = _same_panel(snapshot, trial) if name == "panel" else default(name)
            if not changes[name]:
                sentences.append(f"The choice of {TITLES[name].lower()} no longer fits: reset.")
        elif name in changes or not _fails_alike(snapshot, error):
            remedy = "Tick only one of those." if name == "workspace" else error.remedy
            source = TITLES[name] if name else error.source
            raise InputError(f"Not saved. {source}", error.cause, remedy) from error
        else:
            break
    return _with_partners(old, changes), " ".join(filter(None, sentences))


def _names_in(setting: str, value: Any) -> str:
    """What a list of those left out holds, since its title alone would say that some are."""
    return f" ({listing(value) or 'none'})" if setting.startswith("exclude_") else ""


def _with_partners(settings: Settings, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The changes, and what else must be saved for the file to take over from an option."""
    partners = [b for a, b in _PAIRS.items() if a in changes and settings.is_option(a)]
    return {**{name: getattr(settings, name) for name in partners}, **changes}


def default(name: str) -> Any:
    return getattr(Settings(), name)


def without(saved: Iterable[str], names: Iterable[str], find: Finder) -> list[str]:
    """A saved list less ``names``, however it spells them."""
    found, unknown = resolve(saved, find)
    dropped = set(names)
    return [name for name in (*found, *unknown) if name not in dropped]


def _fails_alike(snapshot: Snapshot, error: InputError) -> bool:
    """Whether the study was broken already, so that this change may be one step of its repair."""
    before = find_problem(with_changes(snapshot, {}))
    return before is not None and (before.source == error.source or error.source in TITLES)


def _same_panel(before: Snapshot, after: Snapshot) -> str:
    """A panel is named after some of its markers, so aliases and other samples can rename it."""
    try:
        members = set(before.selection.samples)
        panels = with_changes(after, {"panel": ""}).selection.panels
    except InputError:
        return ""
    shared = {panel.name: len(members.intersection(panel.samples)) for panel in panels}
    return max(shared, key=shared.__getitem__) if any(shared.values()) else ""


def _check_populations(cohort: Cohort) -> None:
    if cohort.gating.is_read:
        index = cohort.index
    else:
        sources = {name: one.gates for name, one in cohort.data.samples.items() if one.gates}
        drawn = {n: s.gate_set.gates for n, s in sources.items() if isinstance(s, DrawnGates)}
        if len(drawn) < len(sources):
            return  # Only reading a label file tells its gates.
        index = index_gates({name: [gate.path for gate in own] for name, own in drawn.items()})
    choose_populations(index, {}, cohort.settings, {})
