"""Time to read, compensate and gate a simulated sample, and to transform it, beside FlowKit's."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import flowkit
import numpy as np
from timing import best_time, hardware

from gatescope.core.arrays import Floats
from gatescope.core.cytometry.channels import Channel
from gatescope.core.cytometry.compensation import from_spillover
from gatescope.core.cytometry.gates import Gate, GateSet
from gatescope.core.cytometry.gating import bind
from gatescope.core.cytometry.shapes import Axis, GatePath, Polygon, Rectangle
from gatescope.core.cytometry.transforms import Biex, Linear, Logicle
from gatescope.core.formats.fcs import open_fcs, write_fcs
from gatescope.core.formats.workspace import match_samples, read_workspace
from gatescope.core.formats.workspace.flowjo_writer import write_flowjo
from gatescope.core.formats.workspace.writing import GatedSample

SCATTER = ["FSC-A", "FSC-H", "SSC-A", "SSC-H"]
STAINS = [f"FL{number}-A" for number in range(1, 9)]
SPILL = np.eye(8) + 0.1 * np.eye(8, k=1) + 0.03 * np.eye(8, k=-1)
CHUNK = 1 << 20


def simulate(events: int, rng: np.random.Generator) -> Floats:
    """Even scatter, and stains that are each negative or bright."""
    bright = (rng.random((events, 8)) < 0.6) * rng.lognormal(9, 0.6, (events, 8))
    light = (bright + rng.normal(0, 150, (events, 8))) @ SPILL
    return np.hstack([rng.normal(1.2e5, 3e4, (events, 4)), light]).astype(np.float32)


def strategy() -> GateSet:
    """Two scatter polygons, then four levels of stains with a polygon and two boxes each."""
    size = [Axis(name, Linear(0, 262144)) for name in SCATTER]
    stains = [Axis(name, Biex(width=-100), compensation=True) for name in STAINS]
    angles = np.linspace(0, 2 * np.pi, 10, endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    parent: GatePath = ()
    gates = []
    for level in range(2):
        parent = (*parent, f"scatter {level}")
        shape = Polygon.in_units(size[level], size[level + 2], 1.2e5 + 7e4 * ring, bins=256)
        gates.append(Gate(parent, shape))
    for level, (x, y) in enumerate(zip(stains[::2], stains[1::2], strict=True)):
        corners = [(1500, -400), (9e4, -400), (9e4, 9e4), (3000, 9e4), (1200, 2000)]
        gates += [
            Gate((*parent, f"dim {level}"), Rectangle.in_units([x, y], [-np.inf] * 2, [900] * 2)),
            Gate((*parent, f"y {level}"), Rectangle.in_units([x, y], [-500, 900], [900, np.inf])),
            Gate(parent := (*parent, f"x {level}"), Polygon.in_units(x, y, corners, bins=256)),
        ]
    return GateSet(tuple(gates), from_spillover(STAINS, SPILL, "simulated"))


def gate_here(folder: Path) -> int:
    """The events in all gates together."""
    source = open_fcs(folder / "sample.fcs")[0]
    matching = match_samples(read_workspace(folder / "gates.wsp"), {"sample": source})
    bound = bind(matching.gates["sample"], source)
    starts = range(0, source.n_events, CHUNK)
    chunks = (source.read(start, min(start + CHUNK, source.n_events)) for start in starts)
    return sum(int(np.count_nonzero(bound.apply(chunk))) for chunk in chunks)


def gate_with_flowkit(folder: Path) -> int:
    """The same, by FlowKit."""
    sample = flowkit.Sample(str(folder / "sample.fcs"), filename_as_id=True)
    workspace = flowkit.Workspace(str(folder / "gates.wsp"), fcs_samples=[sample])
    workspace.analyze_samples(use_mp=False)
    return int(workspace.get_analysis_report()["count"].sum())


def report(name: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    """Print both times and their ratio."""
    here, there = best_time(ours, repeats=2), best_time(theirs, repeats=2)
    print(f"{name}: {here:.3f} s, FlowKit {there:.3f} s, {there / here:.1f} times as fast")


def main() -> None:
    """Write the sample and its workspace, then time both."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=2_000_000)
    events, rng = parser.parse_args().events, np.random.default_rng(0)
    print(f"{events:,} simulated events, 12 channels; {hardware()}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        chunks = (simulate(min(CHUNK, events - start), rng) for start in range(0, events, CHUNK))
        write_fcs(folder / "sample.fcs", [Channel(n) for n in SCATTER + STAINS], chunks, events)
        source = open_fcs(folder / "sample.fcs")[0]
        write_flowjo(folder / "gates.wsp", [GatedSample(source, strategy())])
        print(f"Events in gates: {gate_here(folder):,}; FlowKit {gate_with_flowkit(folder):,}")
        report("14 gates", partial(gate_here, folder), partial(gate_with_flowkit, folder))
        values = source.read(0, events)[:, -1:].astype(np.float64)
    logicle = flowkit.transforms.LogicleTransform(262144, 1, 4.5, 0)
    report(
        "Logicle", partial(Logicle(262144, 1, 4.5).apply, values), partial(logicle.apply, values)
    )
    biex = flowkit.transforms.WSPBiexTransform(width=-100)
    report("Biex", partial(Biex(width=-100).apply, values), partial(biex.apply, values))


if __name__ == "__main__":
    main()
