"""What the address selects on the page: the parent, a population, a sample, and a lasso."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.arrays import Bools, Floats
from ...core.cohort import ALL_EVENTS, Cohort
from ...core.discover import Cells, Discovery, cell_map, discovery, last_parent, shown_cells
from ..page import View
from ..plots.theme import PALETTE, gate_colours

ANEW = {"lasso": None, "x": None, "y": None}
"""What is dropped from the view when another population is selected."""
_MOST_CORNERS = 400


def chosen_parent(cohort: Cohort, view: View) -> str:
    """``""`` stands for all events."""
    parent = view.choice("within", [*cohort.gates, ALL_EVENTS], last_parent(cohort))
    return parent if parent in cohort.gates else ""


def populations(cohort: Cohort, view: View) -> Discovery:
    return discovery(cohort, chosen_parent(cohort, view))


def positions(cohort: Cohort, view: View) -> Floats:
    return cell_map(cohort, populations(cohort, view))


def lasso_corners(view: View) -> Floats | None:
    """The corners that the address holds; None without a lasso."""
    with suppress(ValueError):
        corners = np.array(view.get("lasso", "").split("_"), float).reshape(-1, 2)
        if 2 < len(corners) <= _MOST_CORNERS and np.isfinite(corners).all():
            return corners
    return None


def lassoed(cohort: Cohort, view: View) -> Bools | None:
    """The shown cells within the lasso; None without one."""
    from matplotlib.path import Path

    if (corners := lasso_corners(view)) is None:
        return None
    return Path(corners).contains_points(positions(cohort, view))


@dataclass(frozen=True, eq=False)
class Shown:
    cohort: Cohort
    view: View

    @cached_property
    def own(self) -> Discovery:
        return populations(self.cohort, self.view)

    @cached_property
    def cells(self) -> Cells:
        return shown_cells(self.cohort, self.own)

    @cached_property
    def place(self) -> int:
        """The selected population; or the one that matches the selected gate, or the largest."""
        gate, own = self.view.get("gate"), self.own.populations
        places = [place for place, one in enumerate(own) if gate == one.gate]
        places += [place for place, one in enumerate(own) if gate and gate == one.matches]
        return next(iter(places), int(self.own.counts.sum(axis=0).argmax()))

    @cached_property
    def labels(self) -> list[str]:
        """Each population's name, after the number that stands for it on the map."""
        return [f"{number}  {name}" for number, name in enumerate(self.own.names, 1)]

    @cached_property
    def colours(self) -> list[str]:
        """Accepted populations have their gates' colours."""
        own = self.own.populations
        if all(one.accepted for one in own):
            return [gate_colours(self.cohort)[one.gate] for one in own]
        return [PALETTE[place % len(PALETTE)] for place in range(len(own))]

    @property
    def sample(self) -> str:
        return self.view.choice("sample", self.own.samples, "")

    @property
    def whole(self) -> str:
        return self.cohort.index.short.get(self.own.parent, ALL_EVENTS)
