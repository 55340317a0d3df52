"""Starting and stopping the dashboard's server."""

import logging
import os
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from waitress import create_server

from ..core.errors import InputError
from ..core.study.loading.folder import Request
from ..core.study.loading.workspaces import WorkspaceChoice
from ..core.study.storage.store import user_folder
from ..core.study.storage.version import version
from .dashboard import create_dashboard
from .guard import LOOPBACK
from .page import View
from .readiness import attempt
from .workbench import Workbench

DEFAULT_PORT = 8050
MOST_REQUEST_BYTES = 4 << 30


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
        raise InputError(
            "--no-token",
            f"other computers can reach {host}, so the token is needed",
            "Leave out --no-token, or leave out --host.",
        )
    if root is not None and not root.is_dir():
        raise InputError(root, "there is no such folder", "Give --root a folder.")
    with _listen(host, port) as listener:
        bench = _open(folder, dict(options), root)
        secret = secrets.token_urlsafe(24) if token else None
        app, manager = create_dashboard(bench, token=secret, host=host)
        try:
            logging.getLogger("waitress.queue").setLevel(logging.ERROR)
            server = create_server(
                app.server, sockets=[listener], threads=8, max_request_body_size=MOST_REQUEST_BYTES
            )
            address = _address(host, listener.getsockname()[1], secret)
            print(f"gatescope is at {address}", flush=True)
            print("Press Ctrl+C to stop it.", file=sys.stderr, flush=True)
            if browser:
                threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
            server.run()
        finally:
            manager.close()


def _open(folder: Path | None, options: dict[str, Any], root: Path | None) -> Workbench:
    study = (folder or _demo()).resolve()
    store = options.pop("store", None)
    run = {name: options.pop(name) for name in ("device", "scheduler", "strict") if name in options}
    request = Request(study, store and store.absolute(), options, **run)
    bench = Workbench(request, root or (study.parent if folder else Path.home()))
    try:
        attempt(lambda: bench.first.cohort(View()))
    except InputError as error:
        # Set-up can put the folder right, but not a mistyped option.
        if error.source.startswith("--") or (
            request.strict and not isinstance(error, WorkspaceChoice)
        ):
            raise
        print(error, file=sys.stderr)
    return bench


def _demo() -> Path:
    from ..core.study.demo import write_demo

    folder = user_folder() / f"demo-{version()}" / "Simulated myeloma cohort"
    if not folder.exists():
        print("Writing the simulated demo cohort.", file=sys.stderr, flush=True)
        unfinished = folder.with_name(f".{secrets.token_hex(4)}")
        write_demo(unfinished)
        with suppress(OSError):  # Another gatescope may have been quicker.
            unfinished.rename(folder)
    return folder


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
    return f"http://{f'[{name}]' if ':' in name else name}:{port}/" + (
        f"?token={token}" if token else ""
    )
