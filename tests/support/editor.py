"""A small FlowJo study for the gate editor, whose samples differ in detectors and scales."""

import numpy as np

from . import workspaces as xml
from .studies import write_sample

MARKERS = ["CD3", "CD4", "CD8"]


def write_workspace(folder, cut=100):
    """S1 and S2 have T, and quadrants in it. S2 has CD3 on another detector, and log scales."""

    def gates(cd3, cd4, cd8):
        sides = {"+": (120, None), "-": (None, 120)}
        quadrants = [
            xml.population(f"Q{a}{b}", xml.box((cd4, *sides[a]), (cd8, *sides[b])))
            for a in "+-"
            for b in "+-"
        ]
        return xml.population("T", xml.box((cd3, cut, 240)), *quadrants)

    names = ["FL1-A", "FL2-A", "FL3-A"]
    logs = [xml.scale(name, "log", offset=1, decades=3) for name in names]
    samples = [
        xml.sample(gates(*names), name="S1.fcs", scales=map(xml.scale, names)),
        xml.sample(gates(*names[::-1]), name="S2.fcs", identifier=2, scales=logs),
    ]
    xml.saved(folder / "gates.wsp", xml.flowjo(*samples))


def write_gated_study(folder):
    """S1, S2 and the ungated S3. Returns each one's events, in the order of `MARKERS`."""
    rng = np.random.default_rng(0)
    events = {f"S{n}": rng.uniform(5, 250, (2000, 3)).astype(np.float32) for n in (1, 2, 3)}
    for name, values in events.items():
        order = slice(None, None, -1 if name == "S2" else 1)
        write_sample(folder / f"{name}.fcs", values[:, order], MARKERS[order])
    write_workspace(folder)
    (folder / "gatescope.toml").write_text('transform = "none"\n', encoding="utf-8")
    return events


def counts(study, sample="S1"):
    return dict(study.gates().query("sample == @sample")[["population", "count"]].to_numpy())
