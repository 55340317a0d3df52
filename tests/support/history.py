"""A small study in which every kind of decision changes a table."""

import numpy as np

from support.studies import MARKERS, draw, range_gates, write_sample

BATCHES = {f"{batch}{n}": batch for batch in "xy" for n in range(4)}
SPILLOVER = {"$SPILLOVER": "2,FL1-A,FL2-A,1,0,0,1"}


def write_run(path, seed, *, gain=1, clog=False):
    """1,000 events at 100 a second, with ``gain`` times the CD3 of T cells."""
    events, labels = draw(seed, 1000)
    events[labels == "T", 0] += 3 * (gain - 1)
    events[400:600, 1] += 8 * clog
    timed = np.column_stack([events, np.arange(1000) / 100])
    write_sample(path, timed, [*MARKERS, "Time"], SPILLOVER)
    return events


def write_batches(folder):
    """Two batches that share one file of gates; x0 has a clog. Beside it lies another matrix."""
    for seed, (name, batch) in enumerate(BATCHES.items()):
        write_run(folder / f"{name}.fcs", seed, gain=1.5 if batch == "y" else 1, clog=not seed)
    gates = folder / "gates.xml"
    range_gates(gates, [("T", "", "FL1-A", 1.5, 99), ("B", "", "FL2-A", 1.5, 99)])
    gates.write_text(gates.read_text().replace('"uncompensated"', '"FCS"'))
    rows = (f"{name},{batch}\n" for name, batch in BATCHES.items())
    (folder / "samples.csv").write_text("sample,batch\n" + "".join(rows))
    (folder / "gatescope.toml").write_text('transform = "none"\n')
    (folder.parent / "matrix.csv").write_text(",FL1-A,FL2-A\nFL1-A,1,0.4\nFL2-A,0.5,1\n")


def swap_files(folder, one, other):
    for old, new in ((one, "swapping"), (other, one), ("swapping", other)):
        (folder / f"{old}.fcs").rename(folder / f"{new}.fcs")
