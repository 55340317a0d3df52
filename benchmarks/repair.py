"""Spoil one gate of a public workspace, ask for its repair, and compare with the original.

GATESCOPE_DATA=... python benchmarks/repair.py [--trials N]
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from adapting_cohorts import f1, open_cohort

from gatescope.core.adapt.references import Reference
from gatescope.core.adapt.repairs import suggest_repair
from gatescope.core.arrays import Bools
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cytometry.redraw import on_axes, with_coordinates
from gatescope.core.cytometry.shapes import Region
from gatescope.core.editing.axes import positions
from gatescope.core.editing.trial import preview_members, preview_test, with_shapes

SPOILED = (0.4, 0.8)
FEWEST_EVENTS = 50
WORSE = 0.01
"""A repair makes a gate worse if it lowers its F1 by more than this."""


def drawn_gates(cohort: Cohort) -> list[tuple[str, str]]:
    """The gates that have a shape and enough events."""
    return [
        (sample, name)
        for sample in cohort.samples
        for name, gate in cohort.gating.gates_of(sample).items()
        if isinstance(gate.shape, Region) and cohort.gating.counts(sample)[name] >= FEWEST_EVENTS
    ]


def holds(cohort: Cohort, sample: str, gate: str, shape: object) -> Bools:
    """The events that a shape takes from the gate's parent."""
    assert isinstance(shape, Region)
    parent = preview_members(cohort, sample, cohort.index.own_parents(sample)[gate])
    return preview_test(cohort, sample, shape, parent, {})


def spoil(
    cohort: Cohort, sample: str, gate: str, how: str, rng: np.random.Generator
) -> Region | None:
    """The gate moved, shrunk or grown about its events, until its F1 falls to a random level."""
    shape, true = cohort.gating.gates_of(sample)[gate].shape, preview_members(cohort, sample, gate)
    assert isinstance(shape, Region)
    centre = [np.median(positions(cohort, sample, a, np.flatnonzero(true))) for a in shape.axes]
    angle, level = rng.uniform(0, 2 * np.pi), rng.uniform(SPOILED[0] + 0.05, SPOILED[1])
    for amount in np.geomspace(0.01, 1, 60):
        shift = amount * np.array([np.cos(angle), np.sin(angle)]) * (how == "move")
        scale = {"move": 1, "shrink": np.exp(-3 * amount), "grow": np.exp(2 * amount)}[how]
        found = with_coordinates(
            shape, lambda at, x, s=scale, d=shift: centre[at] + s * (x - centre[at]) + d[at]
        )
        agreement = f1(holds(cohort, sample, gate, found), true)
        if agreement <= level:
            return found if agreement >= SPOILED[0] else None
    return None


def nearest_copy(cohort: Cohort, sample: str, gate: str) -> Bools:
    """The gate of the nearest other sample that has it on this sample's markers."""
    others = (Reference(name, cohort, name) for name in cohort.samples if name != sample)
    usable = [
        one for one in others if gate in one.gates and isinstance(one.gates[gate].shape, Region)
    ]
    for one in sorted(usable, key=lambda one: one.distance(cohort, sample)):
        shape = one.gates[gate].shape
        try:
            return holds(
                cohort, sample, gate, on_axes(shape, one.axes_in(cohort, sample, shape.axes))
            )
        except ValueError:
            continue
    return np.zeros_like(preview_members(cohort, sample, gate))


def repaired(cohort: Cohort, sample: str, gate: str) -> Bools:
    """The gate's events after the repair. No other gate is taken to be flagged."""
    shapes = suggest_repair(cohort, sample, gate, suspects=()).shapes
    return holds(cohort, sample, gate, shapes.get(gate, cohort.gating.gates_of(sample)[gate].shape))


def trials(cohort: Cohort, count: int, seed: int) -> Iterator[dict[str, object]]:
    """``count`` spoiled gates."""
    rng, gates, done = np.random.default_rng(seed), drawn_gates(cohort), 0
    while done < count:
        (sample, gate), how = (
            gates[rng.integers(len(gates))],
            rng.choice(["move", "shrink", "grow"]),
        )
        if (shape := spoil(cohort, sample, gate, how, rng)) is None:
            continue
        path, true = cohort.gating.own_path(sample, gate), preview_members(cohort, sample, gate)
        own = with_shapes(cohort.data.samples[sample], {path: shape}, "edited")
        spoiled = cohort.with_data(
            replace(cohort.data, samples={**cohort.data.samples, sample: own})
        )
        done += 1
        yield {
            "sample": sample,
            "gate": gate,
            "how": how,
            "spoiled": f1(holds(cohort, sample, gate, shape), true),
            "repaired": f1(repaired(spoiled, sample, gate), true),
            "copied": f1(nearest_copy(cohort, sample, gate), true),
        }


def summary(cohort: Cohort, count: int, seed: int) -> dict[str, float]:
    """The figures that have targets, and the means beside the medians."""
    table, columns = pd.DataFrame(trials(cohort, count, seed)), ["spoiled", "repaired", "copied"]
    changed = [
        (repaired(cohort, *one) != preview_members(cohort, *one)).any()
        for one in drawn_gates(cohort)
    ]
    return {
        **{f"median {name}": table[name].median() for name in columns},
        **{f"mean {name}": table[name].mean() for name in columns[1:]},
        "% worse": 100 * (table["repaired"] < table["spoiled"] - WORSE).mean(),
        "% worse by copying": 100 * (table["copied"] < table["spoiled"] - WORSE).mean(),
        "% of spoiled left alone": 100 * (table["repaired"] == table["spoiled"]).mean(),
        "% of untouched changed": 100 * float(np.mean(changed)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as stores:
        found = {
            name: summary(open_cohort(name, Path(stores)), options.trials, options.seed)
            for name in ("hipc", "tissues", "infants")
        }
    print(pd.DataFrame(found).round(3).to_string())


if __name__ == "__main__":
    main()
