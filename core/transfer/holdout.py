"""Which references to hide from each other, so that a trial is as hard as the real estimate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Groups = Mapping[str, str]


@dataclass(frozen=True)
class HoldOut:
    """A plan of cross-validation.

    Attributes
    ----------
    allowed
        For each reference, the positions of those that may be used to estimate it.
    independent
        The number of separate patients, batches or samples that are held out.
    columns, untested
        The groups that are held out whole, and those that should be but cannot.
    """

    allowed: tuple[tuple[int, ...], ...]
    independent: int
    columns: tuple[str, ...]
    untested: tuple[str, ...]


def plan_hold_out(references: Sequence[Groups], target: Groups) -> HoldOut:
    """Hold out whole groups of each kind in which the target is new.

    A sample from a new patient gets no help from replicates, so no trial may have any. A sample
    whose patient is among the references does get that help, and so may the trials.
    """
    values = {
        column: [groups.get(column) or f"\0{index}" for index, groups in enumerate(references)]
        for column in dict.fromkeys(column for groups in references for column in groups)
    }
    new = [column for column, known in values.items() if target.get(column) not in known]
    new.sort(key=lambda column: len(set(values[column])))
    positions = range(len(references))
    for dropped in range(len(new) + 1):
        columns = new[dropped:]
        allowed = tuple(
            tuple(
                other
                for other in positions
                if other != one and all(values[c][one] != values[c][other] for c in columns)
            )
            for one in positions
        )
        if any(allowed):
            break
    independent = min((len(set(values[column])) for column in columns), default=len(references))
    return HoldOut(allowed, independent, tuple(columns), tuple(new[:dropped]))
