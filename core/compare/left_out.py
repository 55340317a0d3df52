"""What a comparison could not test, and why."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..arrays import Bools
from ..cohort import ALL_EVENTS, Cohort, cached
from ..notes import Note, listing
from .answer import Comparison, measures_of
from .findings import ABUNDANCE, DISTRIBUTION, MARKER
from .measures import FEWEST_EVENTS
from .model import Model

_NO_GATE = "too few of the compared patients have the gate. Gate more samples"
_FEW_EVENTS = f"too few patients have {FEWEST_EVENTS} events of it"
_DETECTORS = "too few patients were measured on the same detectors and dyes. Normalise first"
_CONSTANT = "it is the same in every patient"


@cached(key=lambda _, found: found.key)
def untested(cohort: Cohort, found: Comparison) -> pd.DataFrame:
    """One row for each abundance, marker and distribution that the table lacks, with the reason."""
    design, own = found.design, found.populations
    measures = measures_of(cohort, own, whole=False)
    markers = found.table["marker"].where(found.table["kind"] == MARKER, "")
    tested = set(zip(found.table["kind"], found.table["population"], markers, strict=True))

    def suffices(known: Bools) -> bool:
        return bool(Model.of(design, design.total(known) > 0))

    def find() -> Iterator[tuple[str, str, str, str]]:
        for place, name in enumerate(own.names):
            counted = (own.parents[:, place] > 0) & np.isfinite(own.counts[:, place])
            if (ABUNDANCE, name, "") not in tested and not (
                own.are_clusters and name == ALL_EVENTS
            ):
                lacking = _DETECTORS if own.are_clusters else _NO_GATE
                yield ABUNDANCE, name, "", _CONSTANT if suffices(counted) else lacking
            gated = np.isfinite(own.counts[:, place]) & (own.errors[:, place] == 0)
            for at, marker in (*enumerate(cohort.markers), (None, "")):
                if (kind := MARKER if marker else DISTRIBUTION, name, marker) in tested:
                    continue
                needs = (
                    (_DETECTORS if own.are_clusters else _NO_GATE, gated),
                    (_FEW_EVENTS, gated & (own.counts[:, place] >= FEWEST_EVENTS)),
                    (_DETECTORS, measures.described(place, at) > 0),
                )
                unmet = (reason for reason, known in needs if not suffices(known))
                yield kind, name, marker, next(unmet, _CONSTANT)

    return pd.DataFrame(find(), columns=["kind", "population", "marker", "reason"])


def untested_in_brief(cohort: Cohort, found: Comparison) -> pd.DataFrame:
    """The same, with one row for each population and reason, and ``what`` in words."""
    rows = []
    for (name, reason), own in untested(cohort, found).groupby(
        ["population", "reason"], sort=False
    ):
        markers = list(filter(None, own["marker"]))
        whole = len(markers) == len(cohort.markers)
        kinds = own["kind"][own["kind"] != MARKER]
        what = ", ".join([*kinds, *(["all markers"] if whole else markers)])
        rows.append((found.populations.titles[name], what, reason))
    return pd.DataFrame(rows, columns=["population", "what", "reason"])


def untested_notes(cohort: Cohort, found: Comparison) -> list[Note]:
    """One note for each reason. Where a difference may hide, it is a warning."""
    notes = []
    for reason, own in untested_in_brief(cohort, found).groupby("reason", sort=False):
        parts = (
            f"{listing(same['population'], 12)} ({what})"
            for what, same in own.groupby("what", sort=False)
        )
        text = f"Not tested: {listing(parts, 5)}, because {reason}."
        notes.append(Note("warning" if reason in (_NO_GATE, _DETECTORS) else "info", text))
    return notes
