"""The symbolic entries of a traced array's shape."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tilewright import _native
from tilewright._errors import DTypeError, TraceError, located
from tilewright._trace import current_trace


def size_from(expression: Any) -> "int | Size":
    constant: int | None = expression.constant
    return Size(expression) if constant is None else constant


def expression_of(size: Any) -> Any:
    if isinstance(size, Size):
        return size.expression
    if not hasattr(size, "__index__") or abs(operator.index(size)) >= 2**63:
        raise located(DTypeError, f"{size!r} is not a size")
    return _native.SizeExpr(operator.index(size))


def _as_scalar(size: "Size") -> Any:
    from tilewright._array import Array

    return Array(current_trace().builder.size(size.expression))


def _arithmetic(
    on_numbers: Callable[[Any, Any], Any], on_sizes: Callable[[Any, Any], Any] | None = None
) -> tuple[Any, Any]:
    """A method and its reflection. What is not a size becomes a scalar of the graph."""

    def apply(a: Any, b: Any) -> Any:
        if on_sizes and isinstance(a, (int, Size)) and isinstance(b, (int, Size)):
            return size_from(on_sizes(expression_of(a), expression_of(b)))
        if not all(isinstance(x, (int, float, Size)) or hasattr(x, "dtype") for x in (a, b)):
            return NotImplemented
        return on_numbers(*(_as_scalar(x) if isinstance(x, Size) else x for x in (a, b)))

    return apply, lambda self, other: apply(other, self)


def _comparison(compare: Callable[[Any, Any], Any]) -> Any:
    def method(self: "Size", other: Any) -> Any:
        if isinstance(other, Size):
            return compare(int(self - other), 0)
        return compare(int(self), other) if isinstance(other, (int, float)) else NotImplemented

    return method


def _subtract(a: Any, b: Any) -> Any:
    return a + b * _native.SizeExpr(-1)


class Size:
    """A size that is known only at each call. It can be used in shapes and in arithmetic.

    Where Python needs a number, as in `range(n)` or `n > 4`, `jit` compiles for the value at hand.
    """

    __slots__ = ("expression",)

    def __init__(self, expression: Any) -> None:
        self.expression = expression

    def __repr__(self) -> str:
        return str(self.expression.text(current_trace().symbols))

    def __index__(self) -> int:
        value = current_trace().value_of(self.expression)
        if value is None:
            raise located(
                TraceError,
                f"the size {self} is symbolic, so it cannot be used as a Python number",
                "give it a value, in the Spec or with dims=",
            )
        return value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(int(self), dtype)

    def __bool__(self) -> bool:
        return int(self) != 0

    def __hash__(self) -> int:
        return hash(int(self))

    def __neg__(self) -> Any:
        return self * -1

    __add__, __radd__ = _arithmetic(operator.add, operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub, _subtract)
    __mul__, __rmul__ = _arithmetic(operator.mul, operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, operator.floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod, lambda a, b: _subtract(a, a // b * b))
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __pow__, __rpow__ = _arithmetic(operator.pow)
    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
