"""Any two gates or groups, marker by marker. Review shows the same histograms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...core.cohort import ALL_EVENTS, Cohort, Space
from ...core.errors import CannotAnswer
from ...core.notes import listing
from ...core.shifts import EDGES, Contrast, FoundShift, Side, compare, covariates, found_shifts
from ..page import Chart, Children, View
from ..plots.histograms import Histograms, histograms_data, histograms_figure
from ..plots.theme import ACCENT, INK, showing
from ..widgets import grid, muted, row, select

KEYS = ("first", "first_gate", "second", "second_gate", "shift", "sample", "other", "gate")
_REST, _EVERYTHING = "rest", "*"
_MOST_HISTOGRAMS = 6


def contrast_chart(
    contrast: Contrast,
    table: pd.DataFrame,
    space: Space,
    names: tuple[str, str],
    *,
    colour: str = ACCENT,
    columns: int = 4,
) -> Chart:
    """Both sides' histograms on each marker of ``table``, which has rows of `contrast_data`."""
    plots = []
    for marker, share in zip(table["marker"], table["share"], strict=True):
        row = space.markers.index(marker)
        curves = [(names[0], contrast.first[row]), (names[1], contrast.second[row])]
        plots.append(Histograms(marker, f"{share:.0%} of the difference", curves))
    looks: list[dict[str, Any]] = [
        {"line": {"color": colour, "width": 2}, "fill": "tozeroy", "fillcolor": f"{colour}44"},
        {"line": {"color": INK, "width": 2, "dash": "dot"}},
    ]
    return Chart(
        histograms_figure(plots, space, EDGES, looks, columns),
        lambda: histograms_data(plots, space, EDGES).drop(columns="remark").merge(table),
    )


def contrast_data(
    contrast: Contrast, markers: Sequence[str], *, tested: bool = False
) -> pd.DataFrame:
    """The markers in order of their share; with p-values if the sides may be ``tested``."""
    table = pd.DataFrame({"marker": markers, "share": contrast.shares, "moved": contrast.moves})
    if tested:
        table["p_value"] = contrast.p_values
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


@dataclass(frozen=True)
class _Choice:
    """One side as the controls show it: a key of `_groups`, and a gate."""

    group: str
    gate: str


def _shifts(cohort: Cohort) -> list[FoundShift]:
    try:
        return found_shifts(cohort)
    except CannotAnswer:
        return []


def _groups(cohort: Cohort) -> dict[str, tuple[str, tuple[str, ...]]]:
    """The label and samples of each found shift, each shared value of a column, and each sample."""
    groups = {}
    for number, shift in enumerate(_shifts(cohort), start=1):
        groups[f"shift:{number}"] = f"Group {number}", tuple(shift["samples"])
    for column, values in covariates(cohort).items():
        for value, names in pd.Series(cohort.samples).groupby(values):
            if value and len(names) > 1:
                groups[f"sheet:{column}:{value}"] = f"{column}: {value}", tuple(names)
    return groups | {f"sample:{name}": (name, (name,)) for name in cohort.samples}


def _choices(cohort: Cohort, view: View) -> tuple[_Choice, _Choice]:
    """By default a pair selected in a heatmap, or else the open shift against the rest."""
    groups, shifts = list(_groups(cohort)), _shifts(cohort)
    sample, other = (f"sample:{view.get(key)}" for key in ("sample", "other"))
    counts = cohort.gating.counts(next(iter(cohort.gated), cohort.samples[0]))
    largest = max(cohort.populations, key=lambda name: counts.get(name, 0), default=_EVERYTHING)
    gate = view.choice("gate", cohort.gates, largest)
    first, second = sample if sample in groups else groups[0], _REST
    if sample in groups and other in groups and sample != other and "shift" not in view:
        second = other
    elif shifts:
        number = int(view.number("shift", 1, 1, len(shifts)))
        first, moved = f"shift:{number}", shifts[number - 1]["markers"][0]["populations"]
        gate = moved[0] if moved[0] in cohort.gates else _EVERYTHING
    gates = [_EVERYTHING, *cohort.gates]
    gate = view.choice("first_gate", gates, gate)
    first_side = _Choice(view.choice("first", groups, first), gate)
    second = view.choice("second", [_REST, *groups], second)
    return first_side, _Choice(second, view.choice("second_gate", gates, gate))


def compare_controls(cohort: Cohort, view: View) -> Children:
    groups = {key: label for key, (label, _) in _groups(cohort).items()}
    gates = {_EVERYTHING: ALL_EVENTS.capitalize(), **cohort.index.short}
    first, second = _choices(cohort, view)
    return row(
        select("first", "Compare", groups, first.group, width=230),
        select("first_gate", "Its gate", gates, first.gate),
        select("second", "With", {_REST: "All other samples", **groups}, second.group, width=230),
        select("second_gate", "Their gate", gates, second.gate),
    )


def compared(cohort: Cohort, view: View) -> tuple[Contrast, tuple[str, str], bool]:
    """The contrast, the sides' names, and whether permuting samples between them is a fair test."""
    groups, choices = _groups(cohort), _choices(cohort, view)
    chosen = groups[choices[0].group][1]
    groups[_REST] = "All other samples", tuple(s for s in cohort.samples if s not in chosen)
    if not groups[choices[1].group][1]:
        raise CannotAnswer(
            "There is no other sample. Choose the same one, and another of its gates."
        )
    asked = (Side(groups[c.group][1], None if c.gate == _EVERYTHING else c.gate) for c in choices)
    contrast, sides = compare(cohort, *asked)
    names = []
    for choice, side in zip(choices, sides, strict=True):
        label, samples = groups[choice.group]
        gate = cohort.index.short[side.gate] if side.gate else ALL_EVENTS
        used = f"{len(side.samples)} samples" if len(side.samples) > 2 else listing(side.samples)
        if len(samples) == 1 and side.gate:
            used = f"{cohort.gating.counts(samples[0])[side.gate]:,} events"
        names.append(f"{label}, {gate}" + (f" ({used})" if used != label else ""))
    tested = (
        not any(choice.group.startswith("shift:") for choice in choices)
        and min(len(side.samples) for side in sides) > 1
        and set(sides[0].samples).isdisjoint(sides[1].samples)
    )
    return contrast, (names[0], names[1]), tested


def shares_table(cohort: Cohort, view: View) -> Children:
    contrast, _, tested = compared(cohort, view)
    table = contrast_data(contrast, cohort.markers, tested=tested)
    titles = {"marker": "Marker", "share": "Share", "moved": "Moved", "p_value": "p"}
    words = "Moved is the first side's mean less the second's, as a share of the marker's range."
    if tested:
        words += " p comes from permuting the samples, and allows for the number of markers."
    formats = {"Share": ".0%", "Moved": ".0%", "p": ".3f"}
    return [grid(table.rename(columns=titles), formats=formats, most_rows=10), muted(words)]


def histograms_chart(cohort: Cohort, view: View) -> Chart:
    contrast, names, tested = compared(cohort, view)
    table = contrast_data(contrast, cohort.markers, tested=tested)
    shown = table[:_MOST_HISTOGRAMS]
    chart = contrast_chart(contrast, shown, cohort.pipeline.space, names, columns=3)
    figure = showing(chart.figure, "histograms", names[0], "against", names[1])
    return Chart(figure, chart.data, "Within a group, every sample weighs the same.")
