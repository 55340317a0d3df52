"""``gatescope export``."""

from pathlib import Path
from typing import Any

import click

from .options import PATH, study_command
from .output import opened, print_table

_KINDS = ("flowjo", "gatingml", "labels", "fcs", "anndata", "embeddings")


@click.command()
@click.option("--to", required=True, type=click.Choice(_KINDS))
@click.option("--output", required=True, type=PATH, help="The folder or file to write.")
@click.option("--proposed", is_flag=True, help="Include nodes that are not yet accepted.")
@study_command
def export(folder: Path, form: str, to: str, output: Path, proposed: bool, **options: Any) -> None:
    """Write the gates as they stand for other programs, and list the files."""
    import pandas as pd

    with opened(folder, options) as study:
        files = study.export(to, output, proposed=proposed)
    print_table(pd.DataFrame({"file": list(map(str, files))}), form)
