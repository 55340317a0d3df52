"""``gatescope tree``."""

from pathlib import Path
from typing import Any

import click

from .options import reference_option, study_command
from .output import opened, print_table


@click.command()
@click.option("--sample", required=True, metavar="S", help="The sample.")
@click.option("--method", default="auto", metavar="M", help="auto, rffm or rffm-soft.")
@reference_option
@click.option(
    "--labels", type=click.Choice(["auto", "nearest", "hybrid"]), help="How to name nodes."
)
@study_command
def tree(
    folder: Path,
    form: str,
    sample: str,
    method: str,
    reference: str,
    labels: str | None,
    **options: Any,
) -> None:
    """Give a sample's cluster tree, and the proportions in each node."""
    with opened(folder, options) as study:
        table = study.tree(sample, method=method, reference=reference, labels=labels)
    print_table(table, form)
