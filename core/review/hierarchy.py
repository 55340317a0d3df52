"""The cohort's gates: their names, and which lies within which."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Ints


@dataclass(frozen=True)
class Hierarchy:
    """Gates in the cohort's order.

    Attributes
    ----------
    names
        The shortest end of each gate's path that tells it from the others.
    parents
        The position of each gate's parent, or -1.
    within
        ``within[a, b]`` says that gate ``a`` is a descendant of gate ``b``.
    """

    names: tuple[str, ...]
    parents: Ints
    within: Bools

    @classmethod
    def from_paths(cls, paths: Sequence[tuple[str, ...]]) -> "Hierarchy":
        """From each gate's path; flat labels are paths of one name."""
        depths = np.array([len(path) for path in paths])
        within = np.array([[a != b and a[: len(b)] == b for b in paths] for a in paths], bool)
        parents = np.where(within.any(axis=1), (within * depths).argmax(axis=1), -1)
        endings = Counter(path[start:] for path in paths for start in range(len(path)))
        shortest = [
            next((path[-n:] for n in range(1, len(path)) if endings[path[-n:]] == 1), path)
            for path in paths
        ]
        return cls(tuple("/".join(ending) for ending in shortest), parents, within)

    def with_descendants(self, marked: Bools) -> Bools:
        """Marks (... x gates) passed down to everything within a marked gate."""
        return marked | (marked @ self.within.T)
