"""Score every gate of a cohort, flag the suspect ones, and say why."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import CannotAnswer
from ..transfer.ensemble import Keeper, ReferenceEnsemble, in_memory
from ..transfer.hierarchy import GateHierarchy
from .comparison import FEWEST_VOTERS, Comparison, compare
from .quantiles import FEWEST_EVENTS
from .reasons import MISPLACED, Reason
from .scores import THRESHOLD, Scores, score_gates
from .sizes import size_notes

FEWEST_SAMPLES = FEWEST_VOTERS + 1
MOST_HAVE, SMALL_QUANTILE = 0.66, 0.1
"""A gate is missed if this share of the samples have it, and it would hold events even if it were
as small as this quantile of theirs."""
MISSING_SEEN, MISSING_EXPECTED = 3 * THRESHOLD, 1.5 * THRESHOLD
"""The score of a missing gate whose events are in the sample, and of one that should have some."""


@dataclass(frozen=True)
class Finding:
    """What the review says of one gate of one sample; both are given by position.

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
    peers: tuple[str, ...]


def check_gates(
    ensemble: ReferenceEnsemble,
    markers: Sequence[str],
    *,
    groups: Sequence[Hashable] | None = None,
    keep: Keeper | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> list[Finding]:
    """A finding for each gate that a sample has, or lacks while most others have it.

    Parameters
    ----------
    ensemble
        The gated samples. A gate that is not valid is judged, but serves as no reference.
    groups
        A value for each sample, to compare it only with those that share the value.
    keep
        Keeps each sample's `Comparison`, under a key of the references that it used.
    progress
        Called with the share of the work that is done.
    """
    references, n_gates = ensemble.references, len(ensemble.hierarchy.names)
    if len(references) < FEWEST_SAMPLES:
        raise CannotAnswer(
            f"Too few samples to judge: gates are compared between samples, which takes at least "
            f"{FEWEST_SAMPLES} with gates, and this study has {len(references)}. Add gated samples."
        )
    kinds = {value: kind for kind, value in enumerate(dict.fromkeys(groups or [0]))}
    review = _Review(
        ensemble=ensemble,
        markers=markers,
        keep=keep or in_memory(),
        groups=np.array([kinds[value] for value in groups or [0] * len(references)]),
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
    return replace(ensemble, references=references)


@dataclass(frozen=True)
class _Review:
    """``drawn``, ``valid`` and ``counts`` are samples × gates."""

    ensemble: ReferenceEnsemble
    markers: Sequence[str]
    keep: Keeper
    groups: Ints
    drawn: Bools
    valid: Bools
    counts: Floats

    def findings(self, progress: Callable[[float], None]) -> list[Finding]:
        hierarchy, able = self.ensemble.hierarchy, self.valid & (self.counts >= FEWEST_EVENTS)
        # A bad gate makes its peers look bad, so the suspects of a first round do not vote again.
        first = self._score(able, lambda done: progress(done * 0.8))[1]
        sound = able & ~hierarchy.with_descendants(first.overall > THRESHOLD)
        enough = self._same_group @ sound.astype(np.float32) >= FEWEST_SAMPLES
        voting = np.where(enough, sound, able)
        comparisons, scores = self._score(voting, lambda done: progress(0.8 + done * 0.2))

        totals = [[one.sizes.sum()] for one in self.ensemble.references]
        parents = np.hstack([self.counts, totals])[:, hierarchy.parents]
        findings = []
        for group in np.unique(self.groups):
            members = np.flatnonzero(self.groups == group)
            counts, drawn = self.counts[members], self.drawn[members]
            notes = size_notes(counts, parents[members], self.valid[members], hierarchy)
            missing = _missing(counts, parents[members], drawn)
            for row, sample in enumerate(members.tolist()):
                found, own = {}, comparisons[sample]
                for gate in range(drawn.shape[1]):
                    if drawn[row, gate]:
                        evidence = scores.excess[sample, gate], scores.loss[sample, gate]
                        note = notes.get((row, gate), "")
                        found[gate] = _finding(sample, gate, own, evidence, note)
                    elif not np.isnan(missing[row, gate]):
                        found[gate] = _absence(sample, gate, own, missing[row, gate])
                findings += _blame_parents(found, hierarchy)
        return sorted(findings, key=lambda finding: (finding.sample, finding.gate))

    @property
    def _same_group(self) -> Bools:
        return self.groups[:, None] == self.groups

    def _score(
        self, voting: Bools, progress: Callable[[float], None]
    ) -> tuple[list[Comparison], Scores]:
        ensemble, comparisons = with_voting(self.ensemble, voting), []
        for place, own in enumerate(ensemble.references):
            hidden = {place, *np.flatnonzero(self.groups != self.groups[place]).tolist()}
            peers = ensemble.candidates(own.quantiles, hidden)
            key = (own.key, *((ensemble.references[p].key, voting[p].tobytes()) for p in peers))
            comparisons.append(
                self.keep(key, partial(compare, ensemble, place, peers, self.markers))
            )
            progress((place + 1) / len(voting))
        judged = self.drawn & np.array([[bool(v) for v in one.voters] for one in comparisons])
        return comparisons, score_gates(comparisons, judged, self.valid)


def _finding(
    sample: int, gate: int, comparison: Comparison, evidence: tuple[float, float], note: str
) -> Finding:
    peers, markers = tuple(comparison.voters[gate]), tuple(comparison.defining[gate])
    if not peers:
        reason = (
            f"too few samples to judge: fewer than {FEWEST_VOTERS} others have "
            f"{FEWEST_EVENTS} events or more in this gate"
        )
        return Finding(sample, gate, np.nan, False, reason, markers[:2], note, peers)
    excess, loss = Reason(*comparison.excess[gate]), Reason(*comparison.loss[gate])
    if excess.share < MISPLACED:
        sides = sorted(zip(evidence, (excess, loss), strict=True), key=lambda side: -side[0])
    else:  # it lies on other cells altogether, and that it lacks its own goes without saying
        sides = [(max(evidence), excess)]
    score, flagged = float(sides[0][0]), bool(sides[0][0] > THRESHOLD)
    told = [reason for strength, reason in sides if strength > THRESHOLD]
    markers = tuple(dict.fromkeys([*(m for reason in told for m in reason.markers), *markers]))
    words = "; ".join(reason.words for reason in told)
    return Finding(sample, gate, score, flagged, words, markers[:2], note, peers)


def _missing(counts: Floats, parents: Floats, drawn: Bools) -> Floats:
    """The events to expect, at the least, in gates that most others have; NaN for other gates."""
    shares, expected = counts / np.maximum(parents, 1), np.full(drawn.shape, np.nan)
    for gate, have in enumerate(drawn.T):
        if have.sum() >= max(FEWEST_VOTERS, MOST_HAVE * len(drawn)):
            expected[:, gate] = np.quantile(shares[have, gate], SMALL_QUANTILE) * parents[:, gate]
    return expected


def _absence(sample: int, gate: int, comparison: Comparison, expected: float) -> Finding:
    seen = comparison.lost[gate]
    flagged = bool(max(seen, expected) >= FEWEST_EVENTS)
    words = "missing here, present in the rest"
    return Finding(
        sample=sample,
        gate=gate,
        score=MISSING_SEEN if seen >= FEWEST_EVENTS else MISSING_EXPECTED * flagged,
        flagged=flagged,
        reason=words if flagged else "",
        markers=tuple(comparison.defining[gate][:2]),
        note="" if flagged else f"{words}, but few events would be expected in it",
        peers=tuple(comparison.voters[gate]),
    )


def _blame_parents(found: dict[int, Finding], hierarchy: GateHierarchy) -> list[Finding]:
    """Point from each gate to a flagged ancestor, unless its own fault is the greater."""
    result, flagged = [], [one for one in found.values() if one.flagged]
    for gate, finding in found.items():
        above = [one for one in flagged if hierarchy.within[gate, one.gate]]
        culprit = max(above, key=lambda ancestor: ancestor.score, default=None)
        if culprit is not None and not finding.score > culprit.score:
            reason = f"lies within {hierarchy.names[culprit.gate]}, which is flagged"
            score = float(np.minimum(finding.score, THRESHOLD))
            finding = replace(finding, score=score, flagged=False, reason=reason, note="")
        result.append(finding)
    return result
