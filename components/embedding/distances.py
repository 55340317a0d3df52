"""Distances between the samples: one heatmap a gate."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from dash import html

from ...core.arrays import Floats
from ...core.cohort import Cohort
from ...core.cytometry.label_layout import LETTER_PIXELS, LINE_PIXELS, lines_of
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
from ..page import Block, Chart, Children, Figure, Page, Plot, View, result
from ..plots.theme import (
    ACCENT,
    COLOUR_BAR,
    FLAG,
    GREY,
    HIGHLIGHT,
    SEQUENTIAL,
    axis,
    each,
    figure,
    joined,
    plain,
    selects,
    showing,
    subplot_title,
    subplots,
    typed,
)
from ..readiness import if_ready
from ..selection import why_absent
from ..widgets import badge, gate_picker, go, link, picker, row, sigma_slider, without_picker

THUMBNAIL_CELLS = 64
_STRIPE_RATIO = 1.5  # A row this much brighter than the usual one is seen as a stripe.
_MOST_NAMED, _ROW_PIXELS = 36, 12  # Up to this many samples, every row has room for its name.
_THUMBNAIL_PIXELS = 165
_MOST = 0.75  # of the samples
_SHOWN = ("gate", "order", "sigma")


def colour_limit(matrix: pd.DataFrame) -> float:
    """The top of the colour scale: one far sample must not flatten the others."""
    values = matrix.to_numpy()[~np.eye(len(matrix), dtype=bool) & matrix.notna().to_numpy()]
    return float(min(values.max(), 2 * np.percentile(values, 75)) or 1) if len(values) else 1.0


def heatmap_figure(
    matrix: pd.DataFrame,
    gate: str,
    *,
    title: str,
    few: Mapping[str, int],
    flagged: Collection[str],
    selected: tuple[str, str],
    groups: pd.Series | None,
    borrowed: Collection[str] = (),
) -> Figure:
    """One gate's distances. Flagged samples are marked, and ``groups`` are ruled off and named.

    The samples in ``few`` have their count beside their name, and their distances greyed. Those
    that are ``borrowed`` from a reference study are named so.
    """
    samples, height = list(matrix.index), 520
    labels = [
        plain(
            "⚑ " * (name in flagged)
            + "ref. " * (name in borrowed)
            + name
            + (f" (n = {few[name]})" if name in few else "")
        )
        for name in samples
    ]
    heat = {
        **_heat(matrix.to_numpy(), colour_limit(matrix)),
        "x": labels,
        "y": labels,
        "colorbar": {"title": {"text": "Distance", "side": "right"}, **COLOUR_BAR},
        "hovertemplate": "%{y} and %{x}: %{z:.3f}<extra></extra>",
        "meta": selects(gate=gate, sample=each(samples, "row"), other=each(samples, "column"))
        | {"stripes": _stripes(matrix, flagged)},
    }
    last = len(samples) - 0.5
    veil = {"fillcolor": GREY, "opacity": 0.85, "line": {"width": 0}}
    shapes = [
        _box(*corners, GREY) | veil
        for r in (place for place, name in enumerate(samples) if name in few)
        for corners in ((-0.5, last, r - 0.5, r + 0.5), (r - 0.5, r + 0.5, -0.5, last))
    ]
    shapes += [
        _box(-0.5, last, r - 0.5, r + 0.5, FLAG) for r, s in enumerate(samples) if s in flagged
    ]
    if selected[0] in samples:
        row = samples.index(selected[0])
        paired = selected[1] in samples and selected[1] != selected[0]
        columns = [samples.index(selected[1])] * 2 if paired else [0, len(samples) - 1]
        box = _box(columns[0] - 0.5, columns[1] + 0.5, row - 0.5, row + 0.5, "#fff")
        shapes.append(box | HIGHLIGHT)
    names = []
    if groups is not None and groups.nunique() <= min(12, len(samples) / 2):
        places = pd.Series(range(len(samples))).groupby(groups[samples].to_numpy())
        for name, (first, final) in places.agg(["min", "max"]).iterrows():
            shapes.append(_box(first - 0.5, final + 0.5, first - 0.5, final + 0.5, "#fff"))
            above = {"yref": "y domain", "y": 1, "yanchor": "bottom", "showarrow": False}
            names.append({"text": plain(name), "x": (first + final) / 2, **above})
    side = axis(type="category", showgrid=False, constrain="domain", tickfont={"size": 10})
    if len(samples) <= _MOST_NAMED:
        side["dtick"] = 1
        names_pixels = int(0.75 * LETTER_PIXELS * max(map(len, labels)))
        height = max(height, _ROW_PIXELS * len(samples) + names_pixels + 60)
    return figure(
        [heat],
        height=height,
        xaxis={**side, "range": [-0.5, last], "tickangle": -90},
        yaxis={**side, "range": [last, -0.5], "scaleanchor": "x"},
        shapes=shapes,
        annotations=names,
        title={"text": plain(title), "x": 0.01, "y": 0.99, "yanchor": "top", "font": {"size": 13}},
        margin={"l": 10, "r": 10, "t": 44 if title else 22, "b": 10},
    )


def _stripes(matrix: pd.DataFrame, flagged: Collection[str]) -> list[float]:
    """For each sample that stands out as a bright cross or by its flag, how far; else 0."""
    far = np.median(matrix.to_numpy(), axis=1)
    odd = (far > _STRIPE_RATIO * np.median(far)) | matrix.index.isin(list(flagged))
    return np.where(odd, far, 0).round(4).tolist()


def thumbnails_figure(
    matrices: Mapping[str, pd.DataFrame], titles: Mapping[str, str], *, selected: str, columns: int
) -> Figure:
    """A small heatmap for each gate, each on its own colour scale."""
    headings = {gate: lines_of(titles[gate], _THUMBNAIL_PIXELS) for gate in matrices}
    extra = int(LINE_PIXELS * (max(map(len, headings.values())) - 1))
    places, height = subplots(len(matrices), columns, row_height=138, gap=(0.03, 28 + extra))
    traces, axes, names, frames = [], {}, [], []
    for (gate, matrix), (suffix, across, up) in zip(matrices.items(), places, strict=True):
        x, y = f"x{suffix}", f"y{suffix}"
        heat = _heat(_shrunk(matrix.to_numpy()), colour_limit(matrix))
        about = {"hovertemplate": f"{plain(gate)}<extra></extra>", "meta": selects(gate=gate)}
        traces.append({**heat, **about, "xaxis": x, "yaxis": y, "showscale": False})
        hidden = {"visible": False, "fixedrange": True}
        axes[f"xaxis{suffix}"] = {**hidden, "domain": across, "anchor": y}
        axes[f"yaxis{suffix}"] = {**hidden, "domain": up, "anchor": x, "autorange": "reversed"}
        names.append(subplot_title(joined(headings[gate]), suffix, font={"size": 11}))
        if gate == selected:
            around = {"xref": f"{x} domain", "yref": f"{y} domain"}
            frames.append(_box(0, 1, 0, 1, ACCENT, width=4) | around | HIGHLIGHT)
    margin = {"l": 2, "r": 2, "t": 22 + extra, "b": 4}
    return figure(
        traces,
        height=height + 26 + extra,
        annotations=names,
        shapes=frames,
        margin=margin,
        plot_bgcolor=f"{GREY}66",
        **axes,
    )


def _heat(values: Floats, top: float) -> dict[str, Any]:
    return {"type": "heatmap", "z": typed(values), "zmin": 0, "zmax": top, "colorscale": SEQUENTIAL}


def _shrunk(values: Floats) -> Floats:
    if len(values) <= THUMBNAIL_CELLS:
        return values
    starts = np.linspace(0, len(values), THUMBNAIL_CELLS + 1).astype(int)
    sums, known = (
        np.add.reduceat(np.add.reduceat(own, starts[:-1], 0), starts[:-1], 1)
        for own in (np.nan_to_num(values), np.isfinite(values).astype(float))
    )
    return np.asarray(sums / np.where(known > 0, known, np.nan))


def _box(
    x0: float, x1: float, y0: float, y1: float, colour: str, width: float = 1.5
) -> dict[str, Any]:
    corners = {"x0": float(x0), "x1": float(x1), "y0": float(y0), "y1": float(y1)}
    return {"type": "rect", **corners, "line": {"color": colour, "width": width}}


def _order(cohort: Cohort, view: View) -> str:
    return view.choice("order", [BY_NAME, BY_CLUSTER, *orderings(cohort.joint)])


def _gate(cohort: Cohort, view: View) -> str:
    """The selected gate, or else one that is large enough for distances, best a population."""
    require_several(cohort := cohort.joint)
    counts = [cohort.gating.counts(sample) for sample in cohort.gated]

    def shown(gate: str) -> tuple[float, bool, float]:
        share = sum(own.get(gate, 0) >= FEW_EVENTS for own in counts) / len(counts)
        return min(share, _MOST), gate in cohort.populations, share

    return view.choice("gate", cohort.gates, max([*cohort.populations, *cohort.gates], key=shown))


def _matrix(cohort: Cohort, view: View, gate: str) -> pd.DataFrame:
    cohort = cohort.joint
    matrix, order = gate_matrix(cohort, gate, current_sigma(cohort)), _order(cohort, view)
    samples = sorted(matrix.index, key=set(cohort.borrowed).__contains__)  # The study's own first.
    matrix = matrix.loc[samples, samples]
    if order == BY_CLUSTER:
        samples = [samples[place] for place in clustered(matrix.to_numpy())]
    elif order != BY_NAME:
        samples = sorted_samples(samples, orderings(cohort)[order])
    return matrix.loc[samples, samples]


def embeddings(cohort: Cohort, view: View) -> None:
    """The need for every gate's embedding at the bandwidth in use."""
    embed_samples(cohort.joint, cohort.joint.gated, current_sigma(cohort))


def _controls(cohort: Cohort, view: View) -> Children:
    orders = [*dict.fromkeys([BY_NAME, *orderings(cohort.joint), BY_CLUSTER])]
    return row(
        gate_picker(cohort, cohort.gates, _gate(cohort, view)),
        picker(view, "order", "Order by", orders, width=160),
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
    cohort, sample, other = cohort.joint, view.get("sample", ""), view.get("other", "")
    counts = {own: cohort.gating.counts(own)[gate] for own in matrix.index}
    few = {own: count for own, count in counts.items() if count < FEW_EVENTS}
    figure = heatmap_figure(
        matrix,
        gate,
        title=f"{name}, σ = {current_sigma(cohort):g}",
        few=few,
        flagged={owner for owner, own in flagged if own == gate},
        selected=(sample, other),
        groups=orderings(cohort).get(_order(cohort, view)),
        borrowed=cohort.borrowed,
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
        events = link("see its events", page="samples", other=None)
        return [html.Div([*own(sample), ": ", events, " or ", link("its gate", page="gates")])]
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
        few = np.array([cohort.joint.gating.counts(s)[gate] < FEW_EVENTS for s in matrix.index])
        matrices[gate] = matrix.mask(few[:, None] | few)
    figure = thumbnails_figure(matrices, cohort.index.short, selected=selected, columns=columns)
    caption = (
        "Each has its own colour scale, and is grey for too few events. Click one to enlarge it."
    )
    return Chart(
        showing(figure, "distances"),
        partial(distances_table, cohort if cohort.gated else cohort.joint, current_sigma(cohort)),
        caption,
    )


_plot = partial(Plot, needs=(embeddings,), uses=_SHOWN, partial=True)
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
        Block("controls", _controls, needs=(result(current_sigma),), reads=_SHOWN),
        _plot(
            "heatmap",
            heatmap_chart,
            "One gate",
            needs=(embeddings, result(flagged_gates)),
            uses=(*_SHOWN, "sample", "other"),
            span=7,
        ),
        _plot("all", thumbnails_chart, "Every gate", span=5),
    ),
)
