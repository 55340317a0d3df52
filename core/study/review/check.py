"""The gates that deserve a look, and what a person made of them."""

from dataclasses import asdict
from functools import partial

import pandas as pd

from ...errors import CannotAnswer
from ...review.check import FEWEST_SAMPLES, check_gates
from ...review.comparison import Comparison
from ..cohort import Cohort
from ..distances import require_gates
from ..gating.gating import REJECTED
from ..lookup import not_found, only
from ..results import Pending
from ..storage.cache import Result
from ..transfer import kept, reference_ensemble
from .references import samples_key
from .verdicts import ACCEPTED, Verdict, verdicts

_SCORING = "Scoring the gates"


def check_table(cohort: Cohort, *, within: str | None = None) -> pd.DataFrame:
    """One row a gate, the most suspect first.

    After the score, flag, marker and reason come ``note`` on an unusual size, ``events``,
    ``second_marker``, ``typical_sample`` (the most alike of those that it was compared with) and
    the standing ``verdict``. The score is missing where there are too few samples to judge.

    Parameters
    ----------
    within
        A column of the sample sheet. Samples are compared only with those of the same value.
    """
    table = findings(cohort, within=within).drop(columns="peers")
    table.attrs["notes"] = []
    if unjudged := table["score"].isna().sum():
        table.attrs["notes"].append(
            f"{unjudged} of {len(table)} gates have no score: too few other samples have "
            "enough events in them to judge by."
        )
    return table


def findings(cohort: Cohort, *, within: str | None = None, latest: bool = False) -> pd.DataFrame:
    """`check_table` with each gate's ``peers``, the samples that it was compared with.

    With ``latest``, the last scores stand in while those that follow a rejection are computed,
    so that a person can go on reviewing.
    """
    require_gates(cohort)
    groups = None if within is None else _groups(cohort, within)
    key = (samples_key(cohort), groups)
    last = cohort.results.cache.entry("last-check", key)

    def compute() -> Result:
        result = {"table": _score(cohort, groups)}
        last.save(result)
        return result

    try:
        table = cohort.results.cached(
            "check", (key, cohort.gating.excluded), compute, stage=_SCORING
        )["table"]
    except Pending:
        earlier = cohort.results.memo(last, last.load) if latest and last.exists() else None
        if earlier is None:
            raise
        table = earlier["table"]
    given = verdicts(cohort)
    gates = zip(table["sample"], table["population"], strict=True)
    return table.assign(verdict=[given.get(gate, Verdict()).standing for gate in gates])


def flagged_gates(cohort: Cohort) -> dict[tuple[str, str], str]:
    """For marks on plots: why each (sample, gate) is flagged and not accepted, or was rejected."""
    try:
        table = findings(cohort, latest=True)
    except CannotAnswer:
        return {}
    marked = (table["flagged"] & (table["verdict"] != ACCEPTED)) | (table["verdict"] == REJECTED)
    return {
        (row.sample, row.population): row.reason or "rejected on the Review page"
        for row in table[marked].itertuples()
    }


def verdicts_table(cohort: Cohort) -> pd.DataFrame:
    """One row for each gate with a verdict or a note; ``stale`` if the gate changed since."""
    rows = [
        {"sample": sample, "population": gate, **asdict(verdict)}
        for (sample, gate), verdict in sorted(verdicts(cohort).items())
    ]
    columns = ["sample", "population", "verdict", "stale", "note", "time"]
    return pd.DataFrame(rows, columns=columns).astype({"stale": bool})


def grouping_columns(cohort: Cohort) -> list[str]:
    """The sheet's columns that part the gated samples into groups, some large enough to judge."""
    sizes = {str(n): v.value_counts() for n, v in cohort.sheet.loc[list(cohort.references)].items()}
    return [name for name, size in sizes.items() if len(size) > 1 and size.max() >= FEWEST_SAMPLES]


def _groups(cohort: Cohort, typed: str) -> list[str]:
    names = [str(name) for name in cohort.sheet.columns]
    column = only(name for name in names if name.casefold() == typed.strip().casefold())
    if column is None:
        raise not_found("--within", "sample-sheet column", typed, names)
    values = cohort.sheet.loc[list(cohort.references), column]
    if values.value_counts().max() < FEWEST_SAMPLES:
        raise CannotAnswer(
            f"Too few samples to judge within {column}: no value of it is shared by "
            f"{FEWEST_SAMPLES} gated samples. Choose another column, or compare all samples."
        )
    return values.tolist()


def _score(cohort: Cohort, groups: list[str] | None) -> pd.DataFrame:
    samples, gates, markers = cohort.references, cohort.gates, cohort.markers
    ensemble = reference_ensemble(cohort)
    found = check_gates(
        ensemble,
        markers,
        groups=groups,
        keep=partial(kept, cohort, Comparison),
        progress=lambda done: cohort.results.report(_SCORING, fraction=done, checkpoint=True),
    )
    rows = [
        {
            "sample": samples[finding.sample],
            "population": gates[finding.gate],
            "score": round(finding.score, 3),
            "flagged": finding.flagged,
            "marker": markers[finding.markers[0]],
            "reason": finding.reason,
            "note": finding.note,
            "events": int(ensemble.references[finding.sample].counts[finding.gate]),
            "second_marker": markers[finding.markers[-1]],
            "typical_sample": finding.peers[0] if finding.peers else "",
            "peers": list(finding.peers),
        }
        for finding in found
    ]
    table = pd.DataFrame(rows)
    return table.sort_values(["flagged", "score"], ascending=False, ignore_index=True)
