"""One sample, and the way that its events take.

An event goes one way: read → mask → compensate → gate → normalise → transform and scale → embed.
Gates apply in the space where they were drawn, so normalising never changes a count. A stage's
settings are part of the key of all that comes after it.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...cytometry.channels import Channel
from ...cytometry.compensation import Compensation
from ...cytometry.dyes import awaits_unmixing, spectral_detectors, unmixed_channels
from ...errors import InputError
from ...formats.events import EventSource
from ...formats.fcs.keywords import is_compensated
from ...store.cache import digest
from ...store.decisions import DecisionFile
from .edits import GateEdit
from .gate_sources import DrawnGates, GateSource

_PROBED_ROWS = 256


class Normalisation(Protocol):
    """A correction of one sample's values. It pickles, and its ``repr`` changes when it does."""

    def apply(self, compensated: Floats, /) -> Floats:
        """Events × channels in the instrument's units, corrected; the input stays as it is."""


class Assignment(Protocol):
    """A tree of the cohort, for one sample. It pickles, and its ``repr`` changes when it does."""

    @property
    def markers(self) -> tuple[str, ...]:
        """Those that it goes by."""

    @property
    def is_later(self) -> bool:
        """Whether the tree was fitted without this sample."""

    def assign(self, raw: Floats, /) -> Ints:
        """The leaf of each event, as the file holds it."""


@dataclass(frozen=True)
class Threshold:
    """A side of a gate that lies at a percentile of the sample's control, on a marker's column.

    Attributes
    ----------
    gates
        The `path_key` of each path that the gate has had.
    above
        How many of the gates above it the control need not pass.
    since
        The sample's edits before it was set. One that a person made later overrules it.
    tubes, states, sources, reason
        The control or its replicates, what changes with the files, and the events; or why there is
        none.
    """

    gates: tuple[str, ...]
    marker: str
    column: int
    side: str
    percentile: float
    above: int
    since: int
    tubes: tuple[str, ...] = ()
    states: object = None
    sources: tuple[EventSource, ...] = field(default=(), repr=False, compare=False)
    reason: str = ""

    @property
    def tube(self) -> str:
        return " + ".join(self.tubes)


@dataclass(frozen=True)
class Sample:
    """A sample's events, and the settings of each stage up to the scaling.

    Attributes
    ----------
    file
        Its path within the study folder.
    state
        Changes when the file does.
    content
        The fingerprint of its events; empty while they cannot be read.
    gates, edits, thresholds
        Where its gates are imported from, what a person has changed in them, and what follows a
        control.
    parents
        The settings' parent of each label.
    blank
        The columns that hold hardly any number, and so leave no event out.
    matrix_source
        Where its compensation comes from, if not from its own file.
    chosen_matrix
        The fingerprint of its matrix, if the user chose that in place of the imported one.
    looks_compensated
        Its events show that its matrix has been applied to them already.
    mask
        The first and last row of each stretch that was removed.
    assigners
        The trees of the accepted populations, by their names.
    attachments, lot
        For a sample of the reference study: where the events that its edits name are kept, and the
        `lot_of` its name there, so that the same references are drawn whatever it is called here.
    """

    name: str
    file: str
    source: EventSource
    state: object
    gates: GateSource | None = None
    content: str = ""
    compensation: Compensation | None = None
    groups: tuple[str, ...] = ()
    matrix_source: str = ""
    edits: tuple[GateEdit, ...] = ()
    thresholds: tuple[Threshold, ...] = ()
    parents: Mapping[str, str] = field(default_factory=dict)
    blank: frozenset[int] = frozenset()
    mask: tuple[tuple[int, int], ...] = ()
    normalisation: Normalisation | None = None
    workspace_keywords: Mapping[str, str] = field(default_factory=dict)
    looks_compensated: bool = False
    chosen_matrix: str = ""
    assigners: Mapping[str, Assignment] = field(default_factory=dict)
    attachments: DecisionFile | None = None
    lot: int = 0

    @property
    def compensated_already(self) -> bool:
        """Whether its file holds compensated values, to which no matrix may be applied."""
        return self.looks_compensated or is_compensated(self.source)

    @property
    def unmixed(self) -> bool:
        """Whether its matrix turns raw spectra into dyes."""
        return self.compensation is not None and self.compensation.unmixes

    @property
    def awaits_unmixing(self) -> bool:
        """Whether it holds raw spectra, which say nothing of markers until they are unmixed."""
        return awaits_unmixing(self.source.channels, self.compensation)

    @cached_property
    def channels(self) -> tuple[Channel, ...]:
        """What each column holds after compensation. Unmixing puts dyes where detectors were."""
        own = self.source.channels
        if self.compensation is None or not self.unmixed:
            return own
        alone = bool(self.chosen_matrix and spectral_detectors(own))
        return unmixed_channels(own, self.compensation, alone=alone)

    @property
    def has_labels(self) -> bool:
        """Whether its gates are imported as lists of events, without shapes."""
        return self.gates.labels if isinstance(self.gates, DrawnGates) else self.gates is not None

    @property
    def tube_name(self) -> str:
        """Its name after that of its folder, either of which may show it to be a control."""
        return "/".join([*self.file.split("/")[-2:-1], self.name.rpartition("/")[2]])

    def kept(self, start: int, stop: int) -> Bools:
        """Which of these rows lie in no removed stretch."""
        kept = np.ones(stop - start, np.bool_)
        for first, last in self.mask:
            kept[max(first - start, 0) : max(last + 1 - start, 0)] = False
        return kept

    def compensated(self, raw: Floats) -> Floats:
        """Events as the file holds them, compensated."""
        names = [channel.name for channel in self.source.channels]
        return self.compensation.apply(raw, names) if self.compensation else raw

    def corrected(self, raw: Floats) -> Floats:
        """Events as the file holds them, compensated and normalised."""
        compensated = self.compensated(raw)
        return self.normalisation.apply(compensated) if self.normalisation else compensated

    @cached_property
    def gates_key(self) -> str:
        """Changes with the events in any of the sample's gates."""
        return digest(
            self._compensated_key,
            self.gates and self.gates.key(),
            self.parents,
            self.edits,
            self.assigners,
            self.thresholds,
        )

    @cached_property
    def events_key(self) -> str:
        """Changes with the sample's corrected events, but not with its gates."""
        return digest(self._compensated_key, self.normalisation)

    @cached_property
    def _compensated_key(self) -> str:
        return digest(self.file, self.state, self.mask, self.compensation)


def content_id(source: EventSource) -> str:
    """Tells a file's events from another's, wherever the file is copied to. Decisions hold it."""
    n = source.n_events
    hasher = hashlib.sha256(str(n).encode())
    try:
        for first in sorted({0, n // 2, max(n - _PROBED_ROWS, 0)}):
            hasher.update(source.read(first, min(first + _PROBED_ROWS, n)).astype("<f4").tobytes())
    except InputError:  # Gating reports it.
        return ""
    return hasher.hexdigest()[:24]
