"""A cohort's events after gating: corrected, transformed and scaled alike in all samples."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from ..arrays import Bools, Floats, Ints
from ..store.cache import digest
from ..store.settings import Scaling
from .gating.gating import Gating
from .passes.space import Reader, Space, fit_scalings, save_scalings, saved_scalings
from .results import Results, cached


@dataclass(frozen=True)
class Preview:
    """A sample's scaled events: all of them, or 100,000 at random and more of the rare gates'.

    ``weights`` say how many events each stands for, and ``uniform`` marks those drawn without
    regard to gates. ``members`` is ``gates`` × events; ``rows`` are places in the file.
    """

    events: Floats
    rows: Ints
    weights: Floats
    uniform: Bools
    strata: Ints
    gates: tuple[str, ...]
    members: Bools
    complete: bool


@dataclass(frozen=True, eq=False)
class Pipeline:
    """The one way from a file to scaled events. A part of a cohort is scaled as the ``whole``."""

    gating: Gating
    whole: "Pipeline | None" = None

    @property
    def results(self) -> Results:
        return self.gating.results

    @cached_property
    def space(self) -> Space:
        """The markers' transforms and scaling: those in the settings, or else fitted."""
        if self.whole:
            return self.whole.space
        scalings = self._saved | self._fitted
        return Space(tuple(scalings[marker] for marker in self.gating.data.markers))

    def keep_scaling(self) -> None:
        """Write a fitted scaling to the settings, so that one more sample does not change it.

        An option that takes a part of the samples is for one run, and so is that part's scaling.
        """
        data = self.gating.data
        if any(map(data.settings.is_option, ("group", "exclude_samples"))):
            return
        if self.whole:
            self.whole.keep_scaling()
        elif not (data.is_joint or data.snapshot.store.cached_in) and self._fitted:
            samples = list(data.samples.values())
            save_scalings(list(self._fitted.values()), samples, data.panel, data.snapshot.store)

    def reader(self, sample: str) -> Reader:
        data = self.gating.data
        columns = tuple(data.panel.columns[sample][marker] for marker in data.markers)
        return Reader(self.gating.first_pass(sample), columns)

    def chunks(self, sample: str) -> Iterator[tuple[int, Floats, Ints]]:
        """All of a sample's scaled events, as `Reader.chunks` gives them."""
        return self.reader(sample).chunks(self.space)

    @cached(key=lambda self, sample: (self.sample_key(sample), *self.gating.counts(sample)))
    def preview(self, sample: str) -> Preview:
        gating = self.gating
        gates = tuple(gating.counts(sample))
        columns = [gating.index.columns[sample][gate] for gate in gates]
        raw, summary = gating.raw_preview(sample), gating.summaries[sample]
        events = self.space.scale(self.reader(sample).linear(raw["events"]))
        members = summary.members.T[columns][:, raw["strata"]]
        arrays = {name: raw[name] for name in ("rows", "weights", "uniform", "strata")}
        complete = len(events) == summary.n_events
        return Preview(events, gates=gates, members=members, complete=complete, **arrays)

    def labels(self, sample: str) -> Ints:
        """The label of each event of the preview, as `Populations` numbers them."""
        return self.gating.stratum_labels(sample)[self.gating.raw_preview(sample)["strata"]]

    @cached
    def events_key(self, sample: str) -> str:
        """Changes with the sample's scaled events, but not with its gates."""
        reader = self.reader(sample)
        return digest(reader.sample.events_key, reader.columns, self._space_key)

    @cached
    def sample_key(self, sample: str) -> str:
        """Changes with the sample's scaled events or its gates."""
        return digest(self.events_key(sample), self.gating.first_pass(sample).key)

    @cached_property
    def key(self) -> str:
        """Changes with any sample, gate, population, verdict, marker or feature; not with σ."""
        gating, populations = self.gating, self.gating.populations
        samples = [(name, self.sample_key(name)) for name in gating.samples]
        gates = gating.index.columns, populations.names, populations.parent, gating.excluded
        settings = gating.data.settings
        if gating.joint is not gating:
            return digest(gating.samples, Pipeline(gating.joint, self).key)
        return digest(samples, self.space, settings.features, settings.seed, gates)

    @cached_property
    def _space_key(self) -> str:
        return digest(self.space)

    @cached_property
    def _saved(self) -> dict[str, Scaling]:
        data = self.gating.data
        samples = list(data.samples.values())
        return saved_scalings(data.transforms, samples, data.panel, data.settings.scaling)

    @cached_property
    def _fitted(self) -> dict[str, Scaling]:
        """Removed stretches take part, so that it is the same before and after cleaning."""
        gating, data = self.gating, self.gating.data
        missing = {m: text for m, text in data.transforms.items() if m not in self._saved}
        if not missing:
            return {}
        if any(sample.mask for sample in data.samples.values()):
            uncleaned = {name: replace(data.samples[name], mask=()) for name in gating.samples}
            results = self.results.with_new_memo()
            gating = Gating(replace(data, samples=uncleaned), gating.decisions, results)
        return {scaling.marker: scaling for scaling in _scalings(gating, missing)}


def _scaling_key(gating: Gating, transforms: dict[str, str]) -> object:
    data = gating.data
    samples = (data.samples[name] for name in gating.samples)
    keys = [(s.events_key, s.chosen_matrix, data.panel.columns[s.name]) for s in samples]
    return transforms, keys


@cached(key=_scaling_key, stage="Scaling the markers", shared=True)
def _scalings(gating: Gating, transforms: dict[str, str]) -> list[Scaling]:
    samples = [gating.data.samples[name] for name in gating.samples]
    return fit_scalings(transforms, samples, gating.data.panel, gating.raw_preview)
