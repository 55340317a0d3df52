"""Set-up: its steps, the saved settings, and the way back from a bad one. It always works."""

from collections.abc import Callable
from typing import Any

from dash import html

from ...core.cohort import Cohort, WorkspaceChoice
from ...core.errors import CannotAnswer, InputError
from ...core.notes import listing
from ...core.setup import blamed, default, find_problem, population_matches
from ...core.store.location import SETTINGS_NAME, open_store
from ...core.store.settings import TITLES, NotUtf8, load_settings, shown
from ...core.store.settings_repair import repair_settings
from ..form import Edits, Form, cells, saving, table
from ..page import Action, Block, Children, FolderBlock, Outcome, Page, Press, Tile, View
from ..widgets import badge, button, go, link, muted, row
from ..wording import flag, on_screen
from ..workbench import OpenStudy
from . import reference
from .folder import browser, uploader
from .markers import (
    download_matches,
    in_use,
    markers,
    refit,
    save_markers,
    save_transforms,
    transforms,
)
from .populations import populations, save_populations, save_trees, trees
from .samples import found, samples, save_samples, save_sources, sources

_STEPS = {
    "folder": "Folder",
    "gates": "Workspace",
    "samples": "Samples",
    "markers": "Markers",
    "transforms": "Transforms",
    "populations": "Populations",
    "reference": "Reference study",
    "settings": "All settings",
}


def randomness(study: OpenStudy, view: View) -> Children:
    settings, form = study.snapshot().settings, Form(study.request.folder)
    numeric: dict[str, Any] = {"w": 130, "inputProps": {"inputMode": "numeric"}}
    return [
        row(
            form.text("features", str(settings.features), label="Features", **numeric),
            form.text("seed", str(settings.seed), label="Seed", **numeric),
            form.text("author", settings.author, label="Author", placeholder=settings.user, w=130),
        ),
        muted(
            "More features give finer distances and take longer; 1000 suits most studies. The seed "
            "decides which are drawn: a finding that goes away with another seed is not firm. "
            "The history names the author, or else this computer's user."
        ),
        form.save(
            "randomness", "Other features, or another seed, have every sample analysed again."
        ),
    ]


def saved(study: OpenStudy, view: View) -> Children:
    snapshot = study.snapshot()
    in_file, rows = load_settings(snapshot.store, {}), []
    for name, title in TITLES.items():
        value, in_use = getattr(in_file, name), getattr(snapshot.settings, name)
        if value != default(name) or in_use != value:
            text = [shown(value)]
            if in_use != value:
                why = "This run uses" if snapshot.settings.is_option(name) else "The reference has"
                text += [" ", badge(f"{why} {shown(in_use)}", "warning")]
            rows.append(cells(title, text, button("Reset", "reset", argument=name)))
    return [
        table(("Setting", "Saved", ""), rows) if rows else muted("Every setting has its default."),
        muted(f"Kept in {snapshot.store.settings_files[-1]}"),
    ]


def save_randomness(study: OpenStudy, press: Press) -> Outcome:
    return saving(study.snapshot(), Edits.of(press).settings("features", "seed", "author"))


def reset(study: OpenStudy, press: Press) -> Outcome:
    name = press.argument
    if name not in TITLES:
        raise InputError(str(name), "there is no such setting", "Reload the page.")
    changes = {name: default(name)}
    return Outcome(f"Back to the default: {TITLES[name].lower()}.", settings=changes)


def repair(study: OpenStudy, press: Press) -> Outcome:
    copy, lost = repair_settings(open_store(study.request.folder, study.request.store))
    return Outcome(f"Taken out: {listing(lost)}. The file as it was is kept as {copy.name}.")


def _step(view: View) -> str:
    return view.choice("step", list(_STEPS))


def _matches(cohort: Cohort, view: View) -> object:
    return population_matches(cohort) if _step(view) == "populations" else None


def _steps(study: OpenStudy, view: View) -> Children:
    """The menu of the page. `assets/setup.css` shows only the tiles of its current step."""
    current: dict[str, Any] = {"aria-current": "step"}
    items = [
        html.Li(link(title, step=name), **(current if name == _step(view) else {}))
        for name, title in _STEPS.items()
    ]
    return [html.Ul(items, className=f"steps at-{_step(view)}"), _problem(study), _options(study)]


def _problem(study: OpenStudy) -> Children:
    try:
        snapshot = study.snapshot()
    except InputError as unreadable:
        mendable = SETTINGS_NAME in unreadable.source and not isinstance(unreadable, NotUtf8)
        mend = button("Take out what cannot be read", "repair") if mendable else None
        return _alert(str(unreadable), mend)
    error, settings = find_problem(snapshot), snapshot.settings
    if error is None:
        return None
    if isinstance(error, WorkspaceChoice):
        rivals = (button(name, "choose-workspace", argument=name) for name in error.rivals)
        return _alert("These workspaces gate the same samples. Which should be used?", *rivals)
    name = blamed(error, settings)
    if name == "include_samples":
        return _alert(f"{error.cause.capitalize()}.", go("Choose the samples", step="samples"))
    suspects = [name] if name else ["workspace", "gate_files", "event_tables"]
    resets = [
        button(f"Reset: {TITLES[own].lower()}", "reset", argument=own)
        for own in suspects
        if getattr(settings, own) != default(own)
    ]
    return _alert(f"{TITLES[name]}: {error.cause}. {error.remedy}" if name else str(error), *resets)


def _alert(text: str, *buttons: Children) -> Children:
    return html.Div([html.P(on_screen(text)), row(*buttons)], className="alert bad", role="alert")


def _options(study: OpenStudy) -> Children:
    try:
        settings = study.snapshot().settings
    except InputError:
        return None
    given = [
        html.Code(f"{flag(name)} {shown(value)}")
        for name in TITLES
        if study.request.options.get(name) is not None and (value := getattr(settings, name)) != ()
    ]
    opening = "gatescope was started with options that override the saved settings: "
    text: Children = [opening, *given, " A change that you save here wins over them."]
    return html.Div(text, className="alert") if given else None


def _tile(
    name: str,
    title: str,
    render: Callable[[Any, View], Children],
    kind: type[Tile] = FolderBlock,
    **look: Any,
) -> Tile:
    """A tile that is drawn only at the step that its name begins with."""

    def at_step(subject: Any, view: View) -> Children:
        try:
            return render(subject, view) if name.startswith(_step(view)) else None
        except InputError as error:
            late = f"{error} A saved choice can be reset under All settings."
            above = "This shows once the problem above is put right."
            raise CannotAnswer(above if kind is FolderBlock else late) from error

    uses = ("step", *look.pop("uses", ()))
    return kind(name, at_step, title, uses=uses, prefetch=False, **look)


PAGE = Page(
    name="setup",
    title="Set-up",
    question="Which files, samples and markers should be analysed?",
    reading="Nothing changes until you press Save. Your data files are never changed.",
    tiles=(
        FolderBlock("steps", _steps, uses=("step",)),
        _tile("folder-open", "Open a folder", browser, uses=("browse",), span=7),
        _tile("folder-upload", "Upload files", uploader, uses=("browse", "into"), span=5),
        _tile("gates-form", "Where the gates come from", sources, span=6),
        _tile("gates-files", "Found in the folder", found, span=6),
        _tile("samples-form", "Samples", samples),
        _tile("markers-form", "Markers", markers),
        _tile(
            "transforms-form",
            "Transforms",
            transforms,
            span=6,
            hint="For the analysis and the plots. Gates keep the scales that they were drawn on.",
        ),
        _tile(
            "transforms-scaling",
            "In use",
            in_use,
            kind=Block,
            span=6,
            hint="Each marker is scaled to run from 0 to 1, alike in all samples.",
        ),
        _tile(
            "populations-form",
            "Populations",
            populations,
            kind=Block,
            hint="The bandwidth and the proportions use these gates. Every gate is checked anyway.",
        ),
        _tile("populations-trees", "Gating trees", trees, kind=Block, needs=(_matches,)),
        _tile("reference-choice", "Reference study", reference.choice, span=6),
        _tile("reference-state", "In use", reference.in_use, kind=Block, span=6),
        _tile("reference-freeze", "Freeze this study", reference.freezing, kind=Block),
        _tile("settings-saved", "Saved settings", saved, span=8),
        _tile("settings-form", "Features, seed and author", randomness, span=4),
    ),
    actions={
        name: Action(run, on_folder=True)
        for name, run in {
            "sources": save_sources,
            "samples": save_samples,
            "markers": save_markers,
            "matches": download_matches,
            "transforms": save_transforms,
            "refit": refit,
            "populations": save_populations,
            "trees": save_trees,
            "randomness": save_randomness,
            "reset": reset,
            "repair": repair,
            "reference": reference.save_choice,
        }.items()
    }
    | {
        "reference-state": Action(reference.accept_state),
        "freeze": Action(reference.download_frozen, heavy=True),
    },
)
