"""How well the trees recover the manual gates, sample by sample. Accepted nodes play no part."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from ..cohort import Cohort, cached
from ..embedding import current_sigma
from ..errors import CannotAnswer
from ..transfer import known_populations
from .data import grow_trees, leaf_counts, sample_tree
from .estimates import (
    chosen_nodes,
    node_proportions,
    observed_proportions,
    population_agreement,
)
from .labels import reference_samples
from .scores import agreement

_STAGE = "Comparing the trees with the gates"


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
