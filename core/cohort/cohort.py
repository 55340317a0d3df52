"""The samples that are analysed together: their data, the decisions on them, and the results."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from ..store.cache import digest
from ..store.settings import Settings
from .data import Dataset
from .gating.gating import Gating
from .gating.index import GateIndex
from .loading.decisions import Decisions
from .loading.folder import Snapshot
from .loading.reference import joint_sheet
from .pipeline import Pipeline
from .results import Results, cached

ALL_EVENTS = "all events"


@dataclass(frozen=True, eq=False)
class Cohort:
    """What every question is asked of. It stands for one moment, and never changes.

    Attributes
    ----------
    data
        What the files hold, with the edits to the gates and the removed stretches.
    decisions
        What a person has decided, and the means to decide more.
    results
        What has been computed from those, kept under all that it depends on.
    gating, pipeline
        The two results that all others are built on: the events in each gate, and the scaled
        events. They are computed when first asked for.
    """

    settings: Settings
    data: Dataset
    decisions: Decisions
    results: Results
    gating: Gating
    pipeline: Pipeline

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings | None = None) -> "Cohort":
        """The cohort of a study folder, with its own settings or with others."""
        settings = settings or snapshot.settings
        data = Dataset.of(snapshot, settings)
        if not (other := snapshot.reference):
            return _assemble(settings, data, snapshot.decisions, snapshot.results, None)
        borrowed = frozenset(data.reference_samples)
        results = replace(snapshot.results, shared=other.results.cache, borrowed=borrowed)
        joint = Gating(data, snapshot.decisions, results).joint  # It has a memo of its own.
        scaled = replace(settings, scaling=other.settings.scaling)
        theirs = replace(joint.data.only(borrowed), settings=scaled)
        whole = Pipeline(replace(joint, data=theirs))
        return _assemble(settings, data, snapshot.decisions, results, whole)

    @cached_property
    def joint(self) -> "Cohort":
        """The cohort with the reference study's samples, as if all lay in one folder.

        It is what a sample is learnt from or shown among. Without a reference study, or if it has
        them already, it is this one.
        """
        if (gating := self.gating.joint) is self.gating:
            return self
        parts = gating.data, gating.decisions, gating.results
        return Cohort(self.settings, *parts, gating, Pipeline(gating, self.pipeline))

    @property
    def borrowed(self) -> tuple[str, ...]:
        """Those of the `joint` cohort's samples that are the reference study's."""
        return tuple(name for name in self.joint.samples if name in self.results.borrowed)

    @cached
    def of_reference(self) -> "Cohort":
        """The reference study's samples alone, which set the bandwidth; else this cohort."""
        return self.joint.only(self.borrowed) if self.borrowed else self

    def hiding(self, names: Collection[str]) -> "Cohort":
        """The cohort as it would be if these samples had never been gated."""
        return self.with_data(self.data.hiding(names)) if names else self

    def only(self, names: Collection[str]) -> "Cohort":
        """The cohort of these samples alone."""
        return self.with_data(self.data.only(names))

    @cached
    def of_all_panels(self) -> "Cohort":
        """The cohort with the samples of the other panels, for counts and medians."""
        return self.with_data(self.data.of_all_panels()) if self.data.other_panels else self

    def with_data(self, data: Dataset) -> "Cohort":
        """The cohort of other samples or gates, scaled as this one is."""
        return _assemble(self.settings, data, self.decisions, self.results, self.pipeline)

    def at_sigma(self, sigma: float) -> "Cohort":
        """The cohort with this bandwidth in place of the settings'."""
        return replace(self, settings=replace(self.settings, sigma=sigma))

    def without_markers(self, markers: Sequence[str]) -> "Cohort":
        """The cohort with more markers left out."""
        excluded = (*self.settings.exclude_markers, *markers)
        return Cohort.of(self.data.snapshot, replace(self.settings, exclude_markers=excluded))

    @property
    def samples(self) -> tuple[str, ...]:
        """The samples that could be read."""
        return self.gating.samples

    @property
    def gated(self) -> tuple[str, ...]:
        """Those with gates of any origin."""
        return self.gating.gated

    @property
    def references(self) -> tuple[str, ...]:
        """Those with gates that a person drew or confirmed, which others are learnt from."""
        return self.gating.references

    @property
    @cached
    def sheet(self) -> pd.DataFrame:
        """The sample sheet as text, indexed by sample; ``""`` where it says nothing."""
        snapshot = self.data.snapshot
        sheet, other = snapshot.sheet, self.data.is_joint and snapshot.reference
        sheet = joint_sheet(sheet, other.sheet, snapshot.borrowed) if other else sheet
        return sheet.loc[list(self.samples)]

    @property
    @cached
    def key(self) -> str:
        """Changes with all that `Pipeline.key` does, and with the sheet."""
        return digest(self.pipeline.key, self.joint.sheet)

    @property
    def markers(self) -> tuple[str, ...]:
        """The markers that are embedded."""
        return self.data.markers

    @property
    def index(self) -> GateIndex:
        return self.gating.index

    @property
    def gates(self) -> tuple[str, ...]:
        """With those that only the reference study has."""
        return self.index.names

    @property
    @cached
    def own_gates(self) -> tuple[str, ...]:
        """The gates that some sample has."""
        held = {gate for sample in self.gated for gate in self.index.columns[sample]}
        return tuple(filter(held.__contains__, self.gates))

    @property
    def populations(self) -> tuple[str, ...]:
        """The gates that do not overlap, of which proportions are given."""
        return self.gating.populations.names


def no_gates(cohort: Cohort) -> str:
    """What to do in a study whose samples have no gates."""
    if cohort.joint.gated:
        return (
            "No sample of this study has gates yet. Take the reference study's: have them proposed "
            "on the Gates page or with gatescope apply, and accept them."
        )
    return (
        "No sample has gates. Put a FlowJo, Gating-ML or FACSDiva file, or a <sample>.labels.csv "
        "for each gated sample, in the study's folder; or draw gates on the Gates page."
    )


def _assemble(
    settings: Settings,
    data: Dataset,
    decisions: Decisions,
    results: Results,
    whole: Pipeline | None,
) -> Cohort:
    results = results.with_new_memo()
    gating = Gating(data, decisions, results)
    return Cohort(settings, data, decisions, results, gating, Pipeline(gating, whole))
