"""The default method against its peers across patients: errors, and the coverage of intervals.

    python benchmarks/proportions.py [COHORT ...] [--peers NAME ...]

Errors are in percentage points. ``--resampled`` also draws each sample at other proportions.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from cohorts import PublicCohort, load_cohort
from proportions_peers import PEERS, Truth, folds, peer_estimates, targets
from proportions_simulated import KINDS, simulate

from gatescope.core.arrays import Bools, Floats, Ints
from gatescope.core.quantify.protocols import absolute_error, relative_error
from gatescope.core.sampling.landmarks import choose_landmarks
from gatescope.core.transfer.alignment import Target
from gatescope.core.transfer.estimate import Estimate, estimate_proportions

SPLITS = {
    "hipc": {"sample": 4, "donor": 3, "centre": 3},
    "cytof": {"sample": 2, "batch": 2},
    "gvhd": {"sample": 12},
    "activation": {"treatment": 4},
    "tissues": {"donor": 4},
    "infants": {"sample": 6},
    "signalling": {"sample": 4},
    **{name: {"batch" if kind.drift else "sample": 2} for name, kind in KINDS.items()},
    "marrows": {"sample": 4},
}
"""The columns that are hidden, and their folds. Peers that learn from all events take long."""


def auto(cohort: PublicCohort, sample: int, hidden: Ints, target: Truth) -> Estimate:
    """As a study does it: the sums over the sample's landmarks."""
    ensemble, landmarks = cohort.ensemble, choose_landmarks([target.events], target.events)
    key = f"{sample} {len(target.events)} {target.truth}"
    transfer = ensemble.fit(
        Target(key, landmarks.points, landmarks.weights, ensemble.parameters),
        hidden=hidden.tolist(),
        groups=ensemble.references[sample].groups,
    )
    chances = transfer.probabilities(landmarks.points)
    return estimate_proportions(transfer, chances, landmarks.weights, total=len(target.events))


def as_gated(estimates: Floats, drawn: Bools) -> Floats:
    """Where a sample lacks a population's gate, its manual figures count those cells as ungated."""
    found = estimates * drawn
    found[..., -1] += estimates @ ~drawn
    return found


def run_split(cohort: PublicCohort, column: str, options: argparse.Namespace) -> pd.DataFrame:
    """One row for each hidden sample and method."""
    rows, count, gates = [], len(cohort.populations), len(cohort.population_gates)
    resampled = options.resampled
    for hidden in folds(cohort, column, SPLITS[cohort.name][column]):
        theirs = {
            peer: peer_estimates(cohort, hidden, peer, resampled=resampled, cache=options.cache)
            for peer in options.peers
        }
        for position, sample in enumerate(hidden):
            natural, shifted = targets(cohort, sample)
            ours = [
                auto(cohort, sample, hidden, target)
                for target in (natural, shifted)[: 1 + resampled]
            ]
            estimates = {peer: found[position] for peer, found in theirs.items()}
            estimates["auto"] = np.array([found.proportions[:count] for found in ours])
            known = np.append(cohort.ensemble.references[sample].valid[-2 - gates : -2], True)
            estimates = {name: as_gated(found, known[:count]) for name, found in estimates.items()}
            rows += [
                {
                    "method": method,
                    "absolute": 100 * absolute_error(found[0], natural.truth),
                    "relative": relative_error(found[0], natural.truth, events=len(natural.events)),
                    "resampled": 100 * absolute_error(found[1], shifted.truth)
                    if resampled
                    else np.nan,
                }
                for method, found in estimates.items()
            ]
            known[-1] = known.all()
            low, high, truth = (
                values[:count][known[:count]]
                for values in (ours[0].low, ours[0].high, natural.truth)
            )
            rows[-1] |= {
                "coverage": np.mean((low <= truth) & (truth <= high)),
                "width": 100 * np.mean(high - low),
                "marked": float(ours[0].unlike or ours[0].unexplained > 0),
                "calibrated": float(ours[0].calibrated),
            }
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="*", default=list(SPLITS))
    parser.add_argument("--peers", nargs="*", default=list(PEERS)[:3], choices=list(PEERS))
    parser.add_argument("--cache", type=Path, help="keep the peers' estimates here between runs")
    parser.add_argument("--resampled", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.cache = options.cache or Path(scratch)
        for name in options.cohorts:
            cohort = simulate(name) if name in KINDS else load_cohort(name)
            for column in SPLITS[name]:
                rows = run_split(cohort, column, options)
                table = rows.groupby("method", sort=False).mean()
                print(f"\n{name}, hidden by {column}")
                print(table.to_string(float_format="%.3f", na_rep=""), flush=True)


if __name__ == "__main__":
    main()
