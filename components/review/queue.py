"""The Review page's queue: which gates it holds, in what order, and which one is open."""

from dataclasses import dataclass

import pandas as pd
from dash import html

from ...core.cohort import ACCEPTED, Cohort
from ...core.review import Verdict, findings, peer_columns, verdicts
from ..page import Children, View
from ..widgets import badge, gate_label, link, muted

SHOWN = {
    "all": "All gates, most suspect first",
    "flagged": "Flagged",
    "sizes": "Unusual sizes",
    "decided": "With a verdict or a note",
    "stale": "Changed since their verdict",
}
_ROWS = 8
_REACH = 25  # Keys ahead of the server: several seconds of the fastest typing.


@dataclass(frozen=True)
class Queue:
    """``table`` has every gate, by rank; ``listed`` and ``current`` are ranks in it."""

    table: pd.DataFrame
    listed: list[int]
    current: int

    @property
    def finding(self) -> pd.Series:
        return self.table.loc[self.current]

    def view(self, rank: int) -> dict[str, str]:
        """The selection that opens a gate."""
        return {"sample": self.table.at[rank, "sample"], "gate": self.table.at[rank, "population"]}

    def within_reach(self) -> pd.DataFrame:
        """The gates, by rank, that a run of keys can reach before the page is drawn again."""
        listed = self.table.loc[self.listed]
        waiting = listed[listed["verdict"] == ""]
        ranks = {self.current}
        for rows in (listed, waiting, waiting[waiting["flagged"]]):
            place = int(rows.index.searchsorted(self.current))
            ranks |= {*rows.index[:_REACH], *rows.index[max(place - _REACH, 0) : place + _REACH]}
        return self.table.assign(listed=self.table.index.isin(self.listed)).loc[sorted(ranks)]


def within(cohort: Cohort, view: View) -> str | None:
    """The column of the sample sheet within which gates are compared."""
    return view.choice("within", peer_columns(cohort), "") or None


def queue(cohort: Cohort, view: View) -> Queue:
    """The queue, open at the selected gate, or else at the first that awaits a verdict."""
    table, given = findings(cohort, within=within(cohort, view), latest=True), verdicts(cohort)
    gates = list(zip(table["sample"], table["population"], strict=True))
    table["stale"] = [given.get(gate, Verdict()).stale for gate in gates]
    filters = {
        "all": [True] * len(table),
        "flagged": table["flagged"],
        "sizes": table["note"] != "",
        "decided": [gate in given for gate in gates],
        "stale": table["stale"],
    }
    listed = table[filters[view.choice("show", list(SHOWN))]]
    of_sample = table[table["sample"] == view.get("sample")]
    selected = of_sample[of_sample["population"] == view.get("gate")]
    choices = (selected, of_sample, listed[listed["verdict"] == ""], listed, table)
    current = next(rows.index[0] for rows in choices if len(rows))
    return Queue(table, listed.index.tolist(), int(current))


def status_badge(finding: pd.Series) -> Children:
    """The gate's verdict, or else what the check made of it."""
    if finding["verdict"]:
        accepted = finding["verdict"] == ACCEPTED
        return badge("Accepted" if accepted else "Rejected", "good" if accepted else "bad")
    if finding["stale"]:
        return badge("Stale", "warning")
    if finding["flagged"]:
        return badge("⚑ Flagged", "warning")
    return badge("Size") if finding["note"] else None


def queue_list(cohort: Cohort, view: View) -> Children:
    """The few gates around the open one."""
    found = queue(cohort, view)
    if not found.listed:
        return muted("No gate is of this kind. Choose another under Show.")
    place = sum(rank < found.current for rank in found.listed)
    start = max(min(place - 3, len(found.listed) - _ROWS), 0)
    items = []
    for rank in found.listed[start : start + _ROWS]:
        finding = found.table.loc[rank]
        score = "–" if pd.isna(finding["score"]) else f"{finding['score']:.1f}"
        below = html.Span([html.Small(finding["sample"]), " ", status_badge(finding)])
        name = [gate_label(cohort, finding["population"]), below]
        cells = [html.B(score), html.Span(name, className="name")]
        look = "current" if rank == found.current else ""
        items.append(html.Li(link(cells, **found.view(rank)), className=look))
    shown = f"{start + 1} to {start + len(items)} of {len(found.listed):,}"
    return [html.Ol(items, className="queue"), muted(shown)]
