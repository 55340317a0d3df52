"""The few callbacks that serve every page. `assets/view.js` is their other half."""

import time
import traceback
from dataclasses import replace
from typing import Any

from dash import ALL, MATCH, ClientsideFunction, Dash, Input, Output, State, ctx, no_update

from ..core.errors import CannotAnswer, InputError
from ..core.study.storage.results import Pending
from .actions import find_action, perform
from .jobs.manager import SpawningManager
from .jobs.worker import analyse
from .messages import WAITING, unexpected
from .page import Press, View
from .pages import PAGES
from .shell import heading, page_frame, part_id
from .tiles import Drawn, Painter
from .workbench import OpenStudy, Workbench

_START_SECONDS = 20


def register(app: Dash, bench: Workbench, manager: SpawningManager) -> None:
    _register_tiles(app, bench)
    _register_work(app, bench, manager)
    for function, trigger in (
        ("start", Input("shell", "id")),
        ("onControl", Input({"control": ALL, "setup": ALL}, "value")),
        ("onTile", Input(part_id(ALL, ALL, "state"), "data")),
        ("onOutcome", Input("outcome", "data")),
        ("onStatus", Input("status", "data")),
    ):
        app.clientside_callback(ClientsideFunction("gatescope", function), trigger)


def _register_tiles(app: Dash, bench: Workbench) -> None:
    painter = Painter(bench)

    def draw(name: str, asked: dict[str, Any]) -> tuple[Drawn, dict[str, Any]]:
        page, tile = name.split("/")
        drawn = painter.draw(PAGES[page], PAGES[page].tile(tile), asked["view"])
        if drawn.message is WAITING and asked.get("spinning"):
            drawn = replace(drawn, message=no_update)  # drawn again, it would flicker
        return drawn, {"state": drawn.state, "time": time.time()}

    @app.callback(Output("content", "children"), Input("page", "data"), prevent_initial_call=True)
    def show_page(asked: dict[str, Any]) -> Any:
        return page_frame(PAGES[asked["view"]["page"]], asked["view"])

    @app.callback(
        Output("study-heading", "children"),
        Output("device", "children"),
        Input("heading", "data"),
        prevent_initial_call=True,
    )
    def show_heading(asked: dict[str, Any]) -> Any:
        return heading(bench, View(asked["view"]))

    @app.callback(
        Output(part_id(MATCH, "plot", "graph"), "figure"),
        Output(part_id(MATCH, "plot", "caption"), "children"),
        *_tile_wiring("plot"),
    )
    def show_plot(asked: dict[str, Any], name: dict[str, str]) -> Any:
        drawn, state = draw(name["tile"], asked)
        chart = drawn.content
        shown = (chart.figure, chart.caption) if chart else (no_update, None)
        return *shown, drawn.message, state

    @app.callback(Output(part_id(MATCH, "block", "content"), "children"), *_tile_wiring("block"))
    def show_block(asked: dict[str, Any], name: dict[str, str]) -> Any:
        drawn, state = draw(name["tile"], asked)
        return drawn.content, drawn.message, state


def _tile_wiring(kind: str) -> list[Any]:
    return [
        Output(part_id(MATCH, kind, "message"), "children"),
        Output(part_id(MATCH, kind, "state"), "data"),
        Input(part_id(MATCH, kind, "asked"), "data"),
        State(part_id(MATCH, kind, "asked"), "id"),
    ]


def _register_work(app: Dash, bench: Workbench, manager: SpawningManager) -> None:
    started: dict[OpenStudy, float] = {}

    app.callback(
        Output("job-end", "data"),
        Input("job-start", "data"),
        background=True,
        manager=manager,
        interval=2000,
        prevent_initial_call=True,
    )(analyse)

    @app.callback(
        Output("outcome", "data"),
        Input("press", "data"),
        State({"field": ALL}, "value"),
        prevent_initial_call=True,
    )
    def act(pressed: dict[str, Any], _: list[Any]) -> dict[str, Any]:
        fields = {field["id"]["field"]: field.get("value") for field in ctx.states_list[0]}
        return {**_act(bench, pressed, fields), "id": pressed["id"]}

    @app.callback(Output("status", "data"), Input("poll", "data"), prevent_initial_call=True)
    def report(asked: dict[str, Any]) -> dict[str, Any]:
        try:
            study = bench.study(asked["view"])
        except InputError:
            return {"time": time.time(), "answers": []}
        status, now = study.board.status(), time.monotonic()
        wanted = bool(study.board.wishes()) and not status.stopped
        if status.pid or not wanted:
            started.pop(study, None)
        start = wanted and not status.pid and now - started.get(study, -1e9) > _START_SECONDS
        if start:
            started[study] = now
        elif not (wanted or status.pid):
            manager.warm_up()
        return {
            **vars(status),
            "busy": wanted or bool(status.pid),
            "start": start,
            "revision": study.revision(),
            "answers": [study.board.answer(wish) for wish in asked["awaited"]],
            "awaited": asked["awaited"],
            "time": time.time(),
        }


def _act(bench: Workbench, pressed: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    view = View(pressed["view"])
    try:
        study, action = bench.study(view), find_action(view["page"], pressed["action"])
        try:
            if action.heavy:
                raise Pending
            outcome = perform(action, study, Press(view, pressed["argument"], fields))
            return {**outcome, "revision": study.revision()}
        except Pending:
            wish = {**pressed, "page": view["page"], "fields": fields, **study.stamp()}
            if study.board.status().stopped:
                study.board.reset()
            study.board.wish(wish)
            return {"awaited": wish}
    except (CannotAnswer, InputError) as error:
        return {"error": str(error)}
    except Exception as error:
        traceback.print_exc()
        return {"error": unexpected(error)}
