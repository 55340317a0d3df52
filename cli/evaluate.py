"""``gatescope evaluate``."""

from pathlib import Path
from typing import Any

import click

from .options import study_command
from .output import opened, print_table


@click.command()
@click.option("--hold-out", metavar="COLUMN", help="What to hide: a sheet column, or sample.")
@click.option(
    "--method", "methods", multiple=True, metavar="M", help="Only this method; repeatable."
)
@study_command
def evaluate(
    folder: Path, form: str, hold_out: str | None, methods: tuple[str, ...], **options: Any
) -> None:
    """Measure each method's error on the gated samples."""
    with opened(folder, options) as study:
        table = study.evaluate(hold_out=hold_out, methods=methods or None)
    print_table(table, form)
