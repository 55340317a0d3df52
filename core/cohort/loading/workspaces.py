"""Which workspace gives each sample its gates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ...errors import InputError
from ...formats.event_table import EventTable
from ...formats.fcs import FcsData
from ...formats.workspace import Matching, Workspace, match_samples, read_workspace
from ...lookup import not_found, only
from ...notes import Level, Note, skipped
from ...store.cache import file_state
from ...store.settings import Settings
from .discovery import Files, export_mark
from .gate_sources import DrawnGates
from .sample import Sample

NO_WORKSPACE = "none"


class WorkspaceChoice(InputError):
    """Several workspaces gate the same samples, and the user has not chosen."""

    rivals: Sequence[str] = ()


def with_workspaces(
    samples: Sequence[Sample], folder: Path, files: Files, settings: Settings
) -> tuple[list[Sample], list[Note]]:
    """The samples with the gates, compensation and groups that the workspaces give them."""
    notes: list[Note] = []
    matchings: dict[str, Matching] = {}
    sources = {sample.name: sample.source for sample in samples}
    for path in _chosen(folder, files, settings):
        name = workspace_name(path, folder)
        try:
            workspace = _read(path, file_state(path))
            matchings[name] = matching = match_samples(workspace, sources)
        except InputError as error:
            if settings.workspace:
                raise
            notes.append(skipped(error))
            continue
        notes += [_about(name, "info", text) for text in (*workspace.notes, *matching.notes)]
        notes += [_about(name, "skipped", text) for text in matching.skipped]
        if not matching.gates:
            notes.append(Note("warning", "gates none of the samples in this folder.", (name,)))
    _refuse_rivals(matchings, folder)
    result = []
    for sample in samples:
        covering = [name for name, matching in matchings.items() if sample.name in matching.gates]
        covering.sort(key=lambda name: not matchings[name].gates[sample.name].gates)
        if covering:
            sample = _gated(sample, covering[0], matchings[covering[0]], notes)
        result.append(sample)
    return result, notes


def workspace_name(path: Path, folder: Path) -> str:
    """How the settings name a workspace: by its path within the study, where it lies there."""
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _about(name: str, level: Level, text: str) -> Note:
    return Note(level, text.removeprefix(f"{Path(name).name} "), (name,))


def _gated(sample: Sample, origin: str, matching: Matching, notes: list[Note]) -> Sample:
    gate_set = matching.gates[sample.name]
    groups = tuple(matching.groups.get(sample.name, ()))
    matrix, own = gate_set.compensation, sample.name not in matching.file_matrices
    matrix_source = origin if matrix and own else ""
    sample = replace(sample, compensation=matrix, groups=groups, matrix_source=matrix_source)
    sample = replace(sample, workspace_keywords=matching.keywords.get(sample.name, {}))
    if sample.name in matching.channels and isinstance(sample.source, FcsData | EventTable):
        source = replace(sample.source, channels=matching.channels[sample.name])
        sample = replace(sample, source=source)
        text = f"Markers that the file does not name are named as in {origin}."
        notes.append(Note("info", text, (sample.name,)))
    if not gate_set.gates:
        notes.extend(Note("skipped", text, (sample.name,)) for text in gate_set.skipped)
        return sample
    if sample.gates:
        text = (
            f"The gates of {origin} are used, not those of the {sample.gates.origin}. "
            f'Choose the workspace "{NO_WORKSPACE}" to use the latter.'
        )
        notes.append(Note("warning", text, (sample.name,)))
    return replace(sample, gates=DrawnGates(origin, gate_set))


def _chosen(folder: Path, files: Files, settings: Settings) -> list[Path]:
    if not settings.workspace:
        return [path for path in files.workspaces if not export_mark(path).exists()]
    chosen = []
    for typed in settings.workspace:
        if typed == NO_WORKSPACE:
            continue
        named = only(str(p) for p in files.workspaces if p.name.casefold() == typed.casefold())
        places = [folder / typed, Path(named or typed)]
        path = next((place for place in places if place.is_file()), None)
        if path is None:
            names = [workspace_name(path, folder) for path in files.workspaces]
            raise not_found(settings.origin("workspace"), "workspace", typed, names)
        chosen.append(path.absolute())
    return chosen


def _refuse_rivals(matchings: dict[str, Matching], folder: Path) -> None:
    gated = {
        name: {sample for sample, gate_set in matching.gates.items() if gate_set.gates}
        for name, matching in matchings.items()
    }
    claims = Counter(sample for samples in gated.values() for sample in samples)
    rivals = [name for name, samples in gated.items() if any(claims[s] > 1 for s in samples)]
    if rivals:
        error = WorkspaceChoice(
            folder,
            f"several workspaces gate the same samples: {', '.join(rivals)}",
            "Choose one on the dashboard's Set-up page (`workspace`).",
        )
        error.rivals = rivals
        raise error


@lru_cache(maxsize=16)
def _read(path: Path, state: object) -> Workspace:
    return read_workspace(path)
