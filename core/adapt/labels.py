"""References that have only labels: the gates that are learnt for them, and how well they do."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..agreement import f1
from ..arrays import Floats
from ..cohort import Cohort, DrawnGates, cached
from ..cytometry.gates import Gate, GateSet
from ..cytometry.names import unique_names
from ..cytometry.shapes import Axis, GatePath, Polygon, Rectangle, Region
from ..editing import bare_axis, positions, preview_members
from ..errors import CannotAnswer
from ..sampling.priority import subsample
from .learning import Cut, Labelled, LearntGate, learn_tree, refit_tree, tree_gates
from .references import Reference

_STAGE = "Learning gates from the labels"
_POOLED_EVENTS = 24_000
"""Events of all references together, from which the hierarchy is learnt."""
_OWN_EVENTS = 20_000


@cached
def learnt_references(cohort: Cohort, samples: tuple[str, ...]) -> list[Reference]:
    """The samples with gates in place of their labels: one hierarchy, fitted to each of them."""
    gated, scores = _learnt_cohort(cohort, samples), learning_table(cohort, samples)
    by_gate = scores.groupby("gate")[["found", "events", "shared"]].sum()
    fidelity = f1(by_gate["shared"], by_gate["found"], by_gate["events"]).to_dict()
    return [Reference(name, gated, name, fidelity=fidelity) for name in samples]


def learning_table(cohort: Cohort, samples: Sequence[str]) -> pd.DataFrame:
    """For each reference and label: its ``events``, those ``found`` by its gate, and their F1."""
    gated, rows = _learnt_cohort(cohort, tuple(samples)), []
    for sample in samples:
        ours, theirs = (one.gating.first_pass(sample).load_strata() for one in (gated, cohort))
        labels = np.append(cohort.gating.stratum_labels(sample), -1)[theirs]
        members = np.pad(gated.gating.summaries[sample].members, ((0, 1), (0, 0)))
        learnt = _learnt(cohort, tuple(samples))[sample]
        for path, gate in zip(_paths(cohort, learnt), learnt, strict=True):
            if gate.label >= 0:
                name = gated.index.find("/".join(path)) or ""
                found, true = members[ours, gated.index.columns[sample][name]], labels == gate.label
                counts = true.sum(), found.sum(), (found & true).sum()
                rows.append((sample, cohort.populations[gate.label], name, *map(int, counts)))
    table = pd.DataFrame(rows, columns=["sample", "label", "gate", "events", "found", "shared"])
    return table.assign(f1=f1(table["shared"], table["found"], table["events"]))


@cached
def _learnt_cohort(cohort: Cohort, samples: tuple[str, ...]) -> Cohort:
    own = {}
    for name, learnt in _learnt(cohort, samples).items():
        regions = (_region(cohort, name, gate.cut) for gate in learnt)
        gates = tuple(map(Gate, _paths(cohort, learnt), regions))
        sample = cohort.data.samples[name]
        source = DrawnGates("gates learnt from labels", GateSet(gates, sample.compensation))
        own[name] = replace(sample, gates=source, edits=())
    settings = replace(cohort.settings, populations=(), parent="")
    return cohort.with_data(replace(cohort.data, samples=own, settings=settings))


def _labels_key(cohort: Cohort, samples: tuple[str, ...]) -> object:
    own = [(s, cohort.pipeline.sample_key(s), cohort.gating.stratum_labels(s)) for s in samples]
    excluded = {key for key in cohort.gating.excluded if key[0] in samples}
    return own, cohort.populations, excluded, cohort.settings.seed


@cached(key=_labels_key, stage=_STAGE)
def _learnt(cohort: Cohort, samples: tuple[str, ...]) -> dict[str, list[LearntGate]]:
    if len(cohort.markers) < 2:
        raise CannotAnswer("Gates are learnt on pairs of markers. Use at least two markers.")
    shares = [_labelled(cohort, name, _POOLED_EVENTS // len(samples)) for name in samples]
    pooled = Labelled(*map(np.concatenate, zip(*(vars(s).values() for s in shares), strict=True)))
    if (pooled.labels < 0).all():
        raise CannotAnswer("The references have no labelled events to learn gates from.")
    tree, found = learn_tree(pooled), {}
    for done, name in enumerate(samples):
        cohort.results.report(_STAGE, name, done / len(samples))
        own = refit_tree(tree, _labelled(cohort, name, _OWN_EVENTS))
        found[name] = tree_gates(own, len(cohort.markers))
    return found


def _labelled(cohort: Cohort, sample: str, size: int) -> Labelled:
    """Events that are rich in the rare labels; those of a rejected label are left out."""
    names, labels = cohort.populations, cohort.pipeline.labels(sample)
    labels = np.where(labels < len(names), labels, -1)
    sound = preview_members(cohort, sample, None)
    for place, name in enumerate(names):
        sound &= (labels != place) | ((sample, name) not in cohort.gating.excluded)
    known = np.flatnonzero(sound)
    weights, groups = cohort.gating.raw_preview(sample)["weights"][known], labels[known] + 1
    importance = weights / np.sqrt(np.bincount(groups, weights))[groups]
    rows, weights = subsample(
        weights / weights.sum(), size, importance=importance, seed=cohort.settings.seed
    )
    columns = []
    for place, scaling in enumerate(cohort.pipeline.space.scalings):
        values = positions(cohort, sample, _axis(cohort, sample, place), known[rows])
        columns.append((values - scaling.low) / (scaling.high - scaling.low))
    return Labelled(np.nan_to_num(np.column_stack(columns)), labels[known[rows]], weights)


def _axis(cohort: Cohort, sample: str, place: int) -> Axis:
    """A marker on the scale of the analysis, but as gates see it: not normalised."""
    transform = cohort.pipeline.space.transforms[place]
    return replace(bare_axis(cohort, sample, cohort.markers[place]), transform=transform)


def _region(cohort: Cohort, sample: str, cut: Cut) -> Region:
    scalings = [cohort.pipeline.space.scalings[at] for at in cut.markers]
    x, y = (_axis(cohort, sample, at) for at in cut.markers)

    def placed(scaled: Floats) -> list[tuple[float, float]]:
        low, high = np.array([(one.low, one.high) for one in scalings]).T
        return list(map(tuple, (low + scaled * (high - low)).tolist()))

    bounds = cut.bounds()
    if bounds is None:
        return Polygon((x, y), tuple(placed(cut.corners())))
    return Rectangle((x, y), *placed(bounds))


def _paths(cohort: Cohort, learnt: Sequence[LearntGate]) -> list[GatePath]:
    """A label's gate has its name. The others are named by their markers, such as CD4+ CD8-."""
    signs = {(True, False): "+", (False, True): "-", (True, True): " mid"}
    names = []
    for gate in learnt:
        markers, closed = [cohort.markers[at] for at in gate.cut.markers], gate.cut.reaches < np.inf
        if gate.label >= 0:
            names.append(cohort.index.paths[cohort.populations[gate.label]][-1].split("/")[-1])
        elif gate.cut.bounds() is None:
            names.append(" by ".join(markers))
        else:
            sides = ((m, (bool(closed[at + 2]), bool(closed[at]))) for at, m in enumerate(markers))
            names.append(" ".join(m + signs[ends] for m, ends in sides if any(ends)) or "All")
    paths: list[GatePath] = []
    for at, gate in enumerate(learnt):
        siblings = [
            n for n, one in zip(names[: at + 1], learnt, strict=False) if one.parent == gate.parent
        ]
        paths.append(
            (*(paths[gate.parent] if gate.parent >= 0 else ()), unique_names(siblings)[-1])
        )
    return paths
