"""The gates of a cohort: one name for a gate that the samples spell differently."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from ...cytometry.names import path_key
from ...cytometry.shapes import GatePath
from ..loading.discovery import shortest_unique
from ..lookup import only


@dataclass(frozen=True)
class GateIndex:
    """A gate's name is its path joined by ``/``. ``paths`` lists each parent before its children.

    ``columns`` gives, for each sample, the place of each of its gates in that sample's summary.
    """

    paths: Mapping[str, GatePath]
    columns: Mapping[str, Mapping[str, int]]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.paths)

    @cached_property
    def short(self) -> dict[str, str]:
        """Each gate's own name, with as many parents as it takes to be unique."""
        return dict(zip(self.paths, shortest_unique(list(self.paths.values())), strict=True))

    @cached_property
    def parents(self) -> dict[str, str | None]:
        names = {path: name for name, path in self.paths.items()}
        return {name: names.get(path[:-1]) for name, path in self.paths.items()}

    def is_within(self, gate: str, ancestor: str) -> bool:
        """Whether ``gate`` lies below ``ancestor`` in the hierarchy."""
        path, top = self.paths[gate], self.paths[ancestor]
        return len(path) > len(top) and path[: len(top)] == top

    def respell(self, name: str, sample: str = "") -> str:
        """Today's spelling of a saved gate name, or the name itself if no gate has it."""
        if name in self.paths:
            return name
        return only(gate for gate in self.paths if path_key([gate]) == path_key([name])) or name

    def find(self, typed: str) -> str | None:
        """The gate meant by a path or by its last parts, in any letter case."""
        if typed in self.paths:
            return typed
        wanted = path_key(typed.strip("/").split("/"))
        keys = {name: path_key(path) for name, path in self.paths.items()}
        whole = only(name for name, key in keys.items() if key == wanted)
        return whole or only(name for name, key in keys.items() if key.endswith("/" + wanted))


def index_gates(samples: Mapping[str, Sequence[GatePath]]) -> GateIndex:
    """Match the samples' gates by path. The commonest spelling names each."""
    spellings: defaultdict[tuple[str, int], Counter[GatePath]] = defaultdict(Counter)
    keyed = {sample: _keys(paths) for sample, paths in samples.items()}
    for sample, keys in keyed.items():
        for key, path in zip(keys, samples[sample], strict=True):
            spellings[key][path] += 1
    # A label file's "T/CD4" is a workspace's ("T", "CD4"): the form that shows the hierarchy wins.
    best = {key: max(seen, key=lambda p: (len(p), seen[p])) for key, seen in spellings.items()}
    paths: dict[tuple[str, int], GatePath] = {}
    for key, path in sorted(best.items(), key=lambda item: len(item[1])):
        parent = path[:-1]
        if parent not in paths.values():
            parent = paths.get((path_key(parent), 0), parent) if parent else ()
        own, taken = path[-1].strip(), {"/".join(other) for other in paths.values()}
        names = (own if number == 1 else f"{own} ({number})" for number in count(key[1] + 1))
        paths[key] = (*parent, next(n for n in names if "/".join((*parent, n)) not in taken))
    rank = {paths[key]: place for place, key in enumerate(best)}
    ordered = sorted(
        rank, key=lambda path: [rank.get(path[: d + 1], rank[path]) for d in range(len(path))]
    )
    columns = {
        sample: {"/".join(paths[key]): column for column, key in enumerate(keys)}
        for sample, keys in keyed.items()
    }
    return GateIndex({"/".join(path): path for path in ordered}, columns)


def _keys(paths: Sequence[GatePath]) -> list[tuple[str, int]]:
    """Two gates of one sample stay apart even where their names fold to the same key."""
    ordered = sorted(paths, key=lambda path: (-len(path), path))
    seen: Counter[str] = Counter()
    keys = {}
    for path in ordered:
        keys[path] = (path_key(path), seen[path_key(path)])
        seen[path_key(path)] += 1
    return [keys[path] for path in paths]
