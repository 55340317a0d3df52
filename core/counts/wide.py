"""The table of gates with a row a sample. Each column holds one kind of value, and says which."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..cohort import ALL_EVENTS, Cohort
from ..lookup import not_found
from .tables import (
    PER_SAMPLE,
    SHARES,
    count_table,
    gates_table,
    holds,
    median_readings,
    median_table,
    whole_of,
)

_OF = "% of "


def measures(cohort: Cohort) -> list[str]:
    """The columns of `gates_table` that a wide table can hold."""
    return [*SHARES, *(reading.median for reading in median_readings(cohort))]


def measure_table(cohort: Cohort, measure: str) -> pd.DataFrame:
    """Samples × (gate, what its values are) for one of the `measures`; NaN without the gate.

    ``percent_of_parent`` has a column for each gate that some sample's gate is a share of.
    """
    cohort = cohort.of_all_panels()
    long = count_table(cohort) if measure in SHARES else median_table(cohort)
    if measure == "percent_of_parent" and long[measure].notna().any():
        return _shares(cohort, _pivot(cohort, long, "count"))
    table = _pivot(cohort, long, measure).astype("Int64" if measure == "count" else float)
    what = _OF + ALL_EVENTS if measure == "percent_of_total" else measure
    return table.set_axis(pd.MultiIndex.from_product([table.columns, [what]]), axis=1)


def column_titles(cohort: Cohort, table: pd.DataFrame) -> list[str]:
    """The headers of a `measure_table`, for a page."""
    short = cohort.of_all_panels().index.short or {ALL_EVENTS: "All events"}
    return [short[gate] + f", {what}" * (what != "count") for gate, what in table.columns]


def wide_table(cohort: Cohort, *, medians: bool = False, measure: str = "") -> pd.DataFrame:
    """One row a sample: the sheet's columns, its ``events``, and then ``GATE | MEASURE``.

    With one ``measure`` a column is named after its gate alone, unless it must be told from others.
    """
    cohort = cohort.of_all_panels()
    wanted: Sequence[str] = measures(cohort) if medians else SHARES
    wanted = _find_measures(cohort, measure) if measure else wanted
    long = gates_table(cohort, medians=not set(wanted) <= set(SHARES))
    parts = {name: measure_table(cohort, name).reindex(cohort.samples) for name in wanted}
    alone = wanted[0] if len(wanted) == 1 and not wanted[0].startswith("normalised") else ""
    columns = {}
    for gate in cohort.gates or long["population"].unique():
        for name, part in parts.items():
            own = part[gate]
            usual = [_share_of(cohort, cohort.index.parents.get(gate)), name]
            is_usual = name != "percent_of_parent" or (
                own.shape[1] == 1 and own.columns[0] in usual
            )
            for what, values in own.items():
                header = name if is_usual else what
                columns[gate if header == alone else f"{gate} | {header}"] = values
    if "confidence" in long:
        sure = _pivot(cohort, long, "confidence").dropna(axis=1, how="all")
        columns |= {f"{gate} | confidence": values for gate, values in sure.items()}
    about: dict[str, Any] = {"events": [s.n_events for s in cohort.gating.summaries.values()]}
    if long["automatic"].any():
        automatic = (sorted(cohort.gating.automatic(name)) for name in cohort.samples)
        about["automatic_gates"] = ["; ".join(gates) for gates in automatic]
    remarks = long.groupby("sample")[long.columns.intersection(PER_SAMPLE)].first()
    rest = (pd.DataFrame(one, index=cohort.sheet.index) for one in (about, columns, remarks))
    table = pd.concat([cohort.sheet, *rest], axis=1)
    table = table.rename_axis("sample").reset_index(allow_duplicates=True)
    table.attrs = long.attrs
    return table


def _pivot(cohort: Cohort, long: pd.DataFrame, measure: str) -> pd.DataFrame:
    table = long.pivot(index="sample", columns="population", values=measure)
    gates = cohort.gates or long["population"].unique()
    return table.reindex(index=long["sample"].unique(), columns=list(gates))


def _shares(cohort: Cohort, counts: pd.DataFrame) -> pd.DataFrame:
    """Each gate's share of each of its wholes, in every sample in which it lies within that."""
    events = np.array([cohort.gating.summaries[name].n_events for name in counts.index])
    columns = {}
    for gate in counts.columns:
        holders = (name for name in counts.index if gate in cohort.index.columns[name])
        wholes = dict.fromkeys(whole_of(cohort, name, gate) for name in holders)
        for whole in sorted(wholes, key=lambda whole: whole != cohort.index.parents[gate]):
            within = [not whole or holds(cohort, name, whole, gate) for name in counts.index]
            shares = 100 * counts[gate] / (counts[whole] if whole else events)
            columns[gate, _share_of(cohort, whole)] = shares.where(within)
    return pd.DataFrame(columns)


def _share_of(cohort: Cohort, whole: str | None) -> str:
    return _OF + (cohort.index.short[whole] if whole else ALL_EVENTS)


def _find_measures(cohort: Cohort, typed: str) -> list[str]:
    """The measure that a person means. A marker stands for all its columns of medians."""
    spellings = {name: [name] for name in SHARES} | {
        one.median: [one.median, one.name, one.marker, f"median {one.marker}"]
        for one in median_readings(cohort)
    }
    wanted = typed.strip().casefold()
    if found := [name for name, own in spellings.items() if wanted in map(str.casefold, own)]:
        return found
    raise not_found("`measure`", "measure", typed, list(spellings))
