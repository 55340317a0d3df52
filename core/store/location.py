"""Where a study's results and decisions are kept."""

import errno
import json
import os
import platform
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from platformdirs import user_data_path

from ..errors import InputError
from .atomic import PARTIAL_SUFFIX, cannot_write, write_text
from .cache import Cache, digest
from .decisions import DecisionFile

FORMAT = 1
STORE_NAME = ".gatescope"
STORE_MARK = "gatescope-store.json"
SETTINGS_NAME = "gatescope.toml"


@dataclass(frozen=True)
class Store:
    """A study's store. ``settings_files`` are read in order, and the last one is written.

    ``warning`` says why this is not the store in the study's folder, where there is one.
    ``twin`` is the other place where its decisions go, as the folder can or cannot be written.
    A store that is only read has its results ``cached_in`` another folder.
    """

    folder: Path
    settings_files: tuple[Path, ...]
    warning: str = ""
    twin: Path | None = None
    cached_in: Path | None = None

    @property
    def cache(self) -> Cache:
        own = self.folder / "cache"
        return Cache(self.cached_in, own) if self.cached_in else Cache(own)

    @property
    def decisions(self) -> DecisionFile:
        return DecisionFile(self.folder / "decisions", read_only=bool(self.cached_in))


def open_store(study: Path, chosen: Path | None = None) -> Store:
    """The store of the folder ``study``, created if need be. A newer one is refused untouched."""
    inside, outside = _places(study)
    closed = chosen is None and _is_closed(inside)
    if chosen is None and not closed and is_writable(study):
        store = Store(inside, (study / SETTINGS_NAME,), twin=outside)
    else:
        folder = chosen.resolve() if chosen else outside
        settings = tuple(dict.fromkeys([study / SETTINGS_NAME, folder / SETTINGS_NAME]))
        warning = _closed_warning(inside, folder) if closed else ""
        store = Store(folder, settings, warning, None if chosen else inside)
    if not _has_mark(store.folder):
        try:
            store.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise cannot_write(store.folder, error) from error
        write_text(store.folder / STORE_MARK, json.dumps({"format": FORMAT}) + "\n")
    return store if store.twin and _has_mark(store.twin) else replace(store, twin=None)


def read_store(study: Path, cached_in: Path) -> Store:
    """The store of a study that is only read. Nothing is made there, not even to try."""
    inside, outside = _places(study)
    if _is_unreadable(inside):
        remedy = "Have its owner let you read it, or freeze the study for you."
        raise InputError(inside, "cannot be read, and holds the edits and verdicts", remedy)
    settings = study / SETTINGS_NAME, outside / SETTINGS_NAME
    stores = [Store(place, settings, cached_in=cached_in) for place in (inside, outside)]
    if not all([_has_mark(inside), _has_mark(outside)]):
        return stores[_has_mark(outside)]
    steps = [{one.step_id for one in store.decisions.history()} for store in stores]
    if steps[0] - steps[1] and steps[1] - steps[0]:
        cause = "some of its decisions were made while it was read-only, and are kept apart"
        raise InputError(study, cause, "Open it once, which joins them.")
    return stores[steps[1] > steps[0]]


def reference_cache(reference: Path, store: Store, *, shared: bool) -> Path:
    """Where results on a reference study go: if ``shared``, where the next study finds them."""
    name = Path("references", f"{reference.name}-{digest(reference)}")
    with suppress(OSError):
        if shared:
            (common := user_folder() / name).mkdir(mode=0o700, parents=True, exist_ok=True)
            if is_writable(common):
                return common
    return store.folder / name


def _places(study: Path) -> tuple[Path, Path]:
    outside = (user_folder() / "stores" / f"{study.name}-{digest(study)}").resolve()
    return study / STORE_NAME, outside


def _is_unreadable(store: Path) -> bool:
    return store.is_dir() and not os.access(store, os.R_OK | os.X_OK)


def user_folder() -> Path:
    """The user's own gatescope folder, which ``GATESCOPE_HOME`` can move."""
    return Path(os.environ.get("GATESCOPE_HOME") or user_data_path("gatescope", appauthor=False))


def is_writable(folder: Path) -> bool:
    """Whether we may write there. A folder marked read-only counts as such for root too.

    Only trying tells: `os.access` knows nothing of Windows' access lists or of a share's rights.
    """
    probe = folder / f".{secrets.token_hex(4)}{PARTIAL_SUFFIX}"
    try:
        # On Windows the mark means nothing for a folder, and Documents has it.
        if platform.system() != "Windows" and not folder.stat().st_mode & 0o222:
            return False
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        # A full disk is no reason to leave the study's decisions behind for another store.
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return True


def _is_closed(store: Path) -> bool:
    """Whether there is a store here that we cannot work in, as when another user made it."""
    try:
        parts = [store, *(path for path in store.iterdir() if path.is_dir())]
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
    return not all(map(is_writable, parts))


def _closed_warning(inside: Path, own: Path) -> str:
    lacking = (
        "The decisions in it are used, but others do not see yours"
        if _has_mark(inside)
        else "Its edited gates, verdicts and other decisions are not used"
    )
    return (
        f"{inside} is another user's, or read-only. {lacking}. Yours are kept in {own}. "
        "To work together, have its owner let you write to it and to all that it holds."
    )


def _has_mark(folder: Path) -> bool:
    mark = folder / STORE_MARK
    try:
        found = msgspec.json.decode(mark.read_bytes(), type=dict[str, int]).get("format", FORMAT)
    except (OSError, msgspec.DecodeError):
        # Decisions and settings carry their own versions, so a lost mark is rewritten.
        return False
    if found > FORMAT:
        raise InputError(
            mark,
            f"the store was written by a newer gatescope (format {found}; this one reads {FORMAT})",
            "Upgrade gatescope, or choose another store with `store`. It was left untouched.",
        )
    return True
