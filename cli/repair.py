"""``gatescope repair``."""

from pathlib import Path
from typing import Any

import click

from .options import study_command
from .output import opened, print_table


@click.command()
@click.option("--sample", multiple=True, help="Repair its gates, flagged or not.")
@click.option("--population", multiple=True, metavar="GATE", help="Repair it, flagged or not.")
@click.option("--accept", is_flag=True, help="Save the repairs.")
@study_command
def repair(
    folder: Path,
    form: str,
    sample: tuple[str, ...],
    population: tuple[str, ...],
    accept: bool,
    **options: Any,
) -> None:
    """Propose a better shape for each flagged gate."""
    with opened(folder, options) as study:
        table = study.repair(sample=sample, population=population, accept=accept)
    print_table(table, form)
