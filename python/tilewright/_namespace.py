"""The functions of the Python array API standard. They work on the arrays of a traced function."""

import builtins
import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import ml_dtypes
import numpy as np

from tilewright import _native
from tilewright._array import Array, elementwise, node_of
from tilewright._dtypes import DType, as_dtype, float64
from tilewright._errors import DTypeError, ShapeError, located
from tilewright._size import expression_of
from tilewright._trace import current_trace

Axes = int | Iterable[int] | None


def _elementwise_function(name: str, arity: int) -> Callable[..., Array]:
    def function(*operands: Any) -> Array:
        if len(operands) != arity:
            raise located(DTypeError, f"{name} takes {arity} operands, but got {len(operands)}")
        return elementwise(name, *operands)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`{name}` of each element, with broadcasting."
    return function


# exp, add, maximum, where and the rest: whatever the graph builder knows.
ELEMENTWISE = {
    name: _elementwise_function(name, arity) for name, arity in _native.ELEMENTWISE_ARITIES.items()
}


def _shape(shape: Any) -> list[Any]:
    return [expression_of(size) for size in (shape if isinstance(shape, Iterable) else [shape])]


def _axes(axes: Any) -> list[int]:
    try:
        numbers = [
            operator.index(axis) for axis in (axes if isinstance(axes, Iterable) else [axes])
        ]
    except TypeError:
        raise located(DTypeError, f"{axes!r} is neither an axis nor a tuple of them") from None
    if builtins.any(abs(number) >= 2**63 for number in numbers):
        raise located(ShapeError, f"the axis {axes} is out of range")
    return numbers


def _positions(axes: Any, rank: int) -> list[int]:
    """`axes`, counted from the front."""
    numbers = _axes(axes)
    positions = [axis % rank for axis in numbers if -rank <= axis < rank]
    if len(set(positions)) != len(numbers):
        raise located(ShapeError, f"{axes} does not name distinct axes among {rank} dimensions")
    return positions


def _optional_dtype(dtype: Any) -> DType | None:
    return None if dtype is None else as_dtype(dtype)


def asarray(x: Any, /, *, dtype: Any = None, copy: bool | None = None) -> Array:
    """A traced array for an array, a number or nested lists of numbers."""
    if isinstance(x, (list, tuple)):
        return Array(current_trace().builder.constant(np.asarray(x, _optional_dtype(dtype))))
    node = node_of(x)
    return astype(Array(node), node.dtype if dtype is None else dtype)


def astype(x: Any, dtype: Any, /, *, copy: bool = True) -> Array:
    """Floats saturate in an integer type, and NaN becomes 0."""
    return Array(current_trace().builder.astype(node_of(x), as_dtype(dtype)))


def full(shape: Any, fill_value: Any, *, dtype: Any = None) -> Array:
    builder = current_trace().builder
    return Array(builder.full(_shape(shape), node_of(fill_value), _optional_dtype(dtype)))


def zeros(shape: Any, *, dtype: Any = None) -> Array:
    return full(shape, 0, dtype=float64 if dtype is None else dtype)


def ones(shape: Any, *, dtype: Any = None) -> Array:
    return full(shape, 1, dtype=float64 if dtype is None else dtype)


def full_like(x: Any, /, fill_value: Any, *, dtype: Any = None) -> Array:
    x = asarray(x)
    return full(x.shape, fill_value, dtype=x.dtype if dtype is None else dtype)


def zeros_like(x: Any, /, *, dtype: Any = None) -> Array:
    return full_like(x, 0, dtype=dtype)


def ones_like(x: Any, /, *, dtype: Any = None) -> Array:
    return full_like(x, 1, dtype=dtype)


def reshape(x: Any, /, shape: Any, *, copy: bool | None = None) -> Array:
    return Array(current_trace().builder.reshape(node_of(x), _shape(shape)))


def permute_dims(x: Any, /, axes: Iterable[int]) -> Array:
    return Array(current_trace().builder.permute(node_of(x), _axes(axes)))


def matrix_transpose(x: Any, /) -> Array:
    rank = asarray(x).ndim
    if rank < 2:
        raise located(ShapeError, f"matrix_transpose needs 2 dimensions or more, but got {rank}")
    return moveaxis(x, -1, -2)


def moveaxis(x: Any, source: Axes, destination: Axes, /) -> Array:
    rank = asarray(x).ndim
    sources, destinations = _positions(source, rank), _positions(destination, rank)
    if len(sources) != len(destinations):
        raise located(ShapeError, f"cannot move the axes {source} to {destination}")
    moved = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(rank) if axis not in sources)
    return permute_dims(x, [moved[axis] if axis in moved else next(others) for axis in range(rank)])


def expand_dims(x: Any, /, axis: Axes = 0) -> Array:
    sizes = list(asarray(x).shape)
    for position in sorted(_positions(axis, len(sizes) + len(_axes(axis)))):
        sizes.insert(position, 1)
    return reshape(x, sizes)


def squeeze(x: Any, /, axis: Axes) -> Array:
    shape = asarray(x).shape
    dropped = _positions(axis, len(shape))
    if builtins.any(shape[position] != 1 for position in dropped):
        raise located(ShapeError, f"cannot squeeze axis {axis} of {shape}: its size is not 1")
    return reshape(x, [size for position, size in enumerate(shape) if position not in dropped])


def broadcast_to(x: Any, /, shape: Any) -> Array:
    return Array(current_trace().builder.broadcast_to(node_of(x), _shape(shape)))


def clip(x: Any, /, min: Any = None, max: Any = None) -> Array:
    clipped = asarray(x)
    dtype = clipped.dtype
    if min is not None:
        clipped = elementwise("maximum", clipped, min)
    if max is not None:
        clipped = elementwise("minimum", clipped, max)
    return astype(clipped, dtype)


def matmul(x1: Any, x2: Any, /) -> Array:
    return Array(current_trace().builder.matmul(node_of(x1), node_of(x2)))


def _reduce(name: str, x: Any, axis: Axes, keepdims: bool, dtype: Any = None) -> Array:
    axes = None if axis is None else _axes(axis)
    builder = current_trace().builder
    return Array(builder.reduce(name, node_of(x), axes, bool(keepdims), _optional_dtype(dtype)))


def sum(x: Any, /, axis: Axes = None, *, dtype: Any = None, keepdims: bool = False) -> Array:
    return _reduce("sum", x, axis, keepdims, dtype)


def prod(x: Any, /, axis: Axes = None, *, dtype: Any = None, keepdims: bool = False) -> Array:
    return _reduce("prod", x, axis, keepdims, dtype)


def max(x: Any, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return _reduce("max", x, axis, keepdims)


def min(x: Any, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return _reduce("min", x, axis, keepdims)


def mean(x: Any, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return _reduce("mean", x, axis, keepdims)


def any(x: Any, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return _reduce("any", x, axis, keepdims)


def all(x: Any, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return _reduce("all", x, axis, keepdims)


def _dtype_of(array_or_dtype: Any) -> DType:
    is_array = isinstance(array_or_dtype, Array) or _native.is_array(array_or_dtype)
    return as_dtype(array_or_dtype.dtype if is_array else array_or_dtype)


def result_type(*arrays_and_dtypes: Any) -> DType:
    return functools.reduce(_native.promote_types, map(_dtype_of, arrays_and_dtypes))


def finfo(type: Any, /) -> Any:
    return ml_dtypes.finfo(_dtype_of(type))


def iinfo(type: Any, /) -> Any:
    return np.iinfo(_dtype_of(type))
