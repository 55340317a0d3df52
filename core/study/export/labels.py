"""One population for each event, from manual gates, accepted nodes and proposals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...arrays import Bools, Ints
from ..cohort import Cohort
from ..storage.decisions import NODE
from ..trees.data import sample_tree
from ..trees.decisions import Choice, accepted_events, accepted_gates, node_events

MANUAL, ACCEPTED, PROPOSED = "manual", "accepted", "proposed"


@dataclass(frozen=True)
class EventLabels:
    """A position in `exported_populations` for each row of a file, or -1; and each one's origin."""

    codes: Ints
    origins: dict[str, str]


def exported_populations(cohort: Cohort) -> tuple[str, ...]:
    """The cohort's populations, then the other gates that were accepted in any sample."""
    accepted = sorted(gate for sample, gate in cohort.decided(NODE) if sample in cohort.samples)
    return tuple(dict.fromkeys([*cohort.populations, *accepted]))


def event_labels(cohort: Cohort, sample: str, proposals: Sequence[Choice]) -> EventLabels:
    """An accepted node replaces its namesake, and an event in two gates counts for the smaller.

    A proposal takes only events that no other gate holds.
    """
    names, reader = exported_populations(cohort), cohort.reader(sample)
    manual = np.append(cohort.cell_labels(sample), -1).astype(np.int16)
    manual = manual[reader.survey.load_cells(reader.sample)]
    own = [choice for choice in proposals if choice.sample == sample]
    gates: dict[str, tuple[int, str, Callable[[], Bools]]] = {}
    for gate, count in cohort.counts(sample).items():
        if gate in cohort.populations:
            gates[gate] = (count, MANUAL, partial(np.equal, manual, names.index(gate)))
    for gate, decision in accepted_gates(cohort, sample).items():
        count = (decision.value or {}).get("count", 0)
        gates[gate] = (count, ACCEPTED, partial(accepted_events, cohort, sample, gate))
    for choice in own:
        count = int(sample_tree(cohort, sample).sizes[list(choice.nodes)].sum())
        gates[choice.gate] = (count, PROPOSED, partial(node_events, cohort, sample, choice.nodes))

    codes = np.full(len(manual), -1, np.int16)
    for gate in sorted(gates, key=lambda gate: (gates[gate][1] != PROPOSED, -gates[gate][0])):
        codes[gates[gate][2]()] = names.index(gate)
    return EventLabels(codes, {gate: gates[gate][1] for gate in names if gate in gates})
