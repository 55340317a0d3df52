"""``gatescope verdicts``."""

from pathlib import Path
from typing import Any

import click

from .options import study_command
from .output import opened, print_table


@click.command()
@study_command
def verdicts(folder: Path, form: str, **options: Any) -> None:
    """List the verdicts and notes given in the dashboard."""
    with opened(folder, options) as study:
        table = study.verdicts()
    print_table(table, form)
