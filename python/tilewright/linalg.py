"""Products of arrays. Those of the array API standard's main namespace are in `tw` too."""

from typing import Any

from tilewright._arguments import (
    Axes,
    axes_of,
    axis_of,
    integer_of,
    is_integer,
    listed,
    optional_dtype,
    real_of,
)
from tilewright._array import Array, build, node_of
from tilewright._errors import DTypeError, InputError, located
from tilewright._manipulation import matrix_transpose
from tilewright._size import expression_of
from tilewright._statistics import reduce_options, sum

__all__ = [
    "cross",
    "diagonal",
    "einsum",
    "matmul",
    "matrix_transpose",
    "outer",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


def matmul(x1: Any, x2: Any, /, *, dtype: Any = None) -> Array:
    """With `dtype` it multiplies and sums in that type, as for the int32 product of int8 arrays."""
    return build("matmul", node_of(x1), node_of(x2), optional_dtype(dtype))


def tensordot(x1: Any, x2: Any, /, axes: Any = 2) -> Array:
    """Sums over the last `axes` of x1 and the first of x2, or over a pair of lists of axes."""
    a, b = node_of(x1), node_of(x2)
    if is_integer(axes) and 0 <= (count := integer_of(axes, "axes")) <= len(a.shape):
        axes = range(-count, 0), range(count)
    if len(listed(axes)) != 2:
        raise located(
            InputError,
            f"tensordot cannot sum over the axes {axes!r}",
            f"give a count from 0 to {min(len(a.shape), len(b.shape))}, or a pair of lists of axes",
        )
    return build("tensordot", a, b, *map(axes_of, axes))


def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    return build("vecdot", node_of(x1), node_of(x2), axis_of(axis))


def einsum(subscripts: str, /, *operands: Any, optimize: Any = None) -> Array:
    """NumPy's einsum. It always contracts pairwise, in a cheap order, whatever `optimize` says."""
    if not isinstance(subscripts, str):
        raise located(DTypeError, "einsum takes an equation such as 'ij,jk->ik' first")
    return build("einsum", subscripts, [node_of(x) for x in operands])


def outer(x1: Any, x2: Any, /) -> Array:
    return build("outer", node_of(x1), node_of(x2))


def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    return build("cross", node_of(x1), node_of(x2), axis_of(axis))


def diagonal(x: Any, /, *, offset: Any = 0) -> Array:
    """Of the last two dimensions."""
    return build("diagonal", node_of(x), expression_of(offset))


def trace(x: Any, /, *, offset: Any = 0, dtype: Any = None) -> Array:
    """Of the last two dimensions."""
    return sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def vector_norm(x: Any, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    return build("vector_norm", node_of(x), real_of(ord, "ord"), reduce_options(axis, keepdims))
