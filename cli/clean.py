"""``gatescope clean``."""

from pathlib import Path
from typing import Any

import click

from .options import study_command
from .output import note, opened, print_table


@click.command()
@click.option("--sample", "samples", multiple=True, metavar="S", help="Only these samples.")
@click.option("--accept", is_flag=True, help="Leave the stretches out of every result.")
@click.option("--put-back", is_flag=True, help="Take the removed stretches in again.")
@click.option("--keep", is_flag=True, help="Leave the stretches in, and propose them no more.")
@study_command
def clean(
    folder: Path,
    form: str,
    samples: tuple[str, ...],
    accept: bool,
    put_back: bool,
    keep: bool,
    **options: Any,
) -> None:
    """Find the unsteady stretches of each run: clogs, bubbles, surges and drift."""
    with opened(folder, options, gating=False) as study:
        table = study.clean(samples=samples, accept=accept, put_back=put_back, keep=keep)
    print_table(table, form)
    if table.empty:
        note("No unsteady stretch was found.")
    elif waiting := int((~table["removed"] & ~table["kept"]).sum()):
        how = "--sample S --accept" if accept else "--accept"
        note(f"Proposed stretches: {waiting}. {how} removes them, and --keep leaves them in.")
