"""Rescuing a settings file that cannot be read, for people who do not edit such files."""

from dataclasses import replace
from itertools import count
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ..errors import InputError
from .atomic import atomic_write, locked, write_text
from .location import Store
from .settings import FORMAT, load_settings, settings_text


def repair_settings(store: Store) -> tuple[Path, list[str]]:
    """Keep the settings that can be read. Returns a copy of the old file, and what was dropped."""
    *others, path = store.settings_files
    load_settings(replace(store, settings_files=tuple(others)), {})  # Those are never written.
    with locked(store.folder / "settings.lock"):
        try:
            content, text = path.read_bytes(), settings_text(path)
        except OSError as error:
            remedy = "Check the file's permissions."
            raise InputError(path, f"cannot be opened ({error.strerror})", remedy) from error
        document, lost = _readable_lines(text)
        values = document.unwrap()
        found = values.pop("format", FORMAT)
        if isinstance(found, int) and found > FORMAT:
            raise InputError(path, "is from a newer gatescope", "Upgrade. It was left untouched.")
        bad = [key for key, value in values.items() if not _is_valid(store, key, value)]
        for key in [*bad, *([] if isinstance(found, int) else ["format"])]:
            del document[key]
            lost.append(key)
        if not lost:
            raise InputError(path, "has nothing to repair", "Reload the page.")
        copies = (path.with_name(f"{path.name}.before-repair-{number}") for number in count(1))
        copy = next(place for place in copies if not place.exists())
        with atomic_write(copy) as stream:
            stream.write(content)
        write_text(path, tomlkit.dumps(document))
    return copy, lost


def _readable_lines(text: str) -> tuple[tomlkit.TOMLDocument, list[str]]:
    """The document without the lines that spoil it. A list may run over several lines."""
    lines, kept, lost, start = text.removesuffix("\n").split("\n"), "", [], 0
    while start < len(lines):
        opens = lines[start].count("[") > lines[start].count("]")
        ends = [start, *(n for n in range(start + 1, len(lines)) if opens and "]" in lines[n])]
        pieces = ((end, "\n".join(lines[start : end + 1]) + "\n") for end in ends)
        end, piece = next(((n, p) for n, p in pieces if _parses(kept + p)), (start, ""))
        if not piece:
            lost.append(f"line {start + 1}")
        kept, start = kept + piece, end + 1
    return tomlkit.parse(kept), lost


def _parses(text: str) -> bool:
    try:
        tomlkit.parse(text)
    except TOMLKitError:
        return False
    return True


def _is_valid(store: Store, key: str, value: object) -> bool:
    try:
        load_settings(replace(store, settings_files=()), {key: value})
    except InputError:
        return False
    return True
