"""The heatmap beside the tree, a population's events, and its share by sample."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from ...core.arrays import Bools
from ...core.cohort import Cohort, known_columns, likely_questions
from ...core.cytometry.separation import separating_pair
from ...core.discover import (
    STATE,
    TECHNICAL,
    TYPE,
    Grouping,
    counts_table,
    populations_table,
    roles,
)
from ...core.errors import CannotAnswer
from ...core.notes import counted
from ..page import Chart, Figure, View
from ..plots.density import EventPlot, Layer, event_data, event_plots, marker_scale
from ..plots.theme import (
    ACCENT,
    COLOUR_BAR,
    GREY,
    HIGHLIGHT,
    INK,
    LEGEND_ABOVE,
    SEQUENTIAL,
    axis,
    category_axis,
    each,
    figure,
    group_look,
    line,
    plain,
    points,
    rings,
    selects,
    showing,
    subplot_title,
)
from .view import ANEW, Shown, lassoed

_HEADINGS = {TYPE: "Type markers", STATE: "State markers", TECHNICAL: "Other"}
_ROW, _TREE, _MOST_NAMED = 22, 0.09, 40


def heatmap(cohort: Cohort, view: View) -> Chart:
    shown = Shown(cohort, view)
    own, kinds, space = shown.own, roles(cohort, shown.own), cohort.pipeline.space
    markers, headings = list[str](), []
    for kind, heading in _HEADINGS.items():
        if block := [marker for marker, role in kinds.items() if role.kind == kind]:
            markers += [""] * bool(markers)  # A gap between the kinds.
            place = {"xref": "x", "x": len(markers) - 0.5}
            headings.append(subplot_title(f"<b>{heading}</b>", "", **place))
            markers += block
    medians = pd.DataFrame(own.medians, columns=list(cohort.markers)).reindex(columns=markers)
    values = [space.unscale(m, v.fillna(0).to_numpy()) if m else v for m, v in medians.items()]
    texts = [
        [f"{plain(name)}<br>median {plain(m)}: {v:,.3g}" for m, v in zip(markers, row, strict=True)]
        for name, row in zip(own.names, np.transpose(values), strict=True)
    ]
    chooses = partial(each, [one.gate for one in own.populations])
    cells = {
        "type": "heatmap",
        "z": medians.round(3).astype(object).where(medians.notna(), None).to_numpy().tolist(),
        "text": texts,
        **{"hoverinfo": "text", "hoverongaps": False, "xgap": 1, "ygap": 1},
        **{"colorscale": SEQUENTIAL, "zmin": 0, "zmax": 1},
        "colorbar": {
            **COLOUR_BAR,
            "xref": "container",
            "x": 0,
            "tickvals": [0, 1],
            "ticktext": ["low", "high"],
        }
        | {"lenmode": "pixels", "len": 110, "y": 1, "yanchor": "top", "xanchor": "left"},
        "meta": selects(gate=chooses("row"), **ANEW),
    }
    count, shares = len(own.names), np.nanmean(own.percents, axis=0)
    tips = points(np.zeros(count), range(count), {"color": shown.colours, "size": 12}, xaxis="x2")
    tips |= {"text": [*map(plain, own.names)], "hoverinfo": "text", "showlegend": False}
    tips["meta"] = selects(gate=chooses(), **ANEW)
    rows = []
    for label, share, one in zip(shown.labels, shares.round(3), own.populations, strict=True):
        gate = one.matches and cohort.index.short[one.matches]
        words = [label, f"≈ {gate}" * bool(gate), f"{share:.2g}%", "⚠" * bool(one.source)]
        rows.append(plain("  ·  ".join(filter(None, words))))
    box = {"type": "rect", "xref": "x domain", "x0": 0, "x1": 1, **HIGHLIGHT}
    box |= {"y0": shown.place - 0.5, "y1": shown.place + 0.5, "line": {"color": ACCENT, "width": 3}}
    drawn = figure(
        [cells, _tree(own.grouping), tips],
        height=max(_ROW * count, 110) + 110,
        margin={"l": 62, "r": 10, "t": 24, "b": 10},
        xaxis=category_axis([*map(plain, markers)])
        | {"domain": [_TREE, 1], "tickangle": -55, "fixedrange": True},
        xaxis2={
            "domain": [0, _TREE - 0.012],
            "visible": False,
            "range": [-1.02, 0],
            "fixedrange": True,
        },
        yaxis=category_axis(rows)
        | {"range": [count - 0.5, -0.5], "side": "right", "fixedrange": True},
        annotations=headings,
        shapes=[box],
    )
    text = f"Each marker's median within its range, and the mean share of {shown.whole}."
    text += " ≈ is the gate that it matches." * any(one.matches for one in own.populations)
    text += " ⚠ comes from one sample or one batch." * any(one.source for one in own.populations)
    table = partial(populations_table, cohort, own, stable=False)
    return Chart(
        showing(drawn, "populations by markers"), lambda: table().drop(columns="stability"), text
    )


def _tree(grouping: Grouping) -> Figure:
    """The order in which the populations join. A merged one stands where its first part did."""
    firsts = [leaves[0] for leaves in grouping.groups]
    joins = [grouping.node(pair) for pair in pairwise(firsts)]
    ends = [(0.0, float(row)) for row in range(len(firsts))]
    owners, x, y = list(range(len(firsts))), list[float](), list[float]()
    for gap in np.argsort(joins).tolist():
        upper, lower = owners[gap], owners[gap + 1]
        (x0, y0), (x1, y1) = ends[upper], ends[lower]
        depth = max(x0, x1) + 1
        x, y = [*x, x0, depth, depth, x1, np.nan], [*y, y0, y0, y1, y1, np.nan]
        owners = [upper if owner == lower else owner for owner in owners]
        ends[upper] = depth, (y0 + y1) / 2
    across = -np.array(x) / max(ends[0][0], 1)
    across, up = (np.where(np.isnan(one), np.array(None), one) for one in (across, np.array(y)))
    return line(across, up, {"color": INK, "width": 1}, xaxis="x2")


def selected_cells(shown: Shown) -> Bools:
    """Those in the lasso, or else those of the selected population."""
    inside = lassoed(shown.cohort, shown.view)
    return shown.cells.populations == shown.place if inside is None else inside


def events_chart(cohort: Cohort, view: View) -> Chart:
    shown = Shown(cohort, view)
    cells, inside = shown.cells, selected_cells(shown)
    if not inside.any():
        raise CannotAnswer("No cell is selected. Click a population, or draw around some cells.")
    columns = [cohort.markers.index(marker) for marker in shown.own.fitted.space.markers]
    sides = [cells.events[rows][:: rows.sum() // 3000 + 1, columns] for rows in (inside, ~inside)]
    usual = [cohort.markers[columns[at]] for at in separating_pair(sides, len(columns))]
    x = view.choice("x", cohort.markers, usual[0])
    y = view.choice("y", cohort.markers, usual[usual[0] == x])
    rows = (
        cells.samples == cohort.samples.index(shown.sample)
        if shown.sample
        else np.ones_like(inside)
    )
    by_lasso = lassoed(cohort, view) is not None
    name = "the lasso" if by_lasso else shown.own.names[shown.place]
    across, up = (cells.events[:, cohort.markers.index(marker)] for marker in (x, y))
    parts = (
        ("others", ~inside, GREY),
        (name, inside, ACCENT if by_lasso else shown.colours[shown.place]),
    )
    layers = [
        Layer(n, across[own & rows], up[own & rows], cells.weights[own & rows], c)
        for n, own, c in parts
    ]
    space = cohort.pipeline.space
    plots = [EventPlot(marker_scale(space, x), marker_scale(space, y), layers)]
    where = shown.sample or counted(len(shown.own.samples), "sample")
    text = f"{counted(int((inside & rows).sum()), 'cell')} drawn from {name}, in {where}."
    drawn = showing(event_plots(plots, row_height=400), shown.sample, name, x, y)
    return Chart(drawn, partial(event_data, plots), text)


def shares_chart(cohort: Cohort, view: View) -> Chart:
    """Grouped by the column that splits the map, or else by the sheet's first groups."""
    shown, columns = Shown(cohort, view), known_columns(cohort)
    own, usual = shown.own, next(iter(likely_questions(cohort)), "")
    by = view.choice(
        "split", list(columns), usual if usual and len(columns[usual].levels) <= 12 else ""
    )
    groups = dict(zip(cohort.samples, columns[by].values, strict=True)) if by else {}
    levels = [*columns[by].levels, ""] if by else [""]
    table = pd.DataFrame({"sample": own.samples, "percent": own.percents[:, shown.place]})
    table["count"] = own.counts[:, shown.place]
    table["group"] = [levels.index(groups.get(sample, "")) for sample in own.samples]
    table, traces = table.dropna().sort_values("group", kind="stable", ignore_index=True), []
    for place, (_, rows) in enumerate(table.groupby("group")):
        level = levels[rows["group"].iloc[0]]
        look = group_look(place) if level else {"color": GREY if by else shown.colours[shown.place]}
        texts = [f"{plain(s)}: {p:.3g}%, {n:,} events" for s, p, n, _ in rows.to_numpy()]
        more = {"text": texts, "hoverinfo": "text", "meta": selects(sample=each(rows["sample"]))}
        traces.append(
            points(
                rows.index,
                rows["percent"],
                {**look, "size": 9},
                name=plain(level or "not given"),
                **more,
            )
        )
    chosen = table[table["sample"] == shown.sample]
    names = [*map(plain, table["sample"])]
    named = len(names) <= _MOST_NAMED and max(map(len, names)) <= 24
    drawn = figure(
        [*traces, rings(chosen.index, chosen["percent"])],
        height=320,
        showlegend=bool(by),
        legend=LEGEND_ABOVE,
        xaxis=category_axis(names)
        | {"showticklabels": named, "tickangle": -45, "tickfont": {"size": 10}},
        yaxis=axis(f"% of {plain(shown.whole)}", rangemode="tozero"),
    )
    name = own.names[shown.place]
    text = f"{name}, a point a sample. Click one to see its events."
    return Chart(
        showing(drawn, "shares of the populations"), partial(counts_table, cohort, own), text
    )
