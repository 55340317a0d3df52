"""A person's decisions at one moment, each with the sample that holds its events today.

A sample is its events: a decision follows them to another name, and is stale without them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...errors import InputError
from ...notes import Note
from ...store.decisions import (
    GATE,
    MASK,
    NODE,
    NOTE,
    SETTING,
    SHEET,
    VERDICT,
    Decision,
    DecisionFile,
)
from ...store.settings import NAMING_SAMPLES, Settings
from .sample import Sample

GONE = "no file holds its events"
REPLACED = "its file holds other events than it did then"
AMBIGUOUS = "several files hold its events, and none has the name that it had"
_WHAT = {GATE: "Edits of gates", NODE: "Accepted nodes", MASK: "Cleaning", SHEET: "Sheet values"}


@dataclass(frozen=True)
class Placed(Decision):
    """A decision under today's name of its sample, or with the reason why it is ``stale``."""

    stale: str = ""


@dataclass(frozen=True, eq=False)
class Decisions:
    """What has been decided so far. What is recorded here shows in the next cohort opened.

    Where a cohort holds ``borrowed_samples`` of a reference study, that study's decisions on them
    are ``borrowed`` too. They are in force, and no part of the history.
    """

    file: DecisionFile
    log: Sequence[Decision]
    samples: Mapping[str, Sample]
    author: str
    borrowed: Sequence[Placed] = ()
    borrowed_samples: frozenset[str] = frozenset()

    @cached_property
    def history(self) -> tuple[Placed, ...]:
        """Every entry of the log, oldest first, the undone and the stale ones included."""

        def placed(one: Decision) -> Placed:
            name, why = self.find(one.sample, one.file, _content(one)) if one.sample else ("", "")
            return Placed(**{**vars(one), "sample": name or one.sample}, stale=why)

        return tuple(map(placed, self.log))

    def find(self, name: str, file: str, content: str) -> tuple[str, str]:
        """Today's name of a sample as it once was; or no name, and the reason."""
        named = self._by_file.get(file) or self.samples.get(name)
        content = content or self._first_seen.get(file, "")
        if named and (not content or named.content in (content, "")):
            return named.name, ""
        same = self._by_content.get(content, [])
        if len(same) == 1:
            return same[0], ""
        return "", AMBIGUOUS if same else REPLACED if named else GONE

    def in_force(self, *kinds: str) -> list[Placed]:
        """The decisions of these kinds that are neither undone nor stale, oldest first.

        The verdicts on a file that was replaced come first: they are shown, as stale.
        """
        return [decision for decision in self._in_force if decision.kind in kinds]

    def latest(self, kind: str) -> dict[tuple[str, str], Placed]:
        """The last decision of a kind on each sample and population, unless it was withdrawn."""
        last = {(d.sample, d.population): d for d in self.in_force(kind)}
        return {key: decision for key, decision in last.items() if decision.value is not None}

    def record(self, decisions: Iterable[Decision]) -> None:
        """Save decisions as one step that can be undone."""

        def tied(one: Decision) -> Decision:
            if one.sample in self.borrowed_samples:
                cause = "is a sample of the reference study, which is only read"
                raise InputError(one.sample, cause, "Open that study to change it.")
            sample = self.samples.get(one.sample)
            return replace(one, file=sample.file, content=sample.content) if sample else one

        self.file.record(map(tied, decisions), self.author)

    def followed(self, settings: Settings) -> Settings:
        """The settings, in which a sample that a step has named has its name of today."""
        for (_, name), step in self.latest(SETTING).items():
            if name in NAMING_SAMPLES and not settings.is_option(name):
                then, typed = (step.value or {})["samples"], getattr(settings, name)
                now = (self.find(old, "", then.get(old, ""))[0] or old for old in typed)
                settings = replace(settings, **{name: tuple(now)})  # type: ignore[arg-type]
        return settings

    def notes(self) -> list[Note]:
        """The stale decisions, until the same kind has been decided on that sample again."""
        last = {(d.kind, d.sample): d for d in self.history if d.kind in _WHAT and not d.undone}
        remedy = "Put the earlier file back, or decide again. The history lists them."
        return [
            Note(
                "info" if one.stale == GONE else "warning" if kind == SHEET else "skipped",
                f"{_WHAT[kind]}: kept, but not used, because {one.stale}. {remedy}",
                (sample,),
            )
            for (kind, sample), one in last.items()
            if one.stale
        ]

    @cached_property
    def _in_force(self) -> list[Placed]:
        standing = [decision for decision in self.history if not decision.undone]
        shown = [d for d in standing if d.stale and d.kind in (VERDICT, NOTE)]
        shown = [decision for decision in shown if decision.sample not in self.borrowed_samples]
        return [*self.borrowed, *shown, *(decision for decision in standing if not decision.stale)]

    @cached_property
    def _by_file(self) -> dict[str, Sample]:
        return {sample.file: sample for sample in self.samples.values()}

    @cached_property
    def _by_content(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name, sample in self.samples.items():
            names[sample.content].append(name)
        return {content: own for content, own in names.items() if content}

    @cached_property
    def _first_seen(self) -> dict[str, str]:
        """The events of the files that decisions of the formats 1 and 2 name."""
        if all(one.is_tied for one in self.log):
            return {}
        told = {one.file: _content(one) for one in self.log if _content(one)}
        here = {file: sample.content for file, sample in self._by_file.items() if sample.content}
        return self.file.first_seen(told | here)


def _content(decision: Decision) -> str:
    """The formats 1 and 2 hold a fingerprint only beside a list of rows."""
    return decision.content or str((decision.value or {}).get("content", ""))
