"""The command that installs an optional dependency."""

import shlex
import subprocess
import sys
from importlib.util import find_spec


def install_command(*packages: str) -> str:
    """A line to type in a terminal that adds these packages to the running Python.

    It names the packages themselves, because gatescope is installed from a clone or a wheel, and
    the interpreter by its path, because its environment is seldom the active one.
    """
    if find_spec("pip"):
        words = [sys.executable, "-m", "pip", "install", *packages]
    else:  # uv makes environments without pip.
        words = ["uv", "pip", "install", "--python", sys.executable, *packages]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
