"""One population for each event, from gates or proposals; and the events with them as AnnData."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..cohort import Cohort, cached, described
from ..cytometry.names import UNGATED
from ..discover import Discovery, discovery, event_populations, last_parent, map_positions
from ..errors import CannotAnswer, InputError
from ..extras import install_command
from ..notes import Note, listing
from ..store.atomic import PARTIAL_SUFFIX
from ..tree import Choice, accepted_gates, node_events

PROPOSED, DISCOVERED = "proposed", "discovered"
ORIGINS = {"imported": "manual", "edited": "edited", "automatic": "accepted"}
"""What the exports call each origin of a gate."""
MOST_EVENTS = 20_000_000
_ORIGINS = ("none", *ORIGINS.values(), PROPOSED)


@dataclass(frozen=True)
class EventLabels:
    """A position in `exported_populations` for each row of a file, or -1; and each one's origin."""

    codes: Ints
    origins: dict[str, str]


@cached
def exported_populations(cohort: Cohort) -> tuple[str, ...]:
    """The cohort's populations, then the other gates that are accepted nodes or discovered."""
    accepted = sorted(gate for name in cohort.gated for gate in accepted_gates(cohort, name))
    return tuple(dict.fromkeys([*cohort.populations, *accepted, *cohort.gating.found_gates]))


def event_labels(cohort: Cohort, sample: str, proposals: Sequence[Choice]) -> EventLabels:
    """An event in two gates counts for the smaller. A proposal takes only events in no gate."""
    names, strata = exported_populations(cohort), cohort.pipeline.reader(sample).strata()
    codes = np.append(_stratum_codes(cohort, sample), -1).astype(np.int16)[strata]
    origins = {g: ORIGINS[origin] for g, origin in cohort.gating.origins(sample).items()}
    proposed = {
        choice.gate: node_events(cohort, sample, choice.nodes)
        for choice in proposals
        if choice.sample == sample
    }
    codes[np.isin(codes, [names.index(gate) for gate in proposed])] = -1  # They were rejected.
    for gate in sorted(proposed, key=lambda gate: np.count_nonzero(proposed[gate])):
        codes[proposed[gate] & (codes < 0)] = names.index(gate)
        origins[gate] = PROPOSED
    return EventLabels(codes, {gate: origins[gate] for gate in names if gate in origins})


def label_notes(cohort: Cohort) -> list[Note]:
    """Every gate that labels fewer events than it holds, since an event has only one label."""
    names, short, notes = exported_populations(cohort), cohort.index.short, []
    for sample in cohort.gated:
        summary, codes = cohort.gating.summaries[sample], _stratum_codes(cohort, sample)
        for gate, column in cohort.index.columns[sample].items():
            if gate not in names:
                continue
            lost = summary.members[:, column] & (codes != names.index(gate))
            if lost.any():
                count = summary.counts[column]
                takers = [short[names[c]] if c >= 0 else "no label" for c in np.unique(codes[lost])]
                text = (
                    f"{short[gate]} holds {count:,} events, and labels only "
                    f"{count - summary.stratum_counts[lost].sum():,} in the export. An event has "
                    f"one label, that of its smallest gate: the others have {listing(takers)}."
                )
                notes.append(Note("warning", text, (sample,)))
    return notes


def require_anndata() -> None:
    if find_spec("anndata") is None:
        remedy = f"Install it: {install_command('anndata')}"
        raise InputError("`to=anndata`", "needs the package anndata", remedy)


def write_anndata(
    cohort: Cohort, path: Path, samples: Sequence[str], labels: Iterable[tuple[str, EventLabels]]
) -> None:
    """One file of the samples' usable events: compensated in ``X``, and scaled in a layer.

    Where the cohort has populations to discover, it holds them and their map too.
    """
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
    if (first := cohort.data.samples[samples[0]]).unmixed:
        columns = cohort.data.columns(first.name)
        markers["channel"] = [first.channels[columns[marker]].name for marker in cohort.markers]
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
    with suppress(CannotAnswer):
        _add_discovered(cohort, discovery(cohort, last_parent(cohort)), data)
    partial = path.with_name(f".{path.name}{PARTIAL_SUFFIX}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        data.write_h5ad(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _add_discovered(cohort: Cohort, own: Discovery, data: Any) -> None:
    places = np.full(data.n_obs, -1, np.int16)
    positions = np.full((data.n_obs, 2), np.nan, np.float32)
    for sample, at in data.obs.groupby("sample", observed=True).indices.items():
        rows = data.obs["event"].to_numpy()[at]
        places[at] = event_populations(cohort, own, sample)[rows]
        positions[at] = map_positions(cohort, own, sample, rows, data.layers["scaled"][at])
    data.obs[DISCOVERED], data.obsm["X_tsne"] = _categories(places, own.names), positions
    data.var["type_marker"] = np.isin(cohort.markers, own.fitted.space.markers)


def _stratum_codes(cohort: Cohort, sample: str) -> Ints:
    gating, names = cohort.gating, exported_populations(cohort)
    labels, counts = gating.stratum_labels(sample), gating.counts(sample)
    members, columns = gating.summaries[sample].members, cohort.index.columns[sample]
    codes = np.full(len(labels), -1)
    for gate in sorted(filter(counts.get, names), key=lambda gate: -counts[gate]):
        code = names.index(gate)
        codes[labels == code if gate in cohort.populations else members[:, columns[gate]]] = code
    return codes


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
        columns[f"sheet_{name}" if name in (*columns, DISCOVERED) else name] = constant(
            column[sample], column
        )
    return pd.DataFrame(columns)


def _categories(codes: Ints, names: Sequence[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(list(names), dtype=object))
