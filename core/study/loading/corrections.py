"""An accepted normalisation, as the decisions keep it and as it is applied to a sample's events."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Floats
from ...errors import InputError
from ..notes import Note, listing, merged
from ..storage.cache import digest, file_state
from ..storage.decisions import DecisionFile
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
        For each sample its ``batch``, the ``channels`` of the markers that are normalised, its
        ``file``, and a ``state`` that changes with the number of its events and with its matrix.
    """

    by: str
    anchors: Sequence[str]
    keep: Sequence[str]
    title: str
    curves: Mapping[str, Mapping[str, Sequence[Sequence[float]]]]
    samples: Mapping[str, Mapping[str, Any]]

    def entry(self, sample: Sample) -> Mapping[str, Any] | None:
        """What `samples` says of this one, if its curves still hold for it."""
        entry = self.samples.get(sample.name)
        if not entry or entry["file"] != sample.file:
            entry = next((e for e in self.samples.values() if e["file"] == sample.file), entry)
        if not entry or entry["state"] != sample_state(sample):
            return None
        names = {channel.name for channel in sample.source.channels}
        return entry if names.issuperset(entry["channels"].values()) else None

    def __str__(self) -> str:
        anchors = f", with the anchors {' and '.join(self.anchors)}" * bool(self.anchors)
        return f"by {self.title}{anchors}" + f", keeping {' and '.join(self.keep)}" * bool(
            self.keep
        )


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
            events[:, column] = np.interp(values, before, after) + beyond * np.where(
                beyond < 0, first, last
            )
        return events


def sample_state(sample: Sample) -> str:
    """What must not change for a sample's curves to stay right, wherever its file is copied."""
    matrix = sample.compensation and np.round(sample.compensation.matrix, 6).tolist()
    return digest(sample.source.n_events, matrix)


def save_steps(steps: Sequence[Step], file: DecisionFile) -> str:
    """Keep steps with the decisions, and return the name to find them by."""
    return file.attach(json.dumps([vars(step) for step in steps]).encode(), FOLDER, ".json")


def load_steps(name: str, file: DecisionFile) -> tuple[Step, ...]:
    path = file.folder / FOLDER / f"{Path(name).name}.json"
    try:
        return _read(path, file_state(path))
    except (OSError, ValueError, TypeError) as error:
        remedy = "Restore the file from a backup, or normalise again."
        raise InputError(
            path, "the accepted normalisation is missing or damaged", remedy
        ) from error


def normalised(
    samples: Mapping[str, Sample], steps: Sequence[Step]
) -> tuple[dict[str, Sample], tuple[Step, ...], list[Note]]:
    """The samples with their corrections, the steps that hold for any of them, and notes."""
    holding = tuple(step for step in steps if any(map(step.entry, samples.values())))
    found = {n: replace(one, normalisation=_correction(one, holding)) for n, one in samples.items()}
    notes = left_out(holding, samples.values())
    if holding:
        text = (
            f"The values are normalised {described(holding, samples.values())}. Medians, "
            "embeddings and estimates use them. Gates, their counts and their plots use the values "
            "as they were acquired."
        )
        notes.append(Note("info", text))
    if lapsed := [step for step in steps if step not in holding]:
        text = (
            f"The normalisation {described(lapsed)} is not in use: it was fitted to other samples, "
            "or with another matrix. Normalise again."
        )
        notes.append(Note("warning", text))
    return found, holding, notes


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


@lru_cache(maxsize=4)
def _read(path: Path, state: object) -> tuple[Step, ...]:
    return tuple(Step(**entry) for entry in json.loads(path.read_bytes()))
