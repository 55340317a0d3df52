"""The share of planted faults that the gate score catches, beside QUALIFIER's robust z.

    python benchmarks/bad_gates.py [--trials 100] [--seed 0] [hipc] [cytof]

A trial spoils one gate of one sample and scores the whole cohort again. The fault is caught when
that gate's score exceeds the 95th percentile of the scores of the untouched cohort.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from bad_gates_faults import FAULTS, neighbours, spoil
from cohorts import load_cohort

from gatescope.core.arrays import Floats, Ints
from gatescope.core.review.check import Finding, check_gates
from gatescope.core.review.hierarchy import Hierarchy
from gatescope.core.review.opinions import GatedCohort
from gatescope.core.review.portraits import portray
from gatescope.core.review.samples import GatedSample, thin


def share_and_medians(sample: GatedSample) -> Floats:
    """Gates x statistics of a whole sample: the share of its events, and each marker's median."""
    medians = [
        np.median(sample.events[rows], axis=0) if rows.any() else np.zeros(sample.events.shape[1])
        for rows in sample.membership
    ]
    return np.column_stack([sample.counts / len(sample.events), medians])


def robust_z(statistics: Sequence[Floats]) -> Floats:
    """QUALIFIER's score, samples x gates: the largest robust z of a gate's statistics."""
    gaps = np.abs(np.array(statistics) - np.median(statistics, axis=0))
    spread = 1.4826 * np.median(gaps, axis=0)
    return np.divide(gaps, spread, out=np.zeros_like(gaps), where=spread > 0).max(axis=2)


def with_sample(cohort: GatedCohort, position: int, sample: GatedSample) -> GatedCohort:
    """The cohort with one sample replaced, keeping the work in which that sample had no part."""
    thinned = thin(sample)
    portraits = list(cohort.portraits)
    portraits[position] = portray(thinned)
    return replace(
        cohort,
        portraits=portraits,
        events=lambda other: thinned if other == position else cohort.events(other),
        opinions={key: one for key, one in cohort.opinions.items() if position not in key[0]},
    )


def cohort_of(
    samples: Sequence[GatedSample], paths: Sequence[tuple[str, ...]], markers: Sequence[str]
) -> GatedCohort:
    """Whole samples, made ready for the check."""
    thinned = [thin(sample) for sample in samples]
    portraits = [portray(sample) for sample in thinned]
    return GatedCohort(portraits, thinned.__getitem__, Hierarchy.from_paths(paths), markers, {})


class Trials:
    """An untouched cohort, its thresholds at 5% false alarms, and faults tried against them."""

    def __init__(self, name: str, samples: Sequence[GatedSample], cohort: GatedCohort) -> None:
        self.name, self.cohort = name, cohort
        self.statistics = [share_and_medians(sample) for sample in samples]
        findings = check_gates(cohort)
        self.threshold = np.nanquantile([finding.score for finding in findings], 0.95)
        self.peer_threshold = np.quantile(robust_z(self.statistics), 0.95)
        flagged = sum(finding.flagged for finding in findings)
        print(f"{name}: {flagged} of {len(findings)} untouched gates are flagged")
        print(f"{'':16}{'gatescope':>10}{'robust z':>10}{'flagged':>10}{'explained':>10}")

    def judge(self, position: int, gate: int, sample: GatedSample) -> tuple[Finding, bool]:
        """Our finding on a spoiled gate, and whether the robust z catches it."""
        findings = check_gates(with_sample(self.cohort, position, sample))
        statistics = list(self.statistics)
        statistics[position] = share_and_medians(sample)
        ours = next(one for one in findings if (one.sample, one.gate) == (position, gate))
        return ours, bool(robust_z(statistics)[position, gate] > self.peer_threshold)

    def report(self, fault: str, results: Sequence[tuple[Finding, bool, bool]]) -> None:
        """Print the shares caught, the share flagged, and the share of flags rightly explained."""
        caught = np.mean([finding.score > self.threshold for finding, _, _ in results])
        peer = np.mean([by_peer for _, by_peer, _ in results])
        right = [explained for finding, _, explained in results if finding.flagged]
        shares = (caught, peer, len(right) / len(results), sum(right) / max(len(right), 1))
        print(f"{self.name:8}{fault:8}" + "".join(f"{share:10.2f}" for share in shares), flush=True)


def run_public(name: str, trials: int, seed: int) -> None:
    """Swap, leak and cut on a public cohort."""
    public = load_cohort(name)
    gates = [population for population in public.populations if population != "ungated"]

    def labelled(position: int, labels: Ints) -> GatedSample:
        membership = labels == np.arange(len(gates))[:, None]
        return GatedSample.from_membership(public.events[position], membership)

    samples = [labelled(position, labels) for position, labels in enumerate(public.labels)]
    bench = Trials(name, samples, cohort_of(samples, [(g,) for g in gates], public.markers))
    nearest = [
        neighbours(events, labels, len(gates))
        for events, labels in zip(public.events, public.labels, strict=True)
    ]
    random = np.random.default_rng(seed)
    for fault in FAULTS:
        results = []
        for _ in range(trials):
            position, gate, marker = random.integers(
                [len(samples), len(gates), len(public.markers)]
            ).tolist()
            neighbour = int(nearest[position][gate])
            labels = spoil(
                public.events[position],
                public.labels[position],
                fault,
                gate=gate,
                neighbour=neighbour,
                marker=marker,
            )
            finding, by_peer = bench.judge(position, gate, labelled(position, labels))
            if fault == "cut":
                explained = finding.reason.startswith("cut off") and finding.markers[0] == marker
            else:
                words = finding.reason.replace(",", ":")
                explained = f"looks like {gates[neighbour]}:" in words
            results.append((finding, by_peer, explained))
        bench.report(fault, results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="*", default=["hipc", "cytof"])
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.cohorts:
        run_public(name, options.trials, options.seed)


if __name__ == "__main__":
    main()
