"""Compensation: each sample's matrix, the pairs that look wrong, and the choice of another."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from dash import html

from ...core.cohort import Cohort, Proposal
from ...core.compensation import (
    IMPORTED,
    changes_summary,
    changes_table,
    channel_marker,
    chosen_matrices,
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
    refuse_raw,
    residual_notes,
    residual_summary,
    residuals_table,
    sample_matrix,
    samples_table,
    similarity_table,
)
from ...core.cytometry.dyes import spectral_detectors
from ...core.errors import CannotAnswer
from ..page import (
    Action,
    Block,
    Chart,
    Children,
    FolderBlock,
    Outcome,
    Page,
    Plot,
    Press,
    View,
)
from ..plots.density import event_data, event_plots
from ..plots.theme import showing
from ..selection import chosen_sample, listed_sample
from ..setup.folder import folder_list
from ..widgets import (
    button,
    csv_download,
    go,
    grid,
    muted,
    note_list,
    picker,
    row,
    sample_picker,
    segmented,
)
from ..workbench import OpenStudy
from .figures import matrix_figure, pair_plots, residuals_figure, similarity_figure, spectra_figure

_IN_USE, _ELSEWHERE = "in use", "other single stains"
_TRIED = ("matrix", "controls")
_PAIR = (*_TRIED, "sample", "dye", "detector")
_OF_SPECTRA = {"spectra": "Spectra", "similarity": "Similarity", "residuals": "Residuals"}


def _folder(cohort: Cohort, view: View) -> Path | None:
    """Another folder of single stains. `OpenStudy.cohort` has checked that it may be read."""
    return cohort.data.folder / view["controls"] if view.get("controls") else None


def _choices(cohort: Cohort, view: View) -> dict[str, str]:
    """Raw spectra open on the first way to unmix them."""
    choices = matrix_choices(cohort)
    if folder := _folder(cohort, view):
        choices[_ELSEWHERE] = f"From the single stains in {folder.name}"
    return choices if choices and _is_raw(cohort) else {_IN_USE: "In use"} | choices


def _is_raw(cohort: Cohort) -> bool:
    return all(sample.awaits_unmixing for sample in cohort.data.samples.values())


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
    tried = _tried(cohort, view).after
    pairs_table(tried)
    residual_notes(tried)


def _pair(cohort: Cohort, view: View, sample: str) -> tuple[str, str]:
    """The pair that the view names, or else the one that looks worst."""
    refuse_raw(cohort, sample)
    markers, pairs = list(compensated_markers(cohort, sample)), pairs_table(cohort)
    if len(markers) < 2:
        raise CannotAnswer("Fewer than two stains are analysed, so there is no pair to show.")
    own = pairs[pairs["sample"] == sample]
    worst = [*own[["dye", "detector"]].itertuples(index=False), markers][0]
    dye = view.choice("dye", markers, worst[0])
    others = [marker for marker in markers if marker != dye]
    return dye, view.choice("detector", others, worst[1] if worst[1] != dye else others[0])


def _controls(cohort: Cohort, view: View) -> Children:
    samples = cohort.data.samples.values()
    spectral = any(one.unmixed or spectral_detectors(one.source.channels) for one in samples)
    return row(
        sample_picker(cohort.samples, listed_sample(view, cohort.samples)),
        picker(view, "matrix", "Matrix to show", _choices(cohort, view)),
        segmented(view, "showing", "Show", _OF_SPECTRA) if spectral else None,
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
        files = (
            [note_list(found)]
            if (found := [*matrix_file_notes(cohort), *residual_notes(cohort)])
            else []
        )
        if chosen := chosen_matrices(cohort):
            user = "This panel" if len(cohort.data.panels) > 1 else "The study"
            back = "Stop unmixing" if chosen[-1].dyes else "Back to the imported matrices"
            return [
                muted(f"{user} uses the matrix from {chosen[-1].source}, as you chose."),
                row(button(back, "use", argument=IMPORTED)),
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
    label = "Unmix with these spectra" if _is_raw(cohort) else "Use this matrix"
    use = button(label, "use", argument=_choice(cohort, view), primary=True)
    first = "The files hold raw spectra, and the next step is to unmix them. " * _is_raw(cohort)
    said = changes_summary(cohort, proposal.after, changes)
    summary, doubts = muted(f"{first}{said} Nothing is saved yet."), residual_notes(proposal.after)
    return [
        summary,
        table if len(changes) else None,
        *(muted(str(note)) for note in proposal.notes),
        note_list(doubts) if doubts else None,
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
    numbers = list((found := matrix_numbers(tried)).values())
    source = (
        f"From {matrix_source(tried.data.samples[sample])}; in {numbers.count(found[sample])} of "
        f"{len(tried.samples)} samples."
    )
    if tried.data.samples[sample].unmixed:
        return _spectral_chart(tried, view, sample, dyes, source)
    percent = 100 * np.array(table.iloc[:, 1:])
    selected = _pair(tried, view, sample)
    figure = matrix_figure(percent, dyes, detectors, marked=marked, selected=selected)
    caption = (
        f"Spillover, in percent. {source} Red outlines look wrong. "
        "Click a square to see its events."
    )
    return Chart(showing(figure, sample, "spillover"), lambda: table, caption)


def _spectral_chart(cohort: Cohort, view: View, sample: str, dyes: list[str], source: str) -> Chart:
    table, shown = sample_matrix(cohort, sample), view.choice("showing", list(_OF_SPECTRA))
    spectra = np.array(table.iloc[:, 1:])
    if shown == "residuals":
        table = residuals_table(cohort).query("sample == @sample")
        figure = residuals_figure(table)
        caption = (
            f"{residual_summary(cohort, sample)} The line is the median, and the band holds 98% of "
            "the events. A peak points to a dye that lacks its control, or differs from it."
        )
    elif shown == "similarity":
        figure = similarity_figure(spectra, dyes, _pair(cohort, view, sample))
        table = similarity_table(cohort.only([sample])).drop(columns="matrix")
        caption = (
            "The cosine between two spectra. From 0.98, outlined in red, two dyes are hard to tell "
            "apart. Click a square to see its events."
        )
    else:
        figure, caption = spectra_figure(spectra, dyes, list(table.columns[1:])), source
    return Chart(showing(figure, sample, shown), lambda: table, caption)


def _pair_chart(cohort: Cohort, view: View) -> Chart:
    tried, sample = _tried(cohort, view).after, chosen_sample(cohort, view)
    dye, detector = _pair(tried, view, sample)
    both = tried is not cohort and {dye, detector} <= set(cohort.markers)
    cohorts = {"In use": cohort, "Tried": tried} if both else {sample: tried}
    values = {title: compensated_markers(own, sample) for title, own in cohorts.items()}
    plots = pair_plots({title: (v[dye], v[detector]) for title, v in values.items()}, dye, detector)
    figure = event_plots(plots, columns=len(plots), row_height=260 if both else 350, width=560)
    caption = (
        f"Events without {detector} should stay level along the dotted line, though they spread. "
        "A rising tail is under-compensation, and a falling one over-compensation."
    )
    if unshown := {view.get("dye"), view.get("detector")} - {None, "", dye, detector}:
        caption = f"No analysed marker is on {' or '.join(sorted(map(str, unshown)))}. {caption}"
    return Chart(showing(figure, sample, dye, detector), partial(event_data, plots), caption)


def _pairs(cohort: Cohort, view: View) -> Children:
    summary = pairs_summary(tried := _tried(cohort, view).after)
    if _is_raw(tried):
        return muted("Pairs are judged once the files are unmixed.")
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
    changed, chosen = len(changes_table(cohort, proposal.after)), chosen_matrices(proposal.after)
    which = f"the matrix from {chosen[-1].source}" if chosen else "the imported matrices"
    message = f"Using {which}. Counts that changed: {changed:,}."
    return Outcome(message, {"matrix": None}, proposal.settings)


def _download(cohort: Cohort, press: Press) -> Outcome:
    sample = chosen_sample(cohort, press.view)
    table = sample_matrix(_tried(cohort, press.view).after, sample)
    kind = "spectra" if len(table) + 1 < len(table.columns) else "spillover"
    return Outcome(download=csv_download(cohort, f"{sample} {kind}", table))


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
        Block("controls", _controls, uses=("controls",), reads=("sample", "matrix", "showing")),
        FolderBlock("folders", _folders, uses=("choosing", "browse")),
        Block("changes", _changes, needs=(_results,), uses=_TRIED),
        _square("matrix", _matrix_chart, "The matrix", uses=(*_PAIR, "showing")),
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
