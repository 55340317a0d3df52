"""The options that the commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)


def _names(flag: str, help: str, metavar: str = "NAMES") -> Callable[[Command], Command]:
    return click.option(
        flag, multiple=True, metavar=metavar, help=help, callback=lambda _, __, given: given or None
    )


format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    help="How to print the result.",
)
reference_option = click.option(
    "--reference",
    type=click.Choice(["others", "own"]),
    default="others",
    help="Learn from the other samples' gates, or from the sample's own.",
)
_STUDY_OPTIONS = [
    click.option("--store", type=PATH, metavar="DIR", help="Where to keep results and decisions."),
    _names("--workspace", "The FlowJo, Gating-ML or Diva file to use, or none.", "FILE"),
    click.option("--transform", metavar="NAME", help="auto, none, logicle or asinh:COFACTOR."),
    _names("--markers", "The markers to use, with commas between."),
    _names("--exclude-markers", "Markers to leave out."),
    _names("--populations", "The gates to take as populations."),
    click.option("--parent", metavar="GATE", help="The gate to work within."),
    click.option("--group", metavar="NAME", help="A FlowJo group, or COLUMN=VALUE of the sheet."),
    click.option("--panel", metavar="NAME", help="The panel to analyse, or one of its samples."),
    _names("--exclude-samples", "Samples to leave out."),
    click.option("--sigma", type=float, help="The bandwidth; by default the criterion's."),
    click.option("--features", type=int, help="The length of an embedding (1000)."),
    click.option("--seed", type=int, help="The seed of the random features (0)."),
    click.option("--device", type=click.Choice(["auto", "cpu", "cuda", "mps"]), default="auto"),
    click.option("--scheduler", metavar="ADDRESS", help="A dask scheduler to run the work on."),
    click.option("--strict", is_flag=True, help="Refuse if any sample or gate is skipped."),
]


def study_options(command: Command) -> Command:
    """The options of `Study.open`."""
    for option in reversed(_STUDY_OPTIONS):
        command = option(command)
    return command


def study_command(command: Command) -> Command:
    """A folder, an output format and the options of `Study.open`."""
    return click.argument("folder", type=PATH)(format_option(study_options(command)))
