"""Accepted populations that hold cells unlike any that the other samples have in them.

The cohort's tree gives every event a population. Cells whose stain has faded go to the nearest one,
and so do they by the references' vote, which therefore disputes nothing.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..cohort import Cohort, cached
from .disagreement import LEAST_MARGIN
from .quantiles import LEVELS, gate_quantiles

FEWEST_EVENTS, FEWEST_OTHERS = 30, 3
MARGIN = 0.1
"""How far beyond the others' range an event is still usual, as a share of that range."""
_WIDEST = 0.1
"""The others' range is that of their widest, but for this share of them, who may be odd too."""
_STAGE = "Scoring the gates"


class Strangers(NamedTuple):
    """At least this ``share`` of a population lies on one ``side`` of the others, on a marker."""

    sample: str
    gate: str
    share: float
    side: str
    marker: str


def _key(cohort: Cohort, sample: str) -> object:
    found = list(cohort.gating.found_gates)
    return cohort.pipeline.sample_key(sample), found, cohort.index.columns[sample]


@cached(key=_key, stage=_STAGE, quiet=True)
def _quantiles(cohort: Cohort, sample: str) -> Floats:
    """Accepted populations × markers × levels; NaN for one that is too small to tell."""
    summary, preview = cohort.gating.summaries[sample], cohort.pipeline.preview(sample)
    columns = np.array([cohort.index.columns[sample].get(g, -1) for g in cohort.gating.found_gates])
    enough = (columns >= 0) & (summary.counts[columns] >= FEWEST_EVENTS)
    members = (summary.members[:, columns] & enough)[preview.strata].T
    return gate_quantiles(preview.events, preview.weights, members)


@cached
def strangers(cohort: Cohort) -> list[Strangers]:
    """The populations of later samples of which a tenth or more lies beyond the others' range."""
    joint, found = cohort.joint, []
    trees = {name: cohort.data.samples[name].assigners.values() for name in cohort.gated}
    later = [name for name, own in trees.items() if any(tree.is_later for tree in own)]
    if not (later and cohort.gating.found_gates):
        return []
    names = [name for name in joint.gated if joint.data.samples[name].assigners]
    table = np.array([_quantiles(joint, name) for name in names])
    for sample in later:
        own = table[names.index(sample)]
        others = np.delete(table, names.index(sample), axis=0)
        defining = np.isin(joint.markers, [m for tree in trees[sample] for m in tree.markers])
        for place, gate in enumerate(joint.gating.found_gates):
            peers = others[~np.isnan(others[:, place, 0, 0]), place]
            if len(peers) < FEWEST_OTHERS:
                continue
            low = np.quantile(peers[..., 0], _WIDEST, axis=0)[:, None]
            high = np.quantile(peers[..., -1], 1 - _WIDEST, axis=0)[:, None]
            margin = MARGIN * (high - low) + LEAST_MARGIN
            beyond = [
                (own[place] < low - margin) * LEVELS,
                (own[place] > high + margin) * LEVELS[::-1],
            ]
            shares = np.max(beyond, axis=2) * defining
            side, marker = np.unravel_index(shares.argmax(), shares.shape)
            if (share := float(shares[side, marker])) > LEVELS[0]:
                words = ("below", "above")[side], joint.markers[marker]
                found.append(Strangers(sample, gate, share, *words))
    return found
