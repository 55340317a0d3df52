"""The report on flagged gates and verdicts."""

from collections.abc import Iterator

import pandas as pd

from ...core.cohort import ACCEPTED, REJECTED, Cohort
from ...core.notes import counted
from ...core.review import THRESHOLD, Verdict, check_table, findings, verdicts
from ..report_parts import Facts, Group, Part, Table, Text, finding, gathered, picture
from .figures import events_chart, histograms_chart

MOST_WITH_EVIDENCE = 30


def flagged(cohort: Cohort) -> Iterator[Part]:
    table, given, short = findings(cohort), verdicts(cohort), cohort.index.short
    standing = table.loc[table["flagged"], "verdict"]
    tally = {"rejected": REJECTED, "accepted": ACCEPTED, "awaiting a verdict": ""}
    tallies = [f"{n} {words}" for words, kind in tally.items() if (n := (standing == kind).sum())]
    said = f"{len(standing)} of {counted(len(table), 'gate')} flagged"
    said += f": {', '.join(tallies)}." if tallies else "."
    yield finding(" ".join([said, *check_table(cohort).attrs["notes"]]))
    yield Text(
        "Each gate is compared with how similar samples were gated, and flagged when its score is "
        f"above {THRESHOLD:g}. A flag is a reason to look; the verdict is a person's."
    )
    suspect = [
        row for _, row in table[table["flagged"] | (table["verdict"] == REJECTED)].iterrows()
    ]
    own = [given.get((row["sample"], row["population"]), Verdict()) for row in suspect]
    if suspect:
        rows = [
            (row["sample"], short[row["population"]], _score(row), _reason(row), _verdict(verdict))
            for row, verdict in zip(suspect, own, strict=True)
        ]
        yield Table(["Sample", "Gate", "Score", "Why", "Verdict"], rows, ["Score"])
    if len(suspect) > MOST_WITH_EVIDENCE:
        yield Text(f"Plots follow for the first {MOST_WITH_EVIDENCE}; the dashboard has them all.")
    for row, verdict in zip(suspect[:MOST_WITH_EVIDENCE], own, strict=False):
        title = f"{short[row['population']]} in {row['sample']}"
        yield Group(title, gathered(_evidence(cohort, row, verdict)))


def all_verdicts(cohort: Cohort) -> Iterator[Part]:
    given = verdicts(cohort)
    if not given:
        yield Text("Nobody has given a verdict or written a note yet.")
        return
    rows = [
        (
            sample if sample in cohort.samples else f"{sample} (not analysed)",
            cohort.index.short.get(gate, gate),
            _verdict(verdict),
            verdict.note,
            verdict.time[:10],
        )
        for (sample, gate), verdict in sorted(given.items())
    ]
    yield Text("A rejected gate, and every gate below it, serves as no reference.")
    yield Table(["Sample", "Gate", "Verdict", "Note", "Date (UTC)"], rows)


def _evidence(cohort: Cohort, row: pd.Series, verdict: Verdict) -> Iterator[Part]:
    about = {
        "Why": _reason(row),
        "Score": _score(row) + f", against {', '.join(row['peers'])}" * bool(row["peers"]),
        "Verdict": _verdict(verdict),
    }
    yield Facts(about | ({"Note": verdict.note} if verdict.note else {}))
    yield picture(events_chart(cohort, row))
    yield picture(histograms_chart(cohort, row))


def _score(row: pd.Series) -> str:
    return "none" if pd.isna(row["score"]) else f"{row['score']:.1f}"


def _reason(row: pd.Series) -> str:
    reason = row["reason"] if row["flagged"] else "not flagged, but rejected by a person"
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in (reason, row["note"]) if text)


def _verdict(verdict: Verdict) -> str:
    if verdict.stale:
        return f"None: it was {verdict.verdict} when it held other events"
    return verdict.verdict.capitalize() or "None yet"
