"""Runs: each sample against time, and the stretches to leave out of it."""

import re
from collections.abc import Iterator
from functools import partial

import dash_mantine_components as dmc
import pandas as pd
from dash import html

from ...core.cleaning import (
    Kept,
    Removed,
    RunCheck,
    Stretch,
    check_runs,
    decide_proposed,
    in_seconds,
    put_back,
    remove_stretch,
    run_check,
    run_notes,
    runs,
    sample_stretches,
    stretch_states,
    stretches_table,
)
from ...core.cohort import Cohort
from ...core.errors import InputError
from ...core.notes import Note, counted
from ..page import Action, Block, Chart, Children, Outcome, Page, Plot, Press, View, result
from ..plots.theme import showing
from ..report_parts import Group, Notes, Part, Picture, Table, Text, finding, percent
from ..selection import chosen_sample, listed_sample
from ..widgets import (
    badge,
    button,
    csv_action,
    field_id,
    go,
    kept,
    link,
    muted,
    note_list,
    picker,
    plain_table,
    row,
    sample_picker,
    submitting,
)
from .figures import run_data, run_figure, shown_markers

_MOST_PICTURES, _MARKERS = 12, 2
_IN_WORDS = {"removed": "removed", "kept": "kept", "proposed": "proposed and still in use"}
_IN_TABLE = {"removed": "Removed", "kept": "Kept", "proposed": "In use"}
_LEAST_STEADY = 5
_SHOWN = {"few": "The least steady markers", "all": "All markers"}
_STATES: dict[type, tuple[str, str]] = {
    Stretch: ("proposed", "warning"),
    Removed: ("removed", "bad"),
    Kept: ("kept", "info"),
}
_NOT_ANALYSED = "Its run is checked, but the study does not analyse it. Overview says why."
_NOTHING_CHOSEN = {"stretch": None}
_SHOWN_RUN = ("sample", "markers", "stretch")


def unsteady_runs(cohort: Cohort) -> Iterator[Part]:
    table = stretches_table(cohort)
    table["state"] = stretch_states(table)
    said = [
        f"{len(rows)} {words}, in {counted(rows['sample'].nunique(), 'sample')}."
        for state, words in _IN_WORDS.items()
        if len(rows := table[table["state"] == state])
    ]
    if said:
        yield finding(f"Unsteady stretches: {' '.join(said)}")
        yield Text("The events of a removed stretch count nowhere in this report.")
        titles = ["Sample", "Events", "Time", "Of the run", "What happened", "State"]
        yield Table(titles, [_reported_row(one) for _, one in table.iterrows()], ["Of the run"])
    else:
        yield finding("No unsteady stretch was found.")
    yield Notes(run_notes(cohort, runs(cohort)))
    for sample in table.groupby("sample")["percent"].sum().nlargest(_MOST_PICTURES).index:
        run, stretches = run_check(cohort, sample), sample_stretches(cohort, sample)
        markers = shown_markers(run, stretches, _MARKERS)
        figure = run_figure(run, markers, stretches, in_seconds=in_seconds(cohort, sample))
        caption = (
            f"Quartiles, {_stage(cohort, sample)}. Red is removed, grey kept and amber proposed."
        )
        yield Group(sample, [Picture(figure, caption)], whole=True)


def _stage(cohort: Cohort, sample: str) -> str:
    return "unmixed" if runs(cohort)[sample].unmixed else "before compensation"


def _reported_row(one: pd.Series) -> list[str]:
    times = f"{one['start_time']:.5g} to {one['end_time']:.5g}"
    return [
        one["sample"],
        f"{one['first_event']:,} to {one['last_event']:,}",
        "–" if pd.isna(one["start_time"]) else times,
        percent(one["percent"] / 100),
        one["reason"],
        _IN_TABLE[one["state"]],
    ]


def _listed(cohort: Cohort, view: View) -> str:
    """The selected run, or else the first of a sample that is analysed."""
    return listed_sample(view, sorted(runs(cohort), key=lambda s: s not in cohort.data.samples))


def _sample(cohort: Cohort, view: View) -> str:
    """It does not wait for the gates, which every removal makes count again."""
    return _listed(cohort, view) or chosen_sample(cohort, view)


def _run(cohort: Cohort, view: View) -> RunCheck:
    return run_check(cohort, _sample(cohort, view))


def _chosen(cohort: Cohort, view: View) -> tuple[Stretch | None, int | None]:
    """The stretch that the user has dragged out, and the first event of the one that it replaces.

    The address holds ``first-last:replaced:sample``, so it means nothing in another sample.
    """
    found = re.fullmatch(r"(\d{1,12})-(\d{1,12}):(\d{0,12}):(.*)", view.get("stretch", ""), re.S)
    if not found or found[4] != _sample(cohort, view):
        return None, None
    return Stretch(int(found[1]), int(found[2])), int(found[3]) if found[3] else None


def _controls(cohort: Cohort, view: View) -> Children:
    return row(
        sample_picker(list(runs(cohort)), _listed(cohort, view)),
        picker(view, "markers", "Show", _SHOWN),
        button("Download all stretches", "download"),
    )


def _samples(cohort: Cohort, view: View) -> Children:
    table, current = stretches_table(cohort), _sample(cohort, view)
    states = stretch_states(table)
    shares = table.groupby(["sample", states])["percent"].sum()
    warnings = (note for note in run_notes(cohort, runs(cohort)) if note.level != "info")
    warned = {sample for note in warnings for sample in note.subjects}
    rows = []
    for sample in runs(cohort):
        marks = [
            badge(f"{_percent(shares[sample, word])} {word}", tone)
            for word, tone in _STATES.values()
            if (sample, word) in shares.index
        ]
        marks = marks or [badge("see note") if sample in warned else badge("steady", "good")]
        marks += [badge("skipped", "bad")] * (sample not in cohort.data.samples)
        cells = [html.Td(link(sample, sample=sample)), html.Td([html.Div(m) for m in marks])]
        rows.append(html.Tr(cells, className="selected" if sample == current else ""))
    listed = html.Table(html.Tbody(rows), className="plain")
    every = button("Remove all proposed", "accept", disabled="proposed" not in set(states))
    return [html.Div(listed, className="scrolls"), every]


def _stretches(cohort: Cohort, view: View) -> Children:
    sample, run = _sample(cohort, view), _run(cohort, view)
    stretches, (chosen, replaced) = sample_stretches(cohort, sample), _chosen(cohort, view)
    skipped = [Note("skipped", _NOT_ANALYSED, (sample,))] * (sample not in cohort.data.samples)
    notes = note_list([*skipped, *run_notes(cohort, [sample])])
    rows = [_stretch_row(sample, run, one) for one in stretches]
    titles = ["What happened", "Time", "Events", "Of the run", ""]
    listed = html.Div(plain_table(titles, rows), className="scrolls stretches")
    if chosen:
        return [notes, listed if rows else None, _form(sample, chosen, replaced)]
    buttons = [go("Add a stretch", stretch=f"0-{(run.n_events - 1) // 20}::{sample}")]
    if Stretch in map(type, stretches):
        label = "Remove the proposed stretches"
        buttons.insert(0, button(label, "accept", argument=sample, key="a", primary=True))
    return [notes, listed if rows else muted("No unsteady stretch was found."), row(*buttons)]


def _stretch_row(sample: str, run: RunCheck, one: Stretch) -> list[Children]:
    removed, state = isinstance(one, Removed), badge(*_STATES[type(one)])
    label, action = ("Put back", "put-back") if removed else ("Remove", "remove")
    ends = run.time_of(one.first), run.time_of(one.last + 1)
    argument = {"sample": sample, "first": one.first, "last": one.last, "replaces": one.first}
    return [
        [state, " ", one.reason],
        "{:.5g} to {:.5g}".format(*(round(end, 2) for end in ends)) if len(run.times) else "–",
        f"{one.first:,} to {one.last:,}",
        _percent(100 * one.size / run.n_events),
        row(
            link("Change", stretch=f"{one.first}-{one.last}:{one.first}:{sample}"),
            button("Keep", "keep", argument=argument) if type(one) is Stretch else None,
            button(label, action, argument=argument),
        ),
    ]


def _form(sample: str, chosen: Stretch, replaced: int | None) -> Children:
    look = {"allowDecimal": False, "allowNegative": False, "hideControls": True, "size": "xs"}
    field = partial(dmc.NumberInput, w=110, **look | kept((sample, chosen)))
    fields = [
        field(id=field_id("first"), label="From event", value=chosen.first),
        field(id=field_id("last"), label="To event", value=chosen.last),
    ]
    argument = {"sample": sample, "replaces": replaced}
    remove = button("Remove these events", "remove", argument=argument, key="a", primary=True)
    return row(submitting(row(*fields), remove), go("Cancel", stretch=None))


def _curves(cohort: Cohort, view: View) -> Chart:
    sample, run = _sample(cohort, view), _run(cohort, view)
    stretches, (chosen, replaced) = sample_stretches(cohort, sample), _chosen(cohort, view)
    few = shown_markers(run, stretches, _LEAST_STEADY)
    markers = run.markers if view.get("markers") == "all" else few
    others = [one for one in stretches if one.first != replaced]
    seconds = in_seconds(cohort, sample)
    figure = run_figure(run, markers, others, chosen=chosen, in_seconds=seconds)
    figure["layout"]["meta"]["run"]["sample"] = sample
    caption = (
        f"Lines are medians and grey bands hold half of the events, {_stage(cohort, sample)}. "
        "Amber is proposed, red is removed, grey is kept, and blue is your choice, which is not "
        "removed yet."
    )
    return Chart(showing(figure, sample, "run"), lambda: run_data(run), caption)


def _percent(value: float) -> str:
    return f"{value:.1f}%" if value >= 0.05 else "<0.1%"


def _accept(cohort: Cohort, press: Press) -> Outcome:
    count = decide_proposed(cohort, [press.argument] if press.argument else runs(cohort), Removed)
    where = press.argument or "all samples"
    done = f"Removed {count} stretch{'es' * (count != 1)} from {where}."
    if not press.argument and count < (stretch_states(stretches_table(cohort)) == "proposed").sum():
        done += " Runs that are over half unsteady are left: look at each, and remove it there."
    return Outcome(done)


def _remove(cohort: Cohort, press: Press) -> Outcome:
    asked = {**press.fields, **press.argument}
    sample, ends = asked["sample"], (asked.get("first"), asked.get("last"))
    if not all(str(end).isdecimal() for end in ends):
        raise InputError(sample, "the stretch has no ends", "Type both events' numbers.")
    first, last = (int(str(end)) for end in ends)
    remove_stretch(cohort, sample, first, last, instead_of=asked["replaces"])
    return Outcome(f"Removed events {first:,} to {last:,} from {sample}.", _NOTHING_CHOSEN)


def _keep(cohort: Cohort, press: Press) -> Outcome:
    sample, first, last = (press.argument[key] for key in ("sample", "first", "last"))
    if not decide_proposed(cohort, [sample], Kept, first):
        return Outcome("That stretch is no longer proposed.")
    return Outcome(f"Events {first:,} to {last:,} stay in {sample}.", _NOTHING_CHOSEN)


def _put_back(cohort: Cohort, press: Press) -> Outcome:
    sample, first, last = (press.argument[key] for key in ("sample", "first", "last"))
    if not put_back(cohort, [sample], first):
        return Outcome("That stretch is back already.")
    return Outcome(f"Put events {first:,} to {last:,} back in {sample}.", _NOTHING_CHOSEN)


PAGE = Page(
    name="runs",
    title="Runs",
    question="Was the instrument steady during this sample?",
    reading="Remove a stretch to leave it out of every result. Drag in the plot to add one, or "
    "drag a stretch's edge.",
    mathematics=(
        "Each window of events is embedded by Fourier features of the markers' ranks. The run is "
        "cut where the embedding or the rate changes. A part is proposed if it departs from the "
        "steady state by more than chance and more than the run's ordinary wandering."
    ),
    tiles=(
        Block("controls", _controls, reads=("sample", "markers")),
        Block("stretches", _stretches, "Stretches", needs=(_run,), uses=("sample", "stretch")),
        Plot("curves", _curves, "Against time", needs=(_run,), uses=_SHOWN_RUN, span=9),
        Block(
            "samples", _samples, "Samples", needs=(result(check_runs),), uses=("sample",), span=3
        ),
    ),
    actions={
        "accept": Action(_accept),
        "remove": Action(_remove),
        "keep": Action(_keep),
        "put-back": Action(_put_back),
        "download": csv_action("stretches", stretches_table),
    },
)
