"""The median of each marker in each gate. They need no panel that the samples share."""

from functools import partial

import numpy as np
import pandas as pd

from ..cohort import Cohort, Reader, Reuse, Work, cached, cached_pass
from ..lookup import resolve
from ..store.cache import Result
from .radix import run_medians


@cached
def median_markers(cohort: Cohort) -> list[str]:
    """The embedded markers, then every other that a sample has, unless an option narrows them."""
    own = (marker for name in cohort.samples for marker in cohort.data.columns(name))
    markers, settings = list(dict.fromkeys([*cohort.markers, *own])), cohort.settings
    if settings.is_option("markers"):
        return list(cohort.markers)
    typed = settings.exclude_markers if settings.is_option("exclude_markers") else ()
    unwanted, _ = resolve(typed, lambda text: cohort.data.panel.find(text, markers))
    return [marker for marker in markers if marker not in unwanted]


@cached
def sample_medians(cohort: Cohort) -> pd.DataFrame:
    """(sample, gate) × `median_markers`, compensated, normalised and linear; NaN where lacking.

    In a study without gates, the gate ``""`` stands for all events. `detectors.readings` says
    which samples' values compare.
    """
    names = [name for name in cohort.gated or cohort.samples if _columns(cohort, name)]
    _medians.ensure(cohort, names)
    parts = {}
    for name in names:
        gates = cohort.index.columns[name] or {"": 0}
        values = _medians(cohort, name)["medians"][list(gates.values())]
        parts[name] = pd.DataFrame(values, list(gates), list(_columns(cohort, name)))
    return pd.concat(parts).reindex(columns=median_markers(cohort))


@cached
def _columns(cohort: Cohort, sample: str) -> dict[str, int]:
    own = cohort.data.columns(sample)
    return {marker: own[marker] for marker in median_markers(cohort) if marker in own}


def _events_key(cohort: Cohort, sample: str) -> object:
    return cohort.data.samples[sample].events_key, list(_columns(cohort, sample).values())


def _key(cohort: Cohort, sample: str) -> object:
    return _events_key(cohort, sample), cohort.gating.first_pass(sample).key


@cached_pass(key=_key, stage="Taking medians")
def _medians(cohort: Cohort, sample: str) -> Work[Result]:
    reader = Reader(cohort.gating.first_pass(sample), tuple(_columns(cohort, sample).values()))
    summary = cohort.gating.summaries[sample]
    members = summary.members if summary.paths else np.ones((1, 1), np.bool_)
    latest = _medians.latest(cohort.results, _events_key(cohort, sample))
    reuse = Reuse(summary.fingerprints or ("",), _medians.entry(cohort, sample), latest)
    return partial(run_medians, reader, members, summary.stratum_counts @ members, reuse)
