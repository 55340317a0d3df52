"""What a workspace holds, whichever program saved it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...cytometry.gates import GateSet


@dataclass(frozen=True)
class WorkspaceSample:
    """A sample as the workspace remembers it.

    Attributes
    ----------
    id
        Unique within the workspace.
    name
        What the program shows for it.
    location
        Its file's path on the computer that saved the workspace, with ``/``; may be empty.
    keywords
        The workspace's copy of its FCS keywords, with upper-case keys.
    header_hash
        Floreada's hash of its file.
    """

    id: str
    name: str
    gates: GateSet
    location: str = ""
    n_events: int | None = None
    keywords: Mapping[str, str] = field(default_factory=dict)
    header_hash: str = ""


@dataclass(frozen=True)
class Workspace:
    """A workspace file.

    Attributes
    ----------
    kind
        The program, as `workspace_kind` names it.
    groups
        The ids of each group's samples.
    template
        Gates for any sample that has their channels and no gates of its own here.
    """

    path: Path
    kind: str
    samples: tuple[WorkspaceSample, ...]
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    template: GateSet | None = None
