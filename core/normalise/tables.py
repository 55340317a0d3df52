"""What a normalisation does: how much of the batch is left, and of the samples' differences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..cohort import cached, known_columns, patients_of
from .proposals import STAGE, Normalisation, uniform_events

_LEVELS = (np.arange(200) + 0.5) / 200


def marker_quantiles(samples: Sequence[Floats]) -> Floats:
    """Samples × markers × 200 even levels, of arrays of events × markers."""
    return np.array([np.sort(x.T)[:, (_LEVELS * len(x)).astype(int)] for x in samples], np.float64)


def mean_gap(quantiles: Floats, pairs: Bools) -> Floats:
    """Each marker's Wasserstein distance, averaged over pairs of samples; NaN without a pair.

    ``quantiles`` come from `marker_quantiles`, and ``pairs`` is samples × samples.
    """
    pairs, total = np.triu(pairs, 1), np.zeros(quantiles.shape[1])
    for own, others in zip(quantiles, pairs, strict=True):
        total += np.abs(quantiles[others] - own).mean(axis=2).sum(axis=0)
    return total / pairs.sum() if pairs.any() else total * np.nan


ALL_MARKERS = "all markers"
COLUMNS = (
    *("marker", "batch_before", "batch_after", "batch_left"),
    *("replicates_left", "donors_kept", "groups_kept"),
)
EDGES = np.linspace(-0.15, 1.25, 85)
"""Of the histograms' bins, on a marker's scale."""
_EVENTS = 20_000


@dataclass(frozen=True)
class Distributions:
    """Before and after × samples × markers × the levels of `marker_quantiles`, or × bins."""

    quantiles: Floats
    histograms: Floats


@cached(key=lambda proposal: _events_key(proposal), stage=STAGE)
def distributions(proposal: Normalisation) -> Distributions:
    """Of the samples that have a batch."""
    cohorts, samples = (proposal.before.joint, proposal.after.joint), list(proposal.batches.index)

    def one(sample: str) -> tuple[Floats, Floats]:
        both = [uniform_events(cohort, sample, _EVENTS) for cohort in cohorts]
        piled = [events.clip(EDGES[0], EDGES[-1]).T for events in both]
        counts = [
            [np.histogram(x, len(EDGES) - 1, (EDGES[0], EDGES[-1]))[0] / len(x) for x in own]
            for own in piled
        ]
        return marker_quantiles(both), np.array(counts)

    found = proposal.results.for_each(samples, one, stage=STAGE).values()
    quantiles, histograms = (
        np.stack(part, axis=1).astype(np.float32) for part in zip(*found, strict=True)
    )
    return Distributions(quantiles, histograms)


def effect_table(proposal: Normalisation) -> pd.DataFrame:
    """One row for all markers, then one for each, the largest batch effect first.

    Gaps are Wasserstein distances, as shares of the marker's range. ``batch_before`` and
    ``batch_after`` lie between the batches' mean distributions, and ``batch_left`` is their ratio.
    The other ratios, after ÷ before, are empty where the study has no such pairs of samples:
    ``replicates_left`` between one patient's runs in different batches, ``donors_kept`` between
    patients within a batch, and ``groups_kept`` between the kept groups within a batch.
    """
    cohort, batches = proposal.before.joint, proposal.batches

    columns = [
        one.values for one in known_columns(cohort).values() if one.name in proposal.steps[-1].keep
    ]
    places = [cohort.samples.index(name) for name in batches.index]
    kept = [", ".join(filter(None, (values[at] for values in columns))) for at in places]
    patients = list(map(patients_of(cohort).__getitem__, batches.index))
    return _effects(proposal, kept, patients)


def _events_key(proposal: Normalisation, *rest: object) -> object:
    cohorts, batches = (proposal.before.joint, proposal.after.joint), proposal.batches
    events = [cohort.pipeline.events_key(name) for cohort in cohorts for name in batches.index]
    return events, list(batches), proposal.before.settings.seed, rest


@cached(key=_events_key, stage=STAGE)
def _effects(proposal: Normalisation, kept: list[str], patients: list[str]) -> pd.DataFrame:
    cohort, batches = proposal.before, proposal.batches
    quantiles, codes = distributions(proposal).quantiles, pd.factorize(batches)[0]
    means = np.stack([quantiles[:, codes == b].mean(axis=1) for b in np.unique(codes)], axis=1)
    together, patient = _same(list(batches)), _same(patients)
    given = np.array(kept) != ""
    pairs = {
        "replicates_left": patient & ~together,
        "donors_kept": together & ~patient,
        "groups_kept": together & ~_same(kept) & np.outer(given, given),
    }
    before, after = _gaps(means, np.ones((means.shape[1],) * 2, np.bool_))
    table = pd.DataFrame({"marker": [ALL_MARKERS, *cohort.markers]})
    table["batch_before"], table["batch_after"] = before, after
    with np.errstate(invalid="ignore", divide="ignore"):
        table["batch_left"] = after / before
        for name, own in pairs.items():
            table[name] = np.divide(*_gaps(quantiles, own)[::-1])
    order = np.append(0, 1 + np.argsort((after - before)[1:], kind="stable"))
    return table.iloc[order].reset_index(drop=True)


def _same(values: list[str]) -> Bools:
    """Samples × samples: whether two have the same value, and it is given."""
    own = np.array(values)
    return (own[:, None] == own) & (own != "")


def _gaps(quantiles: Floats, pairs: Bools) -> list[Floats]:
    """Before and after: the mean over the markers, then each marker's."""
    return [np.append(gaps.mean(), gaps) for gaps in (mean_gap(one, pairs) for one in quantiles)]
