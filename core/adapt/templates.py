"""Where gates are taken from: the study's own samples, a template file, or another study."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..agreement import f1
from ..cohort import FROZEN_SUFFIX, Cohort, DrawnGates, cached
from ..cytometry.compensation import find_channel
from ..cytometry.gates import GateSet
from ..cytometry.gating import bind
from ..cytometry.markers import stain
from ..cytometry.shapes import Axis, Listed, Member, Region, Shape, with_parts
from ..editing import bare_axis, channel_names
from ..errors import CannotAnswer, InputError
from ..formats.workspace import WorkspaceSample, read_templates
from ..lookup import not_found, only
from ..store.decisions import TEMPLATE, Decision
from .labels import learning_table, learnt_references
from .references import Reference, matching_marker, medoids, sample_distances

_MOST_LABELLED = 16  # references that gates are learnt from; more only cost time


@dataclass(frozen=True)
class Sources:
    """What the user asked for.

    Attributes
    ----------
    samples
        The references as they were typed; all of them if none is named.
    template, group
        A file or another study to take them from, and the FlowJo group in that file.
    """

    samples: tuple[str, ...] = ()
    template: Path | None = None
    group: str | None = None


OWN_SAMPLES = Sources()


@dataclass(frozen=True)
class Template:
    """The references, and what the user should know of them."""

    references: tuple[Reference, ...]
    notes: tuple[str, ...] = ()


def chosen_template(cohort: Cohort) -> Path | None:
    """The file or the other study's folder that a person chose to take gates from."""
    chosen = cohort.decisions.latest(TEMPLATE).get(("", ""))
    return (
        (cohort.data.folder / chosen.value["path"]).resolve() if chosen and chosen.value else None
    )


def choose_template(cohort: Cohort, path: Path | None) -> None:
    """Save that choice, relative to the study so that they can move together."""
    if path and not path.exists():
        raise InputError(path, "there is no such file or folder", "Choose one from the list.")
    if path and not is_study(path):
        read_templates(path)
    if path != chosen_template(cohort):
        value = (
            {"path": Path(os.path.relpath(path, cohort.data.folder)).as_posix()} if path else None
        )
        cohort.decisions.record([Decision(TEMPLATE, "", "", value)])


@cached
def open_template(cohort: Cohort, sources: Sources = OWN_SAMPLES) -> Template:
    """The references that were asked for. Raises `CannotAnswer` if there is none."""
    path = sources.template
    if sources.group and (path is None or is_study(path)):
        remedy = "Name the .wsp or .wspt file (`template`)."
        raise InputError("`template_group`", "it chooses a group of a FlowJo file", remedy)
    if path is None:
        return _of_study(cohort.joint, sources.samples)
    if not is_study(path):
        return _of_file(cohort, path, sources)
    # It is read as a reference study is; but for gates alone, it may be of another panel.
    found = _of_study(Cohort.of(cohort.data.snapshot.read_other(path.resolve())), sources.samples)
    named = (replace(one, name=f"{path.name}/{one.name}") for one in found.references)
    return replace(found, references=tuple(named))


def is_study(template: Path) -> bool:
    """Whether a template is another study, and so has events."""
    return template.is_dir() or template.suffix.lower() == FROZEN_SUFFIX


def _of_study(cohort: Cohort, typed: Sequence[str]) -> Template:
    names = cohort.gating.find_samples(typed, "`references`") or cohort.references
    for name in names:
        if name not in cohort.references:
            cause = f"{name} has no gates that a person drew or confirmed, or they are hidden"
            raise InputError("`references`", cause, "Name a gated sample.")
    drawn = [one for name in names if (one := Reference(name, cohort, name)).gates]
    labelled = [name for name in names if cohort.data.samples[name].has_labels]
    # A labelled sample in which one population was redrawn is still a labelled sample.
    if not labelled or any(one.sample not in labelled for one in drawn):
        if drawn:
            return Template(tuple(drawn))
        raise CannotAnswer(
            f"No sample of {cohort.data.folder.name} has gates to adapt. Gate a few by hand, "
            "or name a template (`template`)."
        )
    if len(labelled) > _MOST_LABELLED:
        labelled = [
            labelled[at] for at in medoids(sample_distances(cohort, labelled), _MOST_LABELLED)
        ]
    sums = learning_table(cohort, labelled).groupby("label", sort=False).sum(numeric_only=True)
    scores = f1(sums["shared"], sums["found"], sums["events"])
    note = (
        "The references have labels and no shapes, so gates were learnt from them. Their F1 "
        f"against the labels: {', '.join(f'{name} {score:.2f}' for name, score in scores.items())}."
    )
    return Template(tuple(learnt_references(cohort, tuple(labelled))), (note,))


def _of_file(cohort: Cohort, path: Path, sources: Sources) -> Template:
    """A template has no events, so it is taken to be right for the most typical sample."""
    chosen = _chosen_group(path, sources.group)
    names = cohort.gating.find_samples(sources.samples, "`references`") or cohort.samples
    gates = {name: _in_sample(cohort, name, chosen) for name in names}
    bound = {name: bind(own, cohort.data.samples[name].source) for name, own in gates.items()}
    most = max(len(one.gates) for one in bound.values())
    if not most:
        cause = f"none of its gates fits the samples. {' '.join(bound[names[0]].skipped[:1])}"
        raise InputError(path, cause, "Choose a template that was made for this panel.")
    anchors = [name for name in names if len(bound[name].gates) == most]
    if not sources.samples:
        anchors = [anchors[medoids(sample_distances(cohort, anchors), 1)[0]]]
    own = {
        name: replace(cohort.data.samples[name], gates=DrawnGates(path.name, gates[name]), edits=())
        for name in anchors
    }
    gated = cohort.with_data(replace(cohort.data, samples=own))
    notes = [*bound[anchors[0]].notes, *bound[anchors[0]].skipped]
    if not sources.samples:
        notes.append(
            f"The gates of {path.name} are taken to be right for {anchors[0]}, the most typical "
            "sample. Check them there, or name the sample that they were drawn on (`references`)."
        )
    references = (Reference(f"{path.name} on {name}", gated, name) for name in anchors)
    return Template(tuple(references), tuple(notes))


def _chosen_group(path: Path, typed: str | None) -> WorkspaceSample:
    groups = {one.name: one for one in read_templates(path)}
    if not groups:
        remedy = "Copy the gates to a group in FlowJo, or name the folder of its samples instead."
        raise InputError(path, "its gates belong to single samples, not to a group", remedy)
    name = only(n for n in groups if typed is None or n.casefold() == typed.strip().casefold())
    if name is None and typed is not None:
        raise not_found("`template_group`", "group with gates", typed, list(groups))
    if name is None:
        cause = f"several groups have gates: {', '.join(groups)}"
        raise InputError(path, cause, "Choose one (`template_group`).")
    return groups[name]


def _in_sample(cohort: Cohort, sample: str, template: WorkspaceSample) -> GateSet:
    """The template on a sample's channels: by marker where it names them, else by detector."""
    markers, keywords = channel_names(cohort, sample), template.keywords
    channels = [channel.name for channel in cohort.data.samples[sample].channels]
    stains = {
        name: stain(keywords.get(f"{key[:-1]}S", ""))
        for key, name in keywords.items()
        if key.startswith("$P") and key.endswith("N")
    }

    def on_sample(axis: Axis) -> Axis:
        column = find_channel(axis.channel, channels)
        marker = matching_marker(stains.get(axis.channel) or axis.channel, markers)
        if axis.ratio or marker is None:
            return axis
        own = cohort.data.samples[sample]
        if own.unmixed:  # Its dyes lie in detectors' columns, but are not those detectors.
            recorded = [channel.name for channel in own.source.channels]
            if not axis.compensation and find_channel(axis.channel, recorded) is not None:
                return axis
        elif markers[marker] == column:
            return axis
        bare = bare_axis(cohort, sample, marker, compensated=bool(axis.compensation))
        return replace(axis, channel=bare.channel, compensation=bare.compensation)

    def change(part: Region | Member | Listed) -> Shape:
        if not isinstance(part, Region):
            return part
        return replace(part, axes=tuple(map(on_sample, part.axes)))  # type: ignore[arg-type]

    gates = (replace(g, shape=with_parts(g.shape, change)) for g in template.gates.gates)
    matrix = cohort.data.samples[sample].compensation
    return replace(template.gates, gates=tuple(gates), compensation=matrix, plugins=())
