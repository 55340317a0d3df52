"""The matrix that the user chose, and samples that are compensated unlike the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...cytometry.compensation import from_spillover
from ...cytometry.gates import recompensated
from ...errors import InputError
from ...formats.fcs import spillover
from ...formats.fcs.keywords import is_compensated, match_channels
from ..notes import Note
from ..storage.settings import ChosenMatrix
from .gate_sources import DrawnGates
from .sample import Sample


def compensation_notes(samples: Sequence[Sample]) -> list[Note]:
    """Warn of samples without a matrix among those with one, or without the workspace's."""
    notes = []
    bare = tuple(sample.name for sample in samples if sample.compensation is None)
    if 0 < len(bare) < len(samples):
        text = (
            "No compensation is applied here, while it is in the other samples. That is right only "
            "if these files are compensated already."
        )
        notes.append(Note("warning", text, bare))
    own = tuple(s.name for s in samples if s.compensation and not s.matrix_source)
    if own and any(s.matrix_source and _differs_from_file(s) for s in samples):
        text = (
            "Compensated with the file's own matrix, while the workspace gives the other samples "
            "a corrected one. Add these samples to the workspace, and apply its matrix to them."
        )
        notes.append(Note("warning", text, own))
    return notes


def _differs_from_file(sample: Sample) -> bool:
    try:
        stored = spillover(sample.source)
    except InputError:
        return True
    if stored is None or sample.compensation is None:
        return True
    # The two can list the detectors in different orders.
    ours, theirs = np.sort(sample.compensation.matrix, axis=None), np.sort(stored[1], axis=None)
    return ours.shape != theirs.shape or not np.allclose(ours, theirs, atol=1e-3)


def with_chosen_matrix(
    samples: Mapping[str, Sample], chosen: ChosenMatrix
) -> tuple[dict[str, Sample], list[Note]]:
    """The samples compensated with the user's matrix, and notes on those that cannot be."""
    result, notes = dict(samples), []
    used = (
        f"Compensated with the matrix from {chosen.source}, as you chose, and not with the "
        "imported one."
    )
    for name, sample in samples.items():
        try:
            result[name] = _recompensated(sample, chosen)
            notes.append(Note("info", used, (name,)))
        except ValueError as error:
            cause = error.cause if isinstance(error, InputError) else error
            text = f"The matrix from {chosen.source} is not used here: {cause}."
            notes.append(Note("skipped", text, (name,)))
    return result, notes


def _recompensated(sample: Sample, chosen: ChosenMatrix) -> Sample:
    old, detectors = sample.compensation, match_channels(chosen.detectors, sample.source.channels)
    if is_compensated(sample.source):
        raise ValueError("the file is compensated already")
    if old is not None and len(old.outputs) < len(old.detectors):
        raise ValueError("its spectra are unmixed, which takes more detectors than dyes")
    if "" in detectors:
        missing = chosen.detectors[detectors.index("")]
        raise ValueError(f"the file has no channel {missing}")
    for column in sample.blank:
        if (name := sample.source.channels[column].name) in detectors:
            raise ValueError(f"its channel {name} holds no numbers")
    matrix = from_spillover(detectors, np.array(chosen.matrix), chosen.source)
    gates = sample.gates
    if isinstance(gates, DrawnGates):
        gates = replace(gates, gate_set=recompensated(gates.gate_set, matrix))
    return replace(sample, compensation=matrix, gates=gates, matrix_source=chosen.source)
