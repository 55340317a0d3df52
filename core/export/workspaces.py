"""The gates as they stand, as a FlowJo workspace or as Gating-ML."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..cohort import EXPORT_MARK, Cohort, DrawnGates
from ..cytometry.gating import bind
from ..cytometry.shapes import GatePath, Listed
from ..errors import CannotAnswer
from ..formats.fcs.data import FcsData
from ..formats.workspace import match_samples, read_workspace, workspace_kind
from ..formats.workspace.flowjo_writer import FlowJoDocument
from ..formats.workspace.gatingml_writer import gatingml_content, standard_gates
from ..formats.workspace.matching import pair_samples
from ..formats.workspace.writing import GatedSample, needs, with_dependents
from ..notes import Note, listing, merged
from ..store.atomic import atomic_write
from .destination import Exported, check_folder, file_name, prepare_folder, prepare_gate_file
from .fcs_copies import with_coded_gates

_STAGE = "Exporting"
_WITH_A_COPY = (
    "The workspace comes with a copy of the file. FlowJo gates labels and accepted nodes on the "
    "copy's channel Population."
)
_AS_A_CHANNEL = "The export to FCS files gives FlowJo any population as a channel."


def write_workspace(cohort: Cohort, output: Path, *, portable: bool = False) -> Exported:
    """Write a changed copy of each FlowJo 10 workspace in use, or else a new workspace.

    The copy of the one that gates most samples is ``output``, and takes the samples that none has.
    With ``portable``, the files that are written beside it have addresses relative to it.
    """
    cohort = cohort.of_all_panels()
    originals = own_workspaces(cohort)
    paths = [output, *(output.with_stem(f"{output.stem}-{path.stem}") for path in originals[1:])]
    for path in paths:
        prepare_gate_file(cohort, path)
    documents = [FlowJoDocument(path) for path in originals] or [FlowJoDocument()]
    lacking, notes, copies = dict.fromkeys(cohort.samples), [], []
    checked: list[list[str]] = [[] for _ in paths]
    for original, document, changed in zip(originals, documents, checked, strict=False):
        for name, left_out in _change_samples(cohort, original, document, lacking).items():
            notes += _left_out_notes(name, left_out or {}, "keeps what the workspace had there")
            changed += [name] * (left_out == {})
            del lacking[name]
    folder = output.with_name(f"{output.stem}-files")
    for done, name in enumerate(lacking):
        cohort.results.report(_STAGE, name, done / len(lacking))
        sample = _counted(cohort, name, applied_only=True)
        if _needs_a_copy(sample):
            copies.append(folder / f"{file_name(name)}.fcs")
            check_folder(cohort, folder)
            prepare_folder(cohort, folder, copies[-1:], own=folder / EXPORT_MARK)
            (folder / EXPORT_MARK).touch()
            sample = with_coded_gates(cohort, name, sample, copies[-1])
            notes.append(Note("info", _WITH_A_COPY, (name,)))
        else:
            checked[0].append(name)
        left_out = documents[0].add_sample(sample, output.parent if portable else None)
        notes += _left_out_notes(name, left_out, "lacks it")
    for path, document, changed in zip(paths, documents, checked, strict=True):
        _save(path, document.content())
        notes += _differences(cohort, path, changed)
    if originals and lacking:
        notes.append(Note("info", f"Added to the copy of {originals[0].name}.", tuple(lacking)))
    if len(paths) > 1:
        notes.append(
            Note("info", f"Each workspace has its copy: {listing([p.name for p in paths])}.")
        )
    return Exported([*paths, *copies], merged([*notes, *_stretch_notes(cohort)]))


def write_gatingml(cohort: Cohort, output: Path) -> Exported:
    """Write one file for all samples, or, if ``output`` has no extension, a folder of one each."""
    cohort = cohort.of_all_panels()
    samples, notes = {}, _stretch_notes(cohort)
    for done, name in enumerate(cohort.gated):
        cohort.results.report(_STAGE, name, done / len(cohort.gated))
        sample = _counted(cohort, name, applied_only=True)
        gates, left_out = standard_gates(sample)
        notes += _left_out_notes(name, left_out, "lacks it")
        if gates:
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
        notes += _differences(cohort, path, names)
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
    originals, notes = own_workspaces(cohort), _stretch_notes(cohort)
    for name in cohort.gated:
        source, gates = cohort.data.samples[name].gates, cohort.gating.gates_of(name)
        if listed := [gate for gate, own in gates.items() if isinstance(own.shape, Listed)]:
            if isinstance(source, DrawnGates) and cohort.data.folder / source.origin in originals:
                text = f"Gates without a shape are left out: {listing(listed)}. {_AS_A_CHANNEL}"
                notes.append(Note("skipped", text, (name,)))
            else:
                notes.append(Note("info", _WITH_A_COPY, (name,)))
    return merged(notes)


def _change_samples(
    cohort: Cohort, path: Path, document: FlowJoDocument, names: Mapping[str, None]
) -> dict[str, dict[GatePath, str] | None]:
    """For each sample that a workspace has: what is left out, or None if nothing changed."""
    workspace = read_workspace(path)
    inventory = cohort.data.snapshot.inventory.samples
    sources = {name: one.source for name, one in inventory.items()}
    imported = match_samples(workspace, sources).gates
    places = {entry.id: place for place, entry in enumerate(workspace.samples)}
    results: dict[str, dict[GatePath, str] | None] = {}
    for name, entry in pair_samples(workspace.samples, sources).pairs.items():
        source = cohort.data.samples[name].gates if name in names else None
        elsewhere = isinstance(source, DrawnGates) and cohort.data.folder / source.origin != path
        if name not in names or elsewhere:
            continue
        cohort.results.report(_STAGE, name, len(results) / len(names))
        sample, own = _counted(cohort, name, applied_only=False), isinstance(source, DrawnGates)
        chosen, known = cohort.data.samples[name], inventory[name]
        new_matrix = bool(chosen.matrix_source) and chosen.compensation != known.compensation
        results[name] = None
        if chosen.edits or new_matrix or (source and not own):
            before = replace(entry.gates, gates=imported[name].gates if own else ())
            results[name] = document.change_sample(
                places[entry.id], before, sample, new_matrix=new_matrix
            )
    return results


def _counted(cohort: Cohort, name: str, *, applied_only: bool) -> GatedSample:
    """A sample's gates with their counts over all its events, as other programs see them.

    An imported gate that could not be applied is kept without a count, unless ``applied_only``,
    or unless it is built on a gate that was deleted.
    """
    sample, summary = cohort.data.samples[name], cohort.gating.summaries[name]
    gate_set = cohort.gating.gate_set(name)
    counts = dict(zip(summary.paths, summary.unmasked_counts.tolist(), strict=True))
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
    return GatedSample(
        sample.source, replace(gate_set, gates=gates, compensation=matrix), sample.groups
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


def _stretch_notes(cohort: Cohort) -> list[Note]:
    masked = tuple(name for name in cohort.samples if cohort.data.samples[name].mask)
    text = "Other programs count all events, also the stretches of the run that were removed here."
    return [Note("warning", text, masked)] if masked else []


def _differences(cohort: Cohort, path: Path, names: Sequence[str]) -> list[Note]:
    """Read an export again, and name each gate that has other events of the preview."""
    if not names:
        return []
    sources = {name: cohort.data.samples[name].source for name in cohort.samples}
    written, notes = match_samples(read_workspace(path), sources).gates, []
    for name in (name for name in names if name in written and not written[name].plugins):
        preview, summary = cohort.gating.raw_preview(name), cohort.gating.summaries[name]
        bound = bind(written[name], sources[name])
        for gate, inside in zip(bound.gates, bound.apply(preview["events"]), strict=True):
            if gate.path in summary.paths:
                ours = summary.members[preview["strata"], summary.paths.index(gate.path)]
                if moved := round(float(np.sum(preview["weights"][ours != inside]))):
                    text = (
                        f"{'/'.join(gate.path)} differs by about {moved:,} events in the export, "
                        "whose scales cannot hold it exactly."
                    )
                    notes.append(Note("warning", text, (name,)))
    return notes
