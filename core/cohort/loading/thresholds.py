"""The thresholds that follow a control: the rules in force, and each sample's tube for them.

A rule holds for the whole study, and so for the samples that come later.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from ...cytometry.names import path_key
from ...errors import CannotAnswer
from ...store.decisions import GATE, THRESHOLD
from .edits import followed
from .folder import Snapshot
from .sample import Sample, Threshold
from .tubes import Tubes


@dataclass(frozen=True)
class Rule:
    """One side of a gate lies at a percentile of a control. A decision holds it as it is.

    Attributes
    ----------
    names
        Each path that the gate has had in a sample.
    control, by
        A kind of tube, a tube's name or a ``COLUMN=VALUE``; and what ties it to its samples.
    above
        How many of the gates above this one the control need not pass.
    """

    names: tuple[str, ...]
    marker: str
    side: Literal["low", "high"]
    percentile: float
    control: str
    by: str
    above: int = 0

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(path_key([name]) for name in self.names)


def rules_in_force(snapshot: Snapshot) -> list[tuple[Rule, int]]:
    """Each rule with its step. It follows its gate to a new name or parent.

    The reference study's come first, with negative steps.
    """
    theirs = rules_in_force(snapshot.reference) if snapshot.reference else []
    rules = [(rule, -step) for rule, step in theirs]
    for one in snapshot.decisions.in_force(THRESHOLD, GATE):
        if one.kind == GATE:
            moved = ([*r.names, *(followed(name, [one]) for name in r.names)] for r, _ in rules)
            pairs = zip(rules, moved, strict=True)
            rules = [(replace(r, names=tuple(dict.fromkeys(n))), step) for (r, step), n in pairs]
        elif one.value is None:
            rules = [pair for pair in rules if path_key([one.population]) not in pair[0].keys]
        else:
            new = msgspec.convert(one.value, Rule)
            rules = [(r, s) for r, s in rules if r.marker != new.marker or not r.keys & new.keys]
            rules.append((new, one.step))
    return rules


def with_thresholds(snapshot: Snapshot, samples: Mapping[str, Sample]) -> Iterable[Sample]:
    """The samples with the rules on the markers that they have, each with its control."""
    if snapshot.is_frozen or not (rules := rules_in_force(snapshot)):
        return
    tubes = Tubes(snapshot)
    for panel in snapshot.selection.panels:
        for sample in (samples[name] for name in panel.samples if name in samples):
            columns = panel.columns[sample.name]
            markers = ((panel.find(rule.marker, list(columns)), rule, at) for rule, at in rules)
            own = [
                (rule, step, marker, columns[marker]) for marker, rule, step in markers if marker
            ]
            yield replace(sample, thresholds=tuple(_thresholds(snapshot, tubes, sample, own)))


def _thresholds(
    snapshot: Snapshot, tubes: Tubes, sample: Sample, rules: Sequence[tuple[Rule, int, str, int]]
) -> Iterator[Threshold]:
    """A reference study's rule holds only with a tube of this study, and moves no imported gate."""
    for rule, step, marker, column in rules:
        if step < 0 and sample.gates and not sample.has_labels:
            continue
        since = sum(
            edit.decision is not None and edit.decision.step <= step for edit in sample.edits
        )
        place = tuple(sorted(rule.keys)), marker, column, rule.side, rule.percentile, rule.above
        by = rule.by
        if step < 0 and by and not any(tubes.values(by).values()):  # A week needs no sheet.
            by = tubes.usual_column(tubes.of(rule.control, marker))
        try:
            names = tubes.match(sample.name, rule.control, marker, by)
            own = [snapshot.inventory.samples[name] for name in names]
            for tube in own:
                require_alike(sample, tube, sample.source.channels[column].name)
            states = tuple((tube.file, tube.state) for tube in own)
            yield Threshold(*place, since, (*names,), states, tuple(tube.source for tube in own))
        except CannotAnswer as reason:
            yield from [Threshold(*place, since, reason=str(reason))] * (step > 0)


def require_alike(sample: Sample, tube: Sample, channel: str = "") -> None:
    """Refuse a tube whose values are not on the sample's scale, in general or on a channel."""
    if sample.compensated_already != tube.compensated_already:
        raise CannotAnswer(f"only one of the sample and its control, {tube.name}, was compensated")
    if len({_voltage(sample, channel), _voltage(tube, channel)} - {None}) > 1:
        raise CannotAnswer(f"its control, {tube.name}, has another voltage on {channel}")


def _voltage(sample: Sample, channel: str) -> int | None:
    numbers = {one.name: number for number, one in enumerate(sample.source.channels, 1)}
    with suppress(KeyError, ValueError, OverflowError):
        return round(float(sample.source.keywords[f"$P{numbers[channel]}V"]))
    return None
