"""The criterion's curves, and the bandwidth in use."""

import zlib
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..cohort import FEWEST_EVENTS, Cohort, cached
from ..errors import CannotAnswer
from ..notes import Note, listing
from ..store.cache import Result
from .distances import Choice, choose_sigma, delta_min, lambda_min
from .gates import embed_samples, gate_sweep, sigma_grid

_STAGE, _POOLING = "Comparing bandwidths", "Pooling the samples"
_LOT_SAMPLES = 32  # at most, on average: half a second of reading


@dataclass(frozen=True)
class Curves:
    """Δ_min and λ_min, curves × bandwidths. The first curve is the pooled one, named ``""``."""

    sigmas: tuple[float, ...]
    names: tuple[str, ...]
    delta: Floats
    lambda_: Floats
    left_out: dict[str, list[str]]


@dataclass(frozen=True)
class Bandwidth:
    """The suggested bandwidth, and anything that should be said about it."""

    sigma: float
    notes: tuple[Note, ...]


def current_sigma(cohort: Cohort) -> float:
    """The bandwidth of the settings, or else the suggested one."""
    return cohort.settings.sigma or suggested_bandwidth(cohort).sigma


def suggested_bandwidth(cohort: Cohort) -> Bandwidth:
    """The median of the samples' own best bandwidths; with a reference study, of its samples'."""
    try:
        choice = _best(cohort.of_reference())
    except CannotAnswer as reason:
        third = cohort.pipeline.space.typical_distance / 3
        sigma = min(sigma_grid(cohort), key=lambda s: abs(s - third))
        text = f"{reason} Meanwhile σ = {sigma:g}, a third of the typical distance between events."
        return Bandwidth(sigma, (Note("info", text),))
    text = (
        f"The best bandwidth, {choice.sigma:g}, lies at the edge of those tried, so a better one "
        "may lie beyond. Check the transforms, or try another bandwidth (`sigma`)."
    )
    return Bandwidth(choice.sigma, (Note("warning", text),) if choice.at_edge else ())


def curves(cohort: Cohort, sigma: float | None = None) -> Curves:
    """The criteria over the grid, or at ``sigma`` alone. Rejected gates take no part."""
    own = own_curves(cohort := cohort.joint, sigma)
    rows = {"": _pooled_curve(cohort, sigma), **own}
    delta = np.array([row["delta"] for row in rows.values()])
    lambda_ = np.array([row["lambda"] for row in rows.values()])
    left_out = {}
    for sample in cohort.references:
        used = _compared(cohort, sample, FEWEST_EVENTS)
        if missing := [gate for gate in cohort.populations if gate not in used]:
            left_out[sample] = missing
    sigmas = sigma_grid(cohort) if sigma is None else (sigma,)
    return Curves(sigmas, tuple(rows), delta, lambda_, left_out)


def curve_notes(cohort: Cohort, found: Curves) -> list[Note]:
    """Which samples' curves lack a population."""
    return [
        Note(
            "info",
            f"The own curve leaves out {listing(cohort.index.short[gate] for gate in gates)} "
            f"(missing, rejected, or under {FEWEST_EVENTS} events).",
            (sample,),
        )
        for sample, gates in found.left_out.items()
    ]


def bandwidth_table(cohort: Cohort) -> pd.DataFrame:
    """One row a curve and bandwidth. A chosen σ that is off the grid has rows too."""
    chosen, parts = cohort.settings.sigma, [curves(cohort)]
    if chosen and chosen not in sigma_grid(cohort):
        parts.append(curves(cohort, chosen))
    rows = [
        (order, name, *values)
        for part in parts
        for order, name in enumerate(part.names)
        for values in zip(part.sigmas, part.delta[order], part.lambda_[order], strict=True)
    ]
    columns = ["sample", "sigma", "delta_min", "lambda_min"]
    table = pd.DataFrame([row[1:] for row in sorted(rows)], columns=columns)
    return table.assign(chosen=table["sigma"] == current_sigma(cohort))


@cached
def _best(cohort: Cohort) -> Choice:
    """The pooled curve reads every embedding again, so it is asked for only if it is needed."""
    sigmas, own = sigma_grid(cohort), own_curves(cohort, None).values()
    try:
        return choose_sigma(sigmas, [row["delta"] for row in own], None)
    except CannotAnswer:
        return choose_sigma(sigmas, [], curves(cohort).delta[0])


def _compared(cohort: Cohort, sample: str, fewest: int) -> dict[str, int]:
    """The sample's sound populations of at least ``fewest`` events, with their counts."""
    counts, excluded = cohort.gating.counts(sample), cohort.gating.excluded
    sound = (gate for gate in cohort.populations if (sample, gate) not in excluded)
    return {gate: counts[gate] for gate in sound if counts.get(gate, 0) >= fewest}


@cached
def own_curves(cohort: Cohort, sigma: float | None) -> dict[str, Result]:
    """Each reference's ``delta`` and ``lambda``, kept under that sample alone."""
    if len(cohort.populations) < 2:
        has = "no gates" if not cohort.gates else f"{len(cohort.populations)} population"
        raise CannotAnswer(
            "A bandwidth is chosen by how well it separates populations, which takes two gates "
            f"that do not overlap, and this study has {has}. Add gates, or choose other "
            "populations."
        )
    embed_samples(cohort, cohort.references, sigma)
    able = [s for s in cohort.references if len(_compared(cohort, s, FEWEST_EVENTS)) >= 2]
    return cohort.results.for_each(able, partial(_own_curve, cohort, sigma), stage=_STAGE)


@cached(key=lambda cohort, sigma, s: _curve_key(cohort, s, sigma, FEWEST_EVENTS), stage=_STAGE)
def _own_curve(cohort: Cohort, sigma: float | None, sample: str) -> Result:
    gates = list(_compared(cohort, sample, FEWEST_EVENTS))
    return _criteria(gate_sweep(cohort, sample, gates, sigma))


@cached(key=lambda cohort, sigma: (cohort.pipeline.key, sigma), stage=_POOLING)
def _pooled_curve(cohort: Cohort, sigma: float | None) -> Result:
    """The sums are kept in lots, so that a changed or added sample costs its own lot alone."""
    count = 1 << (len(cohort.references) // _LOT_SAMPLES).bit_length()
    lots: defaultdict[int, list[str]] = defaultdict(list)
    for sample in cohort.references:
        lots[zlib.crc32(sample.encode(errors="replace")) % count].append(sample)
    sums, totals = np.zeros(1), np.zeros(1)
    for done, lot in enumerate(lots.values()):
        cohort.results.report(_POOLING, fraction=done / len(lots), checkpoint=True)
        part = _sums(cohort, lot, sigma)
        sums, totals = sums + part["sums"], totals + part["totals"]
    if np.count_nonzero(totals) < 2:
        raise CannotAnswer(
            "A bandwidth is chosen on two or more populations that a person drew or confirmed. "
            "Gate a sample by hand, or confirm its automatic gates."
        )
    return _criteria(sums[:, totals > 0] / totals[totals > 0, None])


def _lot_key(cohort: Cohort, samples: list[str], sigma: float | None) -> object:
    own = [(_curve_key(cohort, s, sigma, 1), list(_compared(cohort, s, 1))) for s in samples]
    return own, cohort.populations


@cached(key=_lot_key, stage=_POOLING)
def _sums(cohort: Cohort, samples: list[str], sigma: float | None) -> Result:
    n_sigmas = len(sigma_grid(cohort)) if sigma is None else 1
    sums = np.zeros((n_sigmas, len(cohort.populations), cohort.settings.features))
    totals = np.zeros(len(cohort.populations))
    for sample in samples:
        sizes = _compared(cohort, sample, 1)
        means = gate_sweep(cohort, sample, list(sizes), sigma)
        for row, (gate, size) in enumerate(sizes.items()):
            place = cohort.populations.index(gate)
            sums[:, place] += means[:, row] * np.float64(size)
            totals[place] += size
    return {"sums": sums, "totals": totals}


def _curve_key(cohort: Cohort, sample: str, sigma: float | None, fewest: int) -> object:
    columns = [cohort.index.columns[sample][gate] for gate in _compared(cohort, sample, fewest)]
    settings = cohort.settings
    return cohort.pipeline.sample_key(sample), settings.features, settings.seed, columns, sigma


def _criteria(means: Floats) -> Result:
    means = means.astype(np.float64)
    return {"delta": delta_min(means), "lambda": lambda_min(means)}
