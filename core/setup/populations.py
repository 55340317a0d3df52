"""The settings that choose the populations and their parent."""

from typing import Any

import numpy as np

from ..cohort import Cohort, Snapshot
from ..errors import InputError
from ..notes import listing
from .changes import with_changes

_SOURCE = "Not saved. Populations"


def population_changes(
    snapshot: Snapshot, changes: dict[str, Any], added: list[str], removed: list[str]
) -> dict[str, Any]:
    """``changes`` with the new list of populations. Refused if they overlap or leave the parent."""
    cohort = Cohort.of(snapshot)
    if not cohort.gating.is_read:
        cause = "the samples have changed and are being read"
        raise InputError(_SOURCE, cause, "Try again afterwards.")
    if added or removed:
        now = {*cohort.populations, *added} - set(removed)
        changes["populations"] = [gate for gate in cohort.gates if gate in now]
        if not now:
            remedy = "Tick at least one, or press Choose automatically."
            raise InputError(_SOURCE, "none is ticked", remedy)
    _refuse_unusable(Cohort.of(with_changes(snapshot, changes)))
    return changes


def _refuse_unusable(trial: Cohort) -> None:
    index, names = trial.index, trial.populations
    if not names:
        raise InputError(_SOURCE, "no gate below this parent holds events", "Choose another.")
    for outer in names:
        if inner := [index.short[gate] for gate in names if index.is_within(gate, outer)]:
            cause = f"{index.short[outer]} holds {listing(inner)}, and populations must not overlap"
            raise InputError(_SOURCE, cause, "Untick the one or the other.")
    if parent := trial.gating.populations.parent:
        counts = np.sum([trial.gating.label_counts(sample) for sample in trial.gated], axis=0)
        outside = [
            index.short[gate]
            for place, gate in enumerate(names)
            if not index.is_within(gate, parent)
            and (not counts[place] or gate == parent or index.is_within(parent, gate))
        ]
        if outside:
            cause = f"not within {index.short[parent]}: {listing(outside)}"
            raise InputError(_SOURCE, cause, "Untick them, or choose another parent.")
