"""A row of `LANES` float32 values that kernels keep in vector registers.

numba vectorises a plain loop over lanes too, but stores the running sums to memory at every step.
These functions work inside kernels only. LLVM maps them to whatever vectors the processor has.
"""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import models, register_model

from rarecast_models.kernels.instructions import operation

LANES = 32

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name=f"lanes{LANES}")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


register_model(_LanesType)(_LanesModel)
_LANES = _LanesType()


def _pointer(builder: Any, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@operation(_LANES)
def zeros(builder: Any) -> Any:
    return _VECTOR(None)


@operation(_LANES)
def load(builder: Any, array: Any, offset: Any) -> Any:
    """Read lanes from a C-order float32 array, `offset` items from its start."""
    return builder.load(_pointer(builder, array, offset), align=4)


@operation(_LANES)
def repeat(builder: Any, array: Any, offset: Any) -> Any:
    """Fill every lane with one item of a C-order float32 array."""
    return _repeat(builder, builder.load(builder.gep(array, [offset])))


@operation(types.int64)
def store(builder: Any, array: Any, offset: Any, lanes: Any) -> Any:
    builder.store(lanes, _pointer(builder, array, offset), align=4)
    return offset


@operation(_LANES)
def add(builder: Any, first: Any, second: Any) -> Any:
    return builder.fadd(first, second)


@operation(_LANES)
def add_square(builder: Any, total: Any, first: Any, second: Any) -> Any:
    """Return `total + (first - second) ** 2`."""
    gap = builder.fsub(first, second)
    return builder.fadd(total, builder.fmul(gap, gap, flags=["contract"]), flags=["contract"])


@operation(_LANES)
def clip(builder: Any, lanes: Any, low: Any, high: Any) -> Any:
    """Limit each lane to its range. A range of NaN gives NaN."""
    raised = builder.select(builder.fcmp_ordered(">", lanes, low), lanes, low)
    return builder.select(builder.fcmp_ordered("<", raised, high), raised, high)


@operation(types.int64)
def at_most(builder: Any, lanes: Any, limit: Any) -> Any:
    """Return a bit for each lane that is no more than the float32 `limit`, and not NaN."""
    passed = builder.fcmp_ordered("<=", lanes, _repeat(builder, limit))
    return builder.zext(builder.bitcast(passed, ir.IntType(LANES)), ir.IntType(64))


@operation(types.float32)
def least(builder: Any, lanes: Any, bits: Any) -> Any:
    """Return the least of the lanes whose bit is set, or infinity. None of those may be NaN."""
    chosen = builder.trunc(bits, ir.IntType(LANES))
    chosen = builder.bitcast(chosen, ir.VectorType(ir.IntType(1), LANES))
    lanes = builder.select(chosen, lanes, _VECTOR([float("inf")] * LANES))
    while (half := lanes.type.count // 2) > 0:
        positions = ir.VectorType(ir.IntType(32), half)
        low = builder.shuffle_vector(lanes, lanes, positions(list(range(half))))
        high = builder.shuffle_vector(lanes, lanes, positions(list(range(half, 2 * half))))
        lanes = builder.select(builder.fcmp_ordered("<", low, high), low, high)
    return builder.extract_element(lanes, ir.IntType(32)(0))
