"""Finding the same population in samples whose gating trees differ.

Two gates at different paths are one population if they have the same name, no sample has both,
they share an axis, one has all the other's ancestors, and their events agree on where they lie in
the tree. This uses no embedding, so the names in a table never change with the markers or the seed;
`population_matches` checks the result against the embeddings, and suggests further matches.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import combinations

from ...cytometry.names import path_key, population_key
from ...cytometry.shapes import GatePath
from ...notes import Note, listing
from ..passes.gating import SampleSummary

LEAST_CONTAINED = 0.8
"""A gate that one sample draws within another must lie this much within it in the others too.
CD69+ among all cells is then not taken for CD69+ among CD4 cells."""
_LEAST_NAMING_SHARE = 0.25  # of the samples: one odd tree does not rename the population for all

Axes = Callable[[str, GatePath], frozenset[str]]
"""The detectors and markers on which a sample's gate is drawn; none for a label."""


@dataclass(eq=False)
class _Variant:
    """A path, with its column in each sample that has it."""

    key: str
    path: GatePath
    columns: dict[str, int] = field(default_factory=dict)


def match_populations(
    summaries: Mapping[str, SampleSummary], axes: Axes, chosen: Mapping[str, str]
) -> tuple[dict[str, str], list[Note]]:
    """Which gates are counted as another, both by their `path_key`; and what to tell the user.

    ``chosen`` is the user's word: a gate's path and that of its match, or ``""`` to keep it apart.
    """
    variants = _variants(summaries)
    groups = {key: [variant] for key, variant in variants.items()}
    fixed = {path_key([typed]): path_key([meant]) for typed, meant in chosen.items()}
    by_name = defaultdict(list)
    for key, variant in variants.items():
        if key not in fixed:
            by_name[population_key(variant.path[-1])].append(variant)
    renamed = {key.rpartition("/")[2]: to.rpartition("/")[2] for key, to in fixed.items() if to}
    for namesakes in by_name.values():
        for first, second in _unambiguous(namesakes, summaries, axes, renamed):
            _join(groups, first.key, second.key)
    targets = {id(group): _namer(group, axes).key for group in groups.values()}
    notes = []
    for typed, meant in chosen.items():
        key, other = path_key([typed]), path_key([meant])
        if other in ("", key) or key not in groups or other not in groups:
            continue
        if not _join(groups, other, key):
            text = f"{typed} is not counted as {meant}, because a sample has both gates."
            notes.append(Note("warning", text))
    matches = {key: targets[id(group)] for key, group in groups.items()}
    return {key: target for key, target in matches.items() if key != target}, notes


def match_notes(own_paths: Mapping[str, Mapping[str, GatePath]]) -> list[Note]:
    """Name the matches, given the sample's own path of each gate that is counted as another."""
    notes = []
    for sample, gates in own_paths.items():
        paths = set(gates.values())
        if tops := {gate: path for gate, path in gates.items() if path[:-1] not in paths}:
            names = listing((path[-1] for path in tops.values()), 2)
            text = (
                f"The gating tree differs from the others' at {names}. Such a gate, with all below "
                "it, is counted with its match. Set-up shows the matches, and can change them."
            )
            details = tuple(f"{'/'.join(p)} is counted as {gate}." for gate, p in tops.items())
            notes.append(Note("info", text, (sample,), details=details))
    return notes


def _variants(summaries: Mapping[str, SampleSummary]) -> dict[str, _Variant]:
    keys = {path: path_key(path) for path in {p for one in summaries.values() for p in one.paths}}
    variants: dict[str, _Variant] = {}
    for sample, summary in summaries.items():
        for column, path in enumerate(summary.paths):
            if keys[path] not in variants:
                variants[keys[path]] = _Variant(keys[path], path)
            variants[keys[path]].columns.setdefault(sample, column)
    return variants


def _unambiguous(
    namesakes: list[_Variant],
    summaries: Mapping[str, SampleSummary],
    axes: Axes,
    renamed: Mapping[str, str],
) -> list[tuple[_Variant, _Variant]]:
    """The pairs that fit, less those of a gate that fits two different gates of one sample."""
    fits: defaultdict[_Variant, list[_Variant]] = defaultdict(list)
    above = {v: {renamed.get(name, name) for name in v.key.split("/")[:-1]} for v in namesakes}
    for a, b in combinations(namesakes, 2):
        if not _apart(a, b) or (above[a] - above[b] and above[b] - above[a]):
            continue
        on_a, on_b = _axes(a, summaries, axes), _axes(b, summaries, axes)
        shared = not on_a or not on_b or bool(on_a & on_b)
        if shared and _lies_within(a, b.path, summaries) and _lies_within(b, a.path, summaries):
            fits[a].append(b)
            fits[b].append(a)
    clear = [v for v, found in fits.items() if all(_apart(*two) for two in combinations(found, 2))]
    return [(a, b) for a in clear for b in fits[a] if b in clear]


def _apart(a: _Variant, b: _Variant) -> bool:
    return a.columns.keys().isdisjoint(b.columns)


def _axes(variant: _Variant, summaries: Mapping[str, SampleSummary], axes: Axes) -> frozenset[str]:
    sample, column = next(iter(variant.columns.items()))
    return axes(sample, summaries[sample].paths[column])


def _lies_within(
    variant: _Variant, other: GatePath, summaries: Mapping[str, SampleSummary]
) -> bool:
    """Whether the gate lies within each ancestor of ``other`` that its own samples have too."""
    names = set(map(population_key, other[:-1])) - set(map(population_key, variant.path[:-1]))
    for name in names:
        inside = total = 0
        for sample, column in variant.columns.items():
            summary = summaries[sample]
            if holders := [c for c, p in enumerate(summary.paths) if population_key(p[-1]) == name]:
                counts = summary.stratum_counts * summary.members[:, column]
                inside += counts[summary.members[:, holders].any(axis=1)].sum()
                total += counts.sum()
        if inside < LEAST_CONTAINED * total:
            return False
    return True


def _join(groups: dict[str, list[_Variant]], kept: str, added: str) -> bool:
    """Put the group of ``added`` into that of ``kept``, unless a sample has a gate in both."""
    first, second = groups[kept], groups[added]
    if first is second:
        return True
    if not all(_apart(a, b) for a in first for b in second):
        return False
    first += second
    groups.update({variant.key: first for variant in second})
    return True


def _namer(group: list[_Variant], axes: Axes) -> _Variant:
    """The shortest of the common paths, whose ancestors all samples have; a drawn one if any."""
    if len(group) == 1:
        return group[0]
    drawn = [v for v in group if axes(next(iter(v.columns)), v.path)] or group
    total = sum(len(variant.columns) for variant in drawn)
    common = [v for v in drawn if len(v.columns) >= _LEAST_NAMING_SHARE * total] or drawn
    return min(common, key=lambda variant: (len(variant.path), -len(variant.columns), variant.key))
