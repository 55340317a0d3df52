"""The events in each gate, and their median intensities: a row a gate, or a row a sample."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .cohort import Cohort
from .lookup import not_found, only
from .medians import median_markers, sample_medians
from .notes import Note, listing

MEDIAN = "median "
SHARES = ("count", "percent_of_parent", "percent_of_total")
ALL_EVENTS = "all events"
UNMASKED = "count_before_cleaning"
"""The column that is compared with the stored counts, in a study with removed stretches."""
NO_GATES = (
    "No sample has gates. Put a FlowJo, Gating-ML or FACSDiva file, or a <sample>.labels.csv for "
    "each gated sample, in the study's folder; or draw gates on the Gates page."
)
_COLUMNS = {
    "sample": object,
    "population": object,
    "count": "int64",
    "stored_count": "Int64",
    "percent_of_parent": "float64",
    "percent_of_total": "float64",
    "automatic": "bool",
    "own_path": object,
    UNMASKED: "int64",
}
# FlowJo bins events before it gates them, which moves a count by up to this much.
_BINNING_EVENTS, _BINNING_SHARE = 3, 0.02


def count_table(cohort: Cohort) -> pd.DataFrame:
    """The counts and shares of `gates_table`, which need no pass but the first."""
    cohort = cohort.of_all_panels()
    return cohort.results.memo("gates table", lambda: _counts(cohort)).copy()


def gates_table(cohort: Cohort, *, medians: bool = False) -> pd.DataFrame:
    """One row for each gate of each sample, of every panel unless one was chosen.

    ``own_path`` is there if some sample's tree differs, and holds the gate's path in that sample.
    Medians are compensated and linear, for each marker that the sample has. In a study without
    gates they are those of all events. ``attrs["notes"]`` holds what the user should be told.
    """
    cohort = cohort.of_all_panels()
    table = count_table(cohort)
    if medians and not cohort.gated:
        sizes = {name: summary.n_events for name, summary in cohort.gating.summaries.items()}
        rows = [(name, ALL_EVENTS, n, None, np.nan, 100, False, "", n) for name, n in sizes.items()]
        table = _table(rows)[table.columns]
    if medians:
        found = sample_medians(cohort)
        gates = table["population"] if cohort.gated else [""] * len(table)
        values = found.reindex(list(zip(table["sample"], gates, strict=True)))
        table = pd.concat([table, values.add_prefix(MEDIAN).set_axis(table.index)], axis=1)
    table.attrs["notes"] = list(_table_notes(cohort))
    return table


def measures(cohort: Cohort) -> list[str]:
    """The columns of `gates_table` that a wide table can hold."""
    return [*SHARES, *(MEDIAN + marker for marker in median_markers(cohort.of_all_panels()))]


def measure_table(cohort: Cohort, measure: str) -> pd.DataFrame:
    """Samples × gates for one of the `measures`; NaN where a sample has no such gate."""
    return _pivot(cohort, gates_table(cohort, medians=measure not in SHARES), measure)


def wide_table(cohort: Cohort, *, medians: bool = False, measure: str = "") -> pd.DataFrame:
    """One row a sample: the sheet's columns, its ``events``, and then its gates.

    With one ``measure`` a column is named after its gate, and otherwise ``GATE | MEASURE``.
    """
    cohort = cohort.of_all_panels()
    wanted = (
        [_find_measure(cohort, measure)] if measure else measures(cohort) if medians else SHARES
    )
    long = gates_table(cohort, medians=not set(wanted) <= set(SHARES))
    parts = {name: _pivot(cohort, long, name).reindex(cohort.samples) for name in wanted}
    columns = {
        gate if measure else f"{gate} | {name}": parts[name][gate]
        for gate in parts[wanted[0]].columns
        for name in wanted
    }
    own: dict[str, Any] = {"events": [s.n_events for s in cohort.gating.summaries.values()]}
    if long["automatic"].any():
        automatic = (sorted(cohort.gating.automatic(name)) for name in cohort.samples)
        own["automatic_gates"] = ["; ".join(gates) for gates in automatic]
    values = pd.DataFrame(columns, index=cohort.sheet.index)
    table = pd.concat([cohort.sheet, pd.DataFrame(own, index=values.index), values], axis=1)
    table = table.rename_axis("sample").reset_index(allow_duplicates=True)
    table.attrs["notes"] = long.attrs["notes"]
    return table


def stored_counts_table(cohort: Cohort) -> pd.DataFrame:
    """The gates whose count, of all events, is not the workspace's; ``far`` beyond binning."""
    table = gates_table(cohort)
    table = table.assign(count=table.get(UNMASKED, table["count"])).dropna(subset="stored_count")
    gap = (table["count"] - table["stored_count"]).abs()
    far = (gap > _BINNING_EVENTS) & (gap > _BINNING_SHARE * table["stored_count"])
    columns = ["sample", "population", "count", "stored_count", "far"]
    return table.assign(far=far.astype(bool)).loc[(gap > 0).astype(bool), columns]


def count_notes(cohort: Cohort) -> list[Note]:
    """Where the counts differ from those that the workspace stores."""
    table, short = stored_counts_table(cohort), cohort.of_all_panels().index.short
    notes = []
    for gate, rows in table[table["far"]].groupby("population", sort=False):
        worst = rows.loc[(rows["count"] - rows["stored_count"]).abs().idxmax()]
        text = (
            f"{short[gate]} differs from the workspace's stored count by over 2%: "
            f"at worst {worst['count']:,} events here and {worst['stored_count']:,} there "
            f"({worst['sample']}). The stored count may be out of date: recalculate and save the "
            "workspace, and check that it belongs to these files."
        )
        notes.append(Note("warning", text, tuple(rows["sample"])))
    if near := int((~table["far"]).sum()):
        text = (
            f"{near} counts differ slightly (by at most 2% or 3 events) from those stored in the "
            "workspace, as FlowJo bins events before it gates them. Both are in the table of gates."
        )
        notes.append(Note("info", text))
    return notes


def _pivot(cohort: Cohort, long: pd.DataFrame, measure: str) -> pd.DataFrame:
    table = long.pivot(index="sample", columns="population", values=measure)
    gates = cohort.of_all_panels().gates or long["population"].unique()
    table = table.reindex(index=long["sample"].unique(), columns=list(gates))
    return table.astype("Int64") if measure == "count" else table


def _find_measure(cohort: Cohort, typed: str) -> str:
    names, wanted = measures(cohort), typed.strip().casefold()
    found = only(name for name in names if name.casefold() in (wanted, MEDIAN + wanted))
    if found is None:
        raise not_found("--measure", "measure", typed, names)
    return found


def percents_of_parent(cohort: Cohort) -> dict[tuple[str, str], float]:
    """That column of `gates_table`, by sample and gate."""

    def find() -> dict[tuple[str, str], float]:
        table = gates_table(cohort)
        gates = zip(table["sample"], table["population"], strict=True)
        return dict(zip(gates, table["percent_of_parent"], strict=True))

    return cohort.results.memo("percents of parent", find)


def _counts(cohort: Cohort) -> pd.DataFrame:
    labelled = [name for name in cohort.gated if cohort.data.samples[name].has_labels]
    labels = {gate for name in labelled for gate in cohort.index.columns[name]}
    table = _table([row for name in cohort.gated for row in _rows(cohort, name, labels)])
    masked = any(sample.mask for sample in cohort.data.samples.values())
    matched = any(cohort.gating.matched_paths(name) for name in cohort.gated)
    return table.drop(columns=[UNMASKED] * (not masked) + ["own_path"] * (not matched))


def _table(rows: Sequence[tuple[object, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def _rows(cohort: Cohort, sample: str, labels: set[str]) -> Iterator[tuple[object, ...]]:
    """``labels`` are the gates that any sample has as a label."""
    index, summary = cohort.index, cohort.gating.summaries[sample]
    columns, counts = index.columns[sample], cohort.gating.counts(sample)
    parents, automatic = index.own_parents(sample), cohort.gating.automatic(sample)
    labelled = cohort.data.samples[sample].has_labels
    # Labels that state no hierarchy do not say what each is a share of.
    flat = labelled and all(len(index.paths[gate]) == 1 for gate in labels)
    above = {index.paths[g][:depth] for g in counts for depth in range(len(index.paths[g]))}
    for gate in index.names:
        if gate in columns:
            column, count, parent = columns[gate], counts[gate], parents[gate]
            path, whole = summary.paths[column], 0
            if (
                parent
                and not (summary.members[:, column] > summary.members[:, columns[parent]]).any()
            ):
                whole = counts[parent]
            elif len(path) == 1 and not flat:
                whole = summary.n_events
            percents = (100 * count / whole if whole else np.nan, 100 * count / summary.n_events)
            stored, unmasked = summary.stored_counts[column], summary.unmasked_counts[column]
            yield (
                sample,
                gate,
                count,
                stored,
                *percents,
                gate in automatic,
                "/".join(path),
                unmasked,
            )
        elif labelled and gate in labels and index.paths[gate] not in above:
            parent = index.parents[gate]
            has_whole = counts.get(parent, 0) if parent else not flat
            yield sample, gate, 0, None, 0 if has_whole else np.nan, 0, False, gate, 0


def _table_notes(cohort: Cohort) -> Iterator[str]:
    if not cohort.gated:
        yield NO_GATES
    elif ungated := [name for name in cohort.samples if name not in cohort.gated]:
        yield f"{listing(ungated)}: No gates."
    labelled = any(cohort.data.samples[name].has_labels for name in cohort.gated)
    if labelled and all(len(path) == 1 for path in cohort.index.paths.values()):
        yield (
            "The labels state no hierarchy, so percent_of_parent is empty. Give a label its parent "
            "in Set-up, or under [parents] in gatescope.toml."
        )
