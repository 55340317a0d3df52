"""The transfer in a cohort: its references, and what they say about each sample.

A reference's model is kept under its own events and gates alone, and a sample's result under the
few references that it uses. So one more sample, or one more verdict, leaves most results standing.
"""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Bools, Floats
from ..cohort import Cohort, cached, found_patients, known_columns, sheet_columns
from ..column_roles import is_batch
from ..embedding import choose_backend
from ..store.cache import digest
from .alignment import Tally, Target
from .ensemble import ReferenceEnsemble
from .estimate import Estimate, estimate_proportions
from .landmarks import landmark_deciles, landmarks_key, sample_landmarks
from .model import Transfer
from .parameters import Parameters
from .pooled import Pool
from .reference import (
    UNGATED,
    Reference,
    ReferenceModel,
    fit_reference,
    label_table,
    marker_quantiles,
)
from .samples import GatedSample, GateHierarchy, thin
from .validation import is_beyond

_LEARNING = "Learning how each sample was gated"


@dataclass(frozen=True)
class SampleLabels:
    """What the references say about a sample's landmarks.

    Attributes
    ----------
    labels, familiar
        As in `Probabilities`.
    least_shares
        Each label's smallest share among the voters that have it.
    estimate, nearest
        The weighted sums of ``labels``, and the name of the nearest reference.
    """

    labels: Floats
    familiar: Bools
    least_shares: Floats
    estimate: Estimate
    nearest: str


def sample_transfer(
    cohort: Cohort,
    sample: str,
    references: Collection[str] | None = None,
    *,
    hold_out: str | None = None,
    validate: bool = True,
) -> Transfer:
    """The transfer for one sample, which labels any of its scaled events.

    It never sees the sample's own gates, unless the sample is among ``references``. Fitting takes
    some tenths of a second, so keep what is derived from it under `transfer_key`.

    Parameters
    ----------
    references
        The samples to learn from; by default all of the joint cohort's references but this one.
    hold_out
        A column of the sheet to treat as a patient or batch, besides those named like one.
    validate
        Let held-out references choose the blend. The first time, that takes some seconds.
    """
    cohort = cohort.joint
    ensemble, landmarks = reference_ensemble(cohort, hold_out), sample_landmarks(cohort, sample)
    key = digest(cohort.pipeline.events_key(sample), ensemble.parameters)
    return ensemble.fit(
        Target(key, landmarks.points, landmarks.weights, ensemble.parameters),
        hidden=_hidden(cohort, sample, references),
        groups=groups_of(cohort, sample, hold_out),
        validate=validate,
    )


def transfer_key(
    cohort: Cohort,
    sample: str,
    references: Collection[str] | None = None,
    *,
    hold_out: str | None = None,
    validate: bool = True,
) -> str:
    """Changes exactly when `sample_transfer` does, and fits nothing."""
    cohort = cohort.joint
    ensemble, hidden = reference_ensemble(cohort, hold_out), _hidden(cohort, sample, references)
    quantiles = landmark_deciles(cohort, sample)
    near = [ensemble.references[place] for place in ensemble.candidates(quantiles, hidden)]
    held_out = [ensemble.references[place] for place in ensemble.held_out(hidden) if validate]
    return digest(
        landmarks_key(cohort, sample),
        [one.key for one in near],
        [(one.key, one.groups) for one in held_out],
        groups_of(cohort, sample, hold_out) if validate else None,
    )


@cached(
    key=lambda *asked: transfer_key(*asked[:3], hold_out=asked[3]), stage="Labelling the events"
)
def sample_labels(
    cohort: Cohort,
    sample: str,
    references: Collection[str] | None = None,
    hold_out: str | None = None,
) -> SampleLabels:
    """The one result that a sample's proportions and its tree's make-up are both sums of."""
    transfer = sample_transfer(cohort, sample, references, hold_out=hold_out)
    landmarks = sample_landmarks(cohort, sample)
    total = cohort.gating.summaries[sample].n_events
    found = transfer.probabilities(landmarks.points, choose_backend(cohort.data.device))
    estimate = estimate_proportions(transfer, found, landmarks.weights, total=total)
    nearest = transfer.references[0].name
    return SampleLabels(found.labels, found.familiar, transfer.least_shares, estimate, nearest)


@cached(key=transfer_key, stage="Comparing with the references")
def departure(cohort: Cohort, sample: str) -> tuple[str, Floats]:
    """The nearest reference, if the sample is unlike them all; and each marker's shift from it.

    It agrees with the ``unlike`` of `sample_labels`, and learns no pool.
    """
    cohort = cohort.joint
    transfer = sample_transfer(cohort, sample, validate=False)
    spacing = reference_ensemble(cohort).spacing(_hidden(cohort, sample, None))
    unlike = is_beyond(transfer.vote.distance, spacing)
    return transfer.references[0].name if unlike else "", transfer.alignments[0].shift


@cached
def reference_ensemble(cohort: Cohort, hold_out: str | None = None) -> ReferenceEnsemble:
    """The cohort's references, in order, with all its gates and populations as columns."""
    plain = _ensemble(cohort)
    references = [
        replace(one, groups=groups_of(cohort, one.name, hold_out)) for one in plain.references
    ]
    return replace(plain, references=references)


@cached
def _ensemble(cohort: Cohort) -> ReferenceEnsemble:
    index, results = cohort.index, cohort.results
    places = {gate: place for place, gate in enumerate(cohort.gates)}
    parents = np.array([places.get(index.parents[gate] or "", -1) for gate in places], int)
    made = results.for_each(cohort.references, partial(_reference, cohort), stage=_LEARNING)
    return ReferenceEnsemble(
        references=list(made.values()),
        hierarchy=GateHierarchy(tuple(index.short[gate] for gate in places), parents),
        parameters=Parameters(seed=cohort.settings.seed),
        remember=partial(_remembered, cohort),
        store=partial(_tally, cohort),
        pools=partial(_pool, cohort),
        progress=lambda done: results.report("Measuring the error", fraction=done),
    )


@cached(key=lambda _, key, make: key)
def _remembered(cohort: Cohort, key: Hashable, make: Callable[[], Any]) -> Any:
    return make()


@cached(key=lambda _, key, make: key, stage=_LEARNING, quiet=True, shared=True)
def _tally(cohort: Cohort, key: Hashable, make: Callable[[], Tally]) -> Tally:
    return make()


@cached(key=lambda _, key, make: key, stage=_LEARNING, quiet=True, shared=True)
def _pool(cohort: Cohort, key: Hashable, make: Callable[[], Pool]) -> Pool:
    return make()


def taught(cohort: Cohort, sample: str) -> Bools:
    """For each label, whether the sample shows what its cells look like."""
    return _known(cohort, sample) & (cohort.gating.label_counts(sample) > 0)


@cached
def known_populations(cohort: Cohort, sample: str) -> list[int]:
    """The places of the populations that are `taught`."""
    return np.flatnonzero(taught(cohort, sample)[:UNGATED]).tolist()


def hold_out_columns(cohort: Cohort) -> list[str]:
    """The sheet's columns that name patients or batches."""
    patients = found_patients(cohort)
    return [one.name for one in sheet_columns(cohort) if is_batch(one.name) or one == patients]


def groups_of(cohort: Cohort, sample: str, hold_out: str | None = None) -> dict[str, str]:
    """The sample's patient, batch and the like, and its value in the column ``hold_out``."""
    columns = [*hold_out_columns(cohort), *([hold_out] if hold_out else [])]
    known, row = known_columns(cohort), cohort.samples.index(sample)
    return {column: known[column].values[row] for column in columns}


def _hidden(cohort: Cohort, sample: str, references: Collection[str] | None) -> set[int]:
    used = set(cohort.references) - {sample} if references is None else set(references)
    return {place for place, name in enumerate(cohort.references) if name not in used}


def _known(cohort: Cohort, sample: str) -> Bools:
    unknown = cohort.gating.unknown_populations(sample)
    return np.array([*(name not in unknown for name in cohort.populations), True, True])


def _reference(cohort: Cohort, sample: str) -> Reference:
    gating, own = cohort.gating, _reference_key(cohort, sample)
    summary = gating.summaries[sample]
    columns = np.array([cohort.index.columns[sample].get(gate, -1) for gate in cohort.gates], int)
    members, drawn = summary.members[:, columns] & (columns >= 0), columns >= 0
    sound = [(sample, gate) not in gating.excluded for gate in cohort.gates]
    valid = np.concatenate([drawn & sound, _known(cohort, sample)])
    table = label_table(members, gating.stratum_labels(sample), valid)

    return Reference(
        name=sample,
        key=digest(sample, own, table, valid, cohort.index.parents),
        table=table,
        sizes=summary.stratum_counts.astype(float),
        drawn=drawn,
        valid=valid,
        quantiles=_deciles(cohort, sample),
        sample=lambda: replace(_thinned(cohort, sample), members=members, drawn=drawn),
        model=partial(_model, cohort, sample),
        lot=cohort.data.samples[sample].lot,
    )


@cached
def _reference_key(cohort: Cohort, sample: str) -> object:
    return cohort.pipeline.sample_key(sample), cohort.settings.seed


@cached(key=_reference_key, stage=_LEARNING, quiet=True)
def _thinned(cohort: Cohort, sample: str) -> GatedSample:
    preview, summary = cohort.pipeline.preview(sample), cohort.gating.summaries[sample]
    every = np.ones(len(summary.paths), bool)
    whole = GatedSample(preview.events, preview.weights, preview.strata, summary.members, every)
    return thin(whole, Parameters(seed=cohort.settings.seed))


@cached(key=_reference_key, stage=_LEARNING)
def _deciles(cohort: Cohort, sample: str) -> Floats:
    thinned = _thinned(cohort, sample)
    return marker_quantiles(thinned.events, thinned.weights)


@cached(key=_reference_key, stage=_LEARNING, quiet=True)
def _model(cohort: Cohort, sample: str) -> ReferenceModel:
    return fit_reference(_thinned(cohort, sample), Parameters(seed=cohort.settings.seed))
