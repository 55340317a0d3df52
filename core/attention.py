"""Every note on a cohort, in one list."""

from collections.abc import Sequence

import numpy as np

from .arrays import Floats
from .cohort import Cohort, cached, readings
from .controls import threshold_notes
from .counts import count_notes
from .editing import conflict_notes
from .errors import InputError
from .notes import Note, listing, merged
from .reference import reference_notes

_FAR_OUTSIDE = 0.25
_FIT_AGAIN = (
    "If the instrument or the data have changed, fit the scaling again in Set-up, or delete it "
    "from gatescope.toml."
)
_OTHER_INSTRUMENT = "It is the reference study's, which may be of another instrument."


@cached
def cohort_notes(cohort: Cohort) -> list[Note]:
    """What reading, gating and choosing the populations have to report, the gravest first."""
    gating = cohort.of_all_panels().gating
    notes = [
        *gating.notes(),
        *gating.matching_notes(),
        *_own(cohort, cohort.gating.populations.notes),
        *count_notes(cohort),
        *conflict_notes(cohort),
        *threshold_notes(cohort),
        *reference_notes(cohort),
    ]
    if warning := cohort.data.snapshot.store.warning:
        notes.append(Note("warning", warning))
    if cohort.data.simulated:
        notes.append(Note("info", "These data are simulated. They come from no patient."))
    return merged(notes)


def _own(cohort: Cohort, notes: Sequence[Note]) -> list[Note]:
    """Without those that are only about samples of the reference study."""
    borrowed = set(cohort.borrowed)
    return [note for note in notes if not note.subjects or not borrowed.issuperset(note.subjects)]


def refuse_skipped(cohort: Cohort, more: Sequence[Note] = ()) -> None:
    """What ``strict`` asks for: no result while any sample or gate is skipped."""
    skipped = [note for note in (*cohort_notes(cohort), *more) if note.level == "skipped"]
    if skipped:
        others = f" ({len(skipped) - 1} more were skipped.)" if len(skipped) > 1 else ""
        raise InputError(
            listing(skipped[0].subjects),
            skipped[0].text,
            f"Put that right, or run without `strict` to go on without it.{others}",
        )


def detector_notes(cohort: Cohort) -> list[Note]:
    """The embedded markers whose values do not compare between all samples."""
    mixed = [marker for marker in cohort.markers if len(readings(cohort, marker)) > 1]
    text = (
        "The samples differ in its detector, dye or scale, which adds to their distances and parts "
        "them on the map. Normalise them, or leave the marker out (`exclude_markers`)."
    )
    return [Note("warning", text, about=listing(mixed))] if mixed else []


def scaling_notes(cohort: Cohort) -> list[Note]:
    """Samples that the saved scaling does not fit, as when they come from another instrument."""
    notes = []
    for sample in cohort.samples:
        shares = _outside(cohort, sample)
        if far := np.array(cohort.markers)[shares > _FAR_OUTSIDE].tolist():
            text = (
                f"Over a quarter of the events lie far outside the scaling of {listing(far)}. "
            ) + (_OTHER_INSTRUMENT if cohort.borrowed else _FIT_AGAIN)
            notes.append(Note("warning", text, (sample,), effect=float(shares.max())))
    return merged(notes)


@cached(key=lambda cohort, sample: cohort.pipeline.events_key(sample), stage="Checking the scaling")
def _outside(cohort: Cohort, sample: str) -> Floats:
    preview = cohort.pipeline.preview(sample)
    return (np.abs(preview.events[preview.uniform] - 0.5) > 1).mean(axis=0)
