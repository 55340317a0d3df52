"""``gatescope distances``."""

from pathlib import Path
from typing import Any

import click

from .options import study_command
from .output import opened, print_table


@click.command()
@study_command
def distances(folder: Path, form: str, **options: Any) -> None:
    """Give the distances between the samples' gates."""
    with opened(folder, options) as study:
        table = study.distances()
    print_table(table, form)
