"""Automatic gates in the review. They copy the references, so their confidence judges them."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ..cohort import SURE, Cohort, cached
from ..cytometry.markers import marker_key
from .quantiles import FEWEST_EVENTS
from .scores import THRESHOLD, gate_score
from .strangers import strangers

_TOO_FEW = "too few samples to judge"
_NO_CONFIDENCE = "automatic, and not checked"


def with_automatic(cohort: Cohort, scored: pd.DataFrame) -> pd.DataFrame:
    """The scored gates and all the others, with a column ``confidence``.

    A gate that has both a score and a confidence keeps whichever speaks more against it.
    """
    others, key = _by_confidence(cohort), ["sample", "population"]
    table = pd.concat([scored, others.drop(columns="confidence")] if len(scored) else [others])
    table = table.sort_values("score", ascending=False, kind="stable").drop_duplicates(key)
    return table.merge(others[[*key, "confidence"]], "left") if len(scored) else table


@cached
def _by_confidence(cohort: Cohort) -> pd.DataFrame:
    rows = {(s, row["population"]): row for s in cohort.gated for row in _rows(cohort, s)}
    for sample, gate, share, side, marker in strangers(cohort):
        row = rows[sample, gate]
        row |= {
            "score": round(gate_score(2 * THRESHOLD, share), 3),
            "flagged": True,
            "marker": marker,
            "second_marker": row["second_marker" if row["marker"] == marker else "marker"],
            "reason": f"over {share:.0%} of it lies {side} the other samples' on {marker}",
            "change": share,
        }
    return pd.DataFrame(rows.values())


def _rows(cohort: Cohort, sample: str) -> Iterator[dict[str, Any]]:
    confidences, automatic = cohort.gating.confidences(sample), cohort.gating.automatic(sample)
    for gate, events in cohort.gating.counts(sample).items():
        confidence = confidences.get(gate, float("nan"))
        score = gate_score(THRESHOLD * (1 - confidence) / (1 - SURE), 1 - confidence)
        reason = _NO_CONFIDENCE if gate in automatic else _TOO_FEW
        if gate in confidences:
            reason = f"automatic, and {'only ' * (confidence < SURE)}{confidence:.0%} sure"
        typical = next((name for name in _examples(cohort.joint, gate) if name != sample), "")
        first, second = _axes(cohort, gate)
        yield {
            "sample": sample,
            "population": gate,
            "score": round(score, 3),
            "flagged": confidence < SURE,
            "marker": first,
            "reason": reason,
            "note": "",
            "events": events,
            "second_marker": second,
            "typical_sample": typical,
            "change": 0.0,
            "borrowed": False,
            "peers": [],
            "confidence": confidence,
        }


@cached
def _examples(cohort: Cohort, gate: str) -> list[str]:
    """The samples that have the gate from a person, and enough events in it."""
    sound = (name for name in cohort.references if (name, gate) not in cohort.gating.excluded)
    return [name for name in sound if cohort.gating.counts(name).get(gate, 0) >= FEWEST_EVENTS]


@cached
def _axes(cohort: Cohort, gate: str) -> tuple[str, str]:
    """The markers that a gate is drawn on, and others where those are fewer than two."""
    holders = [name for name in cohort.gated if gate in cohort.index.columns[name]]
    sample = next((name for name in holders if gate in cohort.gating.automatic(name)), holders[0])
    drawn = cohort.gating.axis_names(sample, cohort.gating.own_path(sample, gate))
    first = sorted(cohort.markers, key=lambda marker: marker_key(marker) not in drawn)[:2]
    return first[0], first[-1]
