"""The marks that the Review page puts on other pages' figures."""

from ..core.study.cohort import Cohort
from ..core.study.review.check import flagged_gates
from ..core.study.storage.results import Pending


def flags(cohort: Cohort) -> tuple[dict[tuple[str, str], str], str]:
    """The flagged gates with their reasons; and what to say while the check has not yet run."""
    try:
        return flagged_gates(cohort), ""
    except Pending:
        return {}, "The gates have not been checked yet, so none is marked."
