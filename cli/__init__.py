"""The command line. Commands import the library only when they run, so ``--help`` is quick."""

from collections.abc import Sequence
from typing import Any

import click

from ..core.errors import CannotAnswer, InputError
from .apply import apply
from .bandwidth import bandwidth
from .check import check
from .clean import clean
from .compare import compare
from .compensation import compensation
from .demo import demo
from .distances import distances
from .evaluate import evaluate
from .export import export
from .gates import gates
from .history import history, undo
from .inspect import inspect
from .normalise import normalise
from .options import with_flags
from .presence import presence
from .quantify import quantify
from .repair import repair
from .report import report
from .serve import serve
from .shifts import shifts
from .strategy import strategy
from .tree import tree
from .verdicts import verdicts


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


_READING = [serve, demo, inspect, clean, gates, bandwidth, distances, check, verdicts, shifts]
_GATING = [normalise, compensation, repair, apply, history, undo]
_HANDING_ON = [export, strategy, report]


@click.group(
    cls=_Commands,
    commands=[*_READING, *_GATING, quantify, presence, evaluate, tree, compare, *_HANDING_ON],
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
        context.invoke(serve)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    gatescope(arguments, prog_name="gatescope")
