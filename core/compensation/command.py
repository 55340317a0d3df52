"""What ``gatescope compensation`` does."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from ..cohort import Cohort
from ..errors import CannotAnswer, InputError
from ..formats.matrix_table import read_matrix_table
from ..formats.spreadsheet import csv_text
from ..notes import merged
from ..store.atomic import write_text
from .choices import (
    OfferedMatrix,
    controls_table,
    matrix_file_notes,
    matrix_from_controls,
    matrix_from_table,
)
from .proposals import matrix_proposal
from .tables import (
    changes_summary,
    changes_table,
    matrices_table,
    matrix_numbers,
    pairs_table,
    refuse_raw,
    sample_matrix,
    samples_table,
)
from .unmixing import residual_notes, residuals_table, similarity_table, spectra_table

_TABLES: dict[str, Callable[[Cohort], pd.DataFrame]] = {
    "samples": samples_table,
    "matrices": matrices_table,
    "pairs": pairs_table,
    "spectra": spectra_table,
    "similarity": similarity_table,
    "residuals": residuals_table,
}


def compensation_table(
    cohort: Cohort,
    *,
    show: str | None,
    matrix: Path | None,
    single_stains: bool,
    controls: Path | None,
    imported: bool,
    accept: bool,
    output: Path | None,
) -> pd.DataFrame:
    """See `Study.compensation`."""
    asked = [matrix is not None, single_stains or controls is not None, imported]
    choices = "`matrix`, `single_stains`, `controls` or `imported`"
    if sum(asked) > 1:
        raise InputError("compensation", "several matrices were named", f"Give one of {choices}.")
    if not any(asked) and (accept or show == "counts"):
        option = "`accept`" if accept else "`show=counts`"
        raise InputError(option, "no other matrix was named", f"Add {choices}.")
    tables = _TABLES | {"controls": partial(controls_table, folder=controls)}
    if show not in (None, "counts", *tables):
        raise InputError("`show`", f"'{show}' is no table", f"Use {', '.join(tables)} or counts.")
    if not any(asked):
        _write(cohort, output)
        table = tables[show or "samples"](cohort)
        table.attrs["notes"] = list(
            map(str, [*matrix_file_notes(cohort), *merged(residual_notes(cohort))])
        )
        return table
    if matrix is not None:
        offer = matrix_from_table(cohort, matrix)
    else:
        offer = OfferedMatrix(None) if imported else matrix_from_controls(cohort, controls)
    proposal = matrix_proposal(cohort, offer)
    changes = changes_table(cohort, proposal.after)
    table = tables[show](proposal.after) if show in tables else changes
    _write(proposal.after, output)
    if accept:
        proposal.accept()
    state = "The study now uses it." if accept else "Nothing is saved; add `accept` to use it."
    summary = f"{changes_summary(cohort, proposal.after, changes)} {state}"
    table.attrs["notes"] = [
        *map(str, [*proposal.notes, *merged(residual_notes(proposal.after))]),
        summary,
    ]
    return table


def _write(cohort: Cohort, output: Path | None) -> None:
    if output is None:
        return
    numbers = matrix_numbers(cohort)
    if not numbers:
        refuse_raw(cohort, cohort.samples[0])
    if (count := len(set(numbers.values()))) != 1:
        raise CannotAnswer(
            f"`output` writes one matrix, and the samples have {count}. "
            "Choose samples that share one, or use `show=matrices`."
        )
    if output.exists():
        try:
            read_matrix_table(output)
        except InputError:
            cause = "is there already, and is no matrix"
            raise InputError(output, cause, "Name another.") from None
    write_text(output, csv_text(sample_matrix(cohort, next(iter(numbers)))))
