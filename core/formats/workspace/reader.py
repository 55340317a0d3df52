"""Recognising a workspace file and handing it to its reader."""

import re
from os import PathLike
from pathlib import Path

from ...errors import InputError
from . import flowjo
from .document import read_document
from .model import Workspace


def workspace_kind(path: str | PathLike[str]) -> str | None:
    with Path(path).open("rb") as file:
        return "FlowJo 10" if re.search(rb"<Workspace\s", file.read(4096)) else None


def read_workspace(path: str | PathLike[str]) -> Workspace:
    path = Path(path)
    root, notes = read_document(path)
    if root.tag != "Workspace":
        raise InputError(path, "it is not a workspace", "Choose a FlowJo workspace.")
    samples = tuple(flowjo.read_samples(root, path))
    return Workspace(path, "FlowJo 10", samples, flowjo.read_groups(root), notes)
