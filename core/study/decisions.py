"""A person's decisions at one moment, under today's names of the samples."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from .loading.folder import Snapshot
from .storage.decisions import Decision, DecisionFile, step_to_redo, step_to_undo


@dataclass(frozen=True)
class Decisions:
    """What has been decided so far. What is recorded here shows in the next cohort opened.

    Attributes
    ----------
    history
        Every decision, oldest first, the undone ones included.
    sample_files
        Each sample's file, by which a decision finds its sample when the name has changed.
    """

    file: DecisionFile
    history: tuple[Decision, ...]
    sample_files: Mapping[str, str]

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Decisions":
        files = {name: sample.file for name, sample in snapshot.inventory.samples.items()}
        return cls(snapshot.store.decisions, snapshot.history, files)

    def in_force(self, *kinds: str) -> list[Decision]:
        """The decisions of these kinds that are not undone, oldest first."""
        return [decision for decision in self._not_undone if decision.kind in kinds]

    def latest(self, kind: str) -> dict[tuple[str, str], Decision]:
        """The last decision of a kind on each sample and population, unless it was withdrawn."""
        last = {(d.sample, d.population): d for d in self.in_force(kind)}
        return {key: decision for key, decision in last.items() if decision.value is not None}

    def record(self, decisions: Iterable[Decision]) -> None:
        """Save decisions as one step that can be undone."""
        self.file.record(replace(d, file=self.sample_files.get(d.sample, "")) for d in decisions)

    def undo(self, *kinds: str) -> list[Decision]:
        """Take back the latest step that holds one of ``kinds``, and return its decisions."""
        return self.file.undo(*kinds)

    def redo(self, *kinds: str) -> list[Decision]:
        """Bring back the step of ``kinds`` that was undone last, and return its decisions."""
        return self.file.redo(*kinds)

    def can_undo(self, *kinds: str) -> bool:
        return step_to_undo(self.history, kinds) is not None

    def can_redo(self, *kinds: str) -> bool:
        return step_to_redo(self.history, kinds) is not None

    @cached_property
    def _not_undone(self) -> list[Decision]:
        return [decision for decision in self.history if not decision.undone]
