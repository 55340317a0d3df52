"""What the gated samples propose for a sample's tree."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import partial

import numpy as np

from ...arrays import Floats, Ints
from ...errors import CannotAnswer, InputError
from ...quantify.atlas import Reference
from ...tree.proposals import Labelling, Proposal, label_tree
from ...tree.refinement import refiner
from ...tree.transfer import VOTERS_A_POPULATION, Teacher, Transfer, fit_transfer, teacher
from ..cohort import Cohort
from ..storage.cache import Result
from .data import grow_trees, sample_tree

REFERENCES = ("others", "own")
CANDIDATES = 20
_STAGE = "Labelling the tree"


def known_populations(cohort: Cohort, sample: str) -> list[int]:
    """The populations of which a sample holds events that may serve as a reference."""

    def find() -> list[int]:
        unknown, counts = (
            cohort.gating.unknown_populations(sample),
            cohort.gating.label_counts(sample),
        )
        return [p for p, name in enumerate(cohort.populations) if counts[p] and name not in unknown]

    return cohort.results.memo(("known populations", sample), find)


def reference_samples(cohort: Cohort, sample: str, reference: str) -> list[str]:
    """The samples whose manual gates are learnt from. It may be none."""
    if reference not in REFERENCES:
        raise InputError("--reference", f"'{reference}' is not known", "Use 'others' or 'own'.")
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
    require_references(cohort, sample, reference)
    tree = sample_tree(cohort, sample)

    def label() -> Result:
        cohort.results.report(_STAGE, sample)
        transfer = _transfer(cohort, sample, reference)
        found = label_tree(tree.density, tree.leaf_sizes, transfer)
        proposals = [astuple(proposal) for proposal in found.proposals]
        return {"expected": found.expected, "unfamiliar": found.unfamiliar, "proposals": proposals}

    result = cohort.results.cached(
        "proposals", (cohort.pipeline.key, tree.key, reference), label, stage=_STAGE
    )
    proposals = (
        Proposal(found, tuple(nodes), *rest) for found, nodes, *rest in result["proposals"]
    )
    return Labelling(result["expected"], result["unfamiliar"], tuple(proposals))


def labellings(cohort: Cohort, samples: Sequence[str]) -> dict[str, Labelling]:
    """Several samples' labellings from the other samples' gates, with progress."""
    grow_trees(cohort, samples)
    return cohort.results.for_each(samples, partial(labelling, cohort), stage=_STAGE)


def refined_labels(cohort: Cohort, sample: str, reference: str = "others") -> Ints:
    """The population of each row of the file, decided event by event; -1 for none."""
    proposals, tree = labelling(cohort, sample, reference).proposals, sample_tree(cohort, sample)
    stage = "Labelling event by event"

    def refine() -> Result:
        labeller = refiner(tree.density, _transfer(cohort, sample, reference))
        kept = np.array([*(p if found.found else -1 for p, found in enumerate(proposals)), -1])
        labels = np.empty(cohort.data.samples[sample].source.n_events, np.int16)
        for start, events, strata in cohort.pipeline.chunks(sample):
            cohort.results.report(stage, sample, start / len(labels))
            labels[start : start + len(strata)] = np.where(
                strata < 0, -1, kept[labeller.labels(events)]
            )
        return {"labels": labels}

    key = (cohort.pipeline.key, tree.key, reference)
    return cohort.results.cached("refined", key, refine, stage=stage)["labels"]


def _transfer(cohort: Cohort, sample: str, reference: str) -> Transfer:
    names = _candidates(cohort, sample, require_references(cohort, sample, reference))
    landmarks = sample_tree(cohort, sample).density.landmarks
    return fit_transfer([_teacher(cohort, n) for n in names], landmarks.points, landmarks.weights)


def _candidates(cohort: Cohort, sample: str, names: list[str]) -> list[str]:
    """In a large cohort, the samples whose markers are spread most like this one's."""
    if len(names) <= CANDIDATES:
        return names
    own = _quantiles(cohort, sample)
    ranked = sorted(names, key=lambda name: float(np.abs(_quantiles(cohort, name) - own).sum()))
    chosen = ranked[:CANDIDATES]
    for population in range(len(cohort.populations)):
        knowing = [name for name in ranked if population in known_populations(cohort, name)]
        chosen += knowing[:VOTERS_A_POPULATION]
    return list(dict.fromkeys(chosen))


def _quantiles(cohort: Cohort, sample: str) -> Floats:
    def measure() -> Result:
        preview = cohort.pipeline.preview(sample)
        levels = np.linspace(0.02, 0.98, 25)
        return {"quantiles": np.quantile(preview.events[preview.uniform], levels, axis=0)}

    return cohort.results.cached(
        "quantiles", cohort.pipeline.events_key(sample), measure, stage=_STAGE
    )["quantiles"]


def _teacher(cohort: Cohort, sample: str) -> Teacher:
    def make() -> Teacher:
        preview, labels = cohort.pipeline.preview(sample), cohort.pipeline.labels(sample)
        labels = np.where(np.isin(labels, known_populations(cohort, sample)), labels, -1)
        reference = Reference(preview.events, labels, preview.weights)
        return teacher(sample, reference, len(cohort.populations))

    return cohort.results.memory.get(("teacher", cohort.pipeline.key, sample), make)
