"""``gatescope compare``."""

from pathlib import Path
from typing import Any

import click

from .options import study_command
from .output import opened, print_table

_OWN = ("pair", "adjust", "patient", "levels", "clusters", "accept")
_ON_A_TERMINAL = "kind population marker effect low high p_value q_value contrast patients remarks"


@click.command()
@click.option(
    "--by",
    required=True,
    metavar="COLUMN",
    help="The groups or doses: a column of the sheet, a keyword, or 'FlowJo group'.",
)
@click.option("--pair", metavar="COLUMN", help="Compare within each value of this column.")
@click.option(
    "--adjust",
    multiple=True,
    metavar="COLUMN",
    help="A covariate; repeatable. With none, batches are disregarded.",
)
@click.option(
    "--patient", metavar="COLUMN", help="The column of patients, or none. By default it is found."
)
@click.option(
    "--levels", multiple=True, metavar="NAMES", help="Only these groups, the reference first."
)
@click.option("--clusters", is_flag=True, help="Compare shared clusters, although there are gates.")
@click.option("--not-tested", is_flag=True, help="List what could not be tested, and why.")
@click.option("--accept", is_flag=True, help="Keep this comparison for the report.")
@study_command
def compare(folder: Path, form: str, by: str, not_tested: bool, **options: Any) -> None:
    """Find what differs between groups: abundances, markers and distributions."""
    asked = {name: options.pop(name) for name in _OWN}
    with opened(folder, options) as study:
        table = study.compare(by, **asked)
    if not_tested:
        import pandas as pd

        print_table(pd.DataFrame(table.attrs["not_tested"]), form)
        return
    print_table(table[_ON_A_TERMINAL.split()] if form == "table" else table, form)
