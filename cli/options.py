"""The options that the commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from ..core.errors import worded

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


def background_options(command: Command) -> Command:
    match = "What a sample shares with its background; by default the patient."
    command = click.option("--match", multiple=True, metavar="COLUMNS", help=match)(command)
    tubes = "Subtract the values of these unstimulated samples."
    return click.option("--background", metavar="COLUMN=VALUE", help=tubes)(command)


store_option = click.option(
    "--store", type=PATH, metavar="DIR", help="Where to keep results and decisions."
)
_STUDY_OPTIONS = [
    store_option,
    _names("--workspace", "The FlowJo, Gating-ML or Diva file to use, or none.", "FILE"),
    click.option("--transform", metavar="NAME", help="auto, none, logicle or asinh:COFACTOR."),
    _names("--markers", "The markers to use, with commas between."),
    _names("--exclude-markers", "Markers to leave out."),
    _names("--state-markers", "Markers that define no discovered population, or none."),
    _names("--type-markers", "Or else the markers that do define them."),
    _names("--populations", "The gates to take as populations."),
    click.option("--parent", metavar="GATE", help="The gate to work within."),
    click.option("--group", metavar="NAME", help="A FlowJo group, or COLUMN=VALUE of the sheet."),
    click.option("--panel", metavar="NAME", help="The panel to analyse, or one of its samples."),
    _names("--exclude-samples", "Samples to leave out."),
    click.option(
        "--reference-study",
        metavar="FOLDER",
        help="Another study, or its frozen file, whose gated samples serve as references; or none.",
    ),
    click.option("--sigma", type=float, help="The bandwidth; by default the criterion's."),
    click.option("--features", type=int, help="The length of an embedding (1000)."),
    click.option("--seed", type=int, help="The seed of the random features (0)."),
    click.option("--device", type=click.Choice(["auto", "cpu", "cuda", "mps"]), default="auto"),
    click.option("--scheduler", metavar="ADDRESS", help="A dask scheduler to run the work on."),
    click.option("--strict", is_flag=True, help="Refuse if any sample or gate is skipped."),
]


_EMBEDDING = ("sigma", "features")
_POPULATIONS = ("populations", "parent")
_MARKERS = ("markers", "exclude_markers")
_ANALYSIS = (*_EMBEDDING, *_POPULATIONS, *_MARKERS, "seed", "transform", "device")
NO_EFFECT = {
    "gates": _ANALYSIS,
    "check": (*_EMBEDDING, *_POPULATIONS),
    "shifts": _EMBEDDING,
    "discover": (*_EMBEDDING, "device"),
    "verdicts": _ANALYSIS,
    "history": _ANALYSIS,
    "lock": _ANALYSIS,
    "over-time": _ANALYSIS,
    "controls": _ANALYSIS,
    "patient": _EMBEDDING,
    "sign-off": _EMBEDDING,
    "threshold": (*_EMBEDDING, *_POPULATIONS, "seed", "device"),
    "presence": _EMBEDDING,
    "apply": (*_EMBEDDING, "device"),
    "repair": (*_EMBEDDING, "device"),
    "clean": (*_EMBEDDING, *_POPULATIONS, "seed", "transform", "device"),
    "normalise": (*_EMBEDDING, "device"),
    "strategy": (*_EMBEDDING, "device"),
    "figure": (*_EMBEDDING, "device"),
    "compensation": (*_EMBEDDING, *_POPULATIONS, "seed", "device"),
}
"""The shared options that do not change a command's result."""


def without_effect(context: click.Context) -> list[str]:
    """The options that were given, and do nothing in this run of the command."""
    command, given = context.command.name or "", context.params
    idle = set(NO_EFFECT.get(command, ()))
    if command not in ("discover", "compare", "presence", "export", "report"):
        idle |= {"state_markers", "type_markers"}
    if given.get("medians") or given.get("measure"):
        idle -= set(_MARKERS)
    if command == "distances" and given.get("sigma"):
        idle |= set(_POPULATIONS)  # They only choose the bandwidth.
    if command == "export" and given["to"] != "embeddings":
        idle |= set(_EMBEDDING)
    if command in ("quantify", "tree") and given["method"] == "auto":
        idle |= set() if given.get("labels") in ("nearest", "hybrid") else set(_EMBEDDING)
    if command == "gates" and given["output"]:
        idle.add("form")
    return [
        option.opts[0]
        for option in context.command.params
        if option.name in idle
        and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE
    ]


def with_flags(message: object) -> str:
    """An error or a note, with the flag of each setting that it names."""
    context = click.get_current_context()
    group = context.find_root().command
    commands = [context.command, *getattr(group, "commands", {}).values()]
    options = [one for own in commands for one in own.params if isinstance(one, click.Option)]

    def word(name: str, value: str) -> str | None:
        flags = (one.opts[0] for one in options if one.name == name)
        return next((f"{flag} {value}".strip() for flag in flags), None)

    return worded(message, word)


def study_options(command: Command) -> Command:
    """The options of `Study.open`."""
    for option in reversed(_STUDY_OPTIONS):
        command = option(command)
    return command


def take_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Take the options of `Study.open` out of a command's arguments."""
    shared = click.command(study_options(lambda: None)).params
    return {str(option.name): given.pop(str(option.name)) for option in shared}
