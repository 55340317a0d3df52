"""Data to standard output; progress and notes to standard error."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..core.errors import CannotAnswer, InputError

if TYPE_CHECKING:
    import pandas as pd

    from ..core import Study

_PREFIXES = {"skipped": "Skipped", "warning": "Warning", "info": "Note"}


@contextmanager
def opened(folder: Path, options: dict[str, Any]) -> Iterator["Study"]:
    """The study, with a progress bar while it works and its notes afterwards."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    from ..core import Study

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
    for level, text, _ in study.notes().itertuples(index=False):
        note(text, level)


def note(text: str, level: str = "info") -> None:
    click.echo(f"{_PREFIXES[level]}: {text}", err=True)


def print_table(table: "pd.DataFrame", form: str) -> None:
    """Print a result, and the notes that it carries."""
    from ..core.formats.spreadsheet import csv_text

    for text in table.attrs.get("notes", ()):
        note(text)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if form == "csv":
        click.echo(csv_text(table), nl=False)
    elif form == "json":
        click.echo(table.to_json(orient="records", double_precision=15, force_ascii=False))
    else:
        click.echo(_aligned(table))


def _aligned(table: "pd.DataFrame") -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
        return str(value).lower() if isinstance(value, bool) else str(value)

    columns = []
    for name, values in table.items():
        cells = [str(name), *map(cell, values.astype(object).where(values.notna(), "").tolist())]
        align = str.rjust if values.dtype.kind in "iuf" else str.ljust
        width = max(map(len, cells))
        columns.append([align(text, width) for text in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
