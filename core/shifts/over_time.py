"""A control that is run again and again: its shares and medians by date, against their limits."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..adapt import Overlay, Sources
from ..arrays import Bools
from ..cohort import BY_DATE, Cohort, Snapshot, cached, find_group, originals, sheet_columns
from ..columns import Column
from ..counts import find_measures, measure_table
from ..cytometry.names import natural_key
from ..errors import CannotAnswer, InputError
from ..formats.fcs import acquired
from ..lookup import not_found
from ..notes import counted, listing
from ..store.settings import Settings
from .westgard import WARNING, broken_rules, sound_runs

ALL = "all"
"""As the control: every sample of the study."""
IN_CONTROL, WARNED, REJECTED, NO_LIMITS = "in control", "warning", "rejected", "no limits"
_BASELINES = (5, 10, 20)
"""The longest that leaves a run to judge is the default. Fewer than the last are provisional."""
_CONTROL_COLUMN = re.compile(
    r"(anchor|qc|(is |quality )?control( tube)?)=(?!(no?|false|0)$)|.*\bqc\b"
)
_COLUMNS = ["sample", "date", "population", "measure", "value", "mean", "sd", "z", "status"]


@dataclass(frozen=True)
class Series:
    """The options of ``gatescope over-time``, as they were typed."""

    control: str = ""
    population: str = ""
    measure: str = ""
    date: str = ""
    baseline: str = ""
    mean: float | None = None
    sd: float | None = None


@cached
def run_groups(cohort: Cohort) -> dict[str, list[str]]:
    """Each FlowJo group and ``COLUMN=VALUE``, with its tubes here and in the reference study."""
    snapshot = cohort.data.snapshot
    groups = {group: list(own) for group, own in snapshot.groups.items()}
    if other := snapshot.reference:
        here = {there: name for name, there in snapshot.borrowed.items()}
        for group, own in other.groups.items():
            tubes = (here.get(n, n) for n in own if n in here or n in other.inventory.controls)
            groups.setdefault(find_group(group, groups) or group, []).extend(tubes)
    return groups


def repeated_controls(cohort: Cohort) -> list[str]:
    """The groups that the sheet or the workspace calls a control, the one with most runs first."""
    groups = run_groups(cohort)
    named = (g for g in groups if _CONTROL_COLUMN.match(g.casefold()) and len(groups[g]) > 1)
    return sorted(named, key=lambda group: -len(groups[group]))


@cached
def control_runs(cohort: Cohort, control: str) -> Cohort:
    """The cohort of a control's runs, also of those that are set aside as control tubes.

    Its values are not normalised, which would take out the very drift that is looked for. A
    run without gates gets proposed ones.
    """
    groups = {**run_groups(cohort), ALL: [*cohort.of_all_panels().samples, *cohort.borrowed]}
    if (group := find_group(control, groups)) is None:
        raise not_found("`control`", "FlowJo group or COLUMN=VALUE", control, list(groups))
    if group != ALL:
        cohort = _with_tubes(cohort, group)
    whole, runs = cohort.of_all_panels().joint, run_groups(cohort).get(group, groups[group])
    data, joint = whole.data.only(runs), cohort.joint
    if not data.samples:
        raise CannotAnswer(f"Every run of {control} is left out of the study. See Set-up.")
    ungated = [n for n in joint.samples if n in runs and not joint.gating.beside_found(n)]
    if ungated and joint.references and group != ALL:
        gated = Overlay.of(joint, Sources()).proposal(ungated).after.data.samples
        data = replace(data, samples={**data.samples, **{name: gated[name] for name in ungated}})
    return whole.with_data(data.normalised(()))


def _with_tubes(cohort: Cohort, group: str) -> Cohort:
    """The cohort with a group's control tubes as samples, in its reference study too."""

    def taken_in(snapshot: Snapshot, settings: Settings) -> Snapshot:
        members = snapshot.groups.get(find_group(group, snapshot.groups) or "", ())
        tubes = (name for name in members if name in snapshot.inventory.controls)
        included = (*settings.include_samples, *tubes)
        return replace(snapshot, settings=replace(settings, include_samples=included))

    snapshot = taken_in(cohort.data.snapshot, cohort.settings)
    if other := cohort.data.snapshot.reference:
        snapshot = replace(snapshot, read_other=lambda _: taken_in(other, other.settings))
    return Cohort.of(snapshot)


def date_columns(runs: Cohort) -> dict[str, dict[str, str]]:
    """Each source of the runs' dates: the one that dates most first, and of those the files'."""
    days = (str(acquired(runs.data.samples[name].source) or "") for name in runs.samples)
    columns = [Column(BY_DATE, tuple(days)), *sheet_columns(runs)]
    dated = (one for one in columns if one.kind == "date" and "birth" not in one.name.casefold())
    ranked = sorted(dated, key=lambda one: (len(one.levels) < 2, one.values.count("")))
    return {one.name: dict(zip(runs.samples, one.values, strict=True)) for one in ranked}


def over_time_table(cohort: Cohort, series: Series) -> pd.DataFrame:
    """See `Study.over_time`."""
    if not (control := series.control or next(iter(repeated_controls(cohort)), "")):
        raise CannotAnswer(
            "Nothing says which samples are runs of one control. Mark them in a column of the "
            f"sample sheet and choose its value (`control`), or take all (`control={ALL}`)."
        )
    runs = control_runs(cohort, control)
    source, dates, notes = _dated(runs, series.date)
    values = _values(runs, series).reindex(list(dates))
    if lacking := list(values.index[values.isna().all(axis=1)]):
        notes.append(f"{listing(lacking)}: Left out: the gate is missing, empty or rejected.")
    values = values.dropna(how="all").dropna(axis=1, how="all")
    days = [dates[name] for name in values.index]
    baseline, limits = _baseline(days, series, values.shape[1])
    rows = [
        (name, dates[str(name)], gate, what, *judged)
        for (gate, what), own in values.items()
        for name, *judged in _judged(own, baseline, series)
    ]
    table = pd.DataFrame(rows, columns=[*_COLUMNS, "rules", "baseline"])
    notes.insert(0, f"{counted(len(values), 'run')} of {control}, by {source}. {limits}")
    if any(one.normalisation for one in cohort.joint.data.samples.values()):
        notes.append("The values are as they were acquired, and not normalised.")
    if any(map(runs.gating.automatic, runs.gated)):
        notes.append("Automatic gates move with the events, so look at medians as well as shares.")
    table.attrs["notes"] = notes
    return table


def _dated(runs: Cohort, typed: str) -> tuple[str, dict[str, str], list[str]]:
    """The source of the dates, the runs in order with their dates, and who is left out."""
    columns = date_columns(runs)
    wanted = (name for name in columns if typed.casefold() in ("", name.casefold()))
    if not columns:
        raise CannotAnswer(
            "The runs have no dates. Give the sample sheet a column of dates, as YYYY-MM-DD."
        )
    if (source := next(wanted, None)) is None:
        raise InputError("`date`", f"{typed!r} holds no dates", f"Choose from {listing(columns)}.")
    dates, copies = columns[source], originals(runs)

    def moment(name: str) -> tuple[object, ...]:
        began = runs.data.samples[name].source.keywords.get("$BTIM", "")
        return dates[name], natural_key(began), natural_key(name)

    left_out = {
        f"no {source} is known": [name for name in runs.samples if not dates[name]],
        "the same events as another run": list(copies),
    }
    kept = sorted((name for name in runs.samples if dates[name] and name not in copies), key=moment)
    notes = [f"{listing(names)}: Left out: {why}." for why, names in left_out.items() if names]
    return source, {name: dates[name] for name in kept}, notes


def _values(runs: Cohort, series: Series) -> pd.DataFrame:
    """Runs × (gate, what its values are)."""
    if not (series.measure or runs.gated):
        raise CannotAnswer("The runs have no gates. Gate them, or choose a marker (`measure`).")
    usual = f"percent_of_{'parent' if any(runs.index.parents.values()) else 'total'}"
    wanted = find_measures(runs, series.measure or usual)
    table = pd.concat([measure_table(runs, one) for one in wanted], axis=1).astype(float)
    gates = table.columns.get_level_values(0)
    for sample, gate in runs.gating.rejected:
        table.loc[table.index == sample, gates == gate] = np.nan
    if series.population:
        return table.loc[:, gates == runs.gating.find_gate(series.population, "`population`")]
    return table


def _baseline(days: Sequence[str], series: Series, charts: int) -> tuple[Bools, str]:
    """The runs that the limits come from, and a sentence that says so."""
    places, typed = np.arange(len(days)), series.baseline.strip()
    if not charts:
        raise CannotAnswer("No run has a value of this measure. Choose another gate or measure.")
    if series.mean is not None or series.sd is not None:
        if series.mean is None or not 0 < (series.sd or 0) < np.inf or np.isinf(series.mean):
            raise InputError("`mean` and `sd`", "go together", "Give both, with an SD above 0.")
        if typed or charts > 1:
            remedy = "Name one gate (`population`), and no `baseline`."
            raise InputError("`mean` and `sd`", "are the limits of one chart", remedy)
        return places < 0, f"The limits are those given: mean {series.mean:g}, SD {series.sd:g}."
    if not typed:
        size = max((n for n in _BASELINES if n < len(days)), default=0)
    elif typed.isdecimal() and len(typed) < len("20240131"):
        size = min(int(typed), len(days))
    elif (last := Column.of("date", [typed])).kind == "date":
        size = sum(day <= last.values[0] for day in days)
    else:
        remedy = "Give a number of runs, or the baseline's last day as YYYY-MM-DD."
        raise InputError("`baseline`", f"{typed!r} is no number and no clear date", remedy)
    if size < _BASELINES[0]:
        has = f"this baseline has {size}" if typed else f"there are {len(days)} in all"
        raise CannotAnswer(
            f"Limits take a baseline of {_BASELINES[0]} runs before those that are judged, and "
            f"{has}. Add runs, or give the control's known `mean` and `sd`."
        )
    text = f"The limits come from the first {size}, {days[0]} to {days[size - 1]}."
    doubt = f" With under {_BASELINES[-1]} they are provisional, and give more false alarms."
    return places < size, text + doubt * (size < _BASELINES[-1])


def _judged(own: pd.Series, baseline: Bools, series: Series) -> Iterator[tuple[object, ...]]:
    """For each run with a value: its name, and the table's columns from ``value`` on."""
    baseline, own = baseline[own.notna()], own.dropna()
    values, used = own.to_numpy(), baseline.copy()
    used[baseline] = sound_runs(values[baseline])
    mean = sd = np.nan
    if series.mean is not None and series.sd:
        mean, sd = series.mean, series.sd
    elif baseline.sum() >= _BASELINES[0] and np.ptp(values[used]) > 0:
        mean, sd = values[used].mean(), values[used].std(ddof=1)
    z = (values - mean) / sd
    for at, rules in enumerate(broken_rules(z)):
        status = WARNED if rules == [WARNING] else REJECTED if rules else IN_CONTROL
        status = NO_LIMITS if np.isnan(sd) else status
        yield own.index[at], values[at], mean, sd, z[at], status, " ".join(rules), bool(used[at])
