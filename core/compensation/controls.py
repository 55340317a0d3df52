"""From the files of single-stain controls to a matrix for a specimen's channels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..cohort import Sample
from ..cytometry.controls import is_unstained, no_single_stain
from ..cytometry.dyes import are_spectral
from ..cytometry.markers import marker_key, sample_markers
from ..cytometry.scales import is_mass_cytometry
from ..cytometry.spillover import (
    Tube,
    assign_detectors,
    brightness,
    dye_spillover,
    ion_spillover,
    only_glow,
)
from ..errors import InputError
from ..formats.fcs.keywords import match_channels
from ..notes import listing

UNSTAINED = "unstained"
_MOST_EVENTS = 200_000  # of a control
_MOST_SPECTRAL_VALUES = 4_000_000  # of a control, since dozens are held at once
_AT_LIMIT = 0.999  # of a detector's range: events from here to its end are saturated
_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Measured:
    """What control tubes gave. Without any single stain that serves, there is no ``matrix``.

    ``used`` has each single stain's detector or dye, or ``unstained``; ``unused`` each other's
    reason.
    """

    matrix: pd.DataFrame | None
    used: dict[str, str]
    unused: dict[str, str]
    notes: list[str]


def measure_spillover(controls: Sequence[tuple[Sample, str]], specimen: Sample) -> Measured:
    """The matrix of the specimen's fluorescence detectors, and how it was made.

    Each of the ``controls`` comes with its `control_reason`. A dye's detector is found from its
    signal and its tube's name. A detector without a control keeps its row of the specimen's matrix.
    """
    channels = specimen.source.channels
    markers = {channels[marker.column].name: marker for marker in sample_markers(channels, {})}
    matrix = _imported(specimen, [n for n, m in markers.items() if m.role in ("stain", "detector")])
    detectors = list(matrix.columns)
    tubes, unstained, unused = read_tubes(controls, detectors, scatter_channels(specimen))
    if counts_ions(specimen, detectors):
        return _of_ions(matrix, tubes, unused | dict.fromkeys(unstained, "ions need no negative"))
    used, negative = dict.fromkeys(unstained, UNSTAINED), _pooled(list(unstained.values()))
    titles = [(name, markers[name].name) if name in markers else (name,) for name in detectors]
    for name, column in _detectors_of(tubes, negative, titles).items():
        if isinstance(column, str):
            unused[name] = column
        elif (row := dye_spillover(tubes[name], column, negative)) is None:
            unused[name] = "too few of its events are bright"
        else:
            matrix.iloc[column], used[name] = row, detectors[column]
    rest, notes = [name for name in detectors if name not in used.values()], []
    if rest:
        kept = "keep their imported rows" if specimen.compensation else "are taken to spill nowhere"
        notes.append(f"These have no control, and {kept}: {listing(rest, _NAMES_SHOWN)}.")
    if negative is None:
        notes.append("There is no unstained tube, so each control's dim events are its background.")
    return Measured(None if rest == detectors else matrix, used, unused, notes)


def counts_ions(sample: Sample, detectors: Sequence[str]) -> bool:
    """Whether these channels of a sample are a mass cytometer's."""
    own = [channel for channel in sample.source.channels if channel.name in detectors]
    return len(own) > 1 and all(is_mass_cytometry(one, sample.source.keywords) for one in own)


def scatter_channels(sample: Sample) -> list[str]:
    channels = sample.source.channels
    return [channels[m.column].name for m in sample_markers(channels, {}) if m.role == "scatter"]


def read_tubes(
    controls: Sequence[tuple[Sample, str]], detectors: Sequence[str], scatter: Sequence[str]
) -> tuple[dict[str, Tube], dict[str, Tube], dict[str, str]]:
    """The stained tubes and the unstained ones; and for each other control, why it is neither."""
    stained: dict[str, Tube] = {}
    unstained: dict[str, Tube] = {}
    unused = {}
    for sample, reason in controls:
        if why := no_single_stain(sample.name, reason):
            unused[sample.name] = why
            continue
        try:
            kind = unstained if is_unstained(sample.name, reason) else stained
            kind[sample.name] = read_tube(sample, detectors, scatter)
        except InputError as error:
            unused[sample.name] = error.cause
    return stained, unstained, unused


def _of_ions(matrix: pd.DataFrame, tubes: Mapping[str, Tube], unused: dict[str, str]) -> Measured:
    """A mass cytometer's single stains are often pooled in one tube."""
    used = {}
    for name, tube in tubes.items():
        for column, row in (rows := ion_spillover(tube.light)).items():
            matrix.iloc[column] = row
        if rows:
            used[name] = listing(matrix.columns[list(rows)], len(matrix))
        else:
            unused[name] = "too few of its events have many ions of one metal alone"
    rest = [name for name in matrix if not any(name in own.split(", ") for own in used.values())]
    note = f"These have no control, and are taken to spill nowhere: {listing(rest, _NAMES_SHOWN)}."
    return Measured(matrix if used else None, used, unused, [note] * bool(rest))


def _imported(specimen: Sample, detectors: Sequence[str]) -> pd.DataFrame:
    """The specimen's square matrix, with the identity for the detectors that it leaves out."""
    own = specimen.compensation
    if own is None or own.unmixes:
        return pd.DataFrame(np.eye(len(detectors)), detectors, detectors)
    rows = match_channels(own.places, specimen.source.channels)
    columns = match_channels(own.detectors, specimen.source.channels)
    names = list(dict.fromkeys([*detectors, *columns]))
    matrix = pd.DataFrame(np.eye(len(names)), names, names)
    matrix.loc[rows, columns] = np.array(own.matrix)
    return matrix


def read_tube(sample: Sample, detectors: Sequence[str], scatter: Sequence[str]) -> Tube:
    """A tube's first events, as its file holds them."""
    source = sample.source
    names, wanted = [channel.name for channel in source.channels], [*detectors, *scatter]
    if sample.compensated_already:
        raise InputError(source.path, "it is compensated already", "Use the original file.")
    if missing := [name for name in wanted if name not in names]:
        raise InputError(source.path, f"it lacks {listing(missing)}", "Use this panel's controls.")
    columns, lights = [names.index(name) for name in wanted], len(detectors)
    most = _MOST_SPECTRAL_VALUES // lights if are_spectral(detectors) else _MOST_EVENTS
    events = source.read(0, most)[:, columns].astype(np.float64)
    tops = np.array([source.channels[column].range for column in columns])
    saturated = ((events >= _AT_LIMIT * tops) & (events <= tops))[:, :lights].any(axis=1)
    events = events[np.isfinite(events).all(axis=1) & ~saturated]
    if not len(events):
        raise InputError(source.path, "it holds no events", "Acquire it again.")
    return Tube(events[:, :lights], events[:, lights:])


def _pooled(tubes: Sequence[Tube]) -> Tube | None:
    if not tubes:
        return None
    return Tube(np.vstack([t.light for t in tubes]), np.vstack([t.scatter for t in tubes]))


def _detectors_of(
    tubes: Mapping[str, Tube], negative: Tube | None, titles: Sequence[Sequence[str]]
) -> dict[str, int | str]:
    """Each control's column, or why it has none.

    ``titles`` are what each detector may be called in a tube's name.
    """
    if not tubes:
        return {}
    signals = np.array([brightness(tube, negative) for tube in tubes.values()])
    named = np.array([[any(_mentions(n, one) for one in own) for own in titles] for n in tubes])
    glowing = only_glow(signals, list(tubes.values())) & ~named.any(axis=1)
    signals[glowing] = 0
    found: dict[str, int | str] = {}
    for name, column, glows in zip(tubes, assign_detectors(signals, named), glowing, strict=True):
        if glows:
            found[name] = (
                "it has only the cells' own glow; if it is unstained, put that in its name"
            )
        else:
            found[name] = "another control serves its detector" if column is None else column
    return found


def _mentions(control: str, title: str) -> bool:
    """Whether some consecutive words of a control's name spell a detector or a marker."""
    words, wanted = re.findall(r"[^\W_]+", control), marker_key(re.sub("-[AH]$", "", title))
    runs = (words[start:stop] for stop in range(len(words) + 1) for start in range(stop))
    return any(marker_key(" ".join(run)) == wanted for run in runs)
