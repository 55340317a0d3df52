"""The populations that are compared, and their measures in each sample."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Bools, Floats
from ..cohort import Cohort, Reading, readings
from ..embedding import current_sigma, sigma_grid
from ..notes import listing
from ..store.cache import digest
from .design import Design
from .model import Model


@dataclass(frozen=True)
class ComparedPopulations:
    """Gates, or clusters in their place. Arrays are samples × populations × ..., as in `Measures`.

    Attributes
    ----------
    titles, wholes
        Each population's short name, and that of what it is a share of.
    gating_markers
        The markers that each was drawn on, or is named after.
    key
        Changes with any of the measures.
    distributions
        Loads the quantiles and the embeddings, which are too large to keep.
    readings
        For each marker, the detector and the normalisation of the medians that are compared.
    """

    names: tuple[str, ...]
    titles: Mapping[str, str]
    wholes: Mapping[str, str]
    gating_markers: Mapping[str, frozenset[str]]
    are_clusters: bool
    counts: Floats
    parents: Floats
    errors: Floats
    medians: Floats
    key: str
    distributions: Callable[[], tuple[Floats, Floats]]
    notes: tuple[str, ...] = ()
    readings: Mapping[str, Reading] = field(default_factory=dict)

    @property
    def percents(self) -> Floats:
        """Each population's percentage of its parent."""
        return 100 * self.counts / np.where(self.parents > 0, self.parents, np.nan)


def on_one_scale(cohort: Cohort, design: Design, own: ComparedPopulations) -> ComparedPopulations:
    """The populations with each marker known in only one of its `readings`: that which tells most.

    A cluster is drawn on all type markers, so it is not known in a sample that lacks any.
    """
    measured = np.isfinite(own.medians).any(axis=(1, 2)) & (design.units >= 0)

    def merit(samples: Bools) -> tuple[int, int]:
        model = Model.of(design, design.total(samples & measured) > 0)
        return model.df if model else 0, int((samples & measured).sum())

    medians, counts, chosen = own.medians.copy(), own.counts.copy(), {}
    apart: dict[tuple[str, ...], list[str]] = {}
    for place, marker in enumerate(cohort.markers):
        groups = {r: np.isin(cohort.samples, s) for r, s in readings(cohort, marker).items()}
        chosen[marker], kept = max(groups.items(), key=lambda group: merit(group[1]))
        medians[~kept, :, place] = np.nan
        if own.are_clusters and marker in own.gating_markers[own.names[-1]]:
            counts[~kept] = np.nan
        if others := tuple(np.array(cohort.samples)[measured & ~kept].tolist()):
            apart.setdefault(others, []).append(chosen[marker].name)
    unknown = {
        name for name, row in zip(cohort.samples, counts, strict=True) if np.isnan(row).all()
    }
    lost = "They take no part in its tests, nor in those of distributions"
    notes = [
        f"{listing(samples)}: Another detector, dye or scale than the others' {listing(markers)}. "
        f"{'They take no part' if samples[0] in unknown else lost}. Normalising all joins them."
        for samples, markers in apart.items()
    ]
    key, said = digest(own.key, list(apart.items())), (*own.notes, *notes)
    return replace(own, medians=medians, counts=counts, readings=chosen, key=key, notes=said)


def bandwidths(cohort: Cohort) -> tuple[float, float]:
    """The study's bandwidth, and about half of it: one population is narrower than two."""
    sigma = current_sigma(cohort)
    return sigma, min(sigma_grid(cohort), key=lambda other: abs(np.log(2 * other / sigma)))
