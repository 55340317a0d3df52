"""A study that was frozen into one file, to serve as another's reference.

The file is an uncompressed zip of NumPy arrays, whose checksums reveal damage. One array is the
JSON of `Contents`; the names of its classes' fields are part of the stored format.
"""

import io
import json
import math
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ...arrays import Bools, Floats, Ints
from ...cytometry.channels import Channel
from ...cytometry.compensation import Compensation
from ...cytometry.gates import Gate, GateSet, Origin
from ...cytometry.shapes import GatePath, Listed
from ...errors import InputError
from ...formats.events import EventSource
from ...store.atomic import atomic_write
from ...store.cache import digest, file_state
from ...store.decisions import Decision, DecisionFile, checked_decision
from ...store.settings import Settings, checked
from ...store.shapes import read_shape
from .compensations import REPLACED_KEY
from .corrections import Correction
from .gate_sources import DrawnGates, OpenGates
from .sample import Sample
from .selection import Inventory

FORMAT = 1
FROZEN_SUFFIX = ".gsref"
_DAMAGE = (
    *(OSError, ValueError, LookupError, EOFError, TypeError, RuntimeError, ArithmeticError),
    *(zipfile.BadZipFile, msgspec.ValidationError),
)


@dataclass(frozen=True)
class FrozenGate:
    """``shape`` is a `shape_record`, or None for a gate that is only its events."""

    path: GatePath
    shape: dict[str, Any] | None
    origin: Origin


@dataclass(frozen=True)
class FrozenSample:
    """All of a sample but its `FrozenArrays`. The attributes that `Sample` has mean the same.

    Attributes
    ----------
    units
        Each channel's `stored_unit`, which some gates' axes need.
    gate_matrix
        The matrix behind the gates' compensated axes.
    curves
        Of its normalisation: a column, its values, and what they become.
    replaced
        Its `replaced_setup`.
    """

    name: str
    content: str
    channels: tuple[Channel, ...]
    units: tuple[float, ...]
    blank: frozenset[int]
    rising: frozenset[int]
    compensation: Compensation | None
    chosen_matrix: str
    gate_matrix: Compensation | None
    curves: tuple[tuple[int, list[float], list[float]], ...]
    gates: tuple[FrozenGate, ...]
    has_labels: bool
    sheet: dict[str, str]
    lot: int
    replaced: str = ""


@dataclass(frozen=True)
class FrozenArrays:
    """Some ``events``, each with its stratum and the number that it stands for; strata × gates."""

    events: Floats
    repeats: Ints
    strata: Ints
    members: Bools


@dataclass(frozen=True)
class Contents:
    """``attachments`` are the folder and suffix of each file that shapes and decisions name."""

    simulated: bool
    settings: dict[str, Any]
    samples: tuple[FrozenSample, ...]
    decisions: tuple[Decision, ...]
    attachments: tuple[tuple[str, str], ...]
    format: int = FORMAT


@dataclass(frozen=True)
class FrozenEvents:
    """A frozen sample at its original size: a kept event is repeated for each that it stands for.

    So every count is the original one, and nothing else needs to know of weights.
    """

    path: Path
    state: object
    number: int
    channels: tuple[Channel, ...]
    n_events: int
    keywords: Mapping[str, str]
    notes: tuple[str, ...] = ()

    def read(self, start: int, stop: int) -> Floats:
        return self._arrays.events[self._rows(start, stop)]

    def in_gate(self, column: int, events: Floats, start: int) -> Bools:
        strata = self._arrays.strata[self._rows(start, start + len(events))]
        return self._arrays.members[strata, column]

    def _rows(self, start: int, stop: int) -> Ints:
        rows, ends = np.arange(start, stop), self._arrays.repeats.cumsum()
        if len(ends) == self.n_events:
            return rows
        # Long steps spread an event's repeats over the file, so that any stretch is like the whole.
        return np.searchsorted(ends, rows * self._step % self.n_events, side="right")

    @cached_property
    def _step(self) -> int:
        steps = range(int(0.618 * self.n_events), 2 * self.n_events)
        return next(step for step in steps if math.gcd(step, self.n_events) == 1)

    @property
    def _arrays(self) -> FrozenArrays:
        try:
            return _arrays(self.path, self.state, self.number)
        except _DAMAGE as error:
            raise _damaged(self.path, error) from error


@dataclass(frozen=True)
class FrozenGates(DrawnGates):
    """A frozen sample's gates, with its edits and found populations in them."""

    def open(self, source: EventSource) -> OpenGates:
        assert isinstance(source, FrozenEvents)
        columns = range(len(self.gate_set.gates))
        return OpenGates(self.gate_set, {str(at): partial(source.in_gate, at) for at in columns})


def write_frozen(
    path: Path, contents: Contents, arrays: Iterable[FrozenArrays], attachments: Sequence[bytes]
) -> None:
    """Write the file, whole or not at all, with one sample's arrays in memory at a time."""
    text = json.dumps(msgspec.to_builtins(contents, order="deterministic")).encode()
    texts = {"contents": text} | {f"attachment {n}": one for n, one in enumerate(attachments)}
    members = chain(
        ((name, np.frombuffer(content, np.uint8)) for name, content in texts.items()),
        ((f"{name} {n}", a) for n, own in enumerate(arrays) for name, a in vars(own).items()),
    )
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, array in members:  # A member that is made so has no date.
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_frozen(path: Path, file: DecisionFile) -> tuple[Inventory, Settings, list[Decision]]:
    """Check the whole file, and give its study. Its attachments are put in ``file``."""
    try:
        with zipfile.ZipFile(path) as archive:
            found = json.loads(_read_array(archive, "contents").tobytes())
            if found["format"] <= FORMAT:
                return _study(path, msgspec.convert(found, Contents), archive, file)
    except _DAMAGE as error:
        raise _damaged(path, error) from error
    cause = f"was frozen by a newer gatescope (format {found['format']}; this one reads {FORMAT})"
    raise InputError(path, cause, "Upgrade gatescope.")


def _damaged(path: Path, error: Exception) -> InputError:
    if isinstance(error.__cause__ or error, PermissionError):
        return InputError(path, f"cannot be opened ({error})", "Check the permissions.")
    cause = error.cause if isinstance(error, InputError) else error
    remedy = "Copy it again, or freeze the study again. A study that is not frozen is a folder."
    return InputError(path, f"is no frozen study, or is damaged ({cause})", remedy)


def _study(
    path: Path, contents: Contents, archive: zipfile.ZipFile, file: DecisionFile
) -> tuple[Inventory, Settings, list[Decision]]:
    for number, (kind, suffix) in enumerate(contents.attachments):
        if not (kind + suffix.removeprefix(".")).isalpha():
            raise ValueError("an attachment has no valid name")
        file.attach(_read_array(archive, f"attachment {number}").tobytes(), kind, suffix)
    samples = {
        one.name: _sample(path, contents, at, file) for at, one in enumerate(contents.samples)
    }
    names = pd.Index(list(samples), name="sample")
    sheet = pd.DataFrame([one.sheet for one in contents.samples], names).fillna("")
    values = {name: checked(name, value) for name, value in contents.settings.items()}
    inventory = Inventory(samples, sheet, (), {one.name: one.rising for one in contents.samples})
    settings = replace(Settings(include_samples=tuple(samples)), **values)
    return inventory, settings, list(map(checked_decision, contents.decisions))


def _sample(path: Path, contents: Contents, number: int, file: DecisionFile) -> Sample:
    own, state = contents.samples[number], file_state(path)
    arrays = _arrays(path, state, number)
    if (arrays.events.shape[1], arrays.members.shape[1]) != (len(own.channels), len(own.gates)):
        raise ValueError(f"the events of {own.name} are not of its channels and gates")
    keywords = {"$DATATYPE": "F", "GATESCOPE_SIMULATED": str(contents.simulated).lower()}
    keywords[REPLACED_KEY] = own.replaced
    for place, (channel, unit) in enumerate(zip(own.channels, own.units, strict=True), 1):
        is_time = channel.name.strip().casefold() == "time"
        keywords |= {"$TIMESTEP": repr(unit)} if is_time else {f"$P{place}G": repr(1 / unit)}
    gates = tuple(
        Gate(
            one.path,
            read_shape(one.shape, file) if one.shape else Listed(str(at)),
            None,
            one.origin,
        )
        for at, one in enumerate(own.gates)
    )
    curves = tuple((at, np.array(before), np.array(after)) for at, before, after in own.curves)
    return Sample(
        own.name,
        own.name,
        FrozenEvents(path, state, number, own.channels, int(arrays.repeats.sum()), keywords),
        state,
        FrozenGates(path.name, GateSet(gates, own.gate_matrix), own.has_labels) if gates else None,
        own.content,
        own.compensation,
        blank=own.blank,
        lot=own.lot,
        chosen_matrix=own.chosen_matrix,
        normalisation=Correction(digest(curves), curves) if curves else None,
    )


@lru_cache(maxsize=2)
def _arrays(path: Path, state: object, number: int) -> FrozenArrays:
    with zipfile.ZipFile(path) as archive:
        own = FrozenArrays(
            *(_read_array(archive, f"{n} {number}") for n in FrozenArrays.__annotations__)
        )
    kinds = "".join(array.dtype.kind for array in vars(own).values())
    sound = kinds == "fiib" and own.events.shape[:-1] == own.repeats.shape == own.strata.shape
    if (
        not sound
        or own.repeats.min() < 1
        or not 0 <= own.strata.min() <= own.strata.max() < len(own.members)
    ):
        raise ValueError("its arrays do not belong together")
    return own


def _read_array(archive: zipfile.ZipFile, name: str) -> Any:
    member = archive.getinfo(f"{name}.npy")
    if member.compress_type != zipfile.ZIP_STORED:
        raise ValueError("a frozen study is never compressed")
    # Reading the whole member checks its checksum, before numpy believes a byte of its header.
    return np.load(io.BytesIO(archive.read(member)), allow_pickle=False)
