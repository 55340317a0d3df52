"""``gatescope normalise``."""

from pathlib import Path
from typing import Any

import click

from .options import PATH, study_command
from .output import note, opened, print_table


@click.command()
@click.option("--by", metavar="COLUMN", help="The batch: a column, a keyword, or shifts.")
@click.option("--anchors", multiple=True, metavar="COLUMN=VALUE", help="The control's samples.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="More biology to keep, or none.")
@click.option("--output", type=PATH, metavar="DIR", help="Write the normalised FCS files here.")
@click.option("--accept", is_flag=True, help="Use the normalised values from now on.")
@click.option("--undo", is_flag=True, help="Take back the normalisation that was accepted last.")
@study_command
def normalise(
    folder: Path,
    form: str,
    by: str | None,
    anchors: tuple[str, ...],
    keep: tuple[str, ...],
    output: Path | None,
    accept: bool,
    undo: bool,
    **options: Any,
) -> None:
    """Take the batch out, and say how much of it and of the donors' differences is left.

    Without --by, give this for the normalisation in use.
    """
    with opened(folder, options) as study:
        table = study.normalise(
            by, anchors=anchors, keep=keep, output=output, accept=accept, undo=undo
        )
    print_table(table, form)
    if by and not table.attrs["accepted"]:
        note("This is a proposal. --accept uses it in every result.")
