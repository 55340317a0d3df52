"""``gatescope gates``."""

from pathlib import Path
from typing import Any

import click

from .options import PATH, study_command
from .output import opened, print_table, save_table


@click.command()
@click.option("--medians", is_flag=True, help="Add each marker's median, compensated.")
@click.option("--wide", is_flag=True, help="One row a sample, with the sample sheet's columns.")
@click.option(
    "--measure",
    metavar="NAME",
    help="A wide table of count, percent_of_parent, percent_of_total or one marker's median.",
)
@click.option("--output", type=PATH, metavar="FILE", help="Write a .csv or .xlsx file.")
@study_command
def gates(
    folder: Path,
    form: str,
    medians: bool,
    wide: bool,
    measure: str | None,
    output: Path | None,
    **options: Any,
) -> None:
    """Count the events in each gate."""
    with opened(folder, options) as study:
        table = study.gates(medians=medians, wide=wide, measure=measure)
    if output:
        save_table(table, output, folder)
    else:
        print_table(table, form)
