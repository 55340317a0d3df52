"""Shifts in a cohort where several samples come from one patient."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints
from ..columns import Column
from ..compare import LEAST_MARKER_SPREAD, Model, codes_of, effects, fit, make_design
from ..errors import CannotAnswer
from ..review import MEDIAN
from .search import FEWEST_SAMPLES, LEVEL, Shift, find_shifts

# Two groups that agree on this share of the samples are one finding.
_SAME_GROUP = 0.85
_NUMBERS_REPLICATES = re.compile(r"(^|[^a-z])(replicate|rep|repeat|aliquot|tube|well)s?($|[^a-z])")


def find_patient_shifts(
    quantiles: Floats,
    columns: Mapping[str, Sequence[str]],
    patients: Sequence[str],
    *,
    told_by: str = "patient",
    seed: int = 0,
) -> list[Shift]:
    """`find_shifts`, in which replicates count once.

    Replicates are a patient's samples that agree in all that is known of them, and are averaged.
    A group that takes some of a patient's samples and leaves others, as a centre does, is judged on
    those averages. A group of whole patients must stand with each patient as one. Few averages
    seldom show a gap, so a group of samples also stands if it goes with a column whose values
    differ in a comparison by patient.

    Parameters
    ----------
    patients
        Each sample's patient; an empty text makes it a patient of its own.
    told_by
        The column that they come from.
    """
    people = codes_of(name or row for row, name in enumerate(patients))
    if people.max() + 1 == len(people):
        return find_shifts(quantiles, columns, seed=seed)
    telling = [values for name, values in columns.items() if _is_condition(name, values)]
    runs = codes_of(zip(people.tolist(), *telling, strict=True))
    if runs.max() + 1 < FEWEST_SAMPLES:
        raise CannotAnswer(
            f"Too few samples to look for groups: it takes at least {FEWEST_SAMPLES}, and "
            f"replicates count once, which leaves {runs.max() + 1}. They are the samples with one "
            f"value in the column {told_by}. If those are different patients, give each its own "
            "value in a column of the sheet called patient. Otherwise add patients."
        )
    shifts = _averaged_shifts(quantiles, columns, runs, seed)
    if runs.max() > people.max():
        shifts = [one for one in shifts if set(people[one.members]) & set(people[~one.members])]
        if people.max() + 1 >= FEWEST_SAMPLES:
            shifts += _averaged_shifts(quantiles, columns, people, seed)
    for shift in find_shifts(quantiles, columns, seed=seed):
        alike = (np.mean(shift.members == old.members) for old in shifts)
        if shift.explanations and not any(max(one, 1 - one) >= _SAME_GROUP for one in alike):
            column = shift.explanations[0].column
            p_value = _column_p(quantiles[:, :, shift.markers, MEDIAN], columns[column], people)
            # The markers and the column were chosen from the data, so all of them are paid for.
            p_value *= quantiles.shape[1] * quantiles.shape[2] * len(columns)
            shifts += [replace(shift, p_value=p_value)] * (p_value <= LEVEL)
    return sorted(shifts, key=lambda shift: -np.square(shift.effects).sum())


def _column_p(medians: Floats, values: Sequence[str], people: Ints) -> float:
    """The least p-value for a column's groups, over samples × gates × markers of medians."""
    by = Column("", tuple(values))
    try:
        design = make_design(by, patient=Column.of("patient", map(str, people)), levels=by.levels)
    except CannotAnswer:
        return 1.0
    gates = [design.average(own) for own in medians.transpose(1, 0, 2)]
    models = [Model.of(design, np.isfinite(own.sum(axis=1))) for own in gates]
    fits = [fit(model, own) for model, own in zip(models, gates, strict=True) if model]
    found = effects(fits, [LEAST_MARKER_SPREAD**2] * len(fits))
    return min((effect.p_value for own in found for effect in own), default=1.0)


def _is_condition(name: str, values: Sequence[str]) -> bool:
    """Whether a column tells a sample's condition, and does not merely name or number it."""
    shared = len(set(values)) < len(values) or Column(name, tuple(values)).kind == "date"
    return shared and not _NUMBERS_REPLICATES.search(name.casefold())


def _averaged_shifts(
    quantiles: Floats, columns: Mapping[str, Sequence[str]], units: Ints, seed: int
) -> list[Shift]:
    members = [np.flatnonzero(units == unit).tolist() for unit in range(units.max() + 1)]
    masked = np.ma.masked_invalid(quantiles)
    means = np.array([masked[rows].mean(axis=0).filled(np.nan) for rows in members])
    common = {
        name: [values[rows[0]] * (len({values[row] for row in rows}) == 1) for rows in members]
        for name, values in columns.items()
    }
    known = {name: values for name, values in common.items() if len(set(values) - {""}) > 1}
    found = find_shifts(means, known, seed=seed)
    return [replace(shift, members=shift.members[units]) for shift in found]
