"""A sample's tree as a table, and how well the trees recover the manual gates.

Accepted nodes play no part in the recovery.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from ..cohort import Cohort, cached
from ..cytometry.names import UNGATED
from ..embedding import current_sigma
from ..errors import CannotAnswer, InputError
from ..quantify import parse_method
from ..transfer import known_populations
from .data import grow_trees, leaf_counts, sample_tree
from .decisions import accepted_nodes
from .estimates import (
    METHODS,
    chosen_nodes,
    labelling,
    node_proportions,
    observed_proportions,
    population_agreement,
    reference_samples,
)
from .matching import agreement

_FALLBACKS = {
    "own": "No other sample has gates, so labels and estimates come from this sample's own.",
    None: "No sample has gates, so the nodes have no estimates.",
}
_STAGE = "Comparing the trees with the gates"


def usable_reference(cohort: Cohort, sample: str, reference: str) -> str | None:
    """``reference``; but the sample's own gates if it alone has any, and ``None`` if none has."""
    if reference == "own" or reference_samples(cohort, sample, reference):
        return reference
    return "own" if reference_samples(cohort, sample, "own") else None


def tree_table(
    cohort: Cohort,
    sample: str,
    *,
    method: str = "auto",
    reference: str = "others",
    rule: str | None = None,
    rule_reference: str | None = None,
) -> pd.DataFrame:
    """One row for each node and population, from the root down; ``ungated`` is a row too.

    Parameters
    ----------
    method
        ``auto``, or the thesis's ``rffm-soft`` or ``rffm`` (hard).
    reference
        Whose gates are learnt from: ``others`` or ``own``. The column of that name says whose were.
    rule, rule_reference
        How ``label`` is chosen: ``auto``, ``nearest`` or ``hybrid``. By default it is ``nearest``
        with the thesis's methods. An accepted gate takes the place of its population's proposal.
        The rule learns from ``reference``, unless it is given one of its own.
    """
    method = _method(method)
    rule = rule or ("auto" if method == "auto" else "nearest")
    used, tree = usable_reference(cohort, sample, reference), sample_tree(cohort, sample)
    hierarchy, names = tree.hierarchy, (*cohort.populations, UNGATED)
    estimates = np.full((hierarchy.n_nodes, len(names)), np.nan)
    labelled: dict[str, tuple[int, ...]] = {}
    confidence = np.full(hierarchy.n_nodes, np.nan)
    accepted = accepted_nodes(cohort, sample)
    if used:
        estimates = node_proportions(cohort, sample, method, used)
        labelled = dict(
            zip(
                cohort.populations,
                chosen_nodes(cohort, sample, rule, rule_reference or used),
                strict=True,
            )
        )
    if used and rule == "auto":
        for gate, proposal in zip(
            labelled, labelling(cohort, sample, rule_reference or used).proposals, strict=True
        ):
            if gate not in accepted:
                confidence[list(proposal.nodes)] = proposal.confidence

    labels: list[list[str]] = [[] for _ in range(hierarchy.n_nodes)]
    for gate, nodes in (labelled | accepted).items():
        for own in nodes:
            labels[own].append(gate)
    order = np.arange(hierarchy.n_nodes)[::-1]
    node = order.repeat(len(names))
    parents = pd.array(hierarchy.parents[node], dtype="Int64")
    parents[node == hierarchy.root] = pd.NA
    table = pd.DataFrame(
        {
            "node": node,
            "parent": parents,
            "events": tree.sizes[node],
            "label": np.array(["; ".join(own) for own in labels], object)[node],
            "population": list(names) * len(order),
            "estimate": estimates[order].ravel(),
            "observed": observed_proportions(cohort, sample)[order].ravel(),
            "confidence": confidence[node],
            "accepted": np.isin(node, [n for nodes in accepted.values() for n in nodes]),
            "prominence": hierarchy.end_prominence[node],
            "reference": used or "",
        }
    )
    table.attrs["notes"] = [*tree.notes, *([] if used == reference else [_FALLBACKS[used]])]
    return table


def scored_samples(cohort: Cohort) -> list[str]:
    """The samples that have a population to compare with."""
    if samples := [sample for sample in cohort.references if _scored(cohort, sample)]:
        return samples
    raise CannotAnswer("Comparing the trees with manual gates needs a sample that has some.")


def best_nodes_table(cohort: Cohort, samples: Sequence[str]) -> pd.DataFrame:
    """For each sample and population, the single node with the best F1."""
    grow_trees(cohort, samples)
    return pd.concat([_best_nodes(cohort, sample) for sample in samples], ignore_index=True)


def recovery_table(
    cohort: Cohort, samples: Sequence[str], *, labels: tuple[str, str], estimates: tuple[str, str]
) -> pd.DataFrame:
    """`best_nodes_table`, with the chosen nodes' scores and the best node's estimated share.

    ``labels`` is a rule and its reference, and ``estimates`` a method and its reference.
    """
    grow_trees(cohort, samples)

    whose = labels[1], estimates[1]
    able = [s for s in samples if all(reference_samples(cohort, s, one) for one in whose)]
    if not able:
        raise CannotAnswer("Testing the proposals needs two or more gated samples.")
    score = partial(_recovery, cohort, labels=labels, estimates=estimates)
    return pd.concat(cohort.results.for_each(able, score, stage=_STAGE).values(), ignore_index=True)


def _method(typed: str) -> str:
    with suppress(InputError):
        if (name := parse_method(typed).name) in METHODS:
            return name
    raise InputError("`method`", f"a tree has no method '{typed}'", f"Use {', '.join(METHODS)}.")


def _scored(cohort: Cohort, sample: str) -> list[int]:
    automatic = cohort.gating.automatic(sample)
    return [p for p in known_populations(cohort, sample) if cohort.populations[p] not in automatic]


def _best_nodes(cohort: Cohort, sample: str) -> pd.DataFrame:
    known = _scored(cohort, sample)
    scores = population_agreement(cohort, sample).f1[:, known]
    return pd.DataFrame(
        {
            "sample": sample,
            "population": [cohort.populations[population] for population in known],
            "best_node": scores.argmax(axis=0),
            "best_f1": scores.max(axis=0),
        }
    )


def _key(
    cohort: Cohort, sample: str, labels: tuple[str, str], estimates: tuple[str, str]
) -> object:
    sigma = None if labels[0] == estimates[0] == "auto" else current_sigma(cohort)
    return cohort.key, sample, sample_tree(cohort, sample).key, labels, estimates, sigma


@cached(key=_key, stage=_STAGE)
def _recovery(
    cohort: Cohort, sample: str, labels: tuple[str, str], estimates: tuple[str, str]
) -> pd.DataFrame:
    table, known = _best_nodes(cohort, sample), _scored(cohort, sample)
    tree, counts = sample_tree(cohort, sample), leaf_counts(cohort, sample).populations[:, known]
    chosen = chosen_nodes(cohort, sample, *labels)
    taken = np.array([tree.hierarchy.leaves_of(chosen[p]) for p in known])
    scores = agreement((taken * counts.T).sum(axis=1), taken @ tree.leaf_sizes, counts.sum(axis=0))
    best = table["best_node"].to_numpy(), known
    return table.assign(
        chosen_f1=scores.f1,
        chosen_precision=scores.precision,
        estimate=node_proportions(cohort, sample, *estimates)[best],
        observed=observed_proportions(cohort, sample)[best],
    )
