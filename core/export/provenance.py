"""What it takes to repeat an analysis: its settings and its input files."""

import hashlib
from dataclasses import replace
from pathlib import Path

import tomlkit

from ..cohort import NO_WORKSPACE, Cohort, LabelFile, cached, workspace_name
from ..errors import InputError
from ..store.cache import file_state
from ..store.settings import FORMAT, TITLES, as_toml


def settings_text(cohort: Cohort) -> str:
    """A settings file under which a run without options is this run."""
    named = [_name(cohort, path) for path in _workspaces(cohort)]
    settings = replace(
        cohort.settings,
        workspace=tuple(named) or (NO_WORKSPACE,),
        markers=cohort.markers,
        exclude_markers=(),
        scaling=cohort.pipeline.space.scalings,
    )
    values = {name: as_toml(getattr(settings, name), inline=True) for name in TITLES}
    return tomlkit.dumps({"format": FORMAT, **values})


def _workspaces(cohort: Cohort) -> list[Path]:
    """Those that were read. One without gates may still give compensation and groups."""
    snapshot = cohort.data.snapshot
    if not cohort.settings.workspace:
        refused = {s for n in snapshot.inventory.notes if n.level == "skipped" for s in n.subjects}
        return [path for path in snapshot.files.workspaces if str(path) not in refused]
    found = []
    for typed in cohort.settings.workspace:
        alike = (p for p in snapshot.files.workspaces if p.name.casefold() == typed.casefold())
        places = (snapshot.request.folder / typed, *alike, Path(typed).absolute())
        found += [place for place in places if typed != NO_WORKSPACE and place.is_file()][:1]
    return found


def _name(cohort: Cohort, path: Path) -> str:
    """A file's place in the study. One from outside is to be copied to its top."""
    folder = cohort.data.folder
    inside = path.is_relative_to(folder) and ".." not in path.parts
    return workspace_name(path, folder) if inside else path.name


def input_files(cohort: Cohort) -> dict[str, Path]:
    """The files by their places in the study, with samples set aside, which settings may name."""
    snapshot, samples = cohort.data.snapshot, cohort.data.snapshot.inventory.samples.values()
    paths = [
        *(sample.source.path for sample in samples),
        *(snapshot.files.fcs if cohort.settings.gate_files else ()),
        *(sample.gates.path for sample in samples if isinstance(sample.gates, LabelFile)),
        *_workspaces(cohort),
        *snapshot.files.sheets[:1],
    ]
    files = {_name(cohort, path): path for path in paths if path.is_file()}
    if snapshot.log():
        files[".gatescope/decisions/decisions.json"] = snapshot.store.decisions.path
    return files


@cached(key=lambda _, path: (path, file_state(path)), stage="Taking the files' checksums")
def checksum_of(cohort: Cohort, path: Path) -> tuple[str, str]:
    """A file's size and SHA-256, as text."""
    try:
        with path.open("rb") as stream:
            checksum = hashlib.file_digest(stream, "sha256").hexdigest()
            return f"{stream.tell():,}", checksum
    except OSError as error:
        cause = f"cannot be read ({error.strerror})"
        raise InputError(path, cause, "Check the file and its permissions.") from error
