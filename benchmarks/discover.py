"""A cohort's populations against FlowSOM and k-means: F1, a planted population, and other seeds.

Usage: ``python benchmarks/discover.py --flowsom PYTHON [--keep FOLDER] [--only PART] [COHORT...]``.
PYTHON has the ``flowsom`` package. The peers' clusters are kept in FOLDER for the next run.
"""

import argparse
import hashlib
import itertools
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cohorts import COHORTS
from discover_cohorts import SIMULATED, Pooled, f1_scores, pooled
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from timing import print_table

from gatescope.core.arrays import Floats, Ints
from gatescope.core.discover.model import COHORT_LANDMARKS, fit, landmarks_a_sample
from gatescope.core.discover.pool import PILOT_EVENTS
from gatescope.core.sampling.landmarks import choose_landmarks
from gatescope.core.sampling.search import nearest_point

COUNT, SEEDS, EVENTS, MANY_EVENTS = 20, range(3), 100_000, 1_000_000
PLANTED_IN = ("hipc", "cytof", "gvhd", "activation", "tissues", "demo", "mass, 39 markers")
TRIALS, PLANTED_EVENTS, SHARE, SHIFT, FOUND = 4, 300_000, 0.001, 0.5, 0.5
NEIGHBOURS, DISTINCT = 5, 0.6

Row = list[object]


@dataclass(frozen=True)
class Peers:
    """``flowsom`` is a running ``discover_flowsom.py``, and ``folder`` keeps the answers."""

    flowsom: "subprocess.Popen[str]"
    folder: Path

    def som(self, events: Floats, seed: int) -> Ints:
        target = self._file("flowsom", events, seed)
        if not target.exists():
            np.save(source := self.folder / "events.npy", events)
            ask_flowsom(self.flowsom, source, target, seed=seed)
        return np.load(target).astype(int)

    def kmeans(self, events: Floats, seed: int) -> Ints:
        target = self._file("kmeans", events, seed)
        if not target.exists():
            np.save(target, KMeans(COUNT, random_state=seed).fit_predict(events).astype(np.int8))
        return np.load(target).astype(int)

    def _file(self, peer: str, events: Floats, seed: int) -> Path:
        return self.folder / f"{peer}-{hashlib.sha256(events.tobytes()).hexdigest()}-{seed}.npy"


def start_flowsom(python: str) -> "subprocess.Popen[str]":
    command = [python, str(Path(__file__).with_name("discover_flowsom.py"))]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask_flowsom(
    flowsom: "subprocess.Popen[str]", source: Path, target: Path, *, seed: int = 0, step: int = 1
) -> float:
    """Have it write the clusters, and return the seconds that this took."""
    assert flowsom.stdin and flowsom.stdout
    request = {"source": str(source), "target": str(target), "seed": seed, "step": step}
    print(json.dumps(request), file=flowsom.stdin, flush=True)
    return float(flowsom.stdout.readline())


def ours(cohort: Pooled, seed: int) -> tuple[Ints, Ints]:
    """Each event's population: of `COUNT`, and of as many as are suggested."""
    rng, landmarks = np.random.default_rng(seed), []
    samples = np.unique(cohort.samples)
    for events in (cohort.events[cohort.samples == sample] for sample in samples):
        pilot, count = rng.permutation(events)[:PILOT_EVENTS], landmarks_a_sample(len(samples))
        landmarks.append(choose_landmarks([events], pilot, count=count, seed=seed))
    tree = fit(landmarks)
    leaves = tree.assign(cohort.events)
    return tree.places(tree.cut(COUNT))[leaves], tree.places(tree.cut())[leaves]


def accuracy(names: Sequence[str], peers: Peers) -> None:
    def cells(scores: Floats) -> Row:
        lead = "{:+.3f} / {:+.3f}".format(*scores[0] - scores[1])
        return [*("{:.3f} / {:.3f}".format(*pair) for pair in scores[:3]), lead]

    def rows(kind: str, chosen: Sequence[str]) -> Iterator[Row]:
        every = []
        for name in chosen:
            cohort, scores, counts = pooled(name, EVENTS), [], []
            for seed in SEEDS:
                asked, suggested = ours(cohort, seed)
                others = peers.som(cohort.events, seed), peers.kmeans(cohort.events, seed)
                scores.append([f1_scores(cohort.labels, c) for c in (asked, *others, suggested)])
                counts.append(suggested.max() + 1)
            every.append(np.mean(scores, axis=0))
            own = "{:.3f} / {:.3f} ({:.0f})".format(*every[-1][3], np.mean(counts))
            yield [name, *cells(every[-1]), own]
        yield [f"Mean, {kind}", *cells(np.mean(every, axis=0)), ""]

    header = ["Cohort", "gatescope", "FlowSOM", "k-means", "Lead on FlowSOM", "Own count"]
    for kind, among in (("public", COHORTS), ("simulated", SIMULATED)):
        if chosen := [name for name in names if name in among]:
            print_table(header, rows(kind, chosen))


def plant(cohort: Pooled, rng: np.random.Generator) -> Pooled:
    """With label 1: in a third of the samples, some of a population's events, moved.

    The markers and the population are drawn again until most of the moved events' neighbours in
    their sample are each other, since no method can find events that land among others.
    """
    count, width = cohort.samples.max() + 1, cohort.events.shape[1]
    while True:
        own = cohort.labels == rng.choice(cohort.labels[cohort.labels >= 0])
        markers, shift = rng.permutation(width)[: rng.integers(2, 4)], np.zeros(width, "f4")
        shift[markers] = np.where(cohort.events[own][:, markers].mean(axis=0) < 0.5, SHIFT, -SHIFT)
        events, planted, alike = cohort.events.copy(), np.zeros(len(own), int), []
        for sample in rng.permutation(count)[: round(count / 3)]:
            rows = np.flatnonzero(cohort.samples == sample)
            moved = rng.permutation(rows[own[rows]])[: round(SHARE * len(rows))]
            events[moved], planted[moved] = events[moved] + shift, 1
            for row in moved:
                order = np.argpartition(nearest_point(events[rows], events[[row]])[1], NEIGHBOURS)
                alike.append((planted[rows[order[: NEIGHBOURS + 1]]].sum() - 1) / NEIGHBOURS)
        if alike and np.mean(alike) >= DISTINCT:
            return Pooled(events, cohort.samples, planted)


def finds(cohort: Pooled, clusters: Ints) -> tuple[bool, bool]:
    """Whether a cluster is the planted one; and whether another looks like it, being under 1% of
    the events, with nine tenths of its own in the samples that were planted in."""
    sizes, both = np.bincount(clusters).clip(min=1), np.bincount(clusters, cohort.labels)
    hosts = np.isin(cohort.samples, cohort.samples[cohort.labels == 1])
    alike = (sizes < 0.01 * len(clusters)) & (np.bincount(clusters, hosts) >= 0.9 * sizes)
    found = 2 * both / (sizes + both.sum()) >= FOUND
    return bool(found.any()), bool((alike & ~found & (2 * both < sizes)).any())


def planted(names: Sequence[str], peers: Peers) -> None:
    def rows() -> Iterator[Row]:
        total, chosen = np.zeros((4, 2), int), [name for name in names if name in PLANTED_IN]
        for name in chosen:
            whole, rng = pooled(name, PLANTED_EVENTS), np.random.default_rng(list(name.encode()))
            own = np.zeros_like(total)
            for cohort in (plant(whole, rng) for _ in range(TRIALS)):
                others = peers.som(cohort.events, 0), peers.kmeans(cohort.events, 0)
                own += [finds(cohort, one) for one in (*ours(cohort, 0)[::-1], *others)]
            total += own
            yield [name, TRIALS, *(f"{found} ({false})" for found, false in own)]
        yield ["All", TRIALS * len(chosen), *(f"{found} ({false})" for found, false in total)]

    print_table(["Cohort", "Trials", "Own count", f"{COUNT} asked", "FlowSOM", "k-means"], rows())


def seeds(names: Sequence[str], peers: Peers) -> None:
    def agreement(runs: Sequence[Ints]) -> str:
        scores = [adjusted_rand_score(*pair) for pair in itertools.combinations(runs, 2)]
        return f"{np.mean(scores):.2f} ({min(scores):.2f})"

    def rows() -> Iterator[Row]:
        for name in names:
            cohort, few = pooled(name, MANY_EVENTS), pooled(name, EVENTS).events
            if len(cohort.events) > COHORT_LANDMARKS / 2:
                asked, suggested = zip(*(ours(cohort, seed) for seed in SEEDS), strict=True)
                others = ([peer(few, seed) for seed in SEEDS] for peer in (peers.som, peers.kmeans))
                yield [
                    name,
                    f"{len(cohort.events):,}",
                    *map(agreement, (suggested, asked, *others)),
                ]

    print_table(["Cohort", "Events", "Own count", f"{COUNT} asked", "FlowSOM", "k-means"], rows())


PARTS: dict[str, Callable[[Sequence[str], Peers], None]] = {
    part.__name__: part for part in (accuracy, planted, seeds)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="*", default=[*COHORTS, *SIMULATED])
    parser.add_argument("--flowsom", required=True, metavar="PYTHON")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    parser.add_argument("--only", choices=PARTS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, start_flowsom(options.flowsom) as flowsom:
        (folder := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for part in [options.only] if options.only else PARTS:
            PARTS[part](options.cohorts, Peers(flowsom, folder))


if __name__ == "__main__":
    main()
