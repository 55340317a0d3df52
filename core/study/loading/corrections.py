"""An accepted normalisation, as the decisions keep it and as it is applied to a sample's events."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Floats
from ...errors import InputError
from ..notes import Note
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
        What was asked for.
    title
        The batches, in words.
    curves
        For each batch and marker, values and what they become. The goal's batch has none.
    samples
        For each sample its ``batch``, the ``channels`` of the markers, its ``file``, and a
        ``state`` that changes with the number of its events and with its matrix.
    """

    by: str
    anchors: Sequence[str]
    keep: Sequence[str]
    title: str
    curves: Mapping[str, Mapping[str, Sequence[Sequence[float]]]]
    samples: Mapping[str, Mapping[str, Any]]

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
) -> tuple[dict[str, Sample], list[Note]]:
    """The samples with their corrections, and notes on what they are and on who has none."""
    found, lacking = {}, []
    by_file = [{entry["file"]: entry for entry in step.samples.values()} for step in steps]
    for name, sample in samples.items():
        curves, names = [], [channel.name for channel in sample.source.channels]
        for step, files in zip(steps, by_file, strict=True):
            entry = files.get(sample.file) or step.samples.get(name)
            if (
                not entry
                or entry["state"] != sample_state(sample)
                or not {*entry["channels"].values()} <= {*names}
            ):
                lacking.append(name)
                continue
            for marker, (before, after) in step.curves[entry["batch"]].items():
                if marker in entry["channels"]:
                    column = names.index(entry["channels"][marker])
                    curves.append((column, np.array(before), np.array(after)))
        correction = Correction(digest(curves), tuple(curves)) if curves else None
        found[name] = replace(sample, normalisation=correction)
    notes = []
    if steps:
        text = (
            f"The values are normalised {described(steps)}. Medians, embeddings and estimates use "
            "them. Gates, their counts and their plots use the values as they were acquired."
        )
        notes.append(Note("info", text))
    if lacking:
        text = (
            "Not normalised, unlike the other samples: it is new, has no batch, or its events or "
            "its matrix have changed. Normalise again, which leaves the others as they are."
        )
        notes.append(Note("warning", text, tuple(dict.fromkeys(lacking))))
    return found, notes


def described(steps: Sequence[Step]) -> str:
    """What was done, in words that follow "normalised"."""
    return "; then ".join(map(str, steps))


@lru_cache(maxsize=4)
def _read(path: Path, state: object) -> tuple[Step, ...]:
    return tuple(Step(**entry) for entry in json.loads(path.read_bytes()))
