"""SIMD vectors of float32 for numba kernels.

numba vectorises a simple loop by itself, but cannot be told to keep a block of sums in registers.
These few operations are LLVM's portable vector instructions, which become AVX-512, AVX2 or NEON.
They exist only inside compiled functions, and index C-ordered arrays as if flat, without checks.

numba notices only changes to a cached kernel's own file. After editing what kernels import, here or
in `cpu` or `strata`, delete the ``.nbi`` files in the ``__pycache__`` folders.
"""

import operator
from typing import Any

from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable


def _lane_count() -> int:
    """Two registers' worth on x86 and four on ARM: four such sums hide the latency of an FMA."""
    features = config.CPU_FEATURES  # type: ignore[attr-defined]
    if features is None:
        try:
            features = binding.get_host_cpu_features().flatten()
        except RuntimeError:
            features = ""
    return 32 if "+avx512f" in features else 16


LANES = _lane_count()

# An intrinsic is called without its first parameter, which a type checker cannot be told.
intrinsic: Any = extending.intrinsic

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


_vector = _Vector()


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


def _call(builder: Any, name: str, values: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values)


def _spread(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _holds(array: Any, dtype: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == dtype and array.layout == "C"


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """``value`` in every lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(builder, values[0])

    return _vector(types.float32), build


@intrinsic
def load_one(typing: Any, array: Any, at: Any) -> Any:
    """``array.flat[at]`` in every lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, ir.FloatType())
        return _spread(builder, builder.load(address))

    return (_vector(array, types.intp), build) if _holds(array, types.float32) else None


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """``array.flat[at : at + LANES]``."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, _FLOATS), align=4)

    return (_vector(array, types.intp), build) if _holds(array, types.float32) else None


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """``array.flat[at : at + LANES] = vector``; an int32 array takes the whole part."""
    whole = _holds(array, types.int32)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.fptosi(values[2], _INTEGERS) if whole else values[2]
        builder.store(vector, _address(context, builder, signature, values, vector.type), align=4)

    known = whole or _holds(array, types.float32)
    return (types.void(array, types.intp, _vector), build) if known else None


@intrinsic
def add_to(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """``array.flat[at : at + LANES] += vector`` in float64."""
    doubles = ir.VectorType(ir.DoubleType(), LANES)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, doubles)
        total = builder.fadd(builder.load(address, align=8), builder.fpext(values[2], doubles))
        builder.store(total, address, align=8)

    return (types.void(array, types.intp, _vector), build) if _holds(array, types.float64) else None


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, as one instruction where there is one."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "fmuladd", values)

    return _vector(_vector, _vector, _vector), build


@intrinsic
def rint(typing: Any, vector: Any) -> Any:
    """The nearest whole number."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "rint", values)

    return _vector(_vector), build


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def typing(context: Any) -> Any:
        return lambda a, b: _vector if a == b == _vector else None

    @lower_builtin(operation, _Vector, _Vector)
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
