"""Giving each of a folder's samples its gates from a workspace.

Workspaces come from other computers, and files get renamed, so no single clue is enough. Pairs are
ranked by their evidence and taken from the best down. Equal evidence for two pairs decides nothing.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from typing import NamedTuple

from ...cytometry.channels import Channel
from ...cytometry.compensation import from_spillover
from ...cytometry.gates import GateSet
from ...cytometry.gating import bind
from ...cytometry.markers import stain
from ...cytometry.shapes import GatePath, axes_of
from ...errors import InputError
from ...notes import listing
from ..events import EventSource
from ..fcs import spillover
from .gatingml_dialects import header_hash
from .model import Workspace, WorkspaceSample

_EXTENSION = re.compile(r"\.(fcs|lmd)$")
NO_FILE_MATRIX = (
    "The gates ask for the file's compensation, but it has none to apply: it is gated as is."
)


def _fold(name: str) -> str:
    """A file's name without what differs between computers."""
    return _EXTENSION.sub("", unicodedata.normalize("NFC", name).strip().casefold())


@dataclass(frozen=True)
class _Clues:
    """What identifies a sample, on either side."""

    folders: tuple[str, ...]  # the file's name, then its folders, innermost first
    shown: str
    recorded: str  # $FIL
    n_events: int | None
    acquired: tuple[str, str]
    channels: tuple[str, ...]
    header_hash: str = ""

    @classmethod
    def of(
        cls, parts: Sequence[str], shown: str, n_events: int | None, keywords: Mapping[str, str]
    ) -> "_Clues":
        recorded = _fold(keywords.get("$FIL", "").replace("\\", "/").rpartition("/")[2])
        acquired = keywords.get("$DATE", "").strip(), keywords.get("$BTIM", "").strip()
        names = (value for key, value in keywords.items() if re.fullmatch(r"\$P\d+N", key))
        channels = tuple(sorted(name.strip().replace("/", "_") for name in names))
        folders = tuple(_fold(part) for part in reversed(parts) if part)
        return cls(folders, _fold(shown), recorded, n_events, acquired, channels)

    def handles(self) -> set[Hashable]:
        """Two samples that share none of these cannot be a pair."""
        names = {*self.folders[:1], self.shown, self.recorded, self.header_hash} - {""}
        return names | ({(self.n_events, self.acquired[1])} if self.n_events else set())


class _Evidence(NamedTuple):
    """Compared in this order."""

    same_header: bool
    same_size: bool
    same_time: bool
    same_origin: bool  # $FIL does not differ
    path_parts: int
    same_name: bool
    same_recorded_name: bool


def _evidence(entry: _Clues, file: _Clues) -> _Evidence | None:
    same_size = entry.n_events in (None, file.n_events)
    times = zip(entry.acquired, file.acquired, strict=True)
    same_time = all(ours == theirs for ours, theirs in times if ours and theirs)
    parts = zip(entry.folders, file.folders, strict=False)
    path_parts = len(list(takewhile(lambda pair: pair[0] == pair[1], parts)))
    same_name = bool(entry.shown) and entry.shown in (file.shown, *file.folders[:1])
    recorded = bool(file.recorded) and file.recorded in (
        entry.recorded,
        entry.shown,
        *entry.folders[:1],
    )
    same_header = bool(entry.header_hash) and entry.header_hash == file.header_hash
    same_origin = entry.recorded == file.recorded or not (entry.recorded and file.recorded)
    evidence = _Evidence(
        same_header, same_size, same_time, same_origin, path_parts, same_name, recorded
    )
    if same_header or path_parts or same_name:
        return evidence if same_size or same_time else None
    if not (same_size and same_time):
        return None
    if recorded or (entry.recorded and entry.recorded in file.folders[:1]):
        return evidence
    # No name is left. Acquisitions often stop at a round count, which therefore proves nothing.
    distinctive = bool(entry.acquired[1]) or (file.n_events or 0) % 100 != 0
    named_apart = entry.recorded and file.recorded and not entry.acquired[1]
    same_channels = set(file.channels) <= set(entry.channels) or not entry.channels
    return evidence if distinctive and same_channels and not named_apart else None


@dataclass(frozen=True)
class Pairing:
    """Each file's sample in the workspace, how it was found if in doubt, and the undecided."""

    pairs: Mapping[str, WorkspaceSample]
    notes: tuple[str, ...]
    ambiguous: tuple[str, ...]


def _candidates(
    samples: Sequence[WorkspaceSample], sources: Mapping[str, EventSource]
) -> Iterator[tuple[_Evidence, int, str]]:
    files = {
        name: _Clues.of(source.path.absolute().parts, name, source.n_events, source.keywords)
        for name, source in sources.items()
    }
    if any(sample.header_hash for sample in samples):
        files = {
            name: replace(file, header_hash=header_hash(sources[name].path))
            for name, file in files.items()
        }
    index: dict[Hashable, list[str]] = defaultdict(list)
    for name, file in files.items():
        for key in file.handles():
            index[key].append(name)
    for row, sample in enumerate(samples):
        entry = _Clues.of(sample.location.split("/"), sample.name, sample.n_events, sample.keywords)
        entry = replace(entry, header_hash=sample.header_hash)
        for name in sorted({name for key in entry.handles() for name in index.get(key, ())}):
            if (evidence := _evidence(entry, files[name])) is not None:
                yield evidence, row, name


def _caveat(
    evidence: _Evidence, sample: WorkspaceSample, name: str, source: EventSource, files: set[str]
) -> str:
    if not evidence.same_size:
        return (
            f"{name} has {source.n_events:,} events, but had {sample.n_events:,} when it was "
            "gated. The gates are applied; check that it is the same sample."
        )
    if not evidence.same_time:
        return (
            f"{name} was acquired at another time than the workspace says. "
            "The gates are applied; check that it is the same sample."
        )
    linked = sample.location.rpartition("/")[2]
    if _fold(linked) in files and not evidence.path_parts:
        return (
            f"The workspace links {sample.name} to the file {linked}, but its keywords are those "
            f"of {name}, which gets its gates. The stored counts may be another file's."
        )
    if evidence.same_header or evidence.path_parts or evidence.same_name:
        return ""
    clue = "the name recorded in the file" if evidence.same_recorded_name else "its keywords"
    return (
        f"{name} is taken to be the workspace's {sample.name}, by {clue} and its number of events."
    )


def pair_samples(samples: Sequence[WorkspaceSample], sources: Mapping[str, EventSource]) -> Pairing:
    """Pair each file with at most one of the workspace's samples, and the other way round."""
    pairs: dict[str, WorkspaceSample] = {}
    used: set[int] = set()
    ambiguous: dict[str, None] = {}
    notes = []
    files = {_fold(source.path.name) for source in sources.values()}
    ranked = sorted(_candidates(samples, sources), key=lambda found: found[0], reverse=True)
    claims: dict[int | str, int] = defaultdict(int)
    for _, row, name in ranked:
        claims[row] += 1
        claims[name] += 1
    for evidence, level in groupby(ranked, key=lambda found: found[0]):
        rows_of: dict[str, list[int]] = defaultdict(list)
        files_of: dict[int, list[str]] = defaultdict(list)
        for _, row, name in level:
            # A file of another size passes for a sample only where nothing else could be meant.
            plausible = evidence.same_size or claims[row] == claims[name] == 1
            if plausible and row not in used and name not in pairs and name not in ambiguous:
                rows_of[name].append(row)
                files_of[row].append(name)
        used.update(files_of)
        for name, rows in rows_of.items():
            gated = [samples[row] for row in rows if samples[row].gates.gates] or [samples[rows[0]]]
            one_file = all(len(files_of[row]) == 1 for row in rows)
            repeated = len({samples[row].location for row in rows}) == 1 and gated[0].location
            if not one_file or (len(rows) > 1 and not repeated):
                ambiguous[name] = None
                continue
            pairs[name] = gated[0]
            notes.append(_caveat(evidence, gated[0], name, sources[name], files))
            if len(gated) > 1:
                notes.append(
                    f"{name} is in the workspace {len(rows)} times; the first gates are used."
                )
    return Pairing(pairs, tuple(filter(None, notes)), tuple(ambiguous))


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


def _without_matrix(gates: GateSet, cause: str) -> GateSet:
    """The gates that can do without the sample's matrix."""
    reason = f"it needs the sample's compensation, and {cause[:1].lower()}{cause[1:]}"
    return replace(gates.without(dict.fromkeys(_compensated(gates), reason)), compensation=None)


def _compensated(gates: GateSet) -> list[GatePath]:
    """The gates that use the gate set's matrix."""
    return [g.path for g in gates.gates if any(a.compensation is True for a in axes_of(g.shape))]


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
    return replace(gates, notes=(*gates.notes, NO_FILE_MATRIX))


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
        notes.append(f"No file was found for these samples of {file}: {listing(absent)}.")
    if unknown := [name for name in sources if name not in gates and name not in pairing.ambiguous]:
        notes.append(f"{file} has no gates for {listing(unknown)}.")
    if pairing.ambiguous:
        skipped.append(
            f"{file} does not show which of its samples {listing(pairing.ambiguous)} may be, so "
            "they get no gates. Keep the files in the folders that they were gated in."
        )
    stained = {name: _with_stains(sources[name], one) for name, one in pairing.pairs.items()}
    channels = {name: own for name, own in stained.items() if own != sources[name].channels}
    bare = frozenset(name for name in gates if found[name].compensation is None)
    keywords = {name: sample.keywords for name, sample in pairing.pairs.items()}
    return Matching(gates, groups, tuple(notes), tuple(skipped), channels, bare, keywords)
