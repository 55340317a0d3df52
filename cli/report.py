"""``gatescope report``."""

from pathlib import Path
from typing import Any

import click

from .options import PATH, study_options
from .output import note, opened


@click.command()
@click.argument("folder", type=PATH)
@click.option("--output", required=True, type=PATH, help="The HTML file to write.")
@study_options
def report(folder: Path, output: Path, **options: Any) -> None:
    """Write one self-contained HTML file to hand on."""
    from ..components import write_report

    with opened(folder, options) as study:
        write_report(study, output)
    note(f"Wrote {output}.")
