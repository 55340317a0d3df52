"""A comparison of responses: each share less that of the sample's unstimulated tubes."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..counts import LESS, Background, backgrounds, matched
from ..errors import CannotAnswer
from ..store.cache import digest
from .design import Design
from .populations import ComparedPopulations


def rows_without_response(cohort: Cohort, background: Background) -> dict[str, list[int]]:
    """The samples to leave out, by the reason."""
    found, rows = matched(cohort, background), {name: at for at, name in enumerate(cohort.samples)}
    alone = (name for name, tubes in found.tubes.items() if not tubes)
    return {
        "it is the background": [rows[name] for name in found.unstimulated],
        "it has no unstimulated sample": [rows[name] for name in alone],
    }


def refuse_shared(cohort: Cohort, background: Background, design: Design) -> None:
    """Refuse if each group's patients share backgrounds of their own, whose error all then have."""
    tubes, served = matched(cohort, background).tubes, defaultdict[object, set[int]](set)
    for name, unit in zip(cohort.samples, design.units.tolist(), strict=True):
        if unit >= 0:
            served[*tubes[name]].add(unit)
    units = [list(own) for own in served.values()]
    shared = [own for own in units if len(set(design.patients[own])) > 1]
    if shared and all(len(set(design.groups[own])) == 1 for own in units):
        raise CannotAnswer(
            f"Patients of one {design.by} share their background, whose chance error would pass "
            "for a difference. Match each with its own (`match`, `patient`); or subtract none, and "
            "test the `interaction` with the stimulus."
        )


def responses(
    cohort: Cohort, own: ComparedPopulations, background: Background
) -> ComparedPopulations:
    """The events beyond the background. Which they are is not known, so they have no markers."""
    percents = pd.DataFrame(own.percents, list(cohort.samples), list(own.names))
    net = (percents - backgrounds(cohort, percents, background)).to_numpy()
    counts = net.clip(min=0) * own.parents / 100
    said = (
        f"{matched(cohort, background).notes[0]} Only "
        f"abundances are compared, {LESS}; one below its background counts as 0."
    )
    return replace(
        own,
        wholes={name: f"{whole}, {LESS}" for name, whole in own.wholes.items()},
        counts=counts,
        parents=np.where(np.isnan(counts), np.nan, own.parents),
        medians=np.full_like(own.medians, np.nan),
        key=digest(own.key, counts),
        notes=(said, *own.notes),
    )
