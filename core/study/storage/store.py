"""Where a study's results and decisions are kept."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from ...errors import InputError
from .atomic import cannot_write, write_text
from .cache import Cache, digest
from .decisions import Decisions

FORMAT = 1
STORE_NAME = ".gatescope"
STORE_MARK = "gatescope-store.json"
SETTINGS_NAME = "gatescope.toml"


@dataclass(frozen=True)
class Store:
    """A study's store. ``settings_files`` are read in order, and the last one is written."""

    folder: Path
    settings_files: tuple[Path, ...]

    @property
    def cache(self) -> Cache:
        return Cache(self.folder / "cache")

    @property
    def decisions(self) -> Decisions:
        return Decisions(self.folder / "decisions")


def open_store(study: Path, chosen: Path | None = None) -> Store:
    """The store of the folder ``study``, created if need be. A newer one is refused untouched."""
    inside = study / STORE_NAME
    settings: tuple[Path, ...] = (study / SETTINGS_NAME,)
    if chosen is None and is_writable(study):
        folder = inside
    else:
        folder = (chosen or user_folder() / "stores" / f"{study.name}-{digest(study)}").resolve()
        settings = tuple(dict.fromkeys([*settings, folder / SETTINGS_NAME]))
    if not _has_mark(folder):
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if chosen is None and folder != inside and _has_mark(inside):
                _adopt(inside / "decisions", folder / "decisions")
        except OSError as error:
            raise cannot_write(folder, error) from error
        write_text(folder / STORE_MARK, json.dumps({"format": FORMAT}) + "\n")
    return Store(folder, settings)


def user_folder() -> Path:
    """The user's own gatescope folder, which ``GATESCOPE_HOME`` can move."""
    return Path(os.environ.get("GATESCOPE_HOME") or user_data_path("gatescope", appauthor=False))


def is_writable(folder: Path) -> bool:
    """Whether we may write there. A folder marked read-only counts as such for root too."""
    return os.access(folder, os.W_OK) and bool(folder.stat().st_mode & 0o222)


def _has_mark(folder: Path) -> bool:
    mark = folder / STORE_MARK
    try:
        found = int(json.loads(mark.read_bytes())["format"])
    except (OSError, ValueError, KeyError, TypeError):
        return (
            False  # Decisions and settings carry their own versions, so a lost mark is rewritten.
        )
    if found > FORMAT:
        raise InputError(
            mark,
            f"the store was written by a newer gatescope (format {found}; this one reads {FORMAT})",
            "Upgrade gatescope, or choose another store with --store. It was left untouched.",
        )
    return True


def _adopt(source: Path, target: Path) -> None:
    """Carry on from the decisions of a study that has become read-only."""
    for path in source.rglob("*"):
        copy = target / path.relative_to(source)
        if path.is_file() and not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
