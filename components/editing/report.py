"""The report on the gates that were edited, each with its before and after."""

from collections import Counter
from collections.abc import Iterator

from ...core.cohort import Cohort
from ...core.editing import GateChange, gate_changes, plots_of
from ...core.notes import counted
from ..plots.density import event_plots
from ..plots.gate_plots import outlined_plot
from ..report_parts import Group, Part, Picture, Table, Text, finding

MOST_WITH_PLOTS = 40


def edits(cohort: Cohort) -> Iterator[Part]:
    if not (changes := gate_changes(cohort)):
        yield Text("Every gate is as it was imported.")
        return
    tally = Counter(kind for change in changes for kind in change.changes)
    samples = counted(len({change.sample for change in changes}), "sample")
    kinds = ", ".join(f"{count} {kind}" for kind, count in tally.items())
    yield finding(f"{counted(len(changes), 'gate')} changed in {samples}: {kinds}.")
    titles = ["Sample", "Gate", "Change", "Events before", "Events after", "Date (UTC)"]
    rows = [
        (
            one.sample,
            one.name,
            _what(one),
            _count(one.count_before),
            _count(one.count_after),
            one.time[:10],
        )
        for one in changes
    ]
    yield Table(titles, rows, titles[3:5])
    moved = [one for one in changes if one.before and one.after and one.changes != ("renamed",)]
    if len(moved) > MOST_WITH_PLOTS:
        yield Text(f"Plots follow for the first {MOST_WITH_PLOTS} gates that were moved.")
    for change in moved[:MOST_WITH_PLOTS]:
        counts = {"Before": change.count_before, "After": change.count_after}
        plots = [
            outlined_plot(plot, f"{when}: {_count(counts[when])} events")
            for when, plot in plots_of(cohort, change).items()
        ]
        if plots:
            figure = event_plots(plots, columns=2, row_height=230, width=680)
            yield Group(f"{change.name} in {change.sample}", [Picture(figure)], whole=True)


def _what(change: GateChange) -> str:
    old = change.before.path[-1] if change.before else ""
    words = {"renamed": f"renamed from {old}", "automatic": "set automatically"}
    text = " and ".join(words.get(kind, kind) for kind in change.changes)
    return text[0].upper() + text[1:]


def _count(events: int | None) -> str:
    return "–" if events is None else f"{events:,}"
