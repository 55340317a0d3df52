"""What a sample's shares are in a group of the references. The patient is the unit."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..cohort import Cohort, cached, find_group, found_patients, known_columns, sheet_columns
from ..column_roles import is_batch, is_replicate, names_patients
from ..counts import holds
from ..lookup import not_found

ALL = "all"
FEWEST_FOR_A_RANGE = 20
"""Fewer patients give only an observed spread."""
FEWEST_TO_MARK = 5
"""Outside the spread of fewer, over a third of all ordinary patients would lie."""
_HEALTHY = re.compile(r"(?i)(healthy|normal|controls?|ctrl|reference|hc|hd)\b")
_CENTRAL = 2.5, 97.5
_MOST_SPECIMENS = 12  # kinds; an age that goes up from visit to visit is none


@dataclass(frozen=True)
class Range:
    """A share in percent, among so many patients. It is NaN among none."""

    patients: int
    low: float = np.nan
    median: float = np.nan
    high: float = np.nan

    @classmethod
    def of(cls, shares: Sequence[float]) -> "Range":
        """The central 95%, at the ranks p(n + 1) as in CLSI EP28; under 40, that is all of them."""
        if not len(shares):
            return cls(0)
        low, high = np.percentile(shares, _CENTRAL, method="weibull").tolist()
        return cls(len(shares), low, float(np.median(shares)), high)

    @property
    def kind(self) -> str:
        if not self.patients:
            return ""
        return "reference range" if self.patients >= FEWEST_FOR_A_RANGE else "observed spread"

    def side(self, share: float) -> str:
        """``above`` or ``below``, for a share that lies outside."""
        if self.patients < FEWEST_TO_MARK:
            return ""
        return "above" if share > self.high else "below" if share < self.low else ""


@cached
def reference_groups(cohort: Cohort) -> dict[str, list[str]]:
    """Each ``COLUMN=VALUE`` and FlowJo group that some references have, with its samples."""
    joint, groups = cohort.joint, dict[str, list[str]]()
    for name, column in known_columns(joint).items():
        in_sheet = name in joint.sheet and column.kind != "date" and not names_patients(column)
        for sample, value in zip(joint.samples, column.values, strict=True):
            if in_sheet and value:
                groups.setdefault(f"{name}={value}", []).append(sample)
            elif name.startswith("in ") and value == "yes":
                groups.setdefault(name.removeprefix("in "), []).append(sample)
    groups[ALL] = list(joint.samples)
    references = set(givers(cohort))
    return {g: own for g, own in groups.items() if g == ALL or references.intersection(own)}


def find_reference_group(cohort: Cohort, typed: str) -> str:
    if group := find_group(typed, groups := reference_groups(cohort)):
        return group
    raise not_found("`against`", "group of the references", typed, list(groups))


@cached
def healthy_group(cohort: Cohort) -> str:
    """The group whose name says that it is healthy, but no tube of each patient; else all."""
    parts = ((group, *group.rpartition("=")[::2]) for group in reference_groups(cohort))
    named = ((g, title) for g, title, value in parts if _HEALTHY.match(value))
    kinds = _specimens(cohort, givers(cohort))
    return next((g for g, title in named if title not in kinds and not is_batch(title)), ALL)


@cached
def patients(cohort: Cohort) -> dict[str, str]:
    """Each sample's patient, by any column that names one; ``""`` where none does."""
    joint = cohort.joint
    columns = [found_patients(joint), *filter(names_patients, known_columns(joint).values())]
    values = [one.values for one in columns if one]
    return {
        name: next((own[row].casefold() for own in values if own[row]), "")
        for row, name in enumerate(joint.samples)
    }


@cached
def givers(cohort: Cohort) -> tuple[str, ...]:
    """The samples that have a share to give to a range."""
    joint = cohort.joint
    return tuple(s for s in joint.gated if any(_gives(joint, s, g) for g in joint.index.columns[s]))


def _gives(joint: Cohort, sample: str, gate: str | None) -> bool:
    """A person stands for the gate; as for a population that was accepted for all samples."""
    gating = joint.gating
    if gate in gating.found_gates and (sample, gate) not in gating.rejected:
        return _gives(joint, sample, joint.index.parents[gate])
    return (sample, gate) not in gating.excluded


def _specimens(cohort: Cohort, among: Collection[str]) -> dict[str, dict[str, str]]:
    """The columns that tell a patient's samples apart, as the tissue or the stimulus does."""
    joint, found = cohort.joint, {}
    for column in sheet_columns(joint):
        values = dict(zip(joint.samples, column.values, strict=True))
        own = pd.DataFrame({"patient": patients(cohort), "value": values}).loc[list(among)]
        own = own[(own != "").all(axis=1)]
        several = own.groupby("patient")["value"].agg(["size", "nunique"]).query("size > 1")
        shared = own.groupby("value")["patient"].transform("nunique") > 1
        is_kind = not (is_batch(column.name) or is_replicate(column.name) or column.kind == "date")
        differs = (several["nunique"] > 1).mean() >= 0.5 and shared.mean() >= 0.5
        if is_kind and differs and len(column.levels) <= _MOST_SPECIMENS:
            found[column.name] = values
    return found


@dataclass(frozen=True)
class Peers:
    """The samples that a range rests on, each with its patient.

    They are ``alike`` in some ``COLUMN=VALUE``, and ``averaged`` over other columns.
    """

    patients: dict[str, str]
    alike: list[str]
    averaged: list[str]


def peers(cohort: Cohort, sample: str, group: str) -> Peers:
    """The group's specimens of the sample's kind; never its patient's. Copies count once."""
    known, samples = patients(cohort), cohort.joint.data.samples
    own, found = samples[sample].content, dict[str, str]()
    same = {known[name] for name in known if samples[name].content == own} - {""}
    members = [name for name in reference_groups(cohort).get(group, ()) if name in givers(cohort)]
    kinds = _specimens(cohort, members)
    told = {column: values for column, values in kinds.items() if values[sample]}
    for name in members:
        alike = all(values[name] in ("", values[sample]) for values in told.values())
        if alike and samples[name].content != own and known[name] not in same:
            found.setdefault(samples[name].content, name)
    return Peers(
        {name: known[name] or content for content, name in found.items()},
        [f"{column}={values[sample]}" for column, values in told.items()],
        [column for column in kinds if column not in told],
    )


def gate_range(cohort: Cohort, gate: str, whole: str | None, among: dict[str, str]) -> Range:
    """A gate's share of ``whole``. A patient's samples are averaged; unchecked gates give none."""
    joint, shares = cohort.joint, {}
    for name in among:
        counts, gating = joint.gating.counts(name), joint.gating
        if gate not in counts or not (_gives(joint, name, gate) and _gives(joint, name, whole)):
            continue
        total = counts.get(whole, 0) if whole else gating.summaries[name].n_events
        if total and (not whole or holds(joint, name, whole, gate)):
            shares[name] = 100 * counts[gate] / total
    return Range.of(pd.Series(shares, dtype=float).groupby(among).mean().tolist())
