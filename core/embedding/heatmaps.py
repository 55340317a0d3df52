"""Distances between samples' gates, and the orders in which to show them."""

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..cohort import BY_DATE, Cohort, cached, no_gates
from ..columns import Column
from ..errors import CannotAnswer
from ..formats.fcs import acquired
from .distances import gate_distances
from .gates import gate_embeddings

BY_NAME, BY_CLUSTER = "name", "similarity"
_CANDIDATES = 40  # The correction for small gates reorders only the nearest few.
FEW_EVENTS = 30
"""Below this, a gate's counting noise (about 1/√n) is as large as the distances between samples."""


def require_gates(cohort: Cohort) -> None:
    """Say what to add to a study that has no gates."""
    if not cohort.gated:
        raise CannotAnswer(no_gates(cohort))


def require_several(cohort: Cohort) -> None:
    """Say what to add to a study that has no two samples to compare."""
    require_gates(cohort := cohort.joint)
    if len(cohort.gated) < 2:
        raise CannotAnswer(
            f"Distances are between samples, and only {cohort.gated[0]} has gates. "
            "Add at least one more gated sample."
        )


def gate_matrix(cohort: Cohort, gate: str, sigma: float) -> pd.DataFrame:
    """Samples × samples distances for one gate, among the samples where it holds events."""
    found = gate_embeddings(cohort, sigma).of_gate(gate)
    names = list(found.samples)
    return pd.DataFrame(gate_distances(found.means, found.counts), index=names, columns=names)


def distances_table(cohort: Cohort, sigma: float) -> pd.DataFrame:
    """One row for each gate and ordered pair of samples, of which the first is the study's."""
    require_gates(cohort)
    require_several(cohort)
    own, cohort, parts = cohort.samples, cohort.joint, []
    for gate in cohort.gates:
        matrix = gate_matrix(cohort, gate, sigma)
        first, second = np.nonzero(
            ~np.eye(len(matrix), dtype=bool) & matrix.index.isin(own)[:, None]
        )
        pairs = {"sample": matrix.index[first], "other": matrix.index[second]}
        values = matrix.to_numpy()[first, second]
        events = np.array([cohort.gating.counts(name)[gate] for name in matrix.index], np.int64)
        counts = {"events": events[first], "other_events": events[second]}
        parts.append(pd.DataFrame({"population": gate, **pairs, "distance": values, **counts}))
    filled = [part for part in parts if len(part)]
    return pd.concat(filled or parts[:1], ignore_index=True)


def nearest_gates(
    cohort: Cohort, sample: str, gate: str, sigma: float
) -> list[tuple[str, str, float]]:
    """Sample, gate and distance of the other samples' gates most like one, the nearest first."""
    gates = gate_embeddings(cohort, sigma)
    own = list(zip(gates.samples, gates.gates, strict=True)).index((sample, gate))
    others = np.flatnonzero(np.array(gates.samples) != sample)
    plain = np.linalg.norm(gates.means[others] - gates.means[own], axis=1)
    rows = [own, *others[np.argsort(plain)[:_CANDIDATES]]]
    distances = gate_distances(gates.means[rows], gates.counts[rows])[0]
    found = [(gates.samples[r], gates.gates[r], d) for r, d in zip(rows, distances, strict=True)]
    return sorted(found[1:], key=lambda one: one[2])


@cached
def orderings(cohort: Cohort) -> dict[str, pd.Series]:
    """What samples can be sorted by: the files' dates and the sheet's columns."""
    dates = {name: acquired(cohort.data.samples[name].source) for name in cohort.samples}
    columns = {str(name): values for name, values in cohort.sheet.items()}
    if len(set(dates.values())) > 1:
        known = {name: date.isoformat() if date else "" for name, date in dates.items()}
        columns = {BY_DATE: pd.Series(known), **columns}
    return columns


def sorted_samples(samples: list[str], values: pd.Series) -> list[str]:
    """The samples in the order of their values, and those without one last."""
    places = {level: at for at, level in enumerate(Column("", tuple(values)).levels)}
    return sorted(samples, key=lambda name: places.get(values[name], len(places)))


def clustered(distances: Floats) -> list[int]:
    """An order that puts similar samples side by side (average linkage)."""
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    if len(distances) < 3:
        return list(range(len(distances)))
    condensed = squareform(distances, checks=False)
    tree = linkage(condensed, "average", optimal_ordering=len(distances) <= 200)
    return leaves_list(tree).tolist()
