"""FCS files with the normalised values."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..arrays import Floats
from ..cohort import Cohort, Sample, blocks, described
from ..errors import CannotAnswer
from ..export import (
    check_folder,
    file_name,
    is_applied_on_export,
    prepare_folder,
    removal_keywords,
    write_applied,
)
from ..formats.fcs import write_fcs
from ..formats.fcs.keywords import SPILLOVER_KEYS
from ..store.atomic import cannot_write, write_text

RECORD = "gatescope-normalisation.json"


def write_normalised(cohort: Cohort, output: Path) -> list[Path]:
    """Write each sample with its events and channels, on the linear scale, and the curves used."""
    if not (steps := cohort.data.normalisation):
        raise CannotAnswer("No normalisation is in use. Accept one first, on the Normalise page.")
    output = output.expanduser().absolute()
    check_folder(cohort, output)
    paths = [output / f"{file_name(name)}.fcs" for name in cohort.samples]
    try:
        prepare_folder(cohort, output, paths, own=output / RECORD)
        write_text(output / RECORD, json.dumps([vars(step) for step in steps]))
        for done, (name, path) in enumerate(zip(cohort.samples, paths, strict=True)):
            cohort.results.report("Exporting", name, done / len(paths))
            sample = cohort.data.samples[name]
            own = [(step, entry) for step in steps if (entry := step.entry(sample))]
            record = {
                "GATESCOPE_NORMALISED": described([step for step, _ in own]) or "no",
                "GATESCOPE_BATCH": "; ".join(entry["batch"] for _, entry in own),
            }
            record |= removal_keywords(sample)
            path.parent.mkdir(parents=True, exist_ok=True)
            if is_applied_on_export(sample):
                write_applied(path, sample, record)
                continue
            keywords = _keywords(sample) | record
            n_events = int(sample.kept(0, sample.source.n_events).sum())
            write_fcs(path, sample.source.channels, _chunks(sample), n_events, keywords)
    except OSError as error:
        raise cannot_write(output, error) from error
    return [*paths, output / RECORD]


def _chunks(sample: Sample) -> Iterator[Floats]:
    """The detectors' values that compensate to the normalised ones.

    So the file stays as uncompensated as it was, and no program compensates it twice.
    """
    matrix, names = sample.compensation, [channel.name for channel in sample.source.channels]
    for rows in blocks(0, sample.source.n_events):
        events = sample.source.read(*rows)[sample.kept(*rows)]
        if sample.normalisation and matrix is None:
            events = sample.corrected(events)
        elif sample.normalisation and matrix:
            with np.errstate(invalid="ignore"):
                compensated = sample.compensated(events)
                change = sample.normalisation.apply(compensated) - compensated
            change, columns = np.nan_to_num(change, posinf=0, neginf=0), matrix.columns(names)
            places = [columns[matrix.detectors.index(name)] for name in matrix.places]
            change[:, columns] = change[:, places] @ np.array(matrix.matrix)
            events = events + change
        yield events


def _keywords(sample: Sample) -> dict[str, str]:
    """The file's keywords, with the matrix in use, if that is another and FCS can hold it."""
    keywords, matrix = dict(sample.source.keywords), sample.compensation
    if matrix is None or not sample.matrix_source or matrix.unmixes:
        return keywords
    names = [channel.name for channel in sample.source.channels]
    rows = [matrix.matrix[matrix.places.index(name)] for name in matrix.detectors]
    detectors = [names[column] for column in matrix.columns(names)]
    text = ",".join([str(len(rows)), *detectors, *(repr(value) for row in rows for value in row)])
    return {k: v for k, v in keywords.items() if k not in SPILLOVER_KEYS} | {"$SPILLOVER": text}
