"""Who is compared with whom. The patient is the unit, and replicates are averaged first."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..column_roles import is_batch, is_housing, names_patients
from ..columns import Column
from ..errors import CannotAnswer

FEWEST_IN_GROUP = 2
"""One patient shows nothing of how a group varies."""
# Doses whose largest is this many times the smallest come from a dilution series.
_SERIES_RATIO = 30


class TooFew(CannotAnswer):
    """No two groups are left. ``left_out`` is as in `Design`."""

    def __init__(self, message: str, left_out: dict[str, list[int]]) -> None:
        super().__init__(message)
        self.left_out = left_out


@dataclass(frozen=True)
class Factor:
    """The second factor of an interaction. Its fields are as in `Design`."""

    name: str
    levels: tuple[str, ...]
    groups: Ints
    trend: Floats | None
    step: str


@dataclass(frozen=True)
class Design:
    """A comparison's units: each patient, or with pairing each patient under one condition.

    Attributes
    ----------
    units
        Each sample's unit, or −1 for a sample that is left out.
    levels, groups
        The groups' names, the reference first; and each unit's place among them.
    trend, step
        Each unit's number where the column is one, such as a dose; and what an effect is per.
    patients, blocks
        Each unit's patient and pair. Without pairing all pairs are 0.
    covariates
        Units × columns of what is adjusted for.
    left_out
        The positions of the samples that take no part, by the reason.
    pairwise
        Every two groups are tested on their own.
    second
        If there is one, what is tested is whether the effect of ``by`` depends on it. A unit is
        then one patient under one value of each.
    """

    by: str
    units: Ints
    levels: tuple[str, ...]
    groups: Ints
    trend: Floats | None
    step: str
    patients: Ints
    blocks: Ints
    covariates: Floats
    paired_by: str
    patient: str
    adjusted: tuple[str, ...]
    left_out: dict[str, list[int]]
    pairwise: bool = False
    second: Factor | None = None

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def is_plain(self) -> bool:
        """Whether one test is of all the groups, and of nothing else."""
        return not self.pairwise and not self.second

    @property
    def asked(self) -> str:
        """What is compared by, in words."""
        return f"{self.by} × {self.second.name}" if self.second else self.by

    def parts(self) -> dict[tuple[int, ...], "Design"]:
        """What is tested: this design, or for every two groups the design without the others."""
        if not self.pairwise:
            return {(): self}
        own = self.groups[self.units]
        pairs = combinations(range(len(self.levels)), 2)
        return {
            two: replace(self, units=np.where(np.isin(own, two), self.units, -1)) for two in pairs
        }

    def contrast(self, groups: Sequence[int]) -> str:
        """The `Effect.groups` in words."""
        words = self.step or f"{self.levels[groups[1]]} vs {self.levels[groups[0]]}"
        if not (second := self.second):
            return words
        other = second.step or f"{second.levels[groups[3]]} vs {second.levels[groups[2]]}"
        return f"({words}) × ({other})"

    def counted(self) -> str:
        """How many independent patients, cages or batches there are, in words."""
        shared = any(is_batch(name) or is_housing(name) for name in self.patient.split(" and "))
        noun = f"values of {self.patient}" if shared else "patients"
        return f"{len(set(self.patients))} {noun}"

    def average(self, values: Floats) -> Floats:
        """Samples × ... as units × ...: the mean of each unit's values that are not NaN."""
        used = self.units >= 0
        known = np.isfinite(values[used])
        sums, counts = np.zeros((2, len(self), *values.shape[1:]))
        np.add.at(sums, self.units[used], np.where(known, values[used], 0))
        np.add.at(counts, self.units[used], known)
        return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)

    def total(self, values: Floats | Bools) -> Floats:
        """One value a sample, summed over each unit."""
        used = self.units >= 0
        return np.bincount(self.units[used], values[used], len(self)).astype(float)


def make_design(
    by: Column,
    *,
    patient: Column | None = None,
    pair: Column | None = None,
    adjust: Sequence[Column] = (),
    levels: Sequence[str] = (),
    excluded: Mapping[str, Sequence[int]] | None = None,
    pairwise: bool = False,
    second: Column | None = None,
) -> Design:
    """The design of a comparison.

    Parameters
    ----------
    by
        The groups. More than two different numbers are tested for a trend.
    patient
        Samples of one patient in one group are replicates. Where most patients have samples in
        several groups, they are paired. Without it, each sample or each ``pair`` is a patient.
    pair
        Samples are compared within each of its values.
    adjust
        Covariates: numbers and dates as slopes, and names and batches as groups.
    levels
        Compare only these values of ``by``, as groups, with the first as the reference.
    excluded
        The positions of samples that must take no part, by the reason.
    pairwise
        Test every two values of ``by``, as groups.
    second
        Test the interaction of ``by`` with this column, whose numbers are a trend likewise.

    Raises
    ------
    TooFew
        Where fewer than two groups have two patients.
    """
    rows, left_out = list(range(len(by.values))), {}

    def leave_out(reason: str, unwanted: Iterable[int]) -> None:
        if gone := set(unwanted):
            left_out[reason] = sorted(gone)
            rows[:] = [row for row in rows if row not in gone]

    for reason, unwanted in (excluded or {}).items():
        leave_out(reason, unwanted)
    for column in filter(None, (by, second, *adjust, pair)):
        leave_out(f"no {column.name} is given", (r for r in rows if not column.values[r]))
    if levels:
        leave_out("not in the groups chosen", (r for r in rows if by.values[r] not in levels))
    named = levels or pairwise or is_batch(by.name) or names_patients(by)  # Batch 3 is no dose.
    numbers = None if named else by.numbers()
    others = [one for one in (second, *adjust) if one and not is_batch(one.name)]
    for column in [by] * (not named) + others:
        if (read := column.numbers()) is not None:
            leave_out(f"its {column.name} is no number", (r for r in rows if np.isnan(read[r])))
    if numbers is not None:  # 0.5 and 0.50 are one dose.
        by = Column(by.name, tuple("" if np.isnan(x) else f"{x:.12g}" for x in numbers))
    is_trend = numbers is not None and len(by.take(rows).levels) > 2

    owner, cells = patient or pair, crossed(by, second)
    person = [(owner and owner.values[row]) or (row,) for row in range(len(by.values))]
    crossing = _in_several_groups(rows, person, cells)
    within = 2 * len(crossing) >= len({person[row] for row in rows}) and bool(crossing)
    pairing = owner if within or not patient else pair
    if within and pair and pair.name != (owner or pair).name:
        adjust = [*adjust, pair]
    elif patient and not within and not (pair and pair.name == patient.name):
        reason = "this patient has samples in several groups, and most do not"
        leave_out(reason, (row for row in rows if person[row] in crossing))
    if patient and pair and pairing is pair and _in_several_groups(rows, person, pair):
        # A patient whose replicates lie in several pairs belongs to none, so it is a covariate.
        pairing, adjust = None, [*adjust, pair]
    block = [(pairing.values[row] or (row,)) if pairing else 0 for row in range(len(by.values))]

    if not is_trend:
        members = defaultdict(set)
        for row in rows:
            members[by.values[row]].add(person[row])
        lone = (row for row in rows if len(members[by.values[row]]) < FEWEST_IN_GROUP)
        what = f"its {owner.name} is the only one" if owner else "it is the only sample"
        leave_out(f"{what} in its {by.name}", lone)
    if pairing:
        complete = _in_several_groups(rows, block, cells)
        reason = f"no sample of the same {pairing.name} has another {cells.name}"
        leave_out(reason, (row for row in rows if block[row] not in complete))
    present = by.take(rows).levels
    names = [level for level in levels if level in present] or present
    if len(names) < 2 or (second and len(second.take(rows).levels) < 2):
        raise TooFew(f"Too few samples to compare by {crossed(by, second).name}.", left_out)

    units = np.full(len(by.values), -1)
    units[rows] = codes_of((person[row], cells.values[row]) for row in rows)
    first = np.array(rows)[np.unique(units[rows], return_index=True)[1]]
    trend, step = (
        _trend(numbers[first], by.name) if is_trend and numbers is not None else (None, "")
    )
    table = np.hstack([np.empty((len(rows), 0)), *(_covariate(c.take(rows)) for c in adjust)])
    return Design(
        by=by.name,
        units=units,
        levels=tuple(names),
        groups=np.array([names.index(by.values[row]) for row in first]),
        trend=trend,
        step=step,
        patients=codes_of(person[row] for row in first),
        blocks=codes_of(block[row] for row in first),
        covariates=np.array([table[units[rows] == u].mean(axis=0) for u in range(len(first))]),
        paired_by=pairing.name if pairing else "",
        patient=owner.name if owner else "",
        adjusted=tuple(column.name for column in adjust),
        left_out=left_out,
        pairwise=pairwise and len(names) > 2,
        second=_factor(second.take(first)) if second else None,
    )


def crossed(by: Column, second: Column | None) -> Column:
    """A group for each combination of two columns' values."""
    if second is None:
        return by
    both = zip(by.values, second.values, strict=True)
    return Column(f"{by.name} or {second.name}", tuple(repr(two) * all(two) for two in both))


def _factor(column: Column) -> Factor:
    levels = column.levels
    numbers = None if is_batch(column.name) or len(levels) < 3 else column.numbers()
    trend, step = (None, "") if numbers is None else _trend(numbers, column.name)
    groups = np.array([levels.index(value) for value in column.values])
    return Factor(column.name, tuple(levels), groups, trend, step)


def _in_several_groups(rows: list[int], owners: Sequence[Hashable], by: Column) -> set[Hashable]:
    seen = defaultdict(set)
    for row in rows:
        seen[owners[row]].add(by.values[row])
    return {owner for owner, groups in seen.items() if len(groups) > 1}


def codes_of(keys: Iterable[Hashable]) -> Ints:
    """Equal keys get one number, counting from 0 in the order in which they first come."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.int64)


def _trend(numbers: Floats, name: str) -> tuple[Floats, str]:
    """A dilution series on a log scale, with a zero one step below it; else the numbers."""
    doses = np.unique(numbers[numbers > 0])
    if numbers.min() < 0 or len(doses) < 2 or not _is_series(doses):
        return numbers, f"per unit of {name}"
    zero = np.log10(doses[0]) - np.median(np.diff(np.log10(doses)))
    logs = np.log10(numbers, out=np.full(len(numbers), zero), where=numbers > 0)
    return logs, f"per tenfold {name}"


def _is_series(doses: Floats) -> bool:
    """Ages or days can span as much as doses, but in even steps and not in even ratios."""
    low, high, middle = doses[0], doses[-1], np.exp(np.median(np.log(doses)))
    geometric = abs(middle - np.sqrt(low * high)) < abs(middle - (low + high) / 2)
    return bool(high >= _SERIES_RATIO * low and geometric)


def _covariate(column: Column) -> Floats:
    numbers = None if is_batch(column.name) else column.numbers()
    # Dates that the samples share are batches. Dates that they do not are a drift.
    if numbers is None and 2 * len(column.levels) > len(column.values):
        numbers = column.days()
    if numbers is not None:
        return ((numbers - numbers.mean()) / (numbers.std() or 1))[:, None]
    return (np.array(column.values)[:, None] == np.array(column.levels[1:], str)).astype(float)
