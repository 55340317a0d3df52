"""The report on the normalisation in use."""

from collections.abc import Iterator

import pandas as pd

from ...core.cohort import Cohort
from ...core.normalise import effect_table, in_force
from ..report_parts import Notes, Part, Table, Text, finding, picture
from .figures import histograms_chart
from .page import MOST_HISTOGRAMS, TITLES


def normalisation(cohort: Cohort) -> Iterator[Part]:
    if not cohort.data.normalisation:
        yield Text("The values are not normalised.")
        return
    proposal = in_force(cohort)
    left = effect_table(proposal)["batch_left"][0]
    table = effect_table(proposal).dropna(axis=1, how="all")
    gap = f"; {left:.0%} of the batch gap is left" * bool(pd.notna(left))
    yield finding(f"Normalised {proposal}{gap}.")
    yield Notes(proposal.notes)
    yield Text(
        "Medians, embeddings and estimates use the normalised values. No count depends on them. "
        "A gap is the Wasserstein distance, as a share of the marker's range."
    )
    titles = [TITLES[name] for name in table]
    rows = [
        (marker, *("–" if pd.isna(share) else f"{share:.1%}" for share in shares))
        for marker, *shares in table.itertuples(index=False)
    ]
    yield Table(titles, rows, titles[1:])
    yield picture(histograms_chart(proposal, list(table["marker"][1:MOST_HISTOGRAMS])))
