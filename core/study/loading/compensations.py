"""Samples that are compensated differently from the rest, which would pass for a shift."""

from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ...formats.fcs import spillover
from ..notes import Note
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
    own = tuple(s.name for s in samples if s.compensation and not s.workspace_matrix)
    if own and any(s.workspace_matrix and _differs_from_file(s) for s in samples):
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
