"""`x[...]`, take and take_along_axis."""

from typing import Any

from tilewright import _native
from tilewright._arguments import integer_of, is_integer, optional_axis
from tilewright._array import Array, build, node_of
from tilewright._dtypes import int64
from tilewright._size import Size, expression_of
from tilewright._trace import Value, current_trace

# No axis is as long, so a bound or a step beyond this means the same as this.
_FAR = 2**60


def _clamped(number: Any) -> Any:
    return max(-_FAR, min(number, _FAR)) if isinstance(number, int) else number


def _bound(bound: Any) -> Any:
    if bound is None:
        return None
    return expression_of(
        bound if isinstance(bound, Size) else integer_of(_clamped(bound), "a bound of a slice")
    )


def _indices(indices: Any) -> Value:
    if isinstance(indices, (list, tuple, range)):
        return current_trace().listed(indices, None if indices else int64)
    return node_of(indices)


def _subscript(entry: Any) -> Any:
    if entry is None:
        return _native.NewAxis()
    if entry is ...:
        return _native.Ellipsis()
    if isinstance(entry, slice):
        step = 1 if entry.step is None else integer_of(_clamped(entry.step), "the step of a slice")
        return _native.Slice(_bound(entry.start), _bound(entry.stop), step)
    if is_integer(entry) and not isinstance(entry, bool):
        return expression_of(_clamped(entry))
    return _indices(entry)


def subscripted(x: Array, index: Any) -> Array:
    entries = index if isinstance(index, tuple) else (index,)
    return build("index", node_of(x), [_subscript(entry) for entry in entries])


def take(x: Any, indices: Any, /, axis: int | None = None) -> Array:
    """A negative index counts from the end. One out of range raises tw.IndexingError."""
    return build("take", node_of(x), _indices(indices), optional_axis(axis))


def take_along_axis(x: Any, indices: Any, /, axis: int | None = -1) -> Array:
    return build("take_along_axis", node_of(x), _indices(indices), optional_axis(axis))
