"""The votes of `Labeller` on a torch device: the same steps as `Alignment.predict`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from ..arrays import Bools, Floats
from .alignment import Alignment
from .drift import undoing
from .forest import Forest
from .mixture import MIDDLE, RANGE
from .voting import LEAST_SAY

if TYPE_CHECKING:
    from ..embedding import Device

_STEPS_A_LOOK = 8
"""Levels that events descend before asking whether all are in a leaf, which stalls a GPU."""


def torch_votes(
    device: "Device",
    events: Floats,
    alignments: Sequence[Alignment],
    says: Floats,
    tables: Sequence[Floats],
    blend: Floats,
    focus: float,
) -> tuple[Floats, Bools]:
    """The mean votes (events × columns), and which events are familiar."""
    markers, trees = events.shape[1], len(alignments[0].model.forest.roots)
    classes = [len(table) for table in tables]
    widest = max(markers**2, trees * max(classes), sum(classes), says.shape[1])
    backgrounds = device.tensor(np.array([[one.model.background] for one in alignments]))
    rows, columns = torch.triu_indices(markers, markers, device=device.torch)
    votes, familiar = [], []
    for chunk in np.array_split(events, len(events) * widest // device.elements + 1):
        values = device.tensor(chunk)
        centred = values.clamp(*RANGE) - MIDDLE
        products = centred[:, rows] * centred[:, columns]
        terms = torch.hstack([torch.ones_like(centred[:, :1]), centred, products])
        found = [_predict(device, one, values, terms, blend.tolist()) for one in alignments]
        densities = torch.stack([density for _, density in found])
        known = densities > backgrounds
        kept = (known * (focus * (densities - densities.amax(dim=0))).exp()).clamp(min=LEAST_SAY)
        total = sum(
            part[:, None] * blended @ device.tensor(table)
            for part, (blended, _), table in zip(kept, found, tables, strict=True)
        )
        votes.append((total / (kept.T @ device.tensor(says)).clamp(min=1e-30)).cpu().numpy())
        familiar.append(known.any(dim=0).cpu().numpy())
    return np.concatenate(votes), np.concatenate(familiar)


def _predict(
    device: "Device",
    alignment: Alignment,
    events: torch.Tensor,
    terms: torch.Tensor,
    blend: list[float],
) -> tuple[torch.Tensor, torch.Tensor]:
    model = alignment.model
    owners = device.tensor(np.eye(len(model.strata))[model.mixture.owners])
    blended = blend[0] * _descend(device, model.forest, events)
    for moved, widths in ((alignment.whole, False), (alignment.each, True)):
        logs = terms @ device.tensor(moved.coefficients).T
        members = logs.softmax(dim=1)
        scale, offset = map(device.tensor, undoing(moved, model.mixture, widths=widths))
        undone = events * (members @ scale) + members @ offset
        blended += blend[1 + widths] * _descend(device, model.forest, undone)
    return blended + blend[3] * members @ owners, logs.logsumexp(dim=1)


def _descend(device: "Device", forest: Forest, events: torch.Tensor) -> torch.Tensor:
    roots, marker, children, leaf = (
        torch.from_numpy(one.astype(np.int64)).to(device.torch)
        for one in (forest.roots, forest.marker, forest.children, forest.leaf)
    )
    threshold, nodes = device.tensor(forest.threshold), roots.expand(len(events), -1)
    while not torch.equal(children[nodes, 0], nodes):
        for _ in range(_STEPS_A_LOOK):
            nodes = children[nodes, (events.gather(1, marker[nodes]) > threshold[nodes]).long()]
    return device.tensor(forest.shares)[leaf[nodes]].sum(dim=1)
