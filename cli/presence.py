"""``gatescope presence``."""

from pathlib import Path
from typing import Any

import click

from .options import study_command
from .output import note, opened, print_table


@click.command()
@click.option("--sample", "samples", multiple=True, metavar="S", help="Only this one; repeatable.")
@click.option(
    "--unexplained", is_flag=True, help="List the clusters that no gated sample explains."
)
@study_command
def presence(
    folder: Path, form: str, samples: tuple[str, ...], unexplained: bool, **options: Any
) -> None:
    """Say whether each population is present, with its limits of detection and quantification."""
    with opened(folder, options) as study:
        table = study.presence(samples=samples, unexplained=unexplained)
    print_table(table, form, wrapped=True)
    if table.empty:
        note("Every cluster is like some of the gated samples' events.")
