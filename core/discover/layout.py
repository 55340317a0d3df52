"""A map of cells: a t-SNE of a few thousand, among which any number of others are placed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..sampling.priority import random_stream

ANCHORS, _FEWEST_A_LEAF = 2000, 4
"""The cells that the t-SNE is fitted to."""
_EARLY, _LATE, _PERPLEXITY = 50, 150, 30
_NEIGHBOURS, _REACH, _ROWS = 6, 0.03, 8192


@dataclass(frozen=True)
class Layout:
    """The anchors' scaled ``events``, their ``leaves``, and their ``positions`` from 0 to 1."""

    events: Floats
    leaves: Ints
    positions: Floats

    def place(self, events: Floats, leaves: Ints) -> Floats:
        """Each event among the nearest anchors of its leaf. No event moves another."""
        positions = np.full((len(events), 2), np.nan, np.float32)
        for leaf in np.unique(self.leaves):
            own, rows = self.leaves == leaf, np.flatnonzero(leaves == leaf)
            for part in np.array_split(rows, len(rows) // _ROWS + 1):
                positions[part] = _among(events[part], self.events[own], self.positions[own])
        return positions


def _among(events: Floats, anchors: Floats, positions: Floats) -> Floats:
    squared = np.square(anchors).sum(axis=1) - 2 * events @ anchors.T
    nearest = np.argpartition(squared, np.arange(min(_NEIGHBOURS, len(anchors))))[:, :_NEIGHBOURS]
    squared = np.take_along_axis(squared, nearest, 1) + np.square(events).sum(axis=1)[:, None]
    near = positions[nearest]
    # A neighbour in another part of the map would pull the event into the gap between them.
    apart = np.square((near - near[:, :1]) / _REACH).sum(axis=2)
    weights = np.exp(-apart / 2) / squared.clip(min=1e-6) ** 2
    return np.einsum("en,enx->ex", weights / weights.sum(axis=1, keepdims=True), near)


def lay_out(
    events: Floats, leaves: Ints, *, seed: int, progress: Callable[[float], None]
) -> Layout:
    """Fit the map to `ANCHORS` of the events, and a few of every leaf."""
    from openTSNE import TSNE

    rng = random_stream(seed)
    order = rng.permutation(len(events))
    few = [order[leaves[order] == leaf][:_FEWEST_A_LEAF] for leaf in np.unique(leaves)]
    rows = np.union1d(order[:ANCHORS], np.concatenate(few))
    steps = iter(range(50, _EARLY + _LATE + 1, 50))
    tsne = TSNE(
        perplexity=min(_PERPLEXITY, (len(rows) - 1) / 3),
        early_exaggeration_iter=_EARLY,
        n_iter=_LATE,
        theta=0.7,
        neighbors="exact",
        negative_gradient_method="bh",
        initialization="pca" if events.shape[1] > 1 else "random",
        n_jobs=1,  # At this size, threads wait for each other longer than they work.
        random_state=seed % 2**32,
        callbacks=lambda *_: progress(next(steps, _EARLY + _LATE) / (_EARLY + _LATE)),
    )
    # The quadtree cannot part events that are piled on one spot.
    jittered = events[rows] + rng.normal(0, 1e-4, events[rows].shape)
    positions = np.array(tsne.fit(jittered), np.float32)
    positions -= (positions.min(axis=0) + positions.max(axis=0)) / 2
    return Layout(events[rows], leaves[rows], positions / (2 * np.abs(positions).max()) + 0.5)
