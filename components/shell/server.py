"""Starting and stopping the dashboard's server."""

import io
import logging
import os
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import closing, redirect_stdout, suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from waitress import create_server

from ...core.errors import InputError
from ..jobs.process import JobProcess, importing
from .guard import LOOPBACK

_VARIABLE = "REACT_VERSION"
DEFAULT_PORT = 8050
MOST_REQUEST_BYTES = 4 << 30


def import_dash() -> None:
    """Import Dash so that it serves React 19. Its only public switch is read at that moment."""
    if "dash" in sys.modules:
        return
    files = metadata.files("dash") or ()
    bundled = (file.name for file in files if file.match("react@19.*.min.js"))
    if not (newest := max(bundled, default="")):
        cause = "does not hold React 19, without which the dashboard stays blank"
        remedy = 'Run: pip install "dash==4.5.*"'
        raise InputError(f"dash {metadata.version('dash')}", cause, remedy)
    os.environ[_VARIABLE] = newest.removeprefix("react@").removesuffix(".min.js")
    try:
        with redirect_stdout(io.StringIO()):  # Dash announces the choice where the address belongs.
            import_module("dash")
    finally:
        del os.environ[_VARIABLE]


def run_server(
    folder: Path | None,
    options: Mapping[str, Any],
    *,
    host: str,
    port: int | None,
    browser: bool,
    token: bool,
    root: Path | None,
) -> None:
    """Serve a study, or the demo, until interrupted. ``options`` are those of `Study.open`."""
    if not token and host not in LOOPBACK:
        cause = f"other computers can reach {host}, so the token is needed"
        raise InputError("--no-token", cause, "Leave out --no-token, or leave out --host.")
    if root is not None and not root.is_dir():
        raise InputError(root, "there is no such folder", "Give --root a folder.")
    # The job's process imports the analysis while this one does.
    with _listen(host, port) as listener, closing(JobProcess(f"{__package__}.analysis")) as job:
        with importing():
            import_dash()
            from ..workbench import open_workbench

        bench = open_workbench(folder, dict(options), root, job.queue)
        if job.queue.requests():
            job.call("analyse")  # It need not wait for the browser, whose call attaches to this.
        secret = secrets.token_urlsafe(24) if token else None
        address = _address(host, listener.getsockname()[1], secret)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        print(f"gatescope is at {address}", flush=True)
        print("Press Ctrl+C to stop it.", file=sys.stderr, flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        with importing():  # Meanwhile the job is at work, and the browser starts and waits.
            from .callbacks import create_dashboard

        app = create_dashboard(bench, job, token=secret, host=host)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        create_server(
            app.server, sockets=[listener], threads=8, max_request_body_size=MOST_REQUEST_BYTES
        ).run()


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with suppress(OSError):
            return socket.create_server((host, DEFAULT_PORT), family=family)
    try:
        return socket.create_server((host, port or 0), family=family)
    except OSError as error:
        cause = f"cannot be listened on ({os.strerror(error.errno or 0)})"
        raise InputError(f"{host}:{port or 0}", cause, "Choose another --port.") from error


def _address(host: str, port: int, token: str | None) -> str:
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    query = f"?token={token}" if token else ""
    return f"http://{f'[{name}]' if ':' in name else name}:{port}/{query}"
