"""The functions of the array API standard that work on each element."""

from collections.abc import Callable
from typing import Any

from tilewright import _native
from tilewright._array import Array, elementwise
from tilewright._creation import asarray, astype
from tilewright._errors import DTypeError, located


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


def clip(x: Any, /, min: Any = None, max: Any = None) -> Array:
    clipped = asarray(x)
    dtype = clipped.dtype
    if min is not None:
        clipped = elementwise("maximum", clipped, min)
    if max is not None:
        clipped = elementwise("minimum", clipped, max)
    return astype(clipped, dtype)
