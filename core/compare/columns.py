"""What a column of the sample sheet stands for: patients or batches."""

import re
from collections.abc import Sequence

from ..columns import Column

__all__ = ["Column", "is_batch", "patient_column"]

_SUFFIX = r"(s|[ _.-]?(id|no|nr|number|name|code|#))?\.?"
_PATIENT = re.compile(rf"(patient|donor|subject|individual|participant|animal|mouse){_SUFFIX}")
_BATCH = re.compile(
    r"(^|[^a-z])(batch|cent(re|er)|site|lab|laboratory|run|plate|instrument|cytometer|operator"
    rf"|experiment|date){_SUFFIX}($|[^a-z])"
)


def patient_column(names: Sequence[str]) -> str | None:
    """The first of these columns whose name says that it tells the patients apart."""
    return next((name for name in names if _PATIENT.fullmatch(name.strip().casefold())), None)


def is_batch(name: str) -> bool:
    """Whether a column's name says that it tells where, when or by whom samples were run."""
    return bool(_BATCH.search(name.casefold()))
