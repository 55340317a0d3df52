"""Why a stretch is unsteady, in a cytometrist's words."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Bools, Floats
from ..cytometry.markers import is_scatter
from .embedding import Embedding, distances
from .windows import Windows

FLOW_RATE = "flow rate"
"""What stands for the marker of a stretch in which only the rate changes."""
_NOTABLE_DISTANCE = 0.15  # A marker that moves less is not named.
_NOTABLE_RATE = 1.5  # Nor is a rate within this factor of the usual one.
_SHORT_SHARE = 0.25  # A start-up or a burst is at most this share of a run.
_DRIFT_GROWTH = 2.0  # In a drift, the second half departs this many times as far as the first.


def explain(
    windows: Windows, embedding: Embedding, steady: Bools, span: slice, markers: Sequence[str]
) -> tuple[str, str]:
    """The marker that departs most in a span of windows, and a sentence on what happened."""
    sizes, means = windows.sizes, embedding.means
    reference = np.average(means[steady], axis=0, weights=sizes[steady])
    departures = means[span] - reference
    difference = np.average(departures, axis=0, weights=sizes[span])
    apart = distances(difference, sizes[span].sum())
    rate = _relative_rate(windows, span, steady)
    place = int(apart.argmax())
    # A marker's first feature falls as its values rise, and its second rises as they spread.
    lower = difference[:, 0] > np.linalg.norm(difference[:, 1:], axis=1) / 2
    scatter = np.array([is_scatter(name) for name in markers]) & lower & (apart > 0.7 * apart.max())
    short = sizes[span].sum() <= _SHORT_SHARE * sizes.sum()

    changes = []
    if apart[place] >= _NOTABLE_DISTANCE or not _is_notable(rate):
        changes.append(_signal(markers, place, difference[place], apart))
    if _is_notable(rate):
        changes.append(f"the flow rate is {rate:.2g} times the usual")
    if span.start == 0 and short:
        kind = "Unsteady start"
    elif rate < 1 / _NOTABLE_RATE:
        kind = "Clog or slow flow"
    elif rate > _NOTABLE_RATE:
        kind = "Surge"
    elif short and scatter.any():
        kind = "Bubble or debris"
    else:
        kind = "Drift" if _drifts(departures[:, place] @ difference[place]) else "Shift"
    marker = markers[place] if changes[0].startswith(markers[place]) else FLOW_RATE
    return marker, f"{kind}: {'; '.join(changes)}"


def _is_notable(rate: float) -> bool:
    return bool(rate > _NOTABLE_RATE or rate < 1 / _NOTABLE_RATE)


def _relative_rate(windows: Windows, span: slice, steady: Bools) -> float:
    """The span's flow rate over the usual one; NaN where the clock does not tell."""
    if windows.times is None:
        return np.nan
    durations = np.diff(windows.times)
    own = durations[span].sum() / windows.sizes[span].sum()
    usual = np.median((durations / windows.sizes)[steady])
    return float(usual / own) if own > 0 and usual > 0 else np.nan


def _signal(markers: Sequence[str], place: int, difference: Floats, apart: Floats) -> str:
    level, spread = difference[:2]
    if abs(level) >= np.linalg.norm(difference[1:]) / 2:
        change = "is lower" if level > 0 else "is higher"
    elif abs(spread) >= np.linalg.norm(difference[2:]):
        change = "is more spread out" if spread > 0 else "is less spread out"
    else:
        change = "has another shape"
    others = int((apart >= max(apart[place] / 2, _NOTABLE_DISTANCE)).sum()) - 1
    more = f", and {others} other marker{'s move' if others > 1 else ' moves'}"
    return f"{markers[place]} {change}{more * (others > 0)}"


def _drifts(departures: Floats) -> bool:
    first, second = (half.mean() for half in np.array_split(np.repeat(departures, 2), 2))
    return bool(max(first, second) > _DRIFT_GROWTH * min(first, second))
