"""Estimated proportions in a study's samples, and each method's error on the gated ones."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, lru_cache, partial

import numpy as np
import pandas as pd

from ..cohort import Cohort, cached, find_column
from ..cytometry.names import UNGATED
from ..errors import CannotAnswer, InputError
from ..notes import listing
from ..sampling.priority import steady_choice
from ..store.cache import Result
from ..transfer import groups_of, hold_out_columns, known_populations, sample_landmarks
from .answers import Answer, Learnt, learn
from .methods import Method, parse_method
from .protocols import absolute_error, relative_error
from .rows import HeldOutIntervals, answer_rows
from .sources import counted_proportions, manual_proportions, row_names, with_counted

USUAL_METHODS = ("auto", "rffm", "rffm-soft", "bbse", "pacc", "mean-dfm", "cc", "average")
ALL_METHODS = (
    *USUAL_METHODS,
    "rffm-pooled",
    "rffm-optimal",
    "fourier-classifier",
    "fourier-classifier-optimal",
    "kmm",
    "energy",
)
# In a larger study, this many of the gated samples are enough to measure an error.
MOST_HELD_OUT = 60
_FOLDS = 8  # as in a usual cross-validation: each fit still has seven eighths of the references
_ESTIMATING = "Estimating proportions"


def quantify_table(
    cohort: Cohort,
    *,
    method: str = "auto",
    hide: Collection[str] = (),
    reference: str = "others",
    samples: Sequence[str] = (),
) -> pd.DataFrame:
    """Proportions, from 0 to 1, in the samples without gates and those whose gates are hidden.

    With ``reference="own"``, each gated sample is estimated from its own gates instead.
    Where a sample has an accepted gate, its row is ``counted``: it holds the gate's share.
    ``attrs["notes"]`` holds what the user should be told. ``samples`` limits the work to some of
    those without gates, and changes none of their rows.
    """
    chosen = parse_method(method)
    if reference not in ("others", "own"):
        raise InputError("`reference`", f"{reference!r} is unknown", "Use others or own.")
    if reference == "own" and hide:
        cause = "a sample whose gates are hidden cannot be its own reference"
        raise InputError("`hide`", cause, "Leave out `hide`, or use `reference=others`.")
    visible = cohort.hiding(hide)
    row_names(visible)
    if reference == "others" and len(visible.references) == len(visible.samples):
        raise CannotAnswer(
            "Every sample has gates, so there is none to estimate. Add samples without gates, "
            "hide one's gates with `hide`, or run evaluate to see how well it would work."
        )
    if samples:
        result = _from_others(visible, chosen, samples)
    else:
        compute = partial(_from_own_gates if reference == "own" else _from_others, visible, chosen)
        key = (_key(visible, chosen), reference)
        result = _estimated(visible, key, compute)
    table = with_counted(visible, result["table"]) if reference == "others" else result["table"]
    warned = table[table["warning"] != ""].groupby("warning", sort=False)["sample"].unique()
    table.attrs["notes"] = [
        *result["notes"],
        *(f"{listing(samples)}: {text}" for text, samples in warned.items()),
    ]
    return table


def proportions_table(cohort: Cohort, *, method: str = "auto") -> pd.DataFrame:
    """Every sample: the rows of `quantify_table`, then the others' gates' shares as ``manual``."""
    names, parts = row_names(cohort), []
    if len(cohort.references) < len(cohort.samples):
        parts.append(quantify_table(cohort, method=method))
    rows = [
        (sample, name, share, True)
        for sample in cohort.references
        for name, share in zip(names, counted_proportions(cohort, sample), strict=True)
    ]
    if rows:
        parts.append(pd.DataFrame(rows, columns=["sample", "population", "manual", "counted"]))
    columns = ["sample", "population", "estimate", "low", "high", "warning", "manual", "counted"]
    return pd.concat(parts, ignore_index=True).reindex(columns=columns)


def held_out_table(
    cohort: Cohort,
    *,
    method: str = "auto",
    hold_out: str | None = None,
    samples: Sequence[str] = (),
) -> pd.DataFrame:
    """Each gated sample's estimate with its gates hidden, beside its ``manual`` proportions.

    With ``hold_out``, a column of the sheet, the gates of its whole group are hidden too.
    ``samples`` names those to test; by default they are all, or `MOST_HELD_OUT` of them.
    """
    chosen, column = parse_method(method), _hold_out_column(cohort, hold_out)
    row_names(cohort := cohort.joint)
    test = partial(_cross_validate, cohort, chosen, column, samples)
    key = (_key(cohort, chosen), "held out", column)
    result = test() if samples else _estimated(cohort, key, test)
    result["table"].attrs["notes"] = list(result["notes"])
    return result["table"]


def finished_samples(cohort: Cohort, *, method: str, hold_out: str | None = None) -> list[str]:
    """The samples whose rows of `quantify_table` or `held_out_table` are computed already."""
    cohort = cohort.joint
    key, column = _key(cohort, parse_method(method)), _hold_out_column(cohort, hold_out)
    keys = {True: (key, "held out", column), False: (key, "others")}
    entry, references = partial(_estimated.entry, cohort, compute=dict), set(cohort.references)
    return [name for name in cohort.samples if entry((keys[name in references], name)).exists()]


def evaluate_table(
    cohort: Cohort, *, hold_out: str | None = None, methods: Sequence[str] | None = None
) -> pd.DataFrame:
    """Each method's error on the gated samples, the least first. The method ``all`` adds the slow.

    Errors are on the scale of the proportions, so 0.01 is one percentage point. ``coverage`` is
    the share of the 90% intervals that hold the manual proportion. ``hold_out`` is a column or
    ``"sample"``, and by default the `usual_hold_out`.
    """
    cohort, notes = cohort.joint, []
    if not hold_out and (hold_out := usual_hold_out(cohort)) != "sample":
        notes.append(f"All samples of one {hold_out} are hidden at once, as a new one's would be.")
    asked = [methods] if isinstance(methods, str) else methods or USUAL_METHODS
    names = [one for name in asked for one in (ALL_METHODS if name == "all" else [name])]
    rows = []
    for name in dict.fromkeys(parse_method(name).name for name in names):
        table = held_out_table(cohort, method=name, hold_out=hold_out)
        rows.append({"method": name, **_errors(cohort, table)})
        notes += table.attrs["notes"]
    errors = pd.DataFrame(rows).sort_values("mean_absolute_error", kind="stable", ignore_index=True)
    errors.attrs["notes"] = list(dict.fromkeys(notes))
    return errors


def usual_hold_out(cohort: Cohort) -> str:
    """The finest grouping of patients or batches, as replicates flatter an error; or ``sample``."""
    cohort = cohort.joint
    gated = cohort.sheet.loc[list(cohort.references)].nunique()
    columns = [
        name for name in hold_out_columns(cohort) if 1 < gated[name] < len(cohort.references)
    ]
    sizes = {name: size for name in columns if (size := cohort.sheet[name].nunique()) > 2}
    return max(sizes, key=sizes.__getitem__, default="sample")


def _errors(cohort: Cohort, table: pd.DataFrame) -> dict[str, float]:
    table = table.dropna(subset="manual").fillna({"estimate": 0})
    if not table.loc[table["population"] == UNGATED, "manual"].any():
        table = table[table["population"] != UNGATED]  # a row of zeros would flatter every method
    errors = [
        (
            absolute_error(rows["estimate"], rows["manual"]),
            relative_error(
                rows["estimate"], rows["manual"], events=cohort.gating.summaries[name].n_events
            ),
        )
        for name, rows in table.groupby("sample")
    ]
    absolute, relative = np.mean(errors, axis=0)
    bounded = table.dropna(subset="low")
    return {
        "mean_absolute_error": absolute,
        "percentage_points": 100 * absolute,
        "mean_relative_error": relative,
        "coverage": bounded["manual"].between(bounded["low"], bounded["high"]).mean(),
        "samples": len(errors),
    }


def _key(cohort: Cohort, method: Method) -> object:
    sigma = cohort.settings.sigma if method.family in ("rffm", "kmm") else None
    return (cohort.joint.key, cohort.borrowed, method.name, sigma)


@cached(key=lambda _, key, compute: key, stage=_ESTIMATING)
def _estimated(cohort: Cohort, key: object, compute: Callable[[], Result]) -> Result:
    """A table and its notes, of one sample or of all."""
    return compute()


def _hold_out_column(cohort: Cohort, typed: str | None) -> str | None:
    if not typed or typed.strip().casefold() == "sample":
        return None
    return find_column(cohort.joint, typed, "`hold_out`").name


def _from_others(cohort: Cohort, method: Method, samples: Sequence[str] = ()) -> Result:
    targets = samples or [sample for sample in cohort.samples if sample not in cohort.references]
    cohort = cohort.joint
    learnt = cache(partial(learn, cohort, method, cohort.references))
    intervals = HeldOutIntervals(cohort, method)

    def estimate(sample: str) -> Result:
        answer = learnt().estimate(sample)
        rows = answer_rows(cohort, sample, answer)
        rows = rows if answer.details else intervals.add_to(rows, sample)
        return {"table": rows, "notes": list(learnt().notes)}

    if method.family == "auto" and cohort.results.scheduler and cohort.results.compute:
        sample_landmarks.ensure(cohort, targets)
    key = (_key(cohort, method), "others")
    table, notes = _each_sample(cohort, targets, key, estimate, _ESTIMATING)
    if untaught := _blank_untaught(cohort, table, cohort.references):
        notes.append(f"No estimate for {listing(untaught)}: each such gate is rejected or empty.")
    if parent := cohort.gating.populations.parent:
        notes.append(f"Proportions are shares of {parent}.")
    return {"table": table, "notes": notes}


def _from_own_gates(cohort: Cohort, method: Method) -> Result:
    samples = [sample for sample in cohort.references if known_populations(cohort, sample)]
    if not samples:
        raise CannotAnswer("No gate is left to learn from. Gate more samples, or reject fewer.")
    parts = []
    notes = [
        "Each sample was estimated from its own gates, so there are no intervals, and the result "
        "says nothing about the error on a new patient."
    ]
    for done, sample in enumerate(samples):
        cohort.results.report(_ESTIMATING, sample, done / len(samples))
        learnt = learn(cohort, method, [sample])
        rows = answer_rows(cohort, sample, Answer(learnt.estimate(sample).proportions))
        _blank_untaught(cohort, rows, [sample])
        parts.append(rows.assign(manual=manual_proportions(cohort, sample)))
        notes += learnt.notes
    if left_out := [sample for sample in cohort.samples if sample not in samples]:
        notes.append(f"{listing(left_out)}: Left out, for want of gates of its own.")
    return {"table": pd.concat(parts, ignore_index=True), "notes": list(dict.fromkeys(notes))}


def _cross_validate(
    cohort: Cohort, method: Method, column: str | None, samples: Sequence[str]
) -> Result:
    gated = [sample for sample in cohort.references if known_populations(cohort, sample)]
    values = {name: groups_of(cohort, name, column)[column] if column else "" for name in gated}
    fold: dict[str, object] = {sample: values[sample] or (sample,) for sample in gated}
    if len(set(fold.values())) < 2:
        what = (
            f"gated samples of two different values of {column}" if column else "two gated samples"
        )
        raise CannotAnswer(f"Measuring an error takes {what}: one to hide, and one to learn from.")
    usual = steady_choice(gated, MOST_HELD_OUT)
    tested = [name for name in samples if name in fold] if samples else usual
    if not tested:
        raise CannotAnswer(f"{listing(samples)}: No gate is left to compare an estimate with.")

    # The automatic method uses the few nearest references. The others are fitted to all of them,
    # which in a large study is too slow to repeat for each tested sample.
    if together := len(gated) > MOST_HELD_OUT and method.family != "auto":
        fold = _joined(fold, usual)

    @lru_cache(maxsize=1)
    def learn_from(references: tuple[str, ...]) -> Learnt:
        return learn(cohort, method, references, column)

    def test(sample: str) -> Result:
        references = tuple(other for other in gated if fold[other] != fold[sample])
        learnt = learn_from(references)
        rows = answer_rows(cohort, sample, learnt.estimate(sample))
        _blank_untaught(cohort, rows, references)
        notes = [f"{method.title}: {text}" for text in learnt.notes]
        return {"table": rows.assign(manual=manual_proportions(cohort, sample)), "notes": notes}

    by_fold = sorted(tested, key=lambda sample: str(fold[sample]))
    key = (_key(cohort, method), "held out", column)
    table, notes = _each_sample(cohort, by_fold, key, test, f"Testing {method.title}")
    if not samples and len(tested) < len(gated):
        notes.append(f"{len(tested)} of the {len(gated)} gated samples were tested.")
    if together:
        notes.append(
            f"Methods other than the automatic one were tested with up to 1 in {_FOLDS} of the "
            "gated samples hidden at once, or one whole group."
        )
    if column and (blank := [sample for sample in gated if not values[sample]]):
        notes.append(f"{listing(blank)}: Hidden alone, because the sheet gives no {column}.")
    return {"table": table, "notes": notes}


def _joined(fold: Mapping[str, object], first: Sequence[str]) -> dict[str, object]:
    """Each sample's fold, once folds are joined into larger ones, those of ``first`` first."""
    sizes, joined, number, filled = Counter(fold.values()), {}, 0, 0
    for value in dict.fromkeys(fold[sample] for sample in (*first, *fold)):
        if filled and filled + sizes[value] > len(fold) / _FOLDS:
            number, filled = number + 1, 0
        joined[value], filled = number, filled + sizes[value]
    return {sample: joined[value] for sample, value in fold.items()}


def _each_sample(
    cohort: Cohort, samples: Sequence[str], key: object, work: Callable[[str], Result], stage: str
) -> tuple[pd.DataFrame, list[str]]:
    """The samples' rows and notes. Each is cached, so an interrupted job loses one at most."""

    def kept(sample: str) -> Result:
        return _estimated(cohort, (key, sample), partial(work, sample))

    found = cohort.results.for_each(samples, kept, stage=stage)
    parts = [found[sample] for sample in cohort.samples if sample in found]
    notes = dict.fromkeys(note for part in parts for note in part["notes"])
    return pd.concat([part["table"] for part in parts], ignore_index=True), list(notes)


def _blank_untaught(cohort: Cohort, table: pd.DataFrame, references: Sequence[str]) -> list[str]:
    """Blank the populations that no reference has: 0 would look like a finding."""
    names = [
        name
        for place, name in enumerate(cohort.populations)
        if not any(place in known_populations(cohort, sample) for sample in references)
    ]
    if names:
        table.loc[table["population"].isin(names), ["estimate", "low", "high"]] = np.nan
    return names
