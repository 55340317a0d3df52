"""An accepted normalisation, as the decisions keep it and as it is applied to a sample's events."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ...arrays import Floats
from ...errors import InputError
from ...notes import Note, listing, merged
from ...store.cache import digest, file_state
from ...store.decisions import NORMALISATION, DecisionFile
from .decisions import REPLACED, Decisions
from .sample import Sample

FOLDER = "normalisations"


@dataclass(frozen=True)
class Step:
    """One normalisation of a cohort. Values are compensated, in the instrument's units.

    Attributes
    ----------
    by, anchors, keep
        What was asked for, and every column that was kept.
    title
        The batches, in words.
    curves
        For each batch and marker, values and what they become. The goal's batch has none.
    samples
        For each sample its ``batch``, the ``channels`` of the markers that are normalised, and
        what they were fitted on: its ``file`` and ``content``, a ``state`` that changes with its
        matrix, and its values in the ``sheet``'s columns that were used.
    """

    by: str
    anchors: tuple[str, ...]
    keep: tuple[str, ...]
    title: str
    curves: Mapping[str, Mapping[str, Sequence[Sequence[float]]]]
    samples: Mapping[str, Mapping[str, Any]]

    def entry(self, sample: Sample) -> Mapping[str, Any] | None:
        """What `samples` says of this one, if its curves still hold for it."""
        entry = self.samples.get(sample.name)
        if not entry or entry["state"] != sample_state(sample):
            return None
        names = {channel.name for channel in sample.source.channels}
        return entry if names.issuperset(entry["channels"].values()) else None

    def placed(self, decisions: Decisions) -> "Step":
        """Under today's names of the samples. A file with other events has no valid ``state``."""
        found, replaced = {}, {}
        for old, entry in self.samples.items():
            name, why = decisions.find(old, entry["file"], entry.get("content", ""))
            if name:
                found[name] = entry
            elif why == REPLACED:
                replaced[old] = {**entry, "state": ""}
        return replace(self, samples=replaced | found)

    def regrouped(self, sheet: pd.DataFrame) -> str:
        """A column of the sheet that groups the samples otherwise than it did for the fit."""
        # Format 2 holds only the batch.
        own = self.by in sheet and not self.title.startswith("the shift")
        fitted_on = {
            name: entry.get("sheet", {self.by: entry["batch"]} if own else {})
            for name, entry in self.samples.items()
        }
        then = pd.DataFrame.from_dict(fitted_on, "index")
        now = sheet.reindex(index=then.index, columns=then.columns)
        for column in then:
            pairs = pd.DataFrame({"then": then[column], "now": now[column]}).replace("", None)
            pairs = pairs.dropna().drop_duplicates()
            if pairs.empty or pairs.nunique().min() < len(pairs):
                return str(column)
        return ""

    def __str__(self) -> str:
        anchors = f", with the anchors {' and '.join(self.anchors)}" * bool(self.anchors)
        kept = f", keeping {' and '.join(self.keep)}" * bool(self.keep)
        return f"by {self.title}{anchors}{kept}"


@dataclass(frozen=True)
class Correction:
    """One sample's curves, each with its column, in the order in which they are applied."""

    key: str
    curves: tuple[tuple[int, Floats, Floats], ...] = field(repr=False, compare=False)

    def apply(self, compensated: Floats, /) -> Floats:
        """Move events along the curves, which go on straight beyond their ends."""
        events = compensated.copy()
        for column, before, after in self.curves:
            values = events[:, column].astype(np.float64)
            first, last = (np.diff(after) / np.diff(before))[[0, -1]]
            beyond = values - values.clip(before[0], before[-1])
            slope = np.where(beyond < 0, first, last)
            events[:, column] = np.interp(values, before, after) + beyond * slope
        return events


def sample_state(sample: Sample) -> str:
    """What, besides its events, must not change for a sample's curves to stay right."""
    matrix = sample.compensation and np.round(sample.compensation.matrix, 6).tolist()
    return digest(sample.source.n_events, matrix)


def save_steps(steps: Sequence[Step], file: DecisionFile) -> str:
    """Keep steps with the decisions, and return the name to find them by."""
    return file.attach(json.dumps([vars(step) for step in steps]).encode(), FOLDER, ".json")


def in_force(
    decisions: Decisions, samples: Collection[Sample], sheet: pd.DataFrame
) -> tuple[tuple[Step, ...], str]:
    """The accepted steps whose grounds still hold; and what is not applied, and why."""
    steps: list[Step] = []
    for step in (one.placed(decisions) for one in _accepted(decisions)):
        if column := step.regrouped(sheet):
            why = f"the samples' {column} has changed since it was fitted"
        elif not any(map(step.entry, samples)):
            why = "it was fitted to other samples, or with another matrix"
        else:
            steps.append(step)
            continue
        return tuple(steps), f"The normalisation {step} is not in use: {why}"
    return tuple(steps), ""


def normalised(samples: Mapping[str, Sample], steps: Sequence[Step]) -> dict[str, Sample]:
    """The samples with their corrections."""
    return {n: replace(one, normalisation=_correction(one, steps)) for n, one in samples.items()}


def left_out(steps: Sequence[Step], samples: Collection[Sample]) -> list[Note]:
    """Notes on the samples, and the markers of samples, that the steps do not normalise."""
    notes = []
    for step in steps:
        markers = dict.fromkeys(marker for own in step.curves.values() for marker in own)
        for sample in samples:
            if not (entry := step.entry(sample)):
                text = (
                    "Not normalised, unlike the other samples: it is new, has no batch or is alone "
                    "in it, or its events or its matrix have changed. Normalise again, which "
                    "leaves the others as they are."
                )
                notes.append(Note("warning", text, (sample.name,)))
            elif lacking := [marker for marker in markers if marker not in entry["channels"]]:
                text = (
                    f"Not normalised in {listing(lacking)}: the values are constant, or show none "
                    "of the other batches' signal. Check the stain, or exclude the marker."
                )
                notes.append(Note("warning", text, (sample.name,)))
    return merged(notes)


def described(steps: Sequence[Step], samples: Collection[Sample] = ()) -> str:
    """What was done, in words that follow "normalised"; and to how many samples, unless to all."""

    def words(step: Step) -> str:
        count = sum(step.entry(sample) is not None for sample in samples)
        return str(step) + f", in {count} of {len(samples)} samples" * (count < len(samples))

    return "; then ".join(map(words, steps))


def _correction(sample: Sample, steps: Sequence[Step]) -> Correction | None:
    curves, names = [], [channel.name for channel in sample.source.channels]
    for step in steps:
        if entry := step.entry(sample):
            for marker, (before, after) in step.curves[entry["batch"]].items():
                if marker in entry["channels"]:
                    column = names.index(entry["channels"][marker])
                    curves.append((column, np.array(before), np.array(after)))
    return Correction(digest(curves), tuple(curves)) if curves else None


def _accepted(decisions: Decisions) -> list[Step]:
    if not (decision := decisions.latest(NORMALISATION).get(("", ""))):
        return []
    path = decisions.file.folder / FOLDER / f"{Path((decision.value or {})['steps']).name}.json"
    try:
        return _read(path, file_state(path))
    except (OSError, msgspec.DecodeError) as error:
        cause = "the accepted normalisation is missing or damaged"
        raise InputError(path, cause, "Restore it from a backup, or normalise again.") from error


@lru_cache(maxsize=4)
def _read(path: Path, state: object) -> list[Step]:
    return msgspec.json.decode(path.read_bytes(), type=list[Step])
