"""The report's section on faults in time."""

from collections.abc import Iterator

import pandas as pd

from ...core.cleaning import (
    in_seconds,
    run_check,
    run_notes,
    runs,
    sample_stretches,
    stretch_states,
    stretches_table,
)
from ...core.cohort import Cohort
from ...core.notes import counted
from ..report_parts import Group, Notes, Part, Picture, Table, Text, finding, percent
from .figures import run_figure, shown_markers

_MOST_PICTURES, _MARKERS = 12, 2
_IN_WORDS = {"removed": "removed", "kept": "kept", "proposed": "proposed and still in use"}
_IN_TABLE = {"removed": "Removed", "kept": "Kept", "proposed": "In use"}


def unsteady_runs(cohort: Cohort) -> Iterator[Part]:
    table = stretches_table(cohort)
    table["state"] = stretch_states(table)
    said = [
        f"{len(rows)} {words}, in {counted(rows['sample'].nunique(), 'sample')}."
        for state, words in _IN_WORDS.items()
        if len(rows := table[table["state"] == state])
    ]
    if said:
        yield finding(f"Unsteady stretches: {' '.join(said)}")
        yield Text("The events of a removed stretch count nowhere in this report.")
        titles = ["Sample", "Events", "Time", "Of the run", "What happened", "State"]
        yield Table(titles, [_row(one) for _, one in table.iterrows()], ["Of the run"])
    else:
        yield finding("No unsteady stretch was found.")
    yield Notes(run_notes(cohort, runs(cohort)))
    for sample in table.groupby("sample")["percent"].sum().nlargest(_MOST_PICTURES).index:
        run, stretches = run_check(cohort, sample), sample_stretches(cohort, sample)
        markers = shown_markers(run, stretches, _MARKERS)
        figure = run_figure(run, markers, stretches, in_seconds=in_seconds(cohort, sample))
        caption = "Quartiles, before compensation. Red is removed, grey kept and amber proposed."
        yield Group(sample, [Picture(figure, caption)], whole=True)


def _row(one: pd.Series) -> list[str]:
    times = f"{one['start_time']:.5g} to {one['end_time']:.5g}"
    return [
        one["sample"],
        f"{one['first_event']:,} to {one['last_event']:,}",
        "–" if pd.isna(one["start_time"]) else times,
        percent(one["percent"] / 100),
        one["reason"],
        _IN_TABLE[one["state"]],
    ]
