"""Small studies with a known truth, written with FlowIO and not with gatescope."""

import flowio
import numpy as np
from scipy.spatial.distance import cdist

MARKERS = ["CD3", "CD19", "CD56"]
CENTRES = {"T": (3, 0, 0), "B": (0, 3, 0), "NK": (0, 0, 3), "ungated": (0, 0, 0)}


def write_sample(path, events, markers=MARKERS, keywords=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    names = [f"FL{place + 1}-A" for place in range(len(markers))]
    with path.open("wb") as stream:
        values = np.asarray(events, np.float32).ravel().tolist()
        flowio.create_fcs(stream, values, names, list(markers), metadata_dict=keywords)


def write_labels(path, labels):
    path.write_text("\n".join(["label", *labels]) + "\n", encoding="utf-8")


def draw(seed, events=600):
    rng = np.random.default_rng(seed)
    labels = rng.choice(list(CENTRES), events, p=rng.dirichlet([20] * len(CENTRES)))
    values = np.array([CENTRES[label] for label in labels]) + rng.normal(0, 0.35, (events, 3))
    return (values + rng.normal(0, 0.05, 3)).astype(np.float32), labels


def write_study(folder, samples=3, events=600, ungated=0):
    """Samples S1, S2... with label files; returns each one's events and labels."""
    truth = {f"S{n}": draw(n, events) for n in range(1, samples + ungated + 1)}
    for place, (name, (values, labels)) in enumerate(truth.items()):
        write_sample(folder / f"{name}.fcs", values)
        if place < samples:
            write_labels(folder / f"{name}.labels.csv", labels)
    (folder / "gatescope.toml").write_text('transform = "none"\n', encoding="utf-8")
    return truth


def range_gates(path, gates):
    """A Gating-ML file. Each gate is (name, parent, channel, low, high)."""
    standard = "http://www.isac-net.org/std/Gating-ML/v2.0"
    body = "".join(
        f'<g:RectangleGate g:id="{name}"'
        + (f' g:parent_id="{parent}">' if parent else ">")
        + f'<g:dimension g:compensation-ref="uncompensated" g:min="{low}" g:max="{high}">'
        f'<d:fcs-dimension d:name="{channel}"/></g:dimension></g:RectangleGate>'
        for name, parent, channel, low, high in gates
    )
    spaces = f'xmlns:g="{standard}/gating" xmlns:d="{standard}/datatypes"'
    path.write_text(f"<g:Gating-ML {spaces}>{body}</g:Gating-ML>", encoding="utf-8")


def kernel_mean(x, y, sigma):
    return np.exp(-cdist(x, y, "sqeuclidean") / (2 * sigma**2)).mean()


def notes_of(study, level):
    notes = study.notes()
    return " ".join(notes["note"][notes["level"] == level])


def write_faulty_study(folder):
    """Two samples of 2,000 events at 100 a second. In S1, CD19 is high in events 800 to 1199."""
    truth = write_study(folder, samples=2, events=2000)
    truth["S1"][0][800:1200, 1] += 8
    for name, (events, _) in truth.items():
        timed = np.column_stack([events, np.arange(2000) / 100])
        write_sample(folder / f"{name}.fcs", timed, [*MARKERS, "Time"])
    return truth
