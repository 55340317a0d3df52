"""Each gate's count, share or median in every sample, on the Overview and in the report."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from dash import html

from ...core.cohort import Cohort, no_gates
from ...core.compare import summary_table
from ...core.counts import (
    LESS,
    PERCENTILE,
    Background,
    column_titles,
    further_measures,
    gates_table,
    is_subtractable,
    measure_notes,
    measure_table,
    measures,
    stored_counts_table,
    unsteady,
    unsteady_note,
    wide_table,
    with_backgrounds,
)
from ...core.cytometry.label_layout import LETTER_PIXELS
from ...core.embedding import require_gates
from ...core.formats.spreadsheet import table_file
from ...core.notes import Note
from ..page import Block, Chart, Children, Download, Figure, Outcome, Plot, Press, View, result
from ..plots.theme import (
    axis,
    category_axis,
    each,
    figure,
    gate_colours,
    group_look,
    plain,
    points,
    rings,
    selects,
    showing,
)
from ..readiness import if_ready
from ..report_parts import Group, Notes, Part, Picture, Table, Text, percent, wide_tables
from ..widgets import button, download_name, grid, muted, optional_picker, picker, row, select
from ..wording import on_screen
from .background import background_pickers, chosen_background

_WIDTH_PIXELS = 1100
_MOST_SLANTED = 30  # More names than this would touch each other at a slant.
_SHARES = {"percent_of_parent": "% of parent", "percent_of_total": "% of total", "count": "Events"}
_LAYOUTS = {
    "shown": "This table, with the sample sheet",
    "wide": "All counts and medians, a row a sample",
    "long": "All counts and medians, a row a gate",
    "summary": "The summary by group",
}
_SUMMARY = {
    **{"population": "Gate", "group": "Group", "n": "n", "mean": "Mean", "sd": "SD"},
    **{"median": "Median", "lower_quartile": "Lower quartile", "upper_quartile": "Upper quartile"},
}
_MEASURE = ("measure", "percentile", "background", "match")
_EMPTY = "An empty cell means that the sample lacks the gate, its parent or the marker."


def counts(cohort: Cohort) -> Iterator[Part]:
    cohort = cohort.of_all_panels()
    require_gates(cohort)
    short, nested = cohort.index.short, any(cohort.index.parents.values())
    shares = measure_table(cohort, "percent_of_parent" if nested else "percent_of_total")
    events, titles = measure_table(cohort, "count"), column_titles(cohort, shares)
    figure = strip_figure(
        shares, titles, gate_colours(cohort), title="%", log=False, groups=None, selected=""
    )
    yield Picture(figure, "Each dot is one sample's gate.")
    automatic = {name: cohort.gating.automatic(name) for name in shares.index}
    star = " A star marks an automatic gate." * any(automatic.values())
    yield Text(f"Events, and their share. A dash is a missing gate or parent.{star}")
    if len(percents := unsteady(cohort)):
        yield Notes([Note("warning", unsteady_note(percents))])

    def cell(sample: str, gate: str, share: float) -> str | None:
        count, mark = events.at[sample, (gate, "count")], "*" * (gate in automatic[sample])
        confidence = cohort.gating.confidences(sample).get(gate)
        sure = "" if confidence is None else f"; {confidence:.0%} sure"
        return None if pd.isna(count) else f"{count:,}{mark} ({percent(share / 100)}{sure})"

    cells = {
        title: [cell(sample, gate, share) for sample, share in own.items()]
        for title, ((gate, _), own) in zip(titles, shares.items(), strict=True)
    }
    marks = {name: f"{name} ({share:.0f}% unsteady)" for name, share in percents.items()}
    yield from wide_tables(pd.DataFrame(cells, shares.index).rename(index=marks), {})
    if len(far := stored_counts_table(cohort).query("far")):
        titles = ["Sample", "Gate", "Here", "In the workspace"]
        rows = [
            (row.sample, short[row.population], f"{row.count:,}", f"{row.stored_count:,}")
            for row in far.itertuples()
        ]
        title = "Counts that differ from the workspace's by over 2%"
        yield Group(title, [Table(titles, rows, titles[2:])])


def strip_figure(
    table: pd.DataFrame,
    names: Sequence[str],
    colours: Mapping[str, str],
    *,
    title: str,
    log: bool,
    groups: pd.Series | None,
    selected: str,
) -> Figure:
    """One dot a sample above each column of a `measure_table`; ``groups`` colours them."""
    values = table.to_numpy(float, na_value=np.nan)
    samples, places = np.nonzero(~np.isnan(values))
    long = pd.DataFrame(
        {
            "sample": table.index[samples],
            "gate": table.columns.get_level_values(0)[places],
            "name": np.array(names, object)[places],
            "value": values[samples, places],
        }
    )
    spread = samples * 0.618 % 1  # even, and the same for a sample above every gate
    long["group"] = (
        long["gate"] if groups is None else long["sample"].map(groups).replace("", "not given")
    )
    order = list(dict.fromkeys(long["group"])) if groups is None else sorted(set(long["group"]))
    if groups is not None:
        spread = (pd.Index(order).get_indexer(long["group"]) + 0.2 + 0.6 * spread) / len(order)
    long["x"] = places + 0.7 * (spread - 0.5)
    traces = []
    for place, group in enumerate(order):
        rows = long[long["group"] == group]
        look = {"color": colours[group]} if groups is None else group_look(place)
        marker = {"size": 7 if len(table) < 80 else 4, "opacity": 0.8, **look}
        about = {
            "text": list(map(plain, rows["sample"] + " · " + rows["name"])),
            "hovertemplate": "%{text}<br>%{y:,.4~r}<extra></extra>",
            "meta": selects(sample=each(rows["sample"]), gate=each(rows["gate"]), page="samples"),
        }
        traces.append(points(rows["x"].round(3), rows["value"], marker, name=plain(group), **about))
    own = long[long["sample"] == selected]
    traces.append(rings(own["x"], own["value"]))
    scale = {"type": "log", "dtick": 1, "tickformat": ",~r"} if log else {"type": "linear"}
    longest = LETTER_PIXELS * max(map(len, names), default=0)
    upright = longest * table.shape[1] > _WIDTH_PIXELS and table.shape[1] > _MOST_SLANTED
    slant = {"ticklabeloverflow": "allow", "autotickangles": [-90] if upright else [0, -35]}
    return figure(
        traces,
        height=270 + int(longest * (0.9 if upright else 0.5)),
        showlegend=groups is not None,
        xaxis=category_axis(list(map(plain, names))) | slant,
        yaxis=axis(plain(title), **scale),
    )


def _measures(cohort: Cohort, view: View) -> dict[str, str]:
    """The first is the default: a share of the parent, where the gates have parents."""
    names = [*_SHARES, *(name for name in measures(cohort) if name not in _SHARES)]
    if not any(cohort.of_all_panels().index.parents.values()):
        names.remove("percent_of_parent")
    names = names if cohort.gated else [name for name in names if name not in _SHARES]
    names += further_measures(cohort, _percentile(view))
    names = list(filter(is_subtractable, names)) if chosen_background(cohort, view) else names
    # A percentile stays chosen while its number is changed.
    keys = (re.sub(rf"{PERCENTILE} [\d.]+", PERCENTILE, name, count=1) for name in names)
    return dict(zip(keys, names, strict=True))


def _percentile(view: View) -> float:
    return round(view.number("percentile", 95, 0, 100), 3)


def _measure(cohort: Cohort, view: View) -> str:
    offered = _measures(cohort, view)
    return offered[view.choice("measure", list(offered))]


def _title(measure: str) -> str:
    return _SHARES.get(measure, measure[0].upper() + measure[1:])


def _wide(cohort: Cohort, view: View) -> tuple[str, pd.DataFrame]:
    """The chosen measure, and its values as samples × gates."""
    measure = _measure(cohort, view)
    return measure, measure_table(cohort, measure, chosen_background(cohort, view)).astype(float)


def _controls(cohort: Cohort, view: View) -> Children:
    titles, percent = (
        {key: _title(key) for key in _measures(cohort, view)},
        f"{_percentile(view):g}",
    )
    percents = sorted({percent, *map(str, range(1, 100))}, key=float)
    return row(
        picker(view, "measure", "Show", titles),
        select("percentile", "Percentile", percents, percent, width=80)
        if PERCENTILE in view.choice("measure", list(titles))
        else None,
        *background_pickers(cohort, view),
        optional_picker(view, "by", "Split by", list(cohort.sheet.columns)),
        picker(view, "layout", "Download", _LAYOUTS, width=300),
        button("Excel", "download", argument="xlsx"),
        button("CSV", "download", argument="csv"),
    )


def _strips(cohort: Cohort, view: View) -> Chart:
    cohort = cohort.of_all_panels()
    require_gates(cohort)
    measure, table = _wide(cohort, view)
    by = view.choice("by", list(cohort.sheet.columns), "")
    log = bool(
        (table.fillna(1) > 0).all(axis=None) and table.max(axis=None) > 100 * table.min(axis=None)
    )
    less = f", {LESS}" * bool(chosen_background(cohort, view))
    short = [cohort.index.short[gate] for gate, _ in table.columns]
    figure = strip_figure(
        table,
        [title.removesuffix(less) for title in column_titles(cohort, table)]
        if measure == "percent_of_parent"
        else short,
        gate_colours(cohort),
        title=_title(measure) + less + (" (log scale)" if log else ""),
        log=log,
        groups=cohort.sheet[by] if by else None,
        selected=view.get("sample", ""),
    )
    named = table.set_axis(column_titles(cohort, table), axis=1)
    return Chart(showing(figure, measure + less), named.reset_index)


def _table(cohort: Cohort, view: View) -> Children:
    cohort = cohort.of_all_panels()
    measure, table = _wide(cohort, view)
    titles, percents = column_titles(cohort, table), if_ready(unsteady, cohort)
    form = ",.0f" if measure == "count" else ",.3~r" if measure in _SHARES else ",.4~r"
    marks = {} if percents is None else {s: f" ({p:.0f}% unsteady)" for s, p in percents.items()}
    names = [name + _automatic(cohort, name) + marks.get(name, "") for name in table.index]
    named = table.set_axis(titles, axis=1).set_axis(names).rename_axis("Sample")
    cells = grid(
        named.reset_index(allow_duplicates=True),
        formats=dict.fromkeys(titles, form),
        views=[{"page": "samples", "sample": name} for name in table.index],
        column_views={
            title: {"gate": gate} for title, (gate, _) in zip(titles, table.columns, strict=True)
        },
    )
    notes = measure_notes(cohort, [measure], chosen_background(cohort, view))["notes"]
    notes += [unsteady_note(percents)] if marks else []
    return [
        cells,
        muted(" ".join([*notes, _EMPTY if cohort.gated else no_gates(cohort)])),
        _stored(cohort),
    ]


def _automatic(cohort: Cohort, sample: str) -> str:
    """What follows the name of a sample with automatic gates."""
    if not (sure := sorted(cohort.gating.confidences(sample).values())):
        return " (automatic gates)" * bool(cohort.gating.automatic(sample))
    ends = dict.fromkeys(f"{100 * end:.0f}" for end in (sure[0], sure[-1]))
    return f" (automatic, {'–'.join(ends)}% sure)"


def _summary(cohort: Cohort, view: View) -> Children:
    if not (by := view.choice("by", list(cohort.sheet.columns), "")):
        return muted("Choose a column of the sample sheet under “Split by”.")
    table = summary_table(cohort, _measure(cohort, view), by, "", chosen_background(cohort, view))
    cohort = cohort.of_all_panels()
    headers = table.set_index(["population", "measure"]).T
    shown = table.assign(population=column_titles(cohort, headers))[list(_SUMMARY)]
    notes = " ".join(map(on_screen, table.attrs["notes"]))
    return [grid(shown.rename(columns=_SUMMARY | {"group": f"Group ({by})"})), muted(notes)]


def _stored(cohort: Cohort) -> Children:
    rows = stored_counts_table(cohort)
    if rows.empty:
        return None
    rows = rows.assign(gap=rows["count"] / rows["stored_count"].clip(lower=1) - 1)
    rows = rows.sort_values(["far", "gap"], key=abs, ascending=False)
    columns = ["sample", "population", "count", "stored_count", "gap"]
    titles = ["Sample", "Gate", "Here", "In the workspace", "Difference"]
    views = [
        {"page": "samples", "sample": r.sample, "gate": r.population} for r in rows.itertuples()
    ]
    shown = rows.assign(population=rows["population"].map(cohort.index.short))[columns]
    summary = html.Summary(f"Counts that differ from the workspace's ({len(rows)})")
    return html.Details(
        [summary, grid(shown.set_axis(titles, axis=1), formats={"Difference": "+.2%"}, views=views)]
    )


def download_chosen(cohort: Cohort, press: Press) -> Outcome:
    layout = press.view.choice("layout", list(_LAYOUTS))
    measure = _measure(cohort, press.view) if layout in ("shown", "summary") else ""
    background = chosen_background(cohort, press.view)
    if layout != "summary":
        return counts_download(cohort, layout, press.argument, measure, background)
    if not (by := press.view.choice("by", list(cohort.sheet.columns), "")):
        return Outcome("Choose the groups under “Split by” first.")
    shows = f"{measure}{f' {LESS}' * bool(background)} by {by}"
    name = f"{download_name(cohort, shows)}.{press.argument}"
    table = summary_table(cohort, measure, by, "", background)
    return Outcome(download=Download(name, table_file(table, name)))


def counts_download(
    cohort: Cohort, layout: str, form: str, measure: str = "", background: Background | None = None
) -> Outcome:
    """Counts and medians, ``wide`` or ``long``, or one ``measure``, as ``xlsx`` or ``csv``."""
    if layout == "long":
        table = gates_table(cohort, medians=True)
        table = with_backgrounds(cohort, table, background) if background else table
    else:
        table = wide_table(cohort, medians=True, measure=measure, background=background)
    normalised = any(name.startswith("normalised") for name in measures(cohort))
    shows = measure or f"gates {layout}{' normalised' * normalised}"
    name = f"{download_name(cohort, shows + f' {LESS}' * bool(background))}.{form}"
    return Outcome(download=Download(name, table_file(table, name)))


COUNTS = (
    Block(
        "controls",
        _controls,
        uses=("measure", "background"),
        reads=("percentile", "match", "by", "layout"),
        partial=True,
    ),
    Plot(
        "strips",
        _strips,
        "Gates across the samples",
        needs=(_wide,),
        uses=(*_MEASURE, "by", "sample"),
        partial=True,
    ),
    Block(
        "summary",
        _summary,
        "Summary by group",
        needs=(_wide, result(unsteady)),
        uses=(*_MEASURE, "by"),
    ),
    Block(
        "table",
        _table,
        "Samples × gates",
        needs=(_wide, result(unsteady)),
        uses=_MEASURE,
        partial=True,
    ),
)
