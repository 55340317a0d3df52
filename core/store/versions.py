"""Which code a result was computed by."""

import re
from functools import cache
from pathlib import Path

import xxhash

_LIBRARY = Path(__file__).parent.parent
_IMPORT = re.compile(rb"from (\.+)(\w*)[\w.]* import (\([^)]*\)|.*)")


@cache
def version(package: str = "gatescope") -> str:
    """The installed version of a package."""
    from importlib import metadata

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"


@cache
def code_version(part: str = "study", library: Path = _LIBRARY) -> str:
    """A fingerprint of the source of one of the library's folders, and of all that it imports.

    So an update of the figures keeps the gating and the embeddings. The version number would not
    do: it stays the same between two installs from git.
    """
    found, waiting = {}, {part}
    while waiting:
        name = waiting.pop()
        found[name], imported = _read(library, name)
        waiting |= imported - found.keys()
    return xxhash.xxh3_64_hexdigest(repr(sorted(found.items())).encode())


def parts(library: Path = _LIBRARY) -> set[str]:
    """The library's folders, and the modules beside them."""
    return {path.stem for path in library.iterdir() if not path.name.startswith(("_", "."))}


@cache
def _read(library: Path, part: str) -> tuple[int, set[str]]:
    hasher, imported = xxhash.xxh3_64(), set()
    for path in sorted([*library.glob(f"{part}.py"), *(library / part).rglob("*.py")]):
        hasher.update(source := path.read_bytes())
        depth = len(path.relative_to(library).parts)
        for dots, first, names in _IMPORT.findall(source):
            if len(dots) == depth:
                imported.update(re.findall(r"\w+", (first or names).decode()))
    return hasher.intdigest(), imported & parts(library)
