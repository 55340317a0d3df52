"""Where an export may be written, so that it replaces no input and is not read as one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..cohort import EXPORT_MARK, Cohort, DrawnGates, export_mark
from ..errors import InputError
from ..formats.workspace.writing import is_signed
from ..notes import Note


@dataclass(frozen=True)
class Exported:
    """The files that were written, and what the person who takes them must know."""

    files: list[Path]
    notes: list[Note]


def file_name(sample: str) -> str:
    """A sample's name keeps its folders. Windows forbids some characters that a name may hold."""
    return re.sub(r'[<>:"\\|?*]', "_", sample)


def check_folder(cohort: Cohort, output: Path) -> None:
    """Refuse a place that cannot take a folder of exported files."""
    if output.exists() and not output.is_dir():
        raise InputError(output, "is a file", "Name a folder for this export.")
    crowded = output.is_dir() and any(output.iterdir()) and not (output / EXPORT_MARK).exists()
    if crowded and _is_in_study(cohort, output):
        raise InputError(
            output,
            "holds files of the study, among which the export would be read as input",
            "Name a new folder, in the study or outside it.",
        )


def prepare_folder(cohort: Cohort, output: Path, paths: Iterable[Path], *, own: Path) -> None:
    """Make the folder. Files are replaced only where ``own`` shows that an export wrote them."""
    files = cohort.data.snapshot.files
    inputs = {path.resolve() for path in (*files.fcs, *files.tables, *files.labels)}
    for path in paths:
        if path.resolve() in inputs or (path.exists() and not own.exists()):
            raise InputError(path, "is there already, and is not an export", "Name a new folder.")
    output.mkdir(parents=True, exist_ok=True)
    if _is_in_study(cohort, output):
        (output / EXPORT_MARK).touch()


def prepare_gate_file(cohort: Cohort, path: Path) -> None:
    """Clear a file for a workspace. Only an export that nobody has saved since is replaced."""
    sources = (sample.gates for sample in cohort.data.snapshot.inventory.samples.values())
    used = {(cohort.data.folder / s.origin).resolve() for s in sources if isinstance(s, DrawnGates)}
    if path.is_dir():
        raise InputError(path, "is a folder", "Name a file for this export.")
    if path.resolve() in used:
        raise InputError(
            path, "holds the study's own gates, and is never changed", "Name a new file."
        )
    if path.exists() and path.stat().st_size and not is_signed(path):
        cause = "is there already, and is not an export as gatescope left it"
        raise InputError(path, cause, "Name a new file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if _is_in_study(cohort, path):
        export_mark(path).touch()


def _is_in_study(cohort: Cohort, output: Path) -> bool:
    """Whether it would be read as input. The store, where downloads are put together, is not."""
    place, store = output.resolve(), cohort.data.snapshot.store.folder.resolve()
    return place.is_relative_to(cohort.data.folder.resolve()) and not place.is_relative_to(store)
