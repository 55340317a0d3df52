"""The Dash application."""

import mimetypes
import secrets
from importlib import import_module
from pathlib import Path
from urllib.parse import quote

from dash import Dash
from flask import Response, abort, request, send_from_directory

from ...core.errors import InputError
from ..jobs.manager import SharingManager
from ..jobs.process import JobProcess
from ..setup.upload import install_upload
from ..workbench import Workbench
from .callbacks import register
from .frame import layout
from .guard import install_guard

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
