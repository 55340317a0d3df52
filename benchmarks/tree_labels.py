"""Labelling the tree and estimating its nodes' proportions, with each sample hidden in turn.

    python benchmarks/tree_labels.py [COHORT ...] [OPTION ...]

``--flowsom`` names an interpreter that has the ``flowsom`` package. ``--hold-out`` hides a whole
centre or batch at a time. F1 is a mean over samples and gated populations; errors are in points.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from cohorts import COHORTS, PublicCohort, load_cohort

from gatescope.core.arrays import Floats, Ints
from gatescope.core.embedding.backends import stratum_sums
from gatescope.core.embedding.features import draw_directions
from gatescope.core.sampling.dendrogram import Dendrogram
from gatescope.core.sampling.landmarks import choose_landmarks
from gatescope.core.transfer.alignment import Target
from gatescope.core.transfer.model import Transfer
from gatescope.core.tree import matching
from gatescope.core.tree.density_tree import DensityTree, grow_tree
from gatescope.core.tree.matching import RECOVERED_F1, agreement, count_by_leaf, node_agreement
from gatescope.core.tree.proposals import (
    CONFIDENT,
    Labelling,
    label_tree,
    likeliest,
    refiner,
    select_nodes,
)

SIGMA = 0.25
GROUPS = {"hipc": "centre", "cytof": "batch", "activation": "treatment", "tissues": "donor"}


def f1(predicted: Ints, labels: Ints, count: int) -> Floats:
    table = count_by_leaf(predicted + 1, labels, count + 1, count)[1:]
    chosen = np.bincount(predicted + 1, minlength=count + 1)[1:]
    return agreement(np.diag(table), chosen, np.bincount(labels + 1, minlength=count + 1)[1:]).f1


def paint(hierarchy: Dendrogram, nodes: list[tuple[int, ...]]) -> Ints:
    labels = np.full(hierarchy.n_leaves, -1)
    for population, own in enumerate(nodes):
        labels[hierarchy.leaves_of(own)] = population
    return labels


def propose(
    cohort: PublicCohort, sample: int, events: Floats, hidden: Ints
) -> tuple[DensityTree, Ints, Transfer, Labelling]:
    ensemble, landmarks = cohort.ensemble, choose_landmarks([events], events)
    tree = grow_tree(landmarks)
    leaves = tree.assign(events)
    transfer = ensemble.fit(
        Target(f"{sample} {len(events)}", landmarks.points, landmarks.weights, ensemble.parameters),
        hidden=hidden.tolist(),
        groups=ensemble.references[sample].groups,
    )
    votes = transfer.probabilities(landmarks.points)
    sizes = np.bincount(leaves, minlength=tree.hierarchy.n_leaves)
    labelling = label_tree(tree, sizes, votes.labels, votes.familiar, transfer.least_shares)
    return tree, leaves, transfer, labelling


def flowsom_clusters(cohort: PublicCohort, python: str) -> list[Ints]:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "events.npz"), Path(folder, "clusters.npz")
        np.savez(source, *cohort.events)
        script = Path(__file__).with_name("tree_flowsom.py")
        subprocess.run([python, script, source, target], check=True)
        with np.load(target) as clusters:
            return [clusters[f"arr_{sample}"] for sample in range(len(cohort.samples))]


def flowsom_scores(clusters: Ints, chances: Floats, labels: Ints) -> dict[str, float]:
    """FlowSOM's clusters get the same votes as the tree, by majority and by the best F1."""
    scores = {}
    for name, own in zip(("20 metaclusters", "100 cells"), clusters, strict=True):
        sizes = np.bincount(own)
        expected = np.column_stack([np.bincount(own, column) for column in chances.T])
        merges = np.arange(len(sizes) - 1)
        chain = Dendrogram(
            np.column_stack([np.where(merges, merges + len(sizes) - 1, 0), merges + 1]),
            0.0 * merges,
        )
        rules = {
            "majority": likeliest(expected / sizes.clip(1)[:, None]),
            "best expected F1": paint(chain, select_nodes(chain, expected, sizes, node_cost=0)),
        }
        for rule, painted in rules.items():
            scores[f"F1: FlowSOM, {name}, {rule}"] = f1(painted[own], labels, len(chances.T)).mean()
    return scores


def thesis_scores(
    hierarchy: Dendrogram, sums: Floats, sizes: Ints, counts: Ints, gates: dict[str, Floats]
) -> tuple[dict[str, float], dict[str, Floats]]:
    nodes = matching.node_embeddings(hierarchy, sums, sizes)
    scores = node_agreement(hierarchy.sum_up(counts), hierarchy.sum_up(sizes)).f1
    chosen = {
        "best single node, with hindsight": scores.argmax(axis=0),
        "thesis, hybrid with own gates": matching.hybrid_nodes(nodes, gates["own"], scores),
        "thesis, nearest to own gates": matching.nearest_nodes(nodes, gates["own"]),
        "thesis, nearest to the others' mean": matching.nearest_nodes(nodes, gates["others"]),
    }
    return (
        {
            f"F1: {name}": np.diag(scores[picks])[counts.any(axis=0)].mean()
            for name, picks in chosen.items()
        },
        {
            f"soft RFFM, {name}": matching.matched_proportions(nodes, means, soft=True)
            for name, means in gates.items()
        },
    )


def run(
    cohort: PublicCohort, *, flowsom: str | None, hold_out: bool, thesis: bool, absence: bool
) -> pd.Series:
    count = len(set(cohort.populations) - {"ungated"})
    every = [np.where(labels == count, -1, labels) for labels in cohort.labels]
    pairs = list(zip(cohort.events, every, strict=True))
    directions = draw_directions(len(cohort.markers))
    gate_sizes = np.array([np.bincount(y + 1, minlength=count + 1)[1:] for y in every])
    present = gate_sizes > 0
    if thesis:
        means = np.array([stratum_sums(x, y, count, directions, SIGMA) for x, y in pairs])
        means /= gate_sizes.clip(min=1)[..., None]
    column = GROUPS.get(cohort.name) if hold_out else None
    groups = np.array(cohort.sheet[column] if column else cohort.samples)
    clusters = flowsom_clusters(cohort, flowsom) if flowsom else None

    rows, judged = [], []
    for sample, (events, labels) in enumerate(pairs):
        others = np.flatnonzero(groups != groups[sample])
        hidden = np.flatnonzero(groups == groups[sample])
        tree, leaves, transfer, labelling = propose(cohort, sample, events, hidden)
        hierarchy, proposals = tree.hierarchy, labelling.proposals
        sizes = np.bincount(leaves, minlength=hierarchy.n_leaves)
        counts = count_by_leaf(leaves, labels, hierarchy.n_leaves, count)
        row, estimates = {}, {}
        if thesis:
            sums = stratum_sums(events, leaves, hierarchy.n_leaves, directions, SIGMA)
            usual = means[others].sum(axis=0) / present[others].sum(axis=0).clip(min=1)[:, None]
            gates = {"own": means[sample], "others": usual}
            row, estimates = thesis_scores(hierarchy, sums, sizes, counts, gates)
        if clusters:
            row |= flowsom_scores(
                clusters[sample], transfer.probabilities(events).labels[:, :count], labels
            )

        whole = f1(paint(hierarchy, [p.nodes for p in proposals])[leaves], labels, count)
        found = np.array([p.found for p in proposals])
        row["F1: gatescope, whole nodes"] = whole[present[sample]].mean()
        refined = f1(refiner(tree, transfer.labeller).labels(events), labels, count)
        row["F1: gatescope, refined"] = (refined * found)[present[sample]].mean()
        row["nodes a population, median"] = float(np.median([len(p.nodes) for p in proposals]))
        row["present, but not found"] = 1 - found[present[sample]].mean()
        judged += [(p.confidence, score) for p, score in zip(proposals, whole, strict=True)]

        node_sizes = hierarchy.sum_up(sizes)
        observed = hierarchy.sum_up(counts) / node_sizes[:, None]
        best = node_agreement(hierarchy.sum_up(counts), node_sizes).f1.argmax(axis=0)
        sums = hierarchy.sum_up(labelling.sums)
        estimates["gatescope"] = sums[:, :count] / sums.sum(axis=1, keepdims=True)
        for name, estimate in estimates.items():
            error = 100 * np.abs(estimate - observed)
            row[f"error, nodes of 100 or more: {name}"] = error[node_sizes >= 100].mean()
            row[f"error, best node's own population: {name}"] = np.diag(error[best])[
                present[sample]
            ].mean()

        if absence:
            removed = sample % count
            without = propose(cohort, sample, events[labels != removed], hidden)[3].proposals[
                removed
            ]
            row["removed, and not found"] = float(not without.found)
            row["removed, but confident"] = float(without.confidence >= CONFIDENT)
        rows.append(row)

    result = pd.DataFrame(rows).mean()
    confidence, scores = np.array(judged).T
    result["confidence: mean gap to F1"] = np.abs(confidence - scores).mean()
    result["confident: share of proposals"] = (confidence >= CONFIDENT).mean()
    result["confident: mean F1"] = scores[confidence >= CONFIDENT].mean()
    result["confident: share not recovered"] = (
        scores[confidence >= CONFIDENT] < RECOVERED_F1
    ).mean()
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="*", default=list(COHORTS))
    parser.add_argument("--flowsom", metavar="PYTHON")
    parser.add_argument("--hold-out", action="store_true")
    parser.add_argument("--thesis", action="store_true", help="also score the thesis's rules")
    parser.add_argument("--absence", action="store_true", help="also remove a population")
    options = vars(parser.parse_args())
    results = {name: run(load_cohort(name), **options) for name in options.pop("cohorts")}
    print(pd.DataFrame(results).sort_index().round(3).to_string())


if __name__ == "__main__":
    main()
