"""``gatescope history`` and ``gatescope undo``."""

from pathlib import Path
from typing import Any

import click

from .options import study_command
from .output import opened, print_table


@click.command()
@click.option("--step", type=int, metavar="N", help="List the counts that this step changed.")
@study_command
def history(folder: Path, form: str, step: int | None, **options: Any) -> None:
    """List every change that a person has made, with its time and author."""
    with opened(folder, options) as study:
        table = study.history(step=step)
    print_table(table, form)


@click.command()
@click.option("--redo", is_flag=True, help="Bring back the step that was undone last.")
@study_command
def undo(folder: Path, form: str, redo: bool, **options: Any) -> None:
    """Take back the last step of the history, whatever its kind."""
    from ..core.cohort import Request, StudyFolder
    from ..core.history import undo

    # Not through `Study.open`, which refuses a study that the last step has left unusable.
    store = options["store"] and options["store"].absolute()
    click.echo(undo(StudyFolder(Request(folder.resolve(), store)).snapshot(), redo=redo)[1])
