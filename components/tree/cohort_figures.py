"""How the trees of a cohort compare with its manual gates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.tree import RECOVERED_F1
from ..page import Figure
from ..plots.theme import FLAG, GREY, axis, each, figure, plain, selects

_MOST_NUMBERED = 34


def best_f1_heatmap(table: pd.DataFrame, names: Mapping[str, str]) -> Figure:
    """Samples, from the best recovered, by populations. ``table`` has a ``token`` for each node."""
    scores = table.pivot(index="population", columns="sample", values="best_f1")
    scores = scores.loc[[name for name in names if name in scores.index]]
    scores = scores[scores.mean().sort_values(ascending=False, kind="stable").index]
    x = scores.columns.get_indexer(table["sample"]).tolist()
    y = scores.index.get_indexer(table["population"]).tolist()
    low = (table["best_f1"] < RECOVERED_F1).tolist()
    numbered = scores.shape[1] <= _MOST_NUMBERED
    heat = {
        "type": "heatmap",
        "z": scores.round(3).astype(object).where(scores.notna(), None).to_numpy().tolist(),
        "colorscale": [[0, "#ffffff"], [RECOVERED_F1, "#e3eefb"], [1, "#2560ab"]],
        "zmin": 0,
        "zmax": 1,
        "xgap": int(numbered),
        "ygap": 1,
        "hoverinfo": "skip",
        "colorbar": {"title": {"text": "F1"}, "thickness": 10},
    }
    # Rounding down keeps a value just under the limit from reading as the limit itself.
    texts = [f"{np.floor(100 * score + 1e-9) / 100:.2f}" for score in table["best_f1"]]
    cells = {
        "mode": "markers+text",
        "x": x,
        "y": y,
        "marker": {
            "symbol": "square-open" if numbered else "x-thin-open",
            "size": 24 if numbered else 6,
            "color": FLAG,
            "opacity": [float(under) for under in low],
        },
        "text": [
            f'<span style="fill:{_ink(score)};stroke:none">{text.removeprefix("0")}</span>'
            * numbered
            for score, text in zip(table["best_f1"], texts, strict=True)
        ],
        "textfont": {"size": 10},
        "hovertext": [
            f"{own}<br>Best F1 {t}" for own, t in zip(_names(table, names), texts, strict=True)
        ],
        "hoverinfo": "text",
        "meta": _selects(table, "token"),
    }
    means = [f"{plain(names[gate])} · {mean:.2f}" for gate, mean in scores.mean(axis=1).items()]
    step = -(-scores.shape[1] // 60)
    return figure(
        [heat, cells],
        height=30 * len(scores) + 90,
        showlegend=False,
        xaxis=_ticks([plain(name) for name in scores.columns], step),
        yaxis=_ticks(means, 1) | {"range": [len(scores) - 0.5, -0.5]},
    )


def _ink(score: float) -> str:
    return "#b3261e" if score < RECOVERED_F1 else "#ffffff" if score > 0.85 else "#14202e"


def _ticks(texts: list[str], step: int) -> dict[str, Any]:
    places = list(range(0, len(texts), step))
    ends = [-0.5, len(texts) - 0.5]
    return axis(tickvals=places, ticktext=texts[::step], showgrid=False, range=ends)


def against_diagonal(
    table: pd.DataFrame,
    x: tuple[str, str],
    y: tuple[str, str],
    *,
    names: Mapping[str, str],
    colours: Mapping[str, str],
    symbols: Mapping[str, str],
    size: str | None = None,
    node: str | None = None,
) -> Figure:
    """Two columns from 0 to 1, each with its title. ``node`` is the column that a click selects."""
    line = {"color": GREY, "width": 1, "dash": "dot"}
    hover = f"%{{hovertext}}<br>{x[1]}: %{{x:.2f}}<br>{y[1]}: %{{y:.2f}}<extra></extra>"
    diagonal = {"mode": "lines", "x": [0, 1], "y": [0, 1], "line": line}
    traces: list[dict[str, Any]] = [{**diagonal, "hoverinfo": "skip", "showlegend": False}]
    for gate, rows in table.dropna(subset=[x[0], y[0]]).groupby("population", sort=False):
        marker = {"color": colours[gate], "symbol": symbols[gate], "opacity": 0.8}
        traces.append(
            {
                "mode": "markers",
                "name": plain(names[gate]),
                "x": rows[x[0]].tolist(),
                "y": rows[y[0]].tolist(),
                "marker": {**marker, "size": (4 + 6 * rows[size]).tolist() if size else 8},
                "hovertext": _names(rows, names),
                "hovertemplate": hover,
                "meta": _selects(rows, node),
            }
        )
    ends = [-0.03, 1.03]
    return figure(traces, xaxis=axis(x[1], range=ends), yaxis=axis(y[1], range=ends))


def _names(table: pd.DataFrame, names: Mapping[str, str]) -> list[str]:
    pairs = zip(table["sample"], table["population"], strict=True)
    return [plain(f"{sample}: {names[gate]}") for sample, gate in pairs]


def _selects(table: pd.DataFrame, node: str | None) -> dict[str, Any]:
    return selects(
        sample=each(table["sample"].tolist()),
        gate=each(table["population"].tolist()),
        node=each(table[node].tolist()) if node else None,
        refine=None,
    )
