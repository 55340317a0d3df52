"""A comparison in words: its answer, and a paragraph of methods for a paper."""

import numpy as np

from ...compare.findings import ABUNDANCE, DISTRIBUTION, LEVEL, MARKER
from ...compare.measures import FEWEST_EVENTS
from ...compare.permutation import PERMUTATIONS
from ..cohort import Cohort
from ..storage.version import version
from .comparison import Comparison
from .populations import bandwidths


def summary_sentence(found: Comparison) -> str:
    """How many findings there are, and of which kinds."""
    design, kinds = found.design, found.findings["kind"].value_counts()
    among = f"{len(found.table):,} tests on {len(set(design.patients))} patients"
    if kinds.empty:
        return (
            f"No difference by {design.by} is beyond chance, in {among}. That does not show that "
            "the groups are alike: the intervals say how large a difference may have been missed."
        )
    words = {ABUNDANCE: "in abundance", MARKER: "in markers", DISTRIBUTION: "in distribution"}
    counted = ", ".join(f"{kinds[kind]} {text}" for kind, text in words.items() if kind in kinds)
    return f"Differences by {design.by}: {counted} (q < {LEVEL}, in {among})."


def methods_paragraph(cohort: Cohort, found: Comparison) -> str:
    """What was compared, and how."""
    design, populations = found.design, found.populations
    samples, patients = int((design.units >= 0).sum()), len(set(design.patients))
    if design.trend is None:
        sizes = zip(design.levels, np.bincount(design.groups), strict=True)
        asked = f"between groups of {design.by} ({'; '.join(f'{g}, n = {n}' for g, n in sizes)})"
    else:
        asked = f"for a trend with {design.by} (effects are {design.step})"
    several = design.trend is None and len(design.levels) > 2
    sigmas = " and ".join(f"{sigma:g}" for sigma in bandwidths(cohort))
    names = [name for name, unit in zip(cohort.samples, design.units, strict=True) if unit >= 0]
    own = [cohort.data.samples[name] for name in names]
    masked = sum(bool(one.mask) for one in own)
    automatic = sum(bool(cohort.gating.automatic(name)) for name in names)
    sentences = [
        "The data are simulated." * cohort.data.simulated,
        f"We tested {samples} samples {asked} with gatescope {version()}.",
        f"The unit of analysis was the {design.patient} ({patients} in all)."
        if design.patient
        else "Each sample was taken to be independent.",
        "Replicates were averaged before testing." * (samples > len(design)),
        f"Samples were paired by {design.paired_by}." * bool(design.paired_by),
        f"All models were adjusted for {' and '.join(design.adjusted)}." * bool(design.adjusted),
        f"Unsteady stretches were removed from the runs of {masked} samples." * bool(masked),
        "Markers were normalised between batches." * any(one.normalisation for one in own),
        f"Populations were whole samples and {len(populations.names) - 1} k-means clusters, fitted "
        "to events pooled from all samples without their groups, and measured on up to 100,000 "
        "events a sample."
        if populations.are_clusters
        else f"Populations were the {len(populations.names)} gates of the study.",
        f"In {automatic} samples, some or all gates were placed by gatescope."
        * bool(automatic and not populations.are_clusters),
        "Gates that were rejected on review were left out."
        * bool(cohort.gating.rejected and not populations.are_clusters),
        "Abundance was analysed as the log odds of each population within its parent, in a linear "
        "model weighted by the inverse of the sampling and between-patient variances.",
        "In samples without gates, abundances were estimated from the gated samples, and the "
        "variance of each estimate was added to its sampling variance."
        * bool(populations.errors.any()),
        f"Median intensities of {len(cohort.markers)} markers, transformed and scaled to the "
        f"cohort's range, were analysed in linear models weighted by the number of events, in "
        f"samples with at least {FEWEST_EVENTS} events of the population.",
        f"Both used {'F' if several else 't'}-tests with variances moderated as in limma (Smyth, "
        "2004); no p-value was allowed below the share of permutations that differed more.",
        "Effects are for the two groups that differed most clearly, with Scheffé's 95% intervals."
        if several
        else "Effects are given with 95% confidence intervals.",
        "Whole distributions were compared by their kernel mean embeddings "
        f"({cohort.settings.features:,} random Fourier features of a Gaussian kernel, bandwidths "
        f"{sigmas}; Dussap, 2024) together with each marker's quantiles, in one test with "
        f"{PERMUTATIONS:,} permutations of the units{' within pairs' * bool(design.paired_by)}.",
        f"The false discovery rate over all {len(found.table)} tests was controlled at {LEVEL:.0%} "
        "by the Benjamini-Hochberg procedure, weighted so that the three kinds of test had fixed "
        "shares of it.",
    ]
    return " ".join(filter(None, sentences))
