"""Samples whose files hold the same events. They are one measurement, and count once."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable

from ..store.cache import Result
from .cohort import Cohort
from .loading.sample import Sample

_BLOCK_EVENTS = 65_536


def copies(cohort: Cohort) -> list[list[str]]:
    """Each set of samples with identical events; in each, those with gates come first."""
    samples = {name: cohort.data.samples[name] for name in cohort.samples}

    def alike(names: Iterable[str], key: Callable[[Sample], str]) -> list[list[str]]:
        found = defaultdict(list)
        for name in names:
            found[key(samples[name])].append(name)
        return [same for same in found.values() if len(same) > 1]

    def find() -> Result:
        likely = alike(samples, lambda sample: sample.content)  # Only these are read whole.
        return {"sets": [same for names in likely for same in alike(names, _all_events)]}

    key = [(name, one.file, one.state) for name, one in samples.items()]
    sets = cohort.results.cached("copies", key, find, stage="Looking for copies")["sets"]
    return [sorted(same, key=lambda name: samples[name].gates is None) for same in sets]


def originals(cohort: Cohort) -> dict[str, str]:
    """For each copy, the sample that stands for it."""
    return {copy: first for first, *others in copies(cohort) for copy in others}


def _all_events(sample: Sample) -> str:
    source, hasher = sample.source, hashlib.sha256()
    for start in range(0, source.n_events, _BLOCK_EVENTS):
        events = source.read(start, min(start + _BLOCK_EVENTS, source.n_events))
        hasher.update(events.astype("<f4").tobytes())
    return hasher.hexdigest()
