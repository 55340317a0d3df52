"""Receiving files from the browser, one request a file. `assets/upload.js` is the other half."""

import os
import re
import secrets
import shutil
from pathlib import Path
from typing import IO, Any

from flask import Flask, request
from werkzeug.exceptions import ClientDisconnected

from ...core.errors import InputError
from ...core.formats.fcs import is_fcs, open_fcs
from ...core.store.atomic import PARTIAL_SUFFIX, cannot_write
from ...core.store.location import SETTINGS_NAME, STORE_MARK, Store
from ...core.store.settings import load_settings
from ..workbench import Workbench, below_root

MOST_UPLOAD_BYTES = 4 * 10**9

_CHUNK_BYTES = 1 << 20
_MOST_NAME_BYTES = 255
_DATA = re.compile(r".+\.(fcs|lmd|csv|tsv|txt|parquet|xlsx|wspt?|xml|jo|flowjo|acs)", re.IGNORECASE)
# Windows reads these as devices, drives or streams, and drops a last dot or space.
_UNSAFE = re.compile(r'[\x00-\x1f\\:*?"<>|]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.I)


def install_upload(server: Flask, bench: Workbench) -> None:
    """``PUT /upload?folder=…&name=…`` stores a file; ``GET`` with ``size`` asks if it would.

    With ``new``, the name's first folder must not exist yet.
    """

    @server.route("/upload", methods=["GET", "PUT"])
    def upload() -> tuple[dict[str, Any], int]:
        folder, name = request.args.get("folder", ""), request.args.get("name", "")
        sending = request.method == "PUT"
        size = (request.content_length if sending else request.args.get("size", type=int)) or 0
        try:
            if request.args.get("new"):
                _require_new(below_root(bench.root, f"{folder or '.'}/{name.partition('/')[0]}"))
            target = upload_target(bench.root, folder, name, size)
            if sending:
                receive(request.stream, target, size)
                bench.look_again()
        except InputError as error:
            # A refusal is an answer here, which the page lists beside the files that were copied.
            return {"refused": f"{error.cause}. {error.remedy}"}, 200
        return {}, 201 if sending else 200


def gigabytes(size: int) -> str:
    return f"{size / 10**9:.3g} GB"


def upload_target(root: Path, folder: str, name: str, size: int) -> Path:
    """Where a file may go. ``name`` is its path within ``folder``, which lies below ``root``."""
    for part in name.split("/"):
        if not part or _UNSAFE.search(part) or len(part.encode()) > _MOST_NAME_BYTES:
            raise InputError(name, f"the name {part!r} cannot be used", "Rename it.")
    base = below_root(root, folder)
    inside, _, file = name.rpartition("/")
    target = below_root(root, str(base / inside)) / file
    if any(part.startswith(".") for part in target.relative_to(root).parts):
        raise InputError(name, "is hidden, or in a hidden folder", "Rename it.")
    existing = [place for place in target.parents if os.path.lexists(place)]
    if any(os.path.lexists(place / STORE_MARK) for place in existing if place.is_relative_to(root)):
        raise InputError(name, "would land among gatescope's results", "Choose another folder.")
    if os.path.lexists(target) and not _may_be_damaged(target, size):
        raise _taken(name)
    if size > MOST_UPLOAD_BYTES:
        cause = f"is larger than {gigabytes(MOST_UPLOAD_BYTES)}"
        raise InputError(name, cause, "Copy it into the folder without the browser.")
    try:
        free = shutil.disk_usage(existing[0]).free
    except OSError as error:
        raise cannot_write(target, error) from error
    if size > free:
        raise InputError(name, f"does not fit in {gigabytes(free)}", "Free some disk space.")
    return target


def receive(stream: IO[bytes], target: Path, size: int) -> None:
    """Write beside the target, and give the file its name only once it is whole and wanted."""
    partial = target.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                shutil.copyfileobj(stream, file, _CHUNK_BYTES)
                file.flush()
                os.fsync(file.fileno())
            if partial.stat().st_size != size:
                raise ClientDisconnected
            _check_content(partial, target)
            if _may_be_damaged(target, size):
                _replace_damaged(partial, target)
            else:
                _name_once(partial, target)
        finally:
            partial.unlink(missing_ok=True)
    except ClientDisconnected as error:
        raise InputError(target.name, "did not arrive whole", "Upload it again.") from error
    except OSError as error:
        raise cannot_write(target, error) from error


def _check_content(partial: Path, target: Path) -> None:
    if target.name.lower() == SETTINGS_NAME:
        for named in load_settings(Store(target.parent, (partial,)), {}).workspace:
            if Path(named).anchor or ".." in Path(named).parts:
                cause = f"names a workspace outside its folder, {named}"
                raise InputError(target.name, cause, "Choose the workspace again in Set-up.")
    elif not (_DATA.fullmatch(target.name) or is_fcs(partial)):
        cause = "is no kind of file that gatescope reads"
        raise InputError(target.name, cause, "It is not needed.")


def _require_new(folder: Path) -> None:
    if os.path.lexists(folder):
        cause = f"A folder called {folder.name} is there already"
        raise InputError(folder, cause, "Type another name, or go into it and copy there.")


def _may_be_damaged(target: Path, size: int) -> bool:
    """Whether the file in the way could be a bad copy of one of ``size`` bytes."""
    if target.is_symlink() or not target.is_file():
        return False
    return target.stat().st_size < size or (is_fcs(target) and not _opens(target))


def _replace_damaged(partial: Path, target: Path) -> None:
    """Replace a file that is the start of the new one, or an FCS file that does not open.

    The second is kept under a hidden name, so no byte is ever lost.
    """
    with target.open("rb") as old, partial.open("rb") as new:
        chunks = iter(lambda: old.read(_CHUNK_BYTES), b"")
        cut_short = all(chunk == new.read(len(chunk)) for chunk in chunks)
    if not cut_short:
        if _opens(target) or not _opens(partial):
            raise _taken(target.name)
        target.rename(target.with_name(f".{secrets.token_hex(4)}.damaged"))
    partial.replace(target)


def _opens(path: Path) -> bool:
    try:
        return bool(open_fcs(path))
    except InputError:
        return False


def _name_once(partial: Path, target: Path) -> None:
    """A link fails where a rename would replace. Some drives have no links."""
    try:
        target.hardlink_to(partial)
    except OSError:
        if os.path.lexists(target):
            raise _taken(target.name) from None
        partial.rename(target)


def _taken(name: str) -> InputError:
    return InputError(name, "is there already", "That one was kept; rename yours if it differs.")
