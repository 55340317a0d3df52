"""Populations in words: which markers are positive in each, and a description that no other has."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints

LEAST_GAP, GAP_WIDTHS = 0.2, 2.0
"""Positive and negative cells lie this share of the marker's range apart, and this many widths."""
_POSITIVE_TERMS, _TERMS = 3, 4
_SHADES = {1: ("+", "++"), -1: ("-", "dim"), 0: ("lo", "hi")}
_LEAST_WIDTH = 0.02  # of the range: mass cytometry piles events on 0


@dataclass(frozen=True)
class Profiles:
    """Groups × markers: each group's ``medians`` and ``widths``; NaN for a group without events."""

    medians: Floats
    widths: Floats


def profiles(events: Floats, weights: Floats, groups: Ints, count: int) -> Profiles:
    """A width is the standard deviation of a normal with the same quartiles."""
    quartiles = np.full((3, count, events.shape[1]), np.nan)
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        rows = rows[:: len(rows) // 4000 + 1]
        quartiles[:, group] = np.quantile(
            events[rows], (0.25, 0.5, 0.75), axis=0, weights=weights[rows], method="inverted_cdf"
        )
    return Profiles(quartiles[1], ((quartiles[2] - quartiles[0]) / 1.349).clip(min=_LEAST_WIDTH))


def thresholds(leaves: Profiles, sizes: Floats) -> Floats:
    """For each marker, where positive begins; NaN if the leaves do not fall into two kinds.

    This is Otsu's threshold of the leaves' medians, in which a small leaf counts for more than its
    share. It is the same however the leaves are grouped.
    """
    known = ~np.isnan(leaves.medians[:, 0])
    found = np.full(leaves.medians.shape[1], np.nan)
    for marker in range(len(found) if known.sum() > 1 else 0):
        order = np.argsort(leaves.medians[known, marker])
        values, weights = leaves.medians[known, marker][order], np.sqrt(sizes[known])[order]
        below, sums = weights.cumsum()[:-1], (weights * values).cumsum()[:-1]
        low, high = sums / below, (weights @ values - sums) / (weights.sum() - below)
        best = np.argmax(below * (weights.sum() - below) * (high - low) ** 2)
        width = np.average(leaves.widths[known, marker][order], weights=weights)
        if high[best] - low[best] >= max(LEAST_GAP, GAP_WIDTHS * width):
            found[marker] = (low[best] + high[best]) / 2
    return found


def descriptions(
    own: Profiles, limits: Floats, preferred: Bools, leading: Bools
) -> list[dict[int, str]]:
    """For each population, the markers that describe it, each with its sign or shade.

    ``limits`` are the `thresholds`. Markers that are ``leading`` in a population (populations ×
    markers) come first, and then those that are ``preferred``.
    """
    medians = np.nan_to_num(own.medians)
    margins = np.nan_to_num(medians - limits)
    positive, judged = margins > 0, np.isfinite(limits)
    telling = judged & (positive.mean(axis=0) <= 0.8)  # CD45 says nothing among leukocytes.
    found = []
    for place, signs in enumerate(positive):
        rank = np.lexsort((-np.abs(margins[place]), ~preferred, ~leading[place]))
        first = rank[(signs & telling | leading[place])[rank]][:_POSITIVE_TERMS]
        terms = dict.fromkeys(first.tolist(), "+")
        while len(terms) < _TERMS:  # Add what rules out most of the others that it still fits.
            fits = (positive[:, list(terms)] == signs[list(terms)]).all(axis=1)
            ruled_out = (positive[fits] != signs).sum(axis=0) * (1 + preferred)
            if not ruled_out.any():
                break
            best = int(rank[ruled_out[rank].argmax()])
            terms[best] = "+" if signs[best] else "-"
        found.append(terms)
    _tell_apart(found, medians, np.nan_to_num(own.widths, nan=1.0), np.sign(margins).astype(int))
    return found


def _tell_apart(found: list[dict[int, str]], medians: Floats, widths: Floats, sides: Ints) -> None:
    """Part those with the same terms at the widest gap in a marker, for as long as that helps.

    ``sides`` is 1 where a marker is positive, -1 where it is negative, and 0 where it has no limit.
    """
    unused = np.ones(medians.shape)
    for _ in range(medians.shape[1]):
        alike = defaultdict(list)
        for place, terms in enumerate(found):
            alike[frozenset(terms.items())].append(place)
        for same in (places for places in alike.values() if len(places) > 1):
            ordered = np.sort(medians[same], axis=0)
            gaps = np.diff(ordered, axis=0) / widths[same].mean(axis=0).clip(min=0.05)
            # Shades of negative say least.
            gaps *= unused[same].min(axis=0) * np.where(sides[same].max(axis=0) < 0, 0.5, 1)
            step, marker = map(int, np.unravel_index(gaps.argmax(), gaps.shape))
            above, own = medians[same, marker] > ordered[step, marker], sides[same, marker]
            plain = (above == (own > 0)).all() and own.all()
            for place, high, side in zip(same, above.tolist(), own.tolist(), strict=True):
                if gaps[step, marker] > 0:
                    found[place][marker] = "-+"[high] if plain else _SHADES[side][high]
            unused[same, marker] = 0
