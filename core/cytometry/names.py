"""When two spellings are one population, the order of names, and names that repeat."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

UNGATED = "ungated"


@lru_cache(maxsize=16384)
def population_key(name: str) -> str:
    """The name without case or spacing. Signs stay: ``CD4+`` is not ``CD4-``."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    plain = re.sub("[\u2010-\u2015\u2212]", "-", plain)
    # A space between digits stays, or "cluster 1 2" would be "cluster 12".
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(plain.split()))


def path_key(path: Iterable[str]) -> str:
    """The same for all spellings of a gate's path, whether or not ``/`` joins its parts."""
    return "/".join(population_key(piece) for part in path for piece in part.split("/"))


def natural_key(name: str) -> list[tuple[int, int, str]]:
    """Sorts ``P2`` before ``P10``."""
    return [
        (0, int(piece), piece) if piece.isdecimal() else (1, 0, piece.casefold())
        for piece in re.split(r"(\d+)", name)
    ]


def unique_names(names: Iterable[str]) -> list[str]:
    """The names, with ``(2)``, ``(3)``... after those that came before."""
    given = list(names)
    taken = set(given)
    repeats: dict[str, int] = {}
    unique = []
    for name in given:
        told_apart = name
        if name in repeats:
            while told_apart in taken:
                repeats[name] += 1
                told_apart = f"{name} ({repeats[name]})"
            taken.add(told_apart)
        repeats.setdefault(name, 1)
        unique.append(told_apart)
    return unique
