"""The space that is embedded: compensated, transformed markers, scaled alike across the cohort."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints
from ...cytometry.scales import axis_ticks, parse_transform
from ...cytometry.transforms import Transform
from ...store.settings import Scaling
from ...threads import thread_map
from ..loading.sample import Sample
from .gating import GatingPass, blocks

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
        for start in range(0, len(strata), step):
            own = strata[start : start + step]
            yield start, self._chunk(start, own, space), own

    def _chunk(self, start: int, strata: Ints, space: Space | None) -> Floats:
        events = np.empty((len(strata), len(self.columns)), np.float32)

        def fill(rows: tuple[int, int]) -> None:
            raw = self.sample.source.read(start + rows[0], start + rows[1])
            raw[strata[slice(*rows)] < 0] = 0
            linear = self.linear(raw)
            events[slice(*rows)] = space.scale(linear) if space else linear

        thread_map(fill, blocks(0, len(strata)))
        return events
