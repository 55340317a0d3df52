"""What a person asks to be drawn, and which samples take part."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from ..cohort import ALL_EVENTS, Cohort, find_column, readings
from ..errors import CannotAnswer, InputError
from ..lookup import not_found
from ..notes import listing
from ..store.atomic import atomic_write
from . import gating
from .histograms import draw_histograms, histograms
from .paper import Sheet, in_style

KINDS = {
    "strategy": ("samples", "population"),
    "backgating": ("samples", "population"),
    "grid": ("samples", "population", "by"),
    "ridge": ("samples", "population", "by", "marker"),
    "overlay": ("samples", "population", "by", "marker"),
}
"""Each kind of figure, and what can be said of it."""
_MOST_PLOTS, _MOST_RIDGES = 48, 100
_FEWEST_EVENTS = 20  # Fewer make no curve, and in a group they would weigh as much as thousands.


@dataclass(frozen=True)
class Asked:
    """A figure, with names as a person types them. No ``samples`` stands for all."""

    kind: str
    samples: Sequence[str] = ()
    population: str = ""
    marker: str = ""
    by: str = ""


def write_figure(cohort: Cohort, asked: Asked, output: Path) -> Path:
    """Write the figure as SVG or PDF, by the name of ``output``."""
    output = output.expanduser().absolute()
    form = output.suffix.lower().removeprefix(".")
    if form not in ("svg", "pdf") or output.is_dir():
        raise InputError(output, "is not the name of a figure", "End it in .svg or .pdf.")
    content = draw_figure(cohort, asked, form)[1]
    with atomic_write(output) as stream:
        stream.write(content)
    return output


def draw_figure(cohort: Cohort, asked: Asked, form: str) -> tuple[str, bytes]:
    """The figure's title, and the figure as ``svg`` or ``pdf``."""
    with in_style():
        sheet = sheet_of(cohort, asked)
        return sheet.title, sheet.saved(form)


def marker_options(cohort: Cohort) -> list[str]:
    """The embedded markers, then every other that a sample has."""
    own = (marker for sample in cohort.samples for marker in cohort.data.columns(sample))
    return list(dict.fromkeys([*cohort.markers, *own]))


def sheet_of(cohort: Cohort, asked: Asked) -> Sheet:
    kind = asked.kind
    if kind not in KINDS:
        raise InputError("`kind`", f"'{kind}' is not a kind of figure", f"Use {', '.join(KINDS)}.")
    for name in (one.name for one in fields(asked)[1:]):
        if getattr(asked, name) and name not in KINDS[kind]:
            raise InputError(f"`{name}`", f"means nothing in a {kind} figure", "Leave it out.")
    samples = cohort.gating.find_samples(asked.samples, "`samples`") or list(cohort.samples)
    gate = asked.population and cohort.gating.find_gate(asked.population, "`population`")
    if not gate and kind in ("backgating", "grid"):
        raise CannotAnswer(f"A {kind} figure shows one gate. Choose it with `population`.")
    if "marker" in KINDS[kind]:
        return _curves(cohort, asked, samples, gate)
    if kind == "grid":
        groups, notes = _taking_part(cohort, samples, gate, asked.by, {})
        _refuse_over(_MOST_PLOTS, len(groups), "plots")
        return gating.grid(cohort, groups, gate, notes)
    if len(samples) != 1:
        raise CannotAnswer(f"A {kind} figure shows one sample. Choose it with `samples`.")
    return (gating.strategy if kind == "strategy" else gating.backgating)(cohort, samples[0], gate)


def _curves(cohort: Cohort, asked: Asked, samples: Sequence[str], gate: str) -> Sheet:
    if not asked.marker:
        raise CannotAnswer("Choose the marker to draw, with `marker`.")
    if not (marker := cohort.data.panel.find(asked.marker, marker_options(cohort))):
        raise not_found("`marker`", "marker", asked.marker, marker_options(cohort))
    holders = {sample for own in readings(cohort, marker).values() for sample in own}
    sizes = {
        s: cohort.gating.counts(s).get(gate, cohort.gating.summaries[s].n_events) for s in samples
    }
    unfit = {
        f"without {marker}": [s for s in samples if s not in holders],
        "whose gate was rejected": [s for s in samples if (s, gate) in cohort.gating.rejected],
        f"with fewer than {_FEWEST_EVENTS} events": [
            s for s in samples if sizes[s] < _FEWEST_EVENTS
        ],
    }
    groups, notes = _taking_part(cohort, samples, gate, asked.by, unfit)
    names = {sample: group or sample for sample, group in groups.items()}
    _refuse_over(_MOST_RIDGES, len(set(names.values())), "curves")
    plots = histograms(cohort, names, gate, marker, pooled=bool(asked.by))
    normalised = {plot.reading.normalised for plot in plots}
    automatic = [sample for sample in names if gate in cohort.gating.automatic(sample)]
    said = {
        "Each curve is scaled to its peak.": True,
        "In a group, every sample weighs the same.": asked.by,
        "The values are normalised.": normalised == {True},
        "The values are not normalised.": normalised == {False},
        "The values are normalised only where the axis says so.": len(normalised) > 1,
        "Values that do not compare, as from different detectors, have separate axes.": plots[1:],
        f"Gated automatically: {listing(automatic)}.": automatic,
    }
    title = f"{marker} in {cohort.index.short[gate] if gate else ALL_EVENTS}"
    notes = [*filter(said.get, said), *notes]
    return draw_histograms(plots, title, notes, stacked=asked.kind == "ridge")


def _taking_part(
    cohort: Cohort, samples: Sequence[str], gate: str, by: str, unfit: dict[str, list[str]]
) -> tuple[dict[str, str], list[str]]:
    """The samples to draw, in order and each with its group; and notes that name the others."""
    lacking = [s for s in samples if gate and gate not in cohort.index.columns[s]]
    reasons, groups = {"without this gate": lacking, **unfit}, dict.fromkeys(samples, "")
    if by:
        column = find_column(cohort, by, "`by`")
        values, levels = dict(zip(cohort.samples, column.values, strict=True)), column.levels
        reasons[f"without a value for {column.name}"] = [s for s in samples if not values[s]]
        ordered = sorted(samples, key=lambda sample: [*levels, ""].index(values[sample]))
        groups = {sample: f"{column.name}: {values[sample]}" for sample in ordered}
    notes = []
    for reason, own in reasons.items():
        if own := [sample for sample in own if groups.pop(sample, None) is not None]:
            notes.append(f"Samples {reason} are left out: {listing(own)}.")
    if not groups:
        raise CannotAnswer(" ".join(["No sample is left to draw.", *notes]))
    return groups, [*notes, *["Simulated data."] * cohort.data.simulated]


def _refuse_over(most: int, count: int, what: str) -> None:
    if count > most:
        raise CannotAnswer(f"A figure holds {most} {what}, not {count}. Choose fewer `samples`.")
