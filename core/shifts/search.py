"""Groups of samples that differ, found without being told the batches. Replicates count once."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..columns import Column
from ..compare import LEAST_MARKER_SPREAD, Model, codes_of, effects, fit, make_design
from ..errors import CannotAnswer
from ..review import MEDIAN
from .explanations import Explanation, explain
from .splits import continuum_p_values, permutation_p_values, search

FEWEST_SAMPLES, MOST_SHIFTS, LEVEL = 4, 5, 0.05
LEAST_SEPARATION = 4.0
"""Standard deviations between groups for them to count without support from the sample sheet."""
LEAST_EFFECT = 0.02
"""The share of a marker's range below which a shift is not worth a cytometrist's time."""
# Two groups that agree on this share of the samples are one finding.
_SAME_GROUP = 0.85
_NUMBERS_REPLICATES = re.compile(r"(^|[^a-z])(replicate|rep|repeat|aliquot|tube|well)s?($|[^a-z])")


@dataclass(frozen=True)
class Shift:
    """A group of samples that differs from the others.

    Attributes
    ----------
    members
        Which samples; always the smaller side.
    markers
        The positions of the markers responsible, the most important first.
    differences
        Gates x markers: the group's mean less the others', as a share of the marker's range;
        zero where it is not clear.
    effects
        For each marker, the root mean square of its clear differences, with their sign.
    explanations
        The columns that agree with the group, the best first.
    """

    members: Bools
    markers: tuple[int, ...]
    differences: Floats
    effects: Floats
    p_value: float
    explanations: tuple[Explanation, ...]

    @property
    def shares(self) -> Floats:
        """Each marker's share of the squared difference."""
        return np.square(self.effects) / np.square(self.effects).sum()


def find_shifts(
    quantiles: Floats, columns: Mapping[str, Sequence[str]], *, seed: int = 0
) -> list[Shift]:
    """The shifts in a cohort. Each is taken out of the data before the next is looked for.

    A split counts if it is a real gap that several gates share, or if a column agrees with it
    beyond chance. Where both were tried, its p-value is twice the smaller.

    Parameters
    ----------
    quantiles
        Samples x gates x markers x levels, for gates that do not overlap; NaN where a sample's
        gate is missing, tiny or wrong.
    columns
        What else is known of the samples. It plays no part in forming the groups.
    """
    if len(quantiles) < FEWEST_SAMPLES:
        raise CannotAnswer(
            f"Too few samples to look for groups: it takes at least {FEWEST_SAMPLES}, and this "
            f"study has {len(quantiles)}. Add samples."
        )
    # Two values a marker, for the dim and for the bright half of each gate.
    table = np.stack([quantiles[..., 1:4].mean(axis=3), quantiles[..., 3:6].mean(axis=3)], axis=3)
    common = np.isfinite(table).all(axis=(2, 3)).mean(axis=0) >= 0.7
    if not common.any():
        raise CannotAnswer(
            "No population has enough events in most samples to compare them. "
            "Choose larger populations, or leave out the samples that lack them."
        )
    table = table[:, common]
    known = np.isfinite(table)
    table = np.where(known, table - np.nanmedian(table, axis=0), 0)

    shifts: list[Shift] = []
    while len(shifts) < MOST_SHIFTS:
        found = _strongest(table, known, columns, seed)
        if found is None or any((found[0] == shift.members).all() for shift in shifts):
            break
        members, p_value, explanations = found
        gaps, clear = _differences(table, known, members)
        effects = _effects(clear)
        order = np.argsort(-np.abs(effects))
        responsible = order[np.abs(effects[order]) >= max(np.abs(effects).max() / 3, LEAST_EFFECT)]
        differences = np.zeros(quantiles.shape[1:3])
        differences[common] = np.where(clear.any(axis=2), gaps.mean(axis=2), 0)
        markers = tuple(responsible.tolist())
        shifts.append(Shift(members, markers, differences, effects, p_value, explanations))
        table = table - members[:, None, None, None] * gaps
        table = np.where(known, table - np.nanmedian(np.where(known, table, np.nan), axis=0), 0)
    return sorted(shifts, key=lambda shift: -np.square(shift.effects).sum())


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

    ``patients`` come from the column ``told_by``. A sample without one is a patient of its own.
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


def _strongest(
    table: Floats, known: Bools, columns: Mapping[str, Sequence[str]], seed: int
) -> tuple[Bools, float, tuple[Explanation, ...]] | None:
    """Of the splits that stand their test, the clearest; with its p-value and explanations."""
    standard = ((table - table.mean(axis=0)) / np.hypot(table.std(axis=0), 0.01)).astype(np.float32)
    if standard.shape[1] == 1:  # a lone gate's two halves are permuted against each other
        standard = standard.transpose(0, 3, 2, 1)
    splits = search(standard)
    p_gap = np.where(splits.separation >= LEAST_SEPARATION, continuum_p_values(splits), 1)
    if (p_gap <= LEVEL).any():
        p_gap = np.maximum(p_gap, permutation_p_values(standard, seed=seed))
    explanations = explain(splits.members, columns, seed=seed)
    p_sheet = [min((one.p_value for one in found), default=1) for found in explanations]
    p_values = (2 if columns else 1) * np.minimum(p_gap, p_sheet)
    for best in np.argsort(-splits.gain):
        effects = _effects(_differences(table, known, splits.members[best])[1])
        if p_values[best] <= LEVEL and np.abs(effects).max() >= LEAST_EFFECT:
            # The group now stands, so its explanations need not pay for the other searches.
            (agreeing,) = explain(splits.members[[best]], columns, seed=seed)
            likely = tuple(one for one in agreeing if one.p_value <= LEVEL)
            return splits.members[best], float(p_values[best]), likely
    return None


def _differences(table: Floats, known: Bools, members: Bools) -> tuple[Floats, Floats]:
    """The group's mean less the others' in each column, and the same where it is clear."""
    sides = [np.ma.array(table[rows], mask=~known[rows]) for rows in (members, ~members)]
    gaps = np.ma.filled(sides[0].mean(axis=0) - sides[1].mean(axis=0), 0)
    sizes = [np.maximum(side.count(axis=0), 1) for side in sides]
    variances = [np.ma.filled(side.var(axis=0), 0) for side in sides]
    squares = variances[0] * sizes[0] + variances[1] * sizes[1]
    variance = squares / np.maximum(sizes[0] + sizes[1] - 2, 1)
    # Clear means beyond both the error of the means and the spread of the samples.
    clear = gaps * (np.square(gaps) > variance * np.maximum(12 / sizes[0] + 12 / sizes[1], 2))
    return gaps, clear


def _effects(clear: Floats) -> Floats:
    return np.sign(clear.sum(axis=(0, 2))) * np.sqrt(np.square(clear).mean(axis=(0, 2)))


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
