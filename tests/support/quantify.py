"""Samples of Gaussian populations, whose labels are the truth."""

import flowio
import numpy as np

NAMES = ["T cells", "B cells", "NK cells", "ungated"]
CENTRES = np.array([[0.2, 0.2, 0.5], [0.8, 0.2, 0.3], [0.2, 0.8, 0.7], [0.7, 0.8, 0.4]])


def draw(shares, *, size=2000, seed=0, centres=CENTRES, width=0.06, shift=0.0, stretch=1.0):
    """Shuffled events and their labels, in exactly these shares."""
    rng = np.random.default_rng(seed)
    counts = np.round(np.asarray(shares) * size).astype(int)
    labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    events = centres[labels] + width * rng.normal(size=(len(labels), centres.shape[1]))
    return (events - 0.5) * stretch + 0.5 + shift, labels


def shares_of(labels, count=4):
    return np.bincount(labels, minlength=count) / len(labels)


def write_study(folder, *, gated=4, shift=0.0):
    """Gated samples, two a donor, and one called ``new`` without gates; returns their shares."""
    folder.mkdir(exist_ok=True)
    truth, sheet = {}, ["sample,donor,diagnosis"]
    for seed, name in enumerate([*(f"s{index}" for index in range(gated)), "new"]):
        rng = np.random.default_rng(seed)
        events, labels = draw(
            rng.dirichlet([12, 9, 6, 3]),
            size=800,
            seed=seed,
            centres=CENTRES + 0.01 * rng.normal(size=CENTRES.shape),
            shift=shift if name == "new" else 0.0,
        )
        with (folder / f"{name}.fcs").open("wb") as stream:
            flowio.create_fcs(stream, events.ravel().tolist(), ["CD3", "CD19", "CD56"])
        if name != "new":
            text = "\n".join(["label", *np.array(NAMES)[labels], ""])
            (folder / f"{name}.labels.csv").write_text(text, encoding="utf-8")
        sheet.append(f"{name},d{seed // 2},{'ill' if seed % 2 else 'well'}")
        truth[name] = shares_of(labels)
    (folder / "samples.csv").write_text("\n".join([*sheet, ""]), encoding="utf-8")
    return truth
