"""The few callbacks that serve every page. `assets/view.js` is their other half."""

import time
import traceback
from dataclasses import replace
from typing import Any

from dash import ALL, MATCH, ClientsideFunction, Dash, Input, Output, State, ctx, no_update
from flask import request

from ..core.errors import CannotAnswer, InputError
from . import messages
from .actions import find_action, perform
from .jobs.manager import SpawningManager
from .jobs.queue import JobRequest, Priority
from .page import Plot, Press, View
from .pages import PAGES
from .readiness import attempt
from .shell import heading, page_frame, part_id
from .tiles import Drawn, draw_tile
from .wording import on_screen
from .workbench import Workbench


def register(app: Dash, bench: Workbench, manager: SpawningManager) -> None:
    _register_tiles(app, bench, manager)
    _register_work(app, bench, manager)
    for function, trigger in (
        ("start", Input("shell", "id")),
        ("onControl", Input({"control": ALL, "setup": ALL}, "value")),
        ("onTile", Input(part_id(ALL, ALL, "state"), "data")),
        ("onOutcome", Input("outcome", "data")),
    ):
        app.clientside_callback(ClientsideFunction("gatescope", function), trigger)


def _register_tiles(app: Dash, bench: Workbench, manager: SpawningManager) -> None:
    def draw(name: str, asked: dict[str, Any]) -> tuple[Drawn, dict[str, Any]]:
        page = PAGES[name.split("/")[0]]
        tile = page.tile(name.split("/")[1])
        view = tile.own_view(asked["view"])
        try:
            study = bench.study(view)
            drawn = draw_tile(study, page, tile, view, fresh=not asked.get("again"))
            if drawn.state in ("waiting", "partial"):
                study.start_job(manager)
        except InputError as error:
            drawn = Drawn("message", message=messages.no_study(error))
        if drawn.state == "waiting" and tile.keeps and not isinstance(tile, Plot):
            drawn = replace(drawn, content=no_update)
        if drawn.message is messages.WAITING and asked.get("spinning"):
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
    @app.callback(
        Output("outcome", "data"),
        Input("press", "data"),
        State({"field": ALL}, "value"),
        prevent_initial_call=True,
    )
    def act(pressed: dict[str, Any], _: list[Any]) -> dict[str, Any]:
        fields = {field["id"]["field"]: field.get("value") for field in ctx.states_list[0]}
        return {**_act(bench, manager, pressed, fields), "id": pressed["id"]}

    @app.server.post("/feed")
    def feed() -> dict[str, Any]:
        """What a page's script asks for: its ``value``, an ``error``, or neither if not ready."""
        asked = request.get_json()
        view = View(asked["view"])
        function = PAGES[view["page"]].feeds[asked["name"]]
        try:
            study = bench.study(view)
            found = attempt(lambda: function(study.cohort(view), view, asked["argument"]))
        except (CannotAnswer, InputError) as error:
            return {"error": on_screen(error)}
        return {"value": found.value} if found.ended else {}

    @app.server.post("/status")
    def status() -> dict[str, Any]:
        """How far the job is, and the outcomes of the actions that a page waits for."""
        asked = request.get_json()
        if asked["run"] != bench.run_id:
            return {"restarted": True}
        try:
            study = bench.study(asked["view"])
            study.start_job(manager)
            queue = study.queue.read()
        except InputError:
            return {"answers": {}}
        if not queue.status.pid:
            manager.warm_up()
        return {
            **vars(queue.status),
            "busy": queue.busy,
            "revision": study.revision(),
            "answers": {key: queue.answers.get(key) for key in asked["awaited"]},
        }


def _act(
    bench: Workbench, manager: SpawningManager, pressed: dict[str, Any], fields: dict[str, Any]
) -> dict[str, Any]:
    """Run an action here if its results are at hand, and else hand it to the job."""
    if pressed["run"] != bench.run_id:
        return {"restarted": True}  # The view may be of another study than the one now served.
    press = Press(View(pressed["view"]), pressed["argument"], fields)
    try:
        study, action = bench.study(press.view), find_action(press.view["page"], pressed["action"])
        waiting = study.queue.read().requests if action.in_order else []
        later = action.heavy or any(one.priority == Priority.ACTION for one in waiting)
        found = None if later else attempt(lambda: perform(action, study, press))
        if found and found.value:
            return {**found.value, "revision": study.revision()}
        key, work = study.work(**pressed, fields=fields)
        if study.queue.read().status.stopped:
            study.queue.reset()
        stage = found.missing.stage if found and found.missing else ""
        with study.queue.open() as queue:
            priority = Priority.LONG_ACTION if action.heavy else Priority.ACTION
            queue.add(JobRequest(key, work, priority, stage=stage))
        study.start_job(manager)
        return {"awaited": key}
    except (CannotAnswer, InputError) as error:
        return {"error": on_screen(error)}
    except Exception as error:
        traceback.print_exc()
        return {"error": messages.unexpected(error)}
