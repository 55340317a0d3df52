"""The gates that deserve a look, and what a person made of them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..cohort import ACCEPTED, REJECTED, SURE, Cohort, cached, find_column, find_sample
from ..cytometry.markers import marker_key
from ..embedding import require_gates
from ..errors import CannotAnswer, InputError
from ..notes import listing
from ..store.cache import Entry
from ..transfer import GatedSample, reference_ensemble
from .automatic import with_automatic
from .check import FEWEST_SAMPLES, check_gates, with_voting
from .comparison import FEWEST_VOTERS, Comparison, regate
from .judging import Verdict, verdicts

_SCORING = "Scoring the gates"


def check_table(
    cohort: Cohort, *, within: str | None = None, trust: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """One row a gate, the most suspect first.

    After the score, flag, marker and reason come ``note`` on an unusual size, ``events``,
    ``second_marker``, ``typical_sample`` (the most alike of those that it was compared with), the
    standing ``verdict``, ``change`` (the share of a flagged gate's events that are in dispute), and
    the ``confidence`` of an automatic gate. The score is missing where nothing can judge the gate.

    Parameters
    ----------
    within
        A column of the sample sheet. Samples are compared with those of the same value.
    trust
        Samples whose gates are right, in place of the setting ``trusted_samples``.
    """
    table, notes = findings(cohort, within=within, trust=trust), []
    trusted = trusted_samples(cohort, trust)
    if trusted:
        notes.append(f"Gates are judged by those of {listing(trusted)}, which you trust.")
    if trust is None and (
        lost := set(cohort.settings.trusted_samples) - _still_trusted(cohort.joint).keys()
    ):
        notes.append(f"{listing(sorted(lost))}: Trusted, but not among the samples with gates.")
    if borrowed := table["borrowed"].sum():
        notes.append(
            f"{borrowed} of {len(table)} gates were compared with samples of any {within}, because "
            f"fewer than {FEWEST_SAMPLES} of their own have enough events in them."
        )
    if unjudged := (table["score"].isna() & ~table["sample"].isin(trusted)).sum():
        notes.append(
            f"{unjudged} of {len(table)} gates have no score: they are drawn on time, automatic "
            "without a confidence, or too few other samples have enough events in them."
        )
    waiting = table["confidence"][table["verdict"] == ""].dropna()
    if len(waiting):
        notes.append(
            f"{len(waiting)} of {len(table)} gates are automatic, and nobody has checked them. "
            f"Those under {SURE:.0%} sure are flagged: {(waiting < SURE).sum() or 'none'}."
        )
    last = ["change", "confidence"]
    table = table.drop(columns=["peers", "borrowed", *last]).join(table[last])
    table.attrs["notes"] = notes
    return table


def trusted_samples(cohort: Cohort, trust: str | Sequence[str] | None = None) -> list[str]:
    """The gated samples that are trusted: those given, or else those of the settings."""
    cohort = cohort.joint
    if trust is None:
        names = set(_still_trusted(cohort).values())
    else:
        names = set(
            cohort.gating.find_samples([trust] if isinstance(trust, str) else trust, "`trust`")
        )
    if ungated := sorted(names - set(cohort.references)):
        raise InputError("`trust`", f"{ungated[0]} has no gates", "Name a sample that has some.")
    return [sample for sample in cohort.references if sample in names]


def findings(
    cohort: Cohort,
    *,
    within: str | None = None,
    trust: str | Sequence[str] | None = None,
    latest: bool = False,
) -> pd.DataFrame:
    """`check_table` with each gate's ``peers``, and whether some are ``borrowed`` from a group.

    With ``latest``, the last scores stand in while those that follow a rejection are computed,
    so that a person can go on reviewing.
    """
    require_gates(cohort)
    trusted, found = trusted_samples(cohort, trust), list(cohort.gating.found_gates)
    automatic = any(map(cohort.gating.automatic, cohort.gated))

    def scores(judged: Cohort, *, of_found: bool) -> pd.DataFrame:
        asked = judged, None if within is None else _groups(judged, within), trusted
        waits = latest and not cohort.results.compute and not _score.entry(*asked).exists()
        earlier = _last(*asked).load() if waits else None
        try:
            table = _score(*asked) if earlier is None else earlier
        except CannotAnswer:
            if not automatic:
                raise
            return pd.DataFrame()
        # A reference study's gates are scored only to judge these by.
        own = table["sample"].isin(cohort.samples)
        return table[own & (table["population"].isin(found) == of_found)]

    parts = [scores(cohort.joint, of_found=False)] if cohort.references else []
    parts += [scores(_judging_found(cohort), of_found=True)] if found else []
    table = pd.concat([part for part in parts if len(part)] or [pd.DataFrame()])
    table = with_automatic(cohort, table) if automatic else table.assign(confidence=np.nan)
    table = table.sort_values(["flagged", "score"], ascending=False, ignore_index=True)
    given = verdicts(cohort)
    gates = zip(table["sample"], table["population"], strict=True)
    return table.assign(verdict=[given.get(gate, Verdict()).standing for gate in gates])


@cached
def _judging_found(cohort: Cohort) -> Cohort:
    """One tree assigns every sample, so the others show where it misses one that has drifted."""
    return cohort.joint.with_data(replace(cohort.joint.data, found_teach=True))


def is_scored(cohort: Cohort) -> bool:
    """Whether the gates, as they stand, have been scored; verdicts may have been given since."""
    judged = _judging_found(cohort) if cohort.gating.found_gates else cohort.joint
    return _last(judged, None, trusted_samples(cohort, None)).exists()


def flagged_gates(cohort: Cohort) -> dict[tuple[str, str], str]:
    """For marks on plots: why each (sample, gate) is flagged and not accepted, or was rejected."""
    try:
        table = findings(cohort, latest=True)
    except CannotAnswer:
        return {}
    marked = (table["flagged"] & (table["verdict"] != ACCEPTED)) | (table["verdict"] == REJECTED)
    return {
        (row.sample, row.population): row.reason or "rejected on the Review page"
        for row in table[marked].itertuples()
    }


def verdicts_table(cohort: Cohort) -> pd.DataFrame:
    """One row for each gate with a verdict or a note; ``stale`` if the gate changed since."""
    rows = [
        {"sample": sample, "population": gate, **asdict(verdict)}
        for (sample, gate), verdict in sorted(verdicts(cohort).items())
    ]
    columns = ["sample", "population", "verdict", "stale", "note", "time"]
    return pd.DataFrame(rows, columns=columns).astype({"stale": bool})


def peer_columns(cohort: Cohort) -> list[str]:
    """The sheet's columns that part the gated samples into groups, some large enough to judge."""
    gated = cohort.joint.sheet.loc[list(cohort.joint.references)]
    sizes = {str(name): values[values != ""].value_counts() for name, values in gated.items()}
    return [name for name, size in sizes.items() if len(size) > 1 and size.max() >= FEWEST_SAMPLES]


def disputed_examples(
    cohort: Cohort, sample: str, gate: str, peers: Sequence[str]
) -> tuple[Floats, Floats]:
    """Some events that these peers would take out of a gate, and some that they would add."""
    cohort = _judging_found(cohort) if gate in cohort.gating.found_gates else cohort.joint
    ensemble, column = reference_ensemble(cohort), cohort.gates.index(gate)
    # The last scores stand for a moment after a verdict, and so do their peers.
    if not {sample, *peers} <= set(cohort.references):
        return np.empty((0, len(cohort.markers))), np.empty((0, len(cohort.markers)))
    voting = np.array([one.valid[: len(one.drawn)] for one in ensemble.references])
    voting[:, column] = True
    places = [cohort.references.index(peer) for peer in peers]
    own, quorum = cohort.references.index(sample), min(len(places), FEWEST_VOTERS)
    found = regate(with_voting(ensemble, voting), own, places, quorum)[0]
    events = found.sample.events
    return events[found.extra(column)], events[found.lost(column)]


@cached
def samples_key(cohort: Cohort) -> object:
    """Changes with any sample's events or gates, but not with the verdicts."""
    keys = [(sample, cohort.joint.pipeline.sample_key(sample)) for sample in cohort.joint.samples]
    return keys, cohort.gates, cohort.index.columns, cohort.settings.seed


def _still_trusted(cohort: Cohort) -> dict[str, str]:
    """The gated sample that each name of the setting means, if there is one."""
    gated = [cohort.data.samples[name] for name in cohort.references]
    found = {typed: find_sample(typed, gated) for typed in cohort.settings.trusted_samples}
    return {typed: name for typed, name in found.items() if name}


def _groups(cohort: Cohort, typed: str) -> list[str]:
    """Each gated sample's group. One without a value is alone, and so is judged among all."""
    column = find_column(cohort, typed, "`within`")
    values = pd.Series(column.values, cohort.samples)[list(cohort.references)]
    values = values.mask(values == "", values.index + "\n")
    if values.value_counts().max() < FEWEST_SAMPLES:
        raise CannotAnswer(
            f"Too few samples to judge within {column.name}: no value of it is shared by "
            f"{FEWEST_SAMPLES} gated samples. Choose another column, or compare all samples."
        )
    return values.tolist()


def _on_time(cohort: Cohort, sample: str, gate: str) -> bool:
    return "time" in cohort.gating.axis_names(sample, cohort.gating.own_path(sample, gate))


def _unstained(cohort: Cohort) -> Bools:
    """Samples × gates: a sample lacks a marker for each way in which the others draw the gate."""
    stains = {name: set(map(marker_key, cohort.data.columns(name))) for name in cohort.references}
    ways: dict[str, set[frozenset[str]]] = {gate: set() for gate in cohort.gates}
    for name, own in stains.items():
        for gate in cohort.index.columns[name]:
            ways[gate].add(cohort.gating.axis_names(name, cohort.gating.own_path(name, gate)) & own)
    return np.array([[all(way - own for way in ways[g]) for g in ways] for own in stains.values()])


@cached(key=lambda _, key, make: key, stage=_SCORING, quiet=True, shared=True)
def _comparison(cohort: Cohort, key: Hashable, make: Callable[[], Comparison]) -> Comparison:
    return make()


def _last(cohort: Cohort, groups: list[str] | None, trusted: list[str]) -> Entry:
    """The place of the last scores of these gates, whatever the verdicts were."""
    return _score.latest(
        cohort.results, (samples_key(cohort), groups, trusted, cohort.data.found_teach)
    )


@cached(
    key=lambda cohort, *asked: (
        samples_key(cohort),
        asked,
        cohort.gating.excluded,
        cohort.data.found_teach,
    ),
    stage=_SCORING,
)
def _score(cohort: Cohort, groups: list[str] | None, trusted: list[str]) -> pd.DataFrame:
    samples, gates, markers = cohort.references, cohort.gates, cohort.markers
    ensemble = reference_ensemble(cohort)

    def whole(place: int) -> GatedSample:
        some, preview = ensemble.references[place].sample(), cohort.pipeline.preview(samples[place])
        return replace(some, events=preview.events, weights=preview.weights, strata=preview.strata)

    found = check_gates(
        ensemble,
        markers,
        whole,
        groups=groups,
        trusted=[samples.index(sample) for sample in trusted],
        timed=np.array([[_on_time(cohort, name, gate) for gate in gates] for name in samples]),
        unstained=_unstained(cohort),
        keep=partial(_comparison, cohort),
        progress=lambda done: cohort.results.report(_SCORING, fraction=done, checkpoint=True),
    )
    rows = [
        {
            "sample": samples[finding.sample],
            "population": gates[finding.gate],
            "score": round(finding.score, 3),
            "flagged": finding.flagged,
            "marker": markers[finding.markers[0]],
            "reason": finding.reason,
            "note": finding.note,
            "events": int(ensemble.references[finding.sample].counts[finding.gate]),
            "second_marker": markers[finding.markers[-1]],
            "typical_sample": finding.peers[0] if finding.peers else "",
            "change": round(finding.change, 3),
            "borrowed": finding.borrowed,
            "peers": list(finding.peers),
        }
        for finding in found
    ]
    table = pd.DataFrame(rows)
    _last(cohort, groups, trusted).save(table)
    return table
