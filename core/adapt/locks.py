"""Gates that a person has locked: they are copied as they are, and never moved to fit a sample."""

from collections.abc import Sequence

import pandas as pd

from ..cohort import Cohort, Proposal, cached
from ..notes import Note
from ..store.decisions import GATE, LOCK, Decision


@cached
def locked_gates(cohort: Cohort) -> frozenset[str]:
    """A lock holds for the whole study, and follows its gate to a new name or parent."""
    locks: dict[str, str] = {}  # each name that a locked gate has had: the one it was locked under
    for one in cohort.joint.decisions.in_force(LOCK, GATE):
        name, value = one.population, one.value or {}
        if one.kind == LOCK:
            earlier = {locks[n] for n in locks if cohort.index.respell(n) == name or n == name}
            locks = {n: first for n, first in locks.items() if first not in earlier}
            locks |= {name: name} if value else {}
        elif value.get("action") in ("rename", "reparent"):
            new = "/".join(value.get("target") or [*value["path"][:-1], value["name"]])
            within = (n for n in locks if f"{n}/".startswith(f"{name}/"))
            locks |= {new + n.removeprefix(name): locks[n] for n in within}
    return frozenset(map(cohort.index.respell, locks))


def lock_proposal(cohort: Cohort, gates: Sequence[str], *, locked: bool) -> Proposal:
    """Lock or unlock those of the gates that are not so already."""
    changed = (gate for gate in dict.fromkeys(gates) if (gate in locked_gates(cohort)) != locked)
    value = {"how": "locked"} if locked else None
    notes = [Note("info", "Proposals copy it, and do not move it to fit a sample.")] * locked
    return Proposal(cohort, [Decision(LOCK, "", gate, value) for gate in changed], notes=notes)


def lock_table(cohort: Cohort, typed: Sequence[str], *, unlock: bool) -> pd.DataFrame:
    """See `Study.lock`."""
    gates = [cohort.gating.find_gate(name, "`population`") for name in typed]
    lock_proposal(cohort, gates, locked=not unlock).accept()
    locked = locked_gates(cohort) - {*gates} if unlock else locked_gates(cohort) | {*gates}
    table = pd.DataFrame({"population": cohort.gates})
    table["locked"] = table["population"].isin(locked)
    if any(gate in gates for _, gate in cohort.gating.unconfirmed):
        table.attrs["notes"] = ["The automatic gates change when you next accept the proposals."]
    return table
