"""The gates of a cohort by position: their names, and which lies within which."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Ints


@dataclass(frozen=True)
class GateHierarchy:
    """Gates in the cohort's order.

    Attributes
    ----------
    names
        What each gate is called in a sentence.
    parents
        The position of each gate's parent, or -1.
    """

    names: tuple[str, ...]
    parents: Ints

    @classmethod
    def flat(cls, names: tuple[str, ...]) -> "GateHierarchy":
        """Gates without parents."""
        return cls(names, np.full(len(names), -1))

    @cached_property
    def within(self) -> Bools:
        """Gates × gates: ``within[a, b]`` says that ``a`` is a descendant of ``b``."""
        within, above = np.zeros((len(self.names),) * 2, bool), self.parents
        while (above >= 0).any():
            within[np.flatnonzero(above >= 0), above[above >= 0]] = True
            above = np.where(above >= 0, self.parents[above], -1)
        return within

    def parents_among(self, drawn: Bools) -> Ints:
        """Each gate's nearest ancestor among the gates that a sample has, or -1."""
        parents = self.parents
        while (skipped := (parents >= 0) & ~drawn[parents]).any():
            parents = np.where(skipped, self.parents[parents], parents)
        return parents

    def with_descendants(self, marked: Bools) -> Bools:
        """Marks (... × gates) passed down to everything within a marked gate."""
        return marked | (marked @ self.within.T)
