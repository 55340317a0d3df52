"""Which samples' values of a marker can stand in one column, or in one test.

A marker on another detector or dye has another brightness, whatever the cells. Its values are kept
apart until a normalisation has put them on one scale, and normalised values apart from raw ones.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ..cytometry.channels import Channel
from ..cytometry.markers import marker_key, names_dye, sample_markers, stain
from .cohort import Cohort
from .results import cached

_SPELLINGS = {"alexa(fluor)?": "af", "brilliantviolet": "bv", "pacific": "pac", "^pc": "pecy"}


@dataclass(frozen=True)
class Reading:
    """A marker as some samples measure it. ``detector`` is empty unless others differ in that."""

    marker: str
    detector: str = ""
    normalised: bool = False

    @property
    def name(self) -> str:
        return f"{self.marker} ({self.detector})" if self.detector else self.marker

    @property
    def median(self) -> str:
        """The header of its medians."""
        return f"{'normalised ' * self.normalised}median {self.name}"


@cached
def readings(cohort: Cohort, marker: str) -> dict[Reading, list[str]]:
    """The samples that have the marker, in groups whose values compare; the largest first."""
    columns = {name: cohort.data.columns(name).get(marker) for name in cohort.samples}
    detectors = _detectors(cohort, {n: at for n, at in columns.items() if at is not None})
    batches = {name: own for name in detectors if (own := _batches(cohort, name, marker))}
    pairs = {(batch, detectors[name]) for name, batch in batches.items()}
    if len(pairs) == len(set(batches.values())):  # Or else detectors share a batch's curve.
        detectors |= dict.fromkeys(batches, "")
    groups: dict[Reading, list[str]] = {}
    for name, detector in detectors.items():
        groups.setdefault(Reading(marker, detector, name in batches), []).append(name)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def _detectors(cohort: Cohort, columns: Mapping[str, int]) -> dict[str, str]:
    """What tells each sample's channel from the others'; ``""`` for all if nothing does."""
    own = {n: _described(cohort.data.samples[n].channels)[at] for n, at in columns.items()}
    dyes: dict[str, set[str]] = {}
    for detector, dye in own.values():
        dyes.setdefault(marker_key(detector), set()).update([_dye_key(dye)] if dye else [])
    titles: dict[tuple[str, str], str] = {}
    found = {}
    for name, (detector, dye) in own.items():
        # A label that leaves the dye out agrees with the others, if they name only one.
        dye = dye if len(dyes[marker_key(detector)]) > 1 else ""
        title = ", ".join(filter(None, (dye, detector))) or "no detector named"
        found[name] = titles.setdefault((marker_key(detector), _dye_key(dye)), title)
    return found if len(titles) > 1 else dict.fromkeys(found, "")


@lru_cache(maxsize=256)
def _described(channels: Sequence[Channel]) -> list[tuple[str, str]]:
    """Each column's detector and dye, as far as the file names them."""
    found = [(channel.name, "") for channel in channels]
    for marker in sample_markers(channels, {}):
        text = channels[marker.column].label or marker.detector
        words = re.findall(r"[^\W_]+", re.sub(r"-[AHW]$", "", text))
        dye = " ".join(word for word in words if word not in re.split(r"[\W_]+", stain(text)))
        # A table's column is named after its marker, and so is no detector.
        unnamed = marker.role == "stain" and marker.key in marker_key(marker.detector)
        found[marker.column] = ("" if unnamed else marker.detector, dye * names_dye(text))
    return found


def _dye_key(dye: str) -> str:
    key = marker_key(dye).replace(" ", "")
    for spelling, usual in _SPELLINGS.items():
        key = re.sub(spelling, usual, key)
    return key


def _batches(cohort: Cohort, name: str, marker: str) -> tuple[str, ...]:
    """The sample's batch in each step that normalises the marker; ``""`` if it has no curve."""
    sample, found = cohort.data.samples[name], []
    for step in cohort.data.normalisation:
        if not any(marker in curves for curves in step.curves.values()):
            continue
        if (entry := step.entry(sample)) and marker in entry["channels"]:
            found.append(entry["batch"] if marker in step.curves[entry["batch"]] else "")
    return tuple(found)
