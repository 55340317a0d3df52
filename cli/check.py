"""``gatescope check``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import study_command
from .output import note, opened, print_table

if TYPE_CHECKING:
    import pandas as pd


@click.command()
@click.option("--within", metavar="COLUMN", help="Compare within the groups of a sheet column.")
@click.option(
    "--trust",
    metavar="SAMPLE",
    multiple=True,
    help="Judge by this sample's gates. Can be repeated.",
)
@click.option("--flagged", is_flag=True, help="List only the flagged gates.")
@study_command
def check(
    folder: Path,
    form: str,
    within: str | None,
    trust: tuple[str, ...],
    flagged: bool,
    **options: Any,
) -> None:
    """Score every gate, and say why the suspect ones are flagged."""
    with opened(folder, options) as study:
        table = study.check(within=within, trust=trust or None)
    shown = table[table["flagged"]] if flagged else table
    print_table(_for_reading(shown, table) if form == "table" else shown, form, wrapped=True)
    note(f"{table['flagged'].sum()} of {len(table)} gates are flagged.")


def _for_reading(rows: "pd.DataFrame", table: "pd.DataFrame") -> "pd.DataFrame":
    """The first columns, with each gate's name in place of its whole path."""
    from ..core.cohort import shortest_unique

    gates = table["population"].unique()
    short = dict(zip(gates, shortest_unique([tuple(g.split("/")) for g in gates]), strict=True))
    reasons = (rows["reason"] + " " + rows["note"]).str.strip()
    rows = rows.assign(population=rows["population"].map(short), reason=reasons)
    return rows[["sample", "population", "score", "flagged", "marker", "reason"]]
