"""Names that a person typed, matched with the names that exist."""

import difflib
from collections.abc import Callable, Iterable, Sequence

from .errors import InputError
from .notes import listing

Finder = Callable[[str], str | None]


def resolve(typed: Iterable[str], find: Finder) -> tuple[list[str], list[str]]:
    """The names found and the pieces not found.

    Commas separate names, except where they belong to one, as in FlowJo's ``Q1: CD4- , CD8+``.
    """
    found, unknown = [], []
    for text in typed:
        pieces = text.split(",")
        while pieces:
            for length in range(len(pieces), 0, -1):
                if name := find(",".join(pieces[:length]).strip()):
                    found.append(name)
                    break
            if name is None and pieces[0].strip():
                unknown.append(pieces[0].strip())
            pieces = pieces[length:]
    return list(dict.fromkeys(found)), unknown


def not_found(source: str, noun: str, typed: str, names: Sequence[str]) -> InputError:
    """The refusal of a name that matches nothing, or several things."""
    close = [name for name in names if typed.casefold() in name.casefold()]
    close = close or difflib.get_close_matches(typed, names, 3)
    if close:
        remedy = f"Did you mean {' or '.join(close[:5])}?"
    else:
        remedy = f"Choose from {listing(names, 40)}." if names else "This study has none."
    return InputError(source, f"{typed!r} does not name one {noun} of this study", remedy)


def only(names: Iterable[str]) -> str | None:
    """The one name among ``names``, if there is exactly one."""
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else None
