"""Faults in time: the stretches of a run during which the instrument was not steady."""

from .run import QUARTILES, RunCheck, Stretch, check_run
from .stretches import (
    Kept,
    Removed,
    check_runs,
    clean,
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
