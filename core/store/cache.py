"""Results on disk, keyed by everything that they depend on. Any of them can be deleted."""

import hashlib
import io
import json
import shutil
import time
import zipfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import errors
from .atomic import PARTIAL_SUFFIX, atomic_write


@cache
def version(package: str = "gatescope") -> str:
    """The installed version of a package."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"


@cache
def code_version() -> str:
    """A fingerprint of the library's source, which a cached result must have been computed by.

    The version number would not do: it stays the same between two installs from git.
    """
    hasher = hashlib.sha256(version().encode())
    for path in sorted(Path(errors.__file__).parent.rglob("*.py")):
        hasher.update(path.read_bytes())
    return hasher.hexdigest()[:12]


Result = dict[str, Any]
"""Names mapped to arrays, data frames, or values that JSON can hold."""

_TEXT = "json"
_ARRAY, _FRAME = "\0array", "\0frame"  # No name of a sample or a gate is like these.
# No job takes an hour over writing one result.
_ABANDONED_NS = 3600e9
# Another version's results stay a week, since two installations may share a store.
_OTHER_VERSION_NS = 7 * 86400e9


def digest(*parts: object) -> str:
    """A short fingerprint of values whose ``repr`` is stable, and of arrays."""
    hasher = hashlib.sha256()
    pending = list(parts)
    while pending:
        part = pending.pop()
        if isinstance(part, np.ndarray):
            hasher.update(repr((part.shape, part.dtype.str)).encode())
            hasher.update(repr(part.tolist()).encode() if part.dtype == object else part.tobytes())
        elif isinstance(part, tuple | list):
            hasher.update(f"[{len(part)}".encode())
            pending.extend(part)
        elif isinstance(part, Mapping):
            pending.append(list(part.items()))
        elif isinstance(part, set | frozenset):
            pending.append(sorted(part))
        elif isinstance(part, pd.DataFrame):
            pending.append(part.to_csv())
        else:
            hasher.update(repr(part).encode("utf-8", "backslashreplace") + b"\0")
    return hasher.hexdigest()[:24]


def file_state(path: Path) -> tuple[int, int, int]:
    """What changes whenever a file does, even if a copy keeps its size and date."""
    try:
        status = path.stat()
    except OSError:
        return (-1, 0, 0)
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@dataclass(frozen=True)
class Entry:
    """The place of one result: a zip archive of JSON and arrays, whose checksums reveal damage.

    ``elsewhere`` is its place in a cache that is only read.
    """

    path: Path
    elsewhere: Path | None = None

    def exists(self) -> bool:
        return any(file_state(path)[0] >= 0 for path in self._places())

    def remove(self) -> None:
        with suppress(OSError):
            self.path.unlink()
        if self.elsewhere:
            _passed_over.add(self.elsewhere)

    def save(self, result: object) -> None:
        """Save arrays, data frames and what JSON holds, in any nesting of dataclasses and dicts."""
        arrays: dict[str, Any] = {}

        def plain(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                name = str(len(arrays))
                arrays[name] = value.astype(str) if value.dtype == object else value
                return {_ARRAY: name}
            if isinstance(value, pd.DataFrame):
                return {_FRAME: _encode_frame(value)}
            if is_dataclass(value):
                return {field.name: getattr(value, field.name) for field in fields(value)}
            return value.item()

        text = json.dumps(result, default=plain)
        arrays[_TEXT] = np.frombuffer(text.encode(), np.uint8)
        with atomic_write(self.path, durable=False) as stream:
            np.savez(stream, **arrays)

    def load(self, parts: Collection[str] | None = None) -> Any:
        """The result, or these parts of a dict; ``None`` if it is missing or damaged.

        Dataclasses come back as dicts, and tuples as lists.
        """

        def restored(value: dict[str, Any]) -> Any:
            if _ARRAY in value:
                return read_array(archive, value[_ARRAY])
            return _decode_frame(value[_FRAME]) if _FRAME in value else value

        try:
            path = next((one for one in self._places() if file_state(one)[0] >= 0), self.path)
            with zipfile.ZipFile(path) as archive:
                text = read_array(archive, _TEXT).tobytes()
                if parts is not None:
                    text = json.dumps({k: v for k, v in json.loads(text).items() if k in parts})
                return json.loads(text, object_hook=restored)
        except FileNotFoundError:
            return None
        except DAMAGE:
            self.remove()
            return None

    def _places(self) -> list[Path]:
        return [path for path in (self.path, self.elsewhere) if path and path not in _passed_over]


_passed_over: set[Path] = set()
"""What would have been removed, if its cache could be written."""
DAMAGE = (OSError, ValueError, KeyError, EOFError, TypeError, RuntimeError, zipfile.BadZipFile)


def read_array(archive: zipfile.ZipFile, name: str) -> Any:
    member = archive.getinfo(f"{name}.npy")
    if member.compress_type != zipfile.ZIP_STORED:
        raise ValueError("results are never compressed")
    # Reading the whole member checks its checksum, before numpy believes a byte of its header.
    return np.load(io.BytesIO(archive.read(member)), allow_pickle=False)


@dataclass(frozen=True)
class Cache:
    """A folder of results, and perhaps another study's, which is only read."""

    folder: Path
    elsewhere: Path | None = None

    def entry(self, kind: str, key: object) -> Entry:
        place = f"{code_version()}/{kind}/{digest(key)}.npz"
        return Entry(self.folder / place, self.elsewhere and self.elsewhere / place)

    def sweep(self) -> None:
        """Remove what killed jobs left half written, and the old results of other versions."""
        for path in self.folder.glob(f"*/*/.*{PARTIAL_SUFFIX}"):
            if time.time_ns() - file_state(path)[1] > _ABANDONED_NS:
                Entry(path).remove()
        for other in set(self.folder.glob("*")) - {self.folder / code_version()}:
            written = max((file_state(kind)[1] for kind in other.glob("*")), default=0)
            if time.time_ns() - written > _OTHER_VERSION_NS:
                shutil.rmtree(other, ignore_errors=True)


def _encode_frame(frame: pd.DataFrame) -> list[list[Any]]:
    return [
        [name, str(column.dtype), column.astype(object).where(column.notna(), None).tolist()]
        for name, column in frame.items()
    ]


def _decode_frame(columns: list[list[Any]]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(values, dtype=dtype) for name, dtype, values in columns})
