"""A measure of the gates, summed up by group. The patient is the unit, as in a comparison."""

import numpy as np
import pandas as pd

from ..cohort import Cohort, batch_columns, find_column, no_gates
from ..column_roles import is_batch
from ..counts import Background, find_measures, gates_table, measure_notes, measure_table
from ..errors import CannotAnswer
from ..notes import listing
from .design import codes_of
from .question import copied_rows, patient_column

_STATISTICS = {
    **{"count": "n", "mean": "mean", "std": "sd", "50%": "median"},
    **{"25%": "lower_quartile", "75%": "upper_quartile"},
}


def summary_table(
    cohort: Cohort, measure: str, by: str, patient: str = "", background: Background | None = None
) -> pd.DataFrame:
    """One row for each gate and group. Rejected gates and copies of files are left out.

    Without a ``measure`` it is the share of the parent, or of all events where no gate has one.
    """
    cohort = cohort.of_all_panels()
    measure = measure or f"percent_of_{'parent' if any(cohort.index.parents.values()) else 'total'}"
    groups = find_column(cohort, by, "`by`")
    batches = [] if is_batch(groups.name) else batch_columns(cohort)
    patients = patient_column(cohort, patient, groups, None, batches)
    names, wanted = np.array(cohort.samples), find_measures(cohort, measure)
    left_out = copied_rows(cohort, groups)
    left_out[f"no {groups.name} is given"] = [r for r, own in enumerate(groups.values) if not own]
    table = pd.concat([measure_table(cohort, one, background) for one in wanted], axis=1)
    if table.empty:
        raise CannotAnswer(no_gates(cohort))
    table = table.astype(float).reindex(names)
    for sample, gate in cohort.gating.rejected:
        table.loc[table.index == sample, table.columns.get_level_values(0) == gate] = np.nan
    table.iloc[[row for rows in left_out.values() for row in rows]] = np.nan
    people = codes_of((patients and patients.values[row]) or row for row in range(len(names)))
    parts = {}
    for level in groups.levels:
        own = np.array(groups.values) == level
        described = table[own].groupby(people[own]).mean().describe().T
        described = described[list(_STATISTICS)].rename(columns=_STATISTICS).astype({"n": int})
        parts[level] = described.assign(samples=table[own].count())
    rows = [
        {
            "population": gate,
            "measure": what,
            "group": level,
            **part.loc[[(gate, what)]].to_dict("records")[0],
        }
        for gate, what in table.columns
        for level, part in parts.items()
    ]
    summary = pd.DataFrame(
        rows, columns=["population", "measure", "group", *_STATISTICS.values(), "samples"]
    )
    notes = [
        f"n counts the values of {patients.name}; the samples of one were averaged first."
        if patients
        else "n counts samples. If some are replicates, name their patients in the sheet.",
        *(f"{listing(names[own])}: Left out: {why}." for why, own in left_out.items() if own),
        *["Rejected gates are left out."] * bool(cohort.gating.rejected),
    ]
    own, general = measure_notes(cohort, wanted, background), gates_table(cohort).attrs
    summary.attrs = {key: [*own[key], *general[key]] for key in own}
    summary.attrs["notes"][:0] = notes
    return summary
