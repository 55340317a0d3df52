"""The repair of a label, which has no shape: the transfer says which events belong to it."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..cohort import Cohort, cached
from ..errors import CannotAnswer
from ..sampling.priority import subsample
from ..store.cache import Result
from ..transfer import sample_transfer, transfer_key

_STAGE = "Looking for a repair"
_PROBE = 8000  # events on which labels are compared to find a swap
_SURE = 0.8
"""An event changes its label only if the references give it this chance of being wrong."""
_LEAST_CHANGE = 0.1  # of a label's events: the references themselves are off by about as much


def expected_labels(
    cohort: Cohort, sample: str, references: Sequence[str]
) -> tuple[Ints, Floats, dict[str, Floats], tuple[str, ...]]:
    """Some rows of the preview and their weights, each gate's chance there, and the voters.

    The chances have one entry for every event of the preview, which is 0 for the other rows.
    """

    found = _expected(cohort, sample, references)
    chances = np.zeros((len(cohort.gates), len(cohort.gating.raw_preview(sample)["rows"])), "f4")
    chances[:, found["rows"]] = found["chances"].T
    by_gate = dict(zip(cohort.gates, chances, strict=True))
    return found["rows"], found["weights"], by_gate, tuple(found["voters"])


def relabelled(
    cohort: Cohort, sample: str, gate: str, references: Sequence[str]
) -> dict[str, Bools]:
    """The new events of each label that changes when one is repaired; none if little would."""
    names = cohort.populations
    if gate not in names:
        raise CannotAnswer("It holds other labels: mend those.")
    found = _relabelled(cohort, sample, references, names.index(gate))
    if len(found["rows"]) <= _LEAST_CHANGE * cohort.gating.counts(sample).get(gate, 0):
        return {}
    return _changed_labels(cohort, sample, found["rows"], found["labels"])


def _changed_labels(cohort: Cohort, sample: str, rows: Ints, labels: Ints) -> dict[str, Bools]:
    """Each label with these rows given to other populations; a parent follows its children."""
    index, summary = cohort.index, cohort.gating.summaries[sample]
    strata, changed = cohort.gating.first_pass(sample).load_strata(), {}
    for gate in cohort.gates:
        within = [name == gate or index.is_within(name, gate) for name in cohort.populations]
        column = index.columns[sample].get(gate)
        held = (
            np.zeros(len(summary.members), bool) if column is None else summary.members[:, column]
        )
        members = np.append(held, False)[strata]
        after = np.isin(labels, np.flatnonzero(within))
        if sum(within) > 1 or gate not in cohort.populations:
            after |= members[rows] & (labels >= len(within))
        if any(within) and (members[rows] != after).any():
            members[rows] = after
            changed[gate] = members
    return changed


def _key(cohort: Cohort, sample: str, references: Sequence[str], *rest: object) -> object:
    own = cohort.pipeline.sample_key(sample), cohort.gates, cohort.populations
    return own, transfer_key(cohort, sample, references, validate=False), rest


@cached(key=_key, stage=_STAGE)
def _expected(cohort: Cohort, sample: str, references: Sequence[str]) -> Result:
    transfer = sample_transfer(cohort, sample, references, validate=False)
    preview = cohort.pipeline.preview(sample)
    rarity = np.sqrt(np.bincount(preview.strata, preview.weights))[preview.strata]
    rows, weights = subsample(
        preview.weights, _PROBE, importance=preview.weights / rarity, seed=cohort.settings.seed
    )
    chances = transfer.probabilities(preview.events[rows]).gates
    voters = [one.name for one in transfer.references]
    return {"rows": rows, "weights": weights, "chances": chances, "voters": voters}


@cached(key=_key, stage=_STAGE)
def _relabelled(cohort: Cohort, sample: str, references: Sequence[str], place: int) -> Result:
    transfer = sample_transfer(cohort, sample, references, validate=False)
    if not transfer.known[len(cohort.gates) + place]:
        raise CannotAnswer("No other sample has this label.")
    table, rows, labels = cohort.gating.stratum_labels(sample), [], []
    for start, events, strata in cohort.pipeline.chunks(sample):
        cohort.results.report(_STAGE, sample, start / cohort.data.samples[sample].source.n_events)
        found, own = transfer.probabilities(events), table[strata] == place
        chance = found.labels[:, place]
        wrong = np.where(own, chance < 1 - _SURE, (chance > _SURE) & found.familiar)
        changed = np.flatnonzero(wrong & (strata >= 0))
        rows.append(start + changed)
        labels.append(found.labels[changed].argmax(axis=1))
    return {"rows": np.concatenate(rows), "labels": np.concatenate(labels)}
