"""``gatescope serve``."""

from pathlib import Path
from typing import Any

import click

from .options import PATH, study_options


@click.command()
@click.argument("folder", type=PATH, required=False)
@click.option("--port", type=click.IntRange(0, 65535), help="By default 8050, or a free one.")
@click.option("--no-browser", is_flag=True, help="Print the address without opening it.")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--no-token", is_flag=True, help="Let anybody on this computer open the dashboard.")
@click.option("--root", type=PATH, help="The folder below which others can be opened.")
@study_options
def serve(
    folder: Path | None,
    port: int | None,
    no_browser: bool,
    host: str,
    no_token: bool,
    root: Path | None,
    **options: Any,
) -> None:
    """Open the dashboard on FOLDER, or on a simulated demo cohort."""
    from ..components.shell.server import run_server

    run_server(
        folder, options, host=host, port=port, browser=not no_browser, token=not no_token, root=root
    )
