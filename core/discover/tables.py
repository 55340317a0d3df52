"""The populations as tables, and what a person should know of them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..cohort import Cohort, readings
from ..errors import InputError
from ..notes import Note, counted, listing
from . import changes, found
from .grouping import Grouping, found_gates, with_earlier_names
from .markers import STATE, TECHNICAL, TYPE, Role, marker_roles, named_role, unused_names
from .populations import Discovery, Population, discovery

SHOWN = ("counts", "populations", "markers")
UNSTABLE = 0.6


def discover_table(
    cohort: Cohort,
    *,
    count: int | None,
    split: Sequence[str],
    merge: Sequence[str],
    rename: Mapping[str, str],
    anew: bool,
    show: str,
    accept: bool,
) -> pd.DataFrame:
    """See `Study.discover`."""
    if show not in SHOWN:
        raise InputError("`show`", f"there is no table {show!r}", f"Use {', '.join(SHOWN)}.")
    parent = found.last_parent(cohort)
    own = discovery(cohort, parent, found_anew(cohort, parent) if anew else None)
    if count is not None:
        own = discovery(cohort, parent, changes.with_count(own.grouping, count))
    grouping = own.grouping
    parted, joined = (
        [grouping.groups[own.find(name, option)] for name in names]
        for names, option in ((split, "`split`"), (merge, "`merge`"))
    )
    if set(parted) & set(joined):
        raise InputError("`split`", "a population is both split and merged", "Do one at a time.")
    for leaves in dict.fromkeys(parted):
        grouping = changes.split(grouping, grouping.groups.index(leaves))
    if joined:
        grouping = changes.merge(grouping, list(map(grouping.groups.index, joined)))
    own = first = discovery(cohort, parent, grouping)
    for old, new in rename.items():
        own = discovery(
            cohort, parent, changes.named(cohort, own, first.find(old, "`rename`"), new)
        )
    notes = discovery_notes(cohort, own, accepting=accept)
    if parent and not cohort.settings.parent:
        text = f"Within {cohort.index.short[parent]}, as last time; `parent=/` takes all events."
        notes.insert(0, Note("info", text))
    if count and len(first.names) < count and not merge:
        notes.append(Note("warning", f"The tree has only {counted(len(own.names), 'population')}."))
    if single := [one.name for one in own.populations if one.source]:
        text = "Each comes from one sample or one batch, and may be no kind of cell. Look at it."
        notes.append(Note("warning", text, about=listing(single, 4)))
    tables = {"counts": counts_table, "populations": populations_table, "markers": markers_table}
    table = tables[show](cohort, own)
    if accept:
        changes.accept(cohort, own)
    table.attrs["notes"] = list(map(str, notes))
    table.attrs["warnings"] = [str(note) for note in notes if note.level == "warning"]
    table.attrs["accepted"] = accept or all(one.accepted for one in own.populations)
    return table


def found_anew(cohort: Cohort, parent: str) -> Grouping:
    """The cut of a tree that is grown on today's samples."""
    return with_earlier_names(cohort, parent, Grouping.cut(found.new_tree(cohort, parent)))


def is_outdated(cohort: Cohort, own: Discovery) -> bool:
    """Whether the tree was grown on other samples than today's."""
    samples = map(cohort.joint.data.samples.__getitem__, cohort.joint.samples)
    return {sample.content for sample in samples} != own.fitted.grounds.samples.keys()


def counts_table(cohort: Cohort, own: Discovery) -> pd.DataFrame:
    """One row for each sample and population."""
    described = pd.DataFrame([_described(cohort, own, one) for one in own.populations])
    table = pd.concat([described] * len(own.samples), ignore_index=True)
    table.insert(0, "sample", np.repeat(own.samples, len(own.names)).tolist())
    table.insert(2, "count", own.counts.ravel())
    table.insert(3, "percent_of_parent", own.percents.ravel())
    return table


def populations_table(cohort: Cohort, own: Discovery, *, stable: bool = True) -> pd.DataFrame:
    """One row a population, with the mean of its percentages, and each marker's median."""
    table = pd.DataFrame([_described(cohort, own, one) for one in own.populations])
    table.insert(1, "count", own.counts.sum(axis=0))
    table.insert(2, "percent_of_parent", np.nanmean(own.percents, axis=0))
    table.insert(3, "stability", stabilities(cohort, own) if stable else np.nan)
    medians = {
        f"median {marker}": cohort.pipeline.space.unscale(marker, np.nan_to_num(values))
        + 0 * values
        for marker, values in zip(cohort.markers, own.medians.T, strict=True)
    }
    return pd.concat([table, pd.DataFrame(medians)], axis=1)


def markers_table(cohort: Cohort, own: Discovery) -> pd.DataFrame:
    rows = ((marker, role.kind, role.reason) for marker, role in roles(cohort, own).items())
    return pd.DataFrame(rows, columns=["marker", "role", "reason"])


def stabilities(cohort: Cohort, own: Discovery) -> Floats:
    """From 0 to 1: how well each population comes back in trees of other events."""
    tried, places = found.resamples(cohort, own.parent, own.fitted), own.grouping.places
    return np.array([tried.stability(places == place) for place in range(len(own.names))])


def roles(cohort: Cohort, own: Discovery) -> dict[str, Role]:
    """The markers' roles in the tree. A kept one may be older than today's proposal."""
    types, given = own.fitted.space.markers, marker_roles(cohort, own.parent)
    return {
        marker: role
        if (marker in types) == (role.kind == TYPE)
        else Role(TYPE if marker in types else STATE, "as when the tree was grown")
        for marker, role in given.items()
    }


def remarks(cohort: Cohort, own: Discovery, one: Population) -> str:
    """Where it lies if it matches no gate, and its source if it has only one."""
    where = f"part of {cohort.index.short[one.within]}" if one.within else "matches no gate"
    said = [where * (own.compared and not one.matches), f"from {one.source}" * bool(one.source)]
    return "; ".join(filter(None, said))


def discovery_notes(cohort: Cohort, own: Discovery, *, accepting: bool = False) -> list[Note]:
    """The markers' roles, the samples that take no part, and what puts populations in doubt."""
    kinds, types = roles(cohort, own), own.fitted.space.markers
    titles = {
        TYPE: "Type markers, which define the populations",
        STATE: "State markers, which are measured in them (`state_markers`)",
        TECHNICAL: "These define nothing",
    }
    notes = [
        Note("info", f"{title}: {', '.join(markers)}.")
        for kind, title in titles.items()
        if (markers := [marker for marker, role in kinds.items() if role.kind == kind])
    ]
    if states := [m for m in types if (role := named_role(m)) and role.kind == STATE]:
        text = "By their names these are states, so a response may read as a change in abundance."
        notes.append(Note("warning", text, about=listing(states)))
    if unused := unused_names(cohort):
        text = "Named as a type or a state in the settings, but not among the analysed `markers`."
        notes.append(Note("warning", text, about=listing(unused)))
    if lacking := tuple(sample for sample in cohort.samples if sample not in own.samples):
        text = f"Left out until they have the gate {cohort.index.short[own.parent]}."
        notes.append(Note("warning", text, lacking))
    if mixed := [marker for marker in types if len(readings(cohort, marker)) > 1]:
        text = "The samples differ in its detector, dye or scale, which can part like cells."
        notes.append(Note("warning", f"{text} Normalise first.", about=listing(mixed)))
    if is_outdated(cohort, own):
        text = (
            "The tree is the one that was worked on, and was grown on other samples than today's."
        )
        notes.append(Note("info", f"{text} It may lack what only new ones hold (`anew`)."))
    gates = found_gates(cohort, own.parent).values()
    staying = {
        *own.names,
        *(cohort.index.paths[p.accepted][-1] for p in own.populations if p.accepted),
    }
    going = [gate for gate in gates if cohort.index.paths[gate][-1] not in staying]
    if gates and not (accepting or all(one.accepted for one in own.populations)):
        text = "These are not the populations that were accepted as gates, which other results use."
        notes.append(Note("warning", text))
    if below := [cohort.index.short[g] for g, up in cohort.index.parents.items() if up in going]:
        text = "Accepting deletes these gates, with the earlier populations that they lie in."
        notes.append(Note("warning", text, about=listing(below)))
    return notes


def _described(cohort: Cohort, own: Discovery, one: Population) -> dict[str, object]:
    return {
        "population": one.gate,
        "description": one.description,
        "suggestion": one.suggestion,
        "matches": one.matches,
        "f1": one.f1,
        "remarks": remarks(cohort, own, one),
    }
