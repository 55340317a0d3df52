"""Rare cells: is a population there at all, and is there one that nobody has gated?"""

import numpy as np
import pandas as pd

from ...core.cohort import Cohort
from ...core.errors import CannotAnswer
from ...core.presence import presence_table, unexplained_table
from ..page import Action, Block, Chart, Children, Outcome, Page, Plot, Press, View, result
from ..plots.theme import gate_colours
from ..widgets import button, csv_download, gate_picker, grid, muted, row
from .figures import presence_figure

_TITLES = {
    "sample": "Sample",
    "call": "Call",
    "events": "Events like it",
    "background": "Background",
    "limit": "Limit of detection",
    "quantification_limit": "Limit of quantification",
    "gate_count": "In its own gate",
    "reason": "Why",
}


def _population(cohort: Cohort, view: View) -> str:
    """By default the rarest."""
    sizes = dict.fromkeys(cohort.populations, 0)
    for sample in cohort.references:
        counts = cohort.gating.counts(sample)
        sizes = {gate: size + counts.get(gate, 0) for gate, size in sizes.items()}
    return view.choice("gate", sorted(sizes, key=sizes.__getitem__))


def _rows(cohort: Cohort, view: View) -> pd.DataFrame:
    table = presence_table(cohort)
    return table[table["population"] == _population(cohort, view)]


def _controls(cohort: Cohort, view: View) -> Children:
    picker = gate_picker(cohort, cohort.populations, _population(cohort, view))
    return row(picker, button("Download all calls", "download")) if cohort.populations else None


def _chart(cohort: Cohort, view: View) -> Chart:
    rows = _rows(cohort, view)
    if (tested := rows.dropna(subset="events")).empty:
        raise CannotAnswer(f"This population cannot be tested. {rows['reason'].iloc[0]}")
    figure = presence_figure(tested, gate_colours(cohort)[_population(cohort, view)])
    return Chart(figure, lambda: rows, "Click a sample to see these events in its tree.")


def _calls(cohort: Cohort, view: View) -> Children:
    rows = _rows(cohort, view)
    views = [{"page": "tree", "sample": r.sample, "gate": r.population} for r in rows.itertuples()]
    rows = rows.assign(
        limit=[*map(_limit, rows["limit"], rows["limit_percent"])],
        quantification_limit=[
            *map(_limit, rows["quantification_limit"], rows["quantification_percent"])
        ],
    )
    shown = rows[list(_TITLES)].rename(columns=_TITLES)
    return grid(shown, formats={"Background": ",.0f"}, views=views)


def _limit(events: float, percent: float) -> str:
    """A limit in events, and as a share of the sample."""
    share = np.format_float_positional(percent, 2, fractional=False, trim="-")
    return "" if pd.isna(events) else f"{events:,.0f} ({share}%)"


def _unexplained(cohort: Cohort, view: View) -> Children:
    table = unexplained_table(cohort)
    if table.empty:
        return muted("None: every cluster is like some events of the other, gated samples.")
    views = [
        {"page": "samples", "sample": sample, **dict(zip("xy", markers.split(";"), strict=False))}
        for sample, markers in zip(table["sample"], table["markers"], strict=True)
    ]
    shown = {
        "Sample": table["sample"],
        "Events": table["events"],
        "% of events": table["percent"],
        "Nearest population": [cohort.index.short.get(name, name) for name in table["nearest"]],
        "It has": table["difference"],
    }
    return [
        grid(pd.DataFrame(shown), formats={"Events": ",.0f", "% of events": ".2~r"}, views=views),
        muted("A new population, or debris, doublets or a clog. Click one to see its markers."),
    ]


def _download(cohort: Cohort, press: Press) -> Outcome:
    return Outcome(download=csv_download(cohort, "presence", presence_table(cohort)))


_CALLS = (result(presence_table),)
PAGE = Page(
    name="presence",
    title="Rare cells",
    question="Is this population there at all, and how few cells could I have seen?",
    reading=(
        "A population is present when 20 events or more look like it, and more than the background "
        "can give. Its size takes 50 or more. Each sample is judged by the other samples' gates."
    ),
    mathematics=(
        "A gated sample without one gate's events is a blank for that population. The blanks' "
        "false calls, scaled by this sample's size and by the events around the population, give "
        "the background. It is detected from the size that passes the background 19 times in 20, "
        "and quantified from the size that varies by 20%; never from under 20 and 50 events."
    ),
    tiles=(
        Block(name="controls", render=_controls, reads=("gate",)),
        Plot(
            name="events",
            title="Events against background",
            render=_chart,
            needs=_CALLS,
            uses=("gate",),
            prefetch=False,
        ),
        Block(
            name="calls", title="Calls", render=_calls, needs=_CALLS, uses=("gate",), prefetch=False
        ),
        Block(
            name="unexplained",
            title="Clusters that no gated sample explains",
            render=_unexplained,
            needs=(result(unexplained_table),),
            prefetch=False,
        ),
    ),
    actions={"download": Action(_download)},
)
