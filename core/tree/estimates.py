"""What the gated samples say of a tree: each node's proportions and each population's nodes."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..arrays import Floats, Ints
from ..cohort import Cohort, Work, cached, cached_pass
from ..embedding import current_sigma, embed_samples, label_embeddings
from ..errors import CannotAnswer, InputError
from ..transfer import known_populations, sample_labels, sample_transfer, transfer_key
from . import matching
from .data import grow_trees, leaf_counts, leaf_sums, manual_gates, run_refinement, sample_tree
from .matching import Agreement, node_agreement
from .proposals import Labelling, label_tree

REFERENCES = ("others", "own")
_STAGE = "Labelling the tree"
METHODS = ("auto", "rffm-soft", "rffm")
RULES = ("auto", "nearest", "hybrid")


def reference_samples(cohort: Cohort, sample: str, reference: str) -> list[str]:
    """The samples whose manual gates are learnt from. It may be none."""
    if reference not in REFERENCES:
        raise InputError("`reference`", f"'{reference}' is not known", "Use 'others' or 'own'.")
    return [name for name in _teaching(cohort.joint) if (name == sample) == (reference == "own")]


@cached
def _teaching(cohort: Cohort) -> list[str]:
    return [name for name in cohort.references if known_populations(cohort, name)]


def require_references(cohort: Cohort, sample: str, reference: str) -> list[str]:
    """As `reference_samples`, but says why there is none."""
    if found := reference_samples(cohort, sample, reference):
        return found
    if reference == "own":
        raise CannotAnswer(f"{sample} has no gates of its own. Use the other samples' gates.")
    raise CannotAnswer(
        f"No sample other than {sample} has gates to learn from. Gate one or more samples, and "
        "add the workspace or their label files to the folder."
    )


def _labels_key(cohort: Cohort, sample: str, reference: str) -> object:
    references = require_references(cohort, sample, reference)
    return transfer_key(cohort, sample, references), sample_tree(cohort, sample).key


@cached(key=_labels_key, stage=_STAGE)
def labelling(cohort: Cohort, sample: str, reference: str = "others") -> Labelling:
    """Each leaf's expected composition, and each population's proposal."""
    tree = sample_tree(cohort, sample)
    votes = sample_labels(cohort, sample, reference_samples(cohort, sample, reference))
    given = votes.labels, votes.familiar, votes.least_shares
    return label_tree(tree.density, tree.leaf_sizes, *given)


def labellings(cohort: Cohort, samples: Sequence[str]) -> dict[str, Labelling]:
    """Several samples' labellings from the other samples' gates, with progress."""
    grow_trees(cohort, samples)
    return cohort.results.for_each(samples, partial(labelling, cohort), stage=_STAGE)


@cached_pass(key=_labels_key, stage="Labelling event by event")
def refined_labels(cohort: Cohort, sample: str, reference: str = "others") -> Work[Ints]:
    """The population of each row of the file, decided event by event; -1 for none."""
    proposals, tree = labelling(cohort, sample, reference).proposals, sample_tree(cohort, sample)
    transfer = sample_transfer(cohort, sample, reference_samples(cohort, sample, reference))
    found, pipeline = np.array([proposal.found for proposal in proposals]), cohort.pipeline
    given = pipeline.reader(sample), pipeline.space, tree.density, transfer.labeller, found
    return partial(run_refinement, *given, cohort.data.device)


def node_proportions(cohort: Cohort, sample: str, method: str, reference: str) -> Floats:
    """Nodes × populations by a method of `METHODS`, with the ungated share last.

    A population that no reference has is NaN.
    """
    known, tree = _known(cohort, sample, reference), sample_tree(cohort, sample)
    shares = np.full((tree.hierarchy.n_nodes, len(cohort.populations)), np.nan)

    if method == "auto":
        sums = tree.hierarchy.sum_up(labelling(cohort, sample, reference).sums)
        shares[:, known] = sums[:, known] / sums.sum(axis=1, keepdims=True)
    else:
        shares[:, known] = _matched(cohort, sample, method, reference)
    return _with_ungated(shares)


def observed_proportions(cohort: Cohort, sample: str) -> Floats:
    """The same table from the sample's manual gates; NaN for a gate that no person drew."""
    shares = sample_tree(cohort, sample).shares(leaf_counts(cohort, sample).populations)
    if not manual_gates(cohort, sample):
        return np.full((len(shares), shares.shape[1] + 1), np.nan)
    undrawn = cohort.gating.undrawn_populations(sample) | cohort.gating.automatic(sample)
    shares[:, [name in undrawn for name in cohort.populations]] = np.nan
    return _with_ungated(shares)


def population_agreement(cohort: Cohort, sample: str) -> Agreement:
    """Every node against each of the sample's own populations."""
    tree = sample_tree(cohort, sample)
    counts = tree.hierarchy.sum_up(leaf_counts(cohort, sample).populations)
    return node_agreement(counts, tree.sizes)


def chosen_nodes(cohort: Cohort, sample: str, rule: str, reference: str) -> list[tuple[int, ...]]:
    """For each population, the nodes that a rule of `RULES` takes for it; none if it finds none.

    The hybrid rule always uses the sample's own gates.
    """
    if rule not in RULES:
        raise InputError("rule", f"'{rule}' is not a labelling rule", f"Use {', '.join(RULES)}.")
    if rule == "auto":
        return [proposal.nodes for proposal in labelling(cohort, sample, reference).proposals]
    if rule == "hybrid" and sample not in cohort.references:
        raise CannotAnswer(f"The hybrid rule needs gates drawn on {sample}. Choose another rule.")
    reference = "own" if rule == "hybrid" else reference
    known = _known(cohort, sample, reference)

    picks = _picked(cohort, sample, rule, reference)
    picked = {population: (int(node),) for population, node in zip(known, picks, strict=True)}
    return [picked.get(population, ()) for population in range(len(cohort.populations))]


def _key(cohort: Cohort, sample: str, *asked: str) -> object:
    """Of a result at the present bandwidth, which the panels of a page then share."""
    tree = sample_tree(cohort, sample)
    return cohort.pipeline.key, sample, tree.key, current_sigma(cohort), asked


@cached(key=_key)
def _matched(cohort: Cohort, sample: str, method: str, reference: str) -> Floats:
    tree = sample_tree(cohort, sample)
    references, ungated = _references(cohort, sample, reference)
    # Only what lies in the references' span bears on the solution, and that is little to sum.
    span = np.linalg.qr(np.vstack([references, *([] if ungated is None else [ungated])]).T).Q
    sums = leaf_sums(cohort, sample, current_sigma(cohort)) @ span
    return matching.matched_proportions(
        matching.node_embeddings(tree.hierarchy, sums, tree.leaf_sizes),
        references @ span,
        soft=method == "rffm-soft",
        ungated=None if ungated is None else ungated @ span,
    )


@cached(key=_key)
def _picked(cohort: Cohort, sample: str, rule: str, reference: str) -> Ints:
    nodes, references = _nodes(cohort, sample), _references(cohort, sample, reference)[0]
    if rule == "nearest":
        return matching.nearest_nodes(nodes, references)
    scores = population_agreement(cohort, sample).f1[:, _known(cohort, sample, reference)]
    return matching.hybrid_nodes(nodes, references, scores)


def _with_ungated(shares: Floats) -> Floats:
    return np.column_stack([shares, 1 - np.nansum(shares, axis=1)]).clip(0, 1)


def _known(cohort: Cohort, sample: str, reference: str) -> list[int]:
    names = require_references(cohort := cohort.joint, sample, reference)
    places = range(len(cohort.populations))
    return [one for one in places if any(one in known_populations(cohort, name) for name in names)]


def _nodes(cohort: Cohort, sample: str) -> Floats:
    tree, sums = sample_tree(cohort, sample), leaf_sums(cohort, sample, current_sigma(cohort))
    return matching.node_embeddings(tree.hierarchy, sums, tree.leaf_sizes)


def _references(cohort: Cohort, sample: str, reference: str) -> tuple[Floats, Floats | None]:
    """The unweighted means, over the references, of the known populations and the other events."""
    names, sigma = require_references(cohort, sample, reference), current_sigma(cohort)
    cohort, count = cohort.joint, len(cohort.populations)
    embed_samples(cohort, tuple(names), sigma)
    sums, seen = np.zeros((count + 1, cohort.settings.features)), np.zeros(count + 1)
    for name in names:
        counts, means = label_embeddings(cohort, name, sigma)
        known = known_populations(cohort, name)
        sums[known] += means[known]
        seen[known] += 1
        if counts[count:].any() and not cohort.gating.unknown_populations(name):
            sums[count] += counts[count:] @ means[count:] / counts[count:].sum()
            seen[count] += 1
    means = sums / np.maximum(seen, 1)[:, None]
    return means[:count][seen[:count] > 0], means[count] if seen[count] else None
