"""One population for each event, from a sample's gates and, on request, from proposals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Ints
from ..cohort import Cohort, cached
from ..notes import Note, listing
from ..tree import Choice, accepted_gates, node_events

PROPOSED = "proposed"
ORIGINS = {"imported": "manual", "edited": "edited", "automatic": "accepted"}
"""What the exports call each origin of a gate."""


@dataclass(frozen=True)
class EventLabels:
    """A position in `exported_populations` for each row of a file, or -1; and each one's origin."""

    codes: Ints
    origins: dict[str, str]


@cached
def exported_populations(cohort: Cohort) -> tuple[str, ...]:
    """The cohort's populations, then the other gates that are accepted nodes in any sample."""
    accepted = sorted(gate for name in cohort.gated for gate in accepted_gates(cohort, name))
    return tuple(dict.fromkeys([*cohort.populations, *accepted]))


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


def _stratum_codes(cohort: Cohort, sample: str) -> Ints:
    gating, names = cohort.gating, exported_populations(cohort)
    labels, counts = gating.stratum_labels(sample), gating.counts(sample)
    members, columns = gating.summaries[sample].members, cohort.index.columns[sample]
    codes = np.full(len(labels), -1)
    for gate in sorted(filter(counts.get, names), key=lambda gate: -counts[gate]):
        code = names.index(gate)
        codes[labels == code if gate in cohort.populations else members[:, columns[gate]]] = code
    return codes
