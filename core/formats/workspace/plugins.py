"""Gates on the parameters that FlowJo's plugins add, such as a cluster number or a UMAP axis.

A plugin writes its parameters to a CSV file with one row for each event of the sample. The
workspace names that file, and holds ordinary gates on its columns.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from ...arrays import Bools, Floats
from ...cytometry.gates import GateSet, PluginParameter, PluginRegion
from ...cytometry.regions import region_test
from ...cytometry.shapes import AllOf, Listed, Member, Rectangle, Region, Shape, parts
from ...errors import InputError
from ..event_table import open_event_table
from .document import to_count

_ROWS_AT_A_TIME = 1 << 20


def read_parameters(sample: Element, workspace: Path) -> dict[str, PluginParameter]:
    """A sample's derived parameters that come from a file, by name."""
    return {
        one.get("name", ""): PluginParameter(
            one.get("name", ""),
            str(workspace.parent),
            unquote(one.get("importFile", "")).replace("\\", "/").removeprefix("file:"),
            to_count(one.get("columnIndex")) or 1,
        )
        for one in sample.iterfind("DerivedParameters//DerivedParameter[@importFile]")
    }


def with_plugin_lists(gates: GateSet, parameters: Mapping[str, PluginParameter]) -> GateSet:
    """The gates with a `Listed` shape in place of each region on a plugin's parameters."""
    regions: dict[str, PluginRegion] = {}

    def listed(region: Region) -> Listed:
        own = tuple(parameters[axis.channel] for axis in region.axes)
        key = "plugin " + hashlib.sha256(repr(region).encode()).hexdigest()[:16]
        regions[key] = PluginRegion(key, region, own)
        return Listed(key)

    def split(part: Region | Member | Listed) -> Shape:
        if not isinstance(part, Region) or not any(a.channel in parameters for a in part.axes):
            return part
        if isinstance(part, Rectangle):
            bounds = zip(part.axes, part.low, part.high, strict=True)
            sides = [Rectangle((axis,), (low,), (high,)) for axis, low, high in bounds]
            return AllOf(tuple(listed(s) if s.axes[0].channel in parameters else s for s in sides))
        if all(axis.channel in parameters for axis in part.axes):
            return AllOf((listed(part),))  # A list on its own would ignore the gate's parent.
        raise ValueError(
            "it is drawn on a plugin's parameter against a channel, and is no rectangle"
        )

    gates, faults = gates.with_parts(split)
    return replace(gates.without(faults), plugins=tuple(regions.values()))


def find_file(parameter: PluginParameter) -> Path | None:
    """A parameter's file: the longest end of its old path that leads on from the workspace."""
    steps = [step for step in parameter.file.split("/") if step not in ("", ".", "..")]
    steps = [step for step in steps if ":" not in step]
    for start in range(len(steps)):
        try:
            if (path := Path(parameter.folder, *steps[start:])).is_file():
                return path
        except OSError:
            continue
    return None


def open_plugin_lists(
    gates: GateSet, n_events: int
) -> tuple[GateSet, dict[str, Callable[[Floats, int], Bools]]]:
    """Read the plugins' files.

    Returns
    -------
    gates
        Without those whose file is missing or does not fit, which ``skipped`` then names.
    lists
        For each `Listed` key, a function from a chunk of events and its first row to their flags.
    """
    column = cache(partial(_read_column, n_events=n_events))
    lists: dict[str, Callable[[Floats, int], Bools]] = {}
    faults = {}
    for plugin in gates.plugins:
        try:
            region_test(plugin.region)
            lists[plugin.key] = partial(_inside, plugin.region, [*map(column, plugin.parameters)])
        except InputError as error:
            faults[plugin.key] = f"{Path(error.source).name} is not read ({error.cause})"
        except ValueError as error:
            faults[plugin.key] = str(error)
    uses = ((g.path, p.key) for g in gates.gates for p in parts(g.shape) if isinstance(p, Listed))
    return gates.without({path: faults[key] for path, key in uses if key in faults}), lists


def _read_column(parameter: PluginParameter, n_events: int) -> Floats:
    if (path := find_file(parameter)) is None:
        raise ValueError(
            f"it needs a plugin's file, {parameter.file.rpartition('/')[2]}; put that file, or "
            "the folder that FlowJo made for it, beside the workspace"
        )
    table = open_event_table(path)
    if table.n_events != n_events:
        raise ValueError(
            f"the plugin's file {path.name} has {table.n_events:,} rows, and the sample "
            f"{n_events:,} events"
        )
    names = [channel.name for channel in table.channels]
    if parameter.name not in names and parameter.column - 1 not in table.columns:
        raise ValueError(f"the plugin's file {path.name} has no column {parameter.name}")
    named = parameter.name in names
    at = names.index(parameter.name) if named else table.columns.index(parameter.column - 1)
    values = np.empty(n_events, np.float32)
    for start in range(0, n_events, _ROWS_AT_A_TIME):
        values[start : start + _ROWS_AT_A_TIME] = table.read(start, start + _ROWS_AT_A_TIME)[:, at]
    return values


def _inside(region: Region, columns: list[Floats], events: Floats, start: int) -> Bools:
    rows = slice(start, start + len(events))
    positions = [
        np.clip(axis.transform.apply(values[rows].astype(np.float64)), *axis.limits)
        for axis, values in zip(region.axes, columns, strict=True)
    ]
    return region_test(region)(positions)
