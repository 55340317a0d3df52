"""Set-up: the markers that are analysed, and their names."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from dash import html

from ....core.cytometry.marker_names import marker_key
from ....core.cytometry.panel import find_marker
from ....core.errors import InputError
from ....core.study.cohort import Cohort
from ....core.study.loading.folder import Snapshot
from ....core.study.loading.selection import choose_markers
from ....core.study.lookup import resolve
from ....core.study.notes import Note, listing
from ...page import Children, Outcome, Press, View
from ...widgets import badge, button, csv_download, muted, note_list, row
from ...workbench import OpenStudy
from .checks import saving, with_changes
from .form import Edits, Form, named, section, table, without
from .matches import Layout, layouts, matches_table, row_names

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
        for name in row_names(shown)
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
            form.ticks("markers", panel.markers, _chosen(snapshot)),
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
    changes = _ticked(snapshot, *edits.ticked("markers"))
    renames, (_, dropped) = edits.changed("rename"), edits.ticked("aliases")
    if renames or dropped:
        before = with_changes(snapshot, changes)
        aliases = {k: v for k, v in snapshot.settings.aliases.items() if k not in dropped}
        for old, new in renames.items():
            aliases = _renamed(before, aliases, old, new)
        changes |= {"aliases": aliases, **_following(before, aliases)}
    return saving(snapshot, changes)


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


def _chosen(snapshot: Snapshot) -> tuple[str, ...]:
    try:
        return choose_markers(snapshot.selection, snapshot.settings)[0]
    except InputError:
        return ()


def _ticked(snapshot: Snapshot, added: list[str], removed: list[str]) -> dict[str, Any]:
    """Leaving a marker out is saved as that; only one beyond the default needs the whole list."""
    if not added and not removed:
        return {}
    find = partial(find_marker, markers=snapshot.selection.panel.markers)
    excluded = without(snapshot.settings.exclude_markers, (*added, *removed), find)
    changes = {"exclude_markers": [*excluded, *removed]}
    if set(added) - set(_chosen(with_changes(snapshot, changes))):
        wanted = {*_chosen(snapshot), *added} - set(removed)
        changes["markers"] = [m for m in snapshot.selection.panel.markers if m in wanted]
    return changes


def _renamed(snapshot: Snapshot, aliases: dict[str, str], old: str, new: str) -> dict[str, str]:
    """The aliases under which exactly the channels of the row ``old`` are called ``new``."""
    found = layouts(snapshot)
    owners = [(layout, hit[0]) for layout in found if (hit := layout.find(old))]
    if marker_key(old) != marker_key(new) and any(layout.find(new) for layout, _ in owners):
        cause = f"a sample has both {old} and {new}, so they cannot be one marker"
        raise InputError("Not saved. Aliases", cause, "Choose another name.")
    moved = {k: new if marker_key(v) == marker_key(old) else v for k, v in aliases.items()}
    wanted = {(sample, channel.name) for layout, channel in owners for sample in layout.samples}
    wanted |= _called(snapshot, aliases, new)
    labels = {channel.label or channel.name for _, channel in owners}
    # An alias can name a marker, a label or a detector, and must catch no other channel.
    for keys in ((), (old,), sorted(labels), sorted({channel.name for _, channel in owners})):
        tried = moved | dict.fromkeys(keys, new)
        if _called(snapshot, tried, new) == wanted and new in tried.values():
            return tried
    cause = f"{old} cannot be named {new} without renaming other channels too"
    raise InputError("Not saved. Aliases", cause, "Leave out the samples that differ.")


def _called(snapshot: Snapshot, aliases: Mapping[str, str], marker: str) -> set[tuple[str, str]]:
    """The samples' channels that these aliases make the marker."""
    found = layouts(with_changes(snapshot, {"aliases": aliases, "panel": ""}))
    hits = ((layout, hit) for layout in found if (hit := layout.find(marker)))
    return {(s, hit[0].name) for layout, hit in hits if hit[1] != "skipped" for s in layout.samples}


def _names(found: list[Layout]) -> dict[tuple[str, str], str]:
    """The marker of each sample's channels."""
    return {
        (sample, channel.name): marker
        for layout in found
        for marker, channel in layout.markers.items()
        for sample in layout.samples
    }


def _following(snapshot: Snapshot, aliases: Mapping[str, str]) -> dict[str, Any]:
    """The settings that name markers, under the names that new aliases give them."""
    settings, panel = snapshot.settings, snapshot.selection.panel
    after = _names(layouts(with_changes(snapshot, {"aliases": aliases, "panel": ""})))
    usual = layouts(snapshot)[0]
    now = {m: after.get((usual.samples[0], c.name), m) for m, c in usual.markers.items()}

    def follow(typed: str) -> str:
        return now.get(find_marker(typed, panel.markers) or "", typed)

    changes: dict[str, Any] = {"transforms": {follow(k): v for k, v in settings.transforms.items()}}
    renamed = (replace(scaling, marker=follow(scaling.marker)) for scaling in settings.scaling)
    changes["scaling"] = list(dict.fromkeys([*settings.scaling, *renamed]))
    for name in ("markers", "exclude_markers"):
        known, unknown = resolve(getattr(settings, name), lambda t: find_marker(t, panel.markers))
        changes[name] = [*map(follow, known), *unknown]
    return changes
