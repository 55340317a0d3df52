"""Importing Dash with the version of React that Mantine's components need."""

import io
import os
import sys
from contextlib import redirect_stdout
from importlib import import_module, metadata

from ...core.errors import InputError

_VARIABLE = "REACT_VERSION"


def import_dash() -> None:
    """Import Dash so that it serves React 19. Its only public switch is read at that moment."""
    if "dash" in sys.modules:
        return
    bundled = (
        file.name for file in metadata.files("dash") or () if file.match("react@19.*.min.js")
    )
    if not (newest := max(bundled, default="")):
        cause = "does not hold React 19, without which the dashboard stays blank"
        raise InputError(
            f"dash {metadata.version('dash')}", cause, 'Run: pip install "dash==4.5.*"'
        )
    os.environ[_VARIABLE] = newest.removeprefix("react@").removesuffix(".min.js")
    try:
        with redirect_stdout(io.StringIO()):  # Dash announces the choice where the address belongs.
            import_module("dash")
    finally:
        del os.environ[_VARIABLE]
