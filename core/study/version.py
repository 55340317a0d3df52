"""Which gatescope this is."""

from functools import cache
from importlib import metadata


@cache
def version(package: str = "gatescope") -> str:
    """The installed version of a package."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"


def code_version() -> str:
    """What a cached result must have been computed by."""
    return version()
