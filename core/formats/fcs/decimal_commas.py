"""A spillover matrix in which commas part both the numbers and their decimals."""

import re
from collections.abc import Iterator, Sequence

_LARGEST_SIZE = 64  # the search grows with the fourth power of the size at worst
_LARGEST_SPILLOVER = 10  # times the diagonal: beyond it, no dye could be compensated
_WHOLE = re.compile(r"[+-]?(?:0|[1-9]\d{0,3}|[1-9]([eE][+-]?\d{1,2}))")
_DECIMALS = re.compile(r"\d+([eE][+-]?\d{1,2})?")


def matrix_readings(pieces: Sequence[str], size: int) -> list[tuple[float, ...]]:
    """The matrices, row by row, that the pieces between the commas can mean; at most two.

    A reading has 1 (or 100) all along its diagonal, and no whole part with a leading zero.
    """
    if size > _LARGEST_SIZE or not size**2 < len(pieces) <= 2 * size**2:
        return []
    return [*_readings(pieces, size, 1), *_readings(pieces, size, 100)][:2]


def _readings(pieces: Sequence[str], size: int, diagonal: float) -> list[tuple[float, ...]]:
    begun: dict[int, list[tuple[float, ...]]] = {0: [()]}  # by the number of pieces used
    for entry in range(size**2):
        longer: dict[int, list[tuple[float, ...]]] = {}
        for used, readings in begun.items():
            for value, end in _numbers(pieces, used):
                on_diagonal = entry % (size + 1) == 0
                if value == diagonal if on_diagonal else abs(value) < _LARGEST_SPILLOVER * diagonal:
                    known = [*longer.get(end, ()), *((*one, value) for one in readings)]
                    longer[end] = list(dict.fromkeys(known))[:2]
        begun = longer
    return begun.get(len(pieces), [])


def _numbers(pieces: Sequence[str], at: int) -> Iterator[tuple[float, int]]:
    """The numbers that can start at a piece, each with the place of the piece after it."""
    if at < len(pieces) and (whole := _WHOLE.fullmatch(pieces[at])):
        yield float(pieces[at]), at + 1
        if not whole[1] and at + 1 < len(pieces) and (rest := _DECIMALS.fullmatch(pieces[at + 1])):
            value = float(f"{pieces[at]}.{pieces[at + 1]}")
            if not (rest[1] and value) or 1 <= abs(int(pieces[at])) <= 9:  # as in 1,5e-05
                yield value, at + 2
