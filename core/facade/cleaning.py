"""Was the instrument steady, and which stretches of a run are removed?"""

from ..cleaning.run import QUARTILES, RunCheck, Stretch
from ..study.cleaning import (
    Removed,
    accept_proposed,
    check_runs,
    in_seconds,
    put_back,
    remove_stretch,
    run_check,
    run_notes,
    runs,
    sample_stretches,
    stretches_table,
)

__all__ = [
    "QUARTILES", "Removed", "RunCheck", "Stretch", "accept_proposed", "check_runs", "in_seconds",
    "put_back", "remove_stretch", "run_check", "run_notes", "runs", "sample_stretches",
    "stretches_table",
]  # fmt: skip
