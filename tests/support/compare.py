"""Small simulated studies of two or more groups."""

import numpy as np

from gatescope.core.columns import Column
from gatescope.core.compare.design import make_design
from gatescope.core.compare.measures import Measures, describe_events
from gatescope.core.embedding.features import draw_directions
from support.studies import draw, range_gates, write_sample

GATES = [
    ("T", None, "FL1-A", 1.5, 9),
    ("Rest", None, "FL1-A", -9, 1.5),
    ("B", "Rest", "FL2-A", 1.5, 9),
    ("NK", "Rest", "FL3-A", 1.5, 9),
]


def design(by, **others):
    """A design from strings of one letter a sample, or from lists."""
    columns = {
        name: [Column.of(n, map(str, v)) for n, v in values.items()]
        if name == "adjust"
        else values
        if name == "levels"
        else Column.of(name, map(str, values))
        for name, values in others.items()
    }
    return make_design(Column.of("group", map(str, by)), **columns)


def measures(samples):
    """Of samples that are (events, labels), with the labels 0 and 1."""
    directions, sigmas = draw_directions(samples[0][0].shape[1], 200), (0.3, 0.15)
    rows = [describe_events(events, labels, 2, directions, sigmas) for events, labels in samples]
    arrays = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    parents = np.array([[len(events)] * 2 for events, _ in samples], float)
    return Measures(
        **arrays, parents=parents, errors=0 * parents, sigmas=sigmas, directions=directions
    )


def patient(seed, events=600):
    """Two populations on three markers, with the patient's own staining and shares."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(events) < rng.beta(40, 60)).astype(int)
    values = 0.3 + 0.4 * labels[:, None] + rng.normal(0, 0.06, (events, 3)) + rng.normal(0, 0.02, 3)
    return values.astype(np.float32), labels


def write_groups(folder, patients=12, events=400, gates=True):
    """Every second patient is ill, with a third of the B cells, and T cells brighter in CD56.

    Returns each sample's events.
    """
    written, rows = {}, ["sample,state,batch"]
    for number in range(patients):
        values, labels = draw(number, events)
        if number % 2:
            values[labels == "T", 2] += 0.6
            values = values[(labels != "B") | (np.arange(events) % 3 == 0)]
        written[name := f"S{number:02}"] = values
        write_sample(folder / f"{name}.fcs", values, keywords={"$SRC": "ab"[number % 2]})
        rows.append(f"{name},{['well', 'ill'][number % 2]},{1 + 2 * number // patients}")
    if gates:
        range_gates(folder / "gates.xml", GATES)
    (folder / "samples.csv").write_text(
        "\n".join(rows).replace("well", "control"), encoding="utf-8"
    )
    (folder / "gatescope.toml").write_text('transform = "none"\nfeatures = 200\n', encoding="utf-8")
    return written
