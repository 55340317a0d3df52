"""A comparison as a person asks for it, and the design of independent units that answers it.

Patients, cages, batches and copies keep samples from being independent.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec
import numpy as np

from ..cohort import (
    FLOWJO_GROUP,
    Cohort,
    batch_columns,
    cached,
    copies,
    find_column,
    found_patients,
    known_columns,
    named_patients,
    sheet_columns,
)
from ..column_roles import is_batch, is_nested, joined, nested_units, values_a_group
from ..columns import Column
from ..counts import Background
from ..errors import CannotAnswer, InputError
from ..lookup import not_found, only, resolve
from ..notes import listing
from ..store.decisions import COMPARISON, Decision
from .background import refuse_shared, rows_without_response
from .design import FEWEST_IN_GROUP, Design, TooFew, crossed, make_design
from .model import Model, is_confounded

MOST_GROUPS = 20
"""More are names of samples, and not groups of them."""
MOST_PAIRWISE = 8
"""Those make 28 contrasts, each as costly as a comparison."""
NONE = "none"
"""As the patient: each sample is independent. Among the covariates: batches are disregarded."""


@dataclass(frozen=True)
class Question:
    """The options of ``gatescope compare``, as they were typed."""

    by: str
    pair: str = ""
    adjust: tuple[str, ...] = ()
    patient: str = ""
    levels: tuple[str, ...] = ()
    clusters: bool = False
    pairwise: bool = False
    interaction: str = ""
    background: str = ""
    match: tuple[str, ...] = ()

    @property
    def subtracted(self) -> Background | None:
        return Background.of(self.background, self.match)


@cached
def design_of(cohort: Cohort, question: Question) -> Design:
    """The design, over the cohort's samples in order."""
    by = find_column(cohort, question.by, "`by`")
    pair = find_column(cohort, question.pair, "`pair`") if question.pair else None
    adjust = covariates(cohort, question.adjust)
    second = (
        find_column(cohort, question.interaction, "`interaction`") if question.interaction else None
    )
    named = [("`pair`", pair), ("`interaction`", second), *(("`adjust`", one) for one in adjust)]
    for option, column in named:
        if column == by:
            cause = f"{by.name} is the column that is compared"
            raise InputError(option, cause, "Name another column, or none.")
    by, levels = _chosen_levels(cohort, by, question.levels)
    groups = Column(by.name, tuple(v * (not levels or v in levels) for v in by.values))
    heeded = NONE not in map(str.casefold, question.adjust) and not is_batch(by.name)
    taken = (pair, second, *adjust)
    batches = [one for one in batch_columns(cohort) if heeded and one not in taken]
    patient = patient_column(cohort, question.patient, groups, pair, batches, second)
    if second and patient and patient.name == second.name:
        cause = f"{second.name} tells the patients apart, so it is no second factor"
        raise InputError("`interaction`", cause, "Name a column of groups or doses.")
    if patient and patient.name == by.name:
        raise CannotAnswer(
            f"Each {by.name} is one patient, and a group takes at least two. Choose another "
            f"column, or if every sample is independent, take each for a patient "
            f"(`patient={NONE}`)."
        )
    copied = copied_rows(cohort, crossed(groups, second))
    if background := question.subtracted:
        copied |= rows_without_response(cohort, background)
    asked = partial(make_design, by, pair=pair, levels=levels, pairwise=question.pairwise)
    fixed = partial(asked, patient=patient, second=second, excluded=copied)
    try:
        design = against_batches(
            lambda more: fixed(adjust=[*adjust, *more]),
            groups,
            batches,
            refuse=not question.patient,
        )
    except TooFew as error:
        raise too_few(cohort, groups, patient, error) from None
    if background:
        refuse_shared(cohort, background, design)
    most = MOST_PAIRWISE if design.pairwise or design.second else MOST_GROUPS
    if design.second and design.second.trend is None and len(design.second.levels) > most:
        cause = f"{design.second.name} makes more than {most} groups"
        raise InputError("`interaction`", cause, "Name another column.")
    if design.trend is None and len(design.levels) > most:
        raise CannotAnswer(
            f"{by.name} makes {len(design.levels)} groups, and at most {most} are compared "
            "at once. Choose some of them (`levels`), or another column."
        )
    return design


def kept_questions(cohort: Cohort) -> list[Question]:
    """The comparisons that were chosen for the report, one for each column."""
    values = (decision.value or {} for decision in cohort.decisions.latest(COMPARISON).values())
    return [msgspec.convert(value, Question) for value in values]


def keep_question(cohort: Cohort, question: Question, *, kept: bool = True) -> None:
    """Put a comparison in the report, in place of any other by its column; or take it out."""
    value = {**vars(question), "adjust": [*question.adjust], "levels": [*question.levels]}
    value["match"] = [*question.match]
    column = find_column(cohort, question.by, "`by`").name
    cohort.decisions.record([Decision(COMPARISON, "", column, value if kept else None)])


def covariates(cohort: Cohort, typed: tuple[str, ...]) -> list[Column]:
    """The columns that were named to adjust for."""

    def find(name: str) -> str | None:
        try:
            return find_column(cohort, name, "`adjust`").name
        except InputError:
            return None

    names, unknown = resolve(typed, find)
    unknown = [name for name in unknown if name.casefold() != NONE]
    return [find_column(cohort, name, "`adjust`") for name in (*unknown, *names)]


def patient_column(
    cohort: Cohort,
    typed: str,
    groups: Column,
    pair: Column | None,
    batches: Sequence[Column],
    second: Column | None = None,
) -> Column | None:
    """What tells the units apart: the patients, or the cages or batches that hold them.

    Unless a column is ``typed``, samples that share a value of a column which is nested within the
    groups are one unit. A ``second`` factor is no such column.
    """
    if typed:
        return None if typed.casefold() == NONE else find_column(cohort, typed, "`patient`")
    named = named_patients(cohort)
    if named and (named.name == groups.name or _are_paired(named, groups)):
        return named
    sheet = [one for one in sheet_columns(cohort) if one not in (named, pair, second)]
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


def _chosen_levels(cohort: Cohort, by: Column, typed: tuple[str, ...]) -> tuple[Column, list[str]]:
    """The groups that were named. FlowJo groups that were not named no longer divide them."""
    offered = by.levels
    if by.name == FLOWJO_GROUP:
        offered = [name[3:] for name in known_columns(cohort) if name.startswith("in ")] + offered
    levels, unknown = resolve(typed, Column(by.name, tuple(offered)).level)
    if unknown:
        raise not_found("`levels`", f"value of {by.name}", unknown[0], list(dict.fromkeys(offered)))
    if len(levels) == 1:
        raise InputError("`levels`", "one group is named", "Name two or more, the reference first.")
    if by.name == FLOWJO_GROUP and levels:
        groups = (cohort.data.samples[name].groups for name in cohort.samples)
        chosen = (only(name for name in own if name in levels) or "" for own in groups)
        kept = zip(by.values, chosen, strict=True)
        by = Column(by.name, tuple(old if old in levels else new for old, new in kept))
    return by, levels


def _several(batch: Column, groups: Column) -> bool:
    return min(values_a_group(batch, groups).values()) >= FEWEST_IN_GROUP


def _are_paired(patients: Column, groups: Column) -> bool:
    """Whether at least half of the patients have samples in several groups."""
    pairs = set(zip(patients.values, groups.values, strict=True))
    spans = Counter(patient for patient, group in pairs if patient and group).values()
    return 2 * sum(span > 1 for span in spans) >= len(spans) > 0
