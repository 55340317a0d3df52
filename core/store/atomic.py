"""Files that are either written whole or not at all."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from ..errors import InputError

PARTIAL_SUFFIX = ".partial"
# A lock is held for one small write, so after this long its holder is stuck.
_LOCK_SECONDS = 30


def cannot_write(path: Path, error: OSError) -> InputError:
    """The refusal for a failed write."""
    return InputError(
        path,
        f"cannot be written ({error.strerror or error})",
        "Free some disk space, or choose a folder that you may write to. "
        "Nothing that was saved before is lost.",
    )


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Write to a neighbouring file, which takes the place of ``path`` when the block succeeds.

    ``durable`` also waits for the disk, which results that can be recomputed do not need.
    """
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as stream:
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        _replace(partial, path)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str, *, durable: bool = True) -> None:
    """Write UTF-8 text atomically."""
    with atomic_write(path, durable=durable) as stream:
        stream.write(text.encode("utf-8"))


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock file ``path`` against other threads and processes."""
    lock = FileLock(path, timeout=_LOCK_SECONDS)
    try:
        lock.acquire()
    except Timeout as error:
        remedy = "Wait for it to finish, and try again."
        raise InputError(path, "is held by another gatescope", remedy) from error
    except OSError as error:
        raise cannot_write(path, error) from error
    try:
        yield
    finally:
        lock.release()


def _replace(source: Path, target: Path) -> None:
    # Windows refuses to replace a file while somebody reads it.
    for pause in (0.02, 0.1, 0.5):
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)
