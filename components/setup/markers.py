"""Set-up: the markers that are analysed, with their names, transforms and scaling."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from dash import html

from ...core.attention import scaling_notes
from ...core.cohort import Cohort, choose_markers
from ...core.cytometry.markers import is_scatter
from ...core.cytometry.scales import parse_transform
from ...core.errors import InputError
from ...core.notes import counted, listing
from ...core.setup import (
    Layout,
    chosen_markers,
    layouts,
    marker_changes,
    marker_rows,
    matches_table,
    without_scaling,
)
from ..form import Edits, Form, cells, foot, saving, section, table
from ..page import Children, Outcome, Press, View
from ..widgets import badge, button, csv_download, muted, named, note_list, row
from ..workbench import OpenStudy

_KINDS = {"auto": "Automatic", "logicle": "Logicle", "asinh": "Arcsinh", "none": "None (linear)"}
_SPELLINGS = {"arcsinh": "asinh", "linear": "none"}
_MOST_COLUMNS = 12


def transforms(study: OpenStudy, view: View) -> Children:
    snapshot, form = study.snapshot(), Form(study.request.folder)
    settings, panel = snapshot.settings, snapshot.selection.panel
    own = {panel.find(typed): text for typed, text in settings.transforms.items()}

    def line(title: str, marker: str, text: str, kinds: dict[str, str]) -> Children:
        kind, _, numbers = (part.strip() for part in text.casefold().partition(":"))
        kind = _SPELLINGS.get(kind, kind)
        return cells(
            title,
            form.choice(f"kind:{marker}", kinds, kind, w=150, **named(f"Transform of {title}")),
            form.text(f"numbers:{marker}", numbers, w=150, **named(f"Numbers of {title}")),
        )

    rows = [line("All but scatter", "", settings.transform, _KINDS)]
    for marker in choose_markers(snapshot.selection, settings)[0]:
        usual = "Linear, as scatter" if is_scatter(marker) else "As for all"
        rows.append(line(marker, marker, own.get(marker, ""), {"": usual, **_KINDS}))
    remark = "Numbers: a cofactor for Arcsinh; T,W,M,A or nothing for Logicle."
    return [table(("Marker", "Transform", "Numbers"), rows), form.save("transforms", remark)]


def in_use(cohort: Cohort, view: View) -> Children:
    rows = [cells(*line) for line in scaling_rows(cohort)]
    return [
        table(("Marker", "Transform in use", "0 stands for", "1 stands for"), rows),
        note_list(scaling_notes(cohort)),
        muted("It is the reference study's, and can only be fitted again there.")
        if cohort.borrowed
        else foot(
            button("Fit the scaling again", "refit"),
            muted("To today's samples. Distances and scores will change."),
        ),
    ]


def scaling_rows(cohort: Cohort) -> list[tuple[str, ...]]:
    """Each marker with its transform, and the ends of its span in the instrument's units."""
    space = cohort.pipeline.space
    ends = np.array([0.0, 1.0])
    return [
        (one.marker, one.transform, *map(_amount, space.unscale(one.marker, ends)))
        for one in space.scalings
    ]


def save_transforms(study: OpenStudy, press: Press) -> Outcome:
    snapshot, edits = study.snapshot(), Edits.of(press)
    panel = snapshot.selection.panel
    changes: dict[str, Any] = {}
    for marker in {**edits.changed("kind"), **edits.changed("numbers")}:
        text = _typed(edits, marker)
        if not marker:
            changes["transform"] = text
            continue
        saved = changes.get("transforms", snapshot.settings.transforms)
        others = {typed: t for typed, t in saved.items() if panel.find(typed) != marker}
        changes["transforms"] = others | ({marker: text} if text else {})
    return saving(snapshot, changes)


def refit(study: OpenStudy, press: Press) -> Outcome:
    settings = without_scaling(study.cohort(View()))
    return Outcome("The scaling is being fitted again.", settings=settings)


def _typed(edits: Edits, marker: str) -> str:
    kind, numbers = edits.text(f"kind:{marker}"), edits.text(f"numbers:{marker}")
    source = f"Not saved. {marker or 'Transform'}"
    if marker not in edits.changed("numbers"):
        numbers = ""  # They belong to the transform that was chosen before.
    elif numbers and kind not in ("asinh", "logicle"):
        cause = "only Arcsinh and Logicle take numbers"
        raise InputError(source, cause, "Choose one of them, or delete the numbers.")
    if kind == "asinh" and not numbers:
        remedy = "Type it under Numbers: 5 is usual for mass cytometry, 150 for fluorescence."
        raise InputError(source, "Arcsinh needs a cofactor", remedy)
    text = f"{kind}:{numbers}" if numbers else kind
    try:
        if numbers:
            parse_transform(text, top=1.0)
    except InputError as error:
        remedy = "Give Arcsinh a number above 0, or Logicle four, as in 262144,0.5,4.5,0."
        raise InputError(source, f"{numbers} makes no scale", remedy) from error
    return text


def _amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def markers(study: OpenStudy, view: View) -> Children:
    snapshot = study.snapshot()
    form = Form((study.request.folder, snapshot.settings.aliases))
    panel, found = snapshot.selection.panel, layouts(snapshot)
    shown = found[:_MOST_COLUMNS]
    rows = []
    for name in marker_rows(shown):
        title = html.Td(html.B(name) if name in panel.markers else name)
        rename = html.Td(form.text(f"rename:{name}", "", w=130, **named(f"Rename {name} to")))
        rows.append(html.Tr([title, rename, *(_cell(layout, name) for layout in shown)]))
    headings = [_heading(layout, other=layout.panel is not panel) for layout in shown]
    legend = row(
        muted("Each cell gives the file's label and detector."),
        badge("Assumed from another spelling or an alias", "warning"),
        badge("Missing", "bad"),
        badge("Skipped: time or bookkeeping"),
    )
    hidden = sum(len(layout.samples) for layout in found[_MOST_COLUMNS:])
    return [
        section(
            "Analysed markers",
            "Only a marker that every sample has can be analysed.",
            form.ticks("markers", panel.markers, chosen_markers(snapshot)),
            note_list(panel.notes),
        ),
        section(
            "Markers × samples",
            "Samples with the same channels share a column. Give two rows one name to join them.",
            legend,
            table(("Marker", "Rename to", *headings), rows),
            muted(f"{hidden} samples with rarer channels are in the download.") if hidden else None,
        ),
        _aliases(form, snapshot.settings.aliases),
        form.save("markers", "", button("Download the table", "matches")),
    ]


def save_markers(study: OpenStudy, press: Press) -> Outcome:
    snapshot, edits = study.snapshot(), Edits.of(press)
    renames, (_, dropped) = edits.changed("rename"), edits.ticked("aliases")
    return saving(snapshot, marker_changes(snapshot, *edits.ticked("markers"), renames, dropped))


def download_matches(study: OpenStudy, press: Press) -> Outcome:
    snapshot = study.snapshot()
    return Outcome(download=csv_download(Cohort.of(snapshot), "markers", matches_table(snapshot)))


def _heading(layout: Layout, *, other: bool) -> Children:
    lines = [
        html.Div(counted(len(layout.samples), "sample") + ", another panel" * other),
        html.Small(listing(layout.samples, 1)),
    ]
    return html.Div(lines, title=listing(layout.samples, 60))


def _cell(layout: Layout, marker: str) -> Children:
    if not (hit := layout.find(marker)):
        usual = any(marker in columns for columns in layout.panel.columns.values())
        return html.Td("missing", className="missing") if usual else html.Td("–")
    channel, match = hit
    text = " · ".join(dict.fromkeys(filter(None, (channel.label, channel.name))))
    return html.Td(text if match == "matched" else f"{text} ({match})", className=match)


def _aliases(form: Form, aliases: Mapping[str, str]) -> Children:
    labels = {given: f"{given} → {meant}" for given, meant in aliases.items()}
    ticks = form.ticks("aliases", labels, aliases)
    return section("Aliases", "Untick one to remove it.", ticks) if aliases else None
