"""Samples whose files hold the same events. They are one measurement, and count once."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable

from ..formats.events import blocks
from .cohort import Cohort
from .loading.sample import Sample
from .results import cached


def copies(cohort: Cohort) -> list[list[str]]:
    """Each set of samples with identical events; in each, those with gates come first."""
    samples = cohort.data.samples
    return [sorted(same, key=lambda name: samples[name].gates is None) for same in _copies(cohort)]


def _files_key(cohort: Cohort) -> object:
    return [(s.name, s.file, s.state) for s in map(cohort.data.samples.__getitem__, cohort.samples)]


@cached(key=_files_key, stage="Looking for copies")
def _copies(cohort: Cohort) -> list[list[str]]:
    def alike(names: Iterable[str], key: Callable[[Sample], str]) -> list[list[str]]:
        found = defaultdict(list)
        for name in names:
            found[key(cohort.data.samples[name])].append(name)
        return [same for same in found.values() if len(same) > 1]

    likely = alike(cohort.samples, lambda sample: sample.content)  # Only these are read whole.
    return [same for names in likely for same in alike(names, _all_events)]


def originals(cohort: Cohort) -> dict[str, str]:
    """For each copy, the sample that stands for it."""
    return {copy: first for first, *others in copies(cohort) for copy in others}


def _all_events(sample: Sample) -> str:
    source, hasher = sample.source, hashlib.sha256()
    for rows in blocks(0, source.n_events):
        hasher.update(source.read(*rows).astype("<f4").tobytes())
    return hasher.hexdigest()
