"""A comparison of a study's groups: its table, and all that its figures are drawn from."""

from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..cohort import Cohort, cached
from ..counts import LESS
from ..embedding import Features, gate_distances
from ..errors import CannotAnswer
from ..store.cache import Result, digest
from .background import responses
from .design import Design
from .findings import ABUNDANCE, DISTRIBUTION, LEVEL, MARKER, Finding, compare_groups
from .gates import compared_gates
from .measures import Measures
from .model import Model
from .populations import ComparedPopulations, bandwidths, on_one_scale
from .question import Question, design_of
from .ungated import compared_clusters

SEPARATOR = ";"
STAGE = "Comparing the groups"
UNITS = {ABUNDANCE: "log2 odds", MARKER: "share of range", DISTRIBUTION: "MMD"}
_COLUMNS = {
    **dict.fromkeys(("kind", "population", "marker"), object),
    **dict.fromkeys(("effect", "low", "high", "p_value", "q_value"), float),
    **dict.fromkeys(("unit", "contrast"), object),
    **dict.fromkeys(("reference_value", "compared_value"), float),
    **dict.fromkeys(("samples", "patients"), int),
    "group_sizes": object,
    "estimated": int,
    "gating_marker": bool,
    **dict.fromkeys(("markers", "reference", "compared"), object),
}


@dataclass(frozen=True)
class Comparison:
    """``table`` has one row a test, the clearest first.

    Attributes
    ----------
    used
        The table's rows × samples: those that took part in each test.
    marker_means
        Populations × markers × groups: adjusted means of the medians, of which only the differences
        mean anything. With a trend, the last less the first is the effect. Pairwise contrasts and
        interactions have none, but ``marker_effects``: a row for each population, marker and
        contrast.
    positions
        Samples × populations × 2: a map of the samples by each population's embeddings.
    least_q
        The smallest q-value that one population's distribution alone could have reached.
    """

    question: Question
    design: Design
    populations: ComparedPopulations
    key: str
    table: pd.DataFrame
    used: Bools
    marker_means: Floats
    marker_effects: pd.DataFrame
    positions: Floats
    least_q: float

    @property
    def findings(self) -> pd.DataFrame:
        return self.table[self.table["q_value"] < LEVEL]


def comparison(cohort: Cohort, question: Question) -> Comparison:
    """The answer to a question. Once the embeddings and medians are there, it reads no event."""
    design = design_of(cohort, question)
    _require_possible(design)
    populations = _populations(cohort, question, bandwidths(cohort))
    key, result = _key(cohort, design, populations), _compare(cohort, design, populations)
    if question.background:
        result["table"]["unit"] += f", {LESS}"
    return Comparison(question, design, populations, key, **result)


def measures_of(cohort: Cohort, populations: ComparedPopulations, *, whole: bool) -> Measures:
    """The arrays that are tested. The distributions are loaded only for ``whole`` measures."""
    own = populations.counts, populations.parents, populations.errors, populations.medians
    quantiles, embeddings = populations.distributions() if whole else (np.empty(0),) * 2
    directions = Features.of(cohort).directions
    return Measures(*own, quantiles, embeddings, bandwidths(cohort), directions)


def _require_possible(design: Design) -> None:
    if Model.of(design, np.ones(len(design), bool)):
        return
    if design.second:
        raise CannotAnswer(
            f"The interaction of {design.by} and {design.second.name} cannot be measured. It takes "
            "samples of every combination of their groups, more patients than combinations, and "
            "no covariate that goes with the combinations. Choose groups that have that "
            "(`levels`), or add samples."
        )
    others = " and ".join(filter(None, [design.paired_by, *design.adjusted]))
    raise CannotAnswer(
        f"{design.by} cannot be told from {others}: the groups are confounded with it, or too few "
        "samples are left to measure how patients vary. Adjust for less, or add samples."
        if others
        else f"Too few samples to compare by {design.by}. Add samples."
    )


@cached
def _populations(cohort: Cohort, question: Question, sigmas: object) -> ComparedPopulations:
    design = design_of(cohort, question)
    gated = np.isin(cohort.samples, cohort.gated)[design.units >= 0].any()
    counted = gated and not question.clusters
    own = compared_gates(cohort, design) if counted else compared_clusters(cohort)
    own = on_one_scale(cohort, design, own)
    return responses(cohort, own, question.subtracted) if question.subtracted else own


def _key(cohort: Cohort, design: Design, populations: ComparedPopulations) -> str:
    return digest(populations.key, bandwidths(cohort), asdict(design), cohort.samples)


@cached(key=_key, stage=STAGE)
def _compare(cohort: Cohort, design: Design, populations: ComparedPopulations) -> Result:
    measures = measures_of(cohort, populations, whole=True)
    progress = partial(cohort.results.report, STAGE, "")
    findings = compare_groups(measures, design, seed=cohort.settings.seed, progress=progress)
    if not findings:
        left_out = " ".join(populations.notes)
        remedy = " Gate more samples, or compare clusters in place of gates (`clusters`)."
        raise CannotAnswer(
            f"Too few samples have events of the same population to compare by {design.by}."
            f"{remedy * (not populations.are_clusters)} {left_out}".strip()
        )
    values = [_values(design, measures, one) for one in findings]
    rows = [_row(cohort, design, populations, *pair) for pair in zip(findings, values, strict=True)]
    places = range(len(populations.names))
    means = np.full((len(places), len(cohort.markers), len(design.levels)), np.nan)
    for one in (one for one in findings if one.kind == MARKER and design.is_plain):
        own = means[one.population, one.markers[0]]
        if design.trend is None:
            own[list(one.effect.means)] = list(one.effect.means.values())
        else:  # Every population's trend goes on one scale, whichever doses it is known at.
            own[:] = 0
            own[-1] = one.effect.effect
    sizes = [
        (
            populations.names[one.population],
            cohort.markers[one.markers[0]],
            design.contrast(of),
            size,
        )
        for one in findings
        if one.kind == MARKER and not design.is_plain
        for of, size in one.effect.sizes.items()
    ]
    return {
        "marker_effects": pd.DataFrame(
            sizes, columns=["population", "marker", "contrast", "effect"]
        ),
        "used": np.isfinite(values),
        "marker_means": means,
        "table": pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS),
        "positions": np.stack([_positions(measures, place) for place in places], axis=1),
        "least_q": min((one.least_q for one in findings if one.kind == DISTRIBUTION), default=0),
    }


def _values(design: Design, measures: Measures, finding: Finding) -> Floats:
    """Each sample's percentage or median; NaN where it took no part in the test."""
    place = finding.population
    if finding.kind == ABUNDANCE:
        known = measures.parents[:, place] > 0
        parents = np.where(known, measures.parents[:, place], 1)
        values: Floats = 100 * measures.counts[:, place] / parents
    else:
        marker = finding.markers[0]
        known = measures.described(place, marker if finding.kind == MARKER else None) > 0
        values = measures.medians[:, place, marker]
    return np.where(known & np.isin(design.units, finding.units), values, np.nan)


def _row(
    cohort: Cohort,
    design: Design,
    populations: ComparedPopulations,
    finding: Finding,
    values: Floats,
) -> tuple[object, ...]:
    place, effect, kind = finding.population, finding.effect, finding.kind
    name, markers = populations.names[place], [cohort.markers[one] for one in finding.markers]
    if kind == DISTRIBUTION and effect.p_value >= LEVEL:
        markers = []  # Nothing carries a difference that is not there.
    used = np.isfinite(values)
    by_unit, groups = design.average(values)[finding.units], design.groups[finding.units]
    typical = np.array([np.median(by_unit[groups == group]) for group in effect.groups[:2]])
    if kind == MARKER:
        typical = cohort.pipeline.space.unscale(markers[0], typical)
    if kind == DISTRIBUTION or design.second:
        typical = typical * np.nan
    first, second = (design.levels[group] for group in effect.groups[:2])
    patients = np.unique(np.column_stack([groups, design.patients[finding.units]]), axis=0)
    members = zip(design.levels, np.bincount(patients[:, 0]), strict=False)
    sizes = [f"{level}: {n}" for level, n in members if n]
    return (
        *(kind, name, markers[0] if markers else ""),
        *(effect.effect, effect.low, effect.high, effect.p_value, finding.q_value),
        *(UNITS[kind], design.contrast(effect.groups), *typical),
        *(int(used.sum()), len(set(design.patients[finding.units]))),
        f"{SEPARATOR} ".join(sizes) if design.trend is None else "",
        int((populations.errors[used, place] > 0).sum()),
        bool(markers) and markers[0] in populations.gating_markers[name],
        *(SEPARATOR.join(markers), first, second),
    )


def _positions(measures: Measures, population: int) -> Floats:
    """Classical scaling of the distances between samples; NaN where there are too few events."""
    events = measures.described(population)
    positions, known = np.full((len(events), 2), np.nan), events > 0
    if known.sum() > 2:
        squares = gate_distances(measures.embeddings[known, population, 0], events[known]) ** 2
        squares -= squares.mean(axis=0)
        sizes, axes = np.linalg.eigh((squares.mean(axis=1, keepdims=True) - squares) / 2)
        positions[known] = axes[:, :-3:-1] * np.sqrt(sizes[:-3:-1].clip(min=0))
    return positions
