"""A comparison in words: its answer, and a paragraph of methods for a paper."""

from collections.abc import Iterator

import numpy as np

from ..cohort import Cohort
from ..counts import LESS
from ..store.versions import version
from .answer import Comparison
from .cautions import untested
from .findings import ABUNDANCE, DISTRIBUTION, HALF_WEIGHT_EVENTS, LEVEL, MARKER
from .linear import FEWEST_TO_MODERATE
from .measures import FEWEST_EVENTS
from .model import PERMUTATIONS
from .populations import bandwidths
from .ungated import MEASURED_EVENTS


def summary_sentence(found: Comparison) -> str:
    """How many findings there are, and of which kinds."""
    design, kinds = found.design, found.findings["kind"].value_counts()
    among = f"{len(found.table):,} tests on {design.counted()}"
    if kinds.empty:
        return (
            f"No difference by {design.asked} is beyond chance, in {among}. That does not show "
            "that the groups are alike: the intervals say how large a difference may have been "
            "missed."
        )
    words = {ABUNDANCE: "in abundance", MARKER: "in markers", DISTRIBUTION: "in distribution"}
    counted = ", ".join(f"{kinds[kind]} {text}" for kind, text in words.items() if kind in kinds)
    less = f", {LESS}" * bool(found.question.background)
    return f"Differences by {design.asked}{less}: {counted} (q < {LEVEL}, in {among})."


def methods_paragraph(cohort: Cohort, found: Comparison) -> str:
    """What was compared, and how. It says only what the table's tests did."""
    sentences = (*_samples(cohort, found), *_populations(cohort, found), *_tests(cohort, found))
    return " ".join(filter(None, sentences))


def _samples(cohort: Cohort, found: Comparison) -> Iterator[str]:
    design, used = found.design, found.used.any(axis=0)
    units = np.unique(design.units[used])
    if design.trend is None:
        members = np.unique(np.column_stack([design.groups, design.patients])[units], axis=0)
        sizes = zip(design.levels, np.bincount(members[:, 0]), strict=False)
        groups = "; ".join(f"{group}, n = {n}" for group, n in sizes if n)
        effect = f"{design.by} ({groups})"
        asked = f"between groups of {effect}"
    else:
        effect = f"{design.by} (effects are {design.step})"
        asked = f"for a trend with {effect}"
    if second := design.second:
        values = f"as a trend, {second.step}" if second.step else ", ".join(second.levels)
        asked = f"for an interaction between {effect} and {second.name} ({values})"
    yield "The data are simulated." * cohort.data.simulated
    yield f"We tested {used.sum()} samples {asked} with gatescope {version()}."
    yield "Each two groups were tested in a model of their own." * design.pairwise
    yield "Models held both main effects, and only the interaction was tested." * bool(second)
    if design.patient:
        count = len(set(design.patients[units]))
        yield f"The unit of analysis was the {design.patient} ({count} in all)."
    else:
        yield "Each sample was taken to be independent."
    yield "The samples of one unit were averaged before testing." * bool(used.sum() > len(units))
    yield f"Samples were paired by {design.paired_by}." * bool(design.paired_by)
    yield f"All models were adjusted for {' and '.join(design.adjusted)}." * bool(design.adjusted)
    if background := found.question.background:
        yield (
            f"From each share, that of the matched unstimulated samples ({background}) was "
            "subtracted, and negative differences were set to 0."
        )
    if masked := sum(bool(cohort.data.samples[name].mask) for name in _used(cohort, found)):
        yield f"Unsteady stretches were removed from the runs of {masked} samples."
    if normalised := sum(one.normalised for one in found.populations.readings.values()):
        yield f"Of the markers, {normalised} were normalised between batches."
    if apart := [one.name for one in found.populations.readings.values() if one.detector]:
        yield f"Where detectors or dyes differed, one was analysed: {', '.join(apart)}."


def _populations(cohort: Cohort, found: Comparison) -> Iterator[str]:
    own, names = found.populations, _used(cohort, found)
    if own.are_clusters and len(own.names) == 1:
        yield f"The one population was {own.titles[own.names[0]]}."
        return
    if own.are_clusters:
        yield (
            f"Populations were {own.titles[own.names[0]]} and {len(own.names) - 1} clusters of a "
            "tree of thresholds and a mixture of t distributions, grown on all samples without "
            "their groups, on the markers "
            f"{', '.join(m for m in cohort.markers if m in own.gating_markers[own.names[-1]])}. "
            f"Markers were measured on up to {MEASURED_EVENTS:,} events of each in a sample."
        )
        return
    tested = found.table["population"].nunique()
    some = f"{tested} of " * (tested < len(own.names))
    yield f"Populations were {some}the {len(own.names)} gates of the study."
    if automatic := sum(bool(cohort.gating.automatic(name)) for name in names):
        yield f"In {automatic} samples, some or all gates were placed by gatescope."
    if any(sample in names for sample, _ in cohort.gating.rejected):
        yield "Gates that were rejected on review were left out."


def _tests(cohort: Cohort, found: Comparison) -> Iterator[str]:
    design, table, counts = found.design, found.table, found.table["kind"].value_counts()
    factors = [design] * (not design.pairwise), [design.second] if design.second else []
    several = any(one.trend is None and len(one.levels) > 2 for own in factors for one in own)
    chosen = (
        "contrast that was clearest" if design.second else "two groups that differed most clearly"
    )

    def tested(kind: str) -> str:
        moderated = counts[kind] >= FEWEST_TO_MODERATE
        how = " with variances moderated as in limma (Smyth, 2004)" * bool(moderated)
        return f"and {'F' if several else 't'}-tests{how}."

    if ABUNDANCE in counts:
        yield (
            "Abundance was analysed as the log odds of each population within its parent, with "
            "linear models weighted by the inverse of the sampling and between-patient variances, "
            + tested(ABUNDANCE)
        )
    if table["estimated"].any():
        yield (
            "In samples without gates, abundances were estimated from the gated samples, and the "
            "variance of each estimate was added to its sampling variance."
        )
    if MARKER in counts:
        yield (
            f"Median intensities of {table['marker'][table['kind'] == MARKER].nunique()} markers, "
            f"transformed and scaled to the cohort's range, were analysed in samples with at least "
            f"{FEWEST_EVENTS} events of the population, with linear models in which a unit with n "
            f"events had the weight n/(n + {HALF_WEIGHT_EVENTS}), {tested(MARKER)}"
        )
    if ABUNDANCE in counts or MARKER in counts:
        yield "No such p-value was allowed below the share of permutations that differed more."
    yield (
        f"Effects are for the {chosen}, with Scheffé's 95% intervals."
        if several
        else "Effects are given with 95% confidence intervals."
    )
    if DISTRIBUTION in counts:
        sigmas = " and ".join(f"{sigma:g}" for sigma in bandwidths(cohort))
        yield (
            "Whole distributions were compared by their kernel mean embeddings "
            f"({cohort.settings.features:,} random Fourier features of a Gaussian kernel, "
            f"bandwidths {sigmas}; Dussap, 2024) together with each marker's quantiles, in one "
            f"test with {PERMUTATIONS:,} permutations of the units"
            f"{' within pairs' * bool(design.paired_by)}."
        )
    shares = f", weighted so that the {len(counts)} kinds of test had equal shares of it"
    yield (
        f"The false discovery rate over all {len(table)} tests was controlled at {LEVEL:.0%} by "
        f"the Benjamini-Hochberg procedure{shares * (len(counts) > 1)}."
    )
    if lacking := len(untested(cohort, found)):
        yield f"Another {lacking} tests could not be made."


def _used(cohort: Cohort, found: Comparison) -> list[str]:
    return np.array(cohort.samples)[found.used.any(axis=0)].tolist()
