"""``gatescope quantify``."""

from pathlib import Path
from typing import Any

import click

from .options import reference_option, study_command
from .output import opened, print_table


@click.command()
@click.option(
    "--method", default="auto", metavar="M", help="auto, a method of the thesis, or quapy:NAME."
)
@click.option("--hide", multiple=True, metavar="SAMPLE", help="Estimate it as if it had no gates.")
@reference_option
@study_command
def quantify(
    folder: Path, form: str, method: str, hide: tuple[str, ...], reference: str, **options: Any
) -> None:
    """Estimate the proportions in samples without gates."""
    with opened(folder, options) as study:
        table = study.quantify(method=method, hide=hide, reference=reference)
    print_table(table, form)
