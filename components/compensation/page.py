"""Compensation: each sample's matrix, the pairs that look wrong, and the choice of another."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from dash import html

from ...core.arrays import Floats
from ...core.cohort import Cohort, Proposal
from ...core.compensation import (
    IMPORTED,
    changes_summary,
    changes_table,
    channel_marker,
    compensated_markers,
    controls_table,
    matrix_choices,
    matrix_file_notes,
    matrix_from_controls,
    matrix_numbers,
    matrix_proposal,
    matrix_source,
    pairs_summary,
    pairs_table,
    proposal_named,
    sample_matrix,
    samples_table,
)
from ...core.cytometry.scales import axis_ticks
from ...core.cytometry.transforms import Logicle
from ...core.errors import CannotAnswer
from ..page import (
    Action,
    Block,
    Chart,
    Children,
    Figure,
    FolderBlock,
    Outcome,
    Page,
    Plot,
    Press,
    View,
)
from ..plots.density import EventPlot, Layer, Scale, event_data, event_plots
from ..plots.theme import (
    ACCENT,
    CLEAR,
    FLAG,
    HIGHLIGHT,
    INK,
    axis,
    each,
    figure,
    line,
    plain,
    selects,
    showing,
)
from ..selection import chosen_sample, listed_sample
from ..setup.folder import folder_list
from ..widgets import button, csv_download, go, grid, muted, note_list, picker, row, sample_picker
from ..workbench import OpenStudy

_FULL_COLOUR = 50  # percent
_MOST_NUMBERED = 16  # detectors: beyond this the numbers do not fit their squares
_LINEAR_DECADES = 1.0  # wide, so that negative values, which show over-compensation, stay in view
_DECADES = 4.5
_IN_USE, _ELSEWHERE = "in use", "other single stains"
_TRIED = ("matrix", "controls")
_PAIR = (*_TRIED, "sample", "dye", "detector")


def matrix_figure(
    percent: Floats,
    dyes: Sequence[str],
    detectors: Sequence[str],
    *,
    marked: Mapping[tuple[str, str], str],
    selected: tuple[str, str],
) -> Figure:
    """Dyes × detectors. The ``marked`` pairs are outlined; their text shows on hovering."""
    shown = np.where(np.array(dyes)[:, None] == np.array(detectors), np.nan, percent)
    numbers = [["" if not abs(v) >= 0.05 else f"{v:.1f}" for v in row] for row in shown.tolist()]
    heat = {
        "type": "heatmap",
        "z": np.where(np.isnan(shown), None, shown.round(3)).tolist(),  # type: ignore[call-overload]
        "x": list(map(plain, detectors)),
        "y": list(map(plain, dyes)),
        "zmin": -_FULL_COLOUR,
        "zmax": _FULL_COLOUR,
        "colorscale": [[0, "#e69f00"], [0.5, "#f4f6f9"], [1, "#56b4e9"]],
        "showscale": False,
        "xgap": 1,
        "ygap": 1,
        "text": numbers,
        "texttemplate": "%{text}" if len(detectors) <= _MOST_NUMBERED else "",
        "textfont": {"size": 10, "color": "#20262f"},
        "customdata": [[marked.get((dye, d), "") for d in detectors] for dye in dyes],
        "hoverongaps": False,
        "hovertemplate": "%{y} into %{x}: %{z:.2f}%<br>%{customdata}<extra></extra>",
        "meta": selects(dye=each(dyes, "row"), detector=each(detectors, "column")),
    }
    outlines = [(pair, FLAG, 0.5) for pair in marked] + [(selected, ACCENT, 0.38)]
    shapes = [
        {"type": "rect", "fillcolor": CLEAR, "line": {"color": colour, "width": 2}}
        | {"x0": detectors.index(d) - half, "x1": detectors.index(d) + half}
        | {"y0": dyes.index(dye) - half, "y1": dyes.index(dye) + half}
        | (HIGHLIGHT if colour == ACCENT else {})
        for (dye, d), colour, half in outlines
        if dye in dyes and d in detectors
    ]
    side = {"type": "category", "showgrid": False, "tickfont": {"size": 10}, "dtick": 1}
    return figure(
        [heat],
        height=max(420, 14 * len(dyes) + 120),
        xaxis=axis("Detector", **side),
        yaxis=axis("Dye", autorange="reversed", **side),
        shapes=shapes,
    )


def pair_plots(
    versions: Mapping[str, tuple[Floats, Floats]], dye: str, detector: str
) -> list[EventPlot]:
    """A pair's compensated events under each title, on the same axes and with a line at zero."""
    top = max(
        float(np.nanmax(values, initial=1000)) for pair in versions.values() for values in pair
    )
    logicle = Logicle(max(top, 2.0**18), _LINEAR_DECADES, _DECADES, 0.5)
    x, y = (Scale(name, 0, 1, *axis_ticks(logicle, 0, 1)) for name in (dye, detector))
    zero = float(logicle.apply(np.zeros(1))[0])
    level = line([0, 1], [zero, zero], {"color": INK, "width": 1, "dash": "dot"})
    layers = [
        Layer(title, logicle.apply(across), logicle.apply(up), np.ones(len(up)))
        for title, (across, up) in versions.items()
    ]
    return [EventPlot(x, y, [layer], layer.name, [level]) for layer in layers]


def _folder(cohort: Cohort, view: View) -> Path | None:
    """Another folder of single stains. `OpenStudy.cohort` has checked that it may be read."""
    return cohort.data.folder / view["controls"] if view.get("controls") else None


def _choices(cohort: Cohort, view: View) -> dict[str, str]:
    choices = {_IN_USE: "In use"} | matrix_choices(cohort)
    if folder := _folder(cohort, view):
        choices[_ELSEWHERE] = f"From the single stains in {folder.name}"
    return choices


def _choice(cohort: Cohort, view: View) -> str:
    return view.choice("matrix", list(_choices(cohort, view)))


def _proposal(cohort: Cohort, view: View, choice: str) -> Proposal:
    if choice == _ELSEWHERE:
        return matrix_proposal(cohort, matrix_from_controls(cohort, _folder(cohort, view)))
    return Proposal(cohort) if choice == _IN_USE else proposal_named(cohort, choice)


def _tried(cohort: Cohort, view: View) -> Proposal:
    """The use of the matrix that the view tries."""
    return _proposal(cohort, view, _choice(cohort, view))


def _results(cohort: Cohort, view: View) -> None:
    pairs_table(_tried(cohort, view).after)


def _pair(cohort: Cohort, view: View, sample: str) -> tuple[str, str]:
    """The pair that the view names, or else the one that looks worst."""
    markers, pairs = list(compensated_markers(cohort, sample)), pairs_table(cohort)
    if len(markers) < 2:
        raise CannotAnswer("Fewer than two stains are analysed, so there is no pair to show.")
    own = pairs[pairs["sample"] == sample]
    worst = [*own[["dye", "detector"]].itertuples(index=False), markers][0]
    dye = view.choice("dye", markers, worst[0])
    others = [marker for marker in markers if marker != dye]
    return dye, view.choice("detector", others, worst[1] if worst[1] != dye else others[0])


def _controls(cohort: Cohort, view: View) -> Children:
    return row(
        sample_picker(cohort.samples, listed_sample(view, cohort.samples)),
        picker(view, "matrix", "Matrix to show", _choices(cohort, view)),
        go("Single stains from another folder", choosing="1"),
        button("Download this matrix", "download"),
    )


def _folders(study: OpenStudy, view: View) -> Children:
    def offer(folder: Path) -> Children:
        if not any(folder.glob("*.[Ff][Cc][Ss]")):
            return None
        label = "Try its single stains"
        return go(label, controls=str(folder), matrix=_ELSEWHERE, choosing=None, browse=None)

    if not view.get("choosing"):
        return None
    close = html.P(go("Cancel", choosing=None, browse=None))
    return html.Div([*folder_list(study, view, offer, offer), close], className="card")


def _changes(cohort: Cohort, view: View) -> Children:
    if _choice(cohort, view) == _IN_USE:
        files = [note_list(found)] if (found := matrix_file_notes(cohort)) else []
        if chosen := cohort.settings.compensation:
            return [
                muted(f"The study uses the matrix from {chosen.source}, as you chose."),
                row(button("Back to the imported matrices", "use", argument=IMPORTED)),
                *files,
            ]
        hint = (
            "Choose another matrix above to see which counts it would change."
            if matrix_choices(cohort)
            else "To try another matrix, put it in the study folder as a CSV or xlsx file, or take "
            "single stains from another folder."
        )
        return [muted(hint), *files]
    proposal = _tried(cohort, view)
    changes = changes_table(cohort, proposal.after)
    titles = ["Sample", "Population", "Events now", "With this matrix", "Change, %"]
    table = grid(
        changes.set_axis(titles, axis=1),
        formats={titles[-1]: "+.1f"},
        views=[{"sample": sample} for sample in changes["sample"]],
        most_rows=6,
    )
    use = button("Use this matrix", "use", argument=_choice(cohort, view), primary=True)
    summary = muted(f"{changes_summary(cohort, changes)} Nothing is saved yet.")
    return [
        summary,
        table if len(changes) else None,
        *(muted(str(note)) for note in proposal.notes),
        row(use),
    ]


def _matrix_chart(cohort: Cohort, view: View) -> Chart:
    tried, sample = _tried(cohort, view).after, chosen_sample(cohort, view)
    table, pairs = sample_matrix(tried, sample), pairs_table(tried)
    dyes, detectors = (
        [channel_marker(tried, sample, name) for name in names]
        for names in (table.iloc[:, 0], table.columns[1:])
    )
    marked = {
        (pair.dye, pair.detector): f"Looks {pair.looks} by {abs(pair.error):.1%}"
        for pair in pairs[pairs["sample"] == sample].itertuples()
    }
    percent = 100 * np.array(table.iloc[:, 1:])
    selected = _pair(tried, view, sample)
    figure = matrix_figure(percent, dyes, detectors, marked=marked, selected=selected)
    numbers = list((found := matrix_numbers(tried)).values())
    caption = (
        f"From {matrix_source(tried.data.samples[sample])}; in {numbers.count(found[sample])} of "
        f"{len(tried.samples)} samples. Red outlines look wrong. Click a square to see its events."
    )
    return Chart(showing(figure, sample, "spillover"), lambda: table, caption)


def _pair_chart(cohort: Cohort, view: View) -> Chart:
    tried, sample = _tried(cohort, view).after, chosen_sample(cohort, view)
    dye, detector = _pair(tried, view, sample)
    cohorts = {sample: cohort} if tried is cohort else {"In use": cohort, "Tried": tried}
    values = {title: compensated_markers(own, sample) for title, own in cohorts.items()}
    plots = pair_plots({title: (v[dye], v[detector]) for title, v in values.items()}, dye, detector)
    figure = event_plots(
        plots, columns=len(plots), row_height=350 if tried is cohort else 260, width=560
    )
    caption = (
        f"Events without {detector} should stay level along the dotted line, though they spread. "
        "A rising tail is under-compensation, and a falling one over-compensation."
    )
    if unshown := {view.get("dye"), view.get("detector")} - {None, "", dye, detector}:
        caption = f"No analysed marker is on {' or '.join(sorted(map(str, unshown)))}. {caption}"
    return Chart(showing(figure, sample, dye, detector), partial(event_data, plots), caption)


def _pairs(cohort: Cohort, view: View) -> Children:
    summary = pairs_summary(_tried(cohort, view).after)
    if summary.empty:
        return muted(
            "No pair looks wrong. Only bright dyes can be judged, and only on values that are not "
            "transformed yet."
        )
    views = summary[["dye", "detector", "sample"]].to_dict("records")
    titles = ["Dye", "Detector", "Looks", "By", "Samples", "Clearest in"]
    return grid(summary.set_axis(titles, axis=1), formats={"By": "+.1%"}, views=views, most_rows=8)


def _samples(cohort: Cohort, view: View) -> Children:
    table = samples_table(_tried(cohort, view).after)
    views = [{"sample": sample, "dye": None, "detector": None} for sample in table["sample"]]
    titles = ["Sample", "Matrix from", "Matrix", "Pairs over", "Pairs under"]
    return grid(table.set_axis(titles, axis=1), views=views, most_rows=8)


def _tube_table(cohort: Cohort, view: View) -> pd.DataFrame:
    elsewhere = _choice(cohort, view) == _ELSEWHERE
    return controls_table(cohort, _folder(cohort, view) if elsewhere else None)


def _tubes(cohort: Cohort, view: View) -> Children:
    if (table := _tube_table(cohort, view)).empty:
        return muted("The folder holds no control tube.")
    return grid(table.set_axis(["Tube", "Used for", "Why not"], axis=1))


def _use(cohort: Cohort, press: Press) -> Outcome:
    proposal = _proposal(cohort, press.view, str(press.argument))
    changed, matrix = len(changes_table(cohort, proposal.after)), proposal.settings["compensation"]
    which = f"the matrix from {matrix.source}" if matrix else "the imported matrices"
    message = f"Using {which}. Counts that changed: {changed:,}."
    return Outcome(message, {"matrix": None}, proposal.settings)


def _download(cohort: Cohort, press: Press) -> Outcome:
    sample = chosen_sample(cohort, press.view)
    table = sample_matrix(_tried(cohort, press.view).after, sample)
    return Outcome(download=csv_download(cohort, f"{sample} spillover", table))


_square = partial(Plot, needs=(_results,), uses=_PAIR, span=6)
PAGE = Page(
    name="compensation",
    title="Compensation",
    question="Is a wrong matrix behind a gate that looks wrong?",
    reading="A pair that looks wrong in most samples points to the matrix. Look at its events.",
    mathematics=(
        "A dye's brightest events are cut into bands, each half as bright as the next. A pair is "
        "reported where the other marker's negative events lie at the same share of the dye in "
        "every band, by 2% or more and by at least twice their own spread."
    ),
    tiles=(
        Block("controls", _controls, uses=("controls",), reads=("sample", "matrix")),
        FolderBlock("folders", _folders, uses=("choosing", "browse")),
        Block("changes", _changes, needs=(_results,), uses=_TRIED),
        _square("matrix", _matrix_chart, "Spillover, in percent"),
        _square("pair", _pair_chart, "One pair"),
        Block("pairs", _pairs, "Pairs that look wrong", needs=(_results,), uses=_TRIED),
        Block("samples", _samples, "Each sample's matrix", needs=(_results,), uses=_TRIED),
        Block(
            "tubes",
            _tubes,
            "Control tubes, in the matrix from the single stains",
            needs=(_tube_table,),
            uses=_TRIED,
        ),
    ),
    actions={"use": Action(_use), "download": Action(_download)},
)
