"""Notes on gates that are unusually large or small. That is often biology, so it raises no flag."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Bools, Floats
from .hierarchy import Hierarchy
from .portraits import Portrait

FEWEST_SAMPLES, LEAST_Z, LEAST_FOLD = 4, 3.0, 2.0


def parent_counts(portraits: Sequence[Portrait], hierarchy: Hierarchy) -> Floats:
    """Samples x gates: events in each gate's parent, or in the sample where it has none."""
    return np.array([np.append(one.counts, one.total)[hierarchy.parents] for one in portraits])


def size_notes(
    portraits: Sequence[Portrait], references: Bools, hierarchy: Hierarchy
) -> dict[tuple[int, int], str]:
    """A note for each (sample, gate) whose share of its parent is far from the references'."""
    counts = np.array([one.counts for one in portraits])
    drawn = np.array([one.drawn for one in portraits])
    parents = np.maximum(parent_counts(portraits, hierarchy), counts)
    odds = np.log((counts + 0.5) / (parents - counts + 0.5))
    counting_variance = 1 / (counts + 0.5) + 1 / (parents - counts + 0.5)
    shares = counts / np.maximum(parents, 1)
    notes = {}
    for gate, parent in enumerate(hierarchy.parents):
        others = references[:, gate] & (parents[:, gate] > 0)
        if others.sum() < FEWEST_SAMPLES:
            continue
        gaps = odds[:, gate] - np.median(odds[others, gate])
        spread = 1.48 * np.median(np.abs(gaps[others]))
        z = np.abs(gaps) / np.sqrt(spread**2 + counting_variance[:, gate])
        usual = np.median(shares[others, gate])
        larger, smaller = np.maximum(shares[:, gate], usual), np.minimum(shares[:, gate], usual)
        unusual = drawn[:, gate] & (z > LEAST_Z) & (larger > LEAST_FOLD * smaller)
        whole = hierarchy.names[parent] if parent >= 0 else "all events"
        for sample in np.flatnonzero(unusual):
            notes[int(sample), gate] = (
                f"unusually {'large' if gaps[sample] > 0 else 'small'}: "
                f"{_percent(shares[sample, gate])} of {whole}, where {_percent(usual)} is typical"
            )
    return notes


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"
