"""``gatescope compensation``."""

from pathlib import Path
from typing import Any

import click

from .options import PATH, study_command
from .output import opened, print_table


@click.command()
@click.option(
    "--show",
    type=click.Choice(["samples", "matrices", "pairs", "controls", "counts"]),
    help="The table to print: samples, or with another matrix the counts that it changes.",
)
@click.option("--matrix", type=PATH, metavar="FILE", help="Try the matrix in a CSV or xlsx file.")
@click.option("--single-stains", is_flag=True, help="Try the matrix of the study's single stains.")
@click.option("--controls", type=PATH, metavar="DIR", help="Try that of the single stains here.")
@click.option("--imported", is_flag=True, help="Try the workspace's and the files' own matrices.")
@click.option("--accept", is_flag=True, help="Use the matrix that was tried, from now on.")
@click.option("--output", type=PATH, metavar="FILE", help="Write the matrix as CSV.")
@study_command
def compensation(folder: Path, form: str, **options: Any) -> None:
    """Show each sample's matrix and the pairs that look wrong, or try another matrix."""
    names = ("show", "matrix", "single_stains", "controls", "imported", "accept", "output")
    own = {name: options.pop(name) for name in names}
    with opened(folder, options) as study:
        table = study.compensation(**own)
    print_table(table, form)
