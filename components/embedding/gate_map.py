"""Gate map: a t-SNE of all gates' embeddings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from dash import html

from ...core.cohort import Cohort
from ...core.cytometry.label_layout import Label, lines_of, spread_out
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
from ...core.notes import listing
from ...core.review import flagged_gates
from ..page import Block, Chart, Children, Figure, Page, Plot, View, result
from ..plots.theme import (
    FLAG,
    INK,
    axis,
    each,
    figure,
    gate_colours,
    gate_symbols,
    group_look,
    joined,
    plain,
    points,
    rings,
    selects,
)
from ..readiness import if_ready
from ..widgets import (
    badge,
    facts,
    gate_label,
    go,
    muted,
    optional_picker,
    plain_table,
    row,
    segmented,
    sigma_slider,
    slider,
    without_picker,
)
from .distances import embeddings

_HEIGHT, _MOST_NAMED = 510, 8
_LEGEND_PIXELS = 190  # A longer name would take the room of the map.
_MOST_NEAREST = 8
_PERPLEXITIES = (2, 3, 5, 8, 12, 15, 20, 25, 30, 40, 50, 75, 100)
_LAYOUTS = {"own": "gatescope", "sklearn": "scikit-learn"}
_SHOWN = ("sigma", "perplexity", "layout", "by")


def map_figure(
    dots: pd.DataFrame,
    looks: Mapping[str, Mapping[str, str]],
    *,
    selected: tuple[str, str],
    named: bool,
) -> Figure:
    """One point a gate.

    ``dots`` has the columns sample, gate, name, group, events, x, y, automatic, reference (of the
    reference study) and flag (the reason, or empty). ``looks`` gives each group its colour and
    symbol. If ``named``, the flagged gates' names are written beside them, which takes the page's
    whole width.
    """
    size = 9 if len(dots) < 600 else 6 if len(dots) < 3000 else 4
    traces = []
    for group, look in looks.items():
        if len(rows := dots[dots["group"] == group]):
            symbols = [look["symbol"] + "-open" * automatic for automatic in rows["automatic"]]
            symbol = symbols if rows["automatic"].any() else look["symbol"]
            marker = {**look, "symbol": symbol, "size": size, "opacity": 0.85}
            if dots["reference"].any():
                marker["size"] = np.where(rows["reference"], 0.8 * size, size + 5).tolist()
                marker["opacity"] = np.where(rows["reference"], 0.4, 1).tolist()
            traces.append(_trace(rows, marker, name=joined(lines_of(group, _LEGEND_PIXELS))))
    flagged = dots[dots["flag"] != ""]
    chosen = dots[(dots["sample"] == selected[0]) & (dots["gate"] == selected[1])]
    # Drawn again on top, since a bad gate often lies under the very gates that it resembles.
    on_top = {key: [looks[group][key] for group in flagged["group"]] for key in ("color", "symbol")}
    traces += [
        _trace(flagged, {**on_top, "size": size}, showlegend=False),
        rings(flagged["x"], flagged["y"], FLAG, 19, "Flagged"),
        rings(chosen["x"], chosen["y"], INK, 27, "Selected"),
    ]
    names = _names(flagged, dots) if named and 0 < len(flagged) <= _MOST_NAMED else []
    hidden = axis(visible=False)
    return figure(
        traces,
        height=_HEIGHT,
        xaxis=hidden,
        yaxis={**hidden, "scaleanchor": "x"},
        showlegend=True,
        annotations=names,
        legend={"itemsizing": "constant", "tracegroupgap": 0},
        uirevision="map",
    )


def _names(flagged: pd.DataFrame, dots: pd.DataFrame) -> list[dict[str, Any]]:
    """The flagged gates' names, apart from each other, with a line to each one's point."""
    corner, span = dots[["x", "y"]].min(), np.ptp(dots[["x", "y"]].to_numpy(), axis=0).max()
    at = ((flagged[["x", "y"]] - corner) * 0.8 * _HEIGHT / (span or 1)).to_numpy() + 0.1 * _HEIGHT
    texts = flagged["sample"] + " · " + flagged["name"]
    labels = [
        Label(lines_of(text, _LEGEND_PIXELS), x + 30, y + 36)
        for text, (x, y) in zip(texts, at, strict=True)
    ]
    arrow = {"standoff": 10, "arrowcolor": FLAG, "arrowwidth": 1, "arrowhead": 0}
    moves = np.nan_to_num(spread_out(labels, _HEIGHT, _HEIGHT) - at).tolist()
    return [
        {"text": joined(label.lines), "x": x, "y": y, "ax": right, "ay": -up, **arrow}
        for label, x, y, (right, up) in zip(labels, flagged["x"], flagged["y"], moves, strict=True)
    ]


def _trace(rows: pd.DataFrame, marker: dict[str, Any], **more: Any) -> dict[str, Any]:
    meta = selects(sample=each(rows["sample"]), gate=each(rows["gate"]))
    about = {"text": list(map(_hover, rows.itertuples())), "hoverinfo": "text", "meta": meta}
    return points(rows["x"].round(3), rows["y"].round(3), marker, **about, **more)


def _hover(point: Any) -> str:
    lines = [f"{point.sample} · {point.name}", f"{point.events:,} events"]
    lines += ["automatic"] * point.automatic + ["reference study"] * point.reference
    return "<br>".join(map(plain, [*lines, *([point.flag] if point.flag else [])]))


def _perplexity(view: View) -> float:
    return view.number("perplexity", DEFAULT_PERPLEXITY, 1, 1000)


def _layout(view: View) -> str:
    return view.choice("layout", list(_LAYOUTS))


def _controls(cohort: Cohort, view: View) -> Children:
    require_gates(cohort := cohort.joint)
    return row(
        sigma_slider(cohort),
        slider(
            "perplexity", "Neighbours (perplexity)", _PERPLEXITIES, _perplexity(view), width=190
        ),
        segmented(view, "layout", "Layout", _LAYOUTS),
        optional_picker(view, "by", "Colour by", list(cohort.sheet.columns), "Gate"),
        without_picker(cohort, view),
    )


def _map(cohort: Cohort, view: View) -> GateMap:
    require_gates(cohort := cohort.joint)
    sigma, home = current_sigma(cohort), suggested_bandwidth(cohort).sigma
    sklearn = _layout(view) == "sklearn"
    return gate_map(cohort, sigma, _perplexity(view), home_sigma=home, sklearn=sklearn)


def layout(cohort: Cohort, view: View) -> None:
    """The need for the map's positions. A small map is laid out as it is drawn."""
    suggested_bandwidth(cohort)
    gates = len(gate_embeddings(cohort.joint, current_sigma(cohort)).counts)
    if gates > MOST_LIVE_GATES or _layout(view) == "sklearn":
        _map(cohort, view)


def map_chart(cohort: Cohort, view: View, *, flags: bool = True, named: bool = True) -> Chart:
    found = _map(cohort, view)
    flagged, caption = (if_ready(flagged_gates, cohort) if flags else None) or {}, ""
    if waiting := [name for name in cohort.samples if cohort.borrowed and name not in cohort.gated]:
        caption += f" Not shown until their proposed gates are accepted: {listing(waiting)}."
    caption += " The small, pale symbols are the reference study's." * bool(cohort.borrowed)
    cohort, pairs = cohort.joint, list(zip(found.gates.samples, found.gates.gates, strict=True))
    automatic = {name: cohort.gating.automatic(name) for name in cohort.gated}
    dots = pd.DataFrame(pairs, columns=["sample", "gate"]).assign(
        events=found.gates.counts,
        x=found.positions[:, 0],
        y=found.positions[:, 1],
        automatic=[gate in automatic[sample] for sample, gate in pairs],
        reference=np.isin(found.gates.samples, cohort.borrowed),
        flag=[flagged.get(pair, "") for pair in pairs],
    )
    names = dots["gate"].map(cohort.index.short)
    if by := view.choice("by", list(cohort.sheet.columns), ""):
        groups = dots["sample"].map(cohort.sheet[by]).replace("", "not given")
        looks = {group: group_look(place) for place, group in enumerate(sorted(set(groups)))}
    else:
        groups, colours, symbols = names, gate_colours(cohort), gate_symbols(cohort)
        short = cohort.index.short
        looks = {short[gate]: {"color": colours[gate], "symbol": symbols[gate]} for gate in short}
    if _perplexity(view) > (most := max((len(dots) - 1) / 3, 1)):
        caption += f" With {len(dots)} gates, the perplexity in use is {most:.3g}."
    if dots["automatic"].any():
        caption += " Hollow symbols are automatic gates."
    selected = view.get("sample", ""), view.get("gate", "")
    return Chart(
        map_figure(dots.assign(name=names, group=groups), looks, selected=selected, named=named),
        lambda: dots,
        caption,
    )


def _selected(cohort: Cohort, view: View) -> Children:
    sample, gate = view.get("sample", ""), view.get("gate", "")
    flagged = if_ready(flagged_gates, cohort) or {}
    require_gates(cohort := cohort.joint)
    if sample not in cohort.gated or not cohort.gating.counts(sample).get(gate):
        raise CannotAnswer(
            "Click a point to see which gate it is, and which gates it is nearest to."
        )
    nearest = nearest_gates(cohort, sample, gate, current_sigma(cohort))[:_MOST_NEAREST]
    rows = [
        [[gate_label(cohort, name), html.Div(owner, className="muted")], f"{apart:.3f}"]
        for owner, name, apart in nearest
    ]
    reason = flagged.get((sample, gate))
    events = f"{cohort.gating.counts(sample)[gate]:,}"
    return [
        facts({"Sample": sample, "Gate": gate_label(cohort, gate), "Events": events}, small=True),
        muted([badge("Flagged", "bad"), f" {reason}"]) if reason else None,
        muted("It is of the reference study. Open that study to see its events.")
        if sample in cohort.borrowed
        else row(
            go("See its events", page="samples", other=None),
            go("See it in every sample", page="gates"),
            go("Review it", page="review"),
        ),
        muted("The nearest gates of other samples:") if rows else None,
        plain_table(["Gate", "Distance"], rows) if rows else None,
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
        Block("controls", _controls, needs=(result(current_sigma),), reads=_SHOWN),
        Plot(
            "map",
            map_chart,
            "All gates",
            needs=(layout, result(flagged_gates)),
            uses=(*_SHOWN, "sample", "gate"),
            span=9,
            partial=True,
        ),
        Block(
            "selected",
            _selected,
            "Selected gate",
            needs=(embeddings, result(flagged_gates)),
            uses=("sigma", "sample", "gate"),
            span=3,
            prefetch=False,
        ),
    ),
)
