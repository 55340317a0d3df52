"""Gates as the populations of a comparison: counts, medians and embeddings that are kept anyway."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..cohort import ALL_EVENTS, Cohort, cached
from ..counts import count_table, sample_medians
from ..cytometry.compensation import find_channel
from ..cytometry.shapes import axes_of
from ..embedding import QUANTILES, embed_samples, gate_quantiles, gate_sweep
from ..errors import CannotAnswer
from ..notes import listing
from ..quantify import quantify_table
from ..store.cache import digest
from ..transfer import NORMAL, sample_landmarks, sample_transfer, transfer_key
from .design import Design
from .populations import ComparedPopulations, bandwidths

_STAGE = "Estimating the parent gates"


def compared_gates(cohort: Cohort, design: Design) -> ComparedPopulations:
    """Every gate. The samples that take part without gates are estimated.

    A rejected gate, and each gate below it, is not known in its sample.
    """
    samples, gates, short = cohort.samples, cohort.gates, cohort.index.short
    counts, parents, medians = _counted(cohort)
    counts, parents, errors = counts.copy(), parents.copy(), np.zeros(counts.shape)
    wanted = {name for name, used in zip(samples, design.units >= 0, strict=True) if used}
    notes = []
    if rejected := sorted(f"{short[g]} of {s}" for s, g in cohort.gating.rejected if s in wanted):
        notes.append(f"Rejected gates are left out: {listing(rejected)}.")
    gating_markers = _gating_markers(cohort)
    if not any(gating_markers.values()):
        notes.append(
            "Labels do not say which markers they were drawn on, so none is marked. A difference "
            "in such a marker may be the gate's."
        )
    if automatic := [s for s in cohort.gated if s in wanted and cohort.gating.automatic(s)]:
        notes.append(f"{listing(automatic)}: Automatic gates are counted like the others.")
    drawn = [gate not in cohort.gating.found_gates for gate in gates]
    lacking = [
        s for s in samples if cohort.gating.counts(s).keys() <= cohort.gating.found_gates.keys()
    ]
    ungated = [name for name in lacking if name in wanted and any(drawn)]
    if ungated and _follows_groups(design, np.isin(samples, ungated)):
        notes.append(
            f"{listing(ungated)}: Left out, for want of gates. Estimates are not used, because one "
            "group is mostly gated and another mostly not, so their error would pass for a "
            "difference. Gate some samples of each group."
        )
    elif ungated:
        rows = [samples.index(name) for name in ungated]
        for own, estimated in zip(
            (counts, parents, errors), estimated_shares(cohort, ungated), strict=True
        ):
            own[np.ix_(rows, drawn)] = estimated[:, drawn]
        notes.append(
            f"{listing(ungated)}: No gates, so abundances are estimated, and count for less the "
            "more uncertain they are. Markers and distributions are compared without these samples."
        )
    return ComparedPopulations(
        names=gates,
        titles=short,
        wholes={g: short[p] if (p := cohort.index.parents[g]) else ALL_EVENTS for g in gates},
        gating_markers=gating_markers,
        are_clusters=False,
        counts=counts,
        parents=parents,
        errors=errors,
        medians=medians,
        key=digest(cohort.pipeline.key, counts, parents, errors),
        distributions=partial(_distributions, cohort),
        notes=tuple(notes),
    )


def estimated_shares(cohort: Cohort, samples: Sequence[str]) -> tuple[Floats, Floats, Floats]:
    """Samples × gates: estimated events, those of the parent, and the variance of the log odds.

    Only populations are estimated, as `quantify_table` does it; the other gates are NaN.
    """
    counts, parents = np.full((2, len(samples), len(cohort.gates)), np.nan)
    errors = np.zeros(counts.shape)
    try:
        table = quantify_table(cohort).set_index(["sample", "population"])
    except CannotAnswer:
        return counts, parents, errors
    top, places = cohort.gating.populations.parent, {g: p for p, g in enumerate(cohort.gates)}
    in_gates = cohort.results.for_each(samples, partial(_gate_shares, cohort), stage=_STAGE)
    for row, sample in enumerate(samples):
        events = cohort.gating.summaries[sample].n_events * in_gates[sample]
        whole = events[places[top]] if top else cohort.gating.summaries[sample].n_events
        for gate in cohort.populations:
            share, low, high = table.loc[(sample, gate), ["estimate", "low", "high"]]
            parent, place = cohort.index.parents[gate], places[gate]
            if np.isnan(share + low + high):
                continue
            count, error = share * whole, (high - low) / (2 * NORMAL) * whole
            total = max(events[places[parent]] if parent and parent != top else whole, count)
            counts[row, place], parents[row, place] = count, total
            # The delta method. An estimate of 0 or of all is taken to be off by its own error.
            error = max(error, 0.5)
            deviation = error / max(count, error) + error / max(total - count, error)
            errors[row, place] = deviation**2
    return counts, parents, errors


def _follows_groups(design: Design, marked: Bools) -> bool:
    """Whether most samples of one group are marked, and few of another; of a trend, its halves."""
    used = design.units >= 0
    groups = design.groups if design.trend is None else design.trend > np.mean(design.trend)
    return bool(np.ptp(pd.Series(marked[used]).groupby(groups[design.units[used]]).mean()) > 0.5)


@cached
def _counted(cohort: Cohort) -> tuple[Floats, Floats, Floats]:
    """The counts, the parents' counts and the scaled medians of the table of gates."""
    every = pd.MultiIndex.from_product([cohort.samples, cohort.gates])
    table = count_table(cohort).set_index(["sample", "population"]).reindex(every)
    table = table.astype({"count": float})
    table.loc[every.isin(list(cohort.gating.rejected)), table.select_dtypes(float).columns] = np.nan
    shape = len(cohort.samples), len(cohort.gates)
    counts = table["count"].to_numpy().reshape(shape)
    nested = table["percent_of_parent"].notna().to_numpy().reshape(shape)
    events = [cohort.gating.summaries[name].n_events for name in cohort.samples]
    places = {gate: place for place, gate in enumerate(cohort.gates)}
    # Where trees differ, every sample's share is still one of the same parent.
    columns = [
        np.where(nested[:, place], counts[:, places[parent]], np.nan) if parent else events
        for place, parent in enumerate(map(cohort.index.parents.get, cohort.gates))
    ]
    parents = np.column_stack(columns).astype(float)
    medians = sample_medians(cohort).reindex(every)[list(cohort.markers)].to_numpy(float)
    linear = np.where(np.isnan(counts).reshape(-1, 1), np.nan, medians)
    scaled = np.where(np.isnan(linear), np.nan, cohort.pipeline.space.scale(np.nan_to_num(linear)))
    return counts, np.where(counts <= parents, parents, np.nan), scaled.reshape(*shape, -1)


def _distributions(cohort: Cohort) -> tuple[Floats, Floats]:
    sigmas, shape = bandwidths(cohort), (len(cohort.samples), len(cohort.gates))
    for sigma in (None, *sigmas):
        embed_samples(cohort, cohort.gated, sigma)
    quantiles = np.full((*shape, len(cohort.markers), len(QUANTILES)), np.nan)
    embeddings = np.zeros((*shape, len(sigmas), cohort.settings.features), np.float32)
    places = {gate: place for place, gate in enumerate(cohort.gates)}
    for row, sample in enumerate(cohort.samples):
        if gates := list(cohort.gating.counts(sample)):
            columns = [places[gate] for gate in gates]
            quantiles[row, columns] = gate_quantiles(cohort, sample, gates)
            means = [gate_sweep(cohort, sample, gates, sigma)[0] for sigma in sigmas]
            embeddings[row, columns] = np.stack(means, axis=1)
    return quantiles, embeddings


@cached
def _gating_markers(cohort: Cohort) -> dict[str, frozenset[str]]:
    """The markers on the axes of each gate and of those above it, in any sample."""
    drawn: defaultdict[str, set[str]] = defaultdict(set)
    for sample in cohort.gated:
        names = [channel.name for channel in cohort.data.samples[sample].channels]
        markers = {place: marker for marker, place in cohort.data.panel.columns[sample].items()}
        for gate, own in cohort.gating.gates_of(sample).items():
            places = (find_channel(axis.channel, names) for axis in axes_of(own.shape))
            drawn[gate].update(markers[place] for place in places if place in markers)
    for gate, types in cohort.gating.type_markers.items():
        drawn[gate].update(types)
    for gate, parent in cohort.index.parents.items():  # Parents come before their children.
        drawn[gate] |= drawn[parent] if parent else set()
    return {gate: frozenset(drawn[gate]) for gate in cohort.gates}


@cached(key=lambda cohort, sample: (transfer_key(cohort, sample), cohort.gates), stage=_STAGE)
def _gate_shares(cohort: Cohort, sample: str) -> Floats:
    """The share of the sample's events that the references would put in each gate."""
    landmarks = sample_landmarks(cohort, sample)
    chances = sample_transfer(cohort, sample).probabilities(landmarks.points).gates
    return landmarks.weights @ chances / landmarks.weights.sum()
