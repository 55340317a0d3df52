"""``gatescope inspect``."""

from pathlib import Path

import click

from .. import core
from .options import PATH, format_option
from .output import print_table


@click.command()
@click.argument("file", type=PATH)
@format_option
def inspect(file: Path, form: str) -> None:
    """Describe a file's channels, on the linear scale and before compensation."""
    print_table(core.inspect(file), form)
