"""Score every gate of a cohort, flag the suspect ones, and say why."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import CannotAnswer
from .hierarchy import Hierarchy
from .opinions import GatedCohort, Opinion
from .portraits import FEWEST_EVENTS, Portrait, unlikeness
from .regating import FEWEST_VOTERS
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
            f"{FEWEST_SAMPLES} with gates, and this study has {len(portraits)}. Add gated samples."
        )
    references = np.array([one.drawn for one in portraits])
    if rejected is not None:
        references &= ~hierarchy.with_descendants(rejected)
    heard = count(1)

    def advance() -> None:
        progress(next(heard) / (2 * len(portraits)))

    groups = [0] * len(portraits) if groups is None else groups
    findings = []
    for value in dict.fromkeys(groups):
        members = np.flatnonzero([group == value for group in groups])
        findings += _check_group(cohort, members, references, advance)
    return sorted(findings, key=lambda finding: (finding.sample, finding.gate))


def _check_group(
    cohort: GatedCohort, members: Ints, references: Bools, advance: Callable[[], None]
) -> list[Finding]:
    portraits, hierarchy = [cohort.portraits[sample] for sample in members], cohort.hierarchy
    drawn = np.array([one.drawn for one in portraits])
    large = np.array([one.counts >= FEWEST_EVENTS for one in portraits])
    distances = unlikeness(np.array([one.quantiles for one in portraits]), large)
    by_likeness = members[np.argsort(distances, axis=1, kind="stable")]

    def hear(voting: Bools) -> tuple[list[Opinion], Scores]:
        usable, opinions = np.zeros_like(references), []
        usable[members] = voting
        for sample, others in zip(members.tolist(), by_likeness, strict=True):
            opinions.append(cohort.opinion(sample, others[others != sample], usable))
            advance()
        judged = drawn & np.array([[bool(v) for v in opinion.voters] for opinion in opinions])
        disagreements = [opinion.disagreement for opinion in opinions]
        return opinions, score_gates(disagreements, judged, references[members])

    # A bad gate makes its peers look bad, so the suspects of a first round do not vote again.
    able = references[members] & large
    trusted = able & ~hierarchy.with_descendants(hear(able)[1].overall > THRESHOLD)
    opinions, scores = hear(np.where(trusted.sum(axis=0) >= FEWEST_SAMPLES, trusted, able))

    notes = size_notes(portraits, references[members], hierarchy)
    missing = _missing(portraits, hierarchy)
    findings = []
    for row, (sample, opinion) in enumerate(zip(members.tolist(), opinions, strict=True)):
        found = {}
        for gate in range(drawn.shape[1]):
            if drawn[row, gate]:
                evidence = scores.excess[row, gate], scores.loss[row, gate]
                note = notes.get((row, gate), "")
                found[gate] = _finding(sample, gate, opinion, evidence, note)
            elif not np.isnan(missing[row, gate]):
                found[gate] = _absence(sample, gate, opinion, missing[row, gate])
        findings += _blame_parents(found, hierarchy)
    return findings


def _finding(
    sample: int, gate: int, opinion: Opinion, evidence: tuple[float, float], note: str
) -> Finding:
    peers, markers = opinion.voters[gate], opinion.defining[gate]
    if not peers:
        reason = (
            f"too few samples to judge: fewer than {FEWEST_VOTERS} others have "
            f"{FEWEST_EVENTS} events or more in this gate"
        )
        return Finding(sample, gate, np.nan, False, reason, markers[:2], note, peers)
    sides = [
        (evidence[0], opinion.excess[gate]),
        (evidence[1], opinion.loss[gate]),
    ]
    if opinion.excess[gate].share < 0.75:
        sides.sort(key=lambda side: -side[0])
    else:  # it lies on other cells altogether, and that it lacks its own goes without saying
        sides = [(max(evidence), opinion.excess[gate])]
    score, flagged = float(sides[0][0]), bool(sides[0][0] > THRESHOLD)
    told = [account for strength, account in sides if strength > THRESHOLD]
    named = [marker for account in told for marker in account.markers]
    markers = tuple(dict.fromkeys([*named, *markers]))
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
