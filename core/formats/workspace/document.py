"""Reading a workspace's XML within limits. No entity is expanded, and nothing is fetched."""

import io
import math
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, SubElement

from lxml import etree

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
# XML forbids control characters, which FlowJo copies from FCS keywords all the same.
_FORBIDDEN = re.compile(
    rb"\A\s+|[\0-\x08\x0b\x0c\x0e-\x1f]"
    rb"|&#(?:x0*(?:[0-8bcef]|1[0-9a-f])|0*(?:[0-8]|1[124-9]|2\d|3[01]));",
    re.IGNORECASE,
)
_NUMBER = "#"  # The attribute for `element_number`: no XML attribute can have this name.

_Events = Iterator[tuple[str, Any]]
_Tree = TypeVar("_Tree")


def read_document(path: Path) -> tuple[Element, tuple[str, ...]]:
    """The parts of a file that bear on gates, and a note if it had to be mended.

    Namespaces are dropped: programs disagree on them, and FlowJo 7.5 never declares its prefixes.
    """
    return _parse(path, _gating_parts)


def read_whole_document(path: Path) -> tuple[Any, list[Any]]:
    """A file's whole lxml tree, for a writer, and its elements as ``Gate.element`` numbers them."""
    elements, _ = _parse(path, lambda events: [one for event, one in events if event == "start"])
    return elements[0].getroottree(), elements


def element_number(element: Element) -> int | None:
    """An element's place among all those of its file, in document order and from 0."""
    return to_count(element.get(_NUMBER))


def _parse(path: Path, build: Callable[[_Events], _Tree]) -> tuple[_Tree, tuple[str, ...]]:
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            cause = f"it has {size / 2**20:,.0f} MiB, and the limit is {MAX_BYTES / 2**20:,.0f} MiB"
            raise InputError(path, cause, "Save each group of samples as a workspace of its own.")
        data = path.read_bytes()
    except OSError as error:
        cause = f"it cannot be opened ({error.strerror})"
        raise InputError(path, cause, "Check the file's name and permissions.") from None
    faults = []
    for mend in (False, True):
        events = etree.iterparse(
            io.BytesIO(_FORBIDDEN.sub(b"", data) if mend else data),
            ("start", "end"),
            resolve_entities=False,
            no_network=True,
            huge_tree=True,  # layouts hold pictures; the limits that matter are checked here
            recover=True,  # passes over undeclared prefixes; any graver error is in the log
        )
        try:
            tree = build(_within_limits(path, events))
        except (etree.XMLSyntaxError, UnicodeError) as error:
            faults.append(str(error))
            continue
        errors = events.error_log.filter_from_fatals()
        grave = [error for error in errors if error.type != etree.ErrorTypes.ERR_INVALID_ENCODING]
        if not grave:
            note = f"{path.name} has characters that its XML does not allow; they are ignored."
            return tree, (note,) if mend or errors else ()
        faults.append(f"line {grave[0].line}: {grave[0].message}")
    raise InputError(path, f"its XML is damaged or cut short ({faults[0]})", SAVE_AGAIN)


def _within_limits(path: Path, events: _Events) -> _Events:
    depth = elements = 0
    for event, element in events:
        depth += 1 if event == "start" else -1
        elements += event == "start"
        if elements == 1 and _has_definitions(element.getroottree().docinfo):
            cause = "its XML defines entities or refers to another file"
        elif depth > MAX_DEPTH:
            cause = f"its XML is nested more than {MAX_DEPTH} deep"
        elif elements > MAX_ELEMENTS:
            cause = f"it has more than {MAX_ELEMENTS:,} XML elements"
        else:
            yield event, element
            continue
        raise InputError(path, f"{cause}, which is beyond what is read", SAVE_AGAIN)


def _has_definitions(info: Any) -> bool:
    """FlowJo 9 writes an empty document type, which does not count."""
    return bool(info.system_url or (info.internalDTD is not None and info.internalDTD.entities()))


@lru_cache(maxsize=4096)
def local_name(name: str) -> str:
    """A tag or an attribute without its namespace or prefix."""
    return name.rpartition("}")[2].rpartition(":")[2]


def _gating_parts(events: _Events) -> Element:
    """Copy the elements that are used, and free lxml's own as they end."""
    holder = Element("")
    copies: list[Element | None] = [holder]
    count = 0
    for event, element in events:
        if event == "start":
            parent, tag, copy = copies[-1], local_name(element.tag), None
            if parent is not None and (parent is holder or tag not in _UNUSED):
                copy = SubElement(parent, tag, {local_name(k): v for k, v in element.items()})
                copy.set(_NUMBER, str(count))
            copies.append(copy)
            count += 1
        else:
            if (copy := copies.pop()) is not None and (text := element.text) and text.strip():
                copy.text = text
            element.clear()
    return next(iter(holder), holder)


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
