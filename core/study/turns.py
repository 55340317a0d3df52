"""Work on one sample after another, under one progress bar."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from .cohort import Cohort
from .storage.results import Progress


def in_turn(cohort: Cohort, samples: Sequence[str], stage: str) -> Iterator[tuple[str, Cohort]]:
    """Each sample, with a cohort whose work shows as that sample's part of one progress bar."""

    def report(sample: str, fraction: float, step: Progress) -> None:
        cohort.results.progress(Progress(stage, sample, fraction, step.checkpoint))

    for done, sample in enumerate(samples):
        own = copy.copy(cohort)
        own.results = replace(cohort.results, progress=partial(report, sample, done / len(samples)))
        yield sample, own
