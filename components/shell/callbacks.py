"""The Dash application: the few callbacks that serve every page, with `assets/view.js`."""

import mimetypes
import secrets
import time
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dash import ALL, MATCH, ClientsideFunction, Dash, Input, Output, State, no_update
from flask import Response, abort, request, send_from_directory

from ...core.errors import CannotAnswer, InputError
from .. import messages
from ..history.undo import last_steps
from ..jobs.manager import SharingManager
from ..jobs.process import JobProcess
from ..jobs.queue import JobRequest, Priority
from ..page import Plot, Press, View
from ..readiness import attempt
from ..setup.upload import install_upload
from ..wording import on_screen
from ..workbench import OpenStudy, Workbench
from .actions import find_action, perform
from .analysis import analyse
from .frame import heading, layout, page_frame, part_id
from .guard import install_guard
from .menu import PAGES
from .tiles import Drawn, draw_tile

# Python takes these from the registry on Windows, where other programs often change them. A
# browser that is told not to guess would then refuse every script.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def create_dashboard(bench: Workbench, job: JobProcess, *, token: str | None, host: str) -> Dash:
    """The application. With a ``token``, it answers only a browser that has been given it."""
    for extension, kind in _TYPES.items():
        mimetypes.add_type(kind, extension)
    assets = Path(import_module("...assets", __package__).__path__[0])
    app = Dash(
        __name__,
        title="gatescope",
        update_title="",
        assets_folder=str(assets),
        background_callback_manager=SharingManager(job),
        add_log_handler=False,
    )
    app.server.secret_key = secrets.token_hex()  # Dash signs the names of its calls with it.
    # Inline, because a browser asks for the icon again at every change of the address.
    icon = "data:image/svg+xml," + quote((assets / "icon.svg").read_bytes())
    app.index_string = app.index_string.replace("<html>", '<html lang="en">').replace(
        "{%favicon%}", f'<link rel="icon" href="{icon}">'
    )
    app.layout = layout(bench.run_id)
    register(app, bench, job)

    @app.server.get("/download/<path:name>")
    def download(name: str) -> Response:
        try:
            folder = bench.study(request.args).downloads
        except InputError:
            abort(404)
        return send_from_directory(folder, name, as_attachment=True)

    install_upload(app.server, bench)
    install_guard(app.server, token=token, host=host, scripts=app.csp_hashes())
    return app


_PROGRESS_MS = 200
_RESTARTED = {"lost": "restarted"}  # The view may be of another study than the one that is served.


def register(app: Dash, bench: Workbench, job: JobProcess) -> None:
    app.callback(
        Output("analysed", "data"),
        Input("analyse", "data"),
        background=True,
        progress=Output("progress", "data"),
        cancel=Input("cancel", "n_clicks"),
        interval=_PROGRESS_MS,
        prevent_initial_call=True,
    )(analyse)
    _register_tiles(app, bench)
    _register_work(app, bench, job)
    for function, trigger in (
        ("start", Input("shell", "id")),
        ("onControl", Input({"control": ALL, "setup": ALL}, "value")),
        ("onTile", Input(part_id(ALL, ALL, "state"), "data")),
        ("onProgress", Input("progress", "data")),
        ("onAnalysed", Input("analysed", "data")),
    ):
        app.clientside_callback(ClientsideFunction("gatescope", function), trigger)
    fields = Input("press", "data"), State({"field": ALL}, "value")
    app.clientside_callback(ClientsideFunction("gatescope", "onPress"), *fields)


def _register_tiles(app: Dash, bench: Workbench) -> None:
    def draw(name: str, asked: dict[str, Any]) -> tuple[Drawn, dict[str, Any]]:
        page = PAGES[name.split("/")[0]]
        tile = page.tile(name.split("/")[1])
        view = tile.own_view(asked["view"])
        try:
            study = bench.study(view)
            drawn = draw_tile(bench.queue, study, page, tile, view, fresh=not asked.get("again"))
        except InputError as error:
            drawn = Drawn("message", message=messages.no_study(error))
        if drawn.state == "waiting" and tile.keeps and not isinstance(tile, Plot):
            drawn = replace(drawn, content=no_update)
        if drawn.message is messages.WAITING and asked.get("spinning"):
            drawn = replace(drawn, message=no_update)  # drawn again, it would flicker
        queued = drawn.state in ("waiting", "partial") and bool(bench.queue.requests())
        return drawn, {"state": drawn.state, "time": time.time(), "queued": queued}

    @app.callback(Output("content", "children"), Input("page", "data"), prevent_initial_call=True)
    def show_page(asked: dict[str, Any]) -> Any:
        return page_frame(PAGES[asked["view"]["page"]], asked["view"])

    @app.callback(
        Output("study-heading", "children"),
        Output("device", "children"),
        Output("undo", "title"),
        Output("redo", "title"),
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


def _register_work(app: Dash, bench: Workbench, job: JobProcess) -> None:
    @app.server.post("/press")
    def press() -> dict[str, Any]:
        asked = request.get_json()
        return _RESTARTED if asked["run"] != bench.run_id else _act(bench, asked)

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
        """Whether the study has changed or has work under way, and the outcomes of slow actions."""
        asked = request.get_json()
        if asked["run"] != bench.run_id:
            return _RESTARTED
        # Read before the study's state, which then includes what they did.
        answers = {key: bench.queue.answer(key) for key in asked["awaited"]}
        busy = job.running() or bool(bench.queue.requests())
        found = {"answers": answers, "busy": busy, "stopped": bench.queue.stopped()}
        with suppress(InputError):  # The page says what is wrong.
            found |= _state(bench.study(asked["view"]))
        return found


def _state(study: OpenStudy) -> dict[str, Any]:
    return {"revision": study.revision(), "history": last_steps(study)}


def _act(bench: Workbench, pressed: dict[str, Any]) -> dict[str, Any]:
    """Run an action here if its results are at hand, and else hand it to the job."""
    given = {
        "argument": pressed["argument"],
        "fields": pressed["fields"],
        "step_id": pressed["id"] if pressed["kept"] else "",
        "time": time.time() - pressed["age"],
    }
    press = Press(View(pressed["view"]), **given)
    try:
        study = bench.study(press.view)
        if pressed["action"] == "resume":
            bench.resume(study)
            return {"view": {}}
        action = find_action(press.view["page"], pressed["action"])
        waiting = bench.queue.requests() if action.in_order else []
        later = action.heavy or any(one.priority == Priority.ACTION for one in waiting)
        found = None if later else attempt(lambda: perform(action, study, press))
        if found and found.value:
            return found.value | _state(study)
        key, work = study.work(action=pressed["action"], view=press.view, press=given)
        stage = found.missing.stage if found and found.missing else ""
        priority = Priority.LONG_ACTION if action.heavy else Priority.ACTION
        if bench.queue.stopped():
            bench.queue.resume()
        bench.queue.add(JobRequest(key, work, priority, stage=stage))
        return {"awaited": key}
    except Exception as error:
        return {"error": messages.explained(error)}
