"""The median of each marker in each gate. They need no panel that the samples share."""

import numpy as np
import pandas as pd

from ..cohort import Cohort, Reader, Reuse, Task
from ..lookup import resolve
from .radix import run_medians

_STAGE = "Taking medians"


def median_markers(cohort: Cohort) -> list[str]:
    """The embedded markers, then every other that a sample has, unless an option narrows them."""

    def find() -> list[str]:
        own = (marker for name in cohort.samples for marker in cohort.data.columns(name))
        markers, settings = list(dict.fromkeys([*cohort.markers, *own])), cohort.settings
        if settings.is_option("markers"):
            return list(cohort.markers)
        typed = settings.exclude_markers if settings.is_option("exclude_markers") else ()
        unwanted, _ = resolve(typed, lambda text: cohort.data.panel.find(text, markers))
        return [marker for marker in markers if marker not in unwanted]

    return cohort.results.memo("median markers", find)


def sample_medians(cohort: Cohort) -> pd.DataFrame:
    """(sample, gate) × `median_markers`, compensated, normalised and linear; NaN where lacking.

    In a study without gates, the gate ``""`` stands for all events. `detectors.readings` says
    which samples' values compare.
    """
    return cohort.results.memo("medians", lambda: _medians(cohort))


def _medians(cohort: Cohort) -> pd.DataFrame:
    markers = median_markers(cohort)
    own = {name: cohort.data.columns(name) for name in cohort.gated or cohort.samples}
    own = {name: {m: at[m] for m in markers if m in at} for name, at in own.items()}
    tasks = {name: _task(cohort, name, tuple(at.values())) for name, at in own.items() if at}
    cohort.results.ensure(_STAGE, run_medians, tasks)
    parts = {}
    for name, task in tasks.items():
        values = cohort.results.load(_STAGE, run_medians, name, task)["medians"]
        gates = cohort.index.columns[name] or {"": 0}
        parts[name] = pd.DataFrame(values[list(gates.values())], list(gates), list(own[name]))
    return pd.concat(parts).reindex(columns=markers)


def _task(cohort: Cohort, sample: str, columns: tuple[int, ...]) -> Task:
    reader = Reader(cohort.gating.first_pass(sample), columns)
    summary = cohort.gating.summaries[sample]
    members = summary.members if summary.paths else np.ones((1, 1), np.bool_)
    key = (reader.sample.events_key, reader.gating.key, columns)
    entry = cohort.results.cache.entry("medians", key)
    latest = cohort.results.cache.entry("latest-medians", (reader.sample.events_key, columns))
    reuse, counts = Reuse(summary.fingerprints or ("",), latest), summary.stratum_counts @ members
    return Task(entry, (reader, members, counts, entry, reuse), summary.n_events)
