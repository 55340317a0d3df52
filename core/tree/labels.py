"""What the gated samples propose for a sample's tree."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..arrays import Ints
from ..cohort import Cohort, Work, cached, cached_pass
from ..errors import CannotAnswer, InputError
from ..transfer import known_populations, sample_labels, sample_transfer, transfer_key
from .data import grow_trees, sample_tree
from .proposals import Labelling, label_tree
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


def _key(cohort: Cohort, sample: str, reference: str) -> object:
    references = require_references(cohort, sample, reference)
    return transfer_key(cohort, sample, references), sample_tree(cohort, sample).key


@cached(key=_key, stage=_STAGE)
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


@cached_pass(key=_key, stage="Labelling event by event")
def refined_labels(cohort: Cohort, sample: str, reference: str = "others") -> Work[Ints]:
    """The population of each row of the file, decided event by event; -1 for none."""
    proposals, tree = labelling(cohort, sample, reference).proposals, sample_tree(cohort, sample)
    transfer = sample_transfer(cohort, sample, reference_samples(cohort, sample, reference))
    found, pipeline = np.array([proposal.found for proposal in proposals]), cohort.pipeline
    given = pipeline.reader(sample), pipeline.space, tree.density, transfer.labeller, found
    return partial(run_refinement, *given, cohort.data.device)
