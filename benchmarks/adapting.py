"""Adapted gates against manual ones, beside copying and a flowLearn-style baseline.

GATESCOPE_DATA=... python benchmarks/adapting.py [accuracy confidence labels coverage speed]
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import adapting_peers as peers
import numpy as np
import pandas as pd
from adapting_cohorts import f1, gate_errors, open_cohort
from timing import hardware, print_table

from gatescope.core import write_demo
from gatescope.core.adapt.confidence import log_risk, tolerance
from gatescope.core.adapt.hierarchy import Adaptation
from gatescope.core.adapt.labels import learning_table, learnt_references
from gatescope.core.adapt.proposals import calibration, propose_gates
from gatescope.core.adapt.references import Reference, medoids, sample_distances
from gatescope.core.adapt.templates import Sources
from gatescope.core.cohort import cached
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.editing.trial import preview_members

Trials = list[tuple[str, list[str]]]
Method = Callable[[Cohort, str, Sequence[Reference]], peers.Gates]
METHODS: dict[str, Method] = {
    "Median gate": peers.median_gate,
    "Median of the nearest three": peers.nearest_median,
    "Copy the nearest": peers.nearest_copy,
    "flowLearn-style": peers.flowlearn,
    "gatescope": peers.adapted,
}
DRAWS = 3
"""Sets of three random references for each sample."""


def protocols(stores: Path) -> Iterator[tuple[str, Cohort, Trials]]:
    """Each hidden sample with its references."""

    def apart(cohort: Cohort, group: Callable[[str], str]) -> Trials:
        return [(s, [r for r in cohort.samples if group(r) != group(s)]) for s in cohort.samples]

    hipc, rng = open_cohort("hipc", stores), np.random.default_rng(1)
    three = [
        (s, rng.choice(rest, 3, replace=False).tolist()) for s, rest in apart(hipc, str) * DRAWS
    ]
    yield "hipc, three at random", hipc, three
    yield "hipc, all other samples", hipc, apart(hipc, str)
    yield "hipc, the other centres", hipc, apart(hipc, hipc.sheet["centre"].get)
    tissues = open_cohort("tissues", stores)
    yield "tissues, the other donors", tissues, apart(tissues, tissues.sheet["donor"].get)
    infants = open_cohort("infants", stores)
    yield "infants, the other donors", infants, apart(infants, lambda name: name.split("_")[5])
    yield "infants, all other samples", infants, apart(infants, str)


@cached
def reference_of(cohort: Cohort, name: str) -> Reference:
    return Reference(name, cohort, name)


def references_of(cohort: Cohort, names: Sequence[str]) -> list[Reference]:
    return [reference_of(cohort, n) for n in names]


def scores(cohort: Cohort, trials: Trials, methods: Sequence[Method]) -> list[str]:
    """Each method's mean F1 and error, over the gates that all of them propose."""
    found: list[list[tuple[float, float]]] = [[] for _ in methods]
    for sample, names in trials:
        own = [
            gate_errors(cohort, sample, m(cohort, sample, references_of(cohort, names)))
            for m in methods
        ]
        common = sorted(set(own[0]).intersection(*own))
        for errors, one in zip(found, own, strict=True):
            errors += [one[gate] for gate in common]
    return ["{:.3f} / {:.2f}".format(*np.nanmean(errors, axis=0)) for errors in found]


def accuracy(stores: Path) -> None:
    rows = (
        [name, *scores(c, trials, list(METHODS.values()))] for name, c, trials in protocols(stores)
    )
    print_table(["References", *METHODS], rows)


def confidence(stores: Path) -> None:
    """The error that goes when the least sure fifth of the gates is put right, and calibration."""

    def row(name: str, cohort: Cohort, trials: Trials) -> list[object]:
        gates = []
        for sample, names in trials[: len(cohort.samples)]:
            curve = calibration(cohort, Sources(tuple(names)))
            work = Adaptation.of(cohort, sample, references_of(cohort, names))
            placed = work.gates()
            errors = gate_errors(cohort, sample, {n: gate.members for n, gate in placed.items()})
            for gate, (_, error) in errors.items():
                parent = work.plan[gate].parent
                above = placed[parent].members.sum() if parent else len(placed[gate].members)
                share = placed[gate].members.sum() / max(above, 1)
                sure = curve.confidence(log_risk(placed[gate].misplaced, share), work.distance)
                gates.append((sure, error, error <= 100 * tolerance(share)))
        sure, errors, close = np.array(sorted(gates)).T
        fifth = len(errors) // 5
        shares = errors[:fifth].sum() / errors.sum(), np.sort(errors)[-fifth:].sum() / errors.sum()
        thirds = (np.array_split(part, 3) for part in (sure, close))
        pairs = (f"{a.mean():.2f} / {b.mean():.2f}" for a, b in zip(*thirds, strict=True))
        overall = f"{sure.mean():.2f} / {close.mean():.2f}"
        return [name, *(f"{share:.0%}" for share in shares), overall, *pairs]

    header = ["References", "Error removed", "At best", "All", "Least sure", "Middle", "Surest"]
    print_table(header, (row(*protocol) for protocol in protocols(stores)))


def labels(stores: Path) -> None:
    """Gates learnt from labels: on three references, on the others, and the dose response."""
    rows, doses = [], []
    for name in ("hipc labels", "cytof", "activation"):
        cohort = open_cohort(name, stores)
        chosen = [cohort.samples[at] for at in medoids(sample_distances(cohort, cohort.samples), 3)]
        if name == "activation":
            chosen = [s for s in cohort.samples if float(cohort.sheet.at[s, "ova"]) == 0]
        table, references, found = (
            learning_table(cohort, chosen),
            learnt_references(cohort, tuple(chosen)),
            [],
        )
        gates = dict(zip(table["label"], table["gate"], strict=True))
        for sample in (s for s in cohort.samples if s not in chosen):
            placed, counts = peers.adapted(cohort, sample, references), cohort.gating.counts(sample)
            true = {label: preview_members(cohort, sample, label) for label in counts}
            found += [f1(placed[gates[label]], true[label]) for label in true if label in gates]
            for cells in ("CD4 T Cells", "CD8 T Cells") if name == "activation" else ():
                ours = [placed[gates[label]].sum() for label in (f"CD69+ {cells}", cells)]
                theirs = [counts.get(label, 0) for label in (f"CD69+ {cells}", cells)]
                percents = (100 * pair[0] / sum(pair) for pair in (theirs, ours))
                doses.append((cells, float(cohort.sheet.at[sample, "ova"]), *percents))
        rows.append([name, len(chosen), f"{table['f1'].mean():.3f}", f"{np.mean(found):.3f}"])
    print_table(["Cohort", "References", "F1 on them", "F1 on the others"], rows)
    response = pd.DataFrame(doses, columns=["Cells", "Dose", "Manual", "Adapted"])
    means = response.groupby(["Cells", "Dose"]).mean().round(2).reset_index()
    print_table(list(means), means.itertuples(index=False))


def coverage(stores: Path) -> None:
    """Three references that were suggested, and three at random, for all the other samples."""

    def row(name: str) -> list[str]:
        cohort, rng = open_cohort(name, stores), np.random.default_rng(1)
        picks = [medoids(sample_distances(cohort, cohort.samples), 3)]
        picks += [rng.choice(len(cohort.samples), 3, replace=False).tolist() for _ in range(4)]
        sets = [[cohort.samples[at] for at in pick] for pick in picks]
        trials = [[(s, names) for s in cohort.samples if s not in names] for names in sets]
        random = [trial for own in trials[1:] for trial in own]
        return [name, *(scores(cohort, own, [peers.adapted])[0] for own in (trials[0], random))]

    print_table(["Cohort", "Suggested", "At random"], map(row, ("hipc", "tissues")))


def speed(stores: Path) -> None:
    """Processor time for a further sample of the simulated demo, beside counting its gates."""

    def seconds(work: Callable[[], object]) -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    folder = write_demo(stores / "demo", samples=5, events=1_000_000, gated=3)
    cohort = Cohort.of(StudyFolder(Request(folder)).snapshot())
    first, *others = (name for name in cohort.samples if name not in cohort.references)
    cohort.pipeline.keep_scaling()
    once = seconds(lambda: propose_gates(cohort, first))
    adapting = np.median([seconds(lambda s=s: propose_gates(cohort, s)) for s in others])
    passes = [cohort.gating.first_pass(name) for name in cohort.references]
    counting = np.median([seconds(lambda one=one: one.job.run()) for one in passes])
    row = [f"{value:.3f} s" for value in (counting, adapting, once)]
    header = ["Counting", "Adapting, counts included", "The first, with calibration", "Ratio"]
    print_table(header, [[*row, f"{adapting / counting:.2f}"]])


if __name__ == "__main__":
    print(hardware())
    parts = {part.__name__: part for part in (accuracy, confidence, labels, coverage, speed)}
    with tempfile.TemporaryDirectory() as place:
        for asked in sys.argv[1:] or parts:
            parts[asked](Path(place))
