"""The gates' embeddings, with all that it takes to embed other events in the same way."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..cohort import Cohort, described
from ..embedding import Features, current_sigma, gate_embeddings
from ..formats.spreadsheet import csv_text
from ..store.atomic import atomic_write, write_text
from ..tree import Choice, leaf_sums, sample_tree
from .labels import ORIGINS, PROPOSED

FILES = ("embeddings.csv", "directions.csv", "gatescope-parameters.json")
_FORMULA = (
    "x = (transform(compensated value) - low) / (high - low) for each marker; "
    "p = directions @ x / sigma; embedding = mean of sqrt(2 / features) * [cos(p), sin(p)]"
)


def write_embedding_archive(cohort: Cohort, path: Path, proposals: Sequence[Choice]) -> None:
    """One NumPy archive."""
    gates, means = _embeddings(cohort, proposals)
    parameters = _parameters(cohort)
    arrays: dict[str, Any] = {
        str(name): np.array(column.tolist()) for name, column in gates.items()
    }
    arrays |= {name: parameters[name] for name in ("sigma", "features", "seed", "markers")}
    arrays |= {"embeddings": means, "directions": Features.of(cohort).directions}
    with atomic_write(path) as stream:
        np.savez(stream, parameters=json.dumps(parameters), **arrays)


def write_embedding_tables(cohort: Cohort, folder: Path, proposals: Sequence[Choice]) -> list[Path]:
    """The `FILES`, for programs that do not read NumPy's archives."""
    gates, means = _embeddings(cohort, proposals)
    waves = [f"{wave}{n}" for wave in ("cos", "sin") for n in range(1, means.shape[1] // 2 + 1)]
    table = pd.concat([gates, pd.DataFrame(means, columns=waves)], axis=1)
    directions = pd.DataFrame(Features.of(cohort).directions, columns=list(cohort.markers))
    texts = [csv_text(frame) for frame in (table, directions)]
    texts.append(json.dumps(_parameters(cohort), indent=2) + "\n")
    for name, text in reversed(list(zip(FILES, texts, strict=True))):
        write_text(folder / name, text)
    return [folder / name for name in FILES]


def _embeddings(cohort: Cohort, proposals: Sequence[Choice]) -> tuple[pd.DataFrame, Floats]:
    sigma = current_sigma(cohort)
    found = gate_embeddings(cohort, sigma)
    origins = {sample: cohort.gating.origins(sample) for sample in cohort.gated}
    rows = {
        (sample, gate): (ORIGINS[origins[sample][gate]], count, mean)
        for sample, gate, count, mean in zip(
            found.samples, found.gates, found.counts, found.means, strict=True
        )
    }
    for choice in proposals:
        tree = sample_tree(cohort, choice.sample)
        leaves = tree.hierarchy.leaves_of(choice.nodes)
        count = tree.leaf_sizes[leaves].sum()
        mean = leaf_sums(cohort, choice.sample, sigma)[leaves].sum(axis=0) / count
        rows[choice.sample, choice.gate] = (PROPOSED, count, mean)
    table = pd.DataFrame(
        [(*key, origin, int(count)) for key, (origin, count, _) in rows.items()],
        columns=["sample", "population", "origin", "events"],
    )
    means = np.array([mean for *_, mean in rows.values()], np.float32)
    return table, means.reshape(len(rows), cohort.settings.features)


def _parameters(cohort: Cohort) -> dict[str, Any]:
    return {
        "sigma": current_sigma(cohort),
        "features": cohort.settings.features,
        "seed": cohort.settings.seed,
        "markers": list(cohort.markers),
        "scaling": [asdict(scaling) for scaling in cohort.pipeline.space.scalings],
        "formula": _FORMULA,
        "simulated": cohort.data.simulated,
        "normalised": described(cohort.data.normalisation, cohort.data.samples.values()),
    }
