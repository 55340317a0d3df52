"""The gates of a cohort: one name for a gate that the samples spell or place differently."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from ...cytometry.names import path_key
from ...cytometry.shapes import GatePath
from ...lookup import only
from ..loading.discovery import shortest_unique

_Key = tuple[str, int]
"""A `path_key`, and a number that keeps two gates of one sample apart if they share it."""


@dataclass(frozen=True)
class GateIndex:
    """A gate's name is its path joined by ``/``.

    Attributes
    ----------
    paths
        Each gate's path in the cohort, parents before their children.
    columns
        For each sample, the place of each of its gates in that sample's summary.
    own_paths
        For each sample, the paths of its gates as it has them, in the order of its summary.
    """

    paths: Mapping[str, GatePath]
    columns: Mapping[str, Mapping[str, int]]
    own_paths: Mapping[str, Sequence[GatePath]]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.paths)

    @cached_property
    def short(self) -> dict[str, str]:
        """Each gate's own name, with as many parents as it takes to be unique."""
        return dict(zip(self.paths, shortest_unique(list(self.paths.values())), strict=True))

    @cached_property
    def parents(self) -> dict[str, str | None]:
        """Each gate's parent in the cohort. `own_parents` has a single sample's."""
        names = {path: name for name, path in self.paths.items()}
        return {name: names.get(path[:-1]) for name, path in self.paths.items()}

    def own_parents(self, sample: str) -> dict[str, str | None]:
        """The gate that each of a sample's gates was drawn within, if the sample has it."""
        paths = self.own_paths[sample]
        names = {paths[column]: name for name, column in self.columns[sample].items()}
        return {name: names.get(path[:-1]) for path, name in names.items()}

    def is_within(self, gate: str, ancestor: str) -> bool:
        """Whether ``gate`` lies below ``ancestor`` in the hierarchy."""
        path, top = self.paths[gate], self.paths[ancestor]
        return len(path) > len(top) and path[: len(top)] == top

    def respell(self, name: str) -> str:
        """Today's name of a gate that was saved under this one; the name itself if none has it."""
        return self.find(name) or name

    def find(self, typed: str) -> str | None:
        """The gate meant by a path, any sample's own path, or its last parts, in any case."""
        if typed in self.paths:
            return typed
        wanted = path_key([typed.strip("/")])
        if wanted in self._by_key:
            return only(self._by_key[wanted])
        ending = (names for key, names in self._by_key.items() if key.endswith("/" + wanted))
        return only(name for names in ending for name in names)

    @cached_property
    def _by_key(self) -> dict[str, set[str]]:
        found: defaultdict[str, set[str]] = defaultdict(set)
        own = {(self.own_paths[s][c], g) for s, at in self.columns.items() for g, c in at.items()}
        for path, name in [*own, *((path, name) for name, path in self.paths.items())]:
            found[path_key(path)].add(name)
        return dict(found)


def index_gates(
    samples: Mapping[str, Sequence[GatePath]], matches: Mapping[str, str] | None = None
) -> GateIndex:
    """Name the samples' gates. Those with the same path are one, named by its commonest spelling.

    ``matches`` maps the `path_key` of a gate to that of the gate which it is counted as.
    """
    matches = matches or {}

    def counted_as(key: _Key) -> _Key:
        return key if key[1] else (matches.get(key[0], key[0]), 0)

    trees = {tuple(paths): _keys(paths) for paths in set(map(tuple, samples.values()))}
    spellings: defaultdict[_Key, Counter[GatePath]] = defaultdict(Counter)
    for own in samples.values():
        for key, path in zip(trees[tuple(own)], own, strict=True):
            spellings[counted_as(key)][path] += counted_as(key) == key
    # A label "T/CD4" is a workspace's ("T", "CD4"): the form that shows the hierarchy wins.
    best = {
        key: max(seen, key=lambda path: (seen[path] > 0, len(path), seen[path]))
        for key, seen in spellings.items()
    }
    paths = _nested(best, matches)
    rank = {paths[key]: place for place, key in enumerate(best)}
    ordered = sorted(
        rank, key=lambda path: [rank.get(path[: d + 1], rank[path]) for d in range(len(path))]
    )
    names = {key: "/".join(path) for key, path in paths.items()}
    by_tree = {
        tree: {names[counted_as(key)]: column for column, key in enumerate(keys)}
        for tree, keys in trees.items()
    }
    columns = {sample: by_tree[tuple(own)] for sample, own in samples.items()}
    return GateIndex({"/".join(path): path for path in ordered}, columns, samples)


def _nested(best: Mapping[_Key, GatePath], matches: Mapping[str, str]) -> dict[_Key, GatePath]:
    """Each gate's path, below the path that its parent has in the cohort."""
    exact = {path: key for key, path in best.items()}
    paths: dict[_Key, GatePath] = {}
    taken: set[str] = set()

    def place(key: _Key, below: frozenset[_Key]) -> GatePath:
        if key not in paths:
            parent, own = best[key][:-1], best[key][-1].strip()
            above = exact.get(parent) or (matches.get(path_key(parent), path_key(parent)), 0)
            if parent and above in best and above not in below | {key}:
                parent = place(above, below | {key})
            names = (own if number == 1 else f"{own} ({number})" for number in count(key[1] + 1))
            paths[key] = (*parent, next(n for n in names if "/".join((*parent, n)) not in taken))
            taken.add("/".join(paths[key]))
        return paths[key]

    for key in sorted(best, key=lambda key: len(best[key])):
        place(key, frozenset())
    return paths


def _keys(paths: Sequence[GatePath]) -> list[_Key]:
    seen: Counter[str] = Counter()
    keys = {}
    for path in sorted(paths, key=lambda path: (-len(path), path)):
        key = path_key(path)
        keys[path] = (key, seen[key])
        seen[key] += 1
    return [keys[path] for path in paths]
