"""Reading a column of the sample sheet: as groups, as numbers, as patients or as batches."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..cytometry.names import natural_key, population_key

_SUFFIX = r"(s|[ _.-]?(id|no|nr|number|name|code|#))?\.?"
_PATIENT = re.compile(rf"(patient|donor|subject|individual|participant|animal|mouse){_SUFFIX}")
_BATCH = re.compile(
    r"(^|[^a-z])(batch|cent(re|er)|site|lab|laboratory|run|plate|instrument|cytometer|operator"
    rf"|experiment|date){_SUFFIX}($|[^a-z])"
)
_CONTROL = re.compile(
    r"(healthy|control|ctrl|ref|reference|unstim|unstimulated|untreated|vehicle|placebo|mock|dmso"
    r"|baseline|before|pre|wt|wild.?type|normal|naive|hc|hd|none|no|false|negative)s?($|[^a-z])"
)
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "-", "?"})
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Column:
    """One text for each sample; ``""`` where it is not known."""

    name: str
    values: tuple[str, ...]

    @classmethod
    def of(cls, name: str, typed: Iterable[str]) -> "Column":
        """Values that differ in case or spacing only take the first spelling; NA is no value."""
        spellings = dict.fromkeys(_MISSING, "")
        keyed = ((population_key(text), text.strip()) for text in typed)
        return cls(name, tuple(spellings.setdefault(key, text) for key, text in keyed))

    @property
    def levels(self) -> list[str]:
        """The values: numbers in order, and names with any that means a control first."""
        found = sorted(set(self.values) - {""}, key=natural_key)
        if all(map(_NUMBER.fullmatch, found)):
            return sorted(found, key=_number)
        return sorted(found, key=lambda level: not _CONTROL.match(level.casefold()))

    def numbers(self) -> Floats | None:
        """The values as numbers, NaN where there is none; None unless all are numbers."""
        if not all(map(_NUMBER.fullmatch, set(self.values) - {""})):
            return None
        return np.array([_number(text) if text else np.nan for text in self.values])

    def days(self) -> Floats | None:
        """The same for dates, in days."""
        if not all(map(_DATE.match, set(self.values) - {""})):
            return None
        try:
            dates = np.array([text[:10] for text in self.values], "datetime64[D]")
        except ValueError:
            return None
        return (dates - np.datetime64(0, "D")) / np.timedelta64(1, "D")

    def take(self, rows: Iterable[int]) -> "Column":
        return Column(self.name, tuple(self.values[row] for row in rows))


def patient_column(names: Sequence[str]) -> str | None:
    """The first of these columns whose name says that it tells the patients apart."""
    return next((name for name in names if _PATIENT.fullmatch(name.strip().casefold())), None)


def is_batch(name: str) -> bool:
    """Whether a column's name says that it tells where, when or by whom samples were run."""
    return bool(_BATCH.search(name.casefold()))


def _number(text: str) -> float:
    return float(text.replace(",", "."))
