"""Over time: the Levey-Jennings chart of a control that is run again and again."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ...core.cohort import Cohort
from ...core.counts import measures
from ...core.errors import CannotAnswer
from ...core.shifts import (
    ALL,
    IN_CONTROL,
    NO_LIMITS,
    REJECTED,
    RULES,
    WARNED,
    Series,
    control_runs,
    date_columns,
    over_time_table,
    repeated_controls,
    run_groups,
)
from ..page import Action, Block, Chart, Children, Figure, Outcome, Page, Plot, Press, View
from ..plots.theme import (
    ACCENT,
    FLAG,
    GREY,
    INK,
    LEGEND_ABOVE,
    PALETTE,
    axis,
    each,
    figure,
    line,
    plain,
    points,
    selects,
    showing,
)
from ..widgets import button, csv_download, grid, muted, optional_picker, picker, row, select
from ..wording import on_screen

_KEYS = ("control", "measure", "date", "baseline")
_SHARES = {"percent_of_parent": "% of parent", "percent_of_total": "% of total"}
_LOOKS = {
    IN_CONTROL: (ACCENT, "circle"),
    NO_LIMITS: (GREY, "circle"),
    WARNED: (PALETTE[1], "diamond"),
    REJECTED: (FLAG, "x"),
}
_LIMITS = {0: (INK, "solid"), 1: (GREY, "dot"), 2: (PALETTE[1], "dash"), 3: (FLAG, "dash")}
_MOST_OFFERED = 200


def _groups(cohort: Cohort) -> dict[str, str]:
    groups = run_groups(cohort)
    others = sorted((g for g in groups if len(groups[g]) > 2), key=lambda g: -len(groups[g]))
    names = dict.fromkeys([*repeated_controls(cohort), *others[:_MOST_OFFERED]])
    return {name: f"{name} ({len(groups[name])} runs)" for name in names} | {ALL: "All samples"}


def _control(cohort: Cohort, view: View) -> str:
    return view.choice("control", list(_groups(cohort)), next(iter(repeated_controls(cohort)), ""))


def _measures(runs: Cohort) -> dict[str, str]:
    shares = list(_SHARES)[not any(runs.index.parents.values()) :] if runs.gated else []
    medians = (name for name in measures(runs) if name not in (*_SHARES, "count"))
    return {name: _SHARES.get(name, name[0].upper() + name[1:]) for name in (*shares, *medians)}


def _series(cohort: Cohort, view: View) -> Series:
    if not (control := _control(cohort, view)):
        return Series()
    runs = control_runs(cohort, control)
    return Series(
        control,
        measure=view.choice("measure", list(_measures(runs))),
        date=view.choice("date", list(date_columns(runs))),
        baseline=view.get("baseline", ""),
    )


def _table(cohort: Cohort, view: View) -> pd.DataFrame:
    return over_time_table(cohort, _series(cohort, view))


def _controls(cohort: Cohort, view: View) -> Children:
    control = _control(cohort, view)
    chosen = select("control", "Control", _groups(cohort), control, placeholder="Choose its runs")
    if not control:
        return chosen
    runs, days = control_runs(cohort, control), list[str]()
    with suppress(CannotAnswer):
        days = sorted(
            set(over_time_table(cohort, replace(_series(cohort, view), baseline=""))["date"])
        )
    gates, dates = runs.index.short, list(date_columns(runs))
    return row(
        chosen,
        picker(view, "measure", "Show", _measures(runs)),
        optional_picker(view, "gate", "Gate", gates, "The least steady"),
        picker(view, "date", "Date", dates, 140) if len(dates) > 1 else None,
        optional_picker(view, "baseline", "Baseline until", days, "Automatic", 130),
        button("Download the table", "export"),
    )


def _charts(table: pd.DataFrame) -> list[pd.DataFrame]:
    """The rows of each chart; first those whose last run, and then most runs, are rejected."""
    charts = [own for _, own in table.groupby(["population", "measure"], sort=False)]
    rejected = [(own["status"] == REJECTED).to_numpy() for own in charts]
    order = sorted(range(len(charts)), key=lambda at: (-int(rejected[at][-1]), -rejected[at].sum()))
    return [charts[at] for at in order]


def levey_jennings(rows: pd.DataFrame, title: str) -> Figure:
    """One chart's rows of `over_time_table`, with the mean and 1, 2 and 3 SD on either side."""
    mean, sd = rows[["mean", "sd"]].iloc[0]
    traces = [line(rows["date"], rows["value"], {"color": GREY, "width": 1})]
    for status, own in rows.groupby("status"):
        colour, symbol = _LOOKS[str(status)]
        texts = [
            f"{plain(run.sample)}, {run.date}: {run.value:,.4g}"
            + "".join(f"<br>{rule}: {RULES[rule]}" for rule in run.rules.split())
            for run in own.itertuples()
        ]
        look = {"color": colour, "symbol": symbol, "size": 9}
        about = {"text": texts, "hoverinfo": "text", "meta": selects(sample=each(own["sample"]))}
        traces.append(
            points(own["date"], own["value"], look, name=str(status).capitalize(), **about)
        )
    shapes, labels = [], []
    for step in range(-3, 4) if not np.isnan(sd) else ():
        (colour, dash), y = _LIMITS[abs(step)], mean + step * sd
        across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y}
        shapes.append(
            {**across, "layer": "below", "line": {"color": colour, "dash": dash, "width": 1}}
        )
        place = {"xref": "paper", "x": 1, "xanchor": "left", "y": y, "showarrow": False}
        if abs(step) != 1 and (step % 3 == 0 or rows["z"].abs().max() < 9):
            labels.append(
                {**place, "text": f"{step:+} SD" if step else "Mean", "font": {"size": 10}}
            )
    if len(days := rows["date"][rows["baseline"]]):
        band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
        look = {"fillcolor": f"{ACCENT}14", "line": {"width": 0}}
        name = {"label": {"text": "Baseline", "textposition": "top left", "font": {"size": 11}}}
        shapes.append({**band, **look, **name, "x0": days.min(), "x1": days.max()})
    return figure(
        traces,
        height=400,
        shapes=shapes,
        annotations=labels,
        showlegend=True,
        legend=LEGEND_ABOVE,
        margin={"l": 10, "r": 50, "t": 10, "b": 10},
        xaxis=axis(type="date", showgrid=False),
        yaxis=axis(plain(title), showgrid=False),
    )


def _name(cohort: Cohort, view: View, rows: pd.DataFrame) -> str:
    gate, what = rows[["population", "measure"]].iloc[0]
    return f"{control_runs(cohort, _control(cohort, view)).index.short.get(gate, gate)}, {what}"


def _chart(cohort: Cohort, view: View) -> Chart:
    table = _table(cohort, view)
    charts = _charts(table)
    rows = next((own for own in charts if own["population"].iloc[0] == view.get("gate")), charts[0])
    name = _name(cohort, view, rows)
    caption = " ".join(map(on_screen, table.attrs["notes"]))
    return Chart(showing(levey_jennings(rows, name), name, "over time"), lambda: rows, caption)


def _overview(cohort: Cohort, view: View) -> Children:
    charts, lines = _charts(_table(cohort, view)), []
    for rows in charts:
        last, rejected = rows.iloc[-1], rows["sample"][rows["status"] == REJECTED]
        verdict = last["status"].capitalize() + f" ({last['rules']})" * bool(last["rules"])
        cv = 100 * last["sd"] / last["mean"] if last["mean"] > 0 else np.nan
        numbers = last["value"], last["mean"], cv, len(rejected)
        lines.append((_name(cohort, view, rows), f"{last['sample']}: {verdict}", *numbers))
    titles = ["Gate", "Last run", "Its value", "Mean", "CV, %", "Rejected runs"]
    views = [{"gate": rows["population"].iloc[0]} for rows in charts]
    rules = "; ".join(f"{rule}: {words}" for rule, words in RULES.items())
    return [
        grid(pd.DataFrame(lines, columns=titles), formats={"CV, %": ".1f"}, views=views),
        muted(f"{rules}. The first is a warning, and the others reject the run."),
    ]


def _export(cohort: Cohort, press: Press) -> Outcome:
    return Outcome(download=csv_download(cohort, "over time", _table(cohort, press.view)))


PAGE = Page(
    name="over-time",
    title="Over time",
    question="Does the control give what it always gave?",
    reading="Each point is one run of the control. The lines come from the shaded baseline alone.",
    mathematics=(
        "The limits are the mean and the SD of the baseline's runs, without its outliers by "
        "Rosner's test. A rule counts at the run that completes it."
    ),
    tiles=(
        Block("controls", _controls, needs=(_table,), uses=_KEYS[:3], reads=("gate", "baseline")),
        Plot("chart", _chart, "Levey-Jennings chart", needs=(_table,), uses=(*_KEYS, "gate")),
        Block("overview", _overview, "Every gate", needs=(_table,), uses=_KEYS),
    ),
    actions={"export": Action(_export)},
)
