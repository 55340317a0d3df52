"""Processor time of the gate check and the search for shifts on a large synthetic cohort.

    python benchmarks/bad_gates_size.py [--samples 500] [--gates 20] [--markers 12]

The peer is the robust z of shares and medians, on the same events.
"""

import argparse
import time

import numpy as np
from bad_gates import robust_z, share_and_medians

from gatescope.core.review.check import check_gates
from gatescope.core.review.hierarchy import Hierarchy
from gatescope.core.review.opinions import GatedCohort
from gatescope.core.review.portraits import portray
from gatescope.core.review.samples import GatedSample, thin
from gatescope.core.review.shifts import find_shifts

EVENTS = 50_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("samples", 500), ("gates", 20), ("markers", 12)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    random = np.random.default_rng(0)
    centres = random.choice([0.2, 0.7], (options.gates, options.markers))
    seconds = dict.fromkeys(["robust z", "portraits", "scores", "shifts"], 0.0)
    thinned, portraits, statistics = [], [], []
    for position in range(options.samples):
        own = (
            centres
            + random.normal(0, 0.02, centres.shape)
            + random.normal(0, 0.02, centres[0].shape)
        )
        own[:, 0] += 0.2 * (position % 5 == 0)
        labels = random.choice(options.gates, EVENTS, p=random.dirichlet([3] * options.gates))
        events = (own[labels] + random.normal(0, 0.07, (EVENTS, options.markers))).astype("f4")
        sample = GatedSample.from_membership(events, labels == np.arange(options.gates)[:, None])
        start = time.process_time()
        statistics.append(share_and_medians(sample))
        middle = time.process_time()
        thinned.append(thin(sample))
        portraits.append(portray(thinned[-1]))
        seconds["robust z"] += middle - start
        seconds["portraits"] += time.process_time() - middle

    hierarchy = Hierarchy.from_paths([(f"gate {gate}",) for gate in range(options.gates)])
    markers = [f"marker {marker}" for marker in range(options.markers)]
    start = time.process_time()
    findings = check_gates(GatedCohort(portraits, thinned.__getitem__, hierarchy, markers, {}))
    middle = time.process_time()
    shifts = find_shifts(np.array([one.quantiles for one in portraits]), {})
    seconds["scores"], seconds["shifts"] = middle - start, time.process_time() - middle

    for step, taken in seconds.items():
        print(f"{step:10}{taken:7.1f} s {taken / seconds['robust z']:6.1f} x")
    flagged, by_peer = sum(one.flagged for one in findings), (robust_z(statistics) > 3.5).sum()
    print(
        f"of {len(findings)} sound gates, {flagged} are flagged; a robust z of 3.5 flags {by_peer}"
    )
    print("shifts:", [(int(shift.members.sum()), shift.markers) for shift in shifts])


if __name__ == "__main__":
    main()
