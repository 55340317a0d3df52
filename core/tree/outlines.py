"""A shape for an accepted node or another list of events, so that other programs can gate it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..adapt import Cut, Labelled, learn_tree, tree_gates
from ..agreement import f1
from ..cohort import Cohort, Proposal, cached
from ..cytometry.shapes import AllOf, Axis, Listed, Polygon, Rectangle, Region, Shape
from ..editing import (
    GatePlot,
    SampleGates,
    as_in_workspace,
    in_each,
    marker_axis,
    set_shape,
    telling_markers,
)
from ..errors import CannotAnswer, InputError
from ..notes import Note
from ..sampling.priority import subsample
from ..store.decisions import Decision

_EVENTS = 20_000
_EDGE = 0.51  # from the middle of a plot: a polygon's corners stay where they can be dragged


@dataclass(frozen=True)
class Offer:
    """A shape on one or more plots, with its events and its F1 against the list, in the preview."""

    shape: Shape
    plots: tuple[str, ...]
    events: int
    f1: float


def shape_offers(cohort: Cohort, sample: str, gate: str) -> list[Offer]:
    """A gate on the best pair of markers; then with each further gate that raises its F1."""
    gates = SampleGates(cohort, sample)
    plot, offers, regions, titles = _plot(gates, gate), [], list[Region](), list[str]()
    true, weights = gates.members(gate), cohort.gating.raw_preview(sample)["weights"]
    for cut in _cuts(cohort, sample, gate):
        x, y = (plot.axes[at] for at in cut.markers)
        regions.append(as_in_workspace(cohort, sample, _region(plot, x, y, cut)))
        titles.append(" × ".join(telling_markers(cohort, gate)[at] for at in cut.markers))
        shape = AllOf(tuple(regions)) if len(regions) > 1 else regions[0]
        found = weights * gates.members_of(shape, plot.parent)
        score = float(f1(found @ true, found.sum(), weights @ true))
        offers.append(Offer(shape, tuple(titles), round(found.sum()), score))
    return offers


def give_shape(cohort: Cohort, gate: str, samples: Sequence[str], plots: int) -> Proposal:
    """Replace a list by the best of its `shape_offers` on at most so many plots."""
    if not isinstance(plots, int) or plots < 1:
        raise InputError("outline", f"{plots!r} is no number of plots", "Give 1, 2, 3 or 4.")
    notes = []

    def decide(sample: str) -> list[Decision]:
        offer = max(shape_offers(cohort, sample, gate)[:plots], key=lambda one: one.f1)
        text = f"The shape on {', '.join(offer.plots)} has an F1 of {offer.f1:.2f} with the list."
        notes.append(Note("info", text, (sample,)))
        edit = cohort.gating.shaping_edits(sample).get(gate)
        node = {"node": True} if edit and edit.is_node else {}
        told = {"origin": "automatic", "how": "outlined", "f1": offer.f1, **node}
        return [set_shape(cohort, sample, gate, offer.shape, **told)]

    change = in_each(cohort, samples, decide)
    return replace(change, notes=[*notes, *change.notes])


def _plot(gates: SampleGates, gate: str) -> GatePlot:
    """The parent's events on every marker, each on the axis that the Gates page gives it."""
    cohort, sample, name = gates.cohort, gates.sample, gates.name(gate)
    if not isinstance(gates.shapes.get(gate), Listed):
        raise CannotAnswer(f"{sample} has no list of events called {name}.")
    if len(markers := telling_markers(cohort, gate)) < 2:
        raise CannotAnswer("Gates are learnt on pairs of markers. Use at least two markers.")
    above, parent = cohort.gating.own_path(sample, gate)[:-1], gates.parent(gate)
    if above and not parent:
        raise CannotAnswer(
            f"A shape for {name} lies within {above[-1]}, which {sample} lacks. Draw or propose "
            "that on the Gates page first."
        )
    return GatePlot(gates, parent, tuple(marker_axis(cohort, sample, m) for m in markers))


def _key(cohort: Cohort, sample: str, gate: str) -> object:
    gates = SampleGates(cohort, sample)
    return _plot(gates, gate).key, cohort.gating.first_pass(sample).key, gate, cohort.settings.seed


@cached(key=_key, stage="Finding a shape")
def _cuts(cohort: Cohort, sample: str, gate: str) -> list[Cut]:
    plot = replace(_plot(SampleGates(cohort, sample), gate), marked=gate)
    inside = np.asarray(plot.marked_events, int)
    if not inside.any():
        raise CannotAnswer(f"{plot.gates.name(gate)} has no events in its parent to draw around.")
    importance = plot.weights / np.bincount(inside, plot.weights)[inside]
    shares, seed = plot.weights / plot.weights.sum(), cohort.settings.seed
    rows, weights = subsample(shares, _EVENTS, importance=importance, seed=seed)
    columns = [plot.shares(at, plot.values[at][rows]) for at in plot.sides]
    tree = learn_tree(Labelled(np.nan_to_num(np.column_stack(columns)), inside[rows] - 1, weights))
    return [learnt.cut for learnt in tree_gates(tree, len(columns))]


def _region(plot: GatePlot, x: Axis, y: Axis, cut: Cut) -> Region:
    low, high = np.array([plot.ranges[at] for at in cut.markers]).T
    if (bounds := cut.bounds()) is not None:
        return Rectangle((x, y), *map(tuple, (low + bounds * (high - low)).tolist()))
    # Events pile up at the ends of an axis that has limits, so none lies beyond them.
    ends = np.tile(np.where(np.isfinite([x.limits[0], y.limits[0]]), _EDGE, np.inf), 2)
    reaches = np.r_[np.minimum(cut.reaches[:4], ends), cut.reaches[4:]]
    corners = low + replace(cut, reaches=reaches).corners() * (high - low)
    return Polygon((x, y), tuple(map(tuple, corners.tolist())))
