"""The statistical, searching and utility functions of the array API standard."""

from typing import Any

from tilewright import _native
from tilewright._arguments import (
    Axes,
    axis_of,
    choice_of,
    integer_of,
    optional_axes,
    optional_axis,
    optional_dtype,
    real_of,
)
from tilewright._array import Array, build, elementwise, node_of, optional_node
from tilewright._indexing import take
from tilewright._manipulation import moveaxis, reshape
from tilewright._size import expression_of


def reduce_options(axis: Axes, keepdims: bool, dtype: Any = None) -> Any:
    return _native.ReduceOptions(optional_axes(axis), bool(keepdims), optional_dtype(dtype))


def _reduce(name: str, x: Any, axis: Axes, keepdims: bool, dtype: Any = None) -> Array:
    return build("reduce", name, node_of(x), reduce_options(axis, keepdims, dtype))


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


def _spread(method: str, x: Any, axis: Axes, keepdims: bool, correction: Any) -> Array:
    options = reduce_options(axis, keepdims)
    return build(method, node_of(x), options, real_of(correction, "the correction"))


def var(
    x: Any, /, axis: Axes = None, *, correction: float = 0, keepdims: bool = False, ddof: float = 0
) -> Array:
    """`ddof` is NumPy's name for `correction`."""
    return _spread("variance", x, axis, keepdims, correction or ddof)


def std(
    x: Any, /, axis: Axes = None, *, correction: float = 0, keepdims: bool = False, ddof: float = 0
) -> Array:
    return _spread("standard_deviation", x, axis, keepdims, correction or ddof)


def count_nonzero(x: Any, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return build("count_nonzero", node_of(x), reduce_options(axis, keepdims))


def argmax(x: Any, /, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The index of the first maximum, or of the first NaN."""
    return build("position_of", "max", node_of(x), optional_axis(axis), bool(keepdims))


def argmin(x: Any, /, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The index of the first minimum, or of the first NaN."""
    return build("position_of", "min", node_of(x), optional_axis(axis), bool(keepdims))


def _cumulative(name: str, x: Any, axis: int | None, dtype: Any, include_initial: bool) -> Array:
    options = _native.ScanOptions(optional_axis(axis), optional_dtype(dtype), bool(include_initial))
    return build("cumulative", name, node_of(x), options)


def cumulative_sum(
    x: Any, /, axis: int | None = None, *, dtype: Any = None, include_initial: bool = False
) -> Array:
    return _cumulative("sum", x, axis, dtype, include_initial)


def cumulative_prod(
    x: Any, /, axis: int | None = None, *, dtype: Any = None, include_initial: bool = False
) -> Array:
    return _cumulative("prod", x, axis, dtype, include_initial)


def cumsum(x: Any, /, axis: int | None = None, dtype: Any = None) -> Array:
    """NumPy's form of cumulative_sum, which flattens the array if no axis is given."""
    return cumulative_sum(reshape(x, -1) if axis is None else x, axis, dtype=dtype)


def cumprod(x: Any, /, axis: int | None = None, dtype: Any = None) -> Array:
    return cumulative_prod(reshape(x, -1) if axis is None else x, axis, dtype=dtype)


def diff(
    x: Any, /, n: int = 1, axis: int = -1, *, prepend: Any = None, append: Any = None
) -> Array:
    ends = optional_node(prepend), optional_node(append)
    return build("diff", node_of(x), axis_of(axis), integer_of(n, "the order of diff"), *ends)


def argsort(x: Any, /, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Array:
    """It is always stable. NaN is the greatest."""
    lines = moveaxis(x, axis, -1)
    length = expression_of(lines.shape[-1])
    order = build("sorted_positions", node_of(lines), -1, length, bool(descending))
    return moveaxis(order, -1, axis)


def sort(x: Any, /, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Array:
    lines = moveaxis(x, axis, -1)
    return moveaxis(build("sort", node_of(lines), -1, bool(descending)), -1, axis)


def searchsorted(x1: Any, x2: Any, /, side: str = "left", sorter: Any = None) -> Array:
    after_equal = choice_of({"left": False, "right": True}, side, "side")
    ordered = x1 if sorter is None else take(x1, sorter, axis=0)
    return build("search_sorted", node_of(ordered), node_of(x2), after_equal)


def isin(x1: Any, x2: Any, /, *, invert: bool = False) -> Array:
    found = build("is_in", node_of(x1), node_of(x2))
    return elementwise("logical_not", found) if invert else found
