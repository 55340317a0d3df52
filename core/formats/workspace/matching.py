"""Giving each of a folder's samples its gates from a workspace."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...cytometry.channels import Channel
from ...cytometry.compensation import from_spillover
from ...cytometry.gates import GateSet, skipped_note
from ...cytometry.gating import bind
from ...cytometry.marker_names import stain
from ...cytometry.shapes import GatePath, axes_of
from ...errors import InputError
from ..events import EventSource
from ..fcs import spillover
from .model import Workspace, WorkspaceSample
from .pairing import pair_samples

_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Matching:
    """A workspace laid over a folder's samples.

    Attributes
    ----------
    gates
        For each sample that the workspace covers. It may know a sample and hold no gates for it.
    groups
        The groups that each of those samples belongs to.
    notes
        What was assumed, and which samples are on one side only.
    skipped
        Gates that exist but could not be given to a sample.
    channels
        For each sample whose file lacks stains that the workspace names, its channels with them.
    file_matrices
        The samples for which the workspace holds no matrix, so that the file's own stands.
    keywords
        The workspace's keywords of each sample, which a user may have added to.
    """

    gates: Mapping[str, GateSet]
    groups: Mapping[str, tuple[str, ...]]
    notes: tuple[str, ...]
    skipped: tuple[str, ...]
    channels: Mapping[str, tuple[Channel, ...]]
    file_matrices: frozenset[str]
    keywords: Mapping[str, Mapping[str, str]]


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _without_matrix(gates: GateSet, cause: str) -> GateSet:
    """The gates that can do without the sample's matrix."""
    needy = _compensated(gates)
    reason = f"it needs the sample's compensation, and {cause[:1].lower()}{cause[1:]}"
    return replace(
        gates,
        gates=tuple(gate for gate in gates.gates if gate.path not in needy),
        compensation=None,
        skipped=(*gates.skipped, *(skipped_note(path, reason) for path in needy)),
    )


def _compensated(gates: GateSet) -> dict[GatePath, None]:
    """The gates that use the gate set's matrix, in order."""
    return dict.fromkeys(
        gate.path
        for gate in gates.gates
        if any(axis.compensation is True for axis in axes_of(gate.shape))
    )


def _with_matrix(gates: GateSet, source: EventSource) -> GateSet:
    """Check that the workspace's matrix fits the file, or fill in the file's own."""
    try:
        if gates.compensation is not None:
            gates.compensation.columns([channel.name for channel in source.channels])
            return gates
    except InputError as error:
        unfit = f"The workspace's matrix is not used: {error.cause}."
        return _without_matrix(
            replace(gates, skipped=(*gates.skipped, unfit)), "the matrix does not fit"
        )
    if not _compensated(gates):
        return gates
    try:
        if (found := spillover(source)) is not None:
            return replace(gates, compensation=from_spillover(*found, source.path))
    except InputError as error:
        return _without_matrix(gates, error.cause)
    note = "The gates ask for the file's compensation, but it has none to apply: it is gated as is."
    return replace(gates, notes=(*gates.notes, note))


def _with_stains(source: EventSource, sample: WorkspaceSample) -> tuple[Channel, ...]:
    """The file's channels, with the stains that were typed into the workspace where it has none."""
    typed = {
        name.replace("/", "_"): label
        for key, name in sample.keywords.items()
        if re.fullmatch(r"\$P\d+N", key) and stain(label := sample.keywords.get(f"{key[:-1]}S", ""))
    }
    channels = []
    for channel in source.channels:
        name = channel.name.replace("/", "_")
        label = typed.get(name) or typed.get(f"Comp-{name}", name)
        named = channel.label != channel.name and stain(channel.label)
        keep = named or label.replace("/", "_") == name
        channels.append(channel if keep else replace(channel, label=label))
    return tuple(channels)


def match_samples(workspace: Workspace, sources: Mapping[str, EventSource]) -> Matching:
    """Find the gates of each of ``sources``, which are keyed by sample name.

    Samples are recognised by path, file name, shown name, ``$FIL`` and ``$TOT``. A workspace's
    template, such as a plain Gating-ML file, covers each other sample that has its channels.

    Parameters
    ----------
    workspace
        As `read_workspace` gives it.
    sources
        The folder's samples. No event is read.
    """
    pairing = pair_samples(workspace.samples, sources)
    found = {name: sample.gates for name, sample in pairing.pairs.items()}
    if (template := workspace.template) is not None:
        for name, source in sources.items():
            if name not in found and name not in pairing.ambiguous and bind(template, source).gates:
                found[name] = template
    gates = {name: _with_matrix(found[name], sources[name]) for name in sources if name in found}
    members = {group: set(identifiers) for group, identifiers in workspace.groups.items()}
    groups = {
        name: tuple(group for group in members if pairing.pairs[name].id in members[group])
        if name in pairing.pairs
        else ()
        for name in gates
    }
    file = workspace.path.name
    notes, skipped = [*workspace.notes, *pairing.notes], []
    paired = {sample.id for sample in pairing.pairs.values()}
    if absent := [sample.name for sample in workspace.samples if sample.id not in paired]:
        notes.append(f"No file was found for these samples of {file}: {_listed(absent)}.")
    if unknown := [name for name in sources if name not in gates and name not in pairing.ambiguous]:
        notes.append(f"{file} has no gates for {_listed(unknown)}.")
    if pairing.ambiguous:
        skipped.append(
            f"{file} does not show which of its samples {_listed(pairing.ambiguous)} may be, so "
            "they get no gates. Keep the files in the folders that they were gated in."
        )
    stained = {name: _with_stains(sources[name], one) for name, one in pairing.pairs.items()}
    channels = {name: own for name, own in stained.items() if own != sources[name].channels}
    bare = frozenset(name for name in gates if found[name].compensation is None)
    keywords = {name: sample.keywords for name, sample in pairing.pairs.items()}
    return Matching(gates, groups, tuple(notes), tuple(skipped), channels, bare, keywords)
