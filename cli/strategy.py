"""``gatescope strategy``."""

from pathlib import Path
from typing import Any

import click

from .options import PATH, study_command
from .output import opened, print_table


@click.command()
@click.option("--sample", required=True, metavar="S", help="The sample.")
@click.option("--population", metavar="P", help="Only the plots that lead to this gate.")
@click.option("--output", required=True, type=PATH, help="The file to write: .svg or .pdf.")
@study_command
def strategy(
    folder: Path, form: str, sample: str, population: str | None, output: Path, **options: Any
) -> None:
    """Draw a sample's gating strategy, as a figure for a paper."""
    import pandas as pd

    with opened(folder, options) as study:
        file = study.strategy(sample, output, population=population)
    print_table(pd.DataFrame({"file": [str(file)]}), form)
