"""Whether each population is in each sample, and the clusters that no gated sample explains."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..cohort import Cohort, cached
from ..discover import filled_samples, gates_by_leaf, new_tree, pooled, set_parent
from ..errors import CannotAnswer
from ..transfer import reference_ensemble, sample_landmarks, sample_transfer, transfer_key
from .detection import Evidence, Presence, detect, gather_evidence
from .unexplained import Leaves, UnexplainedCluster, unexplained_clusters

BLANKS = 8
"""Gated samples whose background is measured: enough for its middle and its spread."""
_STAGE = "Looking for rare populations"


def presence_table(cohort: Cohort, samples: Sequence[str] | None = None) -> pd.DataFrame:
    """One row for each sample and population. No call rests on the sample's own gates.

    The columns are those of `Presence`, the limits also as percentages of the sample, and
    ``gate_count``, the events in the sample's own gate.
    """
    _require_references(cohort)
    chosen = samples or cohort.samples
    found = cohort.results.for_each(chosen, partial(sample_presence, cohort), stage=_STAGE)
    sizes = {sample: cohort.gating.summaries[sample].n_events for sample in found}
    rows = [
        {
            "sample": sample,
            "population": population,
            "call": one.call,
            "events": np.round(one.events),
            "background": np.round(one.background, 1),
            "critical": np.round(one.critical),
            "limit": np.ceil(one.limit),
            "limit_percent": 100 * np.ceil(one.limit) / sizes[sample],
            "gate_count": cohort.gating.counts(sample).get(population),
            "quantifiable": one.quantifiable,
            "quantification_limit": np.ceil(one.quantification_limit),
            "quantification_percent": 100 * np.ceil(one.quantification_limit) / sizes[sample],
            "reason": one.reason,
        }
        for sample, calls in found.items()
        for population, one in zip(cohort.populations, calls, strict=True)
    ]
    counts = "events", "critical", "limit", "gate_count", "quantification_limit"
    return pd.DataFrame(rows).astype(dict.fromkeys(counts, "Int64"))


@cached
def sample_presence(cohort: Cohort, sample: str) -> list[Presence]:
    """The call on each of the cohort's populations."""
    cohort = cohort.joint
    ensemble, own = reference_ensemble(cohort), _evidence(cohort, sample)
    tested = (ensemble.references[place].name for place in ensemble.held_out())
    others = [name for name in tested if name != sample]
    unknown = {name: cohort.gating.unknown_populations(name) for name in others}
    calls = []
    for place, population in enumerate(cohort.populations):
        names = [name for name in others if population not in unknown[name]][:BLANKS]
        calls.append(detect(own, [_evidence(cohort, name) for name in names], place))
    return calls


def unexplained_table(cohort: Cohort, samples: Sequence[str] | None = None) -> pd.DataFrame:
    """One row for each cluster that most of the other, gated samples lack, and none has gated.

    ``markers`` are those that set it apart from the ``nearest`` population, joined by ``;``.
    """
    _require_references(cohort)

    rows = []
    for sample in samples or cohort.samples:
        for cluster, markers in _unexplained(cohort.joint, sample):
            events, sides = cluster.events, zip(markers, cluster.above, strict=True)
            apart = ", ".join(f"{'more' if above else 'less'} {name}" for name, above in sides)
            percent = 100 * events / cohort.gating.summaries[sample].n_events
            nearest = cohort.populations[cluster.nearest]
            rows.append((sample, events, percent, nearest, ";".join(markers), apart))
    columns = ["sample", "events", "percent", "nearest", "markers", "difference"]
    return pd.DataFrame(rows, columns=columns).astype({"events": int, "percent": float})


def _require_references(cohort: Cohort) -> None:
    if len(cohort.joint.references) < 2 or not cohort.populations:
        raise CannotAnswer(
            "Telling a population from its background takes two gated samples: one to learn the "
            "gates from, and one to measure the background on. Gate more samples."
        )


@cached
def _unexplained(cohort: Cohort, sample: str) -> list[tuple[UnexplainedCluster, list[str]]]:
    """Each cluster, and the markers that set it apart. A kept tree may be older than the sample."""
    parent = set_parent(cohort)
    fitted, samples = new_tree(cohort, parent), filled_samples(cohort, parent)
    others = [name for name in cohort.references if name != sample and name in samples]
    if sample not in samples or not others:
        return []
    found, markers = pooled(cohort, parent, fitted), fitted.space.markers
    gated = _gated_leaves(cohort) - (
        _own_gates(cohort, sample) if sample in cohort.references else 0
    )
    shown, rows = found.shown, found.samples == samples.index(sample)
    known = Leaves(
        found.sizes[list(map(samples.index, others))],
        gated,
        found.sizes[samples.index(sample)],
        shown.events[rows][:, list(map(cohort.markers.index, markers))],
        shown.weights[rows],
        shown.leaves[rows],
    )
    clusters = unexplained_clusters(fitted.tree, known)
    return [(one, [markers[place] for place in one.markers]) for one in clusters]


@cached
def _gated_leaves(cohort: Cohort) -> Floats:
    filled = filled_samples(cohort, set_parent(cohort))
    return np.sum(
        [_own_gates(cohort, name) for name in cohort.references if name in filled], axis=0
    )


def _own_gates(cohort: Cohort, sample: str) -> Floats:
    """Populations × leaves."""
    fitted = new_tree(cohort, parent := set_parent(cohort))
    own = gates_by_leaf(cohort, sample, parent, fitted)
    none = np.zeros(fitted.tree.hierarchy.n_leaves)
    return np.array([own.get(gate, none) for gate in cohort.populations], float)


@cached
def _evidence_key(cohort: Cohort, sample: str) -> object:
    own = cohort.pipeline.sample_key(sample), cohort.gating.stratum_labels(sample)
    return transfer_key(cohort, sample, validate=False), own


@cached(key=_evidence_key, stage=_STAGE)
def _evidence(cohort: Cohort, sample: str) -> Evidence:
    def chunks() -> Iterator[tuple[Floats, Ints]]:
        labels, total = cohort.gating.stratum_labels(sample), cohort.data.samples[sample].source
        for start, events, strata in cohort.pipeline.chunks(sample):
            cohort.results.report(_STAGE, sample, start / total.n_events)
            yield events[strata >= 0], labels[strata[strata >= 0]]

    transfer = sample_transfer(cohort, sample, validate=False)
    points = sample_landmarks(cohort, sample)
    gates = np.array([cohort.gates.index(population) for population in cohort.populations])
    return gather_evidence(
        transfer, gates, chunks(), points.points, points.weights, seed=cohort.settings.seed
    )
