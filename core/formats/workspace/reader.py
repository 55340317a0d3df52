"""Recognising a workspace file and handing it to its reader."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from lxml import etree

from ...errors import InputError
from . import diva, flowjo, flowjo_mac
from .document import local_name, read_document
from .gatingml_dialects import read_gatingml
from .model import Workspace, WorkspaceSample

_SNIFF_BYTES = 1 << 14
_ELSEWHERE = {
    "FlowJo 11": (
        "it is a FlowJo 11 workbench, which is not read",
        "In FlowJo 11, export the analysis as a FlowJo 10 workspace (.wsp), or export each "
        "population as an FCS file, and use that instead.",
    ),
    "FlowJo 9 binary": (
        "it is the binary workspace of FlowJo 9 or older for the Mac, which is not read",
        "Open it in that FlowJo and save it as XML, or open it in FlowJo 10 and save it as .wsp.",
    ),
    "FlowJo archive": (
        "it is an archive that holds a workspace and its FCS files",
        "Rename it to end in .zip, unpack it, and open the unpacked folder.",
    ),
    "Gating-ML 1": (
        "it is Gating-ML 1, and only version 2.0 is read",
        "Export the gates again, as Gating-ML 2.0.",
    ),
}


def _root(start: bytes) -> Any:
    """The root element of the XML that these bytes begin, or None."""
    parser = etree.XMLPullParser(("start",), recover=True, resolve_entities=False, no_network=True)
    with suppress(etree.XMLSyntaxError):
        parser.feed(start.lstrip())
    return next((element for _, element in parser.read_events()), None)


def _flowjo_kind(version: str) -> str:
    layout = re.match(r"(\d+)\.(\d)", version)
    if layout is not None and layout[1] in ("2", "3"):
        return "FlowJo 8 or 9"
    return (
        "FlowJo 7" if layout is not None and layout[1] == "1" and layout[2] < "7" else "FlowJo 10"
    )


def workspace_kind(path: str | PathLike[str]) -> str | None:
    """The program that saved a file, from its first bytes; None if it is no workspace.

    ``FlowJo 10``, ``FlowJo 8 or 9``, ``FlowJo 7``, ``Gating-ML`` and ``FACSDiva`` are read. For
    the other kinds, such as ``FlowJo 11``, `read_workspace` says how to save one that is.
    """
    path = Path(path)
    try:
        with path.open("rb") as file:
            start = file.read(_SNIFF_BYTES)
    except OSError:
        return None
    root = _root(start)
    if root is None:
        if start.startswith(b"\x00\x05\x16\x07"):  # macOS's companion to a file, ._name
            return None
        endings = {".flowjo": "FlowJo 11", ".jo": "FlowJo 9 binary", ".acs": "FlowJo archive"}
        if start.startswith(b"PK\x03\x04"):
            endings[".wsp"] = "FlowJo 11"
        return endings.get(path.suffix.casefold())
    try:
        tag, attributes = local_name(root.tag), dict(root.items())
        namespaces = " ".join(root.nsmap.values())
    except UnicodeError:
        return None
    versioned = any("version" in key.casefold() for key in attributes)
    if tag == "Workspace" and (versioned or path.suffix == ".wsp"):
        return _flowjo_kind(attributes.get("version", ""))
    if tag == "Gating-ML":
        return "Gating-ML 1" if "Gating-ML/v1" in namespaces else "Gating-ML"
    return "FACSDiva" if tag == "bdfacs" else None


def _read(root: Element, path: Path, kind: str) -> Workspace:
    if kind == "Gating-ML":
        return read_gatingml(root, path)
    if kind == "FACSDiva":
        samples, groups = diva.read_tubes(root, path)
    else:
        samples = (flowjo_mac if kind == "FlowJo 8 or 9" else flowjo).read_samples(root, path)
        groups = flowjo.read_groups(root)
    repeats = Counter(sample.id for sample in samples)
    unique = (
        sample if repeats[sample.id] == 1 else replace(sample, id=f"{sample.id} {row}")
        for row, sample in enumerate(samples)
    )
    return Workspace(path, kind, tuple(unique), groups)


def read_workspace(path: str | PathLike[str]) -> Workspace:
    """Read a FlowJo, Gating-ML or FACSDiva file.

    A gate that cannot be read costs only its branch, and is named in its `GateSet`'s ``skipped``.

    Parameters
    ----------
    path
        A file of one of the kinds that `workspace_kind` lists as read. Others are refused by name.
    """
    path = Path(path)
    kind = workspace_kind(path)
    if kind in _ELSEWHERE:
        raise InputError(path, *_ELSEWHERE[kind])
    if kind is None:
        cause = (
            "it is not a FlowJo, Gating-ML or FACSDiva file"
            if path.is_file()
            else "there is no such file"
        )
        raise InputError(path, cause, "Choose the .wsp or .xml file that holds the gates.")
    root, notes = read_document(path)
    workspace = _read(root, path, kind)
    if not workspace.samples and workspace.template is None:
        remedy = (
            "Add the samples to it, apply the gates to them, and save it again; "
            "or take gates from it as a template (`template`)."
        )
        raise InputError(path, "it holds no samples, as a template does", remedy)
    return replace(workspace, notes=notes)


def read_templates(path: str | PathLike[str]) -> list[WorkspaceSample]:
    """The gates of a file that belong to no one sample: each FlowJo group's, or Gating-ML's.

    Each comes under its group's name, with the keywords of the sample whose scales it has.
    """
    path = Path(path)
    if workspace_kind(path) in ("FlowJo 10", "FlowJo 7"):
        return flowjo.read_group_gates(read_document(path)[0], path)
    template = read_workspace(path).template
    return [] if template is None else [WorkspaceSample(path.name, path.name, template)]
