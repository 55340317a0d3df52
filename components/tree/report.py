"""The report on accepted nodes."""

from collections.abc import Iterator

from ...core.cohort import Cohort
from ...core.notes import counted
from ...core.store.decisions import NODE
from ...core.tree import accepted_gates
from ..report_parts import Part, Table, Text, finding


def accepted_nodes(cohort: Cohort) -> Iterator[Part]:
    rows = []
    for (sample, gate), decision in sorted(cohort.gating.decided(NODE).items()):
        value = decision.value or {}
        if sample not in cohort.samples or gate not in accepted_gates(cohort, sample):
            use = "Not in use: its sample is left out or has changed, or the gate was edited since"
        else:
            imported = cohort.gating.gates_of(sample)[gate].imported_path
            use = "Replaces the manual gate" if imported else "A new gate"
        how = "Event by event" if value.get("refined") else "Whole nodes"
        events = f"{value['count']:,}" if "count" in value else "–"
        rows.append(
            (sample, cohort.index.short.get(gate, gate), events, how, use, decision.time[:10])
        )
    if not rows:
        yield Text("No node of a sample's tree has been accepted as a gate.")
        return
    yield finding(f"{counted(len(rows), 'automatic gate')} accepted by a person.")
    yield Text(
        "They count as gates everywhere. They serve as no reference until a verdict accepts them."
    )
    yield Table(["Sample", "Gate", "Events", "Made of", "Use", "Date (UTC)"], rows, ["Events"])
