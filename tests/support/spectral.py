"""A simulated spectral cytometer, with planted spectra."""

import flowio
import numpy as np

PER_LASER = 14
PEAKS = {"BV421": 2, "BV605": 9, "FITC": 16, "PE": 20, "PE-Cy7": 26}
STAINS = {"CD3": "BV421", "CD14": "BV605", "CD4": "FITC", "CD19": "PE", "CD8": "PE-Cy7"}
AURORA = [f"{laser}{n}-A" for laser in "VB" for n in range(1, PER_LASER + 1)]
_PLACES = np.arange(2 * PER_LASER)


def bump(peak, width=1.5):
    """An emission with a long red tail, which the other laser excites a little too."""
    own = np.exp(-np.abs(_PLACES - peak) / np.where(peak > _PLACES, width / 2, width))
    return (own := own + 0.1 * np.roll(own, PER_LASER)) / own.max()


SPECTRA = {dye: bump(peak) for dye, peak in PEAKS.items()}
GLOW = {"cells": bump(6, 7), "beads": bump(1, 3)}
_SCATTER = {"cells": (1e6, 3e5, 0.25), "beads": (3e5, 2e6, 0.05)}


def light(rng, signal, carrier="cells"):
    """Events × (FSC, SSC, detectors), and each event's glow. Granular cells glow more."""
    forward, side, spread = _SCATTER[carrier]
    sizes = rng.lognormal(0, spread, (len(signal), 2))
    glow = 2000 * sizes[:, 1] ** 2 * rng.lognormal(0, spread, len(signal))
    whole = signal + glow[:, None] * GLOW[carrier]
    noisy = rng.normal(whole, np.sqrt(2500 + 4 * whole))
    return np.column_stack([sizes * [forward, side], noisy]), glow


def control(seed, spectrum, carrier="cells", share=0.3, brightness=30_000, events=600):
    rng = np.random.default_rng(seed)
    amounts = rng.lognormal(np.log(brightness), 0.3, events) * (rng.random(events) < share)
    return light(rng, amounts[:, None] * spectrum, carrier)[0]


def specimen(seed, events=1500):
    """Raw events, and the amount of each dye. Each is on a third of the cells, by chance."""
    rng = np.random.default_rng(seed)
    amounts = rng.lognormal(np.log(20_000), 0.4, (events, 5)) * (rng.random((events, 5)) < 1 / 3)
    return light(rng, amounts @ np.array(list(SPECTRA.values())))[0], amounts


def write_raw(path, events, detectors=AURORA, labels=None, keywords=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    names = ["FSC-A", "SSC-A", *detectors, "Time"]
    timed = np.column_stack([events, np.arange(len(events)) / 100])
    ranges = {f"p{n}r": "4194304" for n in range(1, len(names) + 1)}
    stains = [(labels or {}).get(name, "") for name in names]
    with path.open("wb") as stream:
        flowio.create_fcs(
            stream, timed.ravel().tolist(), names, stains, metadata_dict=ranges | dict(keywords)
        )


def write_spectral_study(folder, detectors=AURORA, stains=STAINS):
    """Two samples, and controls named as SpectroFlo names them. Returns each `specimen`."""
    for seed, (marker, dye) in enumerate(stains.items()):
        carrier = ("beads", "cells")[seed % 2]
        name = f"Reference Group-{marker} {dye} ({carrier.title()}).fcs"
        write_raw(folder / name, control(seed, SPECTRA[dye], carrier), detectors)
    for seed, carrier in enumerate(GLOW, 10):
        name = f"Reference Group-Unstained ({carrier.title()}).fcs"
        write_raw(folder / name, control(seed, 0, carrier), detectors)
    samples = {name: specimen(seed) for seed, name in enumerate(("S1", "S2"), 20)}
    for name, (events, _) in samples.items():
        write_raw(folder / f"{name}.fcs", events, detectors)
    return samples


def cosine(one, other):
    return np.dot(one, other) / np.linalg.norm(one) / np.linalg.norm(other)
