"""The functions of the array API standard that move elements, and a few more of NumPy's."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from tilewright import _native
from tilewright._arguments import (
    Axes,
    axes_of,
    axis_of,
    integer_of,
    is_integer,
    listed,
    margins_of,
    optional_axes,
    optional_axis,
    shape_of,
)
from tilewright._array import Array, Constant, build, build_several, node_of
from tilewright._errors import DTypeError, ShapeError, TraceError, located
from tilewright._frameworks import to_numpy
from tilewright._trace import current_trace


def _nodes(arrays: Any) -> list[Any]:
    if not isinstance(arrays, Iterable):
        raise located(DTypeError, f"expected a list of arrays, but got a {type(arrays).__name__}")
    return [node_of(x) for x in arrays]


def reshape(x: Any, /, shape: Any, *, copy: bool | None = None) -> Array:
    return build("reshape", node_of(x), shape_of(shape))


def permute_dims(x: Any, /, axes: Iterable[int]) -> Array:
    return build("permute", node_of(x), axes_of(axes))


def transpose(x: Any, /, axes: Iterable[int] | None = None) -> Array:
    return permute_dims(x, range(len(node_of(x).shape))[::-1] if axes is None else axes)


def matrix_transpose(x: Any, /) -> Array:
    return build("matrix_transpose", node_of(x))


def moveaxis(x: Any, source: Axes, destination: Axes, /) -> Array:
    return build("move_axes", node_of(x), axes_of(source), axes_of(destination))


def swapaxes(x: Any, axis1: int, axis2: int, /) -> Array:
    if abs(axis_of(axis1) - axis_of(axis2)) in (0, len(node_of(x).shape)):
        return moveaxis(x, axis1, axis2)
    return moveaxis(x, (axis1, axis2), (axis2, axis1))


def expand_dims(x: Any, /, axis: Axes = 0) -> Array:
    return build("expand_dims", node_of(x), axes_of(axis))


def squeeze(x: Any, /, axis: Axes = None) -> Array:
    """Without an axis, it drops every dimension whose size is the constant 1."""
    node = node_of(x)
    if axis is None:
        axis = [dim for dim, size in enumerate(node.shape) if size.constant == 1]
    return build("squeeze", node, axes_of(axis))


def broadcast_to(x: Any, /, shape: Any) -> Array:
    return build("broadcast_to", node_of(x), shape_of(shape))


def broadcast_arrays(*arrays: Any) -> tuple[Array, ...]:
    return build_several("broadcast_arrays", _nodes(arrays))


def broadcast_shapes(*shapes: Any) -> tuple[Any, ...]:
    if all(isinstance(shape, tuple) and set(map(type, shape)) <= {int} for shape in shapes):
        try:  # these need no trace
            return np.broadcast_shapes(*shapes)
        except ValueError:
            raise located(ShapeError, f"the shapes {shapes} cannot be broadcast") from None
    arrays = [broadcast_to(0, shape) for shape in ((), *shapes)]
    return broadcast_arrays(*arrays)[0].shape


def flip(x: Any, /, axis: Axes = None) -> Array:
    return build("flip", node_of(x), optional_axes(axis))


def concat(arrays: Iterable[Any], /, axis: int | None = 0) -> Array:
    return build("concat", _nodes(arrays), optional_axis(axis))


def stack(arrays: Iterable[Any], /, axis: int = 0) -> Array:
    return build("stack", _nodes(arrays), axis_of(axis))


def unstack(x: Any, /, *, axis: int = 0) -> tuple[Array, ...]:
    front = moveaxis(x, axis, 0)
    return tuple(front[index] for index in range(len(front)))


def split(x: Any, sections: Any, /, axis: int = 0) -> tuple[Array, ...]:
    """Cuts into a number of equal parts, or at a list of indices."""
    node, axis = node_of(x), axis_of(axis)
    if is_integer(sections):
        return build_several("split", node, axis, integer_of(sections, "a number of parts"))
    cuts = itertools.pairwise([None, *shape_of(sections), None])
    return tuple(build("slice", node, axis, _native.Slice(*cut, 1)) for cut in cuts)


def roll(x: Any, /, shift: Any, axis: Axes = None) -> Array:
    return build("roll", node_of(x), shape_of(shift), optional_axes(axis))


def tile(x: Any, repetitions: Any, /) -> Array:
    return build("tile", node_of(x), shape_of(repetitions))


def repeat(x: Any, repeats: Any, /, axis: int | None = None) -> Array:
    """The counts decide the result's shape, so they cannot be a traced array."""
    if isinstance(repeats, Constant):
        repeats = repeats._data
    elif isinstance(repeats, Array):
        raise located(
            TraceError,
            "the shape of repeat's result would depend on the values of its counts",
            "give them as a number, a list or a tw.constant",
        )
    elif _native.is_array(repeats):
        repeats = np.array(to_numpy(repeats))
        current_trace().read.append(repeats)  # so that a change to the original is noticed
    return build("repeat", node_of(x), shape_of(repeats), optional_axis(axis))


def pad(x: Any, /, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Array:
    """NumPy's pad, with the modes "constant", "edge", "wrap", "reflect" and "symmetric".

    `pad_width` is one width, one pair (before, after), or such a pair for each dimension.
    """
    node, entries = node_of(x), listed(pad_width)
    margins = [
        margins_of(entry) for entry in ([entries] if all(map(is_integer, entries)) else entries)
    ]
    if len(margins) == 1:
        margins *= len(node.shape)
    if mode == "constant":
        return build("pad", node, margins, node_of(constant_values))
    return build("pad_with_elements", node, margins, str(mode))
