"""Which gatescope this is."""

import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path

from .. import arrays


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
    for path in sorted(Path(arrays.__file__).parent.rglob("*.py")):
        hasher.update(path.read_bytes())
    return hasher.hexdigest()[:12]
