"""What the gated samples propose for a sample's tree."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import partial

import numpy as np

from ..arrays import Ints
from ..cohort import Cohort, Pending, Task
from ..errors import CannotAnswer, InputError
from ..store.cache import Result
from ..transfer import known_populations, sample_labels, sample_transfer, transfer_key
from .data import grow_trees, sample_tree
from .proposals import Labelling, Proposal, label_tree
from .tasks import run_refinement

REFERENCES = ("others", "own")
_STAGE = "Labelling the tree"


def reference_samples(cohort: Cohort, sample: str, reference: str) -> list[str]:
    """The samples whose manual gates are learnt from. It may be none."""
    if reference not in REFERENCES:
        raise InputError("`reference`", f"'{reference}' is not known", "Use 'others' or 'own'.")
    wanted = (name for name in cohort.references if (name == sample) == (reference == "own"))
    return [name for name in wanted if known_populations(cohort, name)]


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


def labelling(cohort: Cohort, sample: str, reference: str = "others") -> Labelling:
    """Each leaf's expected composition, and each population's proposal."""
    references, tree = require_references(cohort, sample, reference), sample_tree(cohort, sample)

    def label() -> Result:
        votes = sample_labels(cohort, sample, references)
        given = votes.labels, votes.familiar, votes.least_shares
        found = label_tree(tree.density, tree.leaf_sizes, *given)
        proposals = [astuple(proposal) for proposal in found.proposals]
        return {"sums": found.sums, "unfamiliar": found.unfamiliar, "proposals": proposals}

    key = (transfer_key(cohort, sample, references), tree.key)
    result = cohort.results.cached("proposals", key, label, stage=_STAGE)
    proposals = (
        Proposal(found, tuple(nodes), *rest) for found, nodes, *rest in result["proposals"]
    )
    return Labelling(result["sums"], result["unfamiliar"], tuple(proposals))


def labellings(cohort: Cohort, samples: Sequence[str]) -> dict[str, Labelling]:
    """Several samples' labellings from the other samples' gates, with progress."""
    grow_trees(cohort, samples)
    return cohort.results.for_each(samples, partial(labelling, cohort), stage=_STAGE)


def refined_labels(cohort: Cohort, sample: str, reference: str = "others") -> Ints:
    """The population of each row of the file, decided event by event; -1 for none."""
    proposals, tree = labelling(cohort, sample, reference).proposals, sample_tree(cohort, sample)
    references, stage = reference_samples(cohort, sample, reference), "Labelling event by event"

    entry = cohort.results.cache.entry(
        "refined", (transfer_key(cohort, sample, references), tree.key)
    )
    if saved := cohort.results.memory.get(entry, entry.load):
        return saved["labels"]
    if not cohort.results.compute:
        raise Pending(stage=stage)
    pipeline, labeller = cohort.pipeline, sample_transfer(cohort, sample, references).labeller
    found = np.array([proposal.found for proposal in proposals])
    given = (pipeline.reader(sample), pipeline.space, tree.density, labeller, found)
    task = Task(entry, (*given, cohort.data.device, entry))
    return cohort.results.load(stage, run_refinement, sample, task)["labels"]
