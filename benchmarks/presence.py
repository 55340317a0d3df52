"""The test for presence, on real populations that are thinned or removed.

Usage: ``python benchmarks/presence.py [--trials N] [COHORT...]``. The peer calls a population
present when the default quantifier gives it 20 events or more, the usual rule of thumb.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from cohorts import COHORTS, PublicCohort, load_cohort
from sklearn.neighbors import NearestNeighbors

from gatescope.core import Study
from gatescope.core.arrays import Floats, Ints
from gatescope.core.cytometry.names import UNGATED
from gatescope.core.presence.detection import PRESENT, Evidence, detect, gather_evidence
from gatescope.core.presence.tables import BLANKS
from gatescope.core.transfer.alignment import Target
from gatescope.core.transfer.model import Transfer

OTHER_EVENTS, PLANTED, SEED = 20_000, 50, 1
SHARES = {"removed": 0.0, "0.01%": 1e-4, "0.1%": 1e-3, "1%": 1e-2}
NEW_CLUSTER, NEW_SHIFT = 100, 0.5


def fitted(cohort: PublicCohort, sample: int, events: Floats) -> Transfer:
    ensemble = cohort.ensemble
    target = Target(str(hash(events.tobytes())), events, np.ones(len(events)), ensemble.parameters)
    return ensemble.fit(target, hidden={sample}, validate=False)


def evidence(cohort: PublicCohort, transfer: Transfer, events: Floats, labels: Ints) -> Evidence:
    return gather_evidence(
        transfer, cohort.population_gates, [(events, labels)], events, np.ones(len(events))
    )


def is_distinct(planted: Floats, others: Floats) -> bool:
    """Whether nine in ten of the planted events have mostly each other as nearest neighbours."""
    search = NearestNeighbors(algorithm="brute").fit(np.vstack([planted, others]))
    neighbours = search.kneighbors(planted, 11)[1][:, 1:]
    return bool(((neighbours < len(planted)).mean(axis=1) > 0.5).mean() >= 0.9)


def thinned(cohort: PublicCohort, trials: int) -> Iterator[dict[str, object]]:
    rng, references = np.random.default_rng(SEED), cohort.ensemble.references

    @cache
    def blank(sample: int) -> Evidence:
        events = cohort.events[sample]
        return evidence(cohort, fitted(cohort, sample, events), events, cohort.labels[sample])

    pairs = [
        (sample, population)
        for sample, labels in enumerate(cohort.labels)
        for population in range(len(cohort.population_gates))
        if PLANTED <= (labels == population).sum() < 0.7 * len(labels)
    ]
    for sample, population in rng.permutation(pairs)[:trials]:
        events, labels = cohort.events[sample], cohort.labels[sample]
        rest = rng.permutation(np.flatnonzero(labels != population))[:OTHER_EVENTS]
        own = rng.permutation(np.flatnonzero(labels == population))
        column = len(cohort.ensemble.hierarchy.names) + population
        others = [s for s in cohort.ensemble.held_out() if references[s].valid[column]]
        blanks = [blank(other) for other in [s for s in others if s != sample][:BLANKS]]
        sizes = {name: round(share * len(rest)) for name, share in SHARES.items()}
        distinct = is_distinct(events[own[:PLANTED]], events[rest])
        for level, size in {**sizes, "50 events": PLANTED}.items():
            if size > len(own):
                continue
            rows = np.concatenate([rest, own[:size]])
            transfer = fitted(cohort, sample, events[rows])
            found = detect(
                evidence(cohort, transfer, events[rows], labels[rows]), blanks, population
            )
            calls = {level: found.call == PRESENT}
            if level == "50 events" and distinct:
                calls["50, distinct"] = calls[level]
            if level == "removed":
                expected = transfer.probabilities(events[rows]).labels[:, population].sum()
                calls["removed, peer"] = expected >= 20
            yield from ({"level": name, "called": call} for name, call in calls.items())


def unexplained(cohort: PublicCohort, added: dict[int, Floats]) -> pd.DataFrame:
    """The product's answer on the cohort as event tables, with ungated events added to some."""
    with tempfile.TemporaryDirectory() as folder:
        for place, (events, labels) in enumerate(zip(cohort.events, cohort.labels, strict=True)):
            rows = np.random.default_rng(SEED).permutation(len(events))[:OTHER_EVENTS]
            extra = added.get(place, events[:0])
            table = pd.DataFrame(np.vstack([events[rows], extra]), columns=list(cohort.markers))
            names = [name.replace("/", " ") for name in cohort.populations]
            table["label"] = [*np.array(names)[labels[rows]], *[UNGATED] * len(extra)]
            table.to_parquet(Path(folder) / f"{place}.parquet")
        return Study.open(folder, transform="none").presence(unexplained=True)


def new_clusters(cohort: PublicCohort, trials: int) -> Iterator[dict[str, object]]:
    """In each of some samples, events of a population moved by half the range on two markers."""
    rng, added, moved = np.random.default_rng(SEED), {}, {}
    for sample in rng.permutation(len(cohort.samples))[:trials].tolist():
        largest = np.bincount(cohort.labels[sample])[: len(cohort.population_gates)].argmax()
        new = cohort.events[sample][cohort.labels[sample] == largest][:NEW_CLUSTER].copy()
        markers = rng.permutation(new.shape[1])[:2]
        new[:, markers] += NEW_SHIFT * np.where(new[:, markers].mean(axis=0) < 0.5, 1, -1)
        added[sample], moved[sample] = new, {cohort.markers[marker] for marker in markers}
    before, after = unexplained(cohort, {}), unexplained(cohort, added)
    for sample in range(len(cohort.samples)):
        yield {"level": "untouched: a cluster", "called": str(sample) in set(before["sample"])}
    for sample, own in moved.items():
        found = after.loc[after["sample"] == str(sample), "markers"]
        yield {"level": "new cluster named", "called": any(own & {*m.split(";")} for m in found)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="*", default=list(COHORTS))
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--clusters-only", action="store_true")
    options, table = parser.parse_args(), {}
    for name in options.cohorts:
        cohort = load_cohort(name)
        rows = [] if options.clusters_only else list(thinned(cohort, options.trials))
        rows += new_clusters(cohort, options.trials // 4)
        called = pd.DataFrame(rows).groupby("level")["called"]
        table[name] = called.sum().astype(str) + " of " + called.size().astype(str)
        print(name, table[name].to_dict(), flush=True)
    print(pd.DataFrame(table).T.to_string())


if __name__ == "__main__":
    main()
