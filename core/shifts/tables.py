"""Groups of samples that differ from the rest, the markers responsible, and what explains it."""

from dataclasses import replace
from functools import partial
from typing import TypedDict

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..cohort import (
    ALL_EVENTS,
    FEWEST_EVENTS,
    Cohort,
    cached,
    copies,
    found_patients,
    originals,
    patients_of,
    readings,
)
from ..compare import codes_of
from ..embedding import orderings
from ..errors import CannotAnswer
from ..notes import listing
from ..review import gate_quantiles, samples_key
from ..sampling.priority import subsample
from ..transfer import (
    Reference,
    known_populations,
    reference_ensemble,
    sample_landmarks,
    sample_transfer,
    transfer_key,
)
from .search import Shift, find_patient_shifts

SEPARATOR = ";"
BORROWING_EVENTS = 10_000
"""Events of a sample without gates that are labelled, to find its populations' quantiles."""
_SUMMARISING = "Summarising the populations"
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
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"effect": float, "p_value": float})
    table.attrs["notes"] = shift_notes(cohort)
    return table


def shift_notes(cohort: Cohort) -> list[str]:
    """The copies, which count once."""
    return [
        f"{listing(others)}: The same events as {first}, so they count as one sample."
        for first, *others in copies(cohort)
    ]


def _key(cohort: Cohort) -> object:
    gating = cohort.gating
    return samples_key(cohort), cohort.populations, gating.populations.parent, gating.joint.excluded


@cached(
    key=lambda cohort: (_key(cohort), covariates(cohort), patients_of(cohort)),
    stage="Looking for shifts",
)
def found_shifts(cohort: Cohort) -> list[FoundShift]:
    """The shifts, the largest first."""
    columns, patients = covariates(cohort), list(patients_of(cohort).values())
    names, quantiles = population_quantiles(cohort)
    first = originals(cohort)
    stand_ins = [cohort.samples.index(first.get(name, name)) for name in cohort.samples]
    rows, places = np.unique(stand_ins, return_inverse=True)
    try:
        shifts = find_patient_shifts(
            quantiles[rows],
            {name: [values[row] for row in rows] for name, values in columns.items()},
            [patients[row] for row in rows],
            told_by=column.name if (column := found_patients(cohort)) else "",
            seed=cohort.settings.seed,
        )
    except CannotAnswer as error:
        raise CannotAnswer(" ".join([str(error), *shift_notes(cohort)])) from None
    shifts = [replace(shift, members=shift.members[places]) for shift in shifts]
    return [_described(cohort, names, shift) for shift in shifts]


def covariates(cohort: Cohort) -> dict[str, list[str]]:
    """What is known of each sample: the sheet's columns, its date, instrument and detectors."""
    columns = {name: values.tolist() for name, values in orderings(cohort).items()}
    columns = dict(sorted(columns.items(), key=lambda item: item[0] not in cohort.sheet))
    keywords = [cohort.data.samples[sample].source.keywords for sample in cohort.samples]
    instruments = [f"{one.get('$CYT', '')} {one.get('$CYTSN', '')}".strip() for one in keywords]
    columns["instrument (from the files)" if "instrument" in columns else "instrument"] = (
        instruments
    )
    partings = {}  # Markers whose detectors part the samples alike are one column.
    for marker in reversed(cohort.markers):
        own = {name: r.detector for r, names in readings(cohort, marker).items() for name in names}
        detectors = [own[name] for name in cohort.samples]
        partings[codes_of(detectors).tobytes()] = (f"detector of {marker}", detectors)
    columns.update(partings.values())
    return {name: values for name, values in columns.items() if len(set(values) - {""}) > 1}


def population_quantiles(cohort: Cohort) -> tuple[list[str], Floats]:
    """The populations, and samples x populations x markers x levels; NaN where one is unsound.

    A sample without gates is gated like its most similar samples. Where no sample has gates,
    all events count as one population.
    """
    return list(cohort.populations) if _learnable(cohort) else [ALL_EVENTS], _quantiles(cohort)


@cached(key=_key, stage=_SUMMARISING)
def _quantiles(cohort: Cohort) -> Floats:
    def find(sample: str) -> Floats:
        if not learnable:
            preview = cohort.pipeline.preview(sample)
            everything = np.ones((1, len(preview.rows)), bool)
            return gate_quantiles(preview.events, preview.weights, everything)
        if sample not in cohort.references:
            return _borrowed(cohort, sample)
        return _own(cohort, reference_ensemble(cohort).references[cohort.references.index(sample)])

    learnable = _learnable(cohort)
    return np.array([*cohort.results.for_each(cohort.samples, find, stage=_SUMMARISING).values()])


@cached(key=lambda cohort, one: (one.key, cohort.gates, cohort.populations), stage=_SUMMARISING)
def _own(cohort: Cohort, reference: Reference) -> Floats:
    thinned, columns = reference.sample(), [cohort.gates.index(p) for p in cohort.populations]
    sound = (reference.valid & (reference.counts >= FEWEST_EVENTS))[columns, None]
    members = thinned.membership[columns] & sound
    return gate_quantiles(thinned.events, thinned.weights, members)


@cached(key=partial(transfer_key, validate=False), stage=_SUMMARISING)
def _borrowed(cohort: Cohort, sample: str) -> Floats:
    landmarks = sample_landmarks(cohort, sample)
    rows, weights = subsample(landmarks.weights, BORROWING_EVENTS, seed=cohort.settings.seed)
    events = landmarks.points[rows]
    labels = sample_transfer(cohort, sample, validate=False).probabilities(events).labels
    members = np.arange(len(cohort.populations))[:, None] == labels.argmax(axis=1)
    members[members.sum(axis=1) < FEWEST_EVENTS] = False
    return gate_quantiles(events, weights, members)


def _learnable(cohort: Cohort) -> bool:
    return any(known_populations(cohort.joint, sample) for sample in cohort.joint.references)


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
