"""Comparisons of the vectors of `embedding.simd`, for use inside compiled functions."""

from typing import Any

from llvmlite import ir
from numba import types

from ..simd import intrinsic


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``then`` in the lanes where ``a < b``, and ``otherwise`` in the rest."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return then(a, b, then, otherwise), build


@intrinsic
def any_less(typing: Any, a: Any, b: Any) -> Any:
    """Whether ``a < b`` in some lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(values[0].type.count)
        less = builder.bitcast(builder.fcmp_ordered("<", *values), bits)
        return builder.icmp_unsigned("!=", less, bits(0))

    return types.boolean(a, b), build
