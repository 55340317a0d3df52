"""What every command does: open the study, show progress and notes, and word a refusal."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..core.errors import CannotAnswer, InputError
from .options import PATH, format_option, study_options, take_settings, with_flags, without_effect
from .output import Answer, note

if TYPE_CHECKING:
    from ..core import Study


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, CannotAnswer) as error:
            raise _Refusal(with_flags(error)) from error

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="gatescope")
@click.pass_context
def gatescope(context: click.Context) -> None:
    """Find misplaced gates and batch shifts in a cytometry cohort.

    With no command, open the dashboard on a simulated demo cohort.
    """
    if context.invoked_subcommand is None:
        context.invoke(gatescope.commands["serve"])


def study_command(ask: Callable[..., Answer]) -> click.Command:
    """Make a command of a function that takes the open study and the command's own options."""

    @click.argument("folder", type=PATH)
    @format_option
    @study_options
    @wraps(ask, updated=())
    def run(folder: Path, form: str, **given: Any) -> None:
        with opened(folder, take_settings(given)) as study:
            answer = ask(study, **given)
        answer.show(form, folder)

    return gatescope.command(params=click.command(ask).params)(run)


@contextmanager
def opened(folder: Path, options: dict[str, Any]) -> Iterator["Study"]:
    """The study, with a progress bar while it works and its notes afterwards."""
    gc.set_threshold(50_000)  # Most objects come from the imports, and none of those is garbage.
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    from ..core import Study

    context = click.get_current_context()
    for flag in without_effect(context):
        note(f"{flag} has no effect on this run of {context.command.name}.", "warning")
    console = Console(stderr=True)
    bar = Progress(
        console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    )
    task = bar.add_task("Opening", total=1)

    def show(step: Any) -> None:
        bar.start()
        bar.update(task, description=escape(f"{step.stage} {step.sample}"), completed=step.fraction)

    study = Study.open(folder, progress=show, **options)
    try:
        try:
            yield study
        finally:
            bar.stop()
    except CannotAnswer:
        with suppress(InputError):
            _print_notes(study)
        raise
    _print_notes(study)


def _print_notes(study: "Study") -> None:
    """A line for each kind. The command ``notes`` has the rest."""
    if (command := click.get_current_context().command.name) == "notes":
        return
    table = study.notes(gating=command != "clean")  # which needs no gates
    for level, text in table.attrs["kinds"]:
        note(text, level)
    if len(table) > len(table.attrs["kinds"]) or table["details"].any():
        note("gatescope notes FOLDER lists every note, with its details.")
