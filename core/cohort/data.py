"""The data of a cohort: its samples, as the files, the settings and the decisions make them.

Nothing here passes over events, and nothing is written.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from ..cytometry.names import natural_key
from ..cytometry.panel import Panel
from ..errors import InputError
from ..gpus import device_for
from ..notes import Note, listing, skipped
from ..sampling.priority import lot_of
from ..store.decisions import GATE, MASK, NODE, Decision
from ..store.settings import FROM_REFERENCE, Settings
from .found import with_populations
from .loading.chosen_matrices import recompensated_edit
from .loading.corrections import Step, described, in_force, left_out, normalised
from .loading.decisions import Decisions
from .loading.edits import read_edits
from .loading.folder import Snapshot
from .loading.reference import before_all
from .loading.sample import Sample
from .loading.selection import Selection, choose_markers
from .loading.thresholds import with_thresholds
from .passes.space import asked_transforms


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
    normalisation, stale_normalisation
        The steps by which the samples are normalised; and what was accepted and is not applied.
    stale_populations
        By the step that accepted them, where the populations of the cohort are not applied.
    found_teach
        Whether those populations count as a person's gates. They do only in order to be reviewed.
    reference_samples, is_joint
        The reference study's samples, which are none of ``samples`` until `joint` makes them so.
    """

    snapshot: Snapshot
    settings: Settings
    samples: Mapping[str, Sample]
    other_panels: Mapping[str, Sample]
    markers: tuple[str, ...]
    transforms: Mapping[str, str]
    notes: tuple[Note, ...]
    normalisation: tuple[Step, ...] = ()
    stale_normalisation: str = ""
    stale_populations: Mapping[int, str] = field(default_factory=dict)
    reference_samples: Mapping[str, Sample] = field(default_factory=dict)
    is_joint: bool = False
    found_teach: bool = False

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings) -> "Dataset":
        selection, decisions = snapshot.selection, snapshot.decisions
        notes = [*snapshot.inventory.notes, *selection.notes, *decisions.notes()]
        panels = [selection.panel] if settings.panel else selection.panels
        samples = {n: selection.of_all_panels[n] for panel in panels for n in panel.samples}
        if parents := settings.parents:
            samples |= {n: replace(s, parents=parents) for n, s in samples.items() if s.has_labels}
        for decided in (partial(_edited, snapshot), _masked):
            samples |= {sample.name: sample for sample in decided(dict(samples), decisions, notes)}
        markers, marker_notes = choose_markers(selection, settings)
        transforms, transform_notes = asked_transforms(markers, selection.panel, settings)
        notes += [*marker_notes, *transform_notes]
        own = {name: samples.pop(name) for name in selection.samples}
        steps, stale = _normalisation(snapshot, own.values(), notes)
        own = normalised(own, steps) if steps else own
        if other := snapshot.reference:
            own = with_populations(own, [selection.panel], before_all(other.decisions), notes)[0]
        panels = () if snapshot.is_frozen else panels  # Its samples' gates are complete.
        samples, lapsed = with_populations(own | samples, panels, decisions, notes)
        samples |= {sample.name: sample for sample in with_thresholds(snapshot, dict(samples))}
        own, rest = {name: samples.pop(name) for name in own}, (steps, stale, lapsed)
        data = cls(snapshot, settings, own, samples, markers, transforms, (*notes,), *rest)
        return replace(data, reference_samples=_borrowed(snapshot))

    @property
    def folder(self) -> Path:
        return self.snapshot.request.folder

    @cached_property
    def device(self) -> str:
        """The same for any part of the study, since some results are kept by their device."""
        samples = self.snapshot.inventory.samples.values()
        return device_for(self.snapshot.request.device, sum(s.source.n_events for s in samples))

    @property
    def panel(self) -> Panel:
        return self._selection.panel

    @property
    def panels(self) -> tuple[Panel, ...]:
        """Every panel of the study, the one in use first."""
        return self.panel, *(p for p in self._selection.panels if p is not self.panel)

    @property
    def _selection(self) -> Selection:
        own = self.snapshot.selection
        return own.joint if own.joint and self.is_joint else own

    def joint(self) -> "Dataset":
        """With the reference study's samples among its own, as if they lay in one folder."""
        both = {**self.reference_samples, **self.samples}
        samples = {name: both[name] for name in sorted(both, key=natural_key)}
        return replace(self, samples=samples, reference_samples={}, is_joint=True)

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
        return replace(self, samples=normalised(self.samples, steps), normalisation=tuple(steps))

    def only(self, names: Collection[str]) -> "Dataset":
        """The data of these samples alone."""
        samples = {name: sample for name, sample in self.samples.items() if name in names}
        return replace(self, samples=samples, other_panels={})

    def of_all_panels(self) -> "Dataset":
        """With the samples of the other panels, which can be gated but not embedded."""
        both = {**self.samples, **self.other_panels}
        samples = {name: both[name] for name in self.snapshot.inventory.samples if name in both}
        return replace(self, samples=samples, other_panels={})


def _borrowed(snapshot: Snapshot) -> dict[str, Sample]:
    """The reference study's samples, with all that was decided on them there."""
    if not (other := snapshot.reference) or not (joint := snapshot.selection.joint):
        return {}
    theirs, kept = Dataset.of(other, other.settings).samples, other.store.decisions
    return {
        here: replace(
            theirs[there],
            name=here,
            attachments=kept,
            lot=theirs[there].lot or lot_of(there, snapshot.settings.seed),
        )
        for here, there in snapshot.borrowed.items()
        if here in joint.samples
    }


def _normalisation(
    snapshot: Snapshot, samples: Collection[Sample], notes: list[Note]
) -> tuple[tuple[Step, ...], str]:
    try:
        steps, stale = in_force(snapshot.decisions, samples, snapshot.sheet)
    except InputError as error:
        notes.append(skipped(error))
        return (), error.cause
    notes += left_out(steps, samples)
    if steps:
        text = (
            f"The values are normalised {described(steps, samples)}. Medians, embeddings and "
            "estimates use them. Gates, their counts and their plots use the values as they were "
            "acquired."
        )
        notes.append(Note("info", text))
    if stale:
        notes.append(Note("warning", f"{stale}. Normalise again."))
    lapsed = [
        s.name for step in steps for s in samples if s.name in step.samples and not step.entry(s)
    ]
    changed = f"{listing(dict.fromkeys(lapsed))}: the events or the matrix have changed"
    return steps, stale or changed * bool(lapsed)


def _edited(
    snapshot: Snapshot, samples: Mapping[str, Sample], decisions: Decisions, notes: list[Note]
) -> Iterable[Sample]:
    by_sample: defaultdict[str, list[Decision]] = defaultdict(list)
    for decision in decisions.in_force(GATE, NODE):
        if decision.sample in samples:
            by_sample[decision.sample].append(decision)
    for name, own in by_sample.items():
        edits, damaged = read_edits(own, decisions.file)
        notes += [Note("skipped", f"An edit is not applied. {why}", (name,)) for why in damaged]
        if samples[name].chosen_matrix or samples[name].matrix_source == FROM_REFERENCE:
            imported, matrix = snapshot.inventory.samples[name], samples[name].compensation
            edits = tuple(recompensated_edit(edit, imported, matrix) for edit in edits)
        yield replace(samples[name], edits=edits)


def _masked(
    samples: Mapping[str, Sample], decisions: Decisions, notes: list[Note]
) -> Iterable[Sample]:
    for (name, _), decision in decisions.latest(MASK).items():
        if name in samples and (stretches := (decision.value or {})["stretches"]):
            text = "Stretches of the run were removed, and count in no result. See Runs."
            notes.append(Note("info", text, (name,)))
            yield replace(samples[name], mask=tuple((s["first"], s["last"]) for s in stretches))
