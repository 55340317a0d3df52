"""``gatescope check``."""

from pathlib import Path
from typing import Any

import click

from .options import study_command
from .output import opened, print_table


@click.command()
@click.option("--within", metavar="COLUMN", help="Compare within the groups of a sheet column.")
@study_command
def check(folder: Path, form: str, within: str | None, **options: Any) -> None:
    """Score every gate, and say why the suspect ones are flagged."""
    with opened(folder, options) as study:
        table = study.check(within=within)
    print_table(table, form)
