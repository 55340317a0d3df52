"""Which samples and markers are analysed together, and why the others are not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from ...cytometry.compensation import find_channel
from ...cytometry.controls import control_reason, may_be_treatment, treatment_arms
from ...cytometry.names import natural_key
from ...cytometry.panel import Panel, match_panels
from ...errors import InputError
from ...lookup import Finder, not_found, resolve
from ...notes import Level, Note, listing, skipped
from ...store.cache import Cache
from ...store.settings import ChosenMatrix, Settings
from .chosen_matrices import matrices_by_sample, unused_notes, with_chosen_matrices
from .compensations import (
    as_in_reference,
    compensated_once,
    compensation_notes,
    spectral_single_stains,
    with_dyes_left_in,
)
from .discovery import Files
from .probe import Probes, odd_columns, without_clocks
from .sample import Sample, content_id
from .samples import find_sample, open_samples, with_own_compensation
from .sheets import find_group, sample_sheet
from .workspaces import with_workspaces

Groups = Mapping[str, list[str]]


@dataclass(frozen=True)
class Inventory:
    """Every sample that opened, and the sample sheet, indexed by their names.

    ``rising`` holds each sample's columns that rise with the event number. ``uncompensable``
    holds the samples that are skipped only because they cannot be compensated, and
    ``single_stains`` the raw spectral tubes that their events show to be such.
    """

    samples: Mapping[str, Sample]
    sheet: pd.DataFrame
    notes: tuple[Note, ...]
    rising: Mapping[str, frozenset[int]]
    uncompensable: Mapping[str, Sample] = field(default_factory=dict)
    single_stains: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def controls(self) -> dict[str, str]:
        """The control tubes, each with the reason why it is taken for one."""
        sheet = self.sheet.to_dict("index")
        reasons = {
            name: reason
            for name, sample in self.samples.items()
            if (reason := control_reason(sample.tube_name, sample.groups, sheet[name]))
        }
        for name, reason in self.single_stains.items():
            if control_reason("single stain", (), sheet[name]):  # The sheet has the last word.
                reasons.setdefault(name, reason)
        arms = treatment_arms(reasons, sheet)
        return {name: reason for name, reason in reasons.items() if name not in arms}

    def before_compensation(self) -> "Inventory":
        """The inventory for a question that compensation has no part in."""
        both = {**self.samples, **self.uncompensable}
        samples = {name: both[name] for name in sorted(both, key=natural_key)}
        sheet = self.sheet.reindex(list(samples)).fillna("")
        return replace(self, samples=samples, sheet=sheet, uncompensable={})

    def groups(self, sheet: pd.DataFrame) -> dict[str, list[str]]:
        """The samples of each FlowJo group, and of each ``column=value`` of ``sheet``."""
        groups: dict[str, list[str]] = {}
        for name, sample in self.samples.items():
            for group in sample.groups:
                groups.setdefault(group, []).append(name)
        for column, values in sheet.items():
            for name, value in values[values != ""].items():
                groups.setdefault(f"{column}={value}", []).append(name)
        return groups


@dataclass(frozen=True)
class Selection:
    """The samples of one panel, and for each of the others the reason it is set aside.

    ``of_all_panels`` has the other panels' samples too, and ``matrices`` the matrix that the user
    chose for each of those that have one. ``joint`` is the selection that has the reference study's
    samples too.
    """

    samples: Mapping[str, Sample]
    set_aside: Mapping[str, str]
    panel: Panel
    panels: tuple[Panel, ...]
    notes: tuple[Note, ...]
    of_all_panels: Mapping[str, Sample]
    matrices: Mapping[str, ChosenMatrix]
    joint: "Selection | None" = None


def take_inventory(folder: Path, files: Files, settings: Settings, cache: Cache) -> Inventory:
    """Open the samples, workspaces and sheet. What does not open becomes a note."""
    opened, notes = open_samples(folder, files, settings)
    gated, workspace_notes = with_workspaces(opened, folder, files, settings)
    samples, rising, uncompensable, probes = {}, {}, {}, Probes(cache)
    for sample in (replace(one, content=probes.ask(one, content_id)) for one in gated):
        blank, rising[sample.name] = map(frozenset, probes.ask(sample, odd_columns))
        try:
            samples[sample.name] = _with_blank(with_own_compensation(sample), blank, notes)
        except InputError as error:
            notes.append(skipped(error))
            uncompensable[sample.name] = replace(sample, compensation=None)
    if not gated:
        raise nothing_left(folder, notes)
    samples = compensated_once(samples, probes)
    for name, refusal in with_dyes_left_in(samples.values(), probes).items():
        notes.append(skipped(refusal))
        uncompensable[name] = replace(samples.pop(name), compensation=None)
    single_stains = spectral_single_stains(samples, probes)
    probes.save()
    sheet = sample_sheet(files, list(samples.values()), notes)
    all_notes = (*files.notes, *notes, *workspace_notes)
    return Inventory(samples, sheet, all_notes, rising, uncompensable, single_stains)


def _with_blank(sample: Sample, blank: frozenset[int], notes: list[Note]) -> Sample:
    """A blank channel costs only itself, unless the others are compensated with it."""
    names = [channel.name for channel in sample.source.channels]
    detectors = sample.compensation.detectors if sample.compensation else ()
    for column in sorted(blank):
        channel = sample.source.channels[column]
        name = f"{channel.name} ({channel.label})" if channel.label else channel.name
        if column in (find_channel(detector, names) for detector in detectors):
            cause = f"its channel {name} holds no numbers, and compensation needs it"
            raise InputError(sample.source.path, cause, "Export the sample again, with its values.")
        text = f"The channel {name} holds no numbers for most events, and is left out."
        notes.append(Note("warning", text, (sample.name,)))
    return replace(sample, blank=blank) if blank else sample


def nothing_left(folder: Path, notes: Sequence[Note]) -> InputError:
    """The refusal of a study in which every sample was skipped."""
    causes = [str(note) for note in notes if note.level == "skipped"]
    more = f" ({len(causes) - 3} more were skipped.)" if len(causes) > 3 else ""
    return InputError(folder, "no sample could be read", " ".join(causes[:3]) + more)


def select(
    inventory: Inventory, groups: Groups, settings: Settings, reference: Inventory | None = None
) -> Selection:
    """Set aside controls, other groups, other panels and what the user left out.

    The markers are matched with those of the ``reference`` study's samples, and its panel is used.
    """
    notes: list[Note] = []
    aside = _set_aside(inventory, groups, settings, notes)
    kept = {name: sample for name, sample in inventory.samples.items() if name not in aside}
    if not kept:
        raise InputError(
            settings.origin("include_samples"),
            f"every sample is set aside ({listing(dict.fromkeys(aside.values()))})",
            "Leave out fewer samples, or tick the ones to analyse on the Set-up page.",
        )
    theirs = reference.samples if reference else {}
    rising = {**(reference.rising if reference else {}), **inventory.rising}
    whole, panels, shared = _panels(kept, theirs, rising, settings)
    in_use = partial(_panel, panels, kept, settings, shared)
    matrices = matrices_by_sample(kept, panels, groups, settings.matrices, in_use)
    kept, matrix_notes = with_chosen_matrices(kept, matrices)
    kept |= {one.name: one for one in as_in_reference(kept.values(), theirs.values())}
    if any(sample.unmixed and sample.chosen_matrix for sample in kept.values()):
        whole, panels, shared = _panels(kept, theirs, rising, settings)
    panel = _panel(panels, kept, settings, shared)
    for other in panels:
        if other is not panel:
            reason = f"another panel, {other.name}, which can be chosen in Set-up (`panel`)"
            reason += "" if settings.panel else "; until then only its gates are counted"
            aside.update(dict.fromkeys(other.samples, reason))
    for name, reason in aside.items():
        # Until the user has chosen a panel, the samples of the others count as skipped.
        level: Level = "info" if name not in kept else "warning" if settings.panel else "skipped"
        text, row = f"Set aside: {reason}.", inventory.sheet.loc[name].to_dict()
        in_study = inventory.samples[name].gates and any(row.values())
        as_control = f"{reason}." == inventory.controls.get(name)
        if in_study and as_control and may_be_treatment(reason, row):
            level = "skipped"
            text += (
                " But it is gated and in the sample sheet, as a treated sample would be. Say which "
                'it is, with yes or no in a column "control tube" of the sheet.'
            )
        notes.append(Note(level, text, (name,)))
    notes += panel.notes
    chosen = {name: sample for name, sample in kept.items() if name in panel.samples}
    notes += [note for note in matrix_notes if not settings.panel or note.subjects[0] in chosen]
    notes += unused_notes(chosen, matrices, settings.matrices)
    notes += compensation_notes(list(chosen.values()))
    selection = Selection(chosen, aside, panel, tuple(panels), tuple(notes), kept, matrices)
    if not shared:
        return selection
    both = {name: theirs[name] for name in shared.samples if name in theirs} | chosen
    joint = replace(selection, samples=both, panel=shared, panels=tuple(whole))
    return replace(selection, joint=joint)


def _panels(
    own: Mapping[str, Sample],
    theirs: Mapping[str, Sample],
    rising: Mapping[str, frozenset[int]],
    settings: Settings,
) -> tuple[list[Panel], list[Panel], Panel | None]:
    """The panels with the reference study's samples, those without them, and that study's."""
    channels = {name: sample.channels for name, sample in {**theirs, **own}.items()}
    whole = [without_clocks(panel, rising) for panel in match_panels(channels, settings.aliases)]
    shared = max(whole, key=lambda panel: len(theirs.keys() & panel.samples)) if theirs else None
    return whole, [ours for panel in whole if (ours := _without(panel, theirs)).samples], shared


def _without(panel: Panel, others: Mapping[str, Sample]) -> Panel:
    columns = {name: own for name, own in panel.columns.items() if name not in others}
    return replace(panel, samples=tuple(columns), columns=columns)


def choose_markers(selection: Selection, settings: Settings) -> tuple[tuple[str, ...], list[Note]]:
    """The markers to embed, in the panel's order."""
    selection = selection.joint or selection
    panel = selection.panel
    notes: list[Note] = []
    wanted, unknown = resolve(settings.markers, panel.find)
    if unknown:
        raise not_found(settings.origin("markers"), "shared marker", unknown[0], panel.markers)
    unwanted = _named(settings, "exclude_markers", panel.find, "marker", panel.markers, notes)
    blank = {
        marker: name
        for name, sample in selection.samples.items()
        for marker, column in panel.columns[name].items()
        if column in sample.blank
    }
    if empty := [marker for marker in wanted if marker in blank and marker not in unwanted]:
        cause = f"{empty[0]} holds no numbers in {blank[empty[0]]}"
        raise InputError(settings.origin("markers"), cause, "Leave out the marker or the sample.")
    if not wanted:
        wanted = [marker for marker in panel.default_markers if marker not in blank]
    markers = tuple(m for m in panel.markers if m in wanted and m not in unwanted)
    if not markers:
        remedy = "Leave out fewer, or join markers that the samples name differently, in Set-up."
        raise InputError(settings.origin("exclude_markers"), "no marker is left to analyse", remedy)
    return markers, notes


def _named(
    settings: Settings, key: str, find: Finder, noun: str, names: Sequence[str], notes: list[Note]
) -> list[str]:
    """A mistyped option is refused; a saved name may just have outlived its file."""
    found, unknown = resolve(getattr(settings, key), find)
    if unknown and settings.is_option(key):
        raise not_found(settings.origin(key), noun, unknown[0], names)
    if unknown:
        notes.append(Note("warning", f"{settings.origin(key)}: no {noun} is {listing(unknown)}."))
    return found


def _set_aside(
    inventory: Inventory, groups: Groups, settings: Settings, notes: list[Note]
) -> dict[str, str]:
    names = list(inventory.samples)
    find = partial(find_sample, samples=inventory.samples.values())
    excluded = _named(settings, "exclude_samples", find, "sample", names, notes)
    included = _named(settings, "include_samples", find, "sample", names, notes)
    members = names
    if settings.group:
        if (group := find_group(settings.group, groups)) is None:
            raise not_found(settings.origin("group"), "group", settings.group, list(groups))
        members = groups[group]
    aside, controls = {}, []
    for name in names:
        if name in excluded:
            aside[name] = "left out by you"
        elif name in included:
            continue
        elif name not in members:
            aside[name] = f"not in the group {settings.group}"
        elif name in inventory.controls:
            aside[name] = inventory.controls[name].rstrip(".")
            controls.append(name)
    if controls and len(aside) == len(names) and not excluded:
        text = (
            "Only control tubes are here, to judge by their names or groups, so they are analysed."
        )
        notes.append(Note("warning", text))
        return {name: reason for name, reason in aside.items() if name not in controls}
    return aside


def _panel(
    panels: Sequence[Panel], samples: Mapping[str, Sample], settings: Settings, shared: Panel | None
) -> Panel:
    """The panel in use, which is the one that is ``shared`` with a reference study."""
    fitting = [panel for panel in panels if shared and panel.name == shared.name]
    panel = _chosen_panel(panels if settings.panel else fitting or panels, samples, settings)
    if shared and panel not in fitting and samples[panel.samples[0]].awaits_unmixing:
        cause = "the reference study has markers, and this study's files are not unmixed yet"
        remedy = "Unmix them first, without a reference study: on Compensation, or by that command."
        raise InputError(settings.origin("reference_study"), cause, remedy)
    if shared and panel not in fitting:
        lacking = [marker for marker in shared.default_markers if marker not in panel.markers]
        extra = [marker for marker in panel.default_markers if marker not in shared.markers]
        raise InputError(
            settings.origin("reference_study"),
            f"the reference study is of another panel than {listing(panel.samples)}. Only it has "
            f"{listing(lacking) or 'no marker'}, and only this study {listing(extra) or 'none'}",
            "Choose a reference study of this panel, or none. If the markers are the same, give "
            "them the same names in Set-up first.",
        )
    return panel


def _chosen_panel(
    panels: Sequence[Panel], samples: Mapping[str, Sample], settings: Settings
) -> Panel:
    if not settings.panel:
        # An export may hold each tube both raw and unmixed.
        ordered = sorted(panels, key=lambda panel: samples[panel.samples[0]].awaits_unmixing)
        return max(ordered, key=lambda panel: sum(bool(samples[s].gates) for s in panel.samples))
    member = find_sample(settings.panel, samples.values())
    for panel in panels:
        if panel.name.casefold() == settings.panel.casefold() or member in panel.samples:
            return panel
    # A panel's name is a few of its markers, and changes as other panels come and go.
    words = [settings.panel.replace(" ", ",")]
    if len(having := [panel for panel in panels if not resolve(words, panel.find)[1]]) == 1:
        return having[0]
    raise not_found(settings.origin("panel"), "panel", settings.panel, [p.name for p in panels])
