"""How well sets of events agree with gates."""

from dataclasses import dataclass

import numpy as np

from ..agreement import f1
from ..arrays import Floats, Ints

RECOVERED_F1 = 0.6
"""Below this a population counts as not recovered, as in the thesis (section 5.3)."""


@dataclass(frozen=True)
class Agreement:
    """Precision, recall and F1, each zero where nothing is shared."""

    precision: Floats
    recall: Floats
    f1: Floats


def agreement(shared: Floats | Ints, chosen: Floats | Ints, gated: Floats | Ints) -> Agreement:
    """From the events in both, in the chosen set and in the gate; the three broadcast."""
    precision, recall = (shared / np.maximum(whole, 1e-12) for whole in (chosen, gated))
    return Agreement(precision, recall, f1(shared, chosen, gated))


def node_agreement(node_counts: Floats | Ints, node_sizes: Floats | Ints) -> Agreement:
    """Each node against each gate, from the gates' events in each node, with the root last."""
    return agreement(node_counts, node_sizes[:, None], node_counts[-1])


def count_by_leaf(leaves: Ints, labels: Ints, n_leaves: int, n_populations: int) -> Ints:
    """The events of each population in each leaf. The label -1 is in no population."""
    width = n_populations + 1
    pairs = leaves.astype(np.int64) * width + labels + 1
    return np.bincount(pairs, minlength=n_leaves * width).reshape(n_leaves, width)[:, 1:]
