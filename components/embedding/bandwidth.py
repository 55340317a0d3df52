"""Bandwidth: the curves, and the choice of σ."""

from functools import partial

import numpy as np

from ...core.cohort import Cohort
from ...core.embedding import (
    bandwidth_table,
    current_sigma,
    curve_notes,
    curves,
    suggested_bandwidth,
)
from ...core.notes import merged
from ..page import Block, Chart, Children, Page, Plot, View, result
from ..plots.theme import (
    ACCENT,
    GREY,
    HIGHLIGHT,
    INK,
    axis,
    each,
    figure,
    line,
    plain,
    points,
    selects,
)
from ..widgets import (
    button,
    facts,
    gate_label,
    link,
    muted,
    note_list,
    row,
    segmented,
    sigma_slider,
)

_EFFECTS = {
    "σ changes": "The gate map, the distances, Compare's test of whole distributions, exported "
    "embeddings, and the methods RFFM and KMM.",
    "It does not change": "Counts, the review, shifts, the tree, and the automatic proportions "
    "and gates.",
}
_CRITERIA = {"delta": "Δ min", "lambda": "λ min"}
_CURVES, _CHOICE = (result(curves),), ("sigma", "criterion")


def _controls(cohort: Cohort, view: View) -> Children:
    curves(cohort)
    suggested = f"Use the suggested σ, {suggested_bandwidth(cohort).sigma:g}"
    return row(
        sigma_slider(cohort),
        segmented(view, "criterion", "Criterion", _CRITERIA),
        button("Save this σ for the study", "save-sigma", primary=True),
        button(suggested, "save-sigma", argument="auto"),
    )


def curve_chart(cohort: Cohort, view: View) -> Chart:
    """The pooled curve (the first) in colour, each sample's in grey, and their maxima."""
    found, criterion = curves(cohort), view.choice("criterion", list(_CRITERIA))
    sigmas, names, sigma = found.sigmas, list(found.names), current_sigma(cohort)
    heights = found.delta if criterion == "delta" else found.lambda_
    texts = [f"{value:g}" for value in sigmas]
    own, peaks = heights[1:], heights.argmax(axis=1)
    # All the grey curves are one trace, broken by gaps, so that 500 draw as fast as 5.
    x, y = [*sigmas, None] * len(own), [value for curve in own for value in (*curve, None)]
    grey = line(np.array(x), np.array(y), {"color": GREY, "width": 1}, name="Each sample")
    grey |= {"opacity": 0.6 if len(own) < 60 else 0.25, "showlegend": True}
    maxima = points(
        [sigmas[peak] for peak in peaks[1:]],
        own.max(axis=1, initial=0),
        {"color": INK, "size": 6},
        name="A sample's best σ",
        text=[plain(name) for name in names[1:]],
        hovertemplate="%{text}: best at σ = %{x}<extra></extra>",
        meta=selects(sigma=each([texts[peak] for peak in peaks[1:]]), sample=each(names[1:])),
    )
    sizes = [15 if place == peaks[0] else 6 for place in range(len(sigmas))]
    pooled = points(sigmas, heights[0], {"size": sizes, "opacity": 1}, name="All samples pooled")
    pooled |= {
        "mode": "lines+markers",
        "line": {"color": ACCENT, "width": 3},
        "hovertemplate": "σ = %{x}: %{y:.3g}<extra>pooled</extra>",
        "meta": selects(sigma=each(texts)),
    }
    traces = [grey, maxima, pooled]
    if (selected := view.get("sample", "")) in names[1:]:
        values, dotted = heights[names.index(selected)], {"color": INK, "width": 2, "dash": "dot"}
        traces.append(
            line(sigmas, values, dotted, name=plain(selected), showlegend=True, **HIGHLIGHT)
        )
    top = float(heights.max()) * 1.08 or 1.0
    chosen = {"type": "line", "x0": sigma, "x1": sigma, "yref": "paper", "y0": 0, "y1": 1}
    label = {"x": float(np.log10(sigma)), "yref": "paper", "y": 1, "yanchor": "bottom"}
    drawn = figure(
        traces,
        height=470,
        dragmode=False,
        meta={"drag": {"key": "sigma", "steps": texts}},
        xaxis=axis("Bandwidth σ", type="log", dtick="D2", tickformat="~g"),
        yaxis=axis(f"Separation of the populations ({_CRITERIA[criterion]})", range=[0, top]),
        shapes=[{**chosen, "line": {"color": ACCENT, "width": 2, "dash": "dash"}}],
        annotations=[{**label, "text": f"σ = {sigma:g}", "showarrow": False}],
        margin={"l": 10, "r": 10, "t": 24, "b": 10},
        legend={"x": 1, "xanchor": "right", "y": 1},
    )
    return Chart(drawn, partial(bandwidth_table, cohort))


def _about(cohort: Cohort, view: View) -> Children:
    found, suggested = curves(cohort), suggested_bandwidth(cohort)
    saved = cohort.data.snapshot.settings.sigma
    numbers = {
        "Suggested": f"{suggested.sigma:g}",
        "Pooled best": f"{found.sigmas[found.delta[0].argmax()]:g}",
        "Set for the study": f"{saved:g}" if saved else "none",
    }
    compared = row(*(gate_label(cohort, gate) for gate in cohort.populations))
    return [
        facts(numbers),
        muted(
            "The suggestion is the median of the samples' own best σ, because large gates "
            "dominate the pool."
        ),
        facts({"Populations compared": compared}, small=True),
        facts(_EFFECTS, small=True),
        link("Choose other populations", page="setup", step="populations"),
        note_list(merged([*suggested.notes, *curve_notes(cohort, found)])),
    ]


PAGE = Page(
    name="bandwidth",
    title="Bandwidth",
    question="Which σ separates my populations?",
    reading="Higher is better. Click or drag on the plot to choose σ.",
    mathematics=(
        "Each population is the mean of its events' random Fourier features, for a Gaussian kernel "
        "of width σ. With G the Gram matrix of those means, λ min is its smallest eigenvalue, and "
        "Δ min the least uᵀGu over unit vectors u that sum to 0: how far apart two different "
        "mixtures of the populations must look."
    ),
    tiles=(
        Block("controls", _controls, needs=_CURVES, reads=_CHOICE),
        Plot(
            "curves",
            curve_chart,
            "Separation at each bandwidth",
            needs=_CURVES,
            uses=(*_CHOICE, "sample"),
            span=8,
        ),
        Block("about", _about, "The choice", needs=_CURVES, span=4),
    ),
)
