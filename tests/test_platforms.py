"""Installing on other computers, which are simulated."""

import os
import shlex
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from gatescope.core import extras

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def needed(requirements, system, machine):
    computer = {"sys_platform": system, "platform_machine": machine}
    parsed = map(Requirement, requirements)
    return [one for one in parsed if one.marker is None or one.marker.evaluate(computer)]


@pytest.mark.parametrize(
    ("system", "machine", "newest", "gpu"),
    [
        ("darwin", "x86_64", "0.62.1", set()),
        ("darwin", "arm64", "0.68.1", {"torch"}),
        ("win32", "AMD64", "0.68.1", {"torch"}),
        ("linux", "x86_64", "0.68.1", {"torch", "pykeops"}),
    ],
)
def test_each_computer_is_asked_only_for_what_it_has(system, machine, newest, gpu):
    bounds = [r for r in needed(PROJECT["dependencies"], system, machine) if r.name == "numba"]
    releases = ["0.60.0", "0.62.1", "0.63.0", "0.68.1", "0.69.0"]
    assert [v for v in releases if all(v in r.specifier for r in bounds)][-1] == newest
    assert {r.name for r in needed(PROJECT["optional-dependencies"]["gpu"], system, machine)} == gpu


@pytest.mark.skipif(os.name != "posix", reason="splits the line as a POSIX shell does")
def test_the_advised_command_runs_in_this_environment(monkeypatch):
    monkeypatch.delenv("PIP_QUIET", raising=False)
    words = shlex.split(extras.install_command("numpy"))
    done = subprocess.run([*words, "--no-index", "--dry-run"], capture_output=True, text=True)
    assert done.returncode == 0 and metadata.version("numpy") in done.stdout


def test_the_advised_command_suits_windows_and_uv(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(sys, "executable", r"C:\My lab\python.exe")
    assert extras.install_command("quapy") == r'"C:\My lab\python.exe" -m pip install quapy'
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert extras.install_command("quapy").startswith(r'uv pip install --python "C:\My lab')


def test_no_message_advises_installing_gatescope_by_name():
    sources = [path for top in ("core", "components", "cli") for path in (ROOT / top).rglob("*.py")]
    assert sources and not [path for path in sources if b"gatescope[" in path.read_bytes()]
