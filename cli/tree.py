"""``gatescope tree``."""

from pathlib import Path
from typing import Any

import click

from .options import reference_option, study_command
from .output import opened, print_table


@click.command()
@click.option("--sample", required=True, metavar="S", help="The sample.")
@click.option(
    "--method", default="auto", metavar="M", help="How to estimate the nodes' proportions."
)
@reference_option
@study_command
def tree(folder: Path, form: str, sample: str, method: str, reference: str, **options: Any) -> None:
    """Give a sample's cluster tree, and the proportions in each node."""
    with opened(folder, options) as study:
        table = study.tree(sample, method=method, reference=reference)
    print_table(table, form)
