"""Set-up: the markers that are analysed, and their names."""

from collections.abc import Mapping

from dash import html

from ...core.cohort import Cohort
from ...core.notes import Note, listing
from ...core.setup import (
    Layout,
    chosen_markers,
    layouts,
    marker_changes,
    marker_rows,
    matches_table,
)
from ..form import Edits, Form, saving, section, table
from ..page import Children, Outcome, Press, View
from ..widgets import badge, button, csv_download, muted, named, note_list, row
from ..workbench import OpenStudy

_MOST_COLUMNS = 12


def markers(study: OpenStudy, view: View) -> Children:
    snapshot = study.snapshot()
    form = Form((study.request.folder, snapshot.settings.aliases))
    panel, found = snapshot.selection.panel, layouts(snapshot)
    shown = found[:_MOST_COLUMNS]
    rows = [
        html.Tr(
            [
                html.Td(html.B(name) if name in panel.markers else name),
                html.Td(form.text(f"rename:{name}", "", w=130, **named(f"Rename {name} to"))),
                *(_cell(layout, name) for layout in shown),
            ]
        )
        for name in marker_rows(shown)
    ]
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
            note_list(Note("warning", text) for text in panel.notes),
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
    count = len(layout.samples)
    lines = [
        html.Div(f"{count:,} sample{'s' * (count > 1)}{', another panel' * other}"),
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
