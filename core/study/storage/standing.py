"""Which of the saved decisions stand, under today's names of samples and gates."""

from collections.abc import Callable, Iterable, Mapping

from ..gate_index import GateIndex
from ..loading.samples import Sample
from .decisions import Decision

REJECTED = "rejected"
Standing = dict[tuple[str, str], Decision]
"""Decisions by sample and gate."""


def standing(
    history: Iterable[Decision], samples: Mapping[str, Sample], index: GateIndex
) -> Standing:
    """The last decision on each gate, unless it was undone or withdrawn."""
    by_file = {sample.file: name for name, sample in samples.items()}
    found, gates = {}, {}
    for decision in history:
        if not decision.undone:
            if decision.population not in gates:
                gates[decision.population] = index.respell(decision.population)
            found[by_file.get(decision.file, decision.sample), gates[decision.population]] = (
                decision
            )
    return {key: decision for key, decision in found.items() if decision.value is not None}


def rejected_gates(
    verdicts: Standing, index: GateIndex, fingerprint: Callable[[str, str], str]
) -> frozenset[tuple[str, str]]:
    """The gates that were rejected and have not been redrawn since, and all below them."""
    return frozenset(
        (sample, below)
        for (sample, gate), decision in verdicts.items()
        if sample in index.columns
        and gate in index.paths
        and (value := decision.value or {}).get("verdict") == REJECTED
        and value.get("fingerprint") == fingerprint(sample, gate)
        for below in index.paths
        if below == gate or index.is_within(below, gate)
    )
