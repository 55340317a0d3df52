"""The spectra in use, how alike they are, and the light that they leave unexplained."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from ..cohort import Cohort, cached
from ..cytometry.compensation import Compensation
from ..cytometry.spectra import residuals, similarity
from ..errors import CannotAnswer
from ..notes import Note
from ..store.cache import Result
from .tables import channel_marker, matrix_numbers, refuse_raw

_STAGE = "Checking the unmixing"
_MOST_EVENTS = 20_000  # of a sample
_QUANTILES = {"low": 0.01, "median": 0.5, "high": 0.99}
# An event is unexplained if its residual is this share of its light, and this many times the usual.
_LARGE_SHARE, _LARGE_RESIDUAL = 0.2, 5
_MANY_EVENTS = 0.01


def spectra_table(cohort: Cohort) -> pd.DataFrame:
    """One row a dye of each matrix of spectra, with its marker and a column for each detector."""
    tables = []
    for number, (sample, matrix) in _spectra(cohort).items():
        table = pd.DataFrame(matrix.matrix, columns=matrix.detectors)
        markers = [channel_marker(cohort, sample, dye) for dye in matrix.outputs]
        names = {"matrix": number, "dye": matrix.outputs, "marker": markers}
        tables.append(pd.DataFrame({**names, "peak": table.idxmax(axis=1)}).join(table))
    return pd.concat(tables, ignore_index=True)


def similarity_table(cohort: Cohort) -> pd.DataFrame:
    """One row a pair of dyes, with the cosine between their spectra; the most alike first."""
    rows = []
    for number, (_, matrix) in _spectra(cohort).items():
        dyes, alike = matrix.outputs, similarity(np.array(matrix.matrix))
        pairs = combinations(range(len(dyes)), 2)
        rows += [(number, dyes[one], dyes[other], alike[one, other]) for one, other in pairs]
    table = pd.DataFrame(rows, columns=["matrix", "dye", "other", "similarity"])
    return table.sort_values("similarity", ascending=False, kind="stable", ignore_index=True)


def residuals_table(cohort: Cohort) -> pd.DataFrame:
    """One row for each unmixed sample and detector.

    It has the events' median ``light``, and the 1st, 50th and 99th percentile of what the spectra
    leave of it.
    """
    _spectra(cohort)
    tables = [
        pd.DataFrame({"sample": name} | {k: own[k] for k in ("detector", "light", *_QUANTILES)})
        for name, own in _all_residuals(cohort).items()
    ]
    return pd.concat(tables, ignore_index=True)


def residual_summary(cohort: Cohort, sample: str) -> str:
    """How much of one sample's light the spectra leave unexplained."""
    share = _residuals(cohort, sample)["share"]
    return f"The spectra leave {share:.1%} of the typical event's light unexplained."


def residual_notes(cohort: Cohort) -> list[Note]:
    """The samples in which many events have much light that no spectrum has."""
    return [
        Note(
            "warning",
            f"Many events have light that the spectra do not explain, most in {own['worst']}. "
            "A dye may lack its control, or differ from it, and then shows in the others.",
            (name,),
        )
        for name, own in _all_residuals(cohort).items()
        if own["unexplained"] >= _MANY_EVENTS
    ]


def _spectra(cohort: Cohort) -> dict[int, tuple[str, Compensation]]:
    """Each matrix of spectra by its number, with a sample that has it."""
    found = {
        number: (name, matrix)
        for name, number in matrix_numbers(cohort).items()
        if (matrix := cohort.data.samples[name].compensation) and matrix.unmixes
    }
    if not found:
        refuse_raw(cohort, cohort.samples[0])
        raise CannotAnswer("No sample is unmixed here, so there are no spectra to show.")
    return found


def _all_residuals(cohort: Cohort) -> dict[str, Result]:
    unmixed = [name for name in cohort.samples if cohort.data.samples[name].unmixed]
    return cohort.results.for_each(unmixed, partial(_residuals, cohort), stage=_STAGE)


@cached(key=lambda cohort, sample: cohort.data.samples[sample].events_key, stage=_STAGE)
def _residuals(cohort: Cohort, sample: str) -> Result:
    own, preview = cohort.data.samples[sample], cohort.gating.raw_preview(sample)
    matrix, rows = own.compensation, np.flatnonzero(preview["uniform"])
    assert matrix is not None
    columns = matrix.columns([channel.name for channel in own.source.channels])
    light = preview["events"][rows[:: len(rows) // _MOST_EVENTS + 1]][:, columns].astype(float)
    left = residuals(light, np.array(matrix.matrix))
    sizes = np.linalg.norm(left, axis=1)
    shares = sizes / np.maximum(np.linalg.norm(light, axis=1), np.finfo(float).tiny)
    large = (shares > _LARGE_SHARE) & (sizes > _LARGE_RESIDUAL * np.quantile(sizes, 0.25))
    return {
        "detector": list(matrix.detectors),
        "light": np.median(light, axis=0),
        **{name: np.quantile(left, at, axis=0) for name, at in _QUANTILES.items()},
        "share": float(np.median(shares)),
        "unexplained": float(large.mean()),
        "worst": matrix.detectors[int(left[large].sum(axis=0).argmax())],
    }
