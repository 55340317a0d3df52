"""Set-up: the gates that count as populations, their parents, and matches between trees."""

import numpy as np
from dash import html

from ...core.cohort import Cohort
from ...core.cytometry.names import path_key, population_key
from ...core.embedding import require_gates
from ...core.notes import listing
from ...core.setup import PopulationMatch, population_changes, population_matches
from ..form import Edits, Form, cells, saving, section, table
from ..page import Children, Outcome, Press, View
from ..widgets import badge, button, named, note_list
from ..workbench import OpenStudy

_APART, _AUTOMATIC = "\0apart", ""
_MOST_ROWS = 100
_INDENT = "\u2003\u2002"


def trees(cohort: Cohort, view: View) -> Children:
    form = Form((cohort.data.folder, cohort.settings.matches, cohort.settings.parents))
    parts = [part for part in (_matches(cohort, form), _parents(cohort, form)) if part]
    if not parts:
        return "Every gated sample has the same gates, so there is nothing to match."
    return [*parts, form.save("trees")]


def save_trees(study: OpenStudy, press: Press) -> Outcome:
    snapshot, edits = study.snapshot(), Edits.of(press)
    changes = {}
    for name in ("matches", "parents"):
        changed = edits.changed(name)
        keys = {path_key([gate]) for gate in changed}
        saved = getattr(snapshot.settings, name).items()
        kept = {gate: value for gate, value in saved if path_key([gate]) not in keys}
        changes[name] = kept | {g: new.replace(_APART, "") for g, new in changed.items() if new}
    return saving(snapshot, changes)


def _matches(cohort: Cohort, form: Form) -> Children:
    chosen = {path_key([gate]): match for gate, match in cohort.settings.matches.items()}
    found = sorted(
        population_matches(cohort), key=lambda m: (not (m.doubtful or m.suggested), not m.matched)
    )
    short, rows = cohort.index.short, []
    for match in found[:_MOST_ROWS]:
        value = chosen.get(path_key([match.path]))
        held = {gate for sample in match.samples for gate in cohort.index.columns[sample]}
        automatic = f"Automatic: {short[match.counted_as]}" if value is None else "Automatic"
        options = {_AUTOMATIC: automatic, _APART: "Keep apart"}
        options |= {g: short[g] for g in cohort.gates if g not in held or g == value}
        value = _AUTOMATIC if value is None else value or _APART
        choice = form.choice(f"matches:{match.path}", options, value, w=260, **named(match.path))
        samples = html.Span(len(match.samples), title=listing(match.samples, 30))
        rows.append(cells(match.path, samples, choice, _evidence(cohort, match)))
    hint = (
        "Gates with the same name and a shared axis are one population, even under other parents. "
        "Match other names here, or keep a gate apart."
    )
    titles = ("Gate, as these samples have it", "Samples", "Counted as", "Its events")
    return section("Gates that differ between samples", hint, table(titles, rows)) if rows else None


def _evidence(cohort: Cohort, match: PopulationMatch) -> Children:
    if not match.looks_like:
        return "Too few events to tell"
    name = cohort.index.short[match.looks_like]
    if match.doubtful or match.suggested:
        remark = badge("check" if match.doubtful else "probably the same", "warning")
        return [f"Look like {name} ", remark]
    return "Fit the match" if match.matched else "Suggest no match"


def _parents(cohort: Cohort, form: Form) -> Children:
    labelled = [sample for sample in cohort.gated if cohort.data.samples[sample].has_labels]
    stated = {population_key(label): parent for label, parent in cohort.settings.parents.items()}
    paths = (path for name in labelled for path in cohort.gating.summaries[name].imported_paths)
    labels = list({p[-1]: 0 for p in paths if len(p) == 1 or population_key(p[-1]) in stated})
    rows = []
    for label in labels[:_MOST_ROWS]:
        options = {"": "None"} | {other: other for other in labels if other != label}
        value = stated.get(population_key(label), "")
        choice = form.choice(f"parents:{label}", options, value, w=260, **named(label))
        rows.append(cells(label, choice))
    hint = "A parent counts its children's events too, and they are given as shares of it."
    return section("Parents of labels", hint, table(("Label", "Parent"), rows)) if rows else None


def populations(cohort: Cohort, view: View) -> Children:
    require_gates(cohort)
    form, index = Form(cohort.data.folder), cohort.index
    chosen = bool(cohort.settings.populations)
    parents, parent = {"": "All events", **index.short}, cohort.gating.populations.parent or ""
    counts = [cohort.gating.counts(sample) for sample in cohort.gated]
    labels = {}
    for gate, path in index.paths.items():
        own = [count[gate] for count in counts if gate in count]
        where = f", in {len(own)} of {len(counts)} samples" if len(own) < len(counts) else ""
        labels[gate] = f"{_INDENT * (len(path) - 1)}{path[-1]} ({np.median(own):,.0f}{where})"
    automatic = button("Choose automatically", "reset", argument="populations", disabled=not chosen)
    return [
        section(
            "Work within",
            "Proportions are then shares of this gate, such as live single cells.",
            form.choice("parent", parents, parent, label="Parent", w=320),
        ),
        section(
            "Chosen by you" if chosen else "Chosen automatically: the deepest that do not overlap",
            "Tick gates that do not overlap. In brackets, the events in a typical sample.",
            form.ticks("populations", labels, cohort.populations),
            note_list(cohort.gating.populations.notes),
        ),
        form.save("populations", "", automatic),
    ]


def save_populations(study: OpenStudy, press: Press) -> Outcome:
    snapshot, edits = study.snapshot(), Edits.of(press)
    changes = population_changes(snapshot, edits.settings("parent"), *edits.ticked("populations"))
    return saving(snapshot, changes)
