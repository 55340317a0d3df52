"""Distances: one heatmap a gate."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from dash import html

from ...core.cohort import Cohort
from ...core.embedding import (
    BY_CLUSTER,
    BY_NAME,
    FEW_EVENTS,
    clustered,
    current_sigma,
    distances_table,
    embed_samples,
    gate_matrix,
    orderings,
    require_several,
    sorted_samples,
)
from ...core.errors import CannotAnswer
from ...core.notes import listing
from ...core.review import flagged_gates
from ..page import Block, Chart, Children, Page, Plot, View, result
from ..plots.theme import showing
from ..readiness import if_ready
from ..selection import why_absent
from ..widgets import badge, gate_picker, go, link, row, select, sigma_slider, without_picker
from .heatmaps import colour_limit, heatmap_figure, thumbnails_figure


def _order(cohort: Cohort, view: View) -> str:
    return view.choice("order", [BY_NAME, BY_CLUSTER, *orderings(cohort)])


def _gate(cohort: Cohort, view: View) -> str:
    require_several(cohort)
    return view.choice("gate", cohort.gates, (cohort.populations or cohort.gates)[0])


def _matrix(cohort: Cohort, view: View, gate: str) -> pd.DataFrame:
    matrix, order = (
        gate_matrix(cohort, gate, current_sigma(cohort)),
        _order(cohort, view),
    )
    samples = list(matrix.index)
    if order == BY_CLUSTER:
        samples = [samples[place] for place in clustered(matrix.to_numpy())]
    elif order != BY_NAME:
        samples = sorted_samples(samples, orderings(cohort)[order])
    return matrix.loc[samples, samples]


def embeddings(cohort: Cohort, view: View) -> None:
    """The need for every gate's embedding at the bandwidth in use."""
    embed_samples(cohort, cohort.gated, current_sigma(cohort))


def _controls(cohort: Cohort, view: View) -> Children:
    return row(
        gate_picker(cohort, cohort.gates, _gate(cohort, view)),
        select(
            "order",
            "Order by",
            [*dict.fromkeys([BY_NAME, *orderings(cohort), BY_CLUSTER])],
            _order(cohort, view),
            width=160,
        ),
        sigma_slider(cohort),
        without_picker(cohort, view),
        go("Why do groups differ?", page="shifts"),
        go("See the gate in every sample", page="gates", gate=_gate(cohort, view)),
    )


def heatmap_chart(cohort: Cohort, view: View, *, flags: bool = True) -> Chart:
    gate = _gate(cohort, view)
    matrix, name = _matrix(cohort, view, gate), cohort.index.short[gate]
    if len(matrix) < 2:
        raise CannotAnswer(f"{name} holds events in fewer than two samples. Choose another gate.")
    flagged = (if_ready(flagged_gates, cohort) if flags else None) or {}
    sample, other = view.get("sample", ""), view.get("other", "")
    counts = {own: cohort.gating.counts(own)[gate] for own in matrix.index}
    few = {own: count for own, count in counts.items() if count < FEW_EVENTS}
    figure = heatmap_figure(
        matrix,
        gate,
        title=f"{name}, σ = {current_sigma(cohort):g}",
        few_events=few,
        flagged={owner for owner, own in flagged if own == gate},
        selected=(sample, other),
        groups=orderings(cohort).get(_order(cohort, view)),
    )
    lines = [*_selected(matrix, counts, sample, other), *_caveats(cohort, gate, few, sample)]
    if colour_limit(matrix) < matrix.max(axis=None):
        lines.append(
            f" The colours stop short of the largest distance, {matrix.max(axis=None):.2f}."
        )
    if automatic := [s for s in matrix.index if gate in cohort.gating.automatic(s)]:
        lines.append(f" The gate is automatic in {listing(automatic)}.")

    def data() -> pd.DataFrame:
        table = matrix.rename_axis("sample").reset_index(allow_duplicates=True)
        return pd.concat([table, pd.Series(counts.values(), name="events")], axis=1)

    return Chart(showing(figure, name, "distances"), data, lines)


def _selected(
    matrix: pd.DataFrame, counts: Mapping[str, int], sample: str, other: str
) -> list[Children]:
    """The selected sample or pair, with the way to the events of each."""

    def own(name: str) -> list[Children]:
        return [link(name, page="samples", sample=name, other=None), f" ({counts[name]:,} events)"]

    if sample not in counts:
        return []
    if other not in counts or other == sample:
        events, gate = (
            link("see its events", page="samples", other=None),
            link("its gate", page="gates"),
        )
        return [html.Div([*own(sample), ": ", events, " or ", gate])]
    distance = matrix.loc[sample, other]
    apart = f"are {distance:.3f} apart" if distance else "differ by less than their counting noise"
    pair = [*own(sample), " and ", *own(other), f" {apart}: "]
    return [html.Div([*pair, link("see their events", page="samples")])]


def _caveats(cohort: Cohort, gate: str, few: Mapping[str, int], selected: str) -> list[Children]:
    """Which distances are mostly noise, and why a sample is missing."""
    sizes = {name: cohort.gating.counts(name).get(gate) for name in cohort.gated}
    absent = {
        "Not shown, having no gates": [name for name in cohort.samples if name not in sizes],
        "Not shown, lacking this gate": [name for name, size in sizes.items() if size is None],
        "Not shown, the gate being empty": [name for name, size in sizes.items() if size == 0],
    }
    lines = [f" {why}: {listing(names)}." for why, names in absent.items() if names]
    lines += [f" {reason}"] if (reason := why_absent(cohort, selected)) else []
    if not few:
        return list(lines)
    small = listing([f"{name} ({count})" for name, count in few.items()])
    text = f" Greyed, since under {FEW_EVENTS} events give no reliable distance: {small}."
    return [badge("Check", "warning"), text, html.Br(), *lines]


def thumbnails_chart(cohort: Cohort, view: View, columns: int = 3) -> Chart:
    selected = _gate(cohort, view)
    gates = [*dict.fromkeys([*cohort.populations, *cohort.gates])]
    matrices = {gate: m for gate in gates if len(m := _matrix(cohort, view, gate)) >= 2}
    if not matrices:
        raise CannotAnswer(
            "No gate holds events in two samples. Give the same gates the same names."
        )
    for gate, matrix in matrices.items():
        few = np.array([cohort.gating.counts(name)[gate] < FEW_EVENTS for name in matrix.index])
        matrices[gate] = matrix.mask(few[:, None] | few)
    figure = thumbnails_figure(matrices, cohort.index.short, selected=selected, columns=columns)
    caption = (
        "Each has its own colour scale, and is grey for too few events. Click one to enlarge it."
    )
    return Chart(
        showing(figure, "distances"),
        partial(distances_table, cohort, current_sigma(cohort)),
        caption,
    )


PAGE = Page(
    name="distances",
    title="Distances",
    question="Do patients fall into groups?",
    reading=(
        "Dark is alike and bright is different. A bright cross is one odd sample; a block is a "
        "batch. ⚑ marks a flagged gate."
    ),
    mathematics=(
        "The distance between two samples' gates is that between the means of their events' random "
        "Fourier features. It estimates the maximum mean discrepancy of a Gaussian kernel of width "
        "σ, corrected for the noise of small gates, and lies between 0 and 1.41."
    ),
    tiles=(
        Block(
            name="controls",
            render=_controls,
            needs=(result(current_sigma),),
            reads=("gate", "order", "sigma"),
        ),
        Plot(
            name="heatmap",
            title="One gate",
            render=heatmap_chart,
            needs=(embeddings, result(flagged_gates)),
            uses=("gate", "order", "sigma", "sample", "other"),
            span=7,
            partial=True,
        ),
        Plot(
            name="all",
            title="Every gate",
            render=thumbnails_chart,
            needs=(embeddings,),
            uses=("gate", "order", "sigma"),
            span=5,
            partial=True,
        ),
    ),
)
