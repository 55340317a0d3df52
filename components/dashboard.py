"""The Dash application."""

import mimetypes
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from subprocess import Popen
from urllib.parse import quote

from dash import Dash
from flask import Response, abort, request, send_from_directory

from ..core.errors import InputError
from .analysis import analyse, start_job
from .callbacks import register
from .guard import install_guard
from .jobs.manager import SpawningManager
from .page import View
from .readiness import attempt
from .shell import layout
from .upload import install_upload
from .workbench import Workbench

# Python takes these from the registry on Windows, where other programs often change them. A
# browser that is told not to guess would then refuse every script.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def create_dashboard(
    bench: Workbench, first_job: Popen[bytes], *, token: str | None, host: str
) -> tuple[Dash, SpawningManager]:
    """The application, and the manager of its jobs, which must be closed with it."""
    for extension, kind in _TYPES.items():
        mimetypes.add_type(kind, extension)
    manager = SpawningManager(analyse.__module__, first_job)
    with suppress(InputError):
        if attempt(lambda: bench.first.cohort(View()).samples).missing:
            start_job(manager, bench.first, unasked=True)  # It need not wait for the browser.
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
    app.layout = layout(bench.run_id)
    register(app, bench, manager)

    @app.server.get("/download/<path:name>")
    def download(name: str) -> Response:
        try:
            folder = bench.study(request.args).downloads
        except InputError:
            abort(404)
        return send_from_directory(folder, name, as_attachment=True)

    install_upload(app.server, bench)
    install_guard(app.server, token=token, host=host, scripts=app.csp_hashes())
    return app, manager
