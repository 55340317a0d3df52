"""``gatescope shifts``."""

from pathlib import Path
from typing import Any

import click

from .options import study_command
from .output import note, opened, print_table


@click.command()
@study_command
def shifts(folder: Path, form: str, **options: Any) -> None:
    """Find groups of samples that differ, and the markers responsible."""
    with opened(folder, options) as study:
        table = study.shifts()
    print_table(table, form)
    if table.empty:
        note("No group of samples differs beyond chance.")
