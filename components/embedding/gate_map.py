"""Gate map: a t-SNE of all gates' embeddings."""

import pandas as pd

from ...core.cohort import Cohort
from ...core.embedding import (
    DEFAULT_PERPLEXITY,
    MOST_LIVE_GATES,
    GateMap,
    current_sigma,
    gate_embeddings,
    gate_map,
    nearest_gates,
    require_gates,
    suggested_bandwidth,
)
from ...core.errors import CannotAnswer
from ...core.review import flagged_gates
from ..page import Block, Chart, Children, Page, Plot, View, result
from ..plots.theme import PALETTE, SYMBOLS, gate_colours, gate_symbols
from ..readiness import if_ready
from ..widgets import (
    badge,
    facts,
    gate_label,
    go,
    muted,
    plain_table,
    row,
    segmented,
    select,
    sigma_slider,
    slider,
    without_picker,
)
from .distances import embeddings
from .map_figures import map_figure

_MOST_NEAREST = 8
_PERPLEXITIES = (2, 3, 5, 8, 12, 15, 20, 25, 30, 40, 50, 75, 100)
_LAYOUTS = {"own": "gatescope", "sklearn": "scikit-learn"}


def _perplexity(view: View) -> float:
    return view.number("perplexity", DEFAULT_PERPLEXITY, 1, 1000)


def _layout(view: View) -> str:
    return view.choice("layout", list(_LAYOUTS))


def _controls(cohort: Cohort, view: View) -> Children:
    require_gates(cohort)
    columns = list(cohort.sheet.columns)
    by = select(
        "by",
        "Colour by",
        columns,
        view.choice("by", columns, ""),
        optional=True,
        placeholder="Gate",
    )
    perplexity = slider(
        "perplexity", "Neighbours (perplexity)", _PERPLEXITIES, _perplexity(view), width=190
    )
    return row(
        sigma_slider(cohort),
        perplexity,
        segmented("layout", "Layout", _LAYOUTS, _layout(view)),
        by if columns else None,
        without_picker(cohort, view),
    )


def _map(cohort: Cohort, view: View) -> GateMap:
    require_gates(cohort)
    sigma, home = current_sigma(cohort), suggested_bandwidth(cohort).sigma
    sklearn = _layout(view) == "sklearn"
    return gate_map(cohort, sigma, _perplexity(view), home_sigma=home, sklearn=sklearn)


def layout(cohort: Cohort, view: View) -> None:
    """The need for the map's positions. A small map is laid out as it is drawn."""
    suggested_bandwidth(cohort)
    gates = len(gate_embeddings(cohort, current_sigma(cohort)).counts)
    if gates > MOST_LIVE_GATES or _layout(view) == "sklearn":
        _map(cohort, view)


def map_chart(cohort: Cohort, view: View, *, flags: bool = True, named: bool = True) -> Chart:
    found = _map(cohort, view)
    flagged, caption = (if_ready(flagged_gates, cohort) if flags else None) or {}, ""
    pairs = list(zip(found.gates.samples, found.gates.gates, strict=True))
    automatic = {name: cohort.gating.automatic(name) for name in cohort.gated}
    points = pd.DataFrame(pairs, columns=["sample", "gate"]).assign(
        events=found.gates.counts,
        x=found.positions[:, 0],
        y=found.positions[:, 1],
        automatic=[gate in automatic[sample] for sample, gate in pairs],
        flag=[flagged.get(pair, "") for pair in pairs],
    )
    names = points["gate"].map(cohort.index.short)
    if by := view.choice("by", list(cohort.sheet.columns), ""):
        groups = points["sample"].map(cohort.sheet[by]).replace("", "not given")
        looks = {
            g: (PALETTE[i % len(PALETTE)], SYMBOLS[i % len(SYMBOLS)])
            for i, g in enumerate(sorted(set(groups)))
        }
    else:
        groups, colours, symbols = names, gate_colours(cohort), gate_symbols(cohort)
        looks = {name: (colours[gate], symbols[gate]) for gate, name in cohort.index.short.items()}
    if _perplexity(view) > (most := max((len(points) - 1) / 3, 1)):
        caption += f" With {len(points)} gates, the perplexity in use is {most:.3g}."
    if points["automatic"].any():
        caption += " Hollow symbols are automatic gates."
    selected = view.get("sample", ""), view.get("gate", "")
    return Chart(
        map_figure(points.assign(name=names, group=groups), looks, selected=selected, named=named),
        lambda: points,
        caption,
    )


def _selected(cohort: Cohort, view: View) -> Children:
    sample, gate = view.get("sample", ""), view.get("gate", "")
    require_gates(cohort)
    if sample not in cohort.gated or not cohort.gating.counts(sample).get(gate):
        raise CannotAnswer(
            "Click a point to see which gate it is, and which gates it is nearest to."
        )
    nearest = nearest_gates(cohort, sample, gate, current_sigma(cohort))[:_MOST_NEAREST]
    rows = [[gate_label(cohort, name), owner, f"{apart:.3f}"] for owner, name, apart in nearest]
    reason = (if_ready(flagged_gates, cohort) or {}).get((sample, gate))
    return [
        facts(
            {
                "Sample": sample,
                "Gate": gate_label(cohort, gate),
                "Events": f"{cohort.gating.counts(sample)[gate]:,}",
            },
            small=True,
        ),
        muted([badge("Flagged", "bad"), f" {reason}"]) if reason else None,
        row(
            go("See its events", page="samples"),
            go("See it in every sample", page="gates"),
            go("Review it", page="review"),
        ),
        muted("The nearest gates of other samples:") if rows else None,
        plain_table(["Gate", "Sample", "Distance"], rows) if rows else None,
    ]


PAGE = Page(
    name="map",
    title="Gate map",
    question="Does any gate sit among the wrong kind?",
    reading=(
        "Each point is one sample's gate, and gates that hold similar cells lie together. Gaps "
        "between islands mean little."
    ),
    mathematics=(
        "A t-SNE of the gates' embeddings, the means of their events' random Fourier features. The "
        "distance between two estimates the maximum mean discrepancy of a Gaussian kernel of width "
        "σ, corrected for the noise of small gates."
    ),
    tiles=(
        Block(
            name="controls",
            render=_controls,
            needs=(result(current_sigma),),
            reads=("sigma", "perplexity", "layout", "by"),
        ),
        Plot(
            name="map",
            title="All gates",
            render=map_chart,
            needs=(layout, result(flagged_gates)),
            uses=("sigma", "perplexity", "layout", "by", "sample", "gate"),
            span=9,
            partial=True,
        ),
        Block(
            name="selected",
            title="Selected gate",
            render=_selected,
            needs=(embeddings, result(flagged_gates)),
            uses=("sigma", "sample", "gate"),
            span=3,
            prefetch=False,
        ),
    ),
)
