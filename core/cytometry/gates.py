"""The one gate model that every workspace reader produces."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Literal

from ..errors import InputError
from .compensation import Compensation
from .dyes import same_dye
from .shapes import Axis, GatePath, Listed, Member, Region, Shape, with_parts

MOST_GATES = 2000
"""In a sample or a study. Every pair of gates is tested for overlap, and each gate is embedded."""

Origin = Literal["imported", "edited", "automatic"]


@dataclass(frozen=True)
class Gate:
    """A population: the events of its parent, ``path[:-1]``, that lie in ``shape``.

    Attributes
    ----------
    stored_count
        The count that the workspace holds, if it holds one.
    origin
        Whose gate it is.
    imported_path
        Set on a sample's current gates: the gate's path in the source file, or None for a gate that
        was made here.
    element
        The number of the gate's element among those of its workspace file, in document order:
        FlowJo's ``Population`` or Boolean node, Gating-ML's gate or quadrant, or Diva's ``gate``.
        It is no part of what the gate means, so it is left out of comparisons and cache keys.
    """

    path: GatePath
    shape: Shape
    stored_count: int | None = None
    origin: Origin = "imported"
    imported_path: GatePath | None = None
    element: int | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class PluginParameter:
    """A value for each event that a FlowJo plugin wrote to a file.

    ``folder`` holds the workspace, ``file`` is the path that the workspace gives, and ``column``
    counts from 1.
    """

    name: str
    folder: str
    file: str
    column: int


@dataclass(frozen=True)
class PluginRegion:
    """The events of the `Listed` shape ``key``: those in a region on a plugin's parameters."""

    key: str
    region: Region
    parameters: tuple[PluginParameter, ...]


@dataclass(frozen=True)
class GateSet:
    """One sample's gates.

    ``compensation`` is the workspace's matrix for the sample. Where it is None, the workspace has
    none, and the one in the sample's file stands. ``notes`` say what was assumed or repaired, and
    ``skipped`` which gates could not be read. ``axes`` are those on which the workspace plots each
    channel, gated or not; they change no count.
    """

    gates: tuple[Gate, ...]
    compensation: Compensation | None = None
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    plugins: tuple[PluginRegion, ...] = ()
    axes: tuple[Axis, ...] = field(default=(), compare=False, repr=False)

    def without(self, reasons: Mapping[GatePath, str]) -> "GateSet":
        """Without some gates, which ``skipped`` then names with their reasons."""
        gates = tuple(gate for gate in self.gates if gate.path not in reasons)
        notes = (skipped_note(path, reason) for path, reason in reasons.items())
        return replace(self, gates=gates, skipped=(*self.skipped, *notes))

    def with_parts(
        self, change: Callable[[Region | Member | Listed], Shape]
    ) -> tuple["GateSet", dict[GatePath, str]]:
        """With ``change`` made to each shape's parts; and where it raised `ValueError`, why."""
        gates, faults = list(self.gates), {}
        for at, gate in enumerate(gates):
            try:
                gates[at] = replace(gate, shape=with_parts(gate.shape, change))
            except ValueError as error:
                faults[gate.path] = str(error)
        return replace(self, gates=tuple(gates)), faults


def refuse_too_many(n_gates: int, source: str | PathLike[str], holder: str = "it has") -> None:
    """Refuse more than `MOST_GATES`."""
    if n_gates > MOST_GATES:
        cause = f"{holder} {n_gates:,} gates, and the limit is {MOST_GATES:,}"
        raise InputError(source, cause, "Delete or merge some gates, or split the study.")


def skipped_note(path: GatePath, reason: str, *, below: int = 0) -> str:
    """The sentence that tells the user of a gate that is not applied."""
    others = {0: "", 1: ", with the gate below it"}.get(below, f", with the {below} gates below it")
    return f"The gate {'/'.join(path)} is skipped{others}: {reason.rstrip('.')}."


def recompensated(gates: GateSet, matrix: Compensation | None) -> GateSet:
    """The gates where they were drawn, with ``matrix`` behind every compensated axis.

    They lose their stored counts, which belong to the old matrix. None is for a file to which that
    matrix has been applied: the axes show its values as they are, and the counts hold.
    """

    def moved(axis: Axis) -> Axis:
        old = gates.compensation if axis.compensation is True else axis.compensation
        if matrix and old == matrix:
            return replace(axis, compensation=True)
        if matrix and matrix.unmixes:
            return _on_its_dye(axis, old or None, matrix)
        # Gating-ML names a compensated axis after its dye, and the new matrix knows detectors.
        places = dict(zip(old.outputs, old.places, strict=True)) if old else {}
        ratio = axis.ratio and replace(
            axis.ratio, denominator=places.get(axis.ratio.denominator, axis.ratio.denominator)
        )
        channel = places.get(axis.channel, axis.channel)
        return replace(axis, channel=channel, ratio=ratio, compensation=bool(axis.compensation))

    def change(part: Any) -> Shape:
        return replace(part, axes=tuple(map(moved, part.axes))) if hasattr(part, "axes") else part

    changed = (
        replace(
            g, shape=with_parts(g.shape, change), stored_count=None if matrix else g.stored_count
        )
        for g in gates.gates
    )
    return replace(gates, gates=tuple(changed), compensation=matrix)


def _on_its_dye(axis: Axis, old: Compensation | None, spectra: Compensation) -> Axis:
    """An axis that is on none of the dyes keeps the values that it was drawn on."""
    names = [axis.channel, *([axis.ratio.denominator] if axis.ratio else [])]
    dyes = [dye for name in names if axis.compensation and (dye := same_dye(name, old, spectra))]
    if len(dyes) < len(names):
        return replace(axis, compensation=old or False)
    ratio = axis.ratio and replace(axis.ratio, denominator=dyes[-1])
    return replace(axis, channel=dyes[0], ratio=ratio, compensation=True)
