"""Was the instrument steady, and which stretches of a run are removed?"""

from ..cleaning.run import QUARTILES, RunCheck, Stretch
from ..study.cleaning import (
    Kept,
    Removed,
    check_runs,
    decide_proposed,
    in_seconds,
    put_back,
    remove_stretch,
    run_check,
    run_notes,
    runs,
    sample_stretches,
    stretch_states,
    stretches_table,
    waiting_percents,
)

__all__ = [
    "QUARTILES", "Kept", "Removed", "RunCheck", "Stretch", "check_runs", "decide_proposed",
    "in_seconds", "put_back", "remove_stretch", "run_check", "run_notes", "runs",
    "sample_stretches", "stretch_states", "stretches_table", "waiting_percents",
]  # fmt: skip
