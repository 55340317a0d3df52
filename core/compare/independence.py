"""What keeps a comparison's samples from being independent: patients, cages, batches and copies."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from ..cohort import Cohort, copies, found_patients, named_patients, sheet_columns
from ..column_roles import is_nested, joined, nested_units, values_a_group
from ..columns import Column
from ..errors import CannotAnswer
from ..notes import listing
from .confounding import is_confounded
from .design import FEWEST_IN_GROUP, Design, TooFew
from .model import Model

NONE = "none"
"""As the patient: each sample is independent. Among the covariates: batches are disregarded."""


def independent_units(
    cohort: Cohort, groups: Column, pair: Column | None, batches: Sequence[Column]
) -> Column | None:
    """What tells the units apart: the patients, or the cages or batches that hold them.

    Samples that share a value of a column which is nested within the groups are one unit.
    """
    named = named_patients(cohort)
    if named and (named.name == groups.name or _are_paired(named, groups)):
        return named
    sheet = [one for one in sheet_columns(cohort) if one not in (named, pair)]
    nested = nested_units(groups, sheet, patients_known=bool(named or pair))
    if not nested and (found := found_patients(cohort)) and _are_paired(found, groups):
        return found
    if not pair:
        nested += [one for one in batches if is_nested(one, groups) and _several(one, groups)]
    columns = [named, *nested] if named else nested
    return joined(columns, groups) if columns else None


def against_batches(
    make: Callable[[list[Column]], Design],
    groups: Column,
    batches: Sequence[Column],
    *,
    refuse: bool,
) -> Design:
    """The design that ``make`` gives with each confounded batch as a further covariate.

    Where a batch cannot be told from the groups, the comparison is refused if ``refuse``.
    """
    design, added = make([]), list[Column]()
    for batch in (one for one in batches if one.name not in design.patient.split(" and ")):
        drift = 2 * len(batch.levels) > len(batch.values)
        # A later visit always has a later date, so within pairs a drift is only pointed out.
        if not is_confounded(design, batch) or (drift and design.paired_by):
            continue
        complete = Column(batch.name, tuple(value or "not given" for value in batch.values))
        adjusted = make([*added, complete])
        apart = is_nested(batch, groups) and not (drift and _several(batch, groups))
        if not apart and Model.of(adjusted, np.ones(len(adjusted), bool)):
            design, added = adjusted, [*added, complete]
        elif refuse:
            raise CannotAnswer(
                f"{groups.name} is confounded with {batch.name}: the groups were not run side by "
                "side, so a difference between them cannot be told from one between runs. Run "
                f"some samples of each group together. If {batch.name} cannot have changed the "
                f"measurements, adjust for none (`adjust={NONE}`)."
            )
    return design


def copied_rows(cohort: Cohort, groups: Column) -> dict[str, list[int]]:
    """The samples to leave out, by the reason. Of copies in different groups, none can be right."""
    excluded = {}
    for same in copies(cohort):
        rows = [row for row in map(cohort.samples.index, same) if groups.values[row]]
        if len({groups.values[row] for row in rows}) > 1:
            excluded[f"the events of {cohort.samples[rows[0]]} stand in several groups"] = rows
        elif rows:
            excluded[f"a copy of {cohort.samples[rows[0]]}, with the same events"] = rows[1:]
    return excluded


def too_few(cohort: Cohort, groups: Column, patient: Column | None, error: TooFew) -> CannotAnswer:
    """The refusal with its cause: a column that makes a whole group one, or who was left out."""
    text = f"{error} It takes two groups of at least {FEWEST_IN_GROUP} patients each."
    counts = values_a_group(patient, groups).items() if patient else ()
    if patient and (lone := [g for g, n in counts if n == 1 < groups.values.count(g)]):
        return CannotAnswer(
            f"{text} The column {patient.name} has one value for all samples of "
            f"{listing(sorted(lone))}, so they are not independent and count once. If they are "
            f"different patients, give each its own {patient.name} in the sheet, or take each "
            f"sample for a patient (`patient={NONE}`). Otherwise add patients."
        )
    for reason, rows in error.left_out.items():
        text += f" Left out: {listing(cohort.samples[row] for row in rows)} ({reason})."
    return CannotAnswer(f"{text} Add samples, or choose another column.")


def _several(batch: Column, groups: Column) -> bool:
    return min(values_a_group(batch, groups).values()) >= FEWEST_IN_GROUP


def _are_paired(patients: Column, groups: Column) -> bool:
    """Whether at least half of the patients have samples in several groups."""
    pairs = set(zip(patients.values, groups.values, strict=True))
    spans = Counter(patient for patient, group in pairs if patient and group).values()
    return 2 * sum(span > 1 for span in spans) >= len(spans) > 0
