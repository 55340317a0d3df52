"""The matrix in use for each sample, the pairs that look wrong, and what another would change."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..cohort import Cohort, Sample, cached
from ..cytometry.compensation import Compensation, find_channel
from ..cytometry.markers import is_scatter
from ..cytometry.scales import default_transform
from ..cytometry.spillover import residual_spillover
from ..errors import CannotAnswer
from ..formats.matrix_table import matrix_table
from ..notes import listing

OVER, UNDER = "over-compensated", "under-compensated"
_STAGE = "Checking the compensation"
_MARKERS_SHOWN = 60
_PAIR_COLUMNS = ["sample", "dye", "detector", "looks", "error", "shift"]


def matrix_source(sample: Sample) -> str:
    """Where the sample's matrix comes from, in the user's words."""
    if sample.awaits_unmixing and sample.compensation is None:
        return "none: not unmixed yet"
    if sample.compensation is None:
        return "none: compensated already" if sample.compensated_already else "none"
    return sample.matrix_source or "the FCS file"


def matrix_numbers(cohort: Cohort) -> dict[str, int]:
    """For each sample that has a matrix, its number from 1. Equal matrices share a number."""
    numbers: dict[object, int] = {}
    return {
        name: numbers.setdefault(_entries(matrix), len(numbers) + 1)
        for name in cohort.samples
        if (matrix := cohort.data.samples[name].compensation) is not None
    }


def channel_marker(cohort: Cohort, sample: str, channel: str) -> str:
    """The marker on one of a matrix's channels, or the channel itself if it carries none."""
    names = [own.name for own in cohort.data.samples[sample].channels]
    markers = {column: marker for marker, column in cohort.data.panel.columns[sample].items()}
    column = find_channel(channel, names)
    return channel if column is None else markers.get(column, channel)


def samples_table(cohort: Cohort) -> pd.DataFrame:
    """One row a sample: its matrix, and how many pairs of markers look wrong."""
    numbers, found = matrix_numbers(cohort), pairs_table(cohort).value_counts(["sample", "looks"])
    rows = []
    for name in cohort.samples:
        wrong = (found.get((name, looks), 0) for looks in (OVER, UNDER))
        rows.append((name, matrix_source(cohort.data.samples[name]), numbers.get(name), *wrong))
    columns = ["sample", "source", "matrix", "over_compensated", "under_compensated"]
    return pd.DataFrame(rows, columns=columns).astype({"matrix": "Int64"})


def matrices_table(cohort: Cohort) -> pd.DataFrame:
    """One row for each entry of each matrix in use, numbered as in `samples_table`."""
    matrices = {n: cohort.data.samples[s].compensation for s, n in matrix_numbers(cohort).items()}
    rows = [
        (number, dye, detector, value)
        for number, matrix in matrices.items()
        if matrix is not None
        for dye, row in zip(matrix.outputs, matrix.matrix, strict=True)
        for detector, value in zip(matrix.detectors, row, strict=True)
    ]
    return pd.DataFrame(rows, columns=["matrix", "dye", "detector", "spillover"])


def pairs_table(cohort: Cohort) -> pd.DataFrame:
    """One row for each sample and pair of markers that looks over- or under-compensated.

    ``error`` is the share of the dye that is left in the detector, and ``shift`` how far that
    moves the dye's brightest events, in spreads of the negative events.
    """

    found = cohort.results.for_each(cohort.samples, partial(_find_pairs, cohort), stage=_STAGE)
    rows = [(name, *pair) for name, pairs in found.items() for pair in pairs]
    return pd.DataFrame(rows, columns=_PAIR_COLUMNS).astype({"error": float, "shift": float})


def pairs_summary(cohort: Cohort) -> pd.DataFrame:
    """`pairs_table` with one row a pair: its median error, its samples, and the clearest one."""
    pairs = pairs_table(cohort).sort_values("shift", ascending=False)
    grouped = pairs.groupby(["dye", "detector", "looks"], sort=False, as_index=False)
    table = grouped.agg(
        error=("error", "median"), samples=("error", "size"), sample=("sample", "first")
    )
    return table.sort_values("samples", ascending=False, kind="stable", ignore_index=True)


def refuse_raw(cohort: Cohort, sample: str) -> None:
    """Refuse a question on the dyes of a sample that is still to be unmixed."""
    if cohort.data.samples[sample].awaits_unmixing:
        raise CannotAnswer(
            f"{sample} holds raw spectra, and is not unmixed yet. Put its reference controls or a "
            "table of spectra in the study folder and try them, or name the controls' folder with "
            "`controls`."
        )


def sample_matrix(cohort: Cohort, sample: str) -> pd.DataFrame:
    """One sample's matrix, as it is written to CSV."""
    own = cohort.data.samples[sample]
    if own.compensation is None:
        refuse_raw(cohort, sample)
        why = "is compensated already" if own.compensated_already else "is not compensated"
        raise CannotAnswer(f"{sample} {why}, and has no matrix to show.")
    return matrix_table(own.compensation)


def compensated_markers(cohort: Cohort, sample: str) -> dict[str, Floats]:
    """Each analysed stain's compensated values, for events drawn without regard to the gates."""
    preview, columns = cohort.gating.raw_preview(sample), cohort.data.panel.columns[sample]
    events = cohort.data.samples[sample].compensated(preview["events"][preview["uniform"]])
    return {m: events[:, columns[m]] for m in cohort.markers if not is_scatter(m)}


def changes_table(cohort: Cohort, proposed: Cohort) -> pd.DataFrame:
    """One row for each gate whose count differs between the two, with both counts."""
    rows = []
    for name in cohort.samples:
        before = cohort.gating.counts(name)
        after = proposed.gating.counts(name) if name in proposed.samples else {}
        for gate in {**before, **after}:
            if (old := before.get(gate, 0)) != (new := after.get(gate, 0)):
                rows.append((name, gate, old, new, 100 * (new - old) / old if old else np.nan))
    columns = ["sample", "population", "count", "proposed_count", "percent_change"]
    kinds = dict(zip(columns[2:], ("int64", "int64", "float64"), strict=True))
    return pd.DataFrame(rows, columns=columns).astype(kinds)


def changes_summary(cohort: Cohort, proposed: Cohort, changes: pd.DataFrame) -> str:
    """One sentence on `changes_table`."""
    total = sum(len(cohort.gating.counts(name)) for name in cohort.samples)
    if changes.empty and proposed.markers != cohort.markers:
        return f"The markers become {listing(proposed.markers, _MARKERS_SHOWN)}. No count changes."
    if changes.empty:
        return "This matrix changes no count, only medians, embeddings and estimates."
    worst = changes.loc[(changes["proposed_count"] - changes["count"]).abs().idxmax()]
    return (
        f"This matrix changes {len(changes):,} of {total:,} counts. Most events move in "
        f"{worst['population']} of {worst['sample']}: {worst['count']:,} become "
        f"{worst['proposed_count']:,}."
    )


def _entries(matrix: Compensation) -> frozenset[tuple[str, str, float]]:
    """What equal matrices share, in whatever order and with however many digits."""
    return frozenset(
        (dye, detector, round(value, 5))
        for dye, row in zip(matrix.outputs, matrix.matrix, strict=True)
        for detector, value in zip(matrix.detectors, row, strict=True)
    )


def _pairs_key(cohort: Cohort, sample: str) -> object:
    return cohort.data.samples[sample].events_key, cohort.data.panel.columns[sample], cohort.markers


@cached(key=_pairs_key, stage=_STAGE)
def _find_pairs(cohort: Cohort, sample: str) -> list[list[Any]]:
    if cohort.data.samples[sample].awaits_unmixing:
        return []
    source, columns = cohort.data.samples[sample].source, cohort.data.panel.columns[sample]
    values = compensated_markers(cohort, sample)
    # Only light on its linear scale can be judged: not ions, nor values that are transformed.
    markers = [
        marker
        for marker, own in values.items()
        if default_transform(
            own, channel=source.channels[columns[marker]], keywords=source.keywords, scatter=False
        ).startswith("logicle")
    ]
    if len(markers) < max(2, len(values) / 2):
        return []
    events = np.column_stack([values[marker] for marker in markers])
    return [
        [markers[r.dye], markers[r.detector], UNDER if r.error > 0 else OVER, r.error, r.shift]
        for r in residual_spillover(events[np.isfinite(events).all(axis=1)])
    ]
