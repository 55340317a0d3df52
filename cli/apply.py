"""``gatescope apply``."""

from pathlib import Path
from typing import Any

import click

from .options import PATH, study_command
from .output import opened, print_table


@click.command()
@click.option("--hide", multiple=True, metavar="SAMPLE", help="Gate it as if it had no gates.")
@click.option("--from", "references", multiple=True, metavar="SAMPLE", help="Take its gates.")
@click.option(
    "--method",
    type=click.Choice(["auto", "copy"]),
    default="auto",
    help="Move each gate to fit the sample, or copy it as it is.",
)
@click.option(
    "--template",
    type=PATH,
    help="Take the gates from a .wsp, .wspt or Gating-ML file, or another study's folder.",
)
@click.option("--template-group", metavar="NAME", help="The FlowJo group whose gates to take.")
@click.option("--accept", is_flag=True, help="Save the gates, marked as automatic.")
@click.option(
    "--suggest",
    "count",
    type=click.IntRange(1),
    metavar="N",
    help="Only name the N samples that are most worth gating by hand.",
)
@study_command
def apply(folder: Path, form: str, count: int | None, **options: Any) -> None:
    """Adapt the gates of the gated samples to those without gates."""
    names = ("hide", "references", "method", "template", "template_group", "accept")
    asked = {name: options.pop(name) for name in names}
    if count and any(value for name, value in asked.items() if name != "method"):
        raise click.UsageError("--suggest only names samples. Give it without the other options.")
    with opened(folder, options) as study:
        table = study.worth_gating(count) if count else study.apply(**asked)
    print_table(table, form)
