"""Matching markers across samples, and keeping different panels apart."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..notes import Note, counted, listing
from .channels import Channel
from .dyes import are_spectral
from .markers import Marker, is_viability, marker_key, sample_markers, stain
from .names import unique_names

# Tubes of one study often share a backbone of half their markers, and must still be kept apart.
_LEAST_SHARED = 0.6  # of the larger set of stains
_MOST_EXCHANGED = 0.15  # of the larger set; one stain may always be exchanged
_TITLE_MARKERS = 4

Signature = frozenset[str]


@dataclass(frozen=True)
class Panel:
    """Samples that can be analysed together.

    Attributes
    ----------
    markers
        What all the samples have, without time and bookkeeping channels.
    columns
        For each sample, the column of every marker that it has.
    default_markers
        The markers to analyse unless the user chooses: ``markers`` without second pulse shapes,
        unstained detectors, barcodes, DNA and image features.
    other_names
        What else the files call a marker, such as ``FL6-A`` for ``Violet610-A``.
    """

    name: str
    samples: tuple[str, ...]
    markers: tuple[str, ...]
    columns: Mapping[str, Mapping[str, int]]
    notes: tuple[Note, ...]
    default_markers: tuple[str, ...]
    other_names: Mapping[str, str]

    def find(self, typed: str, among: Sequence[str] | None = None) -> str | None:
        """The marker that a user means, of ``among`` or else of those that all samples have."""
        markers = self.markers if among is None else among
        if found := find_marker(typed, markers):
            return found
        meant = self.other_names.get(find_marker(typed, list(self.other_names)) or "")
        return meant if meant in markers else None


def match_panels(
    samples: Mapping[str, Sequence[Channel]], aliases: Mapping[str, str]
) -> list[Panel]:
    """Group the samples into panels, the largest first.

    Parameters
    ----------
    samples
        Each sample's channels, by its name.
    aliases
        From a label, a marker or a detector, in any spelling, to the marker that it stands for.
    """
    folded = {marker_key(given): meant for given, meant in aliases.items()}
    by_channels = {c: sample_markers(c, folded) for c in set(map(tuple, samples.values()))}
    viability = _viability_names(by_channels.values(), aliases)
    markers = {
        sample: [
            replace(m, name=viability.get((m.detector, m.name), m.name))
            for m in by_channels[tuple(channels)]
        ]
        for sample, channels in samples.items()
    }
    renamed = {name: one for (_, name), one in viability.items()}
    groups = [{sample: markers[sample] for sample in group} for group in _group(markers)]
    names = unique_names(_title(group, groups) for group in groups)
    return [_panel(n, group, aliases, renamed) for n, group in zip(names, groups, strict=True)]


def find_marker(typed: str, markers: Sequence[str]) -> str | None:
    """The marker that a user means, in any spelling, or None."""
    if typed in markers:
        return typed
    by_key = {marker_key(marker): marker for marker in markers}
    spellings = (typed, stain(typed), stain(re.sub("-[Aa]$", "", typed)))
    return next((by_key[key] for key in map(marker_key, spellings) if key in by_key), None)


def defining_markers(channels: Sequence[Channel]) -> tuple[str, ...]:
    """The markers by which a sample's panel is known again, whatever other samples there are."""
    markers = sample_markers(channels, {})
    signature = _signature(markers)
    return tuple(marker.name for marker in markers if marker.key in signature)


def likeness(defining: Sequence[str], channels: Sequence[Channel]) -> float:
    """The share of `defining_markers` that a sample has in common; 0 if its panel is another."""
    core, own = frozenset(map(marker_key, defining)), _signature(sample_markers(channels, {}))
    return len(own & core) / len(own | core) if _is_variant(own, core, core) else 0.0


def _viability_names(
    layouts: Iterable[Sequence[Marker]], aliases: Mapping[str, str]
) -> dict[tuple[str, str], str]:
    """One name for a detector's viability stain, where samples call it ``Aqua`` and ``L/D``.

    The result is keyed by the detector and the name that gives way.
    """
    own = ([m for m in one if m.role == "stain" and is_viability(m.name)] for one in layouts)
    stains = [found[0] for found in own if len(found) == 1]
    stains.sort(key=lambda m: (m.name in aliases.values(), len(m.name), m.name))
    kept = {marker.detector: marker for marker in stains}
    return {
        (m.detector, m.name): kept[m.detector].name for m in stains if m.key != kept[m.detector].key
    }


def _signature(markers: Sequence[Marker]) -> Signature:
    """What defines a sample's panel: its stains, or its detectors where it names no stain."""
    for role in ("stain", "detector"):
        if keys := frozenset(marker.key for marker in markers if marker.role == role):
            return keys
    return frozenset(marker.key for marker in markers)


def _group(markers: Mapping[str, Sequence[Marker]]) -> list[list[str]]:
    """Each panel starts from the commonest set of stains left, and takes those close to it."""
    alone = {(marker.detector, marker.key) for found in markers.values() for marker in found}
    signatures = {
        sample: _signature([_without_addition(marker, alone) for marker in found])
        for sample, found in markers.items()
    }
    counts = Counter(signatures.values())
    common: dict[Signature, Signature] = {}
    core_of = {}
    for signature in sorted(counts, key=lambda s: (-counts[s], -len(s), sorted(s))):
        close = (f for f in common if _is_variant(signature, f, common[f]))
        core = max(close, key=lambda f: len(f & signature), default=signature)
        common[core] = common.get(core, signature) & signature
        core_of[signature] = core
    groups = [[s for s in markers if core_of[signatures[s]] == core] for core in common]
    return sorted(groups, key=len, reverse=True)


def _without_addition(marker: Marker, alone: set[tuple[str, str]]) -> Marker:
    """``CD3`` for ``CD3-IgD``, where other samples have CD3 alone on that detector.

    An antibody that is added to a detector makes another marker, but not another panel.
    """
    parts = re.split(r"[-/+&,]", marker.name)
    shared = (part for part in parts if (marker.detector, marker_key(part)) in alone)
    return replace(marker, name=next(shared, marker.name))


def _is_variant(signature: Signature, core: Signature, common: Signature) -> bool:
    """Whether this is the panel ``core`` with a few markers missing, added or exchanged."""
    larger = max(len(signature), len(core))
    shared = len(signature & core)
    exchanged = min(len(signature), len(core)) - shared
    enough = shared >= _LEAST_SHARED * larger or (not exchanged and shared == larger - 1)
    left = len(common & signature)
    return (
        enough and exchanged <= max(1, _MOST_EXCHANGED * larger) and left >= max(1, len(core) / 2)
    )


def _title(group: Mapping[str, list[Marker]], groups: Sequence[Mapping[str, list[Marker]]]) -> str:
    """A few markers, those that the other panels lack first."""
    own = next(iter(group.values()))
    shared = frozenset.intersection(*map(_signature, group.values()))
    examples = (next(iter(other.values())) for other in groups if other is not group)
    others = Counter(key for example in examples for key in _signature(example))
    distinctive = sorted((m for m in own if m.key in shared), key=lambda marker: others[marker.key])
    return " ".join(marker.name for marker in distinctive[:_TITLE_MARKERS]) or "No markers"


def _panel(
    name: str,
    group: Mapping[str, list[Marker]],
    aliases: Mapping[str, str],
    renamed: Mapping[str, str],
) -> Panel:
    spellings: dict[str, Counter[str]] = {}
    for markers in group.values():
        for marker in markers:
            spellings.setdefault(marker.key, Counter())[marker.name] += 1
    chosen = {marker_key(meant): meant for meant in aliases.values()}
    shown = {
        key: chosen.get(key) or max(seen, key=lambda s: (seen[s], sum(map(str.isupper, s))))
        for key, seen in spellings.items()
    }
    dyes = _dyes(group)
    other_names = {shown[key]: dye for key, dye in dyes.items()}
    shown |= dyes
    other_names |= {old: shown.get(marker_key(new), new) for old, new in renamed.items()}
    columns = {s: {shown[m.key]: m.column for m in markers} for s, markers in group.items()}
    first = next(iter(group.values()))
    common = [marker for marker in first if spellings[marker.key].total() == len(group)]
    default, left_out = _default(common, shown)
    notes = [*_exchanges(group, shown), *_gaps(group, shown, columns)]
    notes += [Note("warning", text) for text in left_out]
    return Panel(
        name=name,
        samples=tuple(group),
        markers=tuple(shown[marker.key] for marker in common),
        columns=columns,
        notes=tuple(notes),
        default_markers=tuple(shown[marker.key] for marker in default),
        other_names=other_names,
    )


def _dyes(group: Mapping[str, list[Marker]]) -> dict[str, str]:
    """The dye to show for a numbered detector, if it has one dye and no other channel has that."""
    markers = [marker for own in group.values() for marker in own]
    dyes = {(m.key, marker_key(m.dye)): m.dye for m in markers if m.dye}
    of_detector = Counter(key for key, _ in dyes)
    of_name = Counter([*{m.key for m in markers}, *(own for _, own in dyes)])
    return {key: dye for (key, own), dye in dyes.items() if of_detector[key] == of_name[own] == 1}


def _default(common: list[Marker], shown: Mapping[str, str]) -> tuple[list[Marker], list[str]]:
    """The markers to analyse, and notes on the rest."""
    detectors = [shown[marker.key] for marker in common if marker.role == "detector"]
    stained = sum(marker.role == "stain" for marker in common) >= 2
    unwanted = ("auxiliary", "detector") if stained else ("auxiliary",)
    notes = []
    if stained and detectors:
        notes.append(f"Detectors that name no stain are left out by default: {listing(detectors)}.")
    elif detectors and not (stained or are_spectral(detectors)):
        notes.append(
            f"No stain is named for {listing(detectors)}. An alias can give each its marker."
        )
    return [marker for marker in common if marker.role not in unwanted] or common, notes


def _exchanges(group: Mapping[str, list[Marker]], shown: Mapping[str, str]) -> list[Note]:
    """A warning for each detector that does not carry the same stain in all the samples."""
    carried: dict[str, dict[str, list[str]]] = {}
    for sample, markers in group.items():
        for marker in markers:
            if marker.role == "stain":
                stains = carried.setdefault(marker.detector, {})
                stains.setdefault(shown[marker.key], []).append(sample)
    return [
        Note(
            "warning",
            f"Named on one detector, {detector}, in different samples, and kept apart. If they are "
            "the same, join them under Markers in Set-up.",
            about=" and ".join(stains),
            details=tuple(f"{name} in {', '.join(samples)}." for name, samples in stains.items()),
        )
        for detector, stains in carried.items()
        if len(stains) > 1
    ]


def _gaps(
    group: Mapping[str, list[Marker]],
    shown: Mapping[str, str],
    columns: Mapping[str, Mapping[str, int]],
) -> list[Note]:
    """Which samples lack which markers."""
    wanted = (m for markers in group.values() for m in markers if m.role != "auxiliary")
    lacking: dict[tuple[str, ...], list[str]] = {}
    for name in dict.fromkeys(shown[marker.key] for marker in wanted):
        if samples := tuple(sample for sample in group if name not in columns[sample]):
            lacking.setdefault(samples, []).append(name)
    return [
        Note(
            "warning",
            f"Missing from {len(samples)} of {counted(len(group), 'sample')}. Such a marker is not "
            "used to compare samples or to place gates, but no sample is left out for it.",
            about=listing(names),
            details=(f"Missing from {', '.join(samples)}.",),
        )
        for samples, names in lacking.items()
    ]
