"""A study with planted cell types, a response in one of them, and dead cells among them all."""

import numpy as np

from support.studies import CENTRES, draw, range_gates, write_sample

MARKERS = ["CD3", "CD19", "CD56", "pS6", "Viability"]
GATES = [("Live", None, "FL5-A", -9, 1.5), ("T", "Live", "FL1-A", 1.5, 9)]


def sample(seed, stimulated=False, events=500, shift=0.0):
    values, labels = draw(seed, events)
    rng = np.random.default_rng(seed)
    response = 3.0 * (labels == "B") * stimulated
    dead = 3.0 * (rng.random(events) < 0.2)
    extra = np.column_stack([response, dead]) + rng.normal(0, 0.3, (events, 2))
    return np.column_stack([values + shift, extra]).astype(np.float32), labels


def write_cohort(folder, samples=6, gates=False, shift=0.0):
    """The even samples are stimulated, and the second half is a batch that lies higher."""
    truth, rows = {}, ["sample,condition,batch"]
    for n in range(1, samples + 1):
        late = 2 * n > samples
        truth[f"S{n}"] = sample(n, n % 2 == 0, shift=shift * late)
        write_sample(folder / f"S{n}.fcs", truth[f"S{n}"][0], MARKERS)
        rows.append(f"S{n},{['stimulated', 'rest'][n % 2]},{'ab'[late]}")
    (folder / "samples.csv").write_text("\n".join(rows), encoding="utf-8")
    (folder / "gatescope.toml").write_text('transform = "none"\nfeatures = 32\n', encoding="utf-8")
    if gates:
        range_gates(folder / "gates.xml", GATES)
    return truth


def true_counts(labels, within=True):
    return sorted(int(((labels == name) & within).sum()) for name in CENTRES)


def counts(table):
    return table.set_index(["sample", "population"])["count"].to_dict()
