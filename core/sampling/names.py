"""Choosing some of many samples, so that the choice stands when the study grows."""

import hashlib
from collections.abc import Sequence


def steady_choice(names: Sequence[str], most: int) -> list[str]:
    """Up to ``most`` of the names, as if at random, in their own order.

    One more name replaces at most one of those chosen, and a smaller choice is part of a larger
    one, so results that were computed for them stay in use.
    """
    ranked = sorted(names, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
    chosen = set(ranked[:most])
    return [name for name in names if name in chosen]
