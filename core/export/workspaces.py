"""The gates as they stand, as a FlowJo workspace or as Gating-ML."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..cohort import EXPORT_MARK, Cohort, DrawnGates
from ..cytometry.gating import bind
from ..cytometry.shapes import GatePath, Listed, axes_of, parts
from ..errors import CannotAnswer
from ..formats.fcs.data import FcsData
from ..formats.workspace import match_samples, read_workspace, workspace_kind
from ..formats.workspace.flowjo_writer import FlowJoDocument
from ..formats.workspace.flowjo_writer_gates import node_tag
from ..formats.workspace.gatingml_writer import gatingml_content, standard_gates
from ..formats.workspace.matching import pair_samples
from ..formats.workspace.writing import GatedSample, matrix_of, needs, with_dependents
from ..notes import Note, counted, listing, merged
from ..store.atomic import atomic_write
from .destination import Exported, check_folder, file_name, prepare_folder, prepare_gate_file
from .fcs_copies import with_coded_gates
from .time_gates import TIME_GATE, as_counted, time_gates

_STAGE = "Exporting"
_WITH_A_COPY = (
    "The workspace comes with a copy of the file. FlowJo gates labels and accepted nodes on the "
    "copy's channel Population."
)
_WITH_A_CUT_COPY = (
    "The file's clock cannot tell the removed stretches from the rest, so the workspace comes with "
    "a copy of the file that lacks them."
)
_BELOW_A_TIME_GATE = (
    f"The removed stretches go out as a time gate, {TIME_GATE}, above the other gates. Layouts and "
    "tables that name a gate by its path need the new path."
)
_OTHER_RULES = "Programs differ in their scales, and in how they apply a polygon's outline."
_NOTABLE_SHARE, _NOTABLE_EVENTS = 0.01, 10  # of a gate's events that change sides in an export
_AS_A_CHANNEL = (
    "The Tree page offers a shape for an accepted node, and the export to FCS files "
    "gives FlowJo any population as a channel."
)


def write_workspace(cohort: Cohort, output: Path, *, portable: bool = False) -> Exported:
    """Write a changed copy of each FlowJo 10 workspace in use, or else a new workspace.

    The copy of the one that gates most samples is ``output``, and takes the samples that none has.
    With ``portable``, the files that are written beside it have addresses relative to it.
    """
    cohort = cohort.of_all_panels()
    _refuse_non_negative(cohort, "FlowJo")
    originals = own_workspaces(cohort)
    paths = [output, *(output.with_stem(f"{output.stem}-{path.stem}") for path in originals[1:])]
    for path in paths:
        prepare_gate_file(cohort, path)
    documents = [FlowJoDocument(path) for path in originals] or [FlowJoDocument()]
    export = _Export(cohort, output, output.parent if portable else None, list(cohort.samples))
    for original, document in zip(originals, documents, strict=False):
        export.change_samples(original, document)
    lacking = tuple(export.waiting)
    for name in lacking:
        export.add_sample(name, documents[0])
    notes = export.notes
    for path, document in zip(paths, documents, strict=True):
        _save(path, document.content())
        notes += _differences(cohort, path, export.to_check.get(document, {}))
    if originals and lacking:
        notes.append(Note("info", f"Added to the copy of {originals[0].name}.", lacking))
    if len(paths) > 1:
        notes.append(
            Note("info", f"Each workspace has its copy: {listing([p.name for p in paths])}.")
        )
    return Exported([*paths, *export.copies], merged([*notes, *_boolean_notes(cohort)]))


def write_gatingml(cohort: Cohort, output: Path) -> Exported:
    """Write one file for all samples, or, if ``output`` has no extension, a folder of one each."""
    cohort = cohort.of_all_panels()
    _refuse_non_negative(cohort, "Gating-ML")
    samples, notes = {}, []
    for done, name in enumerate(cohort.gated):
        cohort.results.report(_STAGE, name, done / len(cohort.gated))
        sample = _counted(cohort, name, applied_only=True)
        gates, left_out = standard_gates(sample)
        notes += _left_out_notes(name, left_out, "lacks it")
        if sample.time_gates:
            notes.append(Note("info", _BELOW_A_TIME_GATE, (name,)))
        elif as_counted(cohort, name).mask:
            text = (
                "The file's clock cannot tell the removed stretches from the rest, and Gating-ML "
                "holds no events. Apply the gates to the export to FCS files, which lacks them."
            )
            notes.append(Note("skipped", text, (name,)))
        if len(gates) > len(sample.time_gates):
            samples[name] = replace(sample, gates=replace(sample.gates, gates=gates))
    if not samples:
        raise CannotAnswer(
            "No sample has a gate with a shape, and Gating-ML holds nothing else. Export labels "
            "and accepted nodes to FlowJo, or as FCS files."
        )
    files = {output: list(samples)}
    if output.is_dir() or not output.suffix:
        files = {output / f"{file_name(name)}.xml": [name] for name in samples}
    elif len({sample.gates.gates for sample in samples.values()}) > 1:
        text = (
            "The samples' gates differ, and Gating-ML knows no samples: each gate's id begins with "
            "its sample. Name a folder for one file a sample."
        )
        notes.append(Note("info", text))
    for path in files:
        prepare_gate_file(cohort, path)
    for path, names in files.items():
        everyone = len(names) == len(cohort.samples)
        _save(path, gatingml_content([samples[name] for name in names], for_any_sample=everyone))
        notes += _differences(cohort, path, {name: samples[name] for name in names})
    return Exported(list(files), merged(notes))


def own_workspaces(cohort: Cohort) -> list[Path]:
    """The FlowJo 10 workspaces that the gates come from, the one with most samples first."""
    cohort = cohort.of_all_panels()
    sources = (cohort.data.samples[name].gates for name in cohort.samples)
    uses = Counter(source.origin for source in sources if isinstance(source, DrawnGates))
    paths = [cohort.data.folder / origin for origin, _ in uses.most_common()]
    return [path for path in paths if workspace_kind(path) == "FlowJo 10"]


def workspace_notes(cohort: Cohort) -> list[Note]:
    """What can be said of the workspace before it is written."""
    originals, notes = own_workspaces(cohort), _boolean_notes(cohort)
    if masked := tuple(name for name in cohort.samples if cohort.data.samples[name].mask):
        notes.append(Note("info", _BELOW_A_TIME_GATE, masked))
    for name in cohort.gated:
        source, gates = cohort.data.samples[name].gates, cohort.gating.gates_of(name)
        if listed := [gate for gate, own in gates.items() if isinstance(own.shape, Listed)]:
            if isinstance(source, DrawnGates) and cohort.data.folder / source.origin in originals:
                text = f"Gates without a shape are left out: {listing(listed)}. {_AS_A_CHANNEL}"
                notes.append(Note("skipped", text, (name,)))
            else:
                notes.append(Note("info", _WITH_A_COPY, (name,)))
    return merged(notes)


@dataclass
class _Export:
    """The samples' way into workspaces. Files below the folder ``base`` get relative addresses."""

    cohort: Cohort
    output: Path
    base: Path | None
    waiting: list[str]
    notes: list[Note] = field(default_factory=list)
    copies: list[Path] = field(default_factory=list)
    to_check: dict[FlowJoDocument, dict[str, GatedSample]] = field(default_factory=dict)

    def change_samples(self, path: Path, document: FlowJoDocument) -> None:
        """Point a workspace at its files, and bring the samples that it gates up to date."""
        cohort, workspace = self.cohort, read_workspace(path)
        inventory = cohort.data.snapshot.inventory.samples
        sources = {name: one.source for name, one in inventory.items()}
        imported = match_samples(workspace, sources).gates
        places = {entry.id: place for place, entry in enumerate(workspace.samples)}
        for name, entry in pair_samples(workspace.samples, sources).pairs.items():
            document.relocate(places[entry.id], sources[name], self.base)
            if name not in self.waiting:
                continue
            chosen = cohort.data.samples[name]
            own = isinstance(chosen.gates, DrawnGates)
            if chosen.gates and own and cohort.data.folder / chosen.gates.origin != path:
                continue
            self._begin(name)
            matrix = (
                bool(chosen.matrix_source) and chosen.compensation != inventory[name].compensation
            )
            if (
                chosen.edits
                or chosen.thresholds
                or chosen.mask
                or matrix
                or (chosen.gates and not own)
            ):
                sample = self._copied(name, _counted(cohort, name, applied_only=False), coded=False)
                before = replace(entry.gates, gates=imported[name].gates if own else ())
                document.relocate(places[entry.id], sample.source, self.base)
                left_out = document.change_sample(
                    places[entry.id],
                    before,
                    sample,
                    new_matrix=matrix,
                    cut=sample.source.path in self.copies,
                )
                self.notes += _left_out_notes(name, left_out, "keeps what the workspace had there")
                self._check_later(document, name, sample, left_out)

    def add_sample(self, name: str, document: FlowJoDocument) -> None:
        self._begin(name)
        sample = _counted(self.cohort, name, applied_only=True)
        sample = self._copied(name, sample, coded=_needs_a_copy(sample))
        left_out = document.add_sample(sample, self.base)
        self.notes += _left_out_notes(name, left_out, "lacks it")
        self._check_later(document, name, sample, left_out)

    def _begin(self, name: str) -> None:
        self.cohort.results.report(_STAGE, name, 1 - len(self.waiting) / len(self.cohort.samples))
        self.waiting.remove(name)

    def _copied(self, name: str, sample: GatedSample, *, coded: bool) -> GatedSample:
        """The sample, on a copy of its file if it is to be ``coded`` or has to be cut."""
        cut = not sample.time_gates and bool(as_counted(self.cohort, name).mask)
        said = {_WITH_A_COPY: coded, _WITH_A_CUT_COPY: cut, _BELOW_A_TIME_GATE: sample.time_gates}
        self.notes += [Note("info", text, (name,)) for text, holds in said.items() if holds]
        if not (coded or cut):
            return sample
        folder = self.output.with_name(f"{self.output.stem}-files")
        self.copies.append(path := folder / f"{file_name(name)}.fcs")
        check_folder(self.cohort, folder)
        prepare_folder(self.cohort, folder, [path], own=folder / EXPORT_MARK)
        if self.base is None:  # A portable export is handed on whole, and never written over.
            (folder / EXPORT_MARK).touch()
        return with_coded_gates(self.cohort, name, sample, path)

    def _check_later(
        self, document: FlowJoDocument, name: str, sample: GatedSample, left_out: Iterable[GatePath]
    ) -> None:
        noted = with_dependents(sample.gates.gates, left_out)
        gates = tuple(gate for gate in sample.gates.gates if gate.path not in noted)
        if sample.source.path not in self.copies:
            self.to_check.setdefault(document, {})[name] = replace(
                sample, gates=replace(sample.gates, gates=gates)
            )


def _counted(cohort: Cohort, name: str, *, applied_only: bool) -> GatedSample:
    """A sample's gates with their counts, and those that leave out its removed stretches.

    An imported gate that could not be applied is kept without a count, unless ``applied_only``,
    or unless it is built on a gate that was deleted.
    """
    sample, summary = as_counted(cohort, name), cohort.gating.summaries[name]
    gate_set = cohort.gating.gate_set(name)
    counts = dict(zip(summary.paths, summary.counts.tolist(), strict=True))
    present = {gate.path for gate in gate_set.gates}
    deleted = {gate.path for gate in cohort.gating.imported_gates(name).gates} - present
    orphans = with_dependents(
        gate_set.gates, (g.path for g in gate_set.gates if needs(g) & deleted)
    )
    gates = tuple(
        replace(gate, stored_count=counts.get(gate.path))
        for gate in gate_set.gates
        if gate.path in counts or not (applied_only or gate.path in orphans or not gate.element)
    )
    matrix = gate_set.compensation or sample.compensation
    above = time_gates(sample, (gate.path[-1] for gate in gates)) or ()
    return GatedSample(
        sample.source, replace(gate_set, gates=gates, compensation=matrix), sample.groups, above
    )


def _refuse_non_negative(cohort: Cohort, program: str) -> None:
    for name in cohort.gated:
        if (own := cohort.data.samples[name].compensation) and own.non_negative:
            gates = replace(cohort.gating.gate_set(name), compensation=own)
            if any(matrix_of(axis, gates) for gate in gates.gates for axis in axes_of(gate.shape)):
                raise CannotAnswer(
                    f"{name} is compensated so that no count of ions falls below zero. {program} "
                    "can only invert the matrix, so its gates would hold other events. Export FCS "
                    "files, which hold the compensated values and each event's population."
                )


def _needs_a_copy(sample: GatedSample) -> bool:
    listed = any(isinstance(gate.shape, Listed) for gate in sample.gates.gates)
    return listed or not isinstance(sample.source, FcsData)


def _save(path: Path, content: bytes) -> None:
    with atomic_write(path) as stream:
        stream.write(content)


def _left_out_notes(sample: str, left_out: Mapping[GatePath, str], result: str) -> list[Note]:
    return [
        Note(
            "skipped",
            f"{'/'.join(path)} is left out: {why}. The export {result}. {_AS_A_CHANNEL}",
            (sample,),
        )
        for path, why in left_out.items()
    ]


def _boolean_notes(cohort: Cohort) -> list[Note]:
    names = [
        cohort.index.short[name]
        for sample in cohort.gated
        for name, gate in cohort.gating.gates_of(sample).items()
        if node_tag(gate.shape) != "Population"
        and any(not isinstance(part, Listed) for part in parts(gate.shape))
    ]
    text = (
        "FlowJo 11 is reported not to import Boolean gates; FlowJo 10 does: "
        f"{listing(dict.fromkeys(names))}."
    )
    return [Note("info", text)] if names else []


def _differences(cohort: Cohort, path: Path, samples: Mapping[str, GatedSample]) -> list[Note]:
    """Read an export as other programs do, and tell which gates hold other events."""
    if not samples:
        return []
    sources = {name: cohort.data.samples[name].source for name in cohort.samples}
    written, notes, slight = match_samples(read_workspace(path), sources).gates, [], 0
    for name in (name for name in samples if name in written and not written[name].plugins):
        preview, summary = cohort.gating.raw_preview(name), cohort.gating.summaries[name]
        bound, notable = bind(written[name], sources[name]), {}
        depth, meant = len(samples[name].time_gates), {g.path for g in samples[name].gates.gates}
        for gate, inside in zip(bound.gates, bound.apply(preview["events"]), strict=True):
            own = gate.path[depth:]
            if own in summary.paths and (own in meant or gate.path in meant):
                column = summary.paths.index(own)
                ours = summary.members[preview["strata"], column]
                moved = round(float(np.sum(preview["weights"][ours != inside])))
                share = moved / max(summary.counts[column], 1)
                if moved >= _NOTABLE_EVENTS and share >= _NOTABLE_SHARE:
                    notable[f"{own[-1]} by about {moved:,} events ({share:.1%})"] = share
                else:
                    slight += moved > 0
        if notable:
            worst = listing(sorted(notable, key=notable.__getitem__, reverse=True))
            text = f"In the export, some gates' events differ: {worst}. {_OTHER_RULES}"
            notes.append(Note("warning", text, (name,)))
    if slight:
        text = (
            f"The export changes the events of {counted(slight, 'gate')} slightly, by under "
            f"{_NOTABLE_SHARE:.0%} or by fewer than {_NOTABLE_EVENTS}. {_OTHER_RULES}"
        )
        notes.append(Note("info", text))
    return notes
