"""Score every gate of a cohort, flag the suspect ones, and say why."""

from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import CannotAnswer
from ..threads import thread_stream
from ..transfer import GatedSample, GateHierarchy, Keeper, ReferenceEnsemble, in_memory
from .comparison import FEWEST_VOTERS, Comparison, averaged, compare, doubts
from .quantiles import FEWEST_EVENTS
from .reasons import MISPLACED, Reason
from .scores import THRESHOLD, Evidence, gate_score, weigh_evidence
from .sizes import size_notes

FEWEST_SAMPLES = FEWEST_VOTERS + 1
MOST_HAVE, SMALL_QUANTILE = 0.75, 0.1
"""A gate is missed if this share of the other samples have it, and it would hold events even if it
were as small as this quantile of theirs."""
MISSING_SEEN, MISSING_EXPECTED = 3 * THRESHOLD, 1.1 * THRESHOLD
"""The evidence against a missing gate whose events are seen, and one that should have some."""
_ON_TIME = "drawn on time, which other samples cannot judge: see Runs"
DISTANCE_POWER = 1
"""The nearest references have less of the say than in an estimate, so the vote averages more."""
CLOSE, MOST_DRAWS = 0.6, 6
"""The evidence varies by about half of this between draws. A sample is compared again while the
mean of its draws leaves a gate so close to the threshold that luck could decide its flag."""
SMALL_STUDY, PEERS_DRAWS = 20, 3
"""Among so few samples, the luck of one changes what is usual. So all are then drawn again."""


@dataclass(frozen=True)
class Finding:
    """What the review says of one gate of one sample; both are given by position.

    Attributes
    ----------
    evidence
        From `weigh_evidence`; NaN where the gate could not be judged, and ``reason`` says why.
    change
        The share of its events, held or lost, that a flagged gate's reason disputes.
    markers
        The markers that tell most, best first.
    note
        A remark on the gate's size, which has no bearing on the flag.
    peers
        The samples that it was compared with, the most alike first and the flagged last.
    borrowed
        Whether those are of other groups too, because its own has too few with the gate.
    """

    sample: int
    gate: int
    evidence: float
    change: float
    reason: str
    markers: tuple[int, ...]
    note: str
    peers: tuple[str, ...]
    borrowed: bool = False

    @property
    def flagged(self) -> bool:
        return self.evidence > THRESHOLD

    @property
    def score(self) -> float:
        return gate_score(self.evidence, self.change)


def check_gates(
    ensemble: ReferenceEnsemble,
    markers: Sequence[str],
    whole: Callable[[int], GatedSample],
    *,
    groups: Sequence[Hashable] | None = None,
    trusted: Collection[int] = (),
    timed: Bools | None = None,
    unstained: Bools | None = None,
    keep: Keeper | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> list[Finding]:
    """A finding for each gate that a sample has, or lacks while most others have it.

    Parameters
    ----------
    ensemble
        The gated samples. A gate that is not valid is judged, but serves as no reference.
    whole
        Gives the sample at a place with all the events that are at hand.
    groups
        A value for each sample, to compare it with those that share the value. Where too few of
        those have a gate, all samples judge it.
    trusted
        The places of samples whose gates are right. They alone judge the gates that they have.
    timed
        Samples × gates: those drawn on time. Each run has its own faults, so they are not judged.
    unstained
        Samples × gates: those that the sample lacks a marker for, and so cannot be missing.
    keep
        Keeps each sample's `Comparison`, under a key of the references that it used.
    progress
        Called with the share of the work that is done.
    """
    references, n_gates = ensemble.references, len(ensemble.hierarchy.names)
    if len(references) < FEWEST_SAMPLES - bool(trusted):
        raise CannotAnswer(
            f"Too few samples to judge: gates are compared between samples, which takes at least "
            f"{FEWEST_SAMPLES} with gates, and this study has {len(references)}. Add gated samples."
        )
    kinds = {value: kind for kind, value in enumerate(dict.fromkeys(groups or [0]))}
    none = np.zeros((len(references), n_gates), bool)
    review = _Review(
        ensemble=ensemble,
        markers=markers,
        whole=whole,
        keep=keep or in_memory(),
        groups=np.array([kinds[value] for value in groups or [0] * len(references)]),
        trusted=np.isin(np.arange(len(references)), list(trusted)),
        timed=none if timed is None else timed,
        unstained=none if unstained is None else unstained,
        drawn=np.array([one.drawn for one in references]),
        valid=np.array([one.valid[:n_gates] for one in references]),
        counts=np.array([one.counts[:n_gates] for one in references]),
    )
    return review.findings(progress)


def with_voting(ensemble: ReferenceEnsemble, voting: Bools) -> ReferenceEnsemble:
    """The ensemble in which only these gates (references × gates) vote, and no population does."""
    references = [
        replace(one, valid=np.pad(own, (0, len(one.valid) - len(own))))
        for one, own in zip(ensemble.references, voting, strict=True)
    ]
    parameters = replace(
        ensemble.parameters,
        distance_power=DISTANCE_POWER,
        voters=ensemble.parameters.candidates,
        # A population that is followed by itself takes a wrong border along with it.
        each_population=replace(ensemble.parameters.each_population, steps=0),
    )
    return replace(ensemble, references=references, parameters=parameters)


@dataclass(frozen=True)
class _Review:
    """``timed``, ``unstained``, ``drawn``, ``valid`` and ``counts`` are samples × gates."""

    ensemble: ReferenceEnsemble
    markers: Sequence[str]
    whole: Callable[[int], GatedSample]
    keep: Keeper
    groups: Ints
    trusted: Bools
    timed: Bools
    unstained: Bools
    drawn: Bools
    valid: Bools
    counts: Floats

    def findings(self, progress: Callable[[float], None]) -> list[Finding]:
        hierarchy, able = self.ensemble.hierarchy, self.valid & (self.counts >= FEWEST_EVENTS)
        comparisons, evidence = self._vote(able, progress)
        wholes = np.hstack([self.counts, [[one.sizes.sum()] for one in self.ensemble.references]])
        parents = np.take_along_axis(
            wholes, np.array([*map(hierarchy.parents_among, self.drawn)]), 1
        )
        findings = []
        for group in np.unique(self.groups):
            members = np.flatnonzero(self.groups == group)
            counts, drawn = self.counts[members], self.drawn[members]
            notes = size_notes(counts, parents[members], self.valid[members], hierarchy)
            missing = _missing(counts, parents[members], drawn)
            # A sample that goes straight to a gate's children does not miss the gate.
            missing[drawn @ hierarchy.within] = np.nan
            missing[hierarchy.with_descendants(self.unstained[members])] = np.nan
            names = {self.ensemble.references[member].name for member in members.tolist()}
            for row, sample in enumerate(members.tolist()):
                found, own = [], comparisons[sample]
                for gate in np.flatnonzero(drawn[row] | ~np.isnan(missing[row])).tolist():
                    if drawn[row, gate]:
                        sides = evidence.excess[sample, gate], evidence.loss[sample, gate]
                        one = _finding(sample, gate, own, sides, trusted=self.trusted[sample])
                        one = replace(one, note=notes.get((row, gate), ""))
                    else:
                        one = _absence(sample, gate, own, missing[row, gate])
                    if self.timed[sample, gate]:
                        one = replace(one, evidence=np.nan, change=0, reason=_ON_TIME)
                    found.append(replace(one, borrowed=not names.issuperset(one.peers)))
                findings += _blame_parents(found, hierarchy)
        findings = _sound_peers_first(findings, [one.name for one in self.ensemble.references])
        return sorted(findings, key=lambda finding: (finding.sample, finding.gate))

    def _voting(self, able: Bools, group: int) -> Bools:
        """Samples × gates: for each gate, the best set of voters that is large enough."""
        trusted, voting = able & self.trusted[:, None], able
        choices = [(able, FEWEST_SAMPLES), (trusted, 1)]
        choices += [(gates & (self.groups == group)[:, None], least) for gates, least in choices]
        for gates, least in choices:
            voting = np.where(gates.sum(axis=0) >= least, gates, voting)
        return voting

    def _vote(
        self, able: Bools, progress: Callable[[float], None]
    ) -> tuple[list[Comparison], Evidence]:
        by_trusted, others, asks = np.zeros_like(able), np.zeros(able.shape, int), {}
        for group in np.unique(self.groups).tolist():
            voting = self._voting(able, group)
            ensemble = with_voting(self.ensemble, voting)
            by_trusted[self.groups == group] = ~voting[~self.trusted].any(axis=0)
            for place in np.flatnonzero(self.groups == group).tolist():
                others[place] = voting.sum(axis=0) - voting[place]
                asks[place] = partial(self._compare, ensemble, voting, place)
        draws: list[list[Comparison]] = [[] for _ in able]
        waiting = list(range(len(able)))
        while waiting:
            stream = thread_stream(lambda place: asks[place](len(draws[place])), waiting)
            with closing(stream):
                for done, (place, found) in enumerate(zip(waiting, stream, strict=True), start=1):
                    # One trusted voter is enough, but not one of the others.
                    enough = np.where(by_trusted[place], 1, FEWEST_VOTERS)
                    voters = [
                        v if len(v) >= n else [] for v, n in zip(found.voters, enough, strict=True)
                    ]
                    draws[place].append(replace(found, voters=voters))
                    progress(1 - (len(waiting) - done) / len(able) * (len(draws[place]) == 1))
            comparisons, made = list(map(averaged, draws)), np.array(list(map(len, draws)))
            judged = self.drawn & np.array([[bool(v) for v in one.voters] for one in comparisons])
            evidence = weigh_evidence(comparisons, others * judged, self.valid, by_trusted)
            close = np.abs(evidence.overall - THRESHOLD).min(axis=1) < CLOSE / np.sqrt(made)
            peers = PEERS_DRAWS * (close.any() and len(able) <= SMALL_STUDY)
            waiting = np.flatnonzero(made < np.where(close, MOST_DRAWS, peers)).tolist()
        return comparisons, evidence

    def _compare(
        self, ensemble: ReferenceEnsemble, voting: Bools, place: int, draw: int
    ) -> Comparison:
        """The few most alike have a glance first. If they doubt no gate, that is all."""
        own = ensemble.references[place]
        quorum = 1 if voting[self.trusted].any() else FEWEST_VOTERS

        def kept(peers: list[int], draw: int | None) -> Comparison:
            used = ((ensemble.references[peer].key, voting[peer].tobytes()) for peer in peers)
            make = partial(compare, ensemble, place, peers, self.markers, quorum, self.whole, draw)
            return self.keep((own.key, draw, quorum, *used), make)

        peers = ensemble.candidates(own.quantiles, {place})
        glance = kept(ensemble.fewest(own.quantiles, peers), None)
        return kept(peers, draw) if doubts(glance, own.drawn, glance.voters).any() else glance


def _finding(
    sample: int, gate: int, comparison: Comparison, evidence: tuple[float, float], *, trusted: bool
) -> Finding:
    peers, markers = tuple(comparison.voters[gate]), tuple(comparison.defining[gate])
    if not peers:
        reason = (
            f"too few samples to judge: fewer than {FEWEST_VOTERS} others have "
            f"{FEWEST_EVENTS} events or more in this gate"
        )
        reason = "trusted, and no other trusted sample has this gate" if trusted else reason
        return Finding(sample, gate, np.nan, 0, reason, markers[:2], "", peers)
    excess, loss = Reason(*comparison.excess[gate]), Reason(*comparison.loss[gate])
    strength = float(np.hypot(*evidence))
    if strength <= THRESHOLD:
        told = []
    elif excess.share >= MISPLACED:  # That it lacks its own cells goes without saying.
        told = [excess]
    else:
        sides = sorted(zip(evidence, (excess, loss), strict=True), key=lambda side: -side[0])
        sides = [side for side in sides if side[1].words]
        told = [reason for own, reason in sides if own >= min(sides[0][0], THRESHOLD)]
    markers = tuple(dict.fromkeys([*(m for reason in told for m in reason.markers), *markers]))
    words = "; ".join(reason.words for reason in told)
    change = 1 - float(np.prod([1 - reason.share for reason in told]))
    return Finding(sample, gate, strength, change, words, markers[:2], "", peers)


def _missing(counts: Floats, parents: Floats, drawn: Bools) -> Floats:
    """The events to expect, at the least, in gates that most others have; NaN for other gates."""
    shares, expected = counts / np.maximum(parents, 1), np.full(drawn.shape, np.nan)
    for gate, have in enumerate(drawn.T):
        if have.sum() >= max(FEWEST_VOTERS, MOST_HAVE * (len(drawn) - 1)):
            expected[:, gate] = np.quantile(shares[have, gate], SMALL_QUANTILE) * parents[:, gate]
    return expected


def _absence(sample: int, gate: int, comparison: Comparison, expected: float) -> Finding:
    seen = comparison.lost[gate]
    flagged = bool(max(seen, expected) >= FEWEST_EVENTS)
    words = "missing here, present in the rest"
    return Finding(
        sample=sample,
        gate=gate,
        evidence=MISSING_SEEN if seen >= FEWEST_EVENTS else MISSING_EXPECTED * flagged,
        change=float(flagged),
        reason=words if flagged else "",
        markers=tuple(comparison.defining[gate][:2]),
        note="" if flagged else f"{words}, but few events would be expected in it",
        peers=tuple(comparison.voters[gate]),
    )


def _blame_parents(found: Sequence[Finding], hierarchy: GateHierarchy) -> list[Finding]:
    """Point from each gate to a flagged ancestor, unless its own fault is the greater."""
    result, flagged = [], [one for one in found if one.flagged]
    for finding in found:
        above = [one for one in flagged if hierarchy.within[finding.gate, one.gate]]
        culprit = max(above, key=lambda ancestor: ancestor.score, default=None)
        if culprit is not None and not finding.score > culprit.score:
            reason = f"lies within {hierarchy.names[culprit.gate]}, which is flagged"
            evidence = float(np.minimum(finding.evidence, THRESHOLD))
            finding = replace(finding, evidence=evidence, change=0, reason=reason, note="")
        result.append(finding)
    return result


def _sound_peers_first(findings: Sequence[Finding], names: Sequence[str]) -> list[Finding]:
    """A gate that is flagged itself is not shown as the typical one."""
    flagged = {(names[one.sample], one.gate) for one in findings if one.flagged}
    return [
        replace(one, peers=tuple(sorted(one.peers, key=lambda peer: (peer, one.gate) in flagged)))
        for one in findings
    ]
