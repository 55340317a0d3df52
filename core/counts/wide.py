"""The table of gates with a row a sample. Each column holds one kind of value, and says which."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..cohort import ALL_EVENTS, Cohort, Reading
from ..errors import CannotAnswer, InputError
from ..lookup import not_found
from .background import LESS, Background, backgrounds, matched
from .intensities import GEOMETRIC_MEAN, PERCENTILE, ROBUST_CV, Statistic, sample_statistics
from .tables import (
    PER_SAMPLE,
    SHARES,
    count_table,
    gates_table,
    holds,
    median_notes,
    median_readings,
    median_table,
    whole_of,
)
from .volumes import PER_MICROLITRE, has_volumes, volumes

_OF = "% of "


def measures(cohort: Cohort) -> list[str]:
    """The columns of `gates_table` that a wide table can hold."""
    return [*SHARES, *(reading.median for reading in median_readings(cohort))]


def further_measures(cohort: Cohort, percentile: float) -> list[str]:
    """Those that are given only when they are asked for, one at a time."""
    cohort = cohort.of_all_panels()
    parents, short = set(cohort.index.parents.values()), cohort.index.short
    statistics = Statistic(GEOMETRIC_MEAN), Statistic(ROBUST_CV), Statistic(PERCENTILE, percentile)
    return [
        *(_OF + short[gate] for gate in cohort.own_gates if gate in parents),
        *[PER_MICROLITRE] * (has_volumes(cohort) and bool(cohort.gated)),
        *(one.header(reading) for one in statistics for reading in median_readings(cohort)),
    ]


def measure_table(
    cohort: Cohort, measure: str, background: Background | None = None
) -> pd.DataFrame:
    """Samples × (gate, what its values are) for a measure; NaN without the gate.

    ``percent_of_parent`` has a column for each gate that some sample's gate is a share of.
    """
    cohort = cohort.of_all_panels()
    if background:
        if not is_subtractable(measure):
            cause = f"cannot be subtracted from the {measure}"
            raise InputError("`background`", cause, "Choose a share or an intensity (`measure`).")
        table = measure_table(cohort, measure)
        net = table - backgrounds(cohort, table, background)
        return net.rename(columns=lambda what: f"{what}, {LESS}", level=1)
    if measure not in SHARES and measure not in measures(cohort):
        table = _further(cohort, measure)
    else:
        long = count_table(cohort) if measure in SHARES else median_table(cohort)
        if measure == "percent_of_parent" and long[measure].notna().any():
            return _shares(cohort, _pivot(cohort, long, "count"))
        table = _pivot(cohort, long, measure).astype("Int64" if measure == "count" else float)
    what = _OF + ALL_EVENTS if measure == "percent_of_total" else measure
    return table.set_axis(pd.MultiIndex.from_product([table.columns, [what]]), axis=1)


def is_subtractable(measure: str) -> bool:
    """A count depends on how many events were recorded, and a spread does not add up."""
    return measure != "count" and ROBUST_CV not in measure


def measure_notes(
    cohort: Cohort, wanted: Sequence[str], background: Background | None = None
) -> dict[str, list[str]]:
    """What to tell of some measures' values: the ``notes``, and the ``warnings`` among them."""
    cohort, notes, warnings = cohort.of_all_panels(), list[str](), list[str]()
    if PER_MICROLITRE in wanted:
        notes = [str(note) for note in volumes(cohort)[1]]
        warnings = [str(note) for note in volumes(cohort)[1] if note.level == "warning"]
    elif wanted[0].startswith(_OF):
        notes = ["A share is empty where the sample's gate does not lie within that one."]
    elif asked := Statistic.read(wanted[0]):
        notes = [asked[0].note, *median_notes(cohort, "Values")]
    elif not set(wanted) <= set(SHARES):
        notes = median_notes(cohort)
    notes += matched(cohort, background).notes if background else ()
    return {"notes": notes, "warnings": warnings}


def column_titles(cohort: Cohort, table: pd.DataFrame) -> list[str]:
    """The headers of a `measure_table`, for a page."""
    short = {ALL_EVENTS: "All events"} | cohort.of_all_panels().index.short
    return [short[gate] + f", {what}" * (what != "count") for gate, what in table.columns]


def wide_table(
    cohort: Cohort,
    *,
    medians: bool = False,
    measure: str = "",
    background: Background | None = None,
) -> pd.DataFrame:
    """One row a sample: the sheet's columns, its ``events``, and then ``GATE | MEASURE``.

    With one ``measure`` a column is named after its gate alone, unless it must be told from others.
    """
    cohort = cohort.of_all_panels()
    wanted: Sequence[str] = measures(cohort) if medians else SHARES
    wanted = [name for name in wanted if not background or is_subtractable(name)]
    wanted = find_measures(cohort, measure) if measure else wanted
    usual_ones = set(wanted) <= set(SHARES) or set(wanted) <= set(measures(cohort))
    long = gates_table(cohort, medians=usual_ones and not set(wanted) <= set(SHARES))
    parts = {
        name: measure_table(cohort, name, background).reindex(cohort.samples) for name in wanted
    }
    alone = wanted[0] if len(wanted) == 1 and not wanted[0].startswith("normalised") else ""
    alone *= usual_ones
    columns = {}
    for gate in parts[wanted[0]].columns.unique(0):
        for name, part in parts.items():
            own = part[gate]
            usual = [_share_of(cohort, cohort.index.parents.get(gate)), name]
            is_usual = name != "percent_of_parent" or (
                own.shape[1] == 1 and own.columns[0] in usual
            )
            for what, values in own.items():
                header = name if is_usual and not background else what
                columns[gate if header == alone else f"{gate} | {header}"] = values
    if "confidence" in long:
        sure = _pivot(cohort, long, "confidence").dropna(axis=1, how="all")
        columns |= {f"{gate} | confidence": values for gate, values in sure.items()}
    about: dict[str, Any] = {"events": [s.n_events for s in cohort.gating.summaries.values()]}
    if long["automatic"].any():
        automatic = (sorted(cohort.gating.automatic(name)) for name in cohort.samples)
        about["automatic_gates"] = ["; ".join(gates) for gates in automatic]
    remarks = long.groupby("sample")[long.columns.intersection(PER_SAMPLE)].first()
    rest = (pd.DataFrame(one, index=cohort.sheet.index) for one in (about, columns, remarks))
    table = pd.concat([cohort.sheet, *rest], axis=1)
    table = table.rename_axis("sample").reset_index(allow_duplicates=True)
    more = {} if usual_ones else measure_notes(cohort, wanted)
    more["notes"] = [
        *more.get("notes", ()),
        *(matched(cohort, background).notes if background else ()),
    ]
    table.attrs = {key: [*own, *more.get(key, ())] for key, own in long.attrs.items()}
    return table


def with_backgrounds(cohort: Cohort, long: pd.DataFrame, background: Background) -> pd.DataFrame:
    """`gates_table`, with a further column for each share and median, less its background."""
    cohort, net = cohort.of_all_panels(), {}
    rows = list(zip(long["sample"], long["population"], strict=True))

    def header(sample: str, gate: str) -> str:
        """The background must be a share of the same whole."""
        has = gate in cohort.index.columns[sample]
        whole = whole_of(cohort, sample, gate) if has else cohort.index.parents[gate]
        return f"{_share_of(cohort, whole)}, {LESS}"

    for name in filter(is_subtractable, measures(cohort)):
        if name in long and long[name].count() and (cohort.gated or name not in SHARES):
            table = measure_table(cohort, name, background)
            usual = None if name == "percent_of_parent" else table.columns[0][1]
            cells = table.stack([0, 1], future_stack=True)
            values = cells.reindex([(*row, usual or header(*row)) for row in rows])
            net[f"{name}, {LESS}"] = np.where(long[name].notna(), values, np.nan)
    found = matched(cohort, background)
    tubes = [", ".join(found.tubes.get(sample, ())) for sample in long["sample"]]
    table = long.assign(**net, background=tubes)
    table.attrs = long.attrs | {"notes": [*long.attrs["notes"], *found.notes]}
    return table


def _pivot(cohort: Cohort, long: pd.DataFrame, measure: str) -> pd.DataFrame:
    table = long.pivot(index="sample", columns="population", values=measure)
    gates = cohort.own_gates or long["population"].unique()
    return table.reindex(index=long["sample"].unique(), columns=list(gates))


def _further(cohort: Cohort, measure: str) -> pd.DataFrame:
    """Samples × gates, for one of the `further_measures`."""
    counts = _pivot(cohort, count_table(cohort), "count").astype(float)
    if measure == PER_MICROLITRE:
        return counts.div(pd.Series(volumes(cohort)[0], dtype=float).reindex(counts.index), axis=0)
    if measure.startswith(_OF):
        whole = next(gate for gate in cohort.gates if _share_of(cohort, gate) == measure)
        gates = [gate for gate in cohort.own_gates if _is_below(cohort, gate, whole)]
        within = [[holds(cohort, name, whole, gate) for gate in gates] for name in counts.index]
        return 100 * counts[gates].div(counts[whole], axis=0).where(np.array(within, bool))
    statistic, readings = _statistic_of(cohort, measure)
    reading = next(one for one in readings if statistic.header(one) == measure)
    values = sample_statistics(cohort, median_readings(cohort)[reading], reading.marker, statistic)
    return values.reindex(
        list(cohort.gated or cohort.samples), columns=list(cohort.own_gates) or [ALL_EVENTS]
    )


def _is_below(cohort: Cohort, gate: str, whole: str) -> bool:
    """In the cohort's tree, or in that of some sample."""
    if cohort.index.is_within(gate, whole):
        return True
    having = (name for name in cohort.gated if {gate, whole} <= cohort.index.columns[name].keys())
    paths = ([cohort.gating.own_path(name, one) for one in (gate, whole)] for name in having)
    return any(own[:-1][: len(top)] == top for own, top in paths)


def _statistic_of(cohort: Cohort, typed: str) -> tuple[Statistic, list[Reading]]:
    """What a measure asks for, and of which readings: of none, if it is no such measure."""
    statistic, marker = Statistic.read(typed) or (Statistic(""), "")
    named = (
        r for r in median_readings(cohort) if marker in (r.name.casefold(), r.marker.casefold())
    )
    return statistic, [one for one in named if one.normalised or not typed.startswith("normalised")]


def _shares(cohort: Cohort, counts: pd.DataFrame) -> pd.DataFrame:
    """Each gate's share of each of its wholes, in every sample in which it lies within that."""
    events = np.array([cohort.gating.summaries[name].n_events for name in counts.index])
    columns = {}
    for gate in counts.columns:
        holders = (name for name in counts.index if gate in cohort.index.columns[name])
        wholes = dict.fromkeys(whole_of(cohort, name, gate) for name in holders)
        for whole in sorted(wholes, key=lambda whole: whole != cohort.index.parents[gate]):
            within = [not whole or holds(cohort, name, whole, gate) for name in counts.index]
            shares = 100 * counts[gate] / (counts[whole] if whole else events)
            columns[gate, _share_of(cohort, whole)] = shares.where(within)
    return pd.DataFrame(columns)


def _share_of(cohort: Cohort, whole: str | None) -> str:
    return _OF + (cohort.index.short[whole] if whole else ALL_EVENTS)


def find_measures(cohort: Cohort, typed: str) -> list[str]:
    """The measure that a person means. A marker stands for all its columns; alone, of medians."""
    cohort = cohort.of_all_panels()
    spellings = {name: [name] for name in SHARES} | {
        one.median: [one.median, one.name, one.marker, f"median {one.marker}"]
        for one in median_readings(cohort)
    }
    wanted = typed.strip().casefold()
    if found := [name for name, own in spellings.items() if wanted in map(str.casefold, own)]:
        return found
    words = re.sub(r"^(cells.per.[uμ]l$|percent.of.|geometric_mean|robust_cv)", _spelled, wanted)
    if words == PER_MICROLITRE:
        if not (cohort.gated and has_volumes(cohort)):
            raise CannotAnswer("Cells per µL take gates, and files that state their volume ($VOL).")
        return [PER_MICROLITRE]
    if words.startswith(_OF):
        whole = cohort.gating.find_gate(words.removeprefix(_OF), "`measure`")
        below = (gate for gate in cohort.own_gates if _is_below(cohort, gate, whole))
        if whole not in cohort.own_gates or not any(below):
            raise InputError("`measure`", f"no gate lies below {whole}", "Name a parent gate.")
        return [_share_of(cohort, whole)]
    statistic, readings = _statistic_of(cohort, words)
    if readings:
        return [statistic.header(one) for one in readings]
    raise not_found("`measure`", "measure", typed, [*spellings, *further_measures(cohort, 95)])


def _spelled(start: re.Match[str]) -> str:
    """The start of a measure as a header has it, where it was typed for a shell."""
    return {"c": PER_MICROLITRE, "p": _OF}.get(start[0][0], start[0].replace("_", " "))
