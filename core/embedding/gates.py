"""A cohort's embeddings, from the cache: of its gates, its populations and its whole samples."""

from functools import partial

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..cohort import Cohort, Reuse, Work, cached, cached_pass
from ..store.cache import Entry, Result
from .backends import device_key
from .sample_pass import Embeddings, Features, array_name, run_embedding, sigma_grid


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
