"""Bandwidth: the curves, and the choice of σ."""

from functools import partial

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
from .bandwidth_figures import bandwidth_figure

_CRITERIA = {"delta": "Δ min", "lambda": "λ min"}


def _controls(cohort: Cohort, view: View) -> Children:
    curves(cohort)
    criterion = segmented(
        "criterion", "Criterion", _CRITERIA, view.choice("criterion", list(_CRITERIA))
    )
    return row(
        sigma_slider(cohort),
        criterion,
        button("Save this σ for the study", "save-sigma", primary=True),
        button(
            f"Use the suggested σ, {suggested_bandwidth(cohort).sigma:g}",
            "save-sigma",
            argument="auto",
        ),
    )


def curve_chart(cohort: Cohort, view: View) -> Chart:
    found, criterion = curves(cohort), view.choice("criterion", list(_CRITERIA))
    figure = bandwidth_figure(
        found.sigmas,
        found.names,
        found.delta if criterion == "delta" else found.lambda_,
        sigma=current_sigma(cohort),
        title=f"Separation of the populations ({_CRITERIA[criterion]})",
        selected=view.get("sample", ""),
    )
    return Chart(figure, partial(bandwidth_table, cohort))


def _about(cohort: Cohort, view: View) -> Children:
    found, suggested, saved = (
        curves(cohort),
        suggested_bandwidth(cohort),
        cohort.data.snapshot.settings.sigma,
    )
    numbers = {
        "Suggested": f"{suggested.sigma:g}",
        "Pooled best": f"{found.sigmas[found.delta[0].argmax()]:g}",
        "Set for the study": f"{saved:g}" if saved else "none",
    }
    return [
        facts(numbers),
        muted(
            "The suggestion is the median of the samples' own best σ, because large gates "
            "dominate the pool."
        ),
        facts(
            {"Populations compared": row(*(gate_label(cohort, g) for g in cohort.populations))},
            small=True,
        ),
        facts(
            {
                "σ changes": "The gate map, the distances, Compare's test of whole distributions, "
                "exported embeddings, and the methods RFFM and KMM.",
                "It does not change": "Counts, the review, shifts, the tree, and the automatic "
                "proportions and gates.",
            },
            small=True,
        ),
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
        Block(
            name="controls", render=_controls, needs=(result(curves),), reads=("sigma", "criterion")
        ),
        Plot(
            name="curves",
            title="Separation at each bandwidth",
            render=curve_chart,
            needs=(result(curves),),
            uses=("sigma", "criterion", "sample"),
            span=8,
        ),
        Block(name="about", title="The choice", render=_about, needs=(result(curves),), span=4),
    ),
)
