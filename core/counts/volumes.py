"""The volume in which a sample's counted events were measured."""

import re
from collections.abc import Iterator

import numpy as np

from ..cohort import Cohort, Sample, cached
from ..cytometry.markers import time_column
from ..errors import CannotAnswer
from ..formats.fcs.keywords import read_timed
from ..formats.fcs.text import to_number
from ..notes import Note, merged

PER_MICROLITRE = "cells per µL"
# The standard has $VOL in nanolitres. Cytek's software writes microlitres.
_IN_MICROLITRES = re.compile(r"aurora|northern ?lights|cytek", re.IGNORECASE)
# No run draws less or more, so such a number is in another unit.
_LEAST, _MOST = 1, 10_000


def has_volumes(cohort: Cohort) -> bool:
    return any(_stated(sample) for sample in cohort.data.samples.values())


@cached
def volumes(cohort: Cohort) -> tuple[dict[str, float], list[Note]]:
    """Microlitres, for the samples of which they are known; and what to tell of them all."""
    found, notes = {}, list[Note]()
    for name in cohort.samples:
        try:
            found[name] = microlitres(cohort.data.samples[name])
            notes += _assumed(cohort.data.samples[name])
        except CannotAnswer as reason:
            notes.append(Note("warning", f"No {PER_MICROLITRE}, because {reason}.", (name,)))
    text = (
        "Cells per µL are those in the tube, whatever was diluted or washed before. They are too "
        "low in a file that holds only some of its run's events."
    )
    return found, merged([*notes, Note("info", text)])


def microlitres(sample: Sample) -> float:
    """The file's ``$VOL``, less the removed stretches' share of the run's time."""
    if not (stated := _stated(sample)):
        raise CannotAnswer("the file states no volume ($VOL)")
    volume = stated if _unit(sample) == "µL" else stated / 1000
    if not _LEAST <= volume <= _MOST:
        raise CannotAnswer(f"$VOL gives {volume:g} µL, so it is in some unknown unit")
    return volume * _kept_share(sample) if sample.mask else volume


def _stated(sample: Sample) -> float:
    return to_number(sample.source.keywords.get("$VOL", "")) or 0


def _unit(sample: Sample) -> str:
    return "µL" if _IN_MICROLITRES.search(sample.source.keywords.get("$CYT", "")) else "nL"


def _assumed(sample: Sample) -> Iterator[Note]:
    why = "Cytek's instruments write it" if _unit(sample) == "µL" else "the FCS standard has it"
    yield Note("info", f"$VOL is read in {_unit(sample)}, as {why}.", (sample.name,))
    if sample.mask:
        text = "The volume is cut by the share of the run's time that was removed."
        yield Note("info", text, (sample.name,))


def _kept_share(sample: Sample) -> float:
    """A stretch lasts from the event before it to the one after, and so holds a clog's pause."""
    source, last = sample.source, sample.source.n_events - 1
    if (column := time_column(source.channels)) is not None:
        starts, stops = [0], list[int]()
        for first, end in sorted(sample.mask):
            stops.append(first - 1)
            starts.append(max(end + 1, starts[-1]))
        kept = [(a, b) for a, b in zip(starts, [*stops, last], strict=True) if a <= b]
        rows = [0, *(row for ends in kept for row in ends), last]
        times = np.array([read_timed(source, row, row + 1)[0, column] for row in rows], float)
        steps = np.diff(times)
        if (steps >= 0).all() and steps[1::2].sum() > 0:
            return float(steps[1::2].sum() / steps.sum())
    raise CannotAnswer("stretches were removed, and no steady clock says how long they lasted")
