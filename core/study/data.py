"""The data of a cohort: its samples, as the files, the settings and the decisions make them.

Nothing here passes over events, and nothing is written.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..cytometry.panel import Panel
from ..errors import InputError
from .decisions import Decisions
from .loading.corrections import Step, load_steps, normalised
from .loading.edits import read_edits
from .loading.folder import Snapshot
from .loading.sample import Sample, content_id
from .loading.selection import choose_markers
from .notes import Note, skipped
from .passes.scaling import asked_transforms
from .storage.decisions import GATE, MASK, NODE, NORMALISATION, Decision
from .storage.settings import Settings


@dataclass(frozen=True)
class Dataset:
    """The samples that are selected, whether or not their events can be read.

    Attributes
    ----------
    other_panels
        The samples of other panels, whose gates are counted too unless a panel was chosen.
    markers
        Those that are embedded.
    transforms
        The transform that the settings ask for each of them.
    notes
        What was skipped, repaired or assumed so far.
    normalisation
        The steps by which the samples are normalised.
    """

    snapshot: Snapshot
    settings: Settings
    samples: Mapping[str, Sample]
    other_panels: Mapping[str, Sample]
    markers: tuple[str, ...]
    transforms: Mapping[str, str]
    notes: tuple[Note, ...]
    normalisation: tuple[Step, ...] = ()

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings, decisions: Decisions) -> "Dataset":
        selection = snapshot.selection
        notes = [*snapshot.inventory.notes, *selection.notes]
        panels = [selection.panel] if settings.panel else selection.panels
        samples = {n: snapshot.inventory.samples[n] for panel in panels for n in panel.samples}
        samples |= selection.samples  # These have the matrix that the user chose.
        if parents := settings.parents:
            samples |= {n: replace(s, parents=parents) for n, s in samples.items() if s.has_labels}
        for decided in (_edited, _masked):
            samples |= {sample.name: sample for sample in decided(dict(samples), decisions, notes)}
        markers, marker_notes = choose_markers(selection, settings)
        transforms, transform_notes = asked_transforms(markers, selection.panel, settings)
        notes += [*marker_notes, *transform_notes]
        own = {name: samples.pop(name) for name in selection.samples}
        steps = _accepted_steps(decisions, notes)
        own, steps, more = normalised(own, steps) if steps else (own, (), [])
        return cls(snapshot, settings, own, samples, markers, transforms, (*notes, *more), steps)

    @property
    def folder(self) -> Path:
        return self.snapshot.request.folder

    @property
    def device(self) -> str:
        return self.snapshot.request.device

    @property
    def panel(self) -> Panel:
        return self.snapshot.selection.panel

    @property
    def panels(self) -> tuple[Panel, ...]:
        """Every panel of the study, the one in use first."""
        return self.panel, *(p for p in self.snapshot.selection.panels if p is not self.panel)

    def panel_of(self, sample: str) -> Panel:
        return next(panel for panel in self.panels if sample in panel.columns)

    def columns(self, sample: str) -> dict[str, int]:
        """The column of every marker that a sample has values for."""
        columns, blank = self.panel_of(sample).columns[sample], self.samples[sample].blank
        return {marker: column for marker, column in columns.items() if column not in blank}

    @property
    def simulated(self) -> bool:
        keywords = (sample.source.keywords for sample in self.samples.values())
        return any(words.get("GATESCOPE_SIMULATED") == "true" for words in keywords)

    def hiding(self, names: Collection[str]) -> "Dataset":
        """The data as they would be if these samples had never been gated."""
        hidden = {name: replace(self.samples[name], gates=None, edits=()) for name in names}
        return replace(self, samples={**self.samples, **hidden})

    def normalised(self, steps: Sequence[Step]) -> "Dataset":
        """The data as they would be with these steps in place of the accepted ones."""
        samples, holding, _ = normalised(self.samples, steps)
        return replace(self, samples=samples, normalisation=holding)

    def only(self, names: Collection[str]) -> "Dataset":
        """The data of these samples alone."""
        samples = {name: sample for name, sample in self.samples.items() if name in names}
        return replace(self, samples=samples, other_panels={})

    def of_all_panels(self) -> "Dataset":
        """With the samples of the other panels, which can be gated but not embedded."""
        samples, order = {**self.samples, **self.other_panels}, self.snapshot.inventory.samples
        return replace(
            self, samples={n: samples[n] for n in order if n in samples}, other_panels={}
        )


def _accepted_steps(decisions: Decisions, notes: list[Note]) -> tuple[Step, ...]:
    for decision in decisions.latest(NORMALISATION).values():
        try:
            return load_steps((decision.value or {})["steps"], decisions.file)
        except InputError as error:
            notes.append(skipped(error))
    return ()


def _edited(
    samples: Mapping[str, Sample], decisions: Decisions, notes: list[Note]
) -> Iterable[Sample]:
    by_sample: defaultdict[str, list[Decision]] = defaultdict(list)
    for decision in decisions.in_force(GATE, NODE):
        if decision.sample in samples:
            by_sample[decision.sample].append(decision)
    for name, own in by_sample.items():
        edits, damaged = read_edits(own, decisions.file)
        notes += [Note("skipped", f"An edit is not applied. {why}", (name,)) for why in damaged]
        yield replace(samples[name], edits=edits)


def _masked(
    samples: Mapping[str, Sample], decisions: Decisions, notes: list[Note]
) -> Iterable[Sample]:
    for (name, _), decision in decisions.latest(MASK).items():
        value = decision.value or {}
        if name not in samples or not value["stretches"]:
            continue
        if value["content"] == content_id(samples[name].source):
            mask = tuple((one["first"], one["last"]) for one in value["stretches"])
            text = "Stretches of the run were removed, and count in no result. See Runs, or clean."
            notes.append(Note("info", text, (name,)))
            yield replace(samples[name], mask=mask)
        else:
            text = "Its events have changed since stretches were removed, so all events are used."
            notes.append(Note("skipped", text, (name,)))
