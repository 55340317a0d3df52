"""Reading a workspace's XML within limits.

Namespaces are dropped: programs disagree on them, and FlowJo 7.5 uses prefixes that it never
declares. A document type definition is refused, so no entity is expanded and nothing is fetched.
"""

import math
import re
from functools import lru_cache
from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ...errors import InputError

MAX_BYTES = 2**30
MAX_DEPTH = 256
MAX_ELEMENTS = 20_000_000
SAVE_AGAIN = "Open it in the program that made it, and save it again."

# Most of a workspace describes plots and reports.
_UNUSED = frozenset(
    {"Graph", "GraphInformation", "LayoutEditor", "TableEditor", "Cytometers", "Statistic"}
    | {"worksheet_element", "statistics_calculations", "display"}
)
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\r"))
_CONTROL_REFERENCE = re.compile(
    rb"&#(?:x0*(?:[0-8bcef]|1[0-9a-f])|0*(?:[0-8]|1[124-9]|2\d|3[01]));", re.I
)
_DECLARATION = re.compile(rb"\A\s*<\?xml[^>]*>")


@lru_cache(maxsize=4096)
def _local(name: str) -> str:
    return name.rpartition(":")[2]


class _Builder:
    """Turns expat's events into a tree, without the parts that hold no gates."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tree = TreeBuilder()
        self.depth = self.elements = 0
        self.unused_below: int | None = None

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self.depth += 1
        self.elements += 1
        if self.depth > MAX_DEPTH:
            self.refuse(f"its XML is nested more than {MAX_DEPTH} deep")
        if self.elements > MAX_ELEMENTS:
            self.refuse(f"it has more than {MAX_ELEMENTS:,} XML elements")
        if self.unused_below is not None:
            return
        if self.depth > 1 and _local(name) in _UNUSED:
            self.unused_below = self.depth
        else:
            self.tree.start(
                _local(name), dict(zip(map(_local, attributes), attributes.values(), strict=True))
            )

    def end(self, name: str) -> None:
        if self.unused_below is None:
            self.tree.end(_local(name))
        elif self.unused_below == self.depth:
            self.unused_below = None
        self.depth -= 1

    def text(self, text: str) -> None:
        if self.unused_below is None and not text.isspace():
            self.tree.data(text)

    def doctype(self, _name: str, system: str | None, _public: str | None, internal: int) -> None:
        if system or internal:  # FlowJo 9 writes an empty one.
            self.refuse("its XML defines entities or refers to another file")

    def refuse(self, cause: str) -> NoReturn:
        raise InputError(self.path, f"{cause}, which is beyond what is read", SAVE_AGAIN)


def _parse(path: Path, data: bytes) -> Element:
    builder = _Builder(path)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.text
    parser.StartDoctypeDeclHandler = builder.doctype
    parser.Parse(data, True)
    return builder.tree.close()


def _mended(data: bytes) -> bytes:
    """Without the control characters and wrong encodings that come from copied FCS keywords."""
    data = _CONTROL_REFERENCE.sub(b"", data.translate(None, _CONTROL_BYTES))
    data = _DECLARATION.sub(b"", data.removeprefix(b"\xef\xbb\xbf"))
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace").encode("utf-8")
    return data


def read_document(path: Path) -> tuple[Element, tuple[str, ...]]:
    """The file's root element, and a note if it had to be mended."""
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            cause = f"it has {size / 2**20:,.0f} MiB, and the limit is {MAX_BYTES / 2**20:,.0f} MiB"
            raise InputError(path, cause, "Save each group of samples as a workspace of its own.")
        data = path.read_bytes()
    except OSError as error:
        cause = f"it cannot be opened ({error.strerror})"
        raise InputError(path, cause, "Check the file's name and permissions.") from None
    fault = None
    for mend in (False, True):
        try:
            root = _parse(path, _mended(data) if mend else data)
        except InputError:
            raise
        except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: its encoding
            fault = fault or error
        else:
            return root, (f"{path.name} has characters that XML forbids; they were mended.",) * mend
    raise InputError(path, f"its XML is damaged or cut short ({fault})", SAVE_AGAIN)


def to_number(text: str | None, what: str) -> float:
    """``text`` as a number, or `ValueError` with a reason for the user."""
    try:
        value = float(text or "")
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise ValueError(
            f"its {what} is missing" if text is None else f"its {what} is not a number"
        )
    return value


def number(element: Element, attribute: str, default: float | None = None) -> float:
    """A numeric attribute. Without a ``default`` it must be there."""
    text = element.get(attribute)
    if default is not None and not text:
        return default
    return to_number(text, f"{element.tag} {attribute}")


def to_count(text: str | None) -> int | None:
    """A stored count, or None where there is none: FlowJo writes -1 until it has calculated."""
    digits = (text or "").strip()
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 19 else None


def is_true(text: str | None) -> bool:
    """An XML Schema Boolean."""
    return (text or "").strip().casefold() in ("true", "1")
