"""The experiments of chapters 3 and 4 of Dussap's thesis (2024), beside its figures.

    python benchmarks/thesis_tables.py [--repetitions 50]
    GATESCOPE_DATA=... python benchmarks/thesis_tables.py --cytof

Each cell is the geometric mean of the absolute error × 100, with the thesis's figure in brackets.
A star marks the methods that a paired Wilcoxon test (p < 0.01) does not put behind the best.
Exits with status 1 if an RFFM figure departs from the thesis's, or a finding differs.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd
from cohorts import load_cohort
from scipy.stats import ortho_group
from thesis_tables_published import CLOSE, FAR, MARKERS, METRICS

from gatescope.core import quantify
from gatescope.core.arrays import Floats, Ints
from gatescope.core.quantify.estimator import Quantifier
from gatescope.core.quantify.protocols import MethodRank

EVENTS, RADIUS, TAU = 10_000, 2, 50
CONTAMINATION = (0.0, 0.2, 0.5, 0.7)
FINITE = {
    "BBSE": quantify.BBSE,
    "RFFM": quantify.RFFM,
    "FourierClassifier": quantify.FourierClassifier,
    "MeanDFM": quantify.MeanDFM,
}
CHAPTER_3 = ("CC", "BBSE", "RFFM", "Energy")
CHAPTER_4 = ("BBSE", "RFFM", "FourierClassifier", "M-RFFM", "M-FourierClassifier")
Errors = defaultdict[tuple[object, ...], list[float]]


class Gaussian:
    """A mean on a sphere, and a covariance with random axes and eigenvalues between 0 and 1."""

    def __init__(self, markers: int, radius: float, rng: np.random.Generator) -> None:
        direction = rng.normal(size=markers)
        self.mean, self.rng = radius * direction / np.linalg.norm(direction), rng
        self.root = np.sqrt(rng.random((markers, 1))) * ortho_group.rvs(markers, random_state=rng)

    def draw(self, count: int) -> Floats:
        return self.mean + self.rng.normal(size=(count, len(self.mean))) @ self.root


def mixture(parts: Sequence[Gaussian], counts: Ints) -> Floats:
    draws = [part.draw(count) for part, count in zip(parts, counts, strict=True)]
    return np.vstack(draws, dtype=np.float32)


def fit_all(events: Floats, labels: Ints, names: Sequence[str]) -> dict[str, Quantifier]:
    kinds = {"CC": quantify.ClassifyAndCount, "Energy": quantify.Energy, **FINITE}
    return {name: kinds[name]().fit(events, labels) for name in names if name in kinds}


def predict(
    models: Mapping[str, Quantifier], name: str, events: Floats, **variant: object
) -> Floats:
    """One fit serves every metric and both constraints, which matter only when predicting."""
    model = models[name.removeprefix("M-")]
    vars(model).update({"metric": "optimal" if name.startswith("M-") else "identity"} | variant)
    return model.predict(events)


def simulated_trial(
    markers: int, classes: int, seed: int
) -> Iterator[tuple[tuple[object, ...], float]]:
    """The errors of one repetition, each with the cell of a table that it belongs to."""
    rng = np.random.default_rng([markers, classes, seed])
    parts = [Gaussian(markers, RADIUS, rng) for _ in range(classes)]
    sizes = np.full(classes, EVENTS // classes)
    contaminated = dict.fromkeys(CHAPTER_3 + CHAPTER_4 if classes == 5 else ())
    names = [*contaminated | FINITE]
    models = fit_all(mixture(parts, sizes), np.repeat(np.arange(classes), sizes), names)
    shares = rng.dirichlet(np.full(classes, TAU / classes))
    counts = rng.multinomial(EVENTS, shares)
    clean = mixture(parts, counts)
    for name in FINITE:
        for metric in METRICS[name]:
            found = predict(models, name, clean, metric=metric, soft=False)
            yield (name, metric), 100 * quantify.absolute_error(found, counts / EVENTS)
    for distance, methods in ((1, CHAPTER_3), (10, contaminated)) if contaminated else ():
        noise = Gaussian(markers, distance * RADIUS, rng)
        for share in CONTAMINATION:
            drawn = (
                rng.multinomial(EVENTS, [*shares * (1 - share), share]) if share else [*counts, 0]
            )
            target = mixture([*parts, noise], np.array(drawn)) if share else clean
            for name in methods:
                found = predict(models, name, target, soft=True)
                error = quantify.absolute_error(found, np.array(drawn[:-1]) / EVENTS)
                yield (distance, share, markers, name), 100 * error


def departs(ours: float, theirs: float, *, metric: bool) -> bool:
    """Over 25% off. With a metric, γ is chosen otherwise than in the thesis, and may do better."""
    return ours > 1.25 * theirs or (ours < 0.75 * theirs and not metric)


def cell(standing: MethodRank, published: float | None = None) -> str:
    ours = f"{standing.geometric_mean:.2f}{'*' if standing.among_best else ' '}"
    return ours if published is None else f"{ours}({published:.2f})"


def contamination_table(
    title: str, errors: Errors, distance: int, names: Sequence[str]
) -> list[str]:
    """Print one table, and return how it departs from the thesis."""
    published, cells, departures = CLOSE if distance == 1 else FAR, defaultdict(dict), []
    for row, share in enumerate(CONTAMINATION):
        for column, markers in enumerate(MARKERS):
            found = quantify.compare_methods(
                {n: errors[distance, share, markers, n] for n in names}
            )
            for name, standing in found.items():
                theirs, ours = published[name][row][column], standing.geometric_mean
                cells[share, name][f"{markers} markers"] = cell(standing, theirs)
                where = f"{title}, {name}, ε = {share}, {markers} markers"
                if "RFFM" in name and departs(ours, theirs, metric=name != "RFFM"):
                    departures.append(f"{where}: {ours:.2f} against {theirs}")
                # A method that gives every contaminating cell to some class errs by ε/5.
                if distance == 10 and share and (ours < 0.5 * 100 * share / 5) != ("RFFM" in name):
                    departures.append(f"{where}: withstands far contamination otherwise")
    print(f"\n{title}\n{pd.DataFrame(cells).T.to_string()}")
    return departures


def metric_table(errors: Errors) -> list[str]:
    found = {
        name: quantify.compare_methods({metric: errors[name, metric] for metric in metrics})
        for name, metrics in METRICS.items()
    }
    cells = {
        name: {metric: cell(found[name][metric], theirs) for metric, theirs in metrics.items()}
        for name, metrics in METRICS.items()
    }
    print(f"\nTable 4.2\n{pd.DataFrame(cells).T.to_string()}")
    departures = [
        f"Table 4.2, RFFM, {metric}: {standing.geometric_mean:.2f}"
        for metric, standing in found["RFFM"].items()
        if departs(standing.geometric_mean, METRICS["RFFM"][metric], metric=metric != "identity")
    ]
    if found["RFFM"]["identity"].among_best:
        departures.append("Table 4.2: the Mahalanobis metric does not improve RFFM")
    return departures


def cytof_tables(repetitions: int) -> None:
    """Tables 3.3 and 4.5 on each sample's own halves, with the monocytes as contamination."""
    cohort, errors = load_cohort("cytof"), Errors(list)
    unknown, ungated = (cohort.populations.index(name) for name in ("Monocytes", "ungated"))
    names = ("CC", *CHAPTER_4)
    settings = [(share, tau) for share in (0.0, 0.1, 0.2, 0.3) for tau in (10, 500)]
    for seed, (events, labels) in enumerate(zip(cohort.events, cohort.labels, strict=True)):
        rng = np.random.default_rng(seed)
        known = np.flatnonzero((labels != unknown) & (labels != ungated))
        source, pool = np.array_split(rng.permutation(known), 2)
        models = fit_all(events[source], labels[source], names)
        for share, tau in settings * repetitions:
            size = round(len(pool) * (1 - share))
            rows = pool[quantify.dirichlet_shift(labels[pool], tau=tau, size=size, rng=rng)]
            noise = rng.choice(np.flatnonzero(labels == unknown), len(pool) - size)
            truth = (labels[rows, None] == np.unique(labels[known])).sum(axis=0) / len(pool)
            for name in names:
                found = predict(models, name, events[np.r_[rows, noise]], soft=True)
                errors[share, tau, name].append(100 * float(quantify.absolute_error(found, truth)))
    cells: dict[tuple[float, str], dict[str, str]] = defaultdict(dict)
    for share, tau in settings:
        standings = quantify.compare_methods({name: errors[share, tau, name] for name in names})
        for name, standing in standings.items():
            cells[share, name][f"τ = {tau}"] = cell(standing)
    print(f"The protocol of Tables 3.3 and 4.5 on cytof\n{pd.DataFrame(cells).T.to_string()}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, help="50, or 2 for each sample of cytof")
    parser.add_argument("--cytof", action="store_true", help="the real-data protocol")
    options = parser.parse_args()
    # Random Gaussians in two dimensions do overlap, and five means there are never independent.
    warnings.simplefilter("ignore", quantify.InseparableWarning)
    if options.cytof:
        cytof_tables(options.repetitions or 2)
        return 0
    errors = Errors(list)
    for seed, markers, classes in product(range(options.repetitions or 50), MARKERS, (2, 5)):
        for key, error in simulated_trial(markers, classes, seed):
            errors[key].append(error)
    departures = [
        *contamination_table("Table 3.1", errors, 1, CHAPTER_3),
        *contamination_table("Table 3.2", errors, 10, CHAPTER_3),
        *metric_table(errors),
        *contamination_table("Table 4.4", errors, 10, CHAPTER_4),
    ]
    print(
        "",
        *departures or ["RFFM is within 25%, M-RFFM no more than 25% worse; the findings agree."],
        sep="\n",
    )
    return int(bool(departures))


if __name__ == "__main__":
    sys.exit(main())
