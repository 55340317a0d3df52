"""A small FlowJo study whose samples drift by known amounts, with each event's true population."""

import numpy as np

from .studies import write_labels, write_sample
from .workspaces import boolean, box, flowjo, polygon, population, sample, saved, scale

MARKERS = ["CD3", "CD19", "CD4", "CD8"]
CENTRES = {
    "CD4 only": (150, 60, 150, 60),
    "CD8 only": (150, 60, 60, 150),
    "Neither": (150, 60, 60, 60),
    "B": (60, 150, 60, 60),
    "ungated": (60, 60, 60, 60),
}
CHANNELS = [f"FL{place}-A" for place in range(1, 5)]


def draw(seed, drift, events=2500):
    rng = np.random.default_rng(seed)
    labels = rng.choice(list(CENTRES), events, p=rng.dirichlet([30, 20, 10, 15, 15]))
    return np.array([CENTRES[label] for label in labels]) + rng.normal(
        drift, 11, (events, 4)
    ), labels


def tree(drift=0, *, change=lambda gates: gates):
    """The gates that are right for a drift. ``change`` may alter their shapes, by name."""
    cd3, cd19, cd4, cd8 = CHANNELS
    at = 105 + drift
    around = np.array([(-45, -45), (45, -45), (45, 30), (30, 45), (-45, 45)]) + drift
    gates = change(
        {
            "T": polygon(cd3, cd19, around + np.array([150, 60])),
            "B": polygon(cd3, cd19, around + np.array([60, 150])),
            "CD4 only": box((cd4, at, None), (cd8, None, at)),
            "CD8 only": box((cd4, None, at), (cd8, at, None)),
            "Neither": box((cd4, None, at), (cd8, None, at)),
        }
    )
    below = [population(name, gates[name]) for name in list(CENTRES)[:3] if name in gates]
    below.append(boolean("OrNode", "Single", "T/CD4 only", "T/CD8 only"))
    return population("T", gates["T"], *below), population("B", gates["B"])


def write_drifting(folder, gated, ungated=None, *, changes=None, order=(0, 1, 2, 3), labels=False):
    """``gated`` and ``ungated`` map a sample to its drift. Returns each one's true counts."""
    truth, entries = {}, []
    for place, (name, drift) in enumerate({**gated, **(ungated or {})}.items()):
        events, own = draw(place + 10 * len(gated), drift)
        write_sample(folder / f"{name}.fcs", events[:, order], [MARKERS[at] for at in order])
        counts = {label: int((own == label).sum()) for label in list(CENTRES)[:4]}
        single = counts["CD4 only"] + counts["CD8 only"]
        truth[name] = {**counts, "Single": single, "T": single + counts["Neither"]}
        change = (changes or {}).get(name, lambda same: same)
        if name in gated and labels:
            write_labels(folder / f"{name}.labels.csv", change(own))
        elif name in gated:
            scales = [scale(channel) for channel in CHANNELS]
            gates = tree(drift, change=change)
            entries.append(sample(*gates, name=f"{name}.fcs", identifier=place + 1, scales=scales))
    if entries:
        saved(folder / "gates.wsp", flowjo(*entries))
    saved(folder / "gatescope.toml", 'transform = "none"\n')
    return truth


def worst_error(table, truth, column="count"):
    """The largest relative error of the true populations in a table, which must hold some."""
    rows = zip(
        table["sample"], table["population"].str.split("/").str[-1], table[column], strict=True
    )
    return max(abs(count / truth[s][name] - 1) for s, name, count in rows if name in truth[s])
