"""Events in each gate, and their median intensities."""

import numpy as np
import pandas as pd

from .cohort import Cohort
from .notes import Note
from .passes.medians import run_medians
from .results import Task

_STAGE = "Taking medians"
_COLUMNS = [
    "sample",
    "population",
    "count",
    "stored_count",
    "percent_of_parent",
    "percent_of_total",
    "automatic",
]
MEDIAN = "median "
UNMASKED = "count_before_cleaning"
"""The column that is compared with the stored counts, in a study with removed stretches."""


def gates_table(cohort: Cohort, *, medians: bool = False) -> pd.DataFrame:
    """One row for each gate of each sample. Medians are compensated, on the linear scale."""
    table = cohort.results.memo("gates table", lambda: _counts(cohort)).copy()
    if medians:
        values = cohort.results.memo("medians", lambda: _medians(cohort))
        table = pd.concat([table, values], axis=1)
    return table


def count_differs(table: pd.DataFrame) -> pd.Series:
    """Rows whose count is further from the stored one than FlowJo's binning explains."""
    gap = (table.get(UNMASKED, table["count"]) - table["stored_count"]).abs()
    return ((gap > 3) & (gap > 0.02 * table["stored_count"])).fillna(False).astype(bool)


def count_notes(cohort: Cohort) -> list[Note]:
    """Where the counts differ from those that the workspace stores."""
    table = gates_table(cohort)
    table["count"] = table.get(UNMASKED, table["count"])
    far = table[count_differs(table)]
    notes = []
    for gate, rows in far.groupby("population", sort=False):
        worst = rows.loc[(rows["count"] - rows["stored_count"]).abs().idxmax()]
        text = (
            f"{cohort.index.short[gate]} differs from the workspace's stored count by over 2%: "
            f"at worst {worst['count']:,} events here and {worst['stored_count']:,} there "
            f"({worst['sample']}). The stored count may be out of date: recalculate and save the "
            "workspace, and check that it belongs to these files."
        )
        notes.append(Note("warning", text, tuple(rows["sample"])))
    if near := int((table["count"] != table["stored_count"]).sum()) - len(far):
        text = (
            f"{near} counts differ slightly (by at most 2% or 3 events) from those stored in the "
            "workspace, as FlowJo bins events before it gates them. Both are in the table of gates."
        )
        notes.append(Note("info", text))
    return notes


def _counts(cohort: Cohort) -> pd.DataFrame:
    rows, unmasked = [], []
    for sample in cohort.gated:
        summary, columns = cohort.gating.summaries[sample], cohort.index.columns[sample]
        automatic = cohort.gating.automatic(sample)
        for gate, count in cohort.gating.counts(sample).items():
            parent = cohort.index.parents[gate]
            if len(cohort.index.paths[gate]) == 1:
                whole = summary.n_events
            elif (
                parent
                and parent in columns
                and summary.shared[columns[gate], columns[parent]] == count
            ):
                whole = summary.counts[columns[parent]]
            else:
                whole = 0  # The sample lacks the parent, or an accepted node reaches outside it.
            percents = (100 * count / whole if whole else np.nan, 100 * count / summary.n_events)
            stored = summary.stored_counts[columns[gate]]
            rows.append((sample, gate, count, stored, *percents, gate in automatic))
            unmasked.append(summary.unmasked_counts[columns[gate]])
    kinds = ["int64", "Int64", "float64", "float64", "bool"]
    table = pd.DataFrame(rows, columns=_COLUMNS).astype(dict(zip(_COLUMNS[2:], kinds, strict=True)))
    masked = any(sample.mask for sample in cohort.data.samples.values())
    return table.assign(**{UNMASKED: unmasked}) if masked else table


def _medians(cohort: Cohort) -> pd.DataFrame:
    tasks = {}
    for name in cohort.gated:
        reader, summary = cohort.pipeline.reader(name), cohort.gating.summaries[name]
        key = (reader.sample.events_key, reader.gating.key, reader.columns)
        entry = cohort.results.cache.entry("medians", key)
        tasks[name] = Task(
            entry, (reader, summary.members, summary.counts, entry), summary.n_events
        )
    cohort.results.ensure(_STAGE, run_medians, tasks)
    parts = [np.empty((0, len(cohort.markers)))]
    for name, task in tasks.items():
        rows = [cohort.index.columns[name][gate] for gate in cohort.gating.counts(name)]
        parts.append(cohort.results.load(_STAGE, run_medians, name, task)["medians"][rows])
    return pd.DataFrame(np.concatenate(parts), columns=[MEDIAN + m for m in cohort.markers])
