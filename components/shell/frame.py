"""The frame around the pages, and the frames of their tiles."""

import json
from functools import partial
from itertools import pairwise
from typing import Any

import dash_mantine_components as dmc
from dash import dcc, html

from ...core.embedding import describe_device
from ...core.errors import InputError
from ..history.page import PAGE as HISTORY
from ..history.page import undo_hint
from ..page import Children, FolderBlock, Page, Plot, Tile, View
from ..widgets import badge, button, command, data_attributes, link, named
from ..workbench import Workbench
from .menu import ENTRIES, MENU

_GRAPH_CONFIG: Any = {"displayModeBar": False, "showSendToCloud": False, "showTips": False}
_STORES = ("page", "heading", "press", "analyse", "progress", "analysed")


def layout(run_id: str) -> Children:
    """What stays on screen whichever page is open."""
    menu = [html.Div([html.H2(step), *map(_entry, MENU[step])], className="step") for step in MENU]
    theme_button = html.Button(
        "Light / dark", className="button", **data_attributes(theme="toggle")
    )
    job = [
        html.Span(id="job-text"),
        html.Progress(max="1"),
        html.Button("Cancel", id="cancel", className="button"),
        button("Resume", "resume"),
    ]
    header = [
        html.Div([html.Img(src="/assets/icon.svg", alt=""), "gatescope"], className="brand"),
        html.Div(id="study-heading", className="row"),
        html.Div(job, id="job", role="status"),
        # Never disabled, since a key may come before the answer to the press before it.
        html.Span(command("Undo", "undo", argument=False, key="u"), id="undo"),
        html.Span(command("Redo", "undo", argument=True, key="y"), id="redo"),
        _link(HISTORY, className="button"),
        button("Report", "report"),
    ]
    body = [
        html.A("Skip to the page", href="#content", className="skip"),
        html.Header(header),
        html.Nav([*menu, html.Div(id="device"), theme_button], **named("Pages")),
        *(html.Div(list(map(_link, tabs)), className="tabs") for tabs in ENTRIES if tabs[1:]),
        html.Main(id="content", tabIndex=-1),
        html.Div(id="refused", role="alert"),
        html.Div(id="toast", role="alert"),
        html.Dialog([html.P(), html.A("Reload", href="/", className="button")], id="lost"),
        *(dcc.Store(id=name) for name in _STORES),
    ]
    theme: Any = {"fontFamily": "Inter, system-ui, sans-serif", "defaultRadius": "sm"}
    shell = html.Div(body, id="shell", **data_attributes(run=run_id))
    return dmc.MantineProvider(shell, theme=theme, defaultColorScheme="auto")


def _link(page: Page, *more: Children, **look: Any) -> Children:
    data = data_attributes(view={"page": page.name}, page=page.name)
    return html.A([page.title, *more], href=f"/{page.name}", **data, **look)


def _entry(tabs: tuple[Page, ...]) -> Children:
    """It opens its first tab, and names the others."""
    others = html.Small(", ".join(page.title for page in tabs[1:]))
    return _link(tabs[0], others, **data_attributes(tabs=" ".join(page.name for page in tabs)))


def heading(bench: Workbench, view: View) -> tuple[Children, ...]:
    """The study's name with what this view changes in it, the device, and what Undo would do."""
    parts: list[Children] = []
    hints, without, device = ["", ""], view.get("without"), bench.first.request.device
    try:
        study = bench.study(view)
        parts.append(html.B(study.request.folder.name, title=str(study.request.folder)))
        hints = [undo_hint(study, redo=redo) for redo in (False, True)]
        markers, saved = study.cohort(view).markers, study.cohort(View()).data
        if markers == saved.markers:
            without = ""  # It has been saved since this address was left.
        device = saved.device
        if saved.simulated:
            parts.append(badge("Simulated data", "warning"))
        if any(one.awaits_unmixing for one in saved.samples.values()):
            shown = link("Raw spectra: unmix them next", page="compensation")
            title = "Until then the channels are detectors, and no result is about markers."
            parts.append(html.Span(shown, className="trial", title=title))
        if saved.normalisation:
            shown = link("Normalised", page="normalise")
            title = "Medians, embeddings and estimates use normalised values."
            parts.append(html.Span(shown, className="trial", title=title))
    except InputError:
        pass  # The page says what is wrong.
    if view.get("sigma"):
        parts.append(
            _trial(["σ = ", html.Output(view["sigma"], **data_attributes(shows="sigma"))], "sigma")
        )
    if without:
        parts.append(_trial(f"Without {without}", "without"))
    return parts, [html.B("Computing on"), describe_device(device)], *hints


def _trial(text: Children, key: str) -> Children:
    buttons = [button("Save", f"save-{key}"), link("Drop", **{key: None})]
    title = "In use on every page of this tab. Save it to keep it for the study."
    return html.Span([html.Span(text), *buttons], className="trial", title=title)


def page_frame(page: Page, view: dict[str, str]) -> Children:
    """A page's heading and empty tiles, each of which then asks for its content."""
    reading: list[Children] = [page.reading]
    if page.mathematics:
        target = html.Button("The mathematics", className="link mathematics")
        events: Any = {"hover": True, "focus": True, "touch": True}
        tip = dmc.Tooltip(target, label=page.mathematics, multiline=True, w=440, events=events)
        reading.append(tip)
    head = [_onward(page), html.H1(page.question), html.Div(reading, className="muted")]
    return [
        html.Div(head, className="heading"),
        html.Div([_frame(page, tile, view) for tile in page.tiles], className="tiles"),
    ]


def _onward(page: Page) -> Children:
    """The way to the following step. Before the work has begun, the Overview knows it."""
    for step, following in pairwise(list(MENU)[1:]):
        if any(page in tabs for tabs in MENU[step]):
            name = MENU[following][0][0].name
            text = f"Next step: {following.lower()} →"
            return html.A(
                text, href=f"/{name}", className="onward", **data_attributes(view={"page": name})
            )
    return None


def part_id(tile: Any, kind: Any, part: str) -> dict[str, Any]:
    """The id of a part of a tile's frame."""
    return {"tile": tile, "kind": kind, "part": part}


def _frame(page: Page, tile: Tile, view: dict[str, str]) -> Children:
    name = f"{page.name}/{tile.name}"
    head: list[Children] = [html.H2(tile.title)]
    if isinstance(tile, Plot):
        kind = "plot"
        link_to = partial(html.Button, className="link")
        images = [link_to(form.upper(), **data_attributes(image=form)) for form in ("svg", "png")]
        data = link_to(
            "CSV", **data_attributes(action="figure-data", argument=json.dumps(tile.name))
        )
        head.append(html.Div([*images, data], className="downloads", title="Download"))
        graph = dcc.Graph(id=part_id(name, kind, "graph"), config=_GRAPH_CONFIG, responsive=False)
        body = [graph, html.Div(id=part_id(name, kind, "caption"), className="muted caption")]
    else:
        kind = "block"
        body = [html.Div(id=part_id(name, kind, "content"))]
    about = {
        "kind": kind,
        "leads": tile.leads,
        "uses": [*tile.uses, "without"],
        "steady": isinstance(tile, FolderBlock),
    }
    children = [
        html.Div(head, className="head") if tile.title else None,
        html.P(tile.hint, className="muted hint") if tile.hint else None,
        html.Div(id=part_id(name, kind, "message"), className="message"),
        html.Div(body, className="body"),
        dcc.Store(id=part_id(name, kind, "asked"), data={"view": view}),
        dcc.Store(id=part_id(name, kind, "state")),
    ]
    return html.Section(
        children,
        key=f"{name}{view.get('study')}",
        className=f"tile{' card' * bool(tile.title)}{' keeps' * tile.keeps}",
        style={"--span": tile.span},
        **data_attributes(tile=name, about=about, asked=view),
    )
