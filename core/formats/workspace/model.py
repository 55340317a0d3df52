"""What a workspace holds, whichever program saved it, and collecting a sample's gates."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

from ...cytometry.compensation import Compensation
from ...cytometry.gates import Gate, GateSet, skipped_note
from ...cytometry.shapes import GatePath, Shape
from .document import element_number

MAX_LEVELS = 100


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


@dataclass
class GateCollector:
    """The gates read so far, and notes for the user. An odd gate costs only its own branch."""

    gates: list[Gate] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    _uses: Counter[GatePath] = field(default_factory=Counter)

    def place(self, parent: GatePath, name: str | None) -> GatePath:
        """Reserve a path for a gate, numbering it if a sibling has its name."""
        name = name if name and name.strip() else "unnamed"
        path = first = (*parent, name)
        while path in self._uses:
            self._uses[first] += 1
            path = (*parent, f"{name} ({self._uses[first]})")
        if path != first:
            self.note(f"Two gates are called {'/'.join(first)}; one is shown as {path[-1]}.")
        self._uses[path] = 1
        return path

    def add(
        self, path: GatePath, shape: Shape, element: Element, stored_count: int | None = None
    ) -> None:
        """Keep a gate, which was read from ``element``."""
        self.gates.append(Gate(path, shape, stored_count, element=element_number(element)))

    def skip(self, path: GatePath, reason: object, *, below: int = 0) -> None:
        """Record that a gate, and ``below`` gates under it, cannot be applied."""
        self.skipped.append(skipped_note(path, str(reason), below=below))

    def note(self, sentence: str) -> None:
        """Record an assumption or a repair."""
        self.notes.append(sentence)

    def gate_set(self, compensation: Compensation | None = None) -> GateSet:
        """The result."""
        notes = tuple(dict.fromkeys(self.notes))
        return GateSet(tuple(self.gates), compensation, notes, tuple(self.skipped))
