"""A cohort's samples as the quantifiers take them: references, targets and manual proportions.

Labels are those of `Populations`: the populations, then ungated, then outside the parent.
"""

import re
from collections.abc import Collection

import numpy as np

from ...arrays import Bools, Floats
from ...cytometry.names import UNGATED
from ...errors import CannotAnswer
from ...quantify.atlas import Reference
from ...quantify.council import Council
from ..cohort import Cohort
from ..lookup import not_found
from .counted import counted_proportions

# Columns of a sample sheet whose groups share more than a diagnosis: a person, or a day's set-up.
_GROUPING = re.compile(
    r"(^|[^a-z])(patient|donor|subject|individual|participant|animal|mouse|batch|cent(re|er)|site"
    r"|lab|laboratory|run|plate|instrument|cytometer|date)(s|id|no|number|name|code)?($|[^a-z])"
)


def row_names(cohort: Cohort) -> list[str]:
    """The populations that a table of proportions has a row for."""
    if not cohort.references or not cohort.populations:
        raise CannotAnswer(
            "Proportions are learnt from gated samples, and none has a population to learn from. "
            "Add gates for at least one sample, or hide fewer."
        )
    return [*cohort.populations, UNGATED]


def grouping_columns(cohort: Cohort) -> list[str]:
    """The sheet's columns that name patients or batches."""
    return [column for column in cohort.sheet.columns if _GROUPING.search(column.lower())]


def find_column(cohort: Cohort, typed: str, option: str) -> str:
    columns = ["sample", *cohort.sheet.columns]
    for column in columns:
        if column.casefold() == typed.strip().casefold():
            return column
    raise not_found(option, "column of the sample sheet", typed, columns)


def groups_of(cohort: Cohort, sample: str, hold_out: str | None = None) -> dict[str, str]:
    columns = [*grouping_columns(cohort), *([hold_out] if hold_out else [])]
    return {column: cohort.sheet.at[sample, column] for column in columns}


def taught(cohort: Cohort, sample: str) -> Bools:
    """For each label, whether the sample shows what its cells look like."""
    unknown = cohort.gating.unknown_populations(sample)
    known = [population not in unknown for population in cohort.populations]
    return np.array([*known, True, True]) & (cohort.gating.label_counts(sample) > 0)


def manual_proportions(cohort: Cohort, sample: str) -> Floats:
    """`counted_proportions` as the truth for an error: NaN for an automatic gate too."""
    unknown = cohort.gating.unknown_populations(sample)
    known = [*(population not in unknown for population in cohort.populations), not unknown]
    return np.where(known, counted_proportions(cohort, sample), np.nan)


def target_events(cohort: Cohort, sample: str) -> Floats:
    """Events drawn without regard to gates, so that they betray nothing of a hidden sample's."""
    preview = cohort.pipeline.preview(sample)
    return preview.events[preview.uniform]


def council_of(cohort: Cohort, hold_out: str | None = None) -> Council:
    """The gated samples, in order, as references."""

    def reference(sample: str) -> Reference:
        preview, labels = cohort.pipeline.preview(sample), cohort.pipeline.labels(sample)
        labels = np.where(taught(cohort, sample)[labels], labels, -1)
        groups = groups_of(cohort, sample, hold_out)
        return Reference(preview.events, labels, preview.weights.astype(float), groups)

    def convene() -> Council:
        count = len(cohort.populations)
        references = map(reference, cohort.references)
        seed = cohort.settings.seed
        return Council(references, count + 2, ungated=count, outside=count + 1, seed=seed)

    return cohort.results.memo(("council", hold_out), convene)


def positions(cohort: Cohort, samples: Collection[str]) -> list[int]:
    """Where these gated samples sit in the council."""
    return [index for index, sample in enumerate(cohort.references) if sample in samples]
