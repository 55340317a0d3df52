"""Groups of samples that differ, found without being told the batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats
from ..errors import CannotAnswer
from .explanations import Explanation, explain
from .splits import continuum_p_values, permutation_p_values, search

FEWEST_SAMPLES, MOST_SHIFTS, LEVEL = 4, 5, 0.05
LEAST_SEPARATION = 4.0
"""Standard deviations between groups for them to count without support from the sample sheet."""
LEAST_EFFECT = 0.02
"""The share of a marker's range below which a shift is not worth a cytometrist's time."""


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
    squares = sum(
        np.ma.filled(side.var(axis=0), 0) * n for side, n in zip(sides, sizes, strict=True)
    )
    variance = squares / np.maximum(sizes[0] + sizes[1] - 2, 1)
    # Clear means beyond both the error of the means and the spread of the samples.
    clear = gaps * (np.square(gaps) > variance * np.maximum(12 / sizes[0] + 12 / sizes[1], 2))
    return gaps, clear


def _effects(clear: Floats) -> Floats:
    return np.sign(clear.sum(axis=(0, 2))) * np.sqrt(np.square(clear).mean(axis=(0, 2)))
