"""What a frozen study may say of its patients: codes for their names, and the groups asked for."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

import pandas as pd

from ..cohort import Cohort, find_column, found_patients, patients_of, sheet_columns
from ..column_roles import is_batch
from ..columns import Column
from ..errors import InputError

_CODE = re.compile(r"R[PB]?\d+")
_SHORTEST_NAME = 3  # "B" or "12" in a gate's name tells nothing, whatever a sample is called


def codes(values: Sequence[str], prefix: str) -> list[str]:
    """A number for each different value, in the order in which they first come."""
    levels = {value: at for at, value in enumerate(dict.fromkeys(filter(None, values)), 1)}
    digits = max(len(str(len(levels))), 2)
    return [value and f"{prefix}{levels[value]:0{digits}}" for value in values]


def group_columns(cohort: Cohort) -> list[str]:
    """The sheet's columns that can be kept: in most samples, they have a value that is shared."""
    return [
        one.name
        for one in sheet_columns(cohort)
        if one.kind != "date" and 2 * _given(_shared(cohort, one)) > _given(one.values)
    ]


def _shared(cohort: Cohort, column: Column) -> list[str]:
    """The column without the values that only one patient has."""
    patients = (patient or name for name, patient in patients_of(cohort).items())
    sizes = Counter(value for value, _ in set(zip(column.values, patients, strict=True)))
    return [value * (sizes[value] > 1) for value in column.values]


def _given(values: Sequence[str]) -> int:
    return sum(map(bool, values))


def frozen_sheet(cohort: Cohort, keep: Sequence[str]) -> pd.DataFrame:
    """Patients and batches as codes, by which they are held out together; and the columns to keep.

    A value that a single patient has is dropped.
    """
    columns = {}
    if patients := found_patients(cohort):
        title = patients.name if patients.name in cohort.sheet else "patient"
        columns[title] = codes(patients.values, "RP")
    for one in sheet_columns(cohort):
        if is_batch(one.name) and one.name not in columns:
            columns[one.name + " (coded)" * (one.kind == "date")] = codes(one.values, "RB")
    for one in (_kept(cohort, typed) for typed in keep):
        columns[one.name] = _shared(cohort, one)
    return pd.DataFrame(columns, index=list(cohort.samples), dtype=str)


def _kept(cohort: Cohort, typed: str) -> Column:
    column = find_column(cohort, typed, "`keep`")
    if column.name not in (offered := group_columns(cohort)):
        cause = f"{column.name} could tell who a patient is, or is no column of the sheet"
        remedy = f"Keep only groups, such as {offered[0]}." if offered else "Keep none."
        raise InputError("`keep`", cause, remedy)
    return column


def refuse_names(cohort: Cohort, kept: object) -> None:
    """Refuse to go on if any text that is to be kept holds a sample's or a patient's name."""
    files = (PurePosixPath(cohort.data.samples[name].file).stem for name in cohort.samples)
    names = {*cohort.samples, *files, *patients_of(cohort).values()}
    channels = {cohort.data.samples[name].source.channels for name in cohort.samples}
    texts = (f"{one.name} {one.label}" for own in channels for one in own)
    names -= set(re.findall(r"\b\d{3}\b", " ".join(texts)))  # The filter 530/30 is not patient 530.
    telling = [re.escape(name) for name in sorted(names) if len(name) >= _SHORTEST_NAME]
    pattern = re.compile(rf"(?<![^\W_])({'|'.join(telling)})(?![^\W_])", re.IGNORECASE)
    for text in dict.fromkeys(_texts(kept)) if telling else ():
        if (found := pattern.search(text)) and not _CODE.fullmatch(text):
            raise InputError(
                cohort.data.folder.name,
                f"cannot be frozen, because '{text}' holds the name {found[1]}",
                "Rename that gate or the sample, or do not keep that column. Nothing was written.",
            )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
