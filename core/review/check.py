"""Score every gate of a cohort, flag the suspect ones, and say why."""

from collections.abc import Callable, Hashable, MutableMapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import CannotAnswer
from .disagreement import Disagreement, disputed_events, tally
from .hierarchy import Hierarchy
from .portraits import FEWEST_EVENTS, Portrait, unlikeness
from .reasons import Account, Dispute
from .regating import FEWEST_VOTERS, choose_peers, regate
from .samples import GatedSample
from .scores import THRESHOLD, Scores, score_gates
from .sizes import parent_counts, size_notes

FEWEST_SAMPLES = FEWEST_VOTERS + 1


@dataclass(frozen=True)
class Finding:
    """What the review says of one gate of one sample; all are given by position.

    Attributes
    ----------
    score
        Roughly a robust z; NaN where the gate could not be judged, and ``reason`` says why.
    markers
        The markers that tell most, best first.
    note
        A remark on the gate's size, which has no bearing on the flag.
    peers
        The samples that it was compared with, the most alike first.
    """

    sample: int
    gate: int
    score: float
    flagged: bool
    reason: str
    markers: tuple[int, ...]
    note: str
    peers: tuple[int, ...]


@dataclass(frozen=True)
class Opinion:
    """The outcome of gating one sample again: for each gate, its voters and both accounts."""

    disagreement: Disagreement
    voters: tuple[tuple[int, ...], ...]
    excess: tuple[Account, ...]
    loss: tuple[Account, ...]
    defining: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class GatedCohort:
    """The gated samples: a portrait of each, and a way to get its thinned events when needed.

    ``opinions`` remembers work between checks that differ in a few references. Its keys start
    with the positions of the sample and its peers.
    """

    portraits: Sequence[Portrait]
    events: Callable[[int], GatedSample]
    hierarchy: Hierarchy
    markers: Sequence[str]
    opinions: MutableMapping[tuple[tuple[int, ...], bytes], Opinion]

    def dispute(self, sample: int, peers: Sequence[int], usable: Bools) -> Dispute:
        """Gate a sample again by the ``usable`` gates (peers x gates) of these peers."""
        events, own = self.events(sample), self.portraits[sample]
        regating = regate(events, own, [self.portraits[p] for p in peers], usable, self.hierarchy)
        disputed = disputed_events(events, own.quantiles, regating, self.hierarchy)
        return Dispute(events, own, regating, disputed, self.hierarchy, self.markers)

    def opinion(self, sample: int, others: Ints, usable: Bools) -> Opinion:
        """What the most alike of ``others`` make of a sample."""
        peers = choose_peers(others, usable)
        key = ((sample, *peers.tolist()), usable[peers].tobytes())
        if key not in self.opinions:
            dispute = self.dispute(sample, peers.tolist(), usable[peers])
            gates = range(usable.shape[1])
            self.opinions[key] = Opinion(
                disagreement=tally(dispute.sample, dispute.own.quantiles, dispute.disputed),
                voters=tuple(
                    tuple(peers[np.argsort(-say, kind="stable")[: np.count_nonzero(say)]].tolist())
                    for say in dispute.regating.weights.T
                ),
                excess=tuple(map(dispute.excess, gates)),
                loss=tuple(map(dispute.loss, gates)),
                defining=tuple(map(dispute.defining_markers, gates)),
            )
        return self.opinions[key]


def check_gates(
    cohort: GatedCohort,
    *,
    rejected: Bools | None = None,
    groups: Sequence[Hashable] | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> list[Finding]:
    """A finding for each gate that a sample has, or lacks while most others have it.

    Parameters
    ----------
    rejected
        Samples x gates that must not serve as references; nor do the gates within them.
    groups
        A value for each sample, to compare it only with those that share the value.
    progress
        Called with the share of the work that is done.
    """
    portraits, hierarchy = cohort.portraits, cohort.hierarchy
    if len(portraits) < FEWEST_SAMPLES:
        raise CannotAnswer(
            f"Too few samples to judge: gates are compared between samples, which takes at least "
            f"{FEWEST_SAMPLES} with gates, and there are {len(portraits)}. Add gated samples."
        )
    values = np.array([0] * len(portraits) if groups is None else groups, dtype=object)
    together = values[:, None] == values
    drawn = np.array([one.drawn for one in portraits])
    large = np.array([one.counts >= FEWEST_EVENTS for one in portraits])
    references = drawn if rejected is None else drawn & ~hierarchy.with_descendants(rejected)
    distances = unlikeness(np.array([one.quantiles for one in portraits]), large)
    order = np.argsort(distances, axis=1, kind="stable")
    others = [row[together[s, row] & (row != s)] for s, row in enumerate(order)]

    def hear(usable: Bools, done: float, part: float) -> tuple[list[Opinion], Scores]:
        opinions = []
        for sample in range(len(portraits)):
            opinions.append(cohort.opinion(sample, others[sample], usable))
            progress(done + part * (sample + 1) / len(portraits))
        judged = drawn & np.array([[bool(v) for v in opinion.voters] for opinion in opinions])
        return opinions, score_gates([one.disagreement for one in opinions], judged)

    # A bad gate makes its peers look bad, so the suspects of a first round do not vote again.
    usable = references & large
    trusted = usable & ~hierarchy.with_descendants(hear(usable, 0, 0.7)[1].overall > THRESHOLD)
    enough = together.astype(int) @ trusted >= FEWEST_SAMPLES
    opinions, scores = hear(np.where(enough, trusted, usable), 0.7, 0.3)

    findings = []
    for value in dict.fromkeys(values.tolist()):
        members = np.flatnonzero(values == value)
        group = [portraits[sample] for sample in members]
        notes = size_notes(group, references[members], hierarchy)
        missing = _missing(group, hierarchy)
        for row, sample in enumerate(members.tolist()):
            found = {
                gate: _finding(sample, gate, opinions[sample], scores, notes.get((row, gate), ""))
                if drawn[sample, gate]
                else _absence(sample, gate, opinions[sample], missing[row, gate])
                for gate in np.flatnonzero(drawn[sample] | ~np.isnan(missing[row])).tolist()
            }
            findings += _blame_parents(found, hierarchy)
    return sorted(findings, key=lambda finding: (finding.sample, finding.gate))


def _finding(sample: int, gate: int, opinion: Opinion, scores: Scores, note: str) -> Finding:
    peers, markers = opinion.voters[gate], opinion.defining[gate]
    if not peers:
        reason = (
            f"too few samples to judge: fewer than {FEWEST_VOTERS} others have "
            f"{FEWEST_EVENTS} events or more in this gate"
        )
        return Finding(sample, gate, np.nan, False, reason, markers[:2], note, peers)
    sides = [
        (scores.excess[sample, gate], opinion.excess[gate]),
        (scores.loss[sample, gate], opinion.loss[gate]),
    ]
    if opinion.excess[gate].share < 0.75:
        sides.sort(key=lambda side: -side[0])
    else:  # it lies on other cells altogether, and that it lacks its own goes without saying
        sides = [(max(sides[0][0], sides[1][0]), sides[0][1])]
    score, flagged = float(sides[0][0]), bool(sides[0][0] > THRESHOLD)
    told = [account for evidence, account in sides if evidence > THRESHOLD]
    if told:
        markers = tuple(dict.fromkeys([one.markers[0] for one in told] + [*told[0].markers]))
    reason = "; ".join(account.words for account in told)
    return Finding(sample, gate, score, flagged, reason, markers[:2], note, peers)


def _missing(group: Sequence[Portrait], hierarchy: Hierarchy) -> Floats:
    """The events to expect, at the least, in gates that most others have; NaN for other gates."""
    drawn = np.array([one.drawn for one in group])
    parents = parent_counts(group, hierarchy)
    shares = np.array([one.counts for one in group]) / np.maximum(parents, 1)
    expected = np.full(drawn.shape, np.nan)
    for gate, have in enumerate(drawn.T):
        if have.sum() >= max(FEWEST_VOTERS, 0.66 * len(group)):
            expected[:, gate] = np.quantile(shares[have, gate], 0.1) * parents[:, gate]
    return expected


def _absence(sample: int, gate: int, opinion: Opinion, expected: float) -> Finding:
    seen = opinion.disagreement.lost[gate]
    flagged = bool(max(seen, expected) >= FEWEST_EVENTS)
    words = "missing here, present in the rest"
    return Finding(
        sample=sample,
        gate=gate,
        score=THRESHOLD * (3 if seen >= FEWEST_EVENTS else 1.5 if flagged else 0),
        flagged=flagged,
        reason=words if flagged else "",
        markers=opinion.defining[gate][:2],
        note="" if flagged else f"{words}, but few events would be expected in it",
        peers=opinion.voters[gate],
    )


def _blame_parents(found: dict[int, Finding], hierarchy: Hierarchy) -> list[Finding]:
    """Point from each gate to a flagged ancestor, unless its own fault is the greater."""
    result = []
    for gate, finding in found.items():
        above = [a for a in found.values() if a.flagged and hierarchy.within[gate, a.gate]]
        culprit = max(above, key=lambda ancestor: ancestor.score, default=None)
        if culprit is not None and not finding.score > culprit.score:
            reason = f"lies within {hierarchy.names[culprit.gate]}, which is flagged"
            score = float(np.minimum(finding.score, THRESHOLD))
            finding = replace(finding, score=score, flagged=False, reason=reason, note="")
        result.append(finding)
    return result
