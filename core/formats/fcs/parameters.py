"""How each channel is stored, and how its values reach the linear scale."""

import math
from dataclasses import dataclass

from ...cytometry.channels import Channel
from ...cytometry.names import unique_names
from ..events import MAX_CHANNELS
from .text import Text, to_number

_FLOAT_BITS = {"F": 32, "D": 64}
_MAX_DECADES = 30


@dataclass(frozen=True)
class Parameter:
    """A stored value x means ``factor * 10 ** (x * log_step)``, or ``factor * x`` if linear."""

    floating: bool
    bits: int
    used_bits: int
    factor: float
    log_step: float

    @property
    def width(self) -> int:
        """Bytes in the file."""
        return -(-self.bits // 8)


def row_bits(parameters: tuple[Parameter, ...], packed: bool) -> int:
    """The bits that one event takes in the file."""
    return sum(parameter.bits if packed else 8 * parameter.width for parameter in parameters)


def is_time(name: str) -> bool:
    """Whether ``$TIMESTEP`` applies to the channel."""
    return name.casefold() == "time"


def read_parameters(text: Text) -> tuple[tuple[Channel, ...], tuple[Parameter, ...], list[str]]:
    """The data set's channels, their storage, and notes."""
    mode = text.keywords.get("$MODE", "").upper()
    if mode in ("C", "U"):
        raise text.refusal(f"It holds histograms ($MODE {mode}), not a list of events")
    count = text.count("$PAR")
    if not count:
        raise text.refusal("It does not say how many channels it has ($PAR)")
    if count > MAX_CHANNELS:
        raise text.refusal(f"It claims {count:,} channels; the limit is {MAX_CHANNELS:,}")
    numbers = range(1, count + 1)
    labels = [text.keywords.get(f"$P{n}S", "") for n in numbers]
    given = [text.keywords.get(f"$P{n}N") or labels[n - 1] or f"P{n}" for n in numbers]
    names = unique_names(given)
    notes = [
        f"Two channels are called {old}; the later one is shown as {new}."
        for old, new in zip(given, names, strict=True)
        if old != new
    ]
    channels, parameters = [], []
    for n, name, label in zip(numbers, names, labels, strict=True):
        parameter, top, remarks = _parameter(text, n, name)
        channels.append(Channel(name, label, top))
        parameters.append(parameter)
        notes += remarks
    return tuple(channels), tuple(parameters), notes


def is_big_endian(text: Text) -> bool:
    """The byte order that ``$BYTEORD`` gives."""
    given = text.keywords.get("$BYTEORD", "")
    order = given.replace(",", "").replace(" ", "")
    if order and "12345678".startswith(order):
        return False
    if order and "87654321".endswith(order):
        return True
    raise text.refusal(f"Its byte order ($BYTEORD '{given}') is neither little- nor big-endian")


def _storage(text: Text, n: int, name: str) -> tuple[bool, int]:
    kind = (text.keywords.get(f"$P{n}DATATYPE") or text.keywords.get("$DATATYPE", "")).upper()
    if kind == "A":
        raise text.refusal("Its events are ASCII text ($DATATYPE A), which is not read")
    if kind not in ("I", "F", "D"):
        raise text.refusal(f"Its data type ($DATATYPE '{kind}') is not I, F or D")
    bits = text.count(f"$P{n}B")
    if bits is None or not (1 <= bits <= 64 if kind == "I" else bits == _FLOAT_BITS[kind]):
        given = text.keywords.get(f"$P{n}B", "")
        raise text.refusal(f"Channel {name} has no width that fits type {kind} ($P{n}B '{given}')")
    return kind != "I", bits


def _parameter(text: Text, n: int, name: str) -> tuple[Parameter, float, list[str]]:
    floating, bits = _storage(text, n, name)
    decades, at_zero = _amplification(text, n, name)
    stated = text.number(f"$P{n}R") or 0.0
    top = stated if stated > 0 else 262144.0 if floating else 2.0**bits
    used_bits = bits if floating else min(bits, max(1, (math.ceil(top) - 1).bit_length()))
    factor, log_step, notes = 1.0, 0.0, []
    if decades and floating:
        notes.append(f"{name} holds floating-point values, so its log setting ($PnE) is ignored.")
    elif decades:
        if stated < 1:
            raise text.refusal(f"The logarithmic channel {name} has no range ($P{n}R)")
        # Many instruments write 4,0, which the standard says to read as 4,1.
        factor, log_step = at_zero or 1.0, decades / top
        top = 10.0**decades
    elif is_time(name):
        # BD repeats the time step as the channel's gain, which must not be applied as well.
        factor = _scale(text, "$TIMESTEP", notes)
    else:
        factor = 1 / _scale(text, f"$P{n}G", notes)
    return Parameter(floating, bits, used_bits, factor, log_step), min(top * factor, 1e38), notes


def _amplification(text: Text, n: int, name: str) -> tuple[float, float]:
    given = text.keywords.get(f"$P{n}E") or "0,0"
    parts = given.split(",")
    if len(parts) == 4:  # Written with decimal commas.
        parts = [".".join(parts[:2]), ".".join(parts[2:])]
    decades, at_zero = to_number(parts[0]), to_number(parts[1]) if len(parts) > 1 else 0.0
    if decades is None or at_zero is None or len(parts) > 2:
        raise text.refusal(f"The amplification of {name} ($P{n}E '{given}') is not two numbers")
    if not (0 <= decades <= _MAX_DECADES and 0 <= at_zero <= 10.0**_MAX_DECADES):
        raise text.refusal(f"The amplification of {name} ($P{n}E '{given}') is out of range")
    return decades, at_zero


def _scale(text: Text, key: str, notes: list[str]) -> float:
    scale = text.number(key)
    if scale is not None and 1e-15 <= scale <= 1e15:
        return scale
    if text.keywords.get(key) and scale != 0:
        notes.append(f"{key} is '{text.keywords[key]}', which is no scale; 1 is assumed.")
    return 1.0
