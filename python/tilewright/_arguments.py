"""Checks the Python types of operators' arguments, and converts them for the graph builder."""

import numbers
import operator
from collections.abc import Iterable
from typing import Any

from tilewright._dtypes import DType, as_dtype
from tilewright._errors import DTypeError, InputError, ShapeError, TraceError, located
from tilewright._size import Size, expression_of

Axes = int | Iterable[int] | None


def listed(items: Any) -> list[Any]:
    """The items of a sequence. Anything else is a single item."""
    is_sequence = isinstance(items, Iterable) and getattr(items, "ndim", 1) > 0
    return list(items) if is_sequence and not isinstance(items, str) else [items]


def integer_of(number: Any, role: str) -> int:
    try:
        integer = operator.index(number)
    except TraceError:
        raise
    except TypeError:
        raise located(DTypeError, f"{role} must be an integer, not {number!r}") from None
    if abs(integer) >= 2**63:
        raise located(ShapeError, f"{integer} is out of range for {role}")
    return integer


def real_of(number: Any, role: str) -> float:
    if not isinstance(number, numbers.Real) and not hasattr(number, "dtype"):
        raise located(DTypeError, f"{role} must be a number, not {number!r}")
    return float(number)


def is_integer(number: Any) -> bool:
    return isinstance(number, (numbers.Integral, Size))


def choice_of(choices: dict[Any, Any], given: Any, role: str) -> Any:
    """What `choices` has for a string that names one of them."""
    if not isinstance(given, str) or given not in choices:
        names = " or ".join(map(repr, choices))
        raise located(InputError, f"{role} must be {names}, not {given!r}")
    return choices[given]


def axis_of(axis: Any) -> int:
    return integer_of(axis, "an axis")


def optional_axis(axis: Any) -> int | None:
    return None if axis is None else axis_of(axis)


def axes_of(axes: Any) -> list[int]:
    return [axis_of(axis) for axis in listed(axes)]


def optional_axes(axes: Any) -> list[int] | None:
    return None if axes is None else axes_of(axes)


def shape_of(shape: Any) -> list[Any]:
    return [expression_of(size) for size in listed(shape)]


def margins_of(widths: Any) -> tuple[Any, Any]:
    """What to add before and after an axis, from one width or a pair."""
    sizes = shape_of(widths)
    if len(sizes) not in (1, 2):
        raise located(ShapeError, f"a padding is one width or (before, after), not {widths!r}")
    return sizes[0], sizes[-1]


def optional_dtype(dtype: Any) -> DType | None:
    return None if dtype is None else as_dtype(dtype)
