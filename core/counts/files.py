"""A command's table, written to a file."""

from pathlib import Path

import pandas as pd

from ..cohort import find_files
from ..errors import InputError
from ..formats.spreadsheet import table_file
from ..store.atomic import atomic_write


def write_table(table: pd.DataFrame, path: Path, study: Path) -> None:
    """Write a ``.csv`` or ``.xlsx`` file, but never over an input of the folder ``study``."""
    content, files = table_file(table, str(path)), find_files(study)
    inputs = (*files.sheets, *files.labels, *(() if files.fcs else files.tables))
    if path.resolve() in {one.resolve() for one in inputs}:
        raise InputError(path, "is an input of the study", "Choose another name.")
    with atomic_write(path) as stream:
        stream.write(content)
