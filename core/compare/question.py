"""A comparison as a person asks for it, and the design that answers it."""

from dataclasses import dataclass
from functools import partial

from ..cohort import FLOWJO_GROUP, Cohort, batch_columns, cached, find_column, known_columns
from ..column_roles import is_batch
from ..columns import Column
from ..errors import CannotAnswer, InputError
from ..lookup import not_found, only, resolve
from ..store.decisions import COMPARISON, Decision
from .design import Design, TooFew, make_design
from .independence import NONE, against_batches, copied_rows, independent_units, too_few

MOST_GROUPS = 20
"""More are names of samples, and not groups of them."""


@dataclass(frozen=True)
class Question:
    """The options of ``gatescope compare``, as they were typed."""

    by: str
    pair: str = ""
    adjust: tuple[str, ...] = ()
    patient: str = ""
    levels: tuple[str, ...] = ()
    clusters: bool = False


@cached
def design_of(cohort: Cohort, question: Question) -> Design:
    """The design, over the cohort's samples in order."""
    by = find_column(cohort, question.by, "`by`")
    pair = find_column(cohort, question.pair, "`pair`") if question.pair else None
    adjust = covariates(cohort, question.adjust)
    for option, column in [("`pair`", pair), *(("`adjust`", one) for one in adjust)]:
        if column == by:
            cause = f"{by.name} is the column that is compared"
            raise InputError(option, cause, "Name another column, or none.")
    by, levels = _chosen_levels(cohort, by, question.levels)
    groups = Column(by.name, tuple(v * (not levels or v in levels) for v in by.values))
    heeded = NONE not in map(str.casefold, question.adjust) and not is_batch(by.name)
    batches = [one for one in batch_columns(cohort) if heeded and one not in (pair, *adjust)]
    if question.patient:
        chosen = question.patient.casefold() != NONE
        patient = find_column(cohort, question.patient, "`patient`") if chosen else None
    else:
        patient = independent_units(cohort, groups, pair, batches)
    if patient and patient.name == by.name:
        raise CannotAnswer(
            f"Each {by.name} is one patient, and a group takes at least two. Choose another "
            f"column, or if every sample is independent, take each for a patient "
            f"(`patient={NONE}`)."
        )
    fixed = partial(
        make_design,
        by,
        patient=patient,
        pair=pair,
        levels=levels,
        excluded=copied_rows(cohort, groups),
    )
    try:
        design = against_batches(
            lambda more: fixed(adjust=[*adjust, *more]),
            groups,
            batches,
            refuse=not question.patient,
        )
    except TooFew as error:
        raise too_few(cohort, groups, patient, error) from None
    if design.trend is None and len(design.levels) > MOST_GROUPS:
        raise CannotAnswer(
            f"{by.name} makes {len(design.levels)} groups, and at most {MOST_GROUPS} are compared "
            "at once. Choose some of them (`levels`), or another column."
        )
    return design


def kept_questions(cohort: Cohort) -> list[Question]:
    """The comparisons that were chosen for the report, one for each column."""
    values = (decision.value or {} for decision in cohort.decisions.latest(COMPARISON).values())
    return [
        Question(
            v["by"], v["pair"], tuple(v["adjust"]), v["patient"], tuple(v["levels"]), v["clusters"]
        )
        for v in values
    ]


def keep_question(cohort: Cohort, question: Question, *, kept: bool = True) -> None:
    """Put a comparison in the report, in place of any other by its column; or take it out."""
    value = {**vars(question), "adjust": [*question.adjust], "levels": [*question.levels]}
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
