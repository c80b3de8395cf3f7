"""The functions of the array API standard that make arrays.

All arrays of a function are on the device that it runs on, so `device=` changes nothing. No array
shares its elements with another, so neither does `copy=`.
"""

from typing import Any

from tilewright._arguments import (
    choice_of,
    integer_of,
    is_integer,
    optional_dtype,
    real_of,
    shape_of,
)
from tilewright._array import Array, build, build_several, node_of
from tilewright._dtypes import DType, as_dtype, float64, int64
from tilewright._size import expression_of
from tilewright._trace import current_trace


def _dtype_or(dtype: Any, default: DType) -> DType:
    return default if dtype is None else as_dtype(dtype)


def asarray(x: Any, /, *, dtype: Any = None, device: Any = None, copy: bool | None = None) -> Array:
    """A traced array for an array, a number or nested lists of numbers."""
    if isinstance(x, (list, tuple, range)):
        return Array(current_trace().listed(x, optional_dtype(dtype)))
    node = node_of(x)
    return build("astype", node, _dtype_or(dtype, node.dtype))


def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Array:
    """Floats saturate in an integer type, and NaN becomes 0."""
    return build("astype", node_of(x), as_dtype(dtype))


def full(shape: Any, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Array:
    return build("full", shape_of(shape), node_of(fill_value), optional_dtype(dtype))


def zeros(shape: Any, *, dtype: Any = None, device: Any = None) -> Array:
    return full(shape, 0, dtype=_dtype_or(dtype, float64))


def ones(shape: Any, *, dtype: Any = None, device: Any = None) -> Array:
    return full(shape, 1, dtype=_dtype_or(dtype, float64))


def full_like(x: Any, /, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Array:
    x = asarray(x)
    return full(x.shape, fill_value, dtype=_dtype_or(dtype, x.dtype))


def zeros_like(x: Any, /, *, dtype: Any = None, device: Any = None) -> Array:
    return full_like(x, 0, dtype=dtype)


def ones_like(x: Any, /, *, dtype: Any = None, device: Any = None) -> Array:
    return full_like(x, 1, dtype=dtype)


empty = zeros
empty_like = zeros_like


def arange(
    start: Any, /, stop: Any = None, step: Any = 1, *, dtype: Any = None, device: Any = None
) -> Array:
    """Integer bounds may be symbolic sizes."""
    if stop is None:
        start, stop = 0, start
    if all(map(is_integer, (start, stop, step))):
        bounds = expression_of(start), expression_of(stop)
        return build("arange", *bounds, integer_of(step, "a step"), _dtype_or(dtype, int64))
    reals = (
        float(int(number)) if is_integer(number) else real_of(number, "each bound of arange")
        for number in (start, stop, step)
    )
    return build("arange_of_floats", *reals, _dtype_or(dtype, float64))


def linspace(
    start: Any,
    stop: Any,
    /,
    num: Any = 50,
    *,
    dtype: Any = None,
    device: Any = None,
    endpoint: bool = True,
) -> Array:
    bounds = node_of(start), node_of(stop)
    return build("linspace", *bounds, expression_of(num), bool(endpoint), _dtype_or(dtype, float64))


def eye(
    n_rows: Any, n_cols: Any = None, /, k: Any = 0, *, dtype: Any = None, device: Any = None
) -> Array:
    sizes = map(expression_of, (n_rows, n_rows if n_cols is None else n_cols, k))
    return build("eye", *sizes, _dtype_or(dtype, float64))


def tril(x: Any, /, k: Any = 0) -> Array:
    return build("triangle", node_of(x), True, expression_of(k))


def triu(x: Any, /, k: Any = 0) -> Array:
    return build("triangle", node_of(x), False, expression_of(k))


def meshgrid(*arrays: Any, indexing: str = "xy") -> tuple[Array, ...]:
    swaps_first_two = choice_of({"xy": True, "ij": False}, indexing, "indexing")
    return build_several("meshgrid", [node_of(x) for x in arrays], swaps_first_two)
