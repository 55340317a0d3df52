"""Simulated cohorts that differ in kind from the public ones, and from each other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from cohorts import PublicCohort

from gatescope.core.arrays import Floats, Ints
from gatescope.core.transfer import (
    GatedSample,
    GateHierarchy,
    Parameters,
    ReferenceEnsemble,
    reference_of,
)

UNGATED_KINDS, WIDTH, FACTORS = 4, 0.06, 3


@dataclass(frozen=True)
class Kind:
    """A cohort's recipe. Lengths are shares of a marker's range.

    Attributes
    ----------
    shares, variety
        The gated types' usual shares, and the spread of their logarithms between patients.
    gap
        Each type lies this many widths from another, obliquely to all markers.
    biology, followed
        How far a patient's types move while the borders stay, and how far with their borders.
    drift
        The usual shift of a batch on each marker. Its gain varies by twice that.
    """

    markers: int
    shares: tuple[float, ...]
    gap: float
    variety: float = 0.5
    biology: float = 0.0
    followed: float = 0.0
    drift: float = 0.0
    samples: int = 8
    events: int = 10_000
    batches: int = 4


KINDS = {
    "marrows": Kind(14, (0.3, 0.1, 0.03, 0.004, 0.001), 5, 1.0, 0.035, 0.01, samples=10),
    "still": Kind(15, (0.3, 0.2, 0.1, 0.05, 0.02), 3.5),
    "wide": Kind(40, (0.25, 0.2, 0.1, 0.1, 0.05, 0.02, 0.01), 5, followed=0.015, drift=0.02),
    "drifting": Kind(20, (0.3, 0.2, 0.1, 0.05, 0.02), 5, followed=0.015, drift=0.1),
    "rare": Kind(25, (0.4, 0.2, 0.0005, 0.0005), 7, followed=0.01, drift=0.015, events=40_000),
}


def simulate(name: str, *, seed: int = 0) -> PublicCohort:
    """One of `KINDS`. The sheet has a ``batch``, and the last population is ungated."""
    kind, rng = KINDS[name], np.random.default_rng([seed, *name.encode()])
    types = len(kind.shares)
    centres, roots = _phenotypes(kind, rng)
    rest = (1 - sum(kind.shares)) * rng.dirichlet(np.full(UNGATED_KINDS, 2))
    shifts, gains = kind.drift * rng.normal(size=(2, kind.batches, kind.markers))
    batches = np.arange(kind.samples) % kind.batches
    drawn = [_patient(kind, centres, roots, np.r_[kind.shares, rest], rng) for _ in batches]
    events = [
        (own - 0.5) * np.exp(2 * gains[batch]) + shifts[batch]
        for (own, _), batch in zip(drawn, batches, strict=True)
    ]
    low, high = np.percentile(np.vstack(events), [0.5, 99.5], axis=0)
    labels, every = [kinds.clip(max=types) for _, kinds in drawn], np.arange(types + 1)
    members, known = every[:, None] == every[:-1], np.ones(types, bool)
    gated = [
        GatedSample(((x - low) / (high - low)).astype("f4"), np.ones(len(y)), y, members, known)
        for x, y in zip(events, labels, strict=True)
    ]
    samples = tuple(f"{name} {number}" for number in range(kind.samples))
    groups = [{"batch": str(batch)} if kind.drift else {} for batch in batches]
    references = [
        reference_of(one, Parameters(), name=sample, labels=every, known=known, groups=own)
        for one, sample, own in zip(gated, samples, groups, strict=True)
    ]
    names = tuple(f"type {number}" for number in range(types))
    return PublicCohort(
        name=name,
        samples=samples,
        markers=tuple(f"marker {number}" for number in range(kind.markers)),
        populations=(*names, "ungated"),
        gated=tuple(gated),
        labels=tuple(labels),
        sheet=pd.DataFrame({"batch": batches}, index=pd.Index(samples, name="sample")),
        ensemble=ReferenceEnsemble(references, GateHierarchy.flat(names), Parameters()),
        population_gates=every[:-1],
    )


def _phenotypes(kind: Kind, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each kind of cell's centre, and a root of its covariance. The ungated kinds come last."""
    count, markers = len(kind.shares) + UNGATED_KINDS, kind.markers
    factors = rng.normal(size=(markers, FACTORS)) + 0.5 * rng.normal(size=(count, markers, FACTORS))
    roots = WIDTH * np.linalg.cholesky(0.5 * np.eye(markers) + 0.2 * factors @ factors.mT)
    centres = rng.choice([0.25, 0.65], (count, markers), p=[0.65, 0.35])
    for place in reversed(range(len(kind.shares))):
        beside, towards = rng.integers(place + 1, count), rng.normal(size=markers)
        centres[place] = centres[beside] + kind.gap * roots[beside] @ towards / np.hypot.reduce(
            towards
        )
    return centres, roots


def _patient(
    kind: Kind, centres: Floats, roots: Floats, shares: Floats, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Events with heavy tails, each gated as the kind of cell that it is likeliest to be."""
    own = shares * np.exp(kind.variety * rng.normal(size=len(shares)))
    gates = centres + kind.followed * rng.normal(size=centres.shape)
    cells = gates + kind.biology * rng.normal(size=centres.shape)
    parts = []
    for centre, root, size in zip(
        cells, roots, rng.multinomial(kind.events, own / own.sum()), strict=True
    ):
        noise = rng.normal(size=(size, kind.markers)) / np.sqrt(rng.chisquare(20, (size, 1)) / 20)
        parts.append(centre + noise @ root.T)
    events = rng.permutation(np.vstack(parts))
    squares = [
        np.square((events - centre) @ np.linalg.inv(root).T).sum(axis=1)
        for centre, root in zip(gates, roots, strict=True)
    ]
    return events, (np.array(squares).T / 2 - np.log(shares)).argmin(axis=1)
