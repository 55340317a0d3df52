"""Writing gates, accepted nodes and embeddings for other programs."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ...cytometry.names import UNGATED
from ...errors import CannotAnswer, InputError
from ...formats.events import Channel, unique_names
from ...formats.fcs import write_fcs
from ...formats.fcs.data import FcsData
from ...formats.fcs.extend import write_extended
from ...formats.labels import Labels, write_labels
from ...formats.spreadsheet import csv_text
from ..cohort import Cohort
from ..loading.discovery import EXPORT_MARK
from ..notes import Note
from ..passes.gating import blocks
from ..storage.atomic import atomic_write, cannot_write, write_text
from ..trees.decisions import Choice, open_proposals
from .anndata import require_anndata, write_anndata
from .embeddings import FILES, write_embedding_archive, write_embedding_tables
from .labels import PROPOSED, EventLabels, event_labels, exported_populations, label_notes

KINDS = ("labels", "fcs", "anndata", "embeddings")
POPULATION_CHANNEL = "Population"
LEGEND = "gatescope-populations.csv"
_SUFFIXES = {"labels": ".labels.csv", "fcs": ".fcs", "anndata": ".h5ad"}


def export(cohort: Cohort, kind: str, output: Path, *, proposed: bool = False) -> list[Path]:
    """Write one of `KINDS` into the folder ``output``, and return the files.

    AnnData and embeddings go into one file if ``output`` ends in ``.h5ad`` or ``.npz``.
    ``proposed`` adds the proposals for populations that have no gate in a sample.
    """
    if kind not in KINDS:
        raise InputError("--to", f"'{kind}' is not a kind of export", f"Use {', '.join(KINDS)}.")
    if kind == "anndata":
        require_anndata()
    output = output.expanduser().absolute()
    single = (kind, output.suffix.lower()) in {("anndata", ".h5ad"), ("embeddings", ".npz")}
    if not single:
        _check_folder(cohort, output)
    proposals = open_proposals(cohort, cohort.samples, least_confidence=0) if proposed else []
    labelled = {*cohort.gated, *(choice.sample for choice in proposals)}
    samples = [sample for sample in cohort.samples if sample in labelled]
    if not samples and kind != "anndata":
        raise CannotAnswer(
            "No sample has a gate or an accepted node to export. Add gates, or name nodes on the "
            "Tree page."
        )
    try:
        if single and kind == "anndata":
            labels = ((s, event_labels(cohort, s, proposals)) for s in cohort.samples)
            write_anndata(cohort, output, cohort.samples, labels)
        elif single:
            write_embedding_archive(cohort, output, proposals)
        elif kind == "embeddings":
            _prepare(cohort, output, [output / name for name in FILES], own=output / FILES[-1])
            return write_embedding_tables(cohort, output, proposals)
        else:
            chosen = cohort.samples if kind == "anndata" else samples
            return _write_samples(cohort, kind, output, chosen, proposals)
    except OSError as error:
        raise cannot_write(output, error) from error
    return [output]


def export_notes(cohort: Cohort, kind: str) -> list[Note]:
    """What the person who takes this kind of export must know."""
    notes = [] if kind == "embeddings" else label_notes(cohort)
    cleaned = tuple(name for name, sample in cohort.data.samples.items() if sample.mask)
    if kind == "labels" and cleaned:
        text = "A label file has a row for every event, so removed stretches are in it as ungated."
        notes.append(Note("warning", text, cleaned))
    return notes


def _write_samples(
    cohort: Cohort, kind: str, output: Path, samples: Sequence[str], proposals: Sequence[Choice]
) -> list[Path]:
    writers: dict[str, Callable[[Cohort, Path, str, EventLabels], None]] = {
        "labels": _write_labels,
        "fcs": _write_fcs,
        "anndata": lambda cohort, path, s, own: write_anndata(cohort, path, [s], [(s, own)]),
    }
    paths = [output / (_file_name(sample) + _SUFFIXES[kind]) for sample in samples]
    _prepare(cohort, output, paths, own=output / LEGEND)
    names, rows = exported_populations(cohort), []
    _write_legend(output, [])  # Marks the files as ours, should the work be cancelled.
    for done, (sample, path) in enumerate(zip(samples, paths, strict=True)):
        cohort.results.report("Exporting", sample, done / len(samples))
        labels = event_labels(cohort, sample, proposals)
        path.parent.mkdir(parents=True, exist_ok=True)
        writers[kind](cohort, path, sample, labels)
        kept = cohort.data.samples[sample].kept(0, len(labels.codes))
        for code, name in enumerate((UNGATED, *names)):
            if name == UNGATED or name in labels.origins:
                count = np.count_nonzero((labels.codes == code - 1) & kept)
                own = labels.origins.get(name, PROPOSED) != PROPOSED
                held = cohort.gating.counts(sample)[name] if own else count
                rows.append((sample, code, name, labels.origins.get(name, ""), count, held))
    return [*paths, _write_legend(output, rows)]


def _write_legend(output: Path, rows: Sequence[tuple[object, ...]]) -> Path:
    table = pd.DataFrame(
        rows, columns=["sample", "code", "population", "origin", "events", "events_in_gate"]
    )
    write_text(output / LEGEND, csv_text(table))
    return output / LEGEND


def _write_labels(cohort: Cohort, path: Path, sample: str, labels: EventLabels) -> None:
    write_labels(path, Labels(exported_populations(cohort), labels.codes))


def _write_fcs(cohort: Cohort, path: Path, sample: str, labels: EventLabels) -> None:
    source, names = cohort.data.samples[sample].source, exported_populations(cohort)
    name = unique_names([*(channel.name for channel in source.channels), POPULATION_CHANNEL])[-1]
    channel = Channel(name, name, 2 ** (len(names) + 1).bit_length())
    keywords = {f"GATESCOPE_POPULATION_{code}": n for code, n in enumerate((UNGATED, *names))}
    values, kept = labels.codes + 1, cohort.data.samples[sample].kept(0, source.n_events)
    if mask := cohort.data.samples[sample].mask:
        keywords["GATESCOPE_REMOVED_EVENTS"] = ",".join(f"{first}-{last}" for first, last in mask)
    if isinstance(source, FcsData) and not source.packed:
        with atomic_write(path) as stream:
            write_extended(stream, source, channel, values, keywords, kept)
    else:
        chunks = (
            np.column_stack([source.read(start, stop), values[start:stop]])[kept[start:stop]]
            for start, stop in blocks(0, source.n_events)
        )
        described = {**source.keywords, **keywords}
        write_fcs(path, [*source.channels, channel], chunks, int(kept.sum()), described)


def _file_name(sample: str) -> str:
    """A sample's name keeps its folders. Windows forbids some characters that a name may hold."""
    return re.sub(r'[<>:"\\|?*]', "_", sample)


def _check_folder(cohort: Cohort, output: Path) -> None:
    if output.exists() and not output.is_dir():
        raise InputError(output, "is a file", "Name a folder for this export.")
    crowded = output.is_dir() and any(output.iterdir()) and not (output / EXPORT_MARK).exists()
    if crowded and _is_in_study(cohort, output):
        raise InputError(
            output,
            "holds files of the study, among which the export would be read as input",
            "Name a new folder, in the study or outside it.",
        )


def _is_in_study(cohort: Cohort, output: Path) -> bool:
    return output.resolve().is_relative_to(cohort.data.folder.resolve())


def _prepare(cohort: Cohort, output: Path, paths: Iterable[Path], *, own: Path) -> None:
    """Make the folder. Files are replaced only where ``own`` shows that an export wrote them."""
    files = cohort.data.snapshot.files
    inputs = {path.resolve() for path in (*files.fcs, *files.tables, *files.labels)}
    for path in paths:
        if path.resolve() in inputs or (path.exists() and not own.exists()):
            raise InputError(path, "is there already, and is not an export", "Name a new folder.")
    output.mkdir(parents=True, exist_ok=True)
    if _is_in_study(cohort, output):
        (output / EXPORT_MARK).touch()
