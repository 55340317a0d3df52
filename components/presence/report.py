"""The report's section on rare cells."""

from collections.abc import Iterator

import pandas as pd

from ...core.cohort import Cohort
from ...core.notes import counted, listing
from ...core.presence import CANNOT_TELL, PRESENT, presence_table, unexplained_table
from ..report_parts import Group, Part, Table, Text, finding, percent, wide_tables

_RARE_SHARE = 0.01  # A population this small in some sample is listed, whatever its calls.


def rare_cells(cohort: Cohort) -> Iterator[Part]:
    table, short = presence_table(cohort), cohort.index.short
    few = (table["call"] == PRESENT) & ~table["quantifiable"]
    table["call"] = table["call"].mask(few, "present but too few to quantify")
    tally = ", ".join(f"{count:,} {call}" for call, count in table["call"].value_counts().items())
    yield finding(f"{counted(len(table), 'call')} on whether a population is there: {tally}.")
    sizes = table["sample"].map(lambda name: cohort.gating.summaries[name].n_events)
    listed = ~table["quantifiable"] | (table["events"] < _RARE_SHARE * sizes)
    if listed.any():
        yield Text(
            "Populations under 1%, or not quantifiable, in some sample. Each call comes with the "
            "events that look like the population, and the sample's limits of detection (LOD) and "
            "quantification (LOQ) in events: 20 and 50, or more where there is a background."
        )
        table["cell"] = [_cell(row) for _, row in table.iterrows()]
        cells = table.pivot(index="sample", columns="population", values="cell")
        shown = table.loc[listed, "population"].unique()
        yield from wide_tables(cells.loc[list(cohort.samples), shown], short)
    for reason, rows in table[table["call"] == CANNOT_TELL].groupby("reason"):
        names = listing(short[name] for name in rows["population"].unique())
        yield Text(f"Where the test cannot tell, for {names}: {reason}")
    if len(clusters := unexplained_table(cohort)):
        titles = ["Sample", "Events", "Of the sample", "Nearest population", "It has"]
        lines = [
            (sample, f"{events:,}", percent(share / 100), short.get(nearest, nearest), difference)
            for sample, events, share, nearest, _, difference in clusters.itertuples(index=False)
        ]
        yield Group("Clusters that no gated sample explains", [Table(titles, lines, titles[1:3])])


def _cell(row: pd.Series) -> str:
    if pd.isna(row["events"]):
        return str(row["call"])
    limits = f"LOD {row['limit']:,}, LOQ {row['quantification_limit']:,}"
    return f"{row['call']}: {row['events']:,}\n{limits}"
