"""What it takes to get the report's numbers again: settings, input files and versions."""

import hashlib
import platform
from collections.abc import Iterator
from dataclasses import asdict, fields, replace
from pathlib import Path

import tomlkit

from ...core.errors import InputError
from ...core.study.cohort import Cohort
from ...core.study.gate_embeddings import device_report
from ...core.study.loading.gate_sources import LabelFile
from ...core.study.loading.workspaces import NO_WORKSPACE, workspace_name
from ...core.study.notes import Note
from ...core.study.storage.cache import Result, file_state
from ...core.study.storage.settings import FORMAT, Settings
from ...core.study.storage.store import SETTINGS_NAME
from ...core.study.storage.version import version
from ..pages.setup.transforms import scaling_rows
from .parts import Code, Facts, Group, Notes, Part, Table, Text

_PACKAGES = (
    *("gatescope", "numpy", "scipy", "numba", "pandas", "scikit-learn", "flowio", "flowutils"),
    *("quadprog", "plotly"),
)


def provenance(cohort: Cohort) -> Iterator[Part]:
    yield Text(
        f"Put the files listed below in one folder, save these settings there as {SETTINGS_NAME}, "
        "and run: gatescope report FOLDER --output report.html. This run's options are included."
    )
    yield Group("Settings", [Code(settings_text(cohort))])
    titles = ["Marker", "Transform", "0 stands for", "1 stands for"]
    yield Group("The scaling, in words", [Table(titles, scaling_rows(cohort), titles[2:])])
    rows = [(name, *_fingerprint(cohort, path)) for name, path in _input_files(cohort).items()]
    parts: list[Part] = [Table(["File", "Bytes", "SHA-256"], rows, ["Bytes"], "files")]
    if cohort.data.snapshot.decisions:
        text = "Verdicts and accepted nodes count too: copy the store's whole decisions folder."
        parts.append(Text(text))
    yield Group("Input files", parts)
    devices, notes = device_report(cohort)
    packages = [*_PACKAGES, *(("torch", "pykeops") if _on_gpu(devices) else ())]
    versions = {
        "Packages": ", ".join(f"{name} {version(name)}" for name in packages),
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "Computed on": ", ".join(sorted(devices)) or "CPU",
    }
    warnings = Notes([Note("warning", text) for text in sorted(notes)])
    yield Group("Versions", [Facts(versions), warnings], whole=True)


def settings_text(cohort: Cohort) -> str:
    """A settings file under which a run without options is this run."""
    named = [_name(cohort, path) for path in _workspaces(cohort)]
    settings = replace(
        cohort.settings,
        workspace=tuple(named) or (NO_WORKSPACE,),
        markers=cohort.markers,
        exclude_markers=(),
    )
    document = tomlkit.document().add("format", FORMAT)
    for name in (one.name for one in fields(Settings) if one.name not in ("scaling", "origins")):
        value = getattr(settings, name)
        if isinstance(value, dict):
            document[name] = tomlkit.inline_table()
            document[name].update(value)
        else:
            document[name] = "auto" if value is None else value
    scaling = tomlkit.array().multiline(True)
    for entry in cohort.pipeline.space.scalings:
        scaling.append(tomlkit.inline_table())
        scaling[-1].update(asdict(entry))
    return tomlkit.dumps(document.add("scaling", scaling))


def _on_gpu(devices: set[str]) -> bool:
    return any("cpu" not in device.casefold() for device in devices)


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


def _input_files(cohort: Cohort) -> dict[str, Path]:
    """Samples that are set aside are listed too, since the settings may name them."""
    snapshot, samples = cohort.data.snapshot, cohort.data.snapshot.inventory.samples.values()
    paths = [
        *(sample.source.path for sample in samples),
        *(snapshot.files.fcs if cohort.settings.gate_files else ()),
        *(sample.gates.path for sample in samples if isinstance(sample.gates, LabelFile)),
        *_workspaces(cohort),
        *snapshot.files.sheets[:1],
    ]
    files = {_name(cohort, path): path for path in paths if path.is_file()}
    if snapshot.decisions:
        files[".gatescope/decisions/decisions.json"] = snapshot.store.decisions.path
    return files


def _fingerprint(cohort: Cohort, path: Path) -> tuple[str, str]:
    def compute() -> Result:
        try:
            with path.open("rb") as stream:
                checksum = hashlib.file_digest(stream, "sha256").hexdigest()
                return {"bytes": f"{stream.tell():,}", "sha256": checksum}
        except OSError as error:
            cause = f"cannot be read ({error.strerror})"
            raise InputError(path, cause, "Check the file and its permissions.") from error

    key = (str(path), file_state(path))
    result = cohort.results.cached("checksum", key, compute, stage="Taking the files' checksums")
    return result["bytes"], result["sha256"]
