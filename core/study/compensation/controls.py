"""From the files of single-stain controls to a matrix for a specimen's channels."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from ...cytometry.marker_names import marker_key
from ...cytometry.markers import sample_markers
from ...cytometry.single_stains import Tube, assign_detectors, brightness, dye_spillover
from ...errors import CannotAnswer, InputError
from ...formats.events import EventSource
from ...formats.fcs.keywords import is_compensated, match_channels
from ..loading.sample import Sample
from ..notes import listing

_MOST_EVENTS = 200_000  # of a control
_AT_LIMIT = 0.999  # of a detector's range: events from here to its end are saturated
_NAMES_SHOWN = 20


def measure_spillover(
    controls: Mapping[str, EventSource], unstained: Collection[str], specimen: Sample
) -> tuple[pd.DataFrame, list[str]]:
    """The matrix of the specimen's fluorescence detectors, and notes on how it was made.

    Parameters
    ----------
    controls
        The tubes by name. Each dye's detector is found from its signal and its tube's name.
    unstained
        Those of the names that are unstained.
    specimen
        A detector without a control keeps its row of this sample's matrix.
    """
    channels = specimen.source.channels
    markers = {channels[marker.column].name: marker for marker in sample_markers(channels, {})}
    scatter = [name for name, marker in markers.items() if marker.role == "scatter"]
    matrix = _imported(specimen, [n for n, m in markers.items() if m.role in ("stain", "detector")])
    detectors = list(matrix.columns)
    tubes, notes = {}, []
    for name, source in controls.items():
        try:
            tubes[name] = _tube(source, detectors, scatter)
        except InputError as error:
            notes.append(f"{name} is not used: {error.cause}.")
    negative = _pooled([tubes.pop(name) for name in unstained if name in tubes])
    titles = [(name, markers[name].name) if name in markers else (name,) for name in detectors]
    measured = {}
    for name, column in _detectors_of(tubes, negative, titles).items():
        if column is None:
            notes.append(f"{name} is not used: another control serves its detector.")
        elif (row := dye_spillover(tubes[name], column, negative)) is None:
            notes.append(f"{name} is not used: too few of its events are bright.")
        else:
            matrix.iloc[column], measured[detectors[column]] = row, name
    if not measured:
        raise CannotAnswer(" ".join(["No single stain could be measured.", *notes[:3]]))
    pairs = ", ".join(f"{name} for {detector}" for detector, name in measured.items())
    if rest := [name for name in detectors if name not in measured]:
        kept = "keep their imported rows" if specimen.compensation else "are taken to spill nowhere"
        notes.append(f"These have no control, and {kept}: {listing(rest, _NAMES_SHOWN)}.")
    if negative is None:
        notes.append("There is no unstained tube, so each control's dim events are its background.")
    return matrix, [f"The controls are {pairs}.", *notes]


def _imported(specimen: Sample, detectors: Sequence[str]) -> pd.DataFrame:
    """The specimen's square matrix, with the identity for the detectors that it leaves out."""
    own = specimen.compensation
    if own is None or len(own.outputs) < len(own.detectors):
        return pd.DataFrame(np.eye(len(detectors)), detectors, detectors)
    rows, columns = (
        match_channels(n, specimen.source.channels) for n in (own.places, own.detectors)
    )
    names = list(dict.fromkeys([*detectors, *columns]))
    matrix = pd.DataFrame(np.eye(len(names)), names, names)
    matrix.loc[rows, columns] = np.array(own.matrix)
    return matrix


def _tube(source: EventSource, detectors: Sequence[str], scatter: Sequence[str]) -> Tube:
    names, wanted = [channel.name for channel in source.channels], [*detectors, *scatter]
    if is_compensated(source):
        raise InputError(source.path, "it is compensated already", "Use the original file.")
    if missing := [name for name in wanted if name not in names]:
        raise InputError(source.path, f"it lacks {listing(missing)}", "Use this panel's controls.")
    columns, lights = [names.index(name) for name in wanted], len(detectors)
    events = source.read(0, _MOST_EVENTS)[:, columns].astype(np.float64)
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
) -> dict[str, int | None]:
    """Each control's column. ``titles`` are what each detector may be called in a tube's name."""
    if not tubes:
        return {}
    signals = np.array([brightness(tube, negative) for tube in tubes.values()])
    named = np.array([[any(_mentions(n, one) for one in own) for own in titles] for n in tubes])
    return dict(zip(tubes, assign_detectors(signals, named), strict=True))


def _mentions(control: str, title: str) -> bool:
    """Whether some consecutive words of a control's name spell a detector or a marker."""
    words, wanted = re.findall(r"[^\W_]+", control), marker_key(re.sub("-[AH]$", "", title))
    runs = (words[start:stop] for stop in range(len(words) + 1) for start in range(stop))
    return any(marker_key(" ".join(run)) == wanted for run in runs)
