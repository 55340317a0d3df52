"""Notes on gates that are unusually large or small. That is often biology, so it raises no flag."""

import numpy as np

from ..arrays import Bools, Floats
from ..transfer import GateHierarchy

FEWEST_SAMPLES, LEAST_Z, LEAST_FOLD = 4, 3.0, 2.0
"""A size is noted if it is both rare among enough samples and far from the median."""
MAD_TO_SD = 1.48
"""Turns the median absolute deviation of normal values into their standard deviation."""


def size_notes(
    counts: Floats, parents: Floats, references: Bools, hierarchy: GateHierarchy
) -> dict[tuple[int, int], str]:
    """A note for each (sample, gate) whose share of its parent is far from the references'.

    ``counts``, ``parents`` (the events in the parent) and ``references`` are samples × gates.
    """
    parents = np.maximum(parents, counts)
    odds = np.log((counts + 0.5) / (parents - counts + 0.5))
    counting_variance = 1 / (counts + 0.5) + 1 / (parents - counts + 0.5)
    shares = counts / np.maximum(parents, 1)
    notes = {}
    for gate, parent in enumerate(hierarchy.parents):
        others = references[:, gate] & (parents[:, gate] > 0)
        if others.sum() < FEWEST_SAMPLES:
            continue
        gaps = odds[:, gate] - np.median(odds[others, gate])
        spread = MAD_TO_SD * np.median(np.abs(gaps[others]))
        z = np.abs(gaps) / np.sqrt(spread**2 + counting_variance[:, gate])
        usual = np.median(shares[others, gate])
        larger, smaller = np.maximum(shares[:, gate], usual), np.minimum(shares[:, gate], usual)
        unusual = (z > LEAST_Z) & (larger > LEAST_FOLD * smaller)
        whole = hierarchy.names[parent] if parent >= 0 else "all events"
        for sample in np.flatnonzero(unusual):
            notes[int(sample), gate] = (
                f"unusually {'large' if gaps[sample] > 0 else 'small'}: "
                f"{_percent(shares[sample, gate])} of {whole}, where {_percent(usual)} is typical"
            )
    return notes


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"
