"""Data to standard output; notes to standard error."""

import io
import shutil
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import with_flags

if TYPE_CHECKING:
    import pandas as pd

_PREFIXES = {"skipped": "Skipped", "warning": "Warning", "info": "Note"}


def note(text: str, level: str = "info") -> None:
    click.echo(f"{_PREFIXES[level]}: {with_flags(text)}", err=True)


@dataclass(frozen=True)
class Answer:
    """A command's table, and a ``closing`` note below it.

    ``brief`` takes the table's place on a terminal, where ``wrapped`` fits its text to the window.
    With a ``file``, the table is written there and not printed.
    """

    table: "pd.DataFrame"
    closing: str = ""
    brief: "pd.DataFrame | None" = None
    wrapped: bool = False
    file: Path | None = None

    @classmethod
    def listing(cls, rows: Any) -> "Answer":
        import pandas as pd

        return cls(pd.DataFrame(rows))

    def show(self, form: str, folder: Path = Path()) -> None:
        """Print the notes that the table carries, and hand it over. ``folder`` is its study's."""
        from ..core.formats.spreadsheet import csv_text

        table = self.brief if form == "table" and self.brief is not None else self.table
        for text in table.attrs.get("notes", ()):
            note(text, "warning" if text in table.attrs.get("warnings", ()) else "info")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        if self.file:
            from ..core.counts import write_table

            write_table(table, self.file, folder)
            note(f"Wrote {self.file}.")
        elif form == "csv":
            click.echo(csv_text(table), nl=False)
        elif form == "json":
            click.echo(table.to_json(orient="records", double_precision=15, force_ascii=False))
        else:
            click.echo(_wrapped(table) if self.wrapped else _aligned(table))
        if self.closing:
            note(self.closing)


def with_short_names(rows: "pd.DataFrame", table: "pd.DataFrame") -> "pd.DataFrame":
    """Some rows of the table of scores, with each gate's name in place of its whole path."""
    table = table.assign(reason=(table["reason"] + " " + table["note"]).str.strip())
    return briefly(table, "sample population score flagged marker reason").loc[rows.index]


def briefly(table: "pd.DataFrame", columns: str) -> "pd.DataFrame":
    """Some columns for a terminal, with each gate's name in place of its whole path."""
    from ..core.cohort import shortest_unique

    gates = table["population"].unique()
    short = dict(zip(gates, shortest_unique([tuple(g.split("/")) for g in gates]), strict=True))
    return table.assign(population=table["population"].map(short))[columns.split()]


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
