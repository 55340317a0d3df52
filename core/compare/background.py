"""A comparison of responses: each share less that of the sample's unstimulated tubes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..counts import LESS, Background, backgrounds, matched
from ..store.cache import digest
from .populations import ComparedPopulations


def rows_without_response(cohort: Cohort, background: Background) -> dict[str, list[int]]:
    """The samples to leave out, by the reason."""
    found, rows = matched(cohort, background), {name: at for at, name in enumerate(cohort.samples)}
    alone = (name for name, tubes in found.tubes.items() if not tubes)
    return {
        "it is the background": [rows[name] for name in found.unstimulated],
        "it has no unstimulated sample": [rows[name] for name in alone],
    }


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
