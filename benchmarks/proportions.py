"""The default method against its peers across patients: errors, coverage of intervals, and time.

    GATESCOPE_DATA=... python benchmarks/proportions.py [--cache FOLDER]

Exits with status 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from cohorts import PublicCohort, load_cohort
from proportions_peers import PEERS, folds, kdey_tuning_seconds, peer_estimates, targets

from gatescope.core.quantify import RFFM, Auto, absolute_error, relative_error
from gatescope.core.quantify.atlas import Reference
from gatescope.core.quantify.council import Council

# The cohort, what is hidden, and the most that auto's error may be as a share of the best peer's.
SETTINGS = (
    ("hipc", "sample", 0.85),
    ("hipc", "donor", None),
    ("hipc", "centre", 0.85),
    ("cytof", "sample", 0.85),
    ("cytof", "batch", 1.0),
)


def groups_of(cohort: PublicCohort, sample: int) -> dict[str, str]:
    return cohort.sheet.iloc[sample].drop("replicate", errors="ignore").to_dict()


def council_of(cohort: PublicCohort) -> Council:
    references = [
        Reference(events, labels, groups=groups_of(cohort, sample))
        for sample, (events, labels) in enumerate(
            zip(cohort.events, cohort.pipeline.labels, strict=True)
        )
    ]
    count = len(cohort.populations)
    return Council(
        references, count, ungated=count - 1 if "ungated" in cohort.populations else None
    )


def run_setting(cohort: PublicCohort, council: Council, column: str, cache: Path) -> pd.DataFrame:
    """One row for each hidden sample and method."""
    rows = []
    for hidden in folds(cohort, column):
        peers = {peer: peer_estimates(cohort, hidden, peer, cache) for peer in PEERS}
        kept = np.setdiff1d(np.arange(len(cohort.samples)), hidden)
        rffm = RFFM(soft=False, sigma=0.25).fit(
            np.vstack([cohort.events[sample][::10] for sample in kept]),
            np.concatenate([cohort.pipeline.labels[sample][::10] for sample in kept]),
        )
        for position, sample in enumerate(hidden):
            natural, shifted = targets(cohort, sample)
            groups = groups_of(cohort, sample)
            auto = [
                council.estimate(target.events, groups=groups, hidden=hidden.tolist())
                for target in (natural, shifted)
            ]
            estimates = {peer: found[position] for peer, found in peers.items()} | {
                "RFFM": [rffm.predict(target.events) for target in (natural, shifted)],
                "auto, its matching alone": [found.ingredients[3:].mean(axis=0) for found in auto],
                "auto": [found.proportions for found in auto],
            }
            rows += [
                {
                    "method": method,
                    "absolute": 100 * absolute_error(plain, natural.truth),
                    "relative": relative_error(plain, natural.truth, events=len(natural.events)),
                    "resampled": 100 * absolute_error(moved, shifted.truth),
                }
                for method, (plain, moved) in estimates.items()
            ]
            rows[-1] |= {
                "coverage": np.mean(
                    (auto[0].low <= natural.truth) & (natural.truth <= auto[0].high)
                ),
                "width": 100 * np.mean(auto[0].high - auto[0].low),
                "marked": float(auto[0].unlike or auto[0].unexplained > 0),
                "calibrated": float(auto[0].calibrated),
            }
    return pd.DataFrame(rows)


def auto_seconds(cohort: PublicCohort) -> float:
    """Processor time to fit on all samples but the first, and to estimate that one."""
    events, labels = np.vstack(cohort.events[1:]), np.concatenate(cohort.pipeline.labels[1:])
    samples = np.repeat(cohort.samples[1:], [len(part) for part in cohort.pipeline.labels[1:]])
    start = time.process_time()
    Auto().fit(events, labels, samples=samples).estimate(cohort.events[0])
    return time.process_time() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="keep the peers' estimates here between runs")
    cohorts = {name: load_cohort(name) for name in ("hipc", "cytof")}
    councils = {name: council_of(cohort) for name, cohort in cohorts.items()}
    missed = []
    with tempfile.TemporaryDirectory() as scratch:
        cache = parser.parse_args().cache or Path(scratch)
        for name, column, limit in SETTINGS:
            rows = run_setting(cohorts[name], councils[name], column, cache)
            table = rows.groupby("method", sort=False).mean()
            ratio = table.loc["auto", "absolute"] / table.loc[list(PEERS), "absolute"].min()
            print(f"\n{name}, one {column} hidden: auto has {ratio:.2f}× the best peer's error")
            print(table.to_string(float_format="%.2f", na_rep=""))
            if limit and ratio > limit:
                missed.append(f"error on {name} with one {column} hidden")
            if name == "hipc" and not 0.85 <= table.loc["auto", "coverage"] <= 0.95:
                missed.append(f"coverage on {name} with one {column} hidden")
    ours, theirs = auto_seconds(cohorts["hipc"]), kdey_tuning_seconds(cohorts["hipc"], 0)
    print(f"\nauto takes {ours:.1f} s, {ours / theirs:.2f}× the {theirs:.1f} s of tuning KDEyML")
    if ours > theirs:
        missed.append("time")
    print(f"Missed: {'; '.join(missed)}" if missed else "Every target is met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
