"""What is kept of each sample so that others can be compared with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from .imitation import Imitation, imitate
from .samples import LEVELS, GatedSample, gate_quantiles, weighted_quantiles

FEWEST_EVENTS = 10
"""A gate with fewer events says too little about where it lies to serve as a reference."""


@dataclass(frozen=True)
class Portrait:
    """A sample's gates in brief. It depends on no other sample.

    ``quantiles`` is gates x markers x levels, NaN for an empty gate; ``overall`` is the same for
    all ``total`` events.
    """

    quantiles: Floats
    overall: Floats
    counts: Ints
    total: int
    drawn: Bools
    imitation: Imitation


def portray(sample: GatedSample, *, seed: int = 0) -> Portrait:
    """The portrait of a thinned sample."""
    return Portrait(
        quantiles=gate_quantiles(sample),
        overall=weighted_quantiles(sample.events, sample.weights),
        counts=sample.counts,
        total=sample.total,
        drawn=sample.drawn,
        imitation=imitate(sample, seed=seed),
    )


def borrowed_quantiles(
    events: Floats, portraits: Sequence[Portrait], usable: Bools, *, fewest: int
) -> Floats:
    """The gates' quantiles in a sample without gates, gated by the five most alike samples.

    ``usable`` is portraits x gates. A gate that gets fewer than ``fewest`` events is NaN.
    """
    overall = np.quantile(events, LEVELS, axis=0).T
    order = np.argsort([np.abs(one.overall - overall).mean() for one in portraits])
    voting = usable[order] & (usable[order].cumsum(axis=0) <= 5)
    votes = np.zeros((len(events), usable.shape[1]), np.float32)
    for peer, gates in zip(order, voting, strict=True):
        if gates.any():
            votes += portraits[peer].imitation.apply(events) * gates
    membership = (votes > voting.sum(axis=0) / 2).T
    membership[membership.sum(axis=1) < fewest] = False
    return gate_quantiles(GatedSample.from_membership(events, membership))


def unlikeness(quantiles: Floats, usable: Bools) -> Floats:
    """How far apart samples lie: the median, over gates that both have, of the quartiles' gap.

    ``quantiles`` is samples x gates x markers x levels, and ``usable`` samples x gates.
    """
    quartiles = np.nan_to_num(quantiles[..., 2:5]).reshape(*usable.shape, -1).astype(np.float32)
    result = np.empty((len(usable), len(usable)))
    for sample, own in enumerate(quartiles):
        shared = usable & usable[sample]
        gaps = np.sort(np.where(shared, np.abs(quartiles - own).mean(axis=2), np.inf), axis=1)
        result[sample] = gaps[np.arange(len(gaps)), np.maximum(shared.sum(axis=1) - 1, 0) // 2]
    return result


def alignment(own: Portrait, peer: Portrait, shared: Bools) -> tuple[Floats, Floats]:
    """Each marker's slope and offset that carry a sample's values onto a peer's.

    The line is fitted through the quantiles of the ``shared`` gates and of the whole sample. It
    starts from no change and discounts outliers, so a wrong gate does not bend it.
    """
    counts = np.minimum(own.counts, peer.counts)
    x = np.concatenate([own.quantiles[shared], own.overall[None]])
    y = np.concatenate([peer.quantiles[shared], peer.overall[None]])
    trust = np.append(counts[shared] / (counts[shared] + 50), 1.5)[:, None, None]
    slope, offset = np.ones((x.shape[1], 1)), np.zeros((x.shape[1], 1))
    for tolerance in (0.2, 0.14, 0.1, 0.07, 0.05, 0.03, 0.03):
        weights = trust / (1 + np.square((y - slope * x - offset) / tolerance))
        weights /= weights.sum(axis=(0, 2), keepdims=True)
        mean_x, mean_y = (np.einsum("gml,gml->m", weights, v)[:, None] for v in (x, y))
        # The added variance holds the slope at one for a marker that hardly varies.
        var_x, var_y = (
            np.einsum("gml,gml->m", weights, np.square(v))[:, None] + 0.002
            for v in (x - mean_x, y - mean_y)
        )
        slope = np.sqrt(var_y / var_x)
        offset = mean_y - slope * mean_x
    return slope[:, 0], offset[:, 0]
