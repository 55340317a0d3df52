"""The share of planted faults that the review flags, beside QUALIFIER's robust z.

    python benchmarks/bad_gates.py [--trials 100] [--seeds 3] [COHORT ...]

A trial spoils one gate of one sample, compares that sample with its references again, and scores
the cohort. To save time the other samples keep their comparisons, made before the fault. The
fault is *caught* when its evidence exceeds the 95th percentile of the untouched cohort's.
"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from bad_gates_faults import FAULTS, Fault, moved, planted
from cohorts import COHORTS, PublicCohort, in_memory, open_study

from gatescope.core.arrays import Floats
from gatescope.core.review.check import MOST_DRAWS, Finding, check_gates
from gatescope.core.review.comparison import Comparison
from gatescope.core.transfer.reference import reference_of
from gatescope.core.transfer.samples import GatedSample

WITH_SHAPES = ("tissues", "infants", "demo")
LARGE_CHANGE = 0.1
HARDEST = ("leak", "moved")
"""The other faults get a third of the trials."""


def share_and_medians(sample: GatedSample) -> Floats:
    """Gates × statistics of a whole sample: the share of its events, and each marker's median."""
    medians = [
        np.median(sample.events[rows], axis=0) if rows.any() else np.zeros(sample.events.shape[1])
        for rows in sample.membership
    ]
    return np.column_stack([sample.counts / len(sample.events), medians])


def robust_z(statistics: Sequence[Floats]) -> Floats:
    """QUALIFIER's score, samples × gates: the largest robust z of a gate's statistics."""
    gaps = np.abs(np.array(statistics) - np.median(statistics, axis=0))
    spread = 1.4826 * np.median(gaps, axis=0)
    return np.divide(gaps, spread, out=np.zeros_like(gaps), where=spread > 0).max(axis=2)


class Trials:
    """An untouched cohort, its thresholds at 5% false alarms, and faults tried against them."""

    def __init__(self, cohort: PublicCohort) -> None:
        self.cohort, self.names = cohort, cohort.ensemble.hierarchy.names
        self.statistics = [share_and_medians(sample) for sample in cohort.gated]
        self.comparisons: dict[tuple[str, int | None], Comparison] = {}
        kept = self.comparisons
        findings = check_gates(
            cohort.ensemble,
            cohort.markers,
            cohort.gated.__getitem__,
            keep=lambda key, make: kept.get(key[:2]) or kept.setdefault(key[:2], make()),
        )
        self.threshold = np.nanquantile([finding.evidence for finding in findings], 0.95)
        self.peer_threshold = np.quantile(robust_z(self.statistics), 0.95)
        flagged = sorted((one for one in findings if one.flagged), key=lambda one: -one.score)
        self.flagged = {(one.sample, one.gate) for one in flagged}
        print(f"{cohort.name}: {len(flagged)} of {len(findings)} untouched gates are flagged")
        for one in flagged:
            print(f"  {one.score:.1f} {cohort.samples[one.sample]} {self.names[one.gate]}")

    def judge(self, fault: Fault) -> tuple[Finding, bool]:
        """Our finding on a spoiled gate, and whether the robust z catches it."""
        ensemble, sample = self.cohort.ensemble, fault.applied_to(self.cohort.gated[fault.sample])
        references, name = list(ensemble.references), self.cohort.samples[fault.sample]
        # Under the same name it keeps its alignments, which do not depend on its gates.
        references[fault.sample] = reference_of(
            sample,
            ensemble.parameters,
            name=name,
            known=references[fault.sample].valid[len(self.names) : -2],
        )
        for draw in range(1, MOST_DRAWS):  # These are kept by name too, so the fault must stay out.
            ensemble.redrawn(draw, self.cohort.gated.__getitem__).references[fault.sample].sample()

        own: dict[Any, Comparison] = {}

        def keep(key: Any, make: Callable[[], Comparison]) -> Comparison:
            if key[0] == name:
                return own.get(key) or own.setdefault(key, make())
            return self.comparisons.get(key[:2]) or self.comparisons[key[0], 0]

        findings = check_gates(
            replace(ensemble, references=references),
            self.cohort.markers,
            lambda place: sample if place == fault.sample else self.cohort.gated[place],
            keep=keep,
        )
        statistics = list(self.statistics)
        statistics[fault.sample] = share_and_medians(sample)
        ours = next(f for f in findings if (f.sample, f.gate) == (fault.sample, fault.gate))
        return ours, bool(robust_z(statistics)[fault.sample, fault.gate] > self.peer_threshold)

    def run(self, kind: str, faults: Iterable[Fault]) -> None:
        """Print the shares flagged and caught, and the share of flags with the right reason."""
        rows = []
        for fault in faults:
            finding, by_peer = self.judge(fault)
            if fault.neighbour is not None:
                right = f"like {self.names[fault.neighbour]}:" in finding.reason.replace(",", ":")
            else:
                outside = kind == "spill" and "outside the usual" in finding.reason
                right = outside or finding.markers[0] in fault.markers
            caught, change = (
                finding.evidence > self.threshold,
                fault.change(self.cohort.gated[fault.sample]),
            )
            rows.append([finding.flagged, caught, by_peer, right & finding.flagged, change])
        table = np.array(rows).reshape(-1, 5)
        large = table[table[:, -1] > LARGE_CHANGE]
        for title, part in ((kind, table), ("  over 10% changed", large)):
            if len(part) and (part is table or len(part) < len(table)):
                shares = (*part[:, :3].mean(axis=0), part[:, 3].sum() / max(part[:, 0].sum(), 1))
                print(
                    f"{title:18}{len(part):4}" + "".join(f"{x:10.2f}" for x in shares), flush=True
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="*", default=[*COHORTS, "demo"])
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--faults", nargs="*", default=[*FAULTS, "moved"])
    options = parser.parse_args()
    for name in options.cohorts:
        with open_study(name) as study:
            seeds = [Trials(in_memory(name, study, seed=seed)) for seed in range(options.seeds)]
            bench, flags = seeds[0], [one.flagged for one in seeds]
            print(f"{len(set.intersection(*flags))} of {len(set.union(*flags))} flags always hold")
            print(f"{'':22}{'flagged':>10}{'caught':>10}{'robust z':>10}{'explained':>10}")
            for kind in options.faults:
                trials = options.trials if kind in HARDEST else options.trials // 3
                if kind != "moved":
                    bench.run(kind, islice(planted(bench.cohort, kind, 1), trials))
                elif name in WITH_SHAPES:
                    bench.run(kind, islice(moved(study, 1), trials))


if __name__ == "__main__":
    main()
