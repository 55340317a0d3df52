"""Events and their populations as AnnData, for scanpy and the rest of scverse."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..cohort import Cohort, described
from ..cytometry.names import UNGATED
from ..errors import InputError
from ..extras import install_command
from ..store.atomic import PARTIAL_SUFFIX
from .labels import ORIGINS, PROPOSED, EventLabels, exported_populations

MOST_EVENTS = 20_000_000
_ORIGINS = ("none", *ORIGINS.values(), PROPOSED)


def require_anndata() -> None:
    if find_spec("anndata") is None:
        remedy = f"Install it: {install_command('anndata')}"
        raise InputError("`to=anndata`", "needs the package anndata", remedy)


def write_anndata(
    cohort: Cohort, path: Path, samples: Sequence[str], labels: Iterable[tuple[str, EventLabels]]
) -> None:
    """One file of the samples' usable events: compensated in ``X``, and scaled in a layer."""
    import anndata

    total = sum(cohort.gating.summaries[sample].n_events for sample in samples)
    if total > MOST_EVENTS and len(samples) > 1:
        raise InputError(
            path,
            f"would hold {total:,} events, which is too many to build in memory",
            "Name a folder instead, for one file a sample.",
        )
    values = np.empty((total, len(cohort.markers)), np.float32)
    tables, filled = [], 0
    for sample, own in labels:
        rows = []
        for start, events, strata in cohort.pipeline.reader(sample).chunks(None):
            rows.append(start + np.flatnonzero(strata >= 0))
            values[filled : filled + len(rows[-1])] = events[strata >= 0]
            filled += len(rows[-1])
        tables.append(_observations(cohort, sample, np.concatenate(rows), own))
    observations = pd.concat(tables, ignore_index=True)
    observations.index = observations.index.astype(str).astype(object)
    markers = pd.DataFrame([asdict(scaling) for scaling in cohort.pipeline.space.scalings])
    markers = markers.astype({"marker": object, "channel": object, "transform": object})
    data = anndata.AnnData(
        values,
        obs=observations,
        var=markers.set_index("marker")[["channel", "transform", "low", "high"]],
        layers={"scaled": cohort.pipeline.space.scale(values)},
        uns={
            "gatescope": {
                "simulated": cohort.data.simulated,
                "normalised": described(cohort.data.normalisation, cohort.data.samples.values()),
            }
        },
    )
    partial = path.with_name(f".{path.name}{PARTIAL_SUFFIX}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        data.write_h5ad(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _observations(cohort: Cohort, sample: str, rows: Ints, own: EventLabels) -> pd.DataFrame:
    names, codes = (UNGATED, *exported_populations(cohort)), own.codes[rows] + 1
    origins = np.array([_ORIGINS.index(own.origins.get(name, "none")) for name in names], np.int8)

    def constant(value: str, among: Iterable[str]) -> pd.Categorical:
        choices = list(dict.fromkeys(among))
        return _categories(np.full(len(rows), choices.index(value), np.int32), choices)

    columns = {
        "sample": constant(sample, cohort.samples),
        "event": rows,
        "population": _categories(codes if own.origins else codes - 1, names),  # No gate: missing.
        "origin": _categories(origins[codes], _ORIGINS),
    }
    for title, column in cohort.sheet.items():
        name = str(title).replace("/", "_")  # HDF5 reads a slash as a folder.
        columns[f"sheet_{name}" if name in columns else name] = constant(column[sample], column)
    return pd.DataFrame(columns)


def _categories(codes: Ints, names: Sequence[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(list(names), dtype=object))
