"""The criterion's curves, and the bandwidth in use."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..embedding.criteria import choose_sigma, delta_min, lambda_min
from ..errors import CannotAnswer
from .cohort import Cohort
from .gate_embeddings import embed_samples, gate_sweep
from .gating.populations import FEWEST_EVENTS
from .notes import Note, listing
from .storage.cache import Result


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
    """The median of the samples' own best bandwidths."""
    try:
        found = curves(cohort)
        choice = choose_sigma(found.sigmas, found.delta[1:], found.delta[0])
    except CannotAnswer as reason:
        sigma = min(
            cohort.pipeline.sigmas,
            key=lambda s: abs(s - cohort.pipeline.space.typical_distance / 3),
        )
        text = f"{reason} Meanwhile σ = {sigma:g}, a third of the typical distance between events."
        return Bandwidth(sigma, (Note("info", text),))
    text = (
        f"The best bandwidth, {choice.sigma:g}, lies at the edge of those tried, so a better one "
        "may lie beyond. Check the transforms, or try one with --sigma."
    )
    return Bandwidth(choice.sigma, (Note("warning", text),) if choice.at_edge else ())


def curves(cohort: Cohort, sigma: float | None = None) -> Curves:
    """The criteria over the grid, or at ``sigma`` alone. Rejected gates take no part."""
    if len(cohort.populations) < 2:
        has = "no gates" if not cohort.gates else f"{len(cohort.populations)} population"
        raise CannotAnswer(
            "A bandwidth is chosen by how well it separates populations, which takes two gates "
            f"that do not overlap, and this study has {has}. Add gates, or choose other "
            "populations."
        )
    embed_samples(cohort, cohort.references, sigma)
    result = cohort.results.cached(
        "curves",
        (cohort.pipeline.key, sigma),
        lambda: _curves(cohort, sigma),
        stage="Comparing bandwidths",
    )
    sigmas = cohort.pipeline.sigmas if sigma is None else (sigma,)
    return Curves(sigmas, tuple(result["names"]), result["delta"], result["lambda"], result["left"])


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
    chosen = cohort.settings.sigma
    parts = [
        curves(cohort),
        *([curves(cohort, chosen)] if chosen and chosen not in cohort.pipeline.sigmas else []),
    ]
    rows = [
        (order, name, *values)
        for part in parts
        for order, name in enumerate(part.names)
        for values in zip(part.sigmas, part.delta[order], part.lambda_[order], strict=True)
    ]
    columns = ["sample", "sigma", "delta_min", "lambda_min"]
    table = pd.DataFrame([row[1:] for row in sorted(rows)], columns=columns)
    return table.assign(chosen=table["sigma"] == current_sigma(cohort))


def _curves(cohort: Cohort, sigma: float | None) -> Result:
    populations = list(cohort.populations)
    n_sigmas = len(cohort.pipeline.sigmas) if sigma is None else 1
    sums = np.zeros((n_sigmas, len(populations), cohort.settings.features))
    totals = np.zeros(len(populations))
    own, left_out = {}, {}
    for sample in cohort.references:
        counts = cohort.gating.counts(sample)
        gates = [
            g for g in populations if counts.get(g) and (sample, g) not in cohort.gating.excluded
        ]
        sizes = np.array([counts[gate] for gate in gates], np.int64)
        places = [populations.index(gate) for gate in gates]
        means = gate_sweep(cohort, sample, gates, sigma).astype(np.float64)
        sums[:, places] += means * sizes[:, None]
        totals[places] += sizes
        large = sizes >= FEWEST_EVENTS
        if large.sum() >= 2:
            own[sample] = (delta_min(means[:, large]), lambda_min(means[:, large]))
        if missing := [g for g in populations if g not in gates or counts[g] < FEWEST_EVENTS]:
            left_out[sample] = missing
    pooled = sums[:, totals > 0] / totals[totals > 0, None]
    rows = {"": (delta_min(pooled), lambda_min(pooled)), **own}
    delta, lambda_ = map(np.array, zip(*rows.values(), strict=True))
    return {"names": list(rows), "delta": delta, "lambda": lambda_, "left": left_out}
