"""The groups as they would be if the patients' labels were shuffled."""

from functools import lru_cache

import numpy as np

from ..arrays import Bools, Floats, Ints
from .model import ROUNDING, Model

PERMUTATIONS = 9999
"""The least p-value is then 0.0001, which is a finding among 150 populations."""


def shuffled_designs(model: Model, permutations: int, seed: int) -> Floats:
    """The tested columns as they are, and then permuted within pairs: 1 + B × columns × rows.

    Each is adjusted as the model's values are, and made orthonormal (Draper and Stoneman's scheme).
    """
    rows, columns = model.tested.shape
    permuted = model.tested[_orders(tuple(model.blocks.tolist()), permutations, seed)]
    adjusted = model.adjusted(permuted.reshape(rows, -1)).reshape(rows, -1, columns)
    shuffled = np.ascontiguousarray(adjusted.transpose(1, 2, 0))
    for column in range(columns):
        for earlier in range(column):
            overlap = (shuffled[:, column] * shuffled[:, earlier]).sum(axis=1, keepdims=True)
            shuffled[:, column] -= overlap * shuffled[:, earlier]
        lengths = np.linalg.norm(shuffled[:, column], axis=1, keepdims=True)
        shuffled[:, column] /= np.where(lengths > ROUNDING * lengths.max(), lengths, np.inf)
    return shuffled


def explained(values: Floats, shuffled: Floats) -> Floats:
    """Permutations × values: the share of an adjusted value's variance that the groups explain."""
    lengths = np.linalg.norm(values, axis=0)
    products = shuffled.reshape(-1, len(values)) @ (
        values / np.where(lengths > ROUNDING, lengths, np.inf)
    )
    return np.square(products).reshape(*shuffled.shape[:2], -1).sum(axis=1).clip(max=1 - ROUNDING)


def same_groups(shuffled: Floats) -> Bools:
    """The permutations that part the patients as they really are parted, under whatever names."""
    overlaps = shuffled.reshape(-1, shuffled.shape[2]) @ shuffled[0].T
    return np.square(overlaps).reshape(len(shuffled), -1).sum(axis=1) > shuffled.shape[1] - ROUNDING


@lru_cache(maxsize=2)  # Most populations are known in the same units.
def _orders(blocks: tuple[int, ...], permutations: int, seed: int) -> Ints:
    """Rows × (1 + B): each row's stand-in, which is of the same pair."""
    keys = np.random.default_rng(seed).random((permutations + 1, len(blocks)))
    keys[0] = np.arange(len(blocks)) / len(blocks)
    orders = np.empty(keys.shape[::-1], np.int32)
    orders[np.argsort(blocks, kind="stable")] = np.argsort(np.array(blocks) + keys, axis=1).T
    return orders
