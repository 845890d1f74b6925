"""Arithmetic on sixteen neighbouring numbers at once, inside compiled loops.

The compiler vectorises only short, plain loops by itself, and surrounds each with checks that take longer to compile
and to run than a spectrum of 70 channels does. Lanes add, subtract and multiply, with one another or with a number.
Nothing is checked: each array is two-dimensional and contiguous, with rows that are a multiple of `LANES` long.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16  # float32 values in two registers of most processors, so that one can work while the other waits
_FLAGS = ("contract", "nsz")


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def padded(size: int) -> int:
    """The length of a row that holds so many values."""
    return -(-size // LANES) * LANES


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: _Lanes) -> Any:
    """Lanes as they are, or a number in every lane."""
    if kind == lanes:
        return value
    empty, first = context.get_value_type(lanes)(ir.Undefined), ir.IntType(32)(0)
    one = builder.insert_element(empty, context.cast(builder, value, kind, lanes.dtype), first)
    return builder.shuffle_vector(one, empty, ir.VectorType(first.type, LANES)(None))


def _define(function: Any, emit: Any) -> None:
    """Let an operator take lanes on either side."""

    @type_callable(function)
    def _(_context: Any) -> Any:
        return lambda left, right: next((kind for kind in (left, right) if isinstance(kind, _Lanes)), None)

    def build(context: Any, builder: Any, signature: Any, values: tuple) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *pair, signature.return_type) for pair in pairs))

    for kinds in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
        lower_builtin(function, *kinds)(build)


def lesser(left: Any, right: Any) -> Any:
    """The lesser of each pair."""
    return min(left, right)


_define(lesser, lambda builder, *pair: builder.select(builder.fcmp_ordered("<", *pair), *pair))
for _function in operator.add, operator.iadd:
    _define(_function, lambda builder, *pair: builder.fadd(*pair, flags=_FLAGS))
for _function in operator.sub, operator.isub:
    _define(_function, lambda builder, *pair: builder.fsub(*pair, flags=_FLAGS))
for _function in operator.mul, operator.imul:
    _define(_function, lambda builder, *pair: builder.fmul(*pair, flags=_FLAGS))


def _address(context: Any, builder: Any, array: Any, values: tuple) -> Any:
    place = cgutils.get_item_pointer(
        context, builder, array, context.make_array(array)(context, builder, values[0]), values[1:3]
    )
    return builder.bitcast(place, context.get_value_type(_Lanes(array.dtype)).as_pointer())


def _load(_context: Any, array: Any, row: Any, column: Any) -> tuple:
    """The lanes of ``array[row]`` that begin at a column."""

    def build(context: Any, builder: Any, _signature: Any, values: tuple) -> Any:
        return builder.load(_address(context, builder, array, values), align=4)

    return _Lanes(array.dtype)(array, types.intp, types.intp), build


def _store(_context: Any, array: Any, row: Any, column: Any, value: Any) -> tuple:
    """Write lanes, or one number in each, where `load` reads."""

    def build(context: Any, builder: Any, _signature: Any, values: tuple) -> None:
        lanes = _spread(context, builder, values[3], value, _Lanes(array.dtype))
        builder.store(lanes, _address(context, builder, array, values), align=4)

    return types.none(array, types.intp, types.intp, value), build


def _total(_context: Any, lanes: Any) -> tuple:
    """The sum of the lanes."""

    def build(_context: Any, builder: Any, _signature: Any, values: tuple) -> Any:
        sums, index = values[0], ir.IntType(32)
        while half := sums.type.count // 2:
            halves = (ir.VectorType(index, half)(list(range(start, start + half))) for start in (0, half))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, which) for which in halves))
        return builder.extract_element(sums, index(0))

    return lanes.dtype(lanes), build


load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
total: Any = intrinsic(_total)
