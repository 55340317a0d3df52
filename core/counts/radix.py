"""Exact medians of every gate and marker, in memory that does not grow with the sample.

A large sample is read three times. Each pass fixes eleven more bits of the two middle values.
"""

import numpy as np
from numba import njit

from ..arrays import Bools, Floats, Ints
from ..cohort import CHUNK_VALUES, Reader, Reuse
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
        medians = streamed_medians(reader, members, counts)
    return reuse.joined(known, earlier, {"medians": medians})


def streamed_medians(reader: Reader, members: Bools, counts: Ints) -> Floats:
    """Medians by radix selection."""
    shape = (len(reader.columns), len(counts), 2)
    ranks = np.broadcast_to(np.stack([(counts - 1) // 2, counts // 2], axis=1), shape).copy()
    prefixes = np.zeros(shape, np.int64)
    for shift, bits in ((21, 11), (10, 11), (0, 10)):
        below = _histograms(reader, members, prefixes, shift, bits).cumsum(axis=-1)
        digits = (below <= ranks[..., None]).sum(axis=-1)
        passed = np.take_along_axis(below, np.maximum(digits - 1, 0)[..., None], -1)[..., 0]
        ranks -= np.where(digits > 0, passed, 0)
        prefixes = prefixes << bits | digits
    keys = np.where(counts[:, None] > 0, prefixes, _SIGN).astype(np.uint32)
    middles = np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float32)
    return np.where(counts > 0, middles.astype(np.float64).mean(axis=-1), np.nan).T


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


@njit(cache=True, nogil=True)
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
            for middle in range(2):
                if prefix == prefixes[gates[place], middle]:
                    histograms[gates[place], middle, digit] += 1
