"""The second pass over a sample: its gates' embeddings, at every bandwidth."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..cohort import Cohort, Reader, Reuse, Space, cached
from ..store.cache import Result
from .backends import choose_backend
from .features import draw_directions
from .marginals import BINS, histogram_quantiles, marker_histograms
from .sweep import bandwidth_grid, sweep_sums

_STRATUM_VALUES = 1 << 22  # sums held at a time, however many strata the gates cut a sample into


@dataclass(frozen=True)
class Features:
    """What an embedding depends on, besides the events and the bandwidth."""

    space: Space
    features: int
    seed: int

    @property
    def directions(self) -> Floats:
        return draw_directions(len(self.space.scalings), self.features, self.seed)

    @classmethod
    def of(cls, cohort: Cohort) -> "Features":
        return cls(cohort.pipeline.space, cohort.settings.features, cohort.settings.seed)


@cached
def sigma_grid(cohort: Cohort) -> tuple[float, ...]:
    """The bandwidths at which every gate is embedded."""
    return tuple(bandwidth_grid(cohort.pipeline.space.typical_distance).tolist())


@dataclass(frozen=True)
class Embeddings:
    """Gates × D mean features at one bandwidth. Row ``i`` is ``gates[i]`` of ``samples[i]``."""

    samples: tuple[str, ...]
    gates: tuple[str, ...]
    counts: Ints
    means: Floats

    def select(self, keep: Bools) -> "Embeddings":
        rows = np.flatnonzero(keep)
        samples, gates = (tuple(names[r] for r in rows) for names in (self.samples, self.gates))
        return Embeddings(samples, gates, self.counts[rows], self.means[rows])

    def of_gate(self, gate: str) -> "Embeddings":
        return self.select(np.array([name == gate for name in self.gates], np.bool_))

    def of_sample(self, sample: str) -> "Embeddings":
        return self.select(np.array([name == sample for name in self.samples], np.bool_))


def array_name(sigma: float) -> str:
    """Each bandwidth is an array of its own, so that one loads without the others."""
    return f"sigma {float(sigma)!r}"


def run_embedding(
    reader: Reader,
    features: Features,
    groups: Bools,
    sigmas: tuple[float, ...],
    device: str,
    notes_key: str,
    reuse: Reuse,
) -> Result:
    """The mean features and the markers' quantiles of each group of strata.

    ``groups`` is groups × strata. The device's notes are saved under ``notes_key``.
    """
    backend, directions = choose_backend(device), features.directions
    known, earlier = reuse.earlier()
    groups, n_strata = groups[~known], groups.shape[1]
    wanted = np.append(groups.any(axis=0), False)
    sums = np.zeros((len(groups), len(sigmas) * features.features))
    histograms = np.zeros((len(groups), directions.shape[1], BINS))
    counts = np.zeros(n_strata, np.int64)
    step = max(_STRATUM_VALUES // sums.shape[1], 1)
    for _, events, strata in reader.chunks(features.space) if wanted.any() else ():
        counts += np.bincount(strata + 1, minlength=n_strata + 1)[1:]
        for first in range(0, n_strata, step):
            batch = groups[:, first : first + step]
            in_batch = wanted[strata] & (strata >= first) & (strata < first + step)
            own = np.where(in_batch, strata - first, -1)
            part = sweep_sums(events, own, batch.shape[1], directions, sigmas, backend)
            sums += batch.astype(float) @ part.reshape(len(part), -1)
            binned = marker_histograms(events, own, batch.shape[1]).astype(float)
            histograms += np.tensordot(batch.astype(float), binned, 1)
    sums /= np.maximum(groups @ counts, 1)[:, None]
    means = sums.reshape(len(groups), len(sigmas), features.features).astype(np.float32)
    arrays = {array_name(sigma): means[:, place] for place, sigma in enumerate(sigmas)}
    arrays["quantiles"] = histogram_quantiles(histograms)
    about = {"device": backend.description, "notes": {notes_key: backend.notes}}
    return reuse.joined(known, earlier, {**arrays, **about})
