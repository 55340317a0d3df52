"""The Dash application."""

from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dash import Dash, _dash_renderer
from flask import Response, abort, request, send_from_directory

from ..core.errors import InputError
from ..core.study.storage.results import Pending
from .actions import downloads_folder
from .callbacks import register
from .guard import install_guard
from .jobs.manager import SpawningManager
from .jobs.worker import analyse, orders_for
from .page import View
from .shell import layout
from .upload import install_upload
from .workbench import OpenStudy, Workbench


def create_dashboard(
    bench: Workbench, *, token: str | None, host: str
) -> tuple[Dash, SpawningManager]:
    """The application, and the manager of its jobs, which must be closed with it."""
    _dash_renderer._set_react_version("19.2.4")  # Mantine's components render on no other.

    def orders(asked: dict[str, Any]) -> dict[str, Any]:
        return orders_for(bench.study(asked["view"]))

    manager = SpawningManager(orders)
    if _is_unread(bench.first):  # The job need not wait for the browser to load the page.
        manager.call_job_fn("first", manager.make_job_fn(analyse, None), [{"view": {}}], None)
    else:
        manager.warm_up()
    assets = Path(import_module("..assets", __package__).__path__[0])
    app = Dash(
        __name__,
        title="gatescope",
        update_title="",
        assets_folder=str(assets),
        background_callback_manager=manager,
        add_log_handler=False,
    )
    # Inline, because a browser asks for the icon again at every change of the address.
    icon = "data:image/svg+xml," + quote((assets / "icon.svg").read_bytes())
    app.index_string = app.index_string.replace("<html>", '<html lang="en">').replace(
        "{%favicon%}", f'<link rel="icon" href="{icon}">'
    )
    app.layout = layout()
    register(app, bench, manager)

    @app.server.get("/download/<path:name>")
    def download(name: str) -> Response:
        try:
            folder = downloads_folder(bench.study(request.args))
        except InputError:
            abort(404)
        return send_from_directory(folder, name, as_attachment=True)

    install_upload(app.server, bench)
    install_guard(app.server, token=token, host=host, scripts=app.csp_hashes())
    return app, manager


def _is_unread(study: OpenStudy) -> bool:
    try:
        return not study.cohort(View()).samples
    except Pending:
        return True
    except InputError:
        return False
