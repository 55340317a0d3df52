"""Estimated proportions: in one sample, against the manual gates, by method and by group.

Tables have the columns of `quantify_table`, and ``manual`` where a sample has gates.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..page import Figure
from ..plots.theme import (
    ACCENT,
    GREY,
    HIGHLIGHT,
    INK,
    LEGEND_ABOVE,
    SILENT,
    axis,
    category_axis,
    each,
    figure,
    line,
    plain,
    points,
    rings,
    selects,
)

_ESTIMATE = "Estimate and 90% interval"
_ROUND_SHARES = (1, 0.75, 0.5, 0.3, 0.2, 0.1, *(n / 10**d for d in range(2, 7) for n in (5, 2, 1)))


def percent(share: float) -> str:
    """A proportion with as many decimals as a rare population needs."""
    if np.isnan(share):
        return "unknown"
    return f"{share:.{3 if 0 < share < 0.001 else 2 if 0 < share < 0.1 else 1}%}"


def sample_figure(
    rows: pd.DataFrame, names: Mapping[str, str], colours: Mapping[str, str]
) -> Figure:
    """One sample's populations, each with its interval and any manual value."""
    places = list(range(len(rows)))
    about = _about(rows, names, gate=each(rows["population"]))
    marker = {"size": 10, "color": [colours[name] for name in rows["population"]]}
    estimated = points(_root(rows["estimate"]), places, marker, name=_ESTIMATE, **about)
    traces = [estimated | {"error_x": _bars(rows, root=True)}]
    if rows["manual"].notna().any():
        cross = {"symbol": "x-thin", "size": 9, "line": {"width": 2, "color": INK}}
        traces.append(points(_root(rows["manual"]), places, cross, name="Manual gate", **about))
    labels = [plain(names[name]) for name in rows["population"]]
    values = [
        {"xref": "paper", "x": 1, "y": place, "xanchor": "left", "showarrow": False}
        | {"text": f" <b>{percent(row.estimate)}</b>{_interval(row.low, row.high)}"}
        for place, row in enumerate(rows.itertuples())
    ]
    return figure(
        traces,
        annotations=values,
        margin={"l": 10, "r": 185, "t": 10, "b": 10},
        height=max(380, 22 * len(rows) + 90),
        showlegend=True,
        legend=LEGEND_ABOVE,
        xaxis=_root_axis(plain(f"Share of {rows['sample'].iloc[0]}"), rows, sparse=True),
        yaxis=axis(tickvals=places, ticktext=labels, range=[len(rows) - 0.5, -0.5]),
    )


def agreement_figure(
    table: pd.DataFrame,
    names: Mapping[str, str],
    colours: Mapping[str, str],
    symbols: Mapping[str, str],
    selected: str,
) -> Figure:
    """Estimated against manual, one dot for each population of each gated sample."""
    traces = [line([0, 1], [0, 1], {"color": GREY, "width": 1})]
    for name, rows in table.groupby("population", sort=False):
        marker = {"size": 7, "opacity": 0.8, "color": colours[name], "symbol": symbols[name]}
        about = _about(rows, names, sample=each(rows["sample"]), gate=name)
        x, y = _root(rows["manual"]), _root(rows["estimate"])
        traces.append(points(x, y, marker, name=plain(names[name]), **about))
    own = table[table["sample"] == selected]
    traces.append(rings(_root(own["manual"]), _root(own["estimate"])))
    return figure(
        traces, xaxis=_root_axis("Manual gate", table), yaxis=_root_axis("Estimate", table)
    )


def errors_figure(errors: pd.DataFrame, titles: Mapping[str, str], selected: str) -> Figure:
    """Each method's error, the least at the top."""
    sizes = errors["percentage_points"]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": sizes.tolist(),
        "y": [plain(titles[method]) for method in errors["method"]],
        "text": [f"{value:.2f}" for value in sizes],
        "textposition": "outside",
        "marker": {"color": GREY},
        "customdata": errors["mean_relative_error"].tolist(),
        "hovertemplate": "%{y}<br>%{x:.2f} points; relative error %{customdata:.0%}<extra></extra>",
        "meta": selects(method=each(errors["method"])),
    }
    own = {"x": sizes.where(errors["method"] == selected, 0).tolist(), "marker": {"color": ACCENT}}
    return figure(
        [bars, {**bars, **own, "textposition": "none", **SILENT, **HIGHLIGHT}],
        height=max(340, 24 * len(errors) + 60),
        barmode="overlay",
        showlegend=False,
        xaxis=axis("Mean error, in percentage points", range=[0, 1.15 * sizes.max() or 1]),
        yaxis=axis(autorange="reversed", showgrid=False),
    )


def groups_figure(
    rows: pd.DataFrame, names: Mapping[str, str], colour: str, selected: str
) -> Figure:
    """One population in every sample, by its ``group``; ``share`` is manual where there is one."""
    groups = sorted(set(rows["group"]))
    by_group = rows.groupby("group")["share"]
    across = (by_group.cumcount() + 0.5) / by_group.transform("size") - 0.5
    rows = rows.assign(x=pd.Index(groups).get_indexer(rows["group"]) + 0.6 * across)
    bar = {"color": INK, "width": 2}
    traces = [
        line([x - 0.35, x + 0.35], [100 * median] * 2, bar, name="Median", showlegend=x == 0)
        for x, median in enumerate(by_group.median()[groups])
    ]
    for gated, part in rows.groupby(rows["manual"].notna()):
        marker = {"size": 8, "color": colour, "symbol": "circle" if gated else "diamond-open"}
        about = _about(part, names, sample=each(part["sample"]))
        about |= {"name": "Manual gate" if gated else _ESTIMATE, "error_y": _bars(part, root=False)}
        traces.append(points(part["x"], 100 * part["share"], marker, **about))
    own = rows[rows["sample"] == selected]
    traces.append(rings(own["x"], 100 * own["share"]))
    ticks = [f"{plain(group)} ({size})" for group, size in by_group.size()[groups].items()]
    return figure(
        traces,
        height=340,
        showlegend=True,
        legend=LEGEND_ABOVE,
        xaxis=category_axis(ticks),
        yaxis=axis(plain(names[rows["population"].iloc[0]]), ticksuffix="%", rangemode="tozero"),
    )


def _root(shares: pd.Series) -> list[float]:
    return np.sqrt(shares.astype(float)).tolist()


def _root_axis(title: str, table: pd.DataFrame, *, sparse: bool = False) -> dict[str, Any]:
    """A square-root scale, which gives rare populations room and still has a place for 0."""
    largest = table[["estimate", "high", "manual"]].max().max()
    top = float(np.sqrt(largest)) if largest > 0 else 1.0
    gap, ticks = top / (5 if sparse else 9), [0.0]
    for share in _ROUND_SHARES:
        room = np.sqrt(ticks[-1]) - gap if ticks[-1] else 1.05 * top
        if gap <= np.sqrt(share) <= room:
            ticks.append(share)
    return axis(
        f"{title} (square-root scale)",
        range=[-0.03 * top, 1.05 * top],
        tickvals=np.sqrt(ticks).tolist(),
        ticktext=[f"{100 * tick:g}%" for tick in ticks],
    )


def _bars(rows: pd.DataFrame, *, root: bool) -> dict[str, Any]:
    shares = rows[["low", "estimate", "high"]].astype(float)
    low, middle, high = (np.sqrt(shares) if root else 100 * shares).to_numpy().T
    sides = {"array": (high - middle).tolist(), "arrayminus": (middle - low).tolist()}
    return {"type": "data", "symmetric": False, "color": INK, "thickness": 1.5, "width": 3, **sides}


def _interval(low: float, high: float) -> str:
    return "" if np.isnan(low) else f" ({percent(low)} to {percent(high)})"


def _about(rows: pd.DataFrame, names: Mapping[str, str], **view: object) -> dict[str, Any]:
    """What the points say when pointed at, and what a click selects."""
    texts = []
    for row in rows.itertuples():
        lines = [plain(f"{row.sample} · {names[row.population]}")]
        if pd.notna(row.estimate):
            lines.append(f"Estimate {percent(row.estimate)}{_interval(row.low, row.high)}")
        if pd.notna(row.manual):
            lines.append(f"Manual {percent(row.manual)}")
        texts.append("<br>".join(lines))
    return {"text": texts, "hoverinfo": "text", "meta": selects(**view)}
