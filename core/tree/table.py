"""A sample's tree as a table."""

from contextlib import suppress

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..cytometry.names import UNGATED
from ..errors import InputError
from ..quantify import parse_method
from .data import sample_tree
from .decisions import accepted_nodes
from .estimates import METHODS, chosen_nodes, node_proportions, observed_proportions
from .labels import labelling, reference_samples

_FALLBACKS = {
    "own": "No other sample has gates, so labels and estimates come from this sample's own.",
    None: "No sample has gates, so the nodes have no estimates.",
}


def usable_reference(cohort: Cohort, sample: str, reference: str) -> str | None:
    """``reference``; but the sample's own gates if it alone has any, and ``None`` if none has."""
    if reference == "own" or reference_samples(cohort, sample, reference):
        return reference
    return "own" if reference_samples(cohort, sample, "own") else None


def tree_table(
    cohort: Cohort,
    sample: str,
    *,
    method: str = "auto",
    reference: str = "others",
    rule: str | None = None,
    rule_reference: str | None = None,
) -> pd.DataFrame:
    """One row for each node and population, from the root down; ``ungated`` is a row too.

    Parameters
    ----------
    method
        ``auto``, or the thesis's ``rffm-soft`` or ``rffm`` (hard).
    reference
        Whose gates are learnt from: ``others`` or ``own``. The column of that name says whose were.
    rule, rule_reference
        How ``label`` is chosen: ``auto``, ``nearest`` or ``hybrid``. By default it is ``nearest``
        with the thesis's methods. An accepted gate takes the place of its population's proposal.
        The rule learns from ``reference``, unless it is given one of its own.
    """
    method = _method(method)
    rule = rule or ("auto" if method == "auto" else "nearest")
    used, tree = usable_reference(cohort, sample, reference), sample_tree(cohort, sample)
    hierarchy, names = tree.hierarchy, (*cohort.populations, UNGATED)
    estimates = np.full((hierarchy.n_nodes, len(names)), np.nan)
    labelled: dict[str, tuple[int, ...]] = {}
    confidence = np.full(hierarchy.n_nodes, np.nan)
    accepted = accepted_nodes(cohort, sample)
    if used:
        estimates = node_proportions(cohort, sample, method, used)
        labelled = dict(
            zip(
                cohort.populations,
                chosen_nodes(cohort, sample, rule, rule_reference or used),
                strict=True,
            )
        )
    if used and rule == "auto":
        for gate, proposal in zip(
            labelled, labelling(cohort, sample, rule_reference or used).proposals, strict=True
        ):
            if gate not in accepted:
                confidence[list(proposal.nodes)] = proposal.confidence

    labels: list[list[str]] = [[] for _ in range(hierarchy.n_nodes)]
    for gate, nodes in (labelled | accepted).items():
        for own in nodes:
            labels[own].append(gate)
    order = np.arange(hierarchy.n_nodes)[::-1]
    node = order.repeat(len(names))
    parents = pd.array(hierarchy.parents[node], dtype="Int64")
    parents[node == hierarchy.root] = pd.NA
    table = pd.DataFrame(
        {
            "node": node,
            "parent": parents,
            "events": tree.sizes[node],
            "label": np.array(["; ".join(own) for own in labels], object)[node],
            "population": list(names) * len(order),
            "estimate": estimates[order].ravel(),
            "observed": observed_proportions(cohort, sample)[order].ravel(),
            "confidence": confidence[node],
            "accepted": np.isin(node, [n for nodes in accepted.values() for n in nodes]),
            "prominence": hierarchy.end_prominence[node],
            "reference": used or "",
        }
    )
    table.attrs["notes"] = [*tree.notes, *([] if used == reference else [_FALLBACKS[used]])]
    return table


def _method(typed: str) -> str:
    with suppress(InputError):
        if (name := parse_method(typed).name) in METHODS:
            return name
    raise InputError("`method`", f"a tree has no method '{typed}'", f"Use {', '.join(METHODS)}.")
