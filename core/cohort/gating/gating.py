"""A cohort's one set of gates, with the events that the first pass found in each."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...arrays import Ints
from ...cytometry.compensation import find_channel
from ...cytometry.gates import Gate, GateSet, refuse_too_many
from ...cytometry.markers import marker_key
from ...cytometry.names import path_key
from ...cytometry.shapes import GatePath, Listed, axes_of
from ...errors import InputError
from ...lookup import not_found, resolve
from ...notes import Note, skipped
from ...store.cache import Result, file_state
from ...store.decisions import GATE, VERDICT, Decision
from ...store.shapes import shape_signature
from ..data import Dataset
from ..loading.decisions import Decisions
from ..loading.edits import GateEdit, apply_edits, followed, found_leaves, last_shapes, target_of
from ..loading.gate_sources import DrawnGates, listed_gates
from ..loading.reference import joint_decisions
from ..loading.samples import find_sample
from ..loading.selection import nothing_left
from ..passes.gating import Gated, GatingPass, SampleSummary, run_gating
from ..passes.thresholds import with_bounds
from ..results import Results, Work, cached, cached_pass
from .index import GateIndex, index_gates
from .matching import match_notes, match_populations
from .populations import Populations, choose_populations

ACCEPTED, REJECTED = "accepted", "rejected"
FINAL = "final"
"""In place of a fingerprint, in the verdict on a frozen gate, which cannot change."""
SURE = 0.8
"""An automatic gate of less confidence is flagged for a person to look at."""
_LITTLE = 0.05
"""The events that a judged gate gains and loses, as a share of its own."""


@dataclass(frozen=True, eq=False)
class Gating:
    """Counts, medians, plots, proportions, exports and the report all read these gates.

    What may serve as a reference is a filter on them: see `references` and `excluded`. With a
    reference study, the gates' names and the populations are those of the `joint` gating.
    """

    data: Dataset
    decisions: Decisions
    results: Results

    @cached_property
    def joint(self) -> "Gating":
        """With the reference study's samples; itself, if there is none."""
        snapshot = self.data.snapshot
        if not self.data.reference_samples or not (other := snapshot.reference):
            return self
        decisions = joint_decisions(self.decisions, other.decisions, snapshot.borrowed)
        return Gating(self.data.joint(), decisions, self.results.with_new_memo())

    @cached_property
    def summaries(self) -> dict[str, SampleSummary]:
        """What gating found in each sample that could be read."""
        found = {name: s for name, s in self._outcomes.items() if isinstance(s, SampleSummary)}
        if not found:
            raise nothing_left(self.data.folder, self.notes())
        return found

    @property
    def is_read(self) -> bool:
        """Whether every sample has been gated, so that asking for `summaries` reads no events."""
        return all(_gated.entry(self.joint, name).exists() for name in self.joint.data.samples)

    @cached_property
    def samples(self) -> tuple[str, ...]:
        return tuple(self.summaries)

    @cached_property
    def gated(self) -> tuple[str, ...]:
        """The samples that have gates, of any origin."""
        return tuple(name for name, summary in self.summaries.items() if summary.paths)

    @cached_property
    def index(self) -> GateIndex:
        """Every gate's path, short name and parent."""
        if self.joint is not self:
            return self.joint.index
        # The gates keep the reference study's order, whatever a new sample is called.
        ordered = sorted(self.summaries, key=lambda name: name not in self.results.borrowed)
        paths = {name: self.summaries[name].paths for name in ordered}
        index = index_gates(paths, self._matching[0])
        refuse_too_many(len(index.paths), self.data.folder, "the samples have together")
        return index

    def matched_paths(self, sample: str) -> dict[str, GatePath]:
        """The sample's own path of each gate that is counted as one with another path."""
        own = {gate: self.own_path(sample, gate) for gate in self.index.columns[sample]}
        matches = self._matching[0]
        return {gate: path for gate, path in own.items() if matches and path_key(path) in matches}

    def matching_notes(self) -> list[Note]:
        """Which gates are counted as others, and which of the user's matches are not made."""
        matched = {sample: self.matched_paths(sample) for sample in self.gated}
        return [*self._matching[1], *match_notes(matched)]

    def axis_names(self, sample: str, path: GatePath) -> frozenset[str]:
        """The detectors and markers on which one of a sample's gates is drawn, as keys."""
        channels = self.data.samples[sample].channels
        shapes = (gate.shape for gate in self.gate_set(sample).gates if gate.path == path)
        names = {axis.channel for shape in shapes for axis in axes_of(shape)}
        columns = {find_channel(name, [channel.name for channel in channels]) for name in names}
        markers = {m for m, column in self.data.columns(sample).items() if column in columns}
        return frozenset(map(marker_key, names | markers))

    def find_samples(self, typed: Iterable[str], source: str) -> list[str]:
        """The samples that a person means."""
        known = [self.data.samples[name] for name in self.samples]
        names, unknown = resolve(typed, lambda text: find_sample(text, known))
        if unknown:
            raise not_found(source, "analysed sample", unknown[0], self.samples)
        return names

    def find_sample(self, typed: str, source: str = "`sample`") -> str:
        """The one sample that a person means."""
        names = self.find_samples([typed], source)
        if len(names) != 1:
            raise not_found(source, "analysed sample", typed, self.samples)
        return names[0]

    def find_gate(self, typed: str, source: str) -> str:
        """The gate that a person means."""
        if gate := self.index.find(typed):
            return gate
        raise not_found(source, "gate", typed, self.index.names)

    def counts(self, sample: str) -> dict[str, int]:
        """The events in each gate that the sample has, in the cohort's order."""
        columns, counts = self.index.columns[sample], self.summaries[sample].counts
        return {gate: int(counts[columns[gate]]) for gate in self.index.paths if gate in columns}

    def fingerprint(self, sample: str, gate: str) -> str:
        """Changes exactly when the gate's events do; ``""`` for a gate that the sample lacks."""
        column = self.index.columns[sample].get(gate)
        return "" if column is None else self.summaries[sample].fingerprints[column]

    def own_path(self, sample: str, gate: str) -> GatePath:
        """The gate's path in this sample; if the sample lacks it, the path that it would have."""
        if gate in self.index.columns[sample]:
            return self.summaries[sample].paths[self.index.columns[sample][gate]]
        path, parent = self.index.paths.get(gate, (gate,)), self.index.parents.get(gate)
        return (*self.own_path(sample, parent), path[-1]) if parent else path

    def imported_gates(self, sample: str) -> GateSet:
        """The sample's gates as its workspace or label file has them."""
        source = self.data.samples[sample].gates
        if isinstance(source, DrawnGates):
            return source.gate_set
        return listed_gates(self.summaries[sample].imported_paths)

    @cached
    def gate_set(self, sample: str) -> GateSet:
        """The sample's gates as they stand, with their shapes, under the sample's own paths."""
        edited = apply_edits(self.imported_gates(sample), self._used_edits(sample))
        return with_bounds(edited, self.summaries[sample].bounds)

    def shaping_edits(self, sample: str) -> dict[str, GateEdit]:
        """The edit that gave each of a sample's edited or automatic gates its shape."""
        if not (used := self._used_edits(sample)):
            return {}
        by_path, gates = last_shapes(self.imported_gates(sample), used), self.gates_of(sample)
        return {name: by_path[gate.path] for name, gate in gates.items() if gate.path in by_path}

    def _used_edits(self, sample: str) -> list[GateEdit]:
        unused, edits = self.summaries[sample].unused_edits, self.data.samples[sample].edits
        return [edit for place, edit in enumerate(edits) if place not in unused]

    def gates_of(self, sample: str) -> dict[str, Gate]:
        """Those of `gate_set` that could be applied, under the cohort's names."""
        by_path = {gate.path: gate for gate in self.gate_set(sample).gates}
        return {gate: by_path[self.own_path(sample, gate)] for gate in self.counts(sample)}

    def origins(self, sample: str) -> dict[str, str]:
        """Whether each of the sample's gates is ``imported``, ``edited`` or ``automatic``."""
        origins = self.summaries[sample].origins
        return {gate: origins[column] for gate, column in self.index.columns[sample].items()}

    def automatic(self, sample: str) -> set[str]:
        """The sample's gates that were proposed by gatescope, and accepted."""
        return {gate for gate, origin in self.origins(sample).items() if origin == "automatic"}

    @cached_property
    def found_gates(self) -> dict[str, str]:
        """The gates that are populations found across the cohort, with the key of their shape."""
        samples = (name for name in self.gated if self.data.samples[name].assigners)
        return {
            name: gate.shape.key
            for sample in samples
            for name, gate in self.gates_of(sample).items()
            if isinstance(gate.shape, Listed) and gate.shape.in_parent
        }

    @cached_property
    def type_markers(self) -> dict[str, tuple[str, ...]]:
        """The markers that define each of the `found_gates`."""
        trees = {n: own for one in self.data.samples.values() for n, own in one.assigners.items()}
        return {g: trees[found_leaves(key)[0]].markers for g, key in self.found_gates.items()}

    @cached
    def beside_found(self, sample: str) -> set[str]:
        """The sample's gates but for the `found_gates` and those within them, which all get."""
        found, paths = self.found_gates, self.index.paths
        tops = {paths[gate] for gate in found}
        own = self.index.columns[sample]
        return {g for g in own if not any(paths[g][: len(top)] == top for top in tops)}

    @cached
    def confidences(self, sample: str) -> dict[str, float]:
        """How sure gatescope was of each `automatic` gate, where it said so."""
        edits = self.shaping_edits(sample).items()
        told = {
            g: e.decision.value or {} for g, e in edits if e.decision and e.origin == "automatic"
        }
        return {gate: one["confidence"] for gate, one in told.items() if "confidence" in one}

    @cached
    def decided(self, kind: str) -> dict[tuple[str, str], Decision]:
        """The last decision of a kind on each sample's gate, under today's names of the gates."""
        last = {(d.sample, self._gate_of(d)): d for d in self.decisions.in_force(kind)}
        return {key: decision for key, decision in last.items() if decision.value is not None}

    def judged(self, sample: str, gate: str) -> dict[str, Any]:
        """What a verdict keeps of the gate, by which `is_stale` tells how it has changed."""
        state: dict[str, Any] = {"fingerprint": self.fingerprint(sample, gate)}
        if (column := self.index.columns[sample].get(gate)) is None:
            return state
        own, summary = self.data.samples[sample], self.summaries[sample]
        shape = next(
            g.shape for g in self.gate_set(sample).gates if g.path == summary.paths[column]
        )
        return state | {
            "drawn": [shape_signature(shape), own.content, own.chosen_matrix],
            "sketch": summary.sketches[column].tolist(),
        }

    def is_stale(self, verdict: Decision) -> bool:
        """Whether an analysed sample's gate holds other events than when it was judged.

        If only the gates that it is built on have moved, `_LITTLE` of its events may have changed.
        """
        sample, gate, then = verdict.sample, self._gate_of(verdict), verdict.value or {}
        if sample not in self.summaries:
            return False
        if then["fingerprint"] in (self.fingerprint(sample, gate), FINAL):
            return False
        now = self.judged(sample, gate)
        if "sketch" not in then or then.get("drawn") != now.get("drawn"):
            return True
        changed = np.square(np.subtract(then["sketch"], now["sketch"])).sum()
        size = self.summaries[sample].unmasked_counts[self.index.columns[sample][gate]]
        return bool(changed > _LITTLE * size)

    @cached_property
    def rejected(self) -> frozenset[tuple[str, str]]:
        """The samples' gates that were rejected and not redrawn since, and all below them."""
        return frozenset(
            (sample, below)
            for sample, gate in self._verdicts[REJECTED]
            for below in self.index.paths
            if below == gate or self.index.is_within(below, gate)
        )

    @cached_property
    def unconfirmed(self) -> frozenset[tuple[str, str]]:
        """The samples' automatic gates that no verdict has accepted."""
        automatic = {(sample, gate) for sample in self.gated for gate in self.automatic(sample)}
        if self.data.found_teach:
            automatic = {key for key in automatic if key[1] not in self.found_gates}
        return frozenset(automatic - self._verdicts[ACCEPTED])

    @cached_property
    def excluded(self) -> frozenset[tuple[str, str]]:
        """The samples' gates that teach no other sample, and are never the truth for an error."""
        return self.rejected | self.unconfirmed

    @cached_property
    def references(self) -> tuple[str, ...]:
        """The samples with a gate that a person drew or confirmed."""
        return tuple(name for name in self.gated if self._by_a_person(name))

    @cached_property
    def populations(self) -> Populations:
        """The gates that do not overlap. Automatic gates are among them only if all gates are."""
        if self.joint is not self:
            return self.joint.populations
        drawn = {name: self._by_a_person(name) for name in self.references}
        settings = self.data.settings
        names, parent = (
            map(self.todays_name, settings.populations),
            self.todays_name(settings.parent),
        )
        settings = replace(settings, populations=tuple(names), parent=parent)
        return choose_populations(self.index, self.summaries, settings, drawn)

    def stratum_labels(self, sample: str) -> Ints:
        """The label of each of the sample's strata, as `Populations` numbers them."""
        return self.populations.stratum_labels(self.summaries[sample], self.index.columns[sample])

    def label_counts(self, sample: str) -> Ints:
        """The events with each label of `Populations`."""
        labels, counts = self.stratum_labels(sample), self.summaries[sample].stratum_counts
        return np.bincount(labels, counts, self.populations.n_labels).astype(np.int64)

    def undrawn_populations(self, sample: str) -> set[str]:
        """Populations that have no gate in the sample. A label that is not used is just empty."""
        lacking = set(self.populations.names) - set(self.index.columns[sample])
        return lacking - self.unused_labels(sample)

    def unused_labels(self, sample: str) -> set[str]:
        """The labels that the sample's file gives to no event: none that was renamed or deleted."""
        if not self.data.samples[sample].has_labels:
            return set()
        own = self.summaries[sample].imported_paths
        unused = {gate for gate, paths in self.labels.items() if paths.isdisjoint(own)}
        return unused - set(self.index.columns[sample])

    @cached_property
    def labels(self) -> dict[str, set[GatePath]]:
        """The gates that any sample has as a label, and what the files call each."""
        found: dict[str, set[GatePath]] = {}
        for sample in (name for name in self.samples if self.data.samples[name].has_labels):
            for name, gate in self.gates_of(sample).items():
                if gate.imported_path:
                    found.setdefault(name, set()).add(gate.imported_path)
        return found

    def unknown_populations(self, sample: str) -> set[str]:
        """Populations of which the sample teaches nothing: undrawn, or `excluded`."""
        excluded = {gate for gate in self.populations.names if (sample, gate) in self.excluded}
        return self.undrawn_populations(sample) | excluded

    def notes(self) -> list[Note]:
        """What was skipped, repaired or assumed while the files were opened and read."""
        notes = list(self.data.notes)
        for name, outcome in self._outcomes.items():
            if isinstance(outcome, InputError):
                notes.append(skipped(outcome))
            else:
                notes += [Note("info", text, (name,)) for text in outcome.notes]
                notes += [Note("skipped", text, (name,)) for text in outcome.skipped]
        return notes

    @cached
    def first_pass(self, sample: str) -> GatingPass:
        """The pass that gates a sample."""
        return GatingPass(self.data.samples[sample], _gated.job(self, sample))

    @cached(key=lambda self, sample: self.first_pass(sample).key)
    def raw_preview(self, sample: str) -> Result:
        """The preview's events as the file holds them, with their rows, strata and weights."""
        found = _gated.parts(("preview", "refused"), self, sample)
        if "refused" in found:
            raise InputError(*found["refused"])
        return found["preview"]

    @cached_property
    def _matching(self) -> tuple[dict[str, str], list[Note]]:
        """Gates are matched within a panel, so that other panels change no name in this one."""
        if self.joint is not self:
            return self.joint._matching
        matches: dict[str, str] = {}
        notes, named = [], set[str]()
        for panel in dict.fromkeys(one.name for one in self.data.panels):
            own = {n: s for n, s in self.summaries.items() if self.data.panel_of(n).name == panel}
            found, said = match_populations(own, self.axis_names, self.data.settings.matches)
            matches |= {key: match for key, match in found.items() if key not in named}
            named |= set(map(path_key, {path for one in own.values() for path in one.paths}))
            notes += said
        return matches, notes

    @cached_property
    def _relocations(self) -> dict[str, list[Decision]]:
        """By sample, the decisions that gave a gate another name or parent."""
        found = defaultdict[str, list[Decision]](list)
        for decision in filter(target_of, self.decisions.in_force(GATE)):
            found[decision.sample].append(decision)
        return dict(found)

    def _gate_of(self, decision: Decision) -> str:
        later = (d for d in self._relocations.get(decision.sample, ()) if d.step > decision.step)
        return self.index.respell(followed(decision.population, later))

    def todays_name(self, typed: str) -> str:
        """A gate that was named earlier, also if it has been renamed or moved in all samples."""
        names = (followed(typed, own) for own in self._relocations.values())
        return next(filter(None, map(self.index.find, [typed, *names])), typed)

    def _by_a_person(self, sample: str) -> list[str]:
        return [g for g in self.index.columns[sample] if (sample, g) not in self.unconfirmed]

    @cached_property
    def _verdicts(self) -> dict[str, set[tuple[str, str]]]:
        """The gates of each verdict, where it was given on the events that the gate holds now."""
        given: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        for (sample, gate), decision in self.decided(VERDICT).items():
            if (
                sample in self.summaries
                and gate in self.index.paths
                and not self.is_stale(decision)
            ):
                given[(decision.value or {})["verdict"]].add((sample, gate))
        return given

    @cached_property
    def _outcomes(self) -> dict[str, SampleSummary | InputError]:
        _gated.ensure(self.joint, self.joint.data.samples)
        return {name: self._outcome(name) for name in self.data.samples}

    @cached(key=lambda self, sample: self.first_pass(sample).key)
    def _outcome(self, sample: str) -> SampleSummary | InputError:
        load = partial(_gated.parts, ("summary", "refused", "out_of_reach_at"), self, sample)
        if 0 < (found := load()).get("out_of_reach_at", 0) < self.results.opened:
            _gated.entry(self, sample).remove()
            found = load()
        return InputError(*found["refused"]) if "refused" in found else found["summary"]


def _gates_key(gating: Gating, sample: str) -> object:
    own = gating.data.samples[sample]
    file = own.attachments or gating.decisions.file
    saved = (edit.saved_events for edit in own.edits if edit.saved_events)
    return own.gates_key, [file_state(file.events_path(name)) for name in saved]


@cached_pass(key=_gates_key, stage="Reading and gating")
def _gated(gating: Gating, sample: str) -> Work[Gated]:
    return partial(run_gating, gating.data.samples[sample], gating.decisions.file)
