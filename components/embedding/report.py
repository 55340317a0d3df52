"""The report on the bandwidth, the gate map and the distances."""

from collections.abc import Iterator

from ...core.cohort import Cohort
from ...core.embedding import current_sigma, curve_notes, curves, suggested_bandwidth
from ...core.notes import merged
from ...core.review import flagged_gates
from ..page import View
from ..report_parts import Group, Notes, Part, finding, gathered, picture, words
from .bandwidth import curve_chart
from .distances import heatmap_chart, thumbnails_chart
from .gate_map import map_chart

_MOST_HEATMAPS = 4


def bandwidth(cohort: Cohort) -> Iterator[Part]:
    chart, suggested = curve_chart(cohort, View()), suggested_bandwidth(cohort)
    how = f"chosen by hand; the curves suggest {suggested.sigma:g}"
    how = how if cohort.settings.sigma else "the median of the samples' own best"
    if cohort.borrowed and (not cohort.settings.sigma or cohort.settings.is_inherited("sigma")):
        how = "the reference study's"
    yield finding(f"σ = {current_sigma(cohort):g}, {how}.")
    caption = "Higher is better. The pooled curve is in colour, and each sample's in grey."
    yield picture(chart, caption)
    yield Notes(merged([*suggested.notes, *curve_notes(cohort, curves(cohort))]))


def gate_map(cohort: Cohort) -> Iterator[Part]:
    chart = map_chart(cohort, View())
    yield picture(
        chart,
        "Each point is one sample's gate, and gates that hold similar cells lie together (t-SNE). "
        f"Gaps between islands mean little. {words(chart.caption)}",
    )


def distances(cohort: Cohort) -> Iterator[Part]:
    yield picture(
        thumbnails_chart(cohort, View(), columns=5),
        "Distances between the samples, in order of name, with a colour scale for each gate. Dark "
        "is alike. A bright cross is one odd sample, and a block is a batch.",
    )
    # Only a heatmap at full size names its samples.
    suspect = [*dict.fromkeys(gate for _, gate in flagged_gates(cohort))][:_MOST_HEATMAPS]
    for gate in suspect or (cohort.populations or cohort.gates)[:1]:
        yield Group(cohort.index.short[gate], gathered(_heatmap(cohort, gate)))


def _heatmap(cohort: Cohort, gate: str) -> Iterator[Part]:
    yield picture(heatmap_chart(cohort, View(gate=gate)))
