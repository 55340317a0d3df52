"""Beckman Coulter's LMD files, which hold the same events twice.

The first data set is a compensated 10-bit copy that carries the stains, the date and the
compensation settings. The second has the full resolution, uncompensated, and few keywords.
"""

import re
from dataclasses import replace

from ...cytometry.channels import Channel
from .data import FcsData
from .text import to_number

_SHARED_KEYS = ("$DATE", "$BTIM", "$ETIM", "$FIL", "$CYT", "$SRC", "$SMNO", "$INST", "$OP")
_PULSES = {"INT": "A", "PEAK": "H", "TOF": "W"}


def is_lmd(sets: list[FcsData]) -> bool:
    """Whether the data sets are one acquisition at two resolutions."""
    if len(sets) != 2:
        return False
    first, second = sets
    if first.path.suffix.lower() == ".lmd":
        return first.n_events == second.n_events or _resolution(first) != _resolution(second)
    return first.n_events == second.n_events and first.version < "3" <= second.version


def full_resolution(sets: list[FcsData]) -> FcsData:
    """The finer data set, with the stains and settings that only the coarser one has."""
    coarse, fine = sorted(sets, key=_resolution)
    stains = {_detector(c.name): c.label for c in coarse.channels if c.label not in ("", c.name)}
    channels = tuple(
        replace(c, label=c.label or stains.get(_detector(c.name), "")) for c in fine.channels
    )
    borrowed = {key: coarse.keywords[key] for key in _SHARED_KEYS if key in coarse.keywords}
    if matrix := _spillover(coarse, channels):
        borrowed["$SPILLOVER"] = matrix
    note = "The file holds its events twice; the full-resolution copy is used."
    keywords = borrowed | dict(fine.keywords)
    return replace(fine, channels=channels, keywords=keywords, notes=(*fine.notes, note))


def _resolution(data: FcsData) -> int:
    bits = sorted(parameter.used_bits for parameter in data.parameters)
    return bits[len(bits) // 2]


def _detector(name: str) -> tuple[str, str]:
    """``FL1 Log``, ``FL1 INT LOG``, ``FL1`` and ``FL1-A`` are all ("FL1", "A")."""
    stem, *rest = re.split(r"[ -]+", name.upper())
    pulses = [_PULSES.get(word, word) for word in rest if word not in ("LIN", "LOG")]
    return stem, pulses[0] if pulses else "A"


def _spillover(coarse: FcsData, channels: tuple[Channel, ...]) -> str:
    """A ``$SPILLOVER`` value from ``$DFCiTOj``, the percentage of FLi that is seen in FLj."""
    names = {_detector(channel.name): channel.name for channel in channels}
    numbers = [n for n in range(1, 17) if (f"FL{n}", "A") in names]
    percent = {
        (i, j): to_number(coarse.keywords.get(f"$DFC{i}TO{j}", "")) or 0.0
        for i in numbers
        for j in numbers
    }
    if not any(percent.values()):
        return ""
    entries = [str(1.0 if i == j else value / 100) for (i, j), value in percent.items()]
    return ",".join([str(len(numbers)), *(names[f"FL{n}", "A"] for n in numbers), *entries])
