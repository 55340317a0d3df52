"""Writing gates, accepted nodes and embeddings for other programs."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..cytometry.names import UNGATED
from ..errors import CannotAnswer, InputError
from ..formats.labels import REMOVED, Labels, write_labels
from ..formats.spreadsheet import csv_text
from ..notes import Note
from ..store.atomic import cannot_write, write_text
from ..tree import Choice, open_proposals
from .applied import is_applied_on_export
from .destination import Exported, check_folder, file_name, prepare_folder
from .embeddings import FILES, write_embedding_archive, write_embedding_tables
from .fcs_copies import write_with_populations
from .labels import (
    PROPOSED,
    EventLabels,
    event_labels,
    exported_populations,
    label_notes,
    require_anndata,
    write_anndata,
)
from .time_gates import as_counted
from .workspaces import write_gatingml, write_workspace

KINDS = ("flowjo", "gatingml", "labels", "fcs", "anndata", "embeddings")
LEGEND = "gatescope-populations.csv"
_SUFFIXES = {"labels": ".labels.csv", "fcs": ".fcs", "anndata": ".h5ad"}


def export(
    cohort: Cohort, kind: str, output: Path, *, proposed: bool = False, portable: bool = False
) -> Exported:
    """Write one of `KINDS`.

    Parameters
    ----------
    output
        The file for a workspace or Gating-ML, for AnnData if it ends in ``.h5ad``, and for
        embeddings if it ends in ``.npz``. Otherwise a folder.
    proposed
        Add the proposals for populations that have no gate in a sample.
    portable
        Let a workspace find the files that are written with it wherever they are moved together.
    """
    if kind not in KINDS:
        raise InputError("`to`", f"'{kind}' is not a kind of export", f"Use {', '.join(KINDS)}.")
    if proposed and kind in ("flowjo", "gatingml"):
        cause = "a workspace holds the gates as they stand"
        raise InputError("`proposed`", cause, "Accept the proposals first, or use `to=fcs`.")
    output = output.expanduser().absolute()
    try:
        if kind == "flowjo":
            return write_workspace(cohort, output, portable=portable)
        if kind == "gatingml":
            return write_gatingml(cohort, output)
        files = _write_events(cohort, kind, output, proposed)
    except OSError as error:
        raise cannot_write(output, error) from error
    notes = [] if kind == "embeddings" else label_notes(cohort)
    if kind == "fcs" and cohort.data.normalisation:
        text = "These files are not normalised. For those that are, see Normalise, or normalise."
        notes.append(Note("warning", text))
    if kind == "fcs" and (applied := _applied(cohort)):
        text = "The files hold the values that your matrix gives. Do not apply it to them again."
        notes.append(Note("info", text, applied))
    return Exported(files, notes)


def _applied(cohort: Cohort) -> tuple[str, ...]:
    return tuple(name for name in cohort.samples if is_applied_on_export(cohort.data.samples[name]))


def _write_events(cohort: Cohort, kind: str, output: Path, proposed: bool) -> list[Path]:
    if kind == "anndata":
        require_anndata()
    single = (kind, output.suffix.lower()) in {("anndata", ".h5ad"), ("embeddings", ".npz")}
    if not single:
        check_folder(cohort, output)
    proposals = open_proposals(cohort, cohort.samples, least_confidence=0) if proposed else []
    labelled = {*cohort.gated, *(choice.sample for choice in proposals)}
    labelled.update(_applied(cohort) if kind == "fcs" else ())
    samples = [sample for sample in cohort.samples if sample in labelled]
    if not samples and kind != "anndata":
        raise CannotAnswer(
            "No sample has a gate or an accepted node to export. Add gates, or name nodes on the "
            "Tree page."
        )
    if single and kind == "anndata":
        labels = ((s, event_labels(cohort, s, proposals)) for s in cohort.samples)
        write_anndata(cohort, output, cohort.samples, labels)
    elif single:
        write_embedding_archive(cohort, output, proposals)
    elif kind == "embeddings":
        prepare_folder(cohort, output, [output / name for name in FILES], own=output / FILES[-1])
        return write_embedding_tables(cohort, output, proposals)
    else:
        chosen = cohort.samples if kind == "anndata" else samples
        return _write_samples(cohort, kind, output, chosen, proposals)
    return [output]


def _write_samples(
    cohort: Cohort, kind: str, output: Path, samples: Sequence[str], proposals: Sequence[Choice]
) -> list[Path]:
    writers: dict[str, Callable[[Cohort, Path, str, EventLabels], None]] = {
        "labels": _write_labels,
        "fcs": _write_fcs,
        "anndata": lambda cohort, path, s, own: write_anndata(cohort, path, [s], [(s, own)]),
    }
    paths = [output / (file_name(sample) + _SUFFIXES[kind]) for sample in samples]
    prepare_folder(cohort, output, paths, own=output / LEGEND)
    names, rows = exported_populations(cohort), []
    _write_legend(output, [])  # Marks the files as ours, should the work be cancelled.
    for done, (sample, path) in enumerate(zip(samples, paths, strict=True)):
        cohort.results.report("Exporting", sample, done / len(samples))
        labels = event_labels(cohort, sample, proposals)
        path.parent.mkdir(parents=True, exist_ok=True)
        writers[kind](cohort, path, sample, labels)
        kept = as_counted(cohort, sample).kept(0, len(labels.codes))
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
    codes = np.where(as_counted(cohort, sample).kept(0, len(labels.codes)), labels.codes, REMOVED)
    write_labels(path, Labels(exported_populations(cohort), codes))


def _write_fcs(cohort: Cohort, path: Path, sample: str, labels: EventLabels) -> None:
    names = dict(enumerate((UNGATED, *exported_populations(cohort))))
    own = as_counted(cohort, sample)
    write_with_populations(path, own, labels.codes + 1, names, applied=is_applied_on_export(own))
