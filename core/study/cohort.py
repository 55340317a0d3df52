"""The samples that are analysed together, and what the first pass found in them.

Everything is computed when first asked for, and cached under all that it depends on.
"""

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..embedding.sweep import bandwidth_grid
from ..errors import InputError
from .gate_index import GateIndex, index_gates
from .loading.folder import Snapshot
from .loading.gate_sources import DrawnGates
from .loading.samples import Sample, find_sample
from .loading.selection import choose_markers, nothing_left
from .lookup import not_found, resolve
from .notes import Note, skipped
from .passes.accepted import AcceptedGates, with_accepted_nodes
from .passes.embeddings import Features
from .passes.scaling import asked_transforms, fit_and_save, saved_scalings
from .passes.space import Reader, Space
from .passes.survey import Survey, SurveyEntries, content_id, read_survey, run_survey
from .populations import Populations, choose_populations
from .storage.cache import Result, digest
from .storage.decisions import NODE, VERDICT, Decision
from .storage.results import Pending, Progress, Task
from .storage.settings import Settings
from .storage.standing import Standing, rejected_gates, standing

_GATING = "Reading and gating"


@dataclass(frozen=True)
class Preview:
    """A sample's scaled events: all of them, or 100,000 at random and more of the rare gates'.

    ``weights`` say how many events each stands for, and ``uniform`` marks those drawn without
    regard to gates. ``members`` is ``gates`` × events; ``rows`` are places in the file.
    """

    events: Floats
    rows: Ints
    weights: Floats
    uniform: Bools
    cells: Ints
    gates: tuple[str, ...]
    members: Bools
    complete: bool


class Cohort:
    """The selected samples with their manual gates.

    `hiding`, `only` and `with_accepted` give variants that share the scaling and the cache.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        samples: Mapping[str, Sample] | None = None,
        whole: "Cohort | None" = None,
        notes: Sequence[Note] = (),
        settings: Settings | None = None,
    ) -> None:
        self.snapshot = snapshot
        self.settings = settings or snapshot.settings
        self.results = snapshot.results
        self.selected = snapshot.selection.samples if samples is None else samples
        self.panel = snapshot.selection.panel
        self.markers, marker_notes = choose_markers(snapshot.selection, self.settings)
        self._asked, transform_notes = asked_transforms(self.markers, self.panel, self.settings)
        self._notes = [*notes, *marker_notes, *transform_notes]
        self._whole = whole
        self._memo: dict[object, Any] = {}

    def hiding(self, names: Collection[str]) -> "Cohort":
        """The cohort as it would be if these samples had never been gated."""
        hidden = {name: replace(self.selected[name], gates=None) for name in names}
        return self._variant({**self.selected, **hidden}) if hidden else self

    def only(self, names: Collection[str]) -> "Cohort":
        """The cohort of these samples alone."""
        return self._variant({n: sample for n, sample in self.selected.items() if n in names})

    @property
    def manual(self) -> "Cohort":
        """The cohort that this one is a variant of, or itself."""
        return self._whole or self

    def at_sigma(self, sigma: float) -> "Cohort":
        """The cohort with this bandwidth in place of the settings'."""
        with suppress(Pending):
            self.key  # noqa: B018 (computed here, every copy shares it and all that it needs)
        variant = copy.copy(self)
        variant.settings = replace(self.settings, sigma=sigma)
        vars(variant).pop("with_accepted", None)
        return variant

    def without_markers(self, markers: Sequence[str]) -> "Cohort":
        """The cohort with more markers left out."""
        excluded = (*self.settings.exclude_markers, *markers)
        return Cohort(self.snapshot, settings=replace(self.settings, exclude_markers=excluded))

    @cached_property
    def with_accepted(self) -> "Cohort":
        """The cohort in which accepted nodes are gates too; never the truth for an error."""
        samples, notes = with_accepted_nodes(
            self.selected,
            self.decided(NODE),
            self.surveys,
            self.index,
            self.snapshot.store.decisions,
        )
        return self._variant(samples, notes) if self.decided(NODE) else self

    def _variant(self, samples: Mapping[str, Sample], notes: Sequence[Note] = ()) -> "Cohort":
        return Cohort(self.snapshot, samples, self._whole or self, notes, self.settings)

    @cached_property
    def surveys(self) -> dict[str, Survey]:
        """What gating found in each sample that could be read."""
        found = {n: s for n, s in self._surveyed.items() if isinstance(s, Survey)}
        if not found:
            raise nothing_left(self.snapshot.request.folder, self.reading_notes())
        return found

    @cached_property
    def samples(self) -> tuple[str, ...]:
        return tuple(self.surveys)

    @cached_property
    def gated(self) -> tuple[str, ...]:
        """The samples that have gates."""
        return tuple(name for name, survey in self.surveys.items() if survey.paths)

    @cached_property
    def sheet(self) -> pd.DataFrame:
        """The sample sheet as text, indexed by sample; ``""`` where it says nothing."""
        return self.snapshot.inventory.sheet.loc[list(self.samples)]

    @property
    def simulated(self) -> bool:
        keywords = (sample.source.keywords for sample in self.selected.values())
        return any(words.get("GATESCOPE_SIMULATED") == "true" for words in keywords)

    def find_samples(self, typed: Iterable[str], source: str) -> list[str]:
        """The samples that a person means."""
        known = [self.selected[name] for name in self.samples]
        names, unknown = resolve(typed, lambda text: find_sample(text, known))
        if unknown:
            raise not_found(source, "analysed sample", unknown[0], self.samples)
        return names

    def find_sample(self, typed: str, source: str = "--sample") -> str:
        """The one sample that a person means."""
        names = self.find_samples([typed], source)
        if len(names) != 1:
            raise not_found(source, "analysed sample", typed, self.samples)
        return names[0]

    @cached_property
    def index(self) -> GateIndex:
        """Every gate's path, short name and parent."""
        return index_gates({name: survey.paths for name, survey in self.surveys.items()})

    @property
    def gates(self) -> tuple[str, ...]:
        return tuple(self.index.paths)

    def counts(self, sample: str) -> dict[str, int]:
        """The events in each gate that the sample has, in the cohort's order."""
        columns, counts = self.index.columns[sample], self.surveys[sample].counts
        return {gate: int(counts[columns[gate]]) for gate in self.gates if gate in columns}

    def fingerprint(self, sample: str, gate: str) -> str:
        """Changes exactly when the gate's events do; ``""`` for a gate that the sample lacks."""
        column = self.index.columns[sample].get(gate)
        return "" if column is None else self.surveys[sample].fingerprints[column]

    def automatic(self, sample: str) -> set[str]:
        """The sample's gates that are accepted nodes."""
        source, paths = self.selected[sample].gates, self.surveys[sample].paths
        nodes = dict(source.nodes) if isinstance(source, AcceptedGates) else {}
        return {
            gate for gate, column in self.index.columns[sample].items() if paths[column] in nodes
        }

    @cached_property
    def partition(self) -> Populations:
        return choose_populations(self.index, self.surveys, self.settings)

    @property
    def populations(self) -> tuple[str, ...]:
        """The gates that count as populations: they do not overlap."""
        return self.partition.names

    def cell_labels(self, sample: str) -> Ints:
        """Each cell's population; then one label for ungated and one for outside the parent."""
        return self.partition.cell_labels(self.surveys[sample], self.index.columns[sample])

    def label_counts(self, sample: str) -> Ints:
        """The events with each of the labels of `cell_labels`."""
        counts, labels = self.surveys[sample].cell_counts, len(self.populations) + 2
        return np.bincount(self.cell_labels(sample), counts, labels).astype(np.int64)

    def unknown_populations(self, sample: str) -> set[str]:
        """Populations of which a gated sample teaches nothing: rejected, or never drawn."""
        drawn = isinstance(self.selected[sample].gates, DrawnGates)
        missing = set(self.populations) - set(self.index.columns[sample]) if drawn else set()
        return missing | {gate for gate in self.populations if (sample, gate) in self.rejected}

    def decided(self, kind: str) -> Standing:
        """The standing decisions of one kind, by sample and gate."""
        history = (decision for decision in self.snapshot.decisions if decision.kind == kind)
        samples = self.snapshot.inventory.samples
        return self.memo(("decided", kind), lambda: standing(history, samples, self.index))

    def decide(self, decisions: Iterable[Decision]) -> None:
        """Save decisions as one step that can be undone. They show in the next cohort opened."""
        samples = self.snapshot.inventory.samples
        self.snapshot.store.decisions.record(
            replace(d, file=samples[d.sample].file) if d.sample in samples else d for d in decisions
        )

    def node_decision(self, sample: str, gate: str, members: Bools, **details: Any) -> Decision:
        """The decision that these events, one flag for each row of the file, are the gate."""
        value = {
            "events": self.snapshot.store.decisions.save_events(members),
            "content": content_id(self.selected[sample].source),
            "path": list(self.index.paths.get(gate, (gate,))),
        }
        return Decision(NODE, sample, gate, {**details, **value})

    @cached_property
    def rejected(self) -> frozenset[tuple[str, str]]:
        """The samples' gates that serve as no reference."""
        return rejected_gates(self.decided(VERDICT), self.index, self.fingerprint)

    @cached_property
    def space(self) -> Space:
        """The markers' transforms and scaling, fitted once and then kept with the settings."""
        if self._whole:
            return self._whole.space
        selected = list(self.selected.values())
        saved = saved_scalings(self._asked, selected, self.panel, self.settings.scaling)
        if missing := {m: text for m, text in self._asked.items() if m not in saved}:
            readable = [self.selected[name] for name in self.samples]
            if not self.results.compute:
                raise Pending
            self.report("Scaling the markers")
            saved |= fit_and_save(
                missing, readable, self.panel, self.raw_preview, self.snapshot.store
            )
        return Space(tuple(saved[marker] for marker in self.markers))

    @cached_property
    def features(self) -> Features:
        return Features(self.space, self.settings.features, self.settings.seed)

    @cached_property
    def sigmas(self) -> tuple[float, ...]:
        """The grid of bandwidths."""
        return tuple(bandwidth_grid(self.space.typical_distance).tolist())

    def reader(self, sample: str) -> Reader:
        columns = tuple(self.panel.columns[sample][marker] for marker in self.markers)
        return Reader(self.selected[sample], columns, self._entries(sample))

    def chunks(self, sample: str) -> Iterator[tuple[int, Floats, Ints]]:
        """All of a sample's scaled events, as `Reader.chunks` gives them."""
        return self.reader(sample).chunks(self.space)

    def raw_preview(self, sample: str) -> Result:
        """The preview's events as the file holds them, with their rows, cells and weights."""
        task = replace(self._survey_task(sample), entry=self._entries(sample).preview)
        return self.results.memory.get(
            task.entry, lambda: self.results.load(_GATING, run_survey, sample, task)
        )

    def preview(self, sample: str) -> Preview:
        def make() -> Preview:
            raw, survey = self.raw_preview(sample), self.surveys[sample]
            events = self.space.scale(self.reader(sample).linear(raw["events"]))
            members = survey.members.T[columns][:, raw["cells"]]
            arrays = {name: raw[name] for name in ("rows", "weights", "uniform", "cells")}
            complete = len(events) == survey.n_events
            return Preview(events, gates=gates, members=members, complete=complete, **arrays)

        gates = tuple(self.counts(sample))
        columns = [self.index.columns[sample][gate] for gate in gates]
        return self.results.memory.get(("preview", self.sample_key(sample), gates), make)

    def labels(self, sample: str) -> Ints:
        """The label of each event of the preview, as in `cell_labels`."""
        return self.cell_labels(sample)[self.raw_preview(sample)["cells"]]

    def events_key(self, sample: str) -> str:
        """Changes with the sample's scaled events, but not with its gates."""
        return self.memo(
            ("events", sample),
            lambda: digest(
                self.selected[sample].events_key, self.reader(sample).columns, self.space
            ),
        )

    def sample_key(self, sample: str) -> str:
        """Changes with the sample's scaled events or its gates."""
        parts = self.events_key(sample), self.selected[sample].gates_key
        return self.memo(parts, lambda: digest(*parts))

    @cached_property
    def key(self) -> str:
        """Changes with any sample, gate, population, rejection, marker or feature; not with σ."""
        samples = [(name, self.sample_key(name)) for name in self.samples]
        return digest(
            samples, self.features, self.populations, self.partition.parent, self.rejected
        )

    def report(self, stage: str, sample: str = "", fraction: float = 0.0) -> None:
        """Tell the progress bar how far a long computation has come."""
        self.results.progress(Progress(stage, sample, fraction))

    def cached(
        self, kind: str, key: object, compute: Callable[[], Result], *, stage: str
    ) -> Result:
        """A costly result, kept in the store. ``stage`` is what the progress bar says meanwhile."""
        return self.results.get(kind, key, compute, stage)

    def memo(self, key: object, compute: Callable[[], Any]) -> Any:
        """A small, quick result that does not depend on σ, kept until the study changes."""
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def reading_notes(self) -> list[Note]:
        """What was skipped, repaired or assumed while the files were read."""
        notes = [*self.snapshot.inventory.notes, *self.snapshot.selection.notes, *self._notes]
        for name, survey in self._surveyed.items():
            if isinstance(survey, InputError):
                notes.append(skipped(survey))
            else:
                notes += [Note("info", text, (name,)) for text in survey.notes]
                notes += [Note("skipped", text, (name,)) for text in survey.skipped]
        return notes

    @cached_property
    def _surveyed(self) -> dict[str, Survey | InputError]:
        tasks = {name: self._survey_task(name) for name in self.selected}
        self.results.ensure(_GATING, run_survey, tasks)

        def load(name: str) -> Survey | InputError:
            result = self.results.load(_GATING, run_survey, name, tasks[name])
            if 0 < (result.get("out of reach at") or 0) < self.results.opened:
                tasks[name].entry.path.unlink(missing_ok=True)
                result = self.results.load(_GATING, run_survey, name, tasks[name])
            return read_survey(result)

        memory = self.results.memory
        return {name: memory.get(task.entry, partial(load, name)) for name, task in tasks.items()}

    def _entries(self, sample: str) -> SurveyEntries:
        entries = partial(SurveyEntries.of, self.results.cache, self.selected[sample])
        return self.memo(("entries", sample), entries)

    def _survey_task(self, name: str) -> Task:
        sample, entries = self.selected[name], self._entries(name)
        return Task(entries.summary, (sample, entries), sample.source.n_events)
