"""Groups of samples that differ from the rest, the markers responsible, and what explains it."""

from typing import TypedDict

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...review.portraits import borrowed_quantiles
from ...review.samples import weighted_quantiles
from ...review.shifts import Shift, find_shifts
from ..cohort import Cohort
from ..distances import orderings
from ..gating.populations import FEWEST_EVENTS
from ..storage.cache import Result
from .samples import gated_cohort, rejected_gates, samples_key

ALL_EVENTS = "all events"
SEPARATOR = ";"
COLUMNS = [
    *("marker", "samples", "effect", "p_value", "explained_by"),
    *("shift", "share", "explanation", "populations"),
]


class MovedMarker(TypedDict):
    """A marker responsible for a shift, and the populations in which it moved, most first."""

    marker: str
    effect: float
    share: float
    populations: list[str]


class FoundShift(TypedDict):
    """A group of samples that differs, in the terms of `shifts_table`."""

    samples: list[str]
    p_value: float
    explained_by: str
    explanation: str
    markers: list[MovedMarker]


def shifts_table(cohort: Cohort) -> pd.DataFrame:
    """One row for each shift and marker responsible, the largest first; none without a shift.

    ``samples`` are the smaller group, joined by ``;``. ``effect`` is how far they lie above the
    others, as a share of the marker's range (root mean square over the populations).
    ``explained_by`` is the column that agrees best with the group. Rows of one ``shift`` share
    its number, and ``share`` is each marker's part in it. ``populations`` are those that moved.
    """
    rows = [
        (
            *(marker["marker"], SEPARATOR.join(shift["samples"]), marker["effect"]),
            *(shift["p_value"], shift["explained_by"], number, marker["share"]),
            *(shift["explanation"], SEPARATOR.join(marker["populations"])),
        )
        for number, shift in enumerate(found_shifts(cohort), start=1)
        for marker in shift["markers"]
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"effect": float, "p_value": float})


def found_shifts(cohort: Cohort) -> list[FoundShift]:
    """The shifts, the largest first."""
    columns = covariates(cohort)

    def compute() -> Result:
        names, quantiles = population_quantiles(cohort)
        shifts = find_shifts(quantiles, columns, seed=cohort.settings.seed)
        return {"shifts": [_described(cohort, names, shift) for shift in shifts]}

    key = (samples_key(cohort), cohort.populations, cohort.gating.excluded, columns)
    return cohort.results.cached("shifts", key, compute, stage="Looking for shifts")["shifts"]


def covariates(cohort: Cohort) -> dict[str, list[str]]:
    """What is known of each sample: the sheet's columns, its date and its instrument."""
    columns = {name: values.tolist() for name, values in orderings(cohort).items()}
    columns = dict(sorted(columns.items(), key=lambda item: item[0] not in cohort.sheet))
    keywords = [cohort.data.samples[sample].source.keywords for sample in cohort.samples]
    instruments = [f"{one.get('$CYT', '')} {one.get('$CYTSN', '')}".strip() for one in keywords]
    columns["instrument (from the files)" if "instrument" in columns else "instrument"] = (
        instruments
    )
    return {name: values for name, values in columns.items() if len(set(values) - {""}) > 1}


def population_quantiles(cohort: Cohort) -> tuple[list[str], Floats]:
    """The populations, and samples x populations x markers x levels; NaN where one is unsound.

    A sample without gates is gated like its most similar samples. Where no sample has gates,
    all events count as one population.
    """

    def compute() -> Result:
        return {"quantiles": _quantiles(cohort)}

    key = (samples_key(cohort), cohort.populations, cohort.gating.excluded)
    stored = cohort.results.cached("quantiles", key, compute, stage="Summarising the populations")
    return list(cohort.populations) or [ALL_EVENTS], stored["quantiles"]


def _quantiles(cohort: Cohort) -> Floats:
    if not cohort.populations:
        previews = map(cohort.pipeline.preview, cohort.samples)
        return np.array([weighted_quantiles(one.events, one.weights)[None] for one in previews])
    portraits = gated_cohort(cohort, cohort.references).portraits
    sound = np.array([one.counts >= FEWEST_EVENTS for one in portraits])
    sound &= ~rejected_gates(cohort, cohort.references)
    quantiles = {
        sample: np.where(usable[:, None, None], portrait.quantiles, np.nan)
        for sample, portrait, usable in zip(cohort.references, portraits, sound, strict=True)
    }
    for sample in cohort.samples:
        if sample not in quantiles:
            preview = cohort.pipeline.preview(sample)
            events = preview.events[preview.uniform]
            quantiles[sample] = borrowed_quantiles(events, portraits, sound, fewest=FEWEST_EVENTS)
    chosen = [cohort.gates.index(population) for population in cohort.populations]
    return np.array([quantiles[sample][chosen] for sample in cohort.samples])


def _described(cohort: Cohort, populations: list[str], shift: Shift) -> FoundShift:
    def moved(sizes: Floats) -> list[str]:
        return [populations[at] for at in np.argsort(-sizes) if sizes[at] >= sizes.max() / 5]

    told: dict[str, str] = {}  # columns that say the same, such as two dates, are named once
    for one in shift.explanations:
        told.setdefault(one.values if one.agreement > 0.999 else f"mostly {one.values}", one.column)
    return {
        "samples": [cohort.samples[sample] for sample in np.flatnonzero(shift.members)],
        "p_value": round(shift.p_value, 4),
        "explained_by": shift.explanations[0].column if shift.explanations else "",
        "explanation": " and ".join(f"{column} ({values})" for values, column in told.items()),
        "markers": [
            {
                "marker": cohort.markers[marker],
                "effect": round(float(shift.effects[marker]), 4),
                "share": round(float(shift.shares[marker]), 4),
                "populations": moved(np.abs(shift.differences[:, marker])),
            }
            for marker in shift.markers
        ],
    }
