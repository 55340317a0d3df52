"""``gatescope gates``."""

from pathlib import Path
from typing import Any

import click

from .options import study_command
from .output import opened, print_table


@click.command()
@click.option("--medians", is_flag=True, help="Add each marker's median, compensated.")
@study_command
def gates(folder: Path, form: str, medians: bool, **options: Any) -> None:
    """Count the events in each gate."""
    with opened(folder, options) as study:
        table = study.gates(medians=medians)
    print_table(table, form)
