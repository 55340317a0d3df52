"""The one kind of proposal: a change that can be looked at before it is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..notes import Note
from ..store.decisions import Decision
from .cohort import Cohort
from .loading.edits import read_edits


@dataclass(frozen=True, eq=False)
class Proposal:
    """It changes nothing until it is accepted, and is then one step of the history.

    The change is either some ``decisions`` or some ``settings``. ``notes`` say what a person should
    know of it, such as the samples that cannot take it.
    """

    before: Cohort
    decisions: Sequence[Decision] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[Note] = ()

    @property
    def samples(self) -> list[str]:
        """The samples that its decisions are on."""
        return list(dict.fromkeys(one.sample for one in self.decisions if one.sample))

    @cached_property
    def after(self) -> Cohort:
        """The cohort as it would be, with these settings or these edits of gates."""
        cohort, samples = self.before, dict(self.before.data.samples)
        if (settings := replace(cohort.settings, **self.settings)) != cohort.settings:
            return Cohort.of(replace(cohort.data.snapshot, settings=settings))
        for name in self.samples:
            own = [decision for decision in self.decisions if decision.sample == name]
            edits = *samples[name].edits, *read_edits(own, cohort.decisions.file)[0]
            samples[name] = replace(samples[name], edits=edits)
        return cohort.with_data(replace(cohort.data, samples=samples)) if self.samples else cohort

    def accept(self) -> None:
        if self.settings:
            self.before.data.snapshot.save_settings(self.settings)
        elif self.decisions:
            self.before.decisions.record(self.decisions)
