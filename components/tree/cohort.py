"""How the trees of the whole cohort compare with its manual gates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.cohort import Cohort
from ...core.embedding import current_sigma
from ...core.sampling.priority import steady_choice
from ...core.tree import RECOVERED_F1, best_nodes_table, recovery_table, sample_tree, scored_samples
from ..page import Chart, Children, Figure, View
from ..plots.theme import (
    FLAG,
    GREY,
    axis,
    category_axis,
    each,
    figure,
    gate_colours,
    gate_symbols,
    line,
    plain,
    points,
    selects,
)
from ..widgets import link, muted
from .view import ESTIMATES, LABELS, TreeView, token

_MOST_NUMBERED = 34
_FIRST_SAMPLES = 40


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
        xaxis=category_axis([plain(name) for name in scores.columns], step),
        yaxis=category_axis(means) | {"range": [len(scores) - 0.5, -0.5]},
    )


def _ink(score: float) -> str:
    return "#b3261e" if score < RECOVERED_F1 else "#ffffff" if score > 0.85 else "#14202e"


def against_diagonal(
    cohort: Cohort,
    table: pd.DataFrame,
    x: tuple[str, str],
    y: tuple[str, str],
    *,
    size: str = "",
    node: str | None = None,
) -> Figure:
    """Two columns from 0 to 1, each with its title. ``node`` is the column that a click selects."""
    names, colours, symbols = cohort.index.short, gate_colours(cohort), gate_symbols(cohort)
    hover = f"%{{hovertext}}<br>{x[1]}: %{{x:.2f}}<br>{y[1]}: %{{y:.2f}}<extra></extra>"
    traces = [line([0, 1], [0, 1], {"color": GREY, "width": 1, "dash": "dot"})]
    for gate, rows in table.dropna(subset=[x[0], y[0]]).groupby("population", sort=False):
        sizes = (4 + 6 * rows[size]).tolist() if size else 8
        marker = {"color": colours[gate], "symbol": symbols[gate], "opacity": 0.8, "size": sizes}
        dots = points(
            rows[x[0]], rows[y[0]], marker, meta=_selects(rows, node), hovertemplate=hover
        )
        traces.append(dots | {"name": plain(names[gate]), "hovertext": _names(rows, names)})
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


def best_f1_tile(cohort: Cohort, view: View) -> Chart:
    table, note = best_nodes(cohort, view)
    low = int((table["best_f1"] < RECOVERED_F1).sum())
    text = (
        f"{low} of {len(table)} gates are under {RECOVERED_F1}, in red: no one node recovers them. "
    )
    text = text if low else f"Every gate has a node with an F1 of {RECOVERED_F1} or more. "
    text += "Each population's mean follows its name. "
    figure = best_f1_heatmap(_with_tokens(cohort, table), cohort.index.short)
    return Chart(figure, table.copy, muted([text, *note]))


def chosen_tile(cohort: Cohort, view: View) -> Chart:
    table, labels, _, note = recovery(cohort, view)
    axes = ("best_f1", "F1 of the best single node"), ("chosen_f1", "F1 of the chosen nodes")
    text = (
        f"{_described(cohort, LABELS, labels)}: mean F1 {table['chosen_f1'].mean():.2f}, against "
        f"{table['best_f1'].mean():.2f}. Larger points have a higher precision. "
    )
    figure = against_diagonal(cohort, table, *axes, size="chosen_precision")
    return Chart(figure, table.copy, muted([text, *note]))


def estimated_tile(cohort: Cohort, view: View) -> Chart:
    table, _, estimates, note = recovery(cohort, view)
    axes = ("observed", "Share in the manual gate"), ("estimate", "Estimated share")
    error = 100 * (table["estimate"] - table["observed"]).abs().mean()
    text = (
        f"{_described(cohort, ESTIMATES, estimates)}: each population's share of its best node is "
        f"off by {error:.1f} points on average. "
    )
    figure = against_diagonal(cohort, _with_tokens(cohort, table), *axes, node="token")
    return Chart(figure, table.copy, muted([text, *note]))


def _samples(cohort: Cohort, view: View) -> tuple[list[str], list[Children]]:
    """The samples to compare, and a note if they are not all."""
    samples = scored_samples(cohort)
    if len(samples) <= _FIRST_SAMPLES or view.get("every"):
        return samples, []
    note = f"These are {_FIRST_SAMPLES} of {len(samples)} gated samples. "
    return steady_choice(samples, _FIRST_SAMPLES), [note, link("Build all their trees", every="1")]


def best_nodes(cohort: Cohort, view: View) -> tuple[pd.DataFrame, list[Children]]:
    samples, note = _samples(cohort, view)
    return best_nodes_table(cohort, samples), note


def recovery(cohort: Cohort, view: View) -> tuple[pd.DataFrame, str, str, list[Children]]:
    samples, note = _samples(cohort, view)
    gated = TreeView(cohort, View({**view, "sample": samples[0]}))
    labels, estimates = gated.labels_key, gated.estimates_key
    rule, whose, method, reference = f"{labels}.{estimates}".split(".")
    table = recovery_table(cohort, samples, labels=(rule, whose), estimates=(method, reference))
    return table, labels, estimates, note


def _described(cohort: Cohort, titles: dict[str, str], key: str) -> str:
    return titles[key] + ("" if key.startswith("auto") else f", at σ = {current_sigma(cohort):g}")


def _with_tokens(cohort: Cohort, table: pd.DataFrame) -> pd.DataFrame:
    pairs = zip(table["sample"], table["best_node"], strict=True)
    return table.assign(token=[token(sample_tree(cohort, s), [node]) for s, node in pairs])
