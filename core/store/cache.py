"""Results on disk, keyed by everything that they depend on. Any of them can be deleted."""

import hashlib
import json
import os
import shutil
import struct
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from xxhash import xxh3_64_intdigest as checksum

from .atomic import PARTIAL_SUFFIX, atomic_write
from .versions import code_version, parts

Result = dict[str, Any]
"""Names mapped to arrays, data frames, or values that JSON can hold."""

_HEAD = struct.Struct("<QQ")  # the length of the JSON, and its checksum
_ARRAY, _FRAME = "\0array", "\0frame"  # No name of a sample or a gate is like these.
_DAY_NS = 86400e9
# Another version's results stay a week, since two installations may share a store.
_OTHER_VERSION_NS = 7 * _DAY_NS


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
    """The place of one result: JSON and then its arrays, whose checksums reveal damage.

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
        arrays: list[memoryview] = []

        def plain(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                value = value.astype(str) if value.dtype == object else value
                order = "F" if value.flags.fnc else "C"
                start, data = sum(map(len, arrays)), _bytes(value, order)
                arrays.append(data)
                return {_ARRAY: [value.dtype.str, value.shape, order, start, checksum(data)]}
            if isinstance(value, pd.DataFrame):
                return {_FRAME: _encode_frame(value)}
            if is_dataclass(value):
                return {field.name: getattr(value, field.name) for field in fields(value)}
            return value.item()

        text = json.dumps(result, default=plain).encode()
        with atomic_write(self.path, durable=False) as stream:
            stream.writelines([_HEAD.pack(len(text), checksum(text)), text, *arrays])

    def load(self, parts: Collection[str] | None = None) -> Any:
        """The result, or these parts of a dict; ``None`` if it is missing or damaged.

        Dataclasses come back as dicts, and tuples as lists.
        """

        def restored(value: dict[str, Any]) -> Any:
            if _ARRAY in value:
                return _read_array(stream, _HEAD.size + length, *value[_ARRAY])
            return _decode_frame(value[_FRAME]) if _FRAME in value else value

        for path in self._places():
            try:
                with path.open("rb") as stream:
                    status = os.fstat(stream.fileno())
                    length, expected = _HEAD.unpack(stream.read(_HEAD.size))
                    if checksum(text := stream.read(min(length, status.st_size))) != expected:
                        raise ValueError("damaged")
                    if parts is not None:
                        wanted = {k: v for k, v in json.loads(text).items() if k in parts}
                        text = json.dumps(wanted).encode()
                    found = json.loads(text, object_hook=restored)
            except FileNotFoundError:
                continue
            except (OSError, ValueError, struct.error):
                self.remove()
                break
            if path == self.path and time.time_ns() - status.st_mtime_ns > _DAY_NS / 2:
                with suppress(OSError):
                    os.utime(path)  # tells `Cache.sweep` that it is in use
            return found
        return None

    def _places(self) -> list[Path]:
        return [path for path in (self.path, self.elsewhere) if path and path not in _passed_over]


_passed_over: set[Path] = set()
"""What would have been removed, if its cache could be written."""


def _bytes(array: Any, order: Any) -> memoryview:
    return np.ravel(array, order).view(np.uint8).data


def _read_array(
    stream: BinaryIO, base: int, dtype: str, shape: list[int], order: Any, start: int, expected: int
) -> Any:
    array = np.empty(shape, dtype, order)
    stream.seek(base + start)
    stream.readinto(data := _bytes(array, order))  # type: ignore[attr-defined]
    if checksum(data) != expected:
        raise ValueError("damaged")
    return array


@dataclass(frozen=True)
class Cache:
    """A folder of results, and perhaps another study's, which is only read."""

    folder: Path
    elsewhere: Path | None = None

    def entry(self, kind: str, key: object) -> Entry:
        """The place of a result. ``kind`` begins with the library's folder that computes it."""
        place = f"{code_version(kind.partition('.')[0])}/{kind}/{digest(key)}.result"
        return Entry(self.folder / place, self.elsewhere and self.elsewhere / place)

    def sweep(self, most_bytes: int) -> None:
        """Once a day, remove what killed jobs left, and what was not used for longest.

        A result that was used within a day stays whatever the bound, so no analysis loses its own.
        """
        mark, now = self.folder / ".swept", time.time_ns()
        if now - file_state(mark)[1] < _DAY_NS:
            return
        with suppress(OSError):
            mark.touch()
        states = ((path, file_state(path)) for path in self.folder.glob("*/*/*"))
        newest_first = sorted(states, key=lambda item: -item[1][1])
        last_used = {path.parents[1]: used for path, (_, used, _) in reversed(newest_first)}
        for other in last_used.keys() - {self.folder / code_version(part) for part in parts()}:
            if now - last_used[other] > _OTHER_VERSION_NS:
                shutil.rmtree(other, ignore_errors=True)
        kept = 0
        for path, (size, used, _) in newest_first:
            kept += size
            if now - used > _DAY_NS and (kept > most_bytes or path.suffix == PARTIAL_SUFFIX):
                Entry(path).remove()


def _encode_frame(frame: pd.DataFrame) -> list[list[Any]]:
    return [[name, str(column.dtype), _cells(column)] for name, column in frame.items()]


def _cells(column: pd.Series) -> Any:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    return column.to_numpy(object, na_value=None).tolist()


def _decode_frame(columns: list[list[Any]]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: pd.Series(cells, dtype=dtype) if isinstance(cells, list) else cells
            for name, dtype, cells in columns
        },
        copy=False,
    )
