"""On the Gates page: setting a threshold that follows a control, and where it lies."""

from functools import partial
from typing import Any

import dash_mantine_components as dmc
from dash import html

from ...core.cohort import BY_DATE, BY_FOLDER, Cohort
from ...core.controls import (
    USUAL_PERCENTILE,
    Following,
    control_options,
    release,
    set_threshold,
    thresholds_table,
)
from ...core.cytometry.markers import is_scatter
from ...core.errors import CannotAnswer
from ...core.history import Step
from ..page import Action, Block, Children, Outcome, Press, View
from ..selection import OWN_PLOT, selected_gate
from ..widgets import button, choices, field_id, grid, kept, muted, row

_AUTOMATIC = {"": "Automatic"}
_TITLES = {
    **{"sample": "Sample", "marker": "Marker", "threshold": "Threshold"},
    **{"percent_of_parent": "% of parent", "control": "Control", "control_events": "Its events"},
    **{"percentile": "Percentile", "note": "Note"},
}


def _form(cohort: Cohort, view: View) -> Children:
    gate, table = selected_gate(cohort, view), thresholds_table(cohort)
    if not (tubes := control_options(cohort)) and table.empty:
        return None
    name, own = cohort.index.short.get(gate, "all events"), table[table["population"] == gate]
    markers = (marker for sample in cohort.samples for marker in cohort.data.columns(sample))
    stains = [marker for marker in dict.fromkeys(markers) if not is_scatter(marker)]
    columns = {str(one): str(one) for one in (*cohort.sheet, BY_DATE, BY_FOLDER)}
    above = {g: cohort.index.short[g] for g in cohort.gates if cohort.index.is_within(gate, g)}

    def field(kind: Any, key: str, label: str, value: object = "", **look: Any) -> Children:
        look = {"size": "xs", "w": 130, **kept((cohort.data.folder, gate)), **look}
        return kind(id=field_id(f"threshold-{key}"), label=label, value=value, **look)

    choice = partial(field, dmc.Select, allowDeselect=False)
    fields = [
        field(dmc.TextInput, "name", "New gate below it", placeholder="Or move this one", w=150),
        choice("marker", "Marker", data=choices(_AUTOMATIC | {one: one for one in stains})),
        field(dmc.NumberInput, "percentile", "Percentile", USUAL_PERCENTILE, step=0.1, w=90),
        choice("control", "Control", data=choices(_AUTOMATIC | {one: one for one in tubes}), w=170),
        choice("by", "Of the same", data=choices(_AUTOMATIC | columns | {"none": "Nothing"})),
        choice("within", "Taken within", data=choices({"": "The parent"} | above)),
        button("Set in all samples", "threshold", argument=gate, primary=True),
        button("Stop following", "release", argument=gate) if len(own) else None,
    ]
    shown = own[list(_TITLES)].rename(columns=_TITLES)
    shown = shown if own["note"].any() else shown.drop(columns="Note")
    views = [{"sample": sample} for sample in own["sample"]]
    title = (
        f"{name} follows its control" if len(own) else f"Set a threshold by a control, in {name}"
    )
    hint = "The side follows its control from then on. A sample without one does not get the gate."
    parts = [
        html.Summary(title),
        muted(hint),
        row(*fields),
        grid(shown, views=views) if views else None,
    ]
    return html.Details(parts, open=bool(views), className="threshold")


def _set(cohort: Cohort, press: Press) -> Outcome:
    keys = "name", "marker", "percentile", "control", "by", "within"
    name, marker, typed, *tubes = (
        str(press.fields.get(f"threshold-{k}") or "").strip() for k in keys
    )
    if not typed.replace(".", "", 1).isdecimal():
        raise CannotAnswer("Type the percentile as a number, such as 99.5.")
    path = "/".join(filter(None, [press.argument, name]))
    proposal = set_threshold(cohort, Following(path, marker, float(typed), *tubes))
    proposal.accept()
    text = " ".join([f"{Step(proposal.decisions)}.", *map(str, proposal.notes[1:])])
    return Outcome(text, {**OWN_PLOT, "gate": path})


def _release(cohort: Cohort, press: Press) -> Outcome:
    (proposal := release(cohort, cohort.gating.find_gate(press.argument, "`population`"))).accept()
    return Outcome(f"{Step(proposal.decisions)}. It stays where it is.")


THRESHOLD = Block("threshold", _form, uses=("gate",), keeps=True)
THRESHOLD_ACTIONS = {
    "threshold": Action(_set, in_order=True),
    "release": Action(_release, in_order=True),
}
