"""What a section of the report is made of. All text is plain: the template escapes it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..core.errors import CannotAnswer, InputError
from ..core.notes import Note
from .messages import explained
from .page import Chart, Figure

_MOST_COLUMNS = 7
_LONG_NAME = 16


@dataclass(frozen=True)
class Text:
    """A paragraph. The ``finding`` of a section also stands on the first page."""

    text: str
    look: str = "plain"


@dataclass(frozen=True)
class Facts:
    values: Mapping[str, str]


@dataclass(frozen=True)
class Notes:
    notes: Sequence[Note]


@dataclass(frozen=True)
class Table:
    """``numbers`` names the columns that are aligned to the right."""

    titles: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Sequence[str] = ()
    look: str = ""


@dataclass(frozen=True)
class Picture:
    figure: Figure
    caption: str = ""


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Group:
    """Parts under a heading. A ``whole`` group is kept on one sheet of paper where it fits."""

    title: str
    parts: Sequence["Part"]
    whole: bool = False


Part = Text | Facts | Notes | Table | Picture | Code | Group


def finding(text: str) -> Text:
    return Text(text, "finding")


def gathered(parts: Iterable[Part]) -> list[Part]:
    """The parts as far as the study can give them, and then the reason why it cannot go on.

    A failure of gatescope's own costs the rest of these parts, and not the report.
    """
    found: list[Part] = []
    try:
        found.extend(parts)
    except Exception as error:
        look = "unanswered" if isinstance(error, CannotAnswer | InputError) else "failed"
        found.append(Text(explained(error), look))
    return found


def picture(chart: Chart, caption: str | None = None) -> Picture:
    """A page's chart, with its own caption unless another is given."""
    return Picture(chart.figure, words(chart.caption) if caption is None else caption)


def words(caption: Any) -> str:
    """A caption's sentences, without the links that lead to other pages of the dashboard."""
    pieces = caption if isinstance(caption, list) else [caption]
    return "".join(piece for piece in pieces if isinstance(piece, str)).strip()


def wide_tables(cells: pd.DataFrame, names: Mapping[str, str]) -> Iterator[Table]:
    """Samples × gates, as tables narrow enough for paper. A missing cell shows as a dash."""
    long_names = max(map(len, cells.index), default=0) > _LONG_NAME
    tables = -(-cells.shape[1] // (_MOST_COLUMNS - 2 * long_names))
    width = -(-cells.shape[1] // max(tables, 1))
    for start in range(0, cells.shape[1], width or 1):
        own = cells.iloc[:, start : start + width].fillna("–")
        titles = [names.get(gate, gate) for gate in own.columns]
        yield Table(["Sample", *titles], list(own.itertuples(name=None)), titles, "wide")


def percent(share: float) -> str:
    """A share, with enough digits that a rare population does not read as 0."""
    if pd.isna(share):
        return "–"
    return f"{share:.2%}" if share >= 0.001 or share == 0 else f"{100 * share:.2g}%"
