"""Data to standard output; progress and notes to standard error."""

import io
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..core.errors import CannotAnswer, InputError
from .options import with_flags, without_effect

if TYPE_CHECKING:
    import pandas as pd

    from ..core import Study

_PREFIXES = {"skipped": "Skipped", "warning": "Warning", "info": "Note"}


@contextmanager
def opened(folder: Path, options: dict[str, Any], *, gating: bool = True) -> Iterator["Study"]:
    """The study, with a progress bar while it works and its notes afterwards."""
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
            _print_notes(study, gating=gating)
        raise
    _print_notes(study, gating=gating)


def _print_notes(study: "Study", *, gating: bool) -> None:
    for level, text, _ in study.notes(gating=gating).itertuples(index=False):
        note(text, level)


def note(text: str, level: str = "info") -> None:
    click.echo(f"{_PREFIXES[level]}: {with_flags(text)}", err=True)


def save_table(table: "pd.DataFrame", output: Path, folder: Path) -> None:
    """Write a result of the study in ``folder`` to a file, and print the notes that it carries."""
    from ..core.counts import write_table

    _print_table_notes(table)
    write_table(table, output, folder)
    note(f"Wrote {output}.")


def print_table(table: "pd.DataFrame", form: str, *, wrapped: bool = False) -> None:
    """Print a result, and the notes that it carries. ``wrapped`` fits its text to the terminal."""
    from ..core.formats.spreadsheet import csv_text

    _print_table_notes(table)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if form == "csv":
        click.echo(csv_text(table), nl=False)
    elif form == "json":
        click.echo(table.to_json(orient="records", double_precision=15, force_ascii=False))
    else:
        click.echo(_wrapped(table) if wrapped else _aligned(table))


def _print_table_notes(table: "pd.DataFrame") -> None:
    for text in table.attrs.get("notes", ()):
        note(text, "warning" if text in table.attrs.get("warnings", ()) else "info")


def _texts(values: "pd.Series") -> list[str]:
    def text(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
        return str(value).lower() if isinstance(value, bool) else str(value)

    return list(map(text, values.astype(object).where(values.notna(), "").tolist()))


def _aligned(table: "pd.DataFrame") -> str:
    columns = []
    for name, values in table.items():
        texts = [str(name), *_texts(values)]
        align = str.rjust if values.dtype.kind in "iuf" else str.ljust
        width = max(map(len, texts))
        columns.append([align(text, width) for text in texts])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _wrapped(table: "pd.DataFrame") -> str:
    """The last column, which holds sentences, goes below its row."""
    width, lines = shutil.get_terminal_size().columns, []
    rows = _aligned(table.iloc[:, :-1].replace("\n", " ", regex=True)).split("\n")
    for row, sentence in zip(rows, ["", *_texts(table.iloc[:, -1])], strict=True):
        lines += textwrap.wrap(row, width, subsequent_indent="  ")
        lines += textwrap.wrap(sentence, width, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines)
