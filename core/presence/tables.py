"""Whether each population is in each sample, and the clusters that no gated sample explains."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..cohort import Cohort, cached
from ..errors import CannotAnswer
from ..store.cache import Result
from ..transfer import reference_ensemble, sample_landmarks, sample_transfer, transfer_key
from .detection import Evidence, Presence, detect, gather_evidence
from .unexplained import unexplained_clusters

BLANKS = 8
"""Gated samples whose background is measured: enough for its middle and its spread."""
_STAGE, _CLUSTERS = "Looking for rare populations", "Looking for unexplained clusters"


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
    """One row for each cluster that is unlike all events of the other, gated samples.

    ``markers`` are those that set it apart from the ``nearest`` population, joined by ``;``.
    """
    _require_references(cohort)

    chosen, rows = samples or cohort.samples, []
    found = cohort.results.for_each(chosen, partial(_unexplained, cohort), stage=_CLUSTERS)
    for sample, clusters in found.items():
        for cluster in clusters:
            markers, events = [cohort.markers[m] for m in cluster["markers"]], cluster["events"]
            sides = zip(markers, cluster["above"], strict=True)
            apart = ", ".join(f"{'more' if above else 'less'} {name}" for name, above in sides)
            percent = 100 * events / cohort.gating.summaries[sample].n_events
            nearest = cohort.populations[cluster["nearest"]]
            rows.append((sample, round(events), percent, nearest, ";".join(markers), apart))
    columns = ["sample", "events", "percent", "nearest", "markers", "difference"]
    return pd.DataFrame(rows, columns=columns).astype({"events": int, "percent": float})


def _require_references(cohort: Cohort) -> None:
    if len(cohort.joint.references) < 2 or not cohort.populations:
        raise CannotAnswer(
            "Telling a population from its background takes two gated samples: one to learn the "
            "gates from, and one to measure the background on. Gate more samples."
        )


@cached(key=partial(transfer_key, validate=False), stage=_CLUSTERS)
def _unexplained(cohort: Cohort, sample: str) -> list[Result]:
    transfer = sample_transfer(cohort, sample, validate=False)
    points = sample_landmarks(cohort, sample)
    return list(map(asdict, unexplained_clusters(transfer, points.points, points.weights)))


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
