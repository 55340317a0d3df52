"""``gatescope bandwidth``."""

from pathlib import Path
from typing import Any

import click

from .options import study_command
from .output import opened, print_table


@click.command()
@study_command
def bandwidth(folder: Path, form: str, **options: Any) -> None:
    """Give the curve that picks the bandwidth, pooled and for each sample."""
    with opened(folder, options) as study:
        table = study.bandwidth()
    print_table(table, form)
