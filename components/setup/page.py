"""Set-up: the folder and the settings. It works even when no other page can."""

from collections.abc import Callable
from typing import Any

from dash import html

from ...core.cohort import Cohort, WorkspaceChoice
from ...core.errors import CannotAnswer, InputError
from ...core.setup import blamed, default, find_problem, population_matches
from ...core.store.location import SETTINGS_NAME
from ...core.store.settings import TITLES, NotUtf8, shown
from ..page import Action, Block, Children, FolderBlock, Page, Tile, View
from ..widgets import button, go, link, row
from ..wording import flag, on_screen
from ..workbench import OpenStudy
from .folder import browser, uploader
from .gates import found, save_sources, sources
from .markers import download_matches, markers, save_markers
from .populations import populations, save_populations
from .samples import samples, save_samples
from .saved import randomness, repair, reset, save_randomness, saved
from .transforms import in_use, refit, save_transforms, transforms
from .trees import save_trees, trees

_STEPS = {
    "folder": "Folder",
    "gates": "Workspace",
    "samples": "Samples",
    "markers": "Markers",
    "transforms": "Transforms",
    "populations": "Populations",
    "settings": "All settings",
}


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
        return _alert(
            str(unreadable), button("Take out what cannot be read", "repair") if mendable else None
        )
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
    remark = " A change that you save here wins over them."
    text: Children = [
        "gatescope was started with options that override the saved settings: ",
        *given,
        remark,
    ]
    return html.Div(text, className="alert") if given else None


def _tile(
    name: str,
    title: str,
    render: Callable[[Any, View], Children],
    *,
    kind: type[Tile] = FolderBlock,
    uses: tuple[str, ...] = (),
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

    return kind(
        name=name, title=title, render=at_step, uses=("step", *uses), prefetch=False, **look
    )


PAGE = Page(
    name="setup",
    title="Set-up",
    question="Which files, samples and markers should be analysed?",
    reading="Nothing changes until you press Save. Your data files are never changed.",
    tiles=(
        FolderBlock(name="steps", render=_steps, uses=("step",)),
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
        }.items()
    },
)
