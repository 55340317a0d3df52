"""The space that is embedded: compensated, transformed markers, scaled alike across the cohort."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..cytometry.panel import Panel, find_marker, is_scatter
from ..cytometry.scales import axis_ticks, default_transform, parse_transform
from ..cytometry.transforms import Transform
from ..errors import InputError
from ..threads import thread_map
from .notes import Note
from .samples import Sample
from .settings import Scaling, Settings
from .survey import SurveyEntries, blocks

CHUNK_VALUES = 1 << 23
FIT_EVENTS = 400_000
# The least span that is stretched to 0 to 1, so that a marker that is almost always negative does
# not become pure noise: half of the logicle axis, or three units of arcsinh.
_LEAST_SPAN = {"logicle": 0.5, "asinh": 3.0}
_DEFAULT_TOP = 262144.0


@dataclass(frozen=True)
class Space:
    """How each marker is transformed and scaled."""

    scalings: tuple[Scaling, ...]

    @property
    def markers(self) -> tuple[str, ...]:
        return tuple(scaling.marker for scaling in self.scalings)

    @cached_property
    def transforms(self) -> tuple[Transform, ...]:
        return tuple(parse_transform(s.transform, top=_DEFAULT_TOP) for s in self.scalings)

    @property
    def typical_distance(self) -> float:
        """The root mean square distance between two events."""
        return float(np.sqrt(2 * sum(scaling.spread**2 for scaling in self.scalings)))

    def scale(self, linear: Floats) -> Floats:
        """Events × markers in the instrument's units, to scaled float32 values."""
        scaled = np.empty(linear.shape[::-1], np.float32)
        for row, values, scaling, transform in zip(
            scaled, linear.T, self.scalings, self.transforms, strict=True
        ):
            np.subtract(transform.apply(np.ascontiguousarray(values)), scaling.low, out=row)
            row /= np.float32(scaling.high - scaling.low)
        return np.ascontiguousarray(scaled.T)

    def unscale(self, marker: str, scaled: Floats) -> Floats:
        """One marker's scaled values, back in the instrument's units."""
        scaling, transform = self._of(marker)
        return transform.invert(scaling.low + np.asarray(scaled) * (scaling.high - scaling.low))

    def ticks(self, marker: str, low: float, high: float) -> tuple[Floats, list[str]]:
        """Scaled positions, and labels in the instrument's units, for an axis."""
        scaling, transform = self._of(marker)
        span = scaling.high - scaling.low
        places, labels = axis_ticks(transform, scaling.low + low * span, scaling.low + high * span)
        return (np.asarray(places) - scaling.low) / span, list(labels)

    def _of(self, marker: str) -> tuple[Scaling, Transform]:
        place = self.markers.index(marker)
        return self.scalings[place], self.transforms[place]


@dataclass(frozen=True)
class Reader:
    """Streams one sample's events. It pickles, so that a worker can use it."""

    sample: Sample
    columns: tuple[int, ...]
    survey: SurveyEntries

    def linear(self, raw: Floats) -> Floats:
        """The markers' compensated values, of events as the file holds them."""
        if self.sample.compensation:
            names = [channel.name for channel in self.sample.source.channels]
            raw = self.sample.compensation.apply(raw, names)
        return raw[:, self.columns]

    def chunks(self, space: Space | None) -> Iterator[tuple[int, Floats, Ints]]:
        """Each chunk's first row, its events (scaled; linear without a space) and their cells.

        An event that is left out has the cell -1, and the values of a zero.
        """
        cells = self.survey.load_cells(self.sample)
        step = max(CHUNK_VALUES // len(self.columns), 1 << 18)
        for start in range(0, len(cells), step):
            own = cells[start : start + step]
            yield start, self._chunk(start, own, space), own

    def _chunk(self, start: int, cells: Ints, space: Space | None) -> Floats:
        events = np.empty((len(cells), len(self.columns)), np.float32)

        def fill(rows: tuple[int, int]) -> None:
            raw = self.sample.source.read(start + rows[0], start + rows[1])
            raw[cells[slice(*rows)] < 0] = 0
            linear = self.linear(raw)
            events[slice(*rows)] = space.scale(linear) if space else linear

        thread_map(fill, blocks(0, len(cells)))
        return events


def asked_transforms(
    markers: Sequence[str], panel: Panel, settings: Settings
) -> tuple[dict[str, str], list[Note]]:
    """The transform that the settings ask for each marker. Scatter stays linear unless named."""
    for text in {settings.transform, *settings.transforms.values()} - {"auto"}:
        try:
            parse_transform(text, top=_DEFAULT_TOP)
        except InputError as error:
            key = "transform" if text == settings.transform else "transforms"
            raise InputError(settings.origin(key), error.cause, error.remedy) from error
    asked = {marker: "auto" if is_scatter(marker) else settings.transform for marker in markers}
    notes = []
    for typed, text in settings.transforms.items():
        marker = find_marker(typed, panel.markers)
        if marker is None:
            notes.append(Note("warning", f"{settings.origin('transforms')}: no marker is {typed}."))
        elif marker in asked:
            asked[marker] = text
    return asked, notes


def saved_scalings(
    asked: Mapping[str, str], samples: Sequence[Sample], panel: Panel, saved: Sequence[Scaling]
) -> dict[str, Scaling]:
    """The saved scalings that serve this run."""
    found = {}
    for marker, text in asked.items():
        channels = {s.source.channels[panel.columns[s.name][marker]].name for s in samples}
        for scaling in reversed(saved):
            if (scaling.marker, scaling.asked) == (marker, text) and scaling.channel in channels:
                found[marker] = scaling
    return found


def fit_scaling(marker: str, asked: str, values: Floats, sample: Sample, column: int) -> Scaling:
    """Choose the transform, and the span between the 0.5th and 99.5th percentiles of ``values``."""
    channel, text = sample.source.channels[column], asked.strip().lower()
    if text == "auto":
        text = default_transform(
            values, channel=channel, keywords=sample.source.keywords, scatter=is_scatter(marker)
        )
    elif text == "logicle":
        text = f"logicle:{max(channel.range, float(values.max()), 1.0):g},0.5,4.5,0"
    transformed = parse_transform(text, top=_DEFAULT_TOP).apply(values)
    lowest, low, high, highest = np.percentile(transformed, [0.01, 0.5, 99.5, 99.99]).tolist()
    # Without a transform there is no natural unit; a few wild values must not flatten the rest.
    own_floor = 0 if is_scatter(marker) else min((highest - lowest) / 2, 3 * (high - low) or np.inf)
    span = max(high - low, _LEAST_SPAN.get(text.split(":")[0], own_floor)) or 1.0
    spread = float(np.clip((transformed - low) / span, -0.5, 1.5).std())
    digits = 6 - int(np.floor(np.log10(span)))
    bounds = round(low, digits), round(low + span, digits)
    return Scaling(marker, channel.name, asked, text, *bounds, round(spread, 4))
