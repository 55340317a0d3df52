"""Simulated tubes with a known spillover, and a study whose files hold a wrong matrix."""

import numpy as np

from support import workspaces as wsp
from support.studies import write_sample

DETECTORS, MARKERS = ["FL1-A", "FL2-A", "FL3-A"], ["CD3", "CD19", "CD56"]
TRUE = np.array([[1, 0.25, 0.02], [0.03, 1, 0.15], [0, 0.05, 1]])
WRONG = TRUE + np.array([[0, -0.15, 0], [0, 0, 0.1], [0, 0, 0]])


def tube(seed, dyes, events=2000):
    """Raw light. A quarter of the events carry each of ``dyes``."""
    rng = np.random.default_rng(seed)
    kinds = rng.integers(0, 4, (events, 1))
    amounts = rng.lognormal(np.log(10_000), 0.8, (events, 3)) * (kinds == np.arange(3))
    light = (amounts * np.isin(np.arange(3), dyes)) @ TRUE
    return (light + rng.normal(0, np.sqrt(2500 + light))).astype(np.float32)


def write_spilled_study(folder):
    """Two samples, a gate on CD19 and one on raw CD3, and single stains. Returns their events."""
    numbers = ",".join(map(str, WRONG.flat))
    keywords = {"spillover": f"3,{','.join(DETECTORS)},{numbers}"}
    samples = {name: tube(seed, [0, 1, 2]) for seed, name in enumerate(("S1", "S2"))}
    for name, events in samples.items():
        write_sample(folder / f"{name}.fcs", events, MARKERS, keywords)
    for seed, (name, dyes) in enumerate({"a": [1], "b": [0], "c": [2], "Unstained": []}.items(), 5):
        write_sample(folder / "Compensation" / f"{name}.fcs", tube(seed, dyes), MARKERS)
    gates = [
        wsp.element("RectangleGate", "B", wsp.dimension("FL2-A", 1000, matrix="FCS")),
        wsp.element("RectangleGate", "raw", wsp.dimension("FL1-A", 1000, matrix="uncompensated")),
    ]
    wsp.saved(folder / "gates.xml", wsp.gatingml(*gates))
    return samples
