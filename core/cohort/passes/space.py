"""The space that is embedded: each marker's transform and span, fitted once for a cohort."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Floats, Ints
from ...cytometry.markers import is_scatter
from ...cytometry.panel import Panel
from ...cytometry.scales import axis_ticks, default_transform, parse_transform
from ...cytometry.transforms import Transform
from ...errors import InputError
from ...formats.events import blocks
from ...notes import Note
from ...store.cache import Result
from ...store.location import Store
from ...store.settings import Scaling, Settings, update_settings
from ...threads import thread_map, thread_stream
from ..loading.sample import Sample
from .gating import GatingPass

CHUNK_VALUES = 1 << 23
DEFAULT_TOP = 262144.0


@dataclass(frozen=True)
class Space:
    """How each marker is transformed and scaled."""

    scalings: tuple[Scaling, ...]

    @property
    def markers(self) -> tuple[str, ...]:
        return tuple(scaling.marker for scaling in self.scalings)

    @cached_property
    def transforms(self) -> tuple[Transform, ...]:
        return tuple(parse_transform(s.transform, top=DEFAULT_TOP) for s in self.scalings)

    @property
    def typical_distance(self) -> float:
        """The root mean square distance between two events."""
        return float(np.sqrt(2 * sum(scaling.spread**2 for scaling in self.scalings)))

    def scale(self, linear: Floats) -> Floats:
        """Events × markers in the instrument's units, to scaled float32 values."""
        return np.ascontiguousarray(self.scale_by_column(linear))

    def scale_by_column(self, linear: Floats) -> Floats:
        """The same values, laid out marker by marker."""
        scaled = np.empty(linear.shape[::-1], np.float32)
        for row, values, scaling, transform in zip(
            scaled, linear.T, self.scalings, self.transforms, strict=True
        ):
            np.subtract(transform.apply(np.ascontiguousarray(values)), scaling.low, out=row)
            row /= np.float32(scaling.high - scaling.low)
        return scaled.T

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

    gating: GatingPass
    columns: tuple[int, ...]

    @property
    def sample(self) -> Sample:
        return self.gating.sample

    def strata(self) -> Ints:
        """The stratum of each row of the file, or -1 for an event that is left out."""
        return self.gating.load_strata()

    def linear(self, raw: Floats) -> Floats:
        """The markers' compensated and normalised values, of events as the file holds them."""
        return self.sample.corrected(raw)[:, self.columns]

    def chunks(self, space: Space | None) -> Iterator[tuple[int, Floats, Ints]]:
        """Each chunk's first row, its events (scaled; linear without a space) and their strata.

        An event that is left out has the stratum -1, and the values of a zero.
        """
        strata = self.strata()
        step = max(CHUNK_VALUES // len(self.columns), 1)

        def read(start: int) -> tuple[int, Floats, Ints]:
            own = strata[start : start + step]
            return start, self._chunk(start, own, space), own

        return thread_stream(read, range(0, len(strata), step), ahead=1)

    def _chunk(self, start: int, strata: Ints, space: Space | None) -> Floats:
        events = np.empty((len(strata), len(self.columns)), np.float32)

        def fill(rows: tuple[int, int]) -> None:
            raw = self.sample.source.read(start + rows[0], start + rows[1])
            raw[strata[slice(*rows)] < 0] = 0
            linear = self.linear(raw)
            events[slice(*rows)] = space.scale_by_column(linear) if space else linear

        thread_map(fill, blocks(0, len(strata)))
        return events


_FIT_EVENTS = 400_000
# The least span that is stretched to 0 to 1, so that a marker that is almost always negative does
# not become pure noise: half of the logicle axis, or three units of arcsinh.
_LEAST_SPAN = {"logicle": 0.5, "asinh": 3.0}


def asked_transforms(
    markers: Sequence[str], panel: Panel, settings: Settings
) -> tuple[dict[str, str], list[Note]]:
    """The transform that the settings ask for each marker. Scatter stays linear unless named."""
    for text in {settings.transform, *settings.transforms.values()} - {"auto"}:
        try:
            parse_transform(text, top=DEFAULT_TOP)
        except InputError as error:
            key = "transform" if text == settings.transform else "transforms"
            raise InputError(settings.origin(key), error.cause, error.remedy) from error
    scatter = "none" if settings.transform == "none" else "auto"
    asked = {marker: scatter if is_scatter(marker) else settings.transform for marker in markers}
    notes = []
    for typed, text in settings.transforms.items():
        marker = panel.find(typed)
        if marker is None:
            notes.append(Note("warning", f"{settings.origin('transforms')}: no marker is {typed}."))
        elif marker in asked:
            asked[marker] = text
    return asked, notes


def saved_scalings(
    asked: Mapping[str, str], samples: Sequence[Sample], panel: Panel, saved: Sequence[Scaling]
) -> dict[str, Scaling]:
    """The saved scalings that serve this run."""
    found, now, matrix = {}, panel.other_names, _chosen_matrix(samples)
    saved = [scaling for scaling in saved if scaling.matrix == matrix]
    for marker, text in asked.items():
        channels = {s.source.channels[panel.columns[s.name][marker]].name for s in samples}
        for scaling in reversed(saved):
            named = marker in (scaling.marker, now.get(scaling.marker))
            if named and scaling.asked == text and scaling.channel in channels:
                found[marker] = replace(scaling, marker=marker)
    return found


def fit_scalings(
    asked: Mapping[str, str],
    samples: Sequence[Sample],
    panel: Panel,
    preview: Callable[[str], Result],
) -> list[Scaling]:
    """Fit scalings on equally many events of each sample, before any normalisation.

    The draw ignores the seed, since one saved scaling serves the runs of every seed.
    """
    usual = (
        marker
        for marker in panel.default_markers
        if all(panel.columns[sample.name][marker] not in sample.blank for sample in samples)
    )
    markers = list(dict.fromkeys([*asked, *usual]))
    each, parts = max(_FIT_EVENTS // len(samples), 200), []
    for sample in samples:
        found = preview(sample.name)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(found["uniform"]))[:each]
        columns = [panel.columns[sample.name][marker] for marker in markers]
        parts.append(sample.compensated(found["events"][rows])[:, columns])
    values = dict(zip(markers, np.concatenate(parts).T, strict=True))
    fitted = thread_map(lambda name: _fit(name, asked[name], values, samples[0], panel), asked)
    return [replace(scaling, matrix=_chosen_matrix(samples)) for scaling in fitted]


def save_scalings(
    fitted: Sequence[Scaling], samples: Sequence[Sample], panel: Panel, store: Store
) -> None:
    """Add scalings to the settings, but for those that another program has saved meanwhile."""
    asked = {scaling.marker: scaling.asked for scaling in fitted}

    def add(settings: Settings) -> dict[str, Any]:
        kept = saved_scalings(asked, samples, panel, settings.scaling)
        return {"scaling": [*settings.scaling, *(s for s in fitted if s.marker not in kept)]}

    update_settings(store, add)


def _chosen_matrix(samples: Sequence[Sample]) -> str:
    return max((sample.chosen_matrix for sample in samples), default="")


def _fit(
    marker: str, asked: str, pool: Mapping[str, Floats], sample: Sample, panel: Panel
) -> Scaling:
    """Choose the transform, and the span between the 0.5th and the 99.5th percentile."""
    channel = sample.source.channels[panel.columns[sample.name][marker]]
    values, text = pool[marker].astype(np.float64), asked.strip().lower()
    if text == "auto":
        stains = [
            pool[m][:: len(values) // 20_000 + 1]
            for m in panel.default_markers
            if m in pool and not is_scatter(m)
        ]
        keywords, scatter = sample.source.keywords, is_scatter(marker)
        text = default_transform(
            values, channel=channel, keywords=keywords, scatter=scatter, panel=stains
        )
    elif text == "logicle":
        text = f"logicle:{max(channel.range, float(values.max()), 1.0):g},0.5,4.5,0"
    transformed = parse_transform(text, top=DEFAULT_TOP).apply(values)
    lowest, low, high, highest = np.percentile(transformed, [0.01, 0.5, 99.5, 99.99]).tolist()
    # Without a transform there is no natural unit; a few wild values must not flatten the rest.
    own_floor = 0 if is_scatter(marker) else min((highest - lowest) / 2, 3 * (high - low) or np.inf)
    span = max(high - low, _LEAST_SPAN.get(text.split(":")[0], own_floor)) or 1.0
    spread = float(np.clip((transformed - low) / span, -0.5, 1.5).std())
    digits = 6 - int(np.floor(np.log10(span)))
    bounds = round(low, digits), round(low + span, digits)
    return Scaling(marker, channel.name, asked, text, *bounds, round(spread, 4))
