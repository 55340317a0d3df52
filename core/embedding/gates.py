"""A cohort's embeddings, from the cache: of its gates, its populations and its whole samples."""

from functools import partial

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..cohort import Cohort, Reuse, Task
from ..store.cache import Result
from .backends import device_key
from .sample_pass import Embeddings, Features, array_name, run_embedding, sigma_grid

_STAGE = "Embedding"


def embed_samples(cohort: Cohort, samples: tuple[str, ...], sigma: float | None = None) -> None:
    """See to it that the samples' gates are embedded at ``sigma``, or over the grid."""
    tasks = {name: _task(cohort, name, _gate_groups(cohort, name), sigma) for name in samples}
    cohort.results.ensure(_STAGE, run_embedding, tasks)


def gate_embeddings(cohort: Cohort, sigma: float) -> Embeddings:
    """Every gate that holds events, of every sample."""

    def stack() -> Embeddings:
        embed_samples(cohort, cohort.gated, sigma)
        samples: list[str] = []
        gates: list[str] = []
        counts: list[int] = []
        means = [np.empty((0, cohort.settings.features), np.float32)]
        for sample in cohort.gated:
            filled = {gate: count for gate, count in cohort.gating.counts(sample).items() if count}
            rows = [cohort.index.columns[sample][gate] for gate in filled]
            means.append(_means(cohort, sample, _gate_groups(cohort, sample), sigma)[rows])
            samples += [sample] * len(filled)
            gates += filled
            counts += filled.values()
        stacked = np.concatenate(means)
        return Embeddings(tuple(samples), tuple(gates), np.array(counts, np.int64), stacked)

    return cohort.results.memory.get(("gate embeddings", cohort.pipeline.key, sigma), stack)


def gate_sweep(cohort: Cohort, sample: str, gates: list[str], sigma: float | None = None) -> Floats:
    """Bandwidths × ``gates`` × D for one sample: over the grid, or at ``sigma`` alone."""
    sigmas = sigma_grid(cohort) if sigma is None else (sigma,)
    result = _load(cohort, sample, _gate_groups(cohort, sample), sigma, sigmas)
    rows = [cohort.index.columns[sample][gate] for gate in gates]
    return np.stack([result[array_name(one)][rows] for one in sigmas])


def gate_quantiles(cohort: Cohort, sample: str, gates: list[str]) -> Floats:
    """``gates`` × markers × `QUANTILES` of one sample's scaled events, from the embedding pass."""
    task = _task(cohort, sample, _gate_groups(cohort, sample), None)
    result = cohort.results.load(_STAGE, run_embedding, sample, task, ("quantiles",))
    return result["quantiles"][[cohort.index.columns[sample][gate] for gate in gates]]


def sample_embedding(cohort: Cohort, sample: str, sigma: float) -> Floats:
    """The mean features of all of a sample's events."""
    return _means(cohort, sample, _gate_groups(cohort, sample), sigma)[-1].astype(np.float64)


def label_embeddings(cohort: Cohort, sample: str, sigma: float) -> tuple[Ints, Floats]:
    """Counts and mean features for the labels of `Populations`; zeros where there are none.

    They follow from the gates' embeddings, unless populations overlap in this sample.
    """
    counts = cohort.gating.label_counts(sample)
    labels, weights = cohort.results.memo(
        ("label weights", sample), lambda: _label_weights(cohort, sample)
    )
    if weights is None:
        return counts, _means(cohort, sample, labels, sigma).astype(np.float64)
    return counts, weights @ _means(cohort, sample, _gate_groups(cohort, sample), sigma)


def _label_weights(cohort: Cohort, sample: str) -> tuple[Bools, Floats | None]:
    """The strata of each label; and its mean in terms of the gates' means, if it can be put so."""
    counts, gates = cohort.gating.label_counts(sample), _gate_groups(cohort, sample)
    labels = cohort.gating.stratum_labels(sample) == np.arange(len(counts))[:, None]
    signs = np.rint(np.linalg.lstsq(gates.T.astype(float), labels.T.astype(float))[0].T)
    sizes = gates @ cohort.gating.summaries[sample].stratum_counts
    weights = signs * sizes / np.maximum(counts, 1)[:, None]
    # What is left of a large gate when nearly all is taken away would be rounding error.
    sound = np.array_equal(signs @ gates, labels) and np.abs(weights).sum(axis=1).max() <= 1000
    return labels, weights if sound else None


def device_report(cohort: Cohort) -> tuple[set[str], set[str]]:
    """The devices that computed the embeddings cached so far, and the notes on today's device."""
    devices, notes = set(), set()
    for sample in cohort.gated:
        entry = _task(cohort, sample, _gate_groups(cohort, sample), None).entry
        if result := cohort.results.memory.get((entry, ()), partial(entry.load, ())):
            devices.add(result["device"])
            notes.update(result["notes"].get(_notes_key(cohort), ()))
    return devices, notes


def _notes_key(cohort: Cohort) -> str:
    return cohort.results.memo("device", lambda: device_key(cohort.data.device))


def _gate_groups(cohort: Cohort, sample: str) -> Bools:
    """The strata of each gate, and lastly of the whole sample."""
    members = cohort.gating.summaries[sample].members
    return np.vstack([members.T, np.ones(len(members), np.bool_)])


def _task(cohort: Cohort, sample: str, groups: Bools, sigma: float | None) -> Task:
    sigmas = sigma_grid(cohort) if sigma is None or sigma in sigma_grid(cohort) else (float(sigma),)

    def plan() -> Task:
        features, device = Features.of(cohort), cohort.data.device
        cache, settings = cohort.results.cache, (features.features, features.seed, sigmas)
        key: object = (cohort.pipeline.sample_key(sample), groups, settings)
        entry, of_gates = cache.entry("embeddings", key), _gate_groups(cohort, sample)
        # The labels of overlapping populations have no fingerprints, and are never reused.
        if np.array_equal(groups, of_gates):
            fingerprints = (*cohort.gating.summaries[sample].fingerprints, "")
            key = (cohort.pipeline.events_key(sample), settings)
        else:
            fingerprints = tuple(map(str, range(len(groups))))
        reuse = Reuse(fingerprints, cache.entry("latest-embeddings", key))
        reader = cohort.pipeline.reader(sample)
        arguments = (reader, features, groups, sigmas, device, _notes_key(cohort), entry, reuse)
        return Task(entry, arguments, cohort.gating.summaries[sample].n_events)

    return cohort.results.memo(("embedding", sample, groups.tobytes(), sigmas), plan)


def _load(
    cohort: Cohort, sample: str, groups: Bools, sigma: float | None, wanted: tuple[float, ...]
) -> Result:
    task = _task(cohort, sample, groups, sigma)
    load = partial(cohort.results.load, _STAGE, run_embedding, sample, task)
    whole_bytes = (
        4 * len(cohort.gated) * len(groups) * len(sigma_grid(cohort)) * cohort.settings.features
    )
    if whole_bytes < cohort.results.memory.most_bytes / 4:
        return cohort.results.memory.get(task.entry, load)  # The slider then reads no file.
    return load(tuple(map(array_name, wanted)))


def _means(cohort: Cohort, sample: str, groups: Bools, sigma: float) -> Floats:
    return _load(cohort, sample, groups, sigma, (sigma,))[array_name(sigma)]
