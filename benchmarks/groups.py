"""Comparing groups: false findings and power, beside Wilcoxon tests and a negative binomial GLM.

    python benchmarks/groups.py [--null N] [--planted N] [COHORT ...]

Each trial parts a public cohort's samples into two random halves. Power is measured with each
method's threshold set where it makes any finding in 5% of the trials without a planted difference.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import groups_trials as trials
import numpy as np
from cohorts import cohort_folder
from timing import print_table

from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.compare.populations import bandwidths
from gatescope.core.discover import discovery, event_populations

TRANSFORMS = {"hipc": "none", "gvhd": "none", "batches": "auto", "cytof": "asinh:5"}
# Trials take turns between the two changes of a kind.
PLANTED = {
    "Thinned": (trials.thinned(0.5), trials.thinned(0.25)),
    "Shifted": (trials.shifted(1), trials.shifted(2)),
    "Reshaped": (trials.widened(1.5), trials.with_subset(0.15, 3)),
}
LEVEL = 0.05


def load(name: str) -> trials.Trials:
    """A cohort with its populations, or with shared clusters where it has no gates."""
    with tempfile.TemporaryDirectory() as store:
        request = Request(cohort_folder(name), Path(store), {"transform": TRANSFORMS[name]})
        cohort = Cohort.of(StudyFolder(request).snapshot())
        events = [cohort.pipeline.preview(sample).events for sample in cohort.samples]
        if cohort.gated:
            own = map(cohort.pipeline.labels, cohort.samples)
            labels = [np.where(one < len(cohort.populations), one, -1).astype(int) for one in own]
        else:
            found, preview = discovery(cohort, ""), cohort.pipeline.preview
            labels = [event_populations(cohort, found, s)[preview(s).rows] for s in cohort.samples]
        return trials.Trials.of(events, labels, bandwidths(cohort))


def least_q(tests: trials.Tests, kind: str, population: int, marker: int) -> float:
    """The best q-value of a right finding: on the share, on that marker, or on any marker."""

    def is_right(where: int, what: int | None) -> bool:
        named = {"Thinned": what is None, "Shifted": what == marker, "Reshaped": what is not None}
        return not kind or (where == population and named[kind])

    return min((q for where, what, q in tests if is_right(where, what)), default=1)


def measure(name: str, null: int, planted: int) -> list[list[str]]:
    cohort = load(name)
    found: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    plan = [("", None)] * null + [(k, PLANTED[k][n % 2]) for k in PLANTED for n in range(planted)]
    for seed, (kind, plant) in enumerate(plan, start=10_000):
        measures, second, population, marker = cohort.draw(plant, seed)
        answers = {
            "gatescope": trials.gatescope(measures, second),
            **trials.peers(measures, second),
        }
        for method, tests in answers.items():
            found[method][kind].append(least_q(tests, kind, population, marker))
    rows = []
    for method, q in found.items():
        threshold = np.quantile(q[""], LEVEL, method="higher")
        power = [
            f"{np.less(q[kind], threshold).mean():.0%} ({np.less(q[kind], LEVEL).mean():.0%})"
            for kind in PLANTED
        ]
        rows.append([f"`{name}`", method, f"{np.less(q[''], LEVEL).mean():.1%}", *power])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="*", default=list(TRANSFORMS))
    parser.add_argument("--null", type=int, default=400, help="trials without a difference")
    parser.add_argument("--planted", type=int, default=100, help="trials of each kind")
    given = parser.parse_args()
    print("Power at 5% false findings, and in brackets at q < 0.05.\n")
    rows = (row for name in given.cohorts for row in measure(name, given.null, given.planted))
    print_table(["Cohort", "Method", "Any false finding", *PLANTED], rows)


if __name__ == "__main__":
    main()
