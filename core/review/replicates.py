"""Shifts in a cohort where several samples come from one patient."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints
from ..compare.design import codes_of
from ..errors import CannotAnswer
from .covariates import ISO_DATE
from .shifts import FEWEST_SAMPLES, Shift, find_shifts

_NUMBERS_REPLICATES = re.compile(r"(^|[^a-z])(replicate|rep|repeat|aliquot|tube|well)s?($|[^a-z])")


def find_patient_shifts(
    quantiles: Floats,
    columns: Mapping[str, Sequence[str]],
    patients: Sequence[str],
    *,
    seed: int = 0,
) -> list[Shift]:
    """`find_shifts`, in which replicates count once.

    Replicates are a patient's samples that agree in all that is known of them, and are averaged.
    A group that takes some of a patient's samples and leaves others, as a centre does, is judged on
    those averages. A group of whole patients must stand with each patient as one.

    Parameters
    ----------
    patients
        Each sample's patient; an empty text makes it a patient of its own.
    """
    people = codes_of(name or row for row, name in enumerate(patients))
    if people.max() + 1 == len(people):
        return find_shifts(quantiles, columns, seed=seed)
    telling = [values for name, values in columns.items() if _is_condition(name, values)]
    runs = codes_of(zip(people.tolist(), *telling, strict=True))
    if runs.max() + 1 < FEWEST_SAMPLES:
        raise CannotAnswer(
            f"Too few samples to look for groups: it takes at least {FEWEST_SAMPLES}, and "
            f"replicates count once, which leaves {runs.max() + 1}. Add patients."
        )
    shifts = _averaged_shifts(quantiles, columns, runs, seed)
    if runs.max() > people.max():
        shifts = [one for one in shifts if set(people[one.members]) & set(people[~one.members])]
        if people.max() + 1 >= FEWEST_SAMPLES:
            shifts += _averaged_shifts(quantiles, columns, people, seed)
    return sorted(shifts, key=lambda shift: -np.square(shift.effects).sum())


def _is_condition(name: str, values: Sequence[str]) -> bool:
    """Whether a column tells a sample's condition, and does not merely name or number it."""
    shared = len(set(values)) < len(values) or all(map(ISO_DATE.match, filter(None, values)))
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
