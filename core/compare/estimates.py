"""Shares of the parent in samples without gates, with the uncertainty of their estimates."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..arrays import Floats
from ..cohort import Cohort, cached
from ..errors import CannotAnswer
from ..quantify import quantify_table
from ..transfer import NORMAL, sample_landmarks, sample_transfer, transfer_key

_STAGE = "Estimating the parent gates"


def estimated_shares(cohort: Cohort, samples: Sequence[str]) -> tuple[Floats, Floats, Floats]:
    """Samples × gates: estimated events, those of the parent, and the variance of the log odds.

    Only populations are estimated, as `quantify_table` does it; the other gates are NaN.
    """
    counts, parents = np.full((2, len(samples), len(cohort.gates)), np.nan)
    errors = np.zeros(counts.shape)
    try:
        table = quantify_table(cohort).set_index(["sample", "population"])
    except CannotAnswer:
        return counts, parents, errors
    top, places = cohort.gating.populations.parent, {g: p for p, g in enumerate(cohort.gates)}
    in_gates = cohort.results.for_each(samples, partial(_gate_shares, cohort), stage=_STAGE)
    for row, sample in enumerate(samples):
        events = cohort.gating.summaries[sample].n_events * in_gates[sample]
        whole = events[places[top]] if top else cohort.gating.summaries[sample].n_events
        for gate in cohort.populations:
            share, low, high = table.loc[(sample, gate), ["estimate", "low", "high"]]
            parent, place = cohort.index.parents[gate], places[gate]
            if np.isnan(share + low + high):
                continue
            count, error = share * whole, (high - low) / (2 * NORMAL) * whole
            total = max(events[places[parent]] if parent and parent != top else whole, count)
            counts[row, place], parents[row, place] = count, total
            # The delta method. An estimate of 0 or of all is taken to be off by its own error.
            error = max(error, 0.5)
            errors[row, place] = (
                error / max(count, error) + error / max(total - count, error)
            ) ** 2
    return counts, parents, errors


@cached(key=lambda cohort, sample: (transfer_key(cohort, sample), cohort.gates), stage=_STAGE)
def _gate_shares(cohort: Cohort, sample: str) -> Floats:
    """The share of the sample's events that the references would put in each gate."""
    landmarks = sample_landmarks(cohort, sample)
    chances = sample_transfer(cohort, sample).probabilities(landmarks.points).gates
    return landmarks.weights @ chances / landmarks.weights.sum()
