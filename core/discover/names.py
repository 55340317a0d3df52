"""The usual names of populations, from a table of rules that a study can extend."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path

import msgspec

from ..cytometry.markers import marker_key
from ..errors import InputError
from ..store.settings import settings_text

TABLE = "cell_types.toml"
_EXAMPLE = 'Write a line for each name, with straight quotes: "Tfh cells" = "CD4+ CXCR5+ CD8-".'
_SIGNS = str.maketrans(dict.fromkeys("‐‑‒–—−⁻", "-") | {"⁺": "+"})
_SAME = {
    **{"cd3e": "cd3", "tcrb": "cd3", "cd8a": "cd8", "cd8b": "cd8", "cd197": "ccr7"},
    **{"cd45r": "b220", "cd335": "nkp46", "mhcii": "hladr", "iaie": "hladr", "gdtcr": "tcrgd"},
    **{"cd235ab": "cd235a", "cd235": "cd235a", "tcrva7 2": "va7 2", "tcrvd2": "vd2"},
}


@dataclass(frozen=True)
class Rule:
    """A name, and the `antigen` of each marker that is positive in such cells, or is not."""

    name: str
    positive: frozenset[str]
    negative: frozenset[str]


def antigen(marker: str) -> str:
    """What a marker is known by in the table: ``CD3(110:114)`` and ``CD3e`` are both CD3."""
    key = marker_key(re.sub(r"(?<=.)\(.*\)$", "", marker))
    return _SAME.get(key, key)


def suggest(rules: tuple[Rule, ...], positive: Mapping[str, bool]) -> Rule | None:
    """The rule that fits best, given whether each marker that can be judged is positive."""
    present = {antigen(marker) for marker, is_positive in positive.items() if is_positive}
    fitting = (r for r in rules if r.positive <= present and not r.negative & present)
    return max(fitting, key=lambda rule: len(rule.positive), default=None)


def study_rules(folder: Path) -> tuple[Rule, ...]:
    """The study's own rules, and then the usual ones for other names."""
    try:
        own = _parse(settings_text(folder / TABLE), folder / TABLE)
    except FileNotFoundError:
        return usual_rules()
    except OSError as error:
        cause = f"cannot be read ({error.strerror})"
        raise InputError(folder / TABLE, cause, "Check the file and its permissions.") from error
    names = {rule.name.casefold() for rule in own}
    return (*own, *(rule for rule in usual_rules() if rule.name.casefold() not in names))


@cache
def usual_rules() -> tuple[Rule, ...]:
    return _parse(resources.files("gatescope.data").joinpath(TABLE).read_text("utf-8"), TABLE)


@cache
def lineage_antigens() -> frozenset[str]:
    """Those that the usual names rest on."""
    return frozenset().union(*(rule.positive | rule.negative for rule in usual_rules()))


def _parse(text: str, source: Path | str) -> tuple[Rule, ...]:
    try:
        table = msgspec.convert(tomllib.loads(text), dict[str, str | list[str]])
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(source, f"the names cannot be read ({error})", _EXAMPLE) from error
    rules = []
    for name, given in table.items():
        for line in [given] if isinstance(given, str) else given:
            # A hyphen within a name, as in HLA-DR, is no sign; but that in CD4-CD8+ is one.
            plain = re.sub(r"-(?=CD\d)", "- ", line.translate(_SIGNS), flags=re.IGNORECASE)
            terms = re.findall(r"[\s,;]*([^+,;]+?)\s*(\+|-(?![^\s,;])|$)", plain.strip(" ,;"))
            if not all(sign for _, sign in terms) or "+" not in dict(terms).values():
                cause = f"{name} has {line!r}: each marker takes a + or a -, and one at least a +"
                raise InputError(source, cause, _EXAMPLE)
            sides = (frozenset(antigen(m) for m, sign in terms if sign == own) for own in "+-")
            rules.append(Rule(" ".join(name.split()), *sides))
    return tuple(rules)
