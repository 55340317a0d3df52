"""Proportions: estimates for the samples without gates, and how far to trust them."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec

import pandas as pd

from ...core.cohort import Cohort
from ...core.cytometry.names import UNGATED
from ...core.errors import CannotAnswer
from ...core.notes import Note, counted, listing
from ...core.quantify import (
    ALL_METHODS,
    USUAL_METHODS,
    counted_proportions,
    evaluate_table,
    finished_samples,
    held_out_table,
    parse_method,
    proportions_table,
    quantify_table,
    row_names,
    usual_hold_out,
)
from ..page import Action, Block, Chart, Children, Outcome, Page, Plot, Press, View
from ..plots.theme import GREY, gate_colours, gate_symbols, showing
from ..readiness import if_ready
from ..report_parts import (
    Group,
    Notes,
    Part,
    Text,
    finding,
    gathered,
    percent,
    picture,
    wide_tables,
    words,
)
from ..selection import chosen_sample, listed_sample
from ..widgets import (
    button,
    csv_download,
    grid,
    link,
    note_list,
    picker,
    row,
    sample_picker,
    select,
)
from .figures import agreement_figure, errors_figure, groups_figure, sample_figure

QUAPY_METHODS = ("quapy:EMQ", "quapy:KDEyML", "quapy:HDy")
COLUMNS = ["sample", "population", "estimate", "low", "high", "warning", "counted", "manual"]
MOST_GROUPS = 12
SMALL_STUDY = 20  # gated samples
_COMPARED = {"few": ("auto", "average"), "usual": USUAL_METHODS, "all": ALL_METHODS}
_METHOD = ("method", "sigma")
_half = partial(Plot, uses=(*_METHOD, "sample", "hide"), span=6)


def proportions(cohort: Cohort) -> Iterator[Part]:
    names, short = list(row_names(cohort)), cohort.index.short
    whole = short.get(cohort.gating.populations.parent or "", "all events")
    if ungated := len(cohort.samples) - len(cohort.references):
        table = quantify_table(cohort)
        yield finding(f"Estimated for {counted(ungated, 'sample')} that nobody gated by hand.")
        cells = table.assign(cell=[_estimate(row) for _, row in table.iterrows()])
        wide = cells.pivot(index="sample", columns="population", values="cell")
        parts: list[Part] = [
            Text(f"Shares of {whole} by the automatic method, each with its 90% interval."),
            *wide_tables(wide.reindex(index=table["sample"].unique(), columns=names), short),
            Notes([Note("warning", text) for text in table.attrs["notes"]]),
        ]
        yield Group("Estimated, in the samples without gates", parts)
    else:
        yield finding("Every sample has gates, so none is estimated.")
    manual = {s: [*map(percent, counted_proportions(cohort, s))] for s in cohort.references}
    tables = wide_tables(pd.DataFrame.from_dict(manual, orient="index", columns=names), short)
    remark = Text(f"Shares of {whole}. A dash is a gate that is rejected or was never drawn.")
    if manual:
        yield Group("Counted, in the gated samples", [remark, *tables])
    yield Group("How far an estimate can be trusted", gathered(_tested(cohort)), whole=True)


def _tested(cohort: Cohort) -> Iterator[Part]:
    chart, hidden = agreement_chart(cohort, View()), chosen_hold_out(cohort, View())
    whose = "it had no gates" if hidden == "sample" else f"no sample of its {hidden} had gates"
    yield picture(chart, f"Each gated sample is estimated as if {whose}. {words(chart.caption)}")
    yield Notes([Note("info", text) for text in chart.data().attrs.get("notes", ())])


def _estimate(row: pd.Series) -> str:
    if row["counted"]:
        return f"{percent(row['estimate'])}\nin an accepted gate"
    interval = f"\n{percent(row['low'])} to {percent(row['high'])}"
    return percent(row["estimate"]) + ("" if pd.isna(row["low"]) else interval)


def _methods() -> dict[str, str]:
    titles = {name: parse_method(name).title for name in ALL_METHODS}
    foreign = QUAPY_METHODS if find_spec("quapy") else ()
    return titles | {name: name.replace("quapy:", "QuaPy ") for name in foreign}


def _method(view: View) -> str:
    return view.choice("method", list(_methods()))


def _hold_outs(cohort: Cohort) -> dict[str, str]:
    """The columns whose groups of gated samples can be hidden whole."""
    cohort = cohort.joint
    sizes = cohort.sheet.loc[list(cohort.references)].nunique()
    columns = [name for name, size in sizes.items() if 1 < size < len(cohort.references)]
    return {"sample": "One sample", **{name: f"A whole {name}" for name in columns}}


def chosen_hold_out(cohort: Cohort, view: View) -> str:
    return view.choice("hide", list(_hold_outs(cohort)), usual_hold_out(cohort))


def _groupings(cohort: Cohort) -> list[str]:
    sizes = cohort.sheet.nunique()
    return [name for name, size in sizes.items() if 1 < size <= MOST_GROUPS]


def _targets(cohort: Cohort) -> list[str]:
    return [sample for sample in cohort.samples if sample not in cohort.references]


def _sample(cohort: Cohort, view: View) -> str:
    return chosen_sample(cohort, view, [*_targets(cohort), *cohort.references])


def _names(cohort: Cohort) -> dict[str, str]:
    return {name: cohort.index.short.get(name, name) for name in row_names(cohort)}


def _colours(cohort: Cohort) -> dict[str, str]:
    return {**gate_colours(cohort), UNGATED: GREY}


def _estimates(cohort: Cohort, view: View, samples: Sequence[str] = ()) -> pd.DataFrame:
    """The samples without gates."""
    if not _targets(cohort):
        return pd.DataFrame(columns=COLUMNS)
    return quantify_table(cohort, method=_method(view), samples=samples).reindex(columns=COLUMNS)


def _held_out(cohort: Cohort, view: View, samples: Sequence[str] = ()) -> pd.DataFrame:
    """The gated samples. A row of ungated cells is dropped where no sample has any."""
    hold_out = chosen_hold_out(cohort, view)
    table = held_out_table(cohort, method=_method(view), hold_out=hold_out, samples=samples)
    ungated = table["population"] == UNGATED
    return table if table.loc[ungated, ["estimate", "manual"]].any(axis=None) else table[~ungated]


def _so_far(cohort: Cohort, view: View, *, gated: bool) -> pd.DataFrame:
    """`_held_out` or `_estimates`; while the job works, for the samples that are finished."""
    rows = _held_out if gated else _estimates
    if (whole := if_ready(rows, cohort, view)) is not None:
        return whole
    done = finished_samples(cohort, method=_method(view), hold_out=chosen_hold_out(cohort, view))
    done = [name for name in done if (name in cohort.joint.references) == gated]
    return rows(cohort, view, done)


def _controls(cohort: Cohort, view: View) -> Children:
    row_names(cohort)
    samples, hidden = [*_targets(cohort), *cohort.references], chosen_hold_out(cohort, view)
    return row(
        sample_picker(samples, listed_sample(view, samples)),
        picker(view, "method", "Method", _methods(), width=230),
        select("hide", "Test by hiding", _hold_outs(cohort), hidden, width=160),
        button("Download all proportions", "download"),
    )


def _one_sample(cohort: Cohort, view: View) -> pd.DataFrame:
    sample = _sample(cohort, view)
    return (_held_out if sample in cohort.references else _estimates)(cohort, view, [sample])


def sample_chart(cohort: Cohort, view: View) -> Chart:
    sample, rows = _sample(cohort, view), _one_sample(cohort, view)
    if sample not in cohort.gated:
        caption = f"{sample} has no gates: it is estimated from the gated samples. "
    elif sample not in cohort.references:
        counted = listing(_names(cohort)[name] for name in rows["population"][rows["counted"]])
        caption = f"{sample} has accepted gates. "
        caption += f"Counted in them: {counted}. " * bool(counted)
        caption += "The rest is estimated from the gated samples. " * (not rows["counted"].all())
    elif (column := chosen_hold_out(cohort, view)) == "sample":
        caption = f"{sample} is estimated as if it had no gates. "
    else:
        caption = f"{sample} is estimated as if no sample of its {column} had gates. "
    warning = rows["warning"].iloc[0]
    notes = [note_list([Note("warning", warning)])] if warning else []
    lines = [caption, link("See its events", page="samples", sample=sample), *notes]
    figure = sample_figure(rows, _names(cohort), _colours(cohort))
    return Chart(showing(figure, sample, "proportions"), lambda: rows, lines)


def agreement_chart(cohort: Cohort, view: View) -> Chart:
    table, symbols = _so_far(cohort, view, gated=True), {**gate_symbols(cohort), UNGATED: "circle"}
    hold_out, caption = chosen_hold_out(cohort, view), ""
    tested = if_ready(evaluate_table, cohort, hold_out=hold_out, methods=[_method(view)])
    if tested is not None:
        errors = tested.iloc[0]
        caption = f"Off by {errors['percentage_points']:.2f} percentage points on average."
        if pd.notna(errors["coverage"]):
            caption += f" {errors['coverage']:.0%} of the 90% intervals hold the manual value."
    caption += " A dot far from the line can also be a misplaced gate."
    selected = view.get("sample", "")
    figure = agreement_figure(table, _names(cohort), _colours(cohort), symbols, selected)
    return Chart(figure, lambda: table, caption)


def _breadth(cohort: Cohort, view: View) -> str:
    """Beyond a small study the other methods take minutes to test, so they wait to be asked for."""
    first = "usual" if len(cohort.joint.references) <= SMALL_STUDY else "few"
    return view.choice("compare", list(_COMPARED), first)


def _compared(cohort: Cohort, view: View) -> list[str]:
    return [_method(view), *_COMPARED[_breadth(cohort, view)]]


def _all_errors(cohort: Cohort, view: View) -> pd.DataFrame:
    hold_out = chosen_hold_out(cohort, view)
    return evaluate_table(cohort, hold_out=hold_out, methods=_compared(cohort, view))


def errors_chart(cohort: Cohort, view: View) -> Chart:
    hold_out = chosen_hold_out(cohort, view)
    tested = partial(if_ready, held_out_table, cohort, hold_out=hold_out)
    finished = [method for method in _compared(cohort, view) if tested(method=method) is not None]
    errors = evaluate_table(cohort, hold_out=hold_out, methods=finished or [_method(view)])
    more = {
        "few": link("Test the other usual methods too", compare="usual"),
        "usual": link("Test the slower methods too", compare="all"),
    }.get(_breadth(cohort, view), "")
    figure = errors_figure(errors, _methods(), _method(view))
    caption = ["Click a bar to use that method. ", more]
    return Chart(figure, lambda: errors, caption)


def _group_controls(cohort: Cohort, view: View) -> Children:
    columns = _groupings(cohort)
    by = picker(view, "by", "Group by", columns, width=160) if columns else None
    return row(picker(view, "gate", "Population", _names(cohort), width=220), by)


def groups_chart(cohort: Cohort, view: View) -> Chart:
    names, column = _names(cohort), view.choice("by", _groupings(cohort))
    population = view.choice("gate", list(names))
    table = proportions_table(cohort, method=_method(view))
    rows = table[table["population"] == population]
    groups = rows["sample"].map(cohort.sheet[column]).replace("", "not given") if column else "All"
    rows = rows.assign(group=groups, share=rows["manual"].fillna(rows["estimate"]))
    rows = rows.dropna(subset="share")
    if rows.empty:
        raise CannotAnswer(f"Every gate of {names[population]} is rejected. Choose another.")
    figure = groups_figure(rows, names, _colours(cohort)[population], view.get("sample", ""))
    hint = "" if column else "To compare groups, add a column such as diagnosis to samples.csv."
    return Chart(figure, lambda: rows.drop(columns="share"), hint)


def _table(cohort: Cohort, view: View) -> Children:
    names, table = _names(cohort), _so_far(cohort, view, gated=False)
    if table.empty:
        raise CannotAnswer(
            "Every sample has gates, so there is none to estimate. Add FCS files without gates "
            "to the folder, and their proportions will be listed here."
        )
    views = [{"sample": r.sample, "gate": r.population} for r in table.itertuples()]
    shown = {
        "Sample": table["sample"],
        "Population": table["population"].map(names),
        "Estimate": table["estimate"],
        "90% from": table["low"],
        "to": table["high"],
        "From": table["counted"].map({True: "accepted gate", False: "estimate"}),
    }
    formats = dict.fromkeys(["Estimate", "90% from", "to"], ".2%")
    notes = [Note("warning", text) for text in table.attrs["notes"]]
    return [note_list(notes), grid(pd.DataFrame(shown), formats=formats, views=views)]


def _download(cohort: Cohort, press: Press) -> Outcome:
    method = _method(press.view)
    table = proportions_table(cohort, method=method)
    table = table.assign(method=table["counted"].map({True: "", False: method}))
    table = table.join(cohort.sheet, on="sample", rsuffix=" (sheet)")
    return Outcome(download=csv_download(cohort, "proportions", table))


PAGE = Page(
    name="proportions",
    title="Proportions",
    question="How much of each population is in each sample, and how far can I trust it?",
    reading=(
        "Samples without gates are estimated from the gated ones. To measure the error, gated "
        "samples are estimated with their own gates hidden."
    ),
    mathematics=(
        "The automatic method fits each gated sample's populations to the new sample, drift and "
        "proportions together, and applies its gates after undoing the drift. The nearest "
        "references count most. Held-out references choose the blend and give the intervals. The "
        "thesis's methods minimise ‖Σ αᵢ Φ(population i) − Φ(sample)‖ over the proportions α."
    ),
    tiles=(
        Block("controls", _controls, reads=("sample", "method", "hide")),
        _half("sample", sample_chart, "One sample", needs=(_one_sample,)),
        _half(
            "agreement",
            agreement_chart,
            "Estimated against manual",
            needs=(_held_out,),
            prefetch=False,
        ),
        Block("table", _table, "Samples without gates", needs=(_estimates,), uses=_METHOD, span=6),
        _half(
            "errors",
            errors_chart,
            "Each method's error on this study",
            needs=(_all_errors,),
            uses=(*_METHOD, "hide", "compare"),
            prefetch=False,
        ),
        Block("grouping", _group_controls, reads=("gate", "by")),
        Plot(
            "groups",
            groups_chart,
            "Groups side by side",
            needs=(_estimates,),
            uses=(*_METHOD, "sample", "gate", "by"),
        ),
    ),
    actions={"download": Action(_download)},
)
