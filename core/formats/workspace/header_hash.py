"""The XXH64 hash of an FCS file's HEADER and TEXT, by which Floreada tells files apart."""

import struct
from pathlib import Path

_P1, _P2, _P3 = 0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9
_P4, _P5 = 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5
_MASK = 2**64 - 1


def _rotate(value: int, bits: int) -> int:
    value &= _MASK
    return (value << bits | value >> (64 - bits)) & _MASK


def _round(state: int, word: int) -> int:
    return _rotate(state + word * _P2, 31) * _P1 & _MASK


def xxh64(data: bytes) -> int:
    """Yann Collet's XXH64, with seed 0."""
    stripes, words = len(data) // 32 * 32, len(data) // 8 * 8
    state = _P5
    if stripes:
        lanes = [_P1 + _P2, _P2, 0, -_P1]
        for stripe in struct.iter_unpack("<4Q", data[:stripes]):
            lanes = list(map(_round, lanes, stripe))
        state = sum(map(_rotate, lanes, (1, 7, 12, 18))) & _MASK
        for lane in lanes:
            state = ((state ^ _round(0, lane)) * _P1 + _P4) & _MASK
    state += len(data)
    for (word,) in struct.iter_unpack("<Q", data[stripes:words]):
        state = _rotate(state ^ _round(0, word), 27) * _P1 + _P4
    tail = data[words:]
    if len(tail) >= 4:
        state = _rotate(state ^ int.from_bytes(tail[:4], "little") * _P1, 23) * _P2 + _P3
        tail = tail[4:]
    for byte in tail:
        state = _rotate(state ^ byte * _P5, 11) * _P1
    state &= _MASK
    state = (state ^ state >> 33) * _P2 & _MASK
    state = (state ^ state >> 29) * _P3 & _MASK
    return state ^ state >> 32


def header_hash(path: Path) -> str:
    """The hash, in decimal, of a file up to the end of its TEXT; empty if it is no FCS file."""
    try:
        with path.open("rb") as file:
            start = file.read(26)
            if not start.startswith(b"FCS"):
                return ""
            return str(xxh64(start + file.read(max(int(start[18:]) + 1 - len(start), 0))))
    except (OSError, ValueError):
        return ""
