"""The exact median of each marker in each gate, in memory that does not grow with the sample.

A large sample is read three times. Each pass fixes eleven more bits of the two middle values.
Medians need no panel that the samples share.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..cohort import CHUNK_VALUES, Cohort, Reader, Reuse, Work, cached, cached_pass
from ..kernels import kernel
from ..lookup import resolve
from ..store.cache import Result
from ..threads import thread_map

_SIGN = np.uint32(1 << 31)


def run_medians(reader: Reader, members: Bools, counts: Ints, reuse: Reuse) -> Result:
    """Gates × markers medians of the compensated values; ``members`` is strata × gates."""
    known, earlier = reuse.earlier()
    members, counts = np.ascontiguousarray(members[:, ~known]), counts[~known]
    if known.all():
        medians: Floats = np.empty((0, len(reader.columns)))
    elif reader.sample.source.n_events * len(reader.columns) <= CHUNK_VALUES:
        ((_, events, strata),) = reader.chunks(None)
        medians = np.full((len(counts), events.shape[1]), np.nan)
        for gate in np.flatnonzero(counts):
            inside = events[members[strata, gate] & (strata >= 0)]
            medians[gate] = np.median(inside.T.astype(np.float64, order="C"), axis=1)
    else:
        medians = streamed_quantiles(reader, members, counts, [0.5])[..., 0]
    return reuse.joined(known, earlier, {"medians": medians})


def streamed_quantiles(
    reader: Reader, members: Bools, counts: Ints, shares: Sequence[float]
) -> Floats:
    """Gates × markers × ``shares``, by radix selection; linear between two events, as in numpy."""
    places = np.outer(counts - 1, shares)
    ends = np.hstack([np.floor(places), np.ceil(places)]).astype(np.int64)
    shape = (len(reader.columns), *ends.shape)
    ranks = np.broadcast_to(ends, shape).copy()
    prefixes = np.zeros(shape, np.int64)
    for shift, bits in ((21, 11), (10, 11), (0, 10)):
        below = _histograms(reader, members, prefixes, shift, bits).cumsum(axis=-1)
        digits = (below <= ranks[..., None]).sum(axis=-1)
        passed = np.take_along_axis(below, np.maximum(digits - 1, 0)[..., None], -1)[..., 0]
        ranks -= np.where(digits > 0, passed, 0)
        prefixes = prefixes << bits | digits
    keys = np.where(counts[:, None] > 0, prefixes, _SIGN).astype(np.uint32)
    values = np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float32).astype(np.float64)
    low, high = np.split(values, 2, axis=-1)
    return np.where(counts[:, None] > 0, low + places % 1 * (high - low), np.nan).swapaxes(0, 1)


def _histograms(reader: Reader, members: Bools, prefixes: Ints, shift: int, bits: int) -> Ints:
    histograms = np.zeros((*prefixes.shape, 1 << bits), np.int64)
    starts = np.append(0, members.sum(axis=1).cumsum())
    gates = np.nonzero(members)[1].copy()
    for _, events, strata in reader.chunks(None):
        own = strata.astype(np.int32)
        work = [
            (events.view(np.uint32), m, own, starts, gates, prefixes[m], shift, bits, histograms[m])
            for m in range(len(histograms))
        ]
        thread_map(lambda arguments: _count(*arguments), work)
    return histograms


@kernel()
def _count(
    words: Ints,
    marker: int,
    strata: Ints,
    starts: Ints,
    gates: Ints,
    prefixes: Ints,
    shift: int,
    bits: int,
    histograms: Ints,
) -> None:
    for row in range(len(strata)):
        if strata[row] < 0:
            continue
        word = int(words[row, marker])
        key = word ^ (0xFFFFFFFF if word >> 31 else 0x80000000)  # sorts as the float does
        prefix, digit = key >> (shift + bits), (key >> shift) & ((1 << bits) - 1)
        for place in range(starts[strata[row]], starts[strata[row] + 1]):
            for rank in range(prefixes.shape[1]):
                if prefix == prefixes[gates[place], rank]:
                    histograms[gates[place], rank, digit] += 1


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
