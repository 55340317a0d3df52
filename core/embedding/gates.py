"""The second pass over a sample, which embeds its gates at every bandwidth, and its results."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..cohort import Cohort, Reader, Reuse, Space, Work, cached, cached_pass
from ..store.cache import Entry, Result
from .backends import bandwidth_grid, choose_backend, device_key, sweep_sums
from .features import draw_directions
from .marginals import BINS, histogram_quantiles, marker_histograms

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


def embed_samples(cohort: Cohort, samples: tuple[str, ...], sigma: float | None = None) -> None:
    """See to it that the samples' gates are embedded at ``sigma``, or over the grid."""
    _embedded.ensure(cohort, samples, _sigmas(cohort, sigma))


@cached(key=lambda cohort, sigma: (cohort.pipeline.key, sigma))
def gate_embeddings(cohort: Cohort, sigma: float) -> Embeddings:
    """Every gate that holds events, of every sample."""
    embed_samples(cohort, cohort.gated, sigma)
    samples: list[str] = []
    gates: list[str] = []
    counts: list[int] = []
    means = [np.empty((0, cohort.settings.features), np.float32)]
    for sample in cohort.gated:
        filled = {gate: count for gate, count in cohort.gating.counts(sample).items() if count}
        rows = [cohort.index.columns[sample][gate] for gate in filled]
        means.append(_means(cohort, sample, sigma)[rows])
        samples += [sample] * len(filled)
        gates += filled
        counts += filled.values()
    stacked = np.concatenate(means)
    return Embeddings(tuple(samples), tuple(gates), np.array(counts, np.int64), stacked)


def gate_sweep(cohort: Cohort, sample: str, gates: list[str], sigma: float | None = None) -> Floats:
    """Bandwidths × ``gates`` × D for one sample: over the grid, or at ``sigma`` alone."""
    sigmas = sigma_grid(cohort) if sigma is None else (sigma,)
    result = _load(cohort, sample, sigma, sigmas, of_labels=False)
    rows = [cohort.index.columns[sample][gate] for gate in gates]
    return np.stack([result[array_name(one)][rows] for one in sigmas])


def gate_quantiles(cohort: Cohort, sample: str, gates: list[str]) -> Floats:
    """``gates`` × markers × `QUANTILES` of one sample's scaled events, from the embedding pass."""
    result = _embedded.parts(["quantiles"], cohort, sample, sigma_grid(cohort))
    return result["quantiles"][[cohort.index.columns[sample][gate] for gate in gates]]


def sample_embedding(cohort: Cohort, sample: str, sigma: float) -> Floats:
    """The mean features of all of a sample's events."""
    return _means(cohort, sample, sigma)[-1].astype(np.float64)


@cached(key=lambda cohort, sample, sigma: (cohort.pipeline.key, sample, sigma))
def label_embeddings(cohort: Cohort, sample: str, sigma: float) -> tuple[Ints, Floats]:
    """Counts and mean features for the labels of `Populations`; zeros where there are none.

    They follow from the gates' embeddings, unless populations overlap in this sample.
    """
    counts, weights = cohort.gating.label_counts(sample), _label_weights(cohort, sample)
    if weights is None:
        return counts, _means(cohort, sample, sigma, of_labels=True).astype(np.float64)
    return counts, weights @ _means(cohort, sample, sigma)


@cached
def _label_weights(cohort: Cohort, sample: str) -> Floats | None:
    """Each label's mean in terms of the gates' means, if it can be put so."""
    counts, gates = cohort.gating.label_counts(sample), _gate_groups(cohort, sample)
    labels = _label_groups(cohort, sample)
    signs = np.rint(np.linalg.lstsq(gates.T.astype(float), labels.T.astype(float))[0].T)
    sizes = gates @ cohort.gating.summaries[sample].stratum_counts
    weights = signs * sizes / np.maximum(counts, 1)[:, None]
    # What is left of a large gate when nearly all is taken away would be rounding error.
    sound = np.array_equal(signs @ gates, labels) and np.abs(weights).sum(axis=1).max() <= 1000
    return weights if sound else None


def device_report(cohort: Cohort) -> tuple[set[str], set[str]]:
    """The devices that computed the embeddings cached so far, and the notes on today's device."""
    devices, notes = set(), set()
    for sample in cohort.gated:
        if result := _about(cohort, _embedded.entry(cohort, sample, sigma_grid(cohort))):
            devices.add(result["device"])
            notes.update(result["notes"].get(_notes_key(cohort), ()))
    return devices, notes


@cached(key=lambda _, entry: entry)
def _about(cohort: Cohort, entry: Entry) -> Result | None:
    return entry.load(("device", "notes"))


@cached
def _notes_key(cohort: Cohort) -> str:
    return device_key(cohort.data.device)


def _gate_groups(cohort: Cohort, sample: str) -> Bools:
    """The strata of each gate, and lastly of the whole sample."""
    members = cohort.gating.summaries[sample].members
    return np.vstack([members.T, np.ones(len(members), np.bool_)])


def _label_groups(cohort: Cohort, sample: str) -> Bools:
    n_labels = cohort.gating.populations.n_labels
    return cohort.gating.stratum_labels(sample) == np.arange(n_labels)[:, None]


def _sigmas(cohort: Cohort, sigma: float | None) -> tuple[float, ...]:
    """The bandwidths that are embedded in one pass with ``sigma``."""
    return sigma_grid(cohort) if sigma is None or sigma in sigma_grid(cohort) else (float(sigma),)


def _key(cohort: Cohort, sample: str, sigmas: tuple[float, ...], of_labels: bool) -> object:
    labels = _label_groups(cohort, sample) if of_labels else None
    settings = cohort.settings.features, cohort.settings.seed, sigmas
    return cohort.pipeline.sample_key(sample), labels, settings


@cached_pass(key=_key, stage="Embedding")
def _embedded(
    cohort: Cohort, sample: str, sigmas: tuple[float, ...], of_labels: bool = False
) -> Work[Result]:
    features, entry = Features.of(cohort), _embedded.entry(cohort, sample, sigmas, of_labels)
    if of_labels:  # The labels of overlapping populations have no fingerprints to be reused by.
        groups, key = _label_groups(cohort, sample), entry.path.name
        fingerprints = tuple(map(str, range(len(groups))))
    else:
        groups, key = _gate_groups(cohort, sample), cohort.pipeline.events_key(sample)
        fingerprints = (*cohort.gating.summaries[sample].fingerprints, "")
    latest = _embedded.latest(cohort.results, (key, features.features, features.seed, sigmas))
    reuse, device = Reuse(fingerprints, entry, latest), (cohort.data.device, _notes_key(cohort))
    reader = cohort.pipeline.reader(sample)
    return partial(run_embedding, reader, features, groups, sigmas, *device, reuse)


def _load(
    cohort: Cohort, sample: str, sigma: float | None, wanted: tuple[float, ...], of_labels: bool
) -> Result:
    asked = cohort, sample, _sigmas(cohort, sigma), of_labels
    rows = len(cohort.gated) * (len(cohort.index.columns[sample]) + 1) * len(sigma_grid(cohort))
    if 4 * rows * cohort.settings.features < cohort.results.memory.most_bytes / 4:
        return _embedded(*asked)  # The slider then reads no file.
    return _embedded.parts(list(map(array_name, wanted)), *asked)


def _means(cohort: Cohort, sample: str, sigma: float, *, of_labels: bool = False) -> Floats:
    return _load(cohort, sample, sigma, (sigma,), of_labels)[array_name(sigma)]
