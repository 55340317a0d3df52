"""The events in each gate, and their median intensities: a row for each gate of each sample."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..cleaning import waiting_percents
from ..cohort import ALL_EVENTS, Cohort, Reading, cached, no_gates, readings
from ..notes import Note, listing
from .medians import median_markers, sample_medians

SHARES = ("count", "percent_of_parent", "percent_of_total")
PER_SAMPLE = _VALUES, _UNSTEADY = "values", "unsteady_percent"
"""The columns that describe a sample, and not one of its gates."""
UNMASKED = "count_before_cleaning"
"""The column that is compared with the stored counts, in a study with removed stretches."""
_COLUMNS = {
    "sample": object,
    "population": object,
    "count": "int64",
    "stored_count": "Int64",
    "percent_of_parent": "float64",
    "percent_of_total": "float64",
    "automatic": "bool",
    "own_path": object,
    UNMASKED: "int64",
    "confidence": "float64",
}
# FlowJo bins events before it gates them, which moves a count by up to this much.
_BINNING_EVENTS, _BINNING_SHARE = 3, 0.02
_MUCH_UNSTEADY = 5  # percent of a run


def gates_table(cohort: Cohort, *, medians: bool = False) -> pd.DataFrame:
    """`count_table` or `median_table` for a user, with a mark on the `unsteady` samples.

    ``attrs["notes"]`` holds what the user should be told.
    """
    cohort = cohort.of_all_panels()
    table = median_table(cohort) if medians else count_table(cohort)
    notes, warnings = list(_table_notes(cohort)), []
    if medians:
        notes += median_notes(cohort)
    if len(table) and len(percents := unsteady(cohort)):
        table[_UNSTEADY] = table["sample"].map(percents)
        warnings.append(unsteady_note(percents))
    table.attrs = {"notes": notes + warnings, "warnings": warnings}
    return table


def count_table(cohort: Cohort) -> pd.DataFrame:
    """One row for each gate of each sample, of every panel unless one was chosen.

    ``own_path`` is there if some sample's tree differs, and holds the gate's path in that sample.
    ``confidence`` is there if some automatic gate has one.
    """
    return _counts(cohort.of_all_panels()).copy()


def median_table(cohort: Cohort) -> pd.DataFrame:
    """`count_table` with a column for each of `median_readings`; without gates, of all events."""
    return _with_medians(cohort.of_all_panels()).copy()


def median_readings(cohort: Cohort) -> dict[Reading, list[str]]:
    """The columns of medians, each with the samples that can have a value in it."""
    cohort = cohort.of_all_panels()
    return {
        one: own
        for marker in median_markers(cohort)
        for one, own in readings(cohort, marker).items()
    }


def median_notes(cohort: Cohort, noun: str = "Medians") -> list[str]:
    """What the medians are, and which of them are kept apart."""
    cohort, kinds = cohort.of_all_panels(), dict[str, list[str]]()
    for name in cohort.gated or cohort.samples:
        kinds.setdefault(_values(cohort, name), []).append(name)
    notes = [
        f"{noun}{f' of {listing(names)}' * (len(kinds) > 1)}: {kind}."
        for kind, names in kinds.items()
    ]
    if apart := dict.fromkeys(one.marker for one in median_readings(cohort) if one.detector):
        notes.append(
            f"{listing(apart)}: Measured on different detectors or dyes, which have a column each. "
            "To join them, normalise by a column that tells those samples apart."
        )
    return notes


def unsteady(cohort: Cohort) -> pd.Series:
    """The percent of a run that cleaning would remove, where it is much and awaits an answer."""
    percents = waiting_percents(cohort)
    return percents[percents >= _MUCH_UNSTEADY]


def unsteady_note(percents: pd.Series) -> str:
    named = listing(f"{name} ({percent:.0f}%)" for name, percent in percents.items())
    return (
        f"{named}: That much of the run is unsteady, and is still counted. Remove or keep it on "
        "the Runs page, or with clean."
    )


def whole_of(cohort: Cohort, sample: str, gate: str) -> str | None:
    """What a sample's gate is a share of: the nearest gate above it that `holds` it.

    That is its parent, unless it is a list of events. None stands for all events.
    """
    names, path = _by_own_path(cohort, sample), cohort.gating.own_path(sample, gate)
    above = filter(None, (names.get(path[:depth]) for depth in range(len(path) - 1, 0, -1)))
    return next((whole for whole in above if holds(cohort, sample, whole, gate)), None)


def holds(cohort: Cohort, sample: str, whole: str, gate: str) -> bool:
    """Whether the sample has the gate ``whole``, and ``gate`` has no event outside it."""
    columns, members = cohort.index.columns[sample], cohort.gating.summaries[sample].members
    if whole not in columns or gate not in columns:
        return whole in columns
    return not (members[:, columns[gate]] > members[:, columns[whole]]).any()


def stored_counts_table(cohort: Cohort) -> pd.DataFrame:
    """The gates whose count, of all events, is not the workspace's; ``far`` beyond binning."""
    table = count_table(cohort)
    table = table.assign(count=table.get(UNMASKED, table["count"])).dropna(subset="stored_count")
    gap = (table["count"] - table["stored_count"]).abs()
    far = (gap > _BINNING_EVENTS) & (gap > _BINNING_SHARE * table["stored_count"])
    columns = ["sample", "population", "count", "stored_count", "far"]
    return table.assign(far=far.astype(bool)).loc[(gap > 0).astype(bool), columns]


def count_notes(cohort: Cohort) -> list[Note]:
    """Where the counts differ from those that the workspace stores."""
    table, short = stored_counts_table(cohort), cohort.of_all_panels().index.short
    notes = []
    for gate, rows in table[table["far"]].groupby("population", sort=False):
        worst = rows.loc[(rows["count"] - rows["stored_count"]).abs().idxmax()]
        text = (
            "It differs from the workspace's stored count by over 2%: "
            f"at worst {worst['count']:,} events here and {worst['stored_count']:,} there "
            f"({worst['sample']}). The stored count may be out of date: recalculate and save the "
            "workspace, and check that it belongs to these files."
        )
        gap = abs(worst["count"] - worst["stored_count"]) / max(
            worst["count"], worst["stored_count"]
        )
        notes.append(Note("warning", text, tuple(rows["sample"]), short[gate], effect=float(gap)))
    if near := int((~table["far"]).sum()):
        text = (
            f"{near} counts differ slightly (by at most 2% or 3 events) from those stored in the "
            "workspace, as FlowJo bins events before it gates them. Both are in the table of gates."
        )
        notes.append(Note("info", text))
    return notes


@cached
def _with_medians(cohort: Cohort) -> pd.DataFrame:
    table = count_table(cohort)
    if not cohort.gated:
        sizes = {name: summary.n_events for name, summary in cohort.gating.summaries.items()}
        rows = [(s, ALL_EVENTS, n, None, None, 100, False, "", n, None) for s, n in sizes.items()]
        table = _table(rows)[table.columns]
    samples, gates = table["sample"], table["population"] if cohort.gated else [""] * len(table)
    found = sample_medians(cohort).reindex(list(zip(samples, gates, strict=True)))
    columns = {
        one.median: np.where(samples.isin(own), found[one.marker], np.nan)
        for one, own in median_readings(cohort).items()
    }
    values = samples.map({name: _values(cohort, name) for name in cohort.samples})
    return pd.concat([table, pd.DataFrame({**columns, _VALUES: values})], axis=1)


def _values(cohort: Cohort, sample: str) -> str:
    """Whether a sample's values are compensated, and on which scale."""
    if cohort.data.samples[sample].compensation:
        done = "unmixed" if cohort.data.samples[sample].unmixed else "compensated"
        return f"{done}, on the linear scale"
    scale = "the file's own" if cohort.settings.transform == "none" else "the linear"
    return f"no matrix applied, on {scale} scale"


@cached
def _counts(cohort: Cohort) -> pd.DataFrame:
    table = _table([row for name in cohort.gated for row in _rows(cohort, name)])
    masked = any(sample.mask for sample in cohort.data.samples.values())
    matched = any(cohort.gating.matched_paths(name) for name in cohort.gated)
    wanted = {UNMASKED: masked, "own_path": matched, "confidence": table["confidence"].count()}
    return table.drop(columns=[column for column, used in wanted.items() if not used])


def _table(rows: Sequence[tuple[object, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def _rows(cohort: Cohort, sample: str) -> Iterator[tuple[object, ...]]:
    index, summary = cohort.index, cohort.gating.summaries[sample]
    columns, counts = index.columns[sample], cohort.gating.counts(sample)
    parents, automatic = index.own_parents(sample), cohort.gating.automatic(sample)
    labelled = cohort.data.samples[sample].has_labels
    labels, unused = cohort.gating.labels, cohort.gating.unused_labels(sample)
    # Labels that state no hierarchy do not say what each is a share of.
    flat = bool(labels) and all(len(index.paths[gate]) == 1 for gate in labels)
    above = {index.paths[g][:depth] for g in counts for depth in range(len(index.paths[g]))}
    for gate in index.names:
        if gate in columns:
            column, count, parent = columns[gate], counts[gate], parents[gate]
            path, whole = summary.paths[column], 0
            if parent and holds(cohort, sample, parent, gate):
                whole = counts[parent]
            elif len(path) == 1 and not (flat and (labelled or gate in labels)):
                whole = summary.n_events
            percents = (100 * count / whole if whole else np.nan, 100 * count / summary.n_events)
            stored, unmasked = summary.stored_counts[column], summary.unmasked_counts[column]
            yield (
                sample,
                gate,
                count,
                stored,
                *percents,
                gate in automatic,
                "/".join(path),
                unmasked,
                cohort.gating.confidences(sample).get(gate),
            )
        elif gate in unused and index.paths[gate] not in above:
            parent = index.parents[gate]
            has_whole = counts.get(parent, 0) if parent else not flat
            yield sample, gate, 0, None, 0 if has_whole else np.nan, 0, False, gate, 0, None


def _table_notes(cohort: Cohort) -> Iterator[str]:
    if not cohort.gated:
        yield no_gates(cohort)
    elif ungated := [name for name in cohort.samples if name not in cohort.gated]:
        yield f"{listing(ungated)}: No gates."
    labelled = any(cohort.data.samples[name].has_labels for name in cohort.gated)
    if labelled and all(len(path) == 1 for path in cohort.index.paths.values()):
        yield (
            "The labels state no hierarchy, so percent_of_parent is empty. Give a label its parent "
            "in Set-up, or under [parents] in gatescope.toml."
        )


@cached
def _by_own_path(cohort: Cohort, sample: str) -> dict[tuple[str, ...], str]:
    return {cohort.gating.own_path(sample, gate): gate for gate in cohort.index.columns[sample]}
