"""The Tree page's figures of the whole cohort."""

from functools import partial

import pandas as pd

from ...core.cohort import Cohort
from ...core.embedding import current_sigma
from ...core.sampling.names import steady_choice
from ...core.tree import RECOVERED_F1, best_nodes_table, recovery_table, sample_tree, scored_samples
from ..page import Chart, Children, View
from ..plots.theme import gate_colours, gate_symbols
from ..widgets import link, muted
from .cohort_figures import against_diagonal, best_f1_heatmap
from .view import ESTIMATES, LABELS, TreeView, token

_FIRST_SAMPLES = 40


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
    figure = _scatter(cohort)(table, *axes, size="chosen_precision")
    return Chart(figure, table.copy, muted([text, *note]))


def estimated_tile(cohort: Cohort, view: View) -> Chart:
    table, _, estimates, note = recovery(cohort, view)
    axes = ("observed", "Share in the manual gate"), ("estimate", "Estimated share")
    error = 100 * (table["estimate"] - table["observed"]).abs().mean()
    text = (
        f"{_described(cohort, ESTIMATES, estimates)}: each population's share of its best node is "
        f"off by {error:.1f} points on average. "
    )
    figure = _scatter(cohort)(_with_tokens(cohort, table), *axes, node="token")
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


def _scatter(cohort: Cohort) -> partial[dict[str, object]]:
    colours, symbols = gate_colours(cohort), gate_symbols(cohort)
    return partial(against_diagonal, names=cohort.index.short, colours=colours, symbols=symbols)
