"""A marker's geometric mean, robust CV or percentile in each gate, over all its events."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..cohort import ALL_EVENTS, Cohort, Reader, Reading, Work, cached_pass
from ..errors import InputError
from ..store.cache import Result
from .medians import streamed_quantiles

GEOMETRIC_MEAN, ROBUST_CV, PERCENTILE = "geometric mean", "robust CV", "percentile"
# With more of a gate at or below zero, the geometric mean would describe only its brighter part.
_MOST_NOT_POSITIVE = 0.05
_ONE_SD = 0.1587, 0.5, 0.8413
_NOTES = {
    GEOMETRIC_MEAN: (
        "A geometric mean leaves out the values at or below zero. It is empty where those are over "
        f"{_MOST_NOT_POSITIVE:.0%} of the gate: take the median there."
    ),
    ROBUST_CV: (
        "The robust CV is half the distance between the percentiles 15.87 and 84.13, in percent of "
        "the median. It is empty where the median is not above zero."
    ),
    PERCENTILE: "A percentile is exact, and linear between two events.",
}
_TYPED = re.compile(
    r"(?:normalised )?(?:(geometric mean|robust cv)|percentile (-?[\d.]*\d)"
    r"|([\d.]*\d)\w\w percentile) (?:of )?(.+)"
)


@dataclass(frozen=True)
class Statistic:
    """One of the three kinds; ``percent`` is a percentile's."""

    kind: str
    percent: float = 0

    @classmethod
    def read(cls, typed: str) -> tuple["Statistic", str] | None:
        """The statistic that a measure starts with, and the marker that follows, in lower case."""
        if not (found := _TYPED.fullmatch(typed.casefold())):
            return None
        if found[1]:
            return cls(GEOMETRIC_MEAN if found[1] == GEOMETRIC_MEAN else ROBUST_CV), found[4]
        if not 0 <= (percent := pd.to_numeric(found[2] or found[3], errors="coerce")) <= 100:
            cause = f"{found[2] or found[3]} is no percentile"
            raise InputError("`measure`", cause, "Give a number from 0 to 100.")
        return cls(PERCENTILE, float(percent)), found[4]

    def header(self, reading: Reading) -> str:
        name = f"{PERCENTILE} {self.percent:g}" if self.kind == PERCENTILE else self.kind
        return f"{'normalised ' * reading.normalised}{name} {reading.name}"

    @property
    def note(self) -> str:
        return _NOTES[self.kind]


def sample_statistics(
    cohort: Cohort, samples: list[str], marker: str, statistic: Statistic
) -> pd.DataFrame:
    """Samples × gates, of the values that medians are taken of; without gates, of all events."""
    samples = [name for name in samples if name in (cohort.gated or cohort.samples)]
    _statistics.ensure(cohort, samples, marker, statistic)
    rows = {}
    for name in samples:
        values = _statistics(cohort, name, marker, statistic)["values"]
        gates = cohort.index.columns[name] or {ALL_EVENTS: 0}
        rows[name] = {gate: values[column] for gate, column in gates.items()}
    return pd.DataFrame.from_dict(rows, orient="index", dtype=float)


def run_statistic(reader: Reader, members: Bools, counts: Ints, statistic: Statistic) -> Result:
    """One value a gate, for the reader's one marker; ``members`` is strata × gates."""
    if statistic.kind == GEOMETRIC_MEAN:
        return {"values": _geometric_means(reader, members, counts)}
    shares = _ONE_SD if statistic.kind == ROBUST_CV else [statistic.percent / 100]
    found = streamed_quantiles(reader, members, counts, shares)[:, 0].T
    if statistic.kind == PERCENTILE:
        return {"values": found[0]}
    low, median, high = found
    return {"values": 50 * (high - low) / np.where(median > 0, median, np.nan)}


def _geometric_means(reader: Reader, members: Bools, counts: Ints) -> Floats:
    sums = np.zeros((2, len(members)))
    for _, events, strata in reader.chunks(None):
        used = (strata >= 0) & (events[:, 0] > 0)
        sums[0] += np.bincount(strata[used], minlength=len(members))
        sums[1] += np.bincount(strata[used], np.log(events[used, 0], dtype=float), len(members))
    positive, logs = sums @ members
    known = (counts - positive <= _MOST_NOT_POSITIVE * counts) & (positive > 0)
    return np.exp(logs / np.where(known, positive, np.nan))


def _key(cohort: Cohort, sample: str, marker: str, statistic: Statistic) -> object:
    events = cohort.data.samples[sample].events_key, cohort.data.columns(sample)[marker]
    return events, cohort.gating.first_pass(sample).key, statistic


@cached_pass(key=_key, stage="Measuring the marker")
def _statistics(cohort: Cohort, sample: str, marker: str, statistic: Statistic) -> Work[Result]:
    reader = Reader(cohort.gating.first_pass(sample), (cohort.data.columns(sample)[marker],))
    summary = cohort.gating.summaries[sample]
    members = summary.members if summary.paths else np.ones((1, 1), np.bool_)
    return partial(run_statistic, reader, members, summary.stratum_counts @ members, statistic)
