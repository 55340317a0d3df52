"""The matches between differing gating trees, held against the gates' embeddings."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from ..cohort import FEWEST_EVENTS, Cohort, cached
from ..embedding import current_sigma, gate_embeddings
from ..notes import Note

_CLEARLY_NEARER = 2.0  # times; donors and tissues alone move a gate by less, against its neighbours


@dataclass(frozen=True)
class PopulationMatch:
    """A gate that only some samples have at this path.

    Attributes
    ----------
    counted_as
        The cohort's gate that it is; ``matched`` if that has another path.
    looks_like
        Of the other samples' gates, the one with the nearest mean embedding; ``""`` if the gate has
        too few events to tell.
    doubtful
        It is matched, and yet lies clearly nearer to an unrelated gate.
    suggested
        A gate of another name that is probably the same population, or ``""``.
    """

    path: str
    samples: tuple[str, ...]
    counted_as: str
    matched: bool
    looks_like: str
    doubtful: bool
    suggested: str


def population_matches(cohort: Cohort) -> list[PopulationMatch]:
    """Every gate that is counted as another, and every other that some gated sample lacks."""
    return _listed(cohort, cohort.settings.sigma)


@cached
def _listed(cohort: Cohort, sigma: float | None) -> list[PopulationMatch]:
    return list(_matches(cohort))


def match_warnings(cohort: Cohort) -> list[Note]:
    """The matches that the embeddings speak against, and those that they suggest."""
    short, notes = cohort.index.short, []
    for match in population_matches(cohort):
        if match.doubtful:
            text = (
                f"{match.path} is counted as {short[match.counted_as]}, but its events look more "
                f"like {short[match.looks_like]}. Check the match under Populations in Set-up."
            )
            notes.append(Note("warning", text, match.samples))
        elif match.suggested:
            text = (
                f"{match.path} looks like the other samples' {short[match.suggested]}. If it is "
                "the same population, match it under Populations in Set-up."
            )
            notes.append(Note("warning", text, match.samples))
    return notes


def _matches(cohort: Cohort) -> Iterator[PopulationMatch]:
    gating, index = cohort.gating, cohort.index
    holders: defaultdict[str, set[str]] = defaultdict(set)
    variants: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for sample in cohort.references:
        matched = gating.matched_paths(sample)
        for gate in index.columns[sample]:
            holders[gate].add(sample)
            variants[gate, "/".join(matched.get(gate, ()))].append(sample)
    everyone = frozenset(cohort.references)

    @cache
    def means(samples: frozenset[str]) -> pd.DataFrame:
        found = gate_embeddings(cohort, current_sigma(cohort))
        rows = np.isin(found.samples, list(samples)) & (found.counts >= FEWEST_EVENTS)
        return pd.DataFrame(found.means[rows]).groupby(np.array(found.gates)[rows]).mean()

    def distances(gate: str, own: frozenset[str]) -> pd.Series:
        """From the gate in these samples to each gate of the others, the nearest first."""
        if gate not in means(own).index:
            return pd.Series(dtype=float)
        gaps = means(everyone - own) - means(own).loc[gate]
        return (gaps**2).sum(axis=1).sort_values() ** 0.5

    def nearest(gate: str) -> str:
        return next(iter(distances(gate, frozenset(holders[gate])).index), "")

    def axes(gate: str) -> frozenset[str]:
        sample = min(holders[gate])
        return gating.axis_names(sample, gating.own_path(sample, gate))

    for (gate, path), samples in variants.items():
        if not path and holders[gate] == everyone:
            continue
        if not path:
            samples = [sample for sample in cohort.references if sample in holders[gate]]
        found = distances(gate, frozenset(samples))
        like = next(iter(found.index), "")
        related = like and (index.is_within(like, gate) or index.is_within(gate, like))
        doubtful = path and not related and found.get(gate, 0) > _CLEARLY_NEARER * found.min()
        twin = not path and like and holders[like].isdisjoint(samples) and nearest(like) == gate
        # Of two twins, the rarer is the one to rename.
        twin = twin and (len(samples), like) < (len(holders[like]), gate)
        twin = twin and (not axes(gate) or not axes(like) or axes(gate) & axes(like))
        yield PopulationMatch(
            path or gate, tuple(samples), gate, bool(path), like, bool(doubtful), like * bool(twin)
        )
