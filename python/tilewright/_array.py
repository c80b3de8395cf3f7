"""The array that a function sees while it is traced. Its operators add nodes to the graph."""

import math
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

import tilewright
from tilewright import _native
from tilewright._dtypes import DType, kind_of
from tilewright._errors import DTypeError, TraceError, located
from tilewright._frameworks import to_numpy
from tilewright._size import Size, size_from
from tilewright._trace import Value, active_trace, current_trace

_USE_OUT = "return the new value, and pass out= to the call to have it written to an array"


def node_of(operand: Any) -> Value:
    """The graph's node for a traced array, a real array, a number, a size or a list of numbers."""
    trace = current_trace()
    if isinstance(operand, Array):
        return operand._node()
    if isinstance(operand, Size):
        return trace.builder.size(operand.expression)
    if isinstance(operand, (int, float)):
        if isinstance(operand, np.generic):  # a float64, perhaps computed from a captured array
            trace.read.append(operand)
        return trace.literal(operand)
    if isinstance(operand, np.generic) or _native.is_array(operand):
        return trace.capture(operand)
    if isinstance(operand, (list, tuple)):
        return trace.listed(operand)
    raise located(DTypeError, f"expected an array or a number, but got a {type(operand).__name__}")


def optional_node(operand: Any) -> Value | None:
    return None if operand is None else node_of(operand)


def build(method: str, *arguments: Any) -> "Array":
    """Calls a method of the graph builder."""
    return Array(getattr(current_trace().builder, method)(*arguments))


def build_several(method: str, *arguments: Any) -> tuple["Array", ...]:
    return tuple(map(Array, getattr(current_trace().builder, method)(*arguments)))


def elementwise(name: str, *operands: Any) -> "Array":
    return build("elementwise", name, [node_of(operand) for operand in operands])


def _unary(name: str) -> Any:
    return lambda self: getattr(tilewright, name)(self)


def _comparison(name: str) -> Any:
    def method(self: "Array", other: Any) -> Any:
        return (
            NotImplemented
            if other is None or isinstance(other, str)
            else elementwise(name, self, other)
        )

    return method


def _binary(name: str) -> tuple[Any, Any, Any]:
    """The methods for `a + b`, for `b + a` and for `a += b`."""

    def plain(self: "Array", other: Any) -> Any:
        return getattr(tilewright, name)(self, other)

    def reflected(self: "Array", other: Any) -> Any:
        return getattr(tilewright, name)(other, self)

    return plain, reflected, lambda self, other: self._update(plain(self, other))


def _method(name: str) -> Any:
    def method(self: "Array", *args: Any, **kwargs: Any) -> Any:
        # np.sum(x) and its kind call the method, with None for these.
        given = {k: v for k, v in kwargs.items() if v is not None or k not in ("out", "dtype")}
        return getattr(tilewright, name)(self, *args, **given)

    return method


def _unpacked(items: tuple[Any, ...]) -> Any:
    return items[0] if len(items) == 1 and isinstance(items[0], (tuple, list)) else items


class Array:
    """An array whose type and shape are known, and whose elements are not."""

    __slots__ = ("_is_argument", "_trace", "_value")
    # Makes the operators of NumPy's arrays defer to ours.
    __array_priority__ = 1000

    def __init__(self, value: Value, *, is_argument: bool = False) -> None:
        self._value = value
        self._trace = current_trace()
        self._is_argument = is_argument

    def _node(self) -> Value:
        if self._trace is not active_trace():
            raise located(
                TraceError,
                "this traced array has outlived the call of its function, or belongs to another",
                "return it from the function, or pass it as an argument",
            )
        return self._value

    def _is_weak(self) -> bool:
        return bool(self._value.is_weak)

    def _update(self, result: "Array") -> "Array":
        if self._node().is_weak:  # like a Python number, it is rebound and not changed
            return result
        if self._is_argument:
            raise located(TraceError, "an argument cannot be changed in place", _USE_OUT)
        if kind_of(result.dtype) == "f" and kind_of(self.dtype) != "f":
            raise located(DTypeError, f"a {result.dtype} result cannot be stored in {self.dtype}")
        self._value = tilewright.broadcast_to(result, self.shape).astype(self.dtype)._node()
        return self

    @property
    def dtype(self) -> DType:
        dtype: DType = self._value.dtype
        return dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        """Each entry is an int, or a tw.Size where it is symbolic."""
        return tuple(size_from(size) for size in self._value.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def device(self) -> None:
        """For `device=`. All arrays of a function are on the device that it runs on."""
        return None

    @property
    def T(self) -> "Array":
        return self.transpose()

    @property
    def mT(self) -> "Array":
        return tilewright.matrix_transpose(self)

    def transpose(self, *axes: Any) -> "Array":
        return tilewright.transpose(self, _unpacked(axes) or None)

    def reshape(self, *shape: Any) -> "Array":
        return tilewright.reshape(self, _unpacked(shape))

    def ravel(self) -> "Array":
        return self.reshape(-1)

    flatten = ravel

    def copy(self) -> "Array":
        return tilewright.asarray(self)

    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType:
        return tilewright

    def __repr__(self) -> str:
        sizes = (size.text(self._trace.symbols) for size in self._value.shape)
        return f"tw.Array(({', '.join(sizes)}), {self.dtype})"

    def __len__(self) -> int:
        if not self.shape:
            raise located(TraceError, "an array without dimensions has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator["Array"]:
        return iter(tilewright.unstack(self))

    def __getitem__(self, index: Any) -> "Array":
        from tilewright._indexing import subscripted

        return subscripted(self, index)

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise located(TraceError, "an array cannot be assigned into inside tw.jit", _USE_OUT)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise located(
            TraceError,
            "the value of a traced array or of a float argument is not known while tracing",
            "use tw's functions on it, such as tw.exp for np.exp, and tw.where for `if`",
        )

    __bool__ = __float__ = __int__ = __index__ = __array__ = item = tolist = _refuse

    astype = _method("astype")
    squeeze = _method("squeeze")
    swapaxes = _method("swapaxes")
    take = _method("take")
    repeat = _method("repeat")
    clip = _method("clip")
    round = _method("round")
    sum = _method("sum")
    prod = _method("prod")
    max = _method("max")
    min = _method("min")
    mean = _method("mean")
    var = _method("var")
    std = _method("std")
    any = _method("any")
    all = _method("all")
    argmax = _method("argmax")
    argmin = _method("argmin")
    cumsum = _method("cumsum")
    cumprod = _method("cumprod")

    __neg__ = _unary("negative")
    __pos__ = _unary("positive")
    __abs__ = _unary("abs")
    __invert__ = _unary("bitwise_invert")
    __add__, __radd__, __iadd__ = _binary("add")
    __sub__, __rsub__, __isub__ = _binary("subtract")
    __mul__, __rmul__, __imul__ = _binary("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _binary("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary("floor_divide")
    __mod__, __rmod__, __imod__ = _binary("remainder")
    __pow__, __rpow__, __ipow__ = _binary("pow")
    __matmul__, __rmatmul__, __imatmul__ = _binary("matmul")
    __and__, __rand__, __iand__ = _binary("bitwise_and")
    __or__, __ror__, __ior__ = _binary("bitwise_or")
    __xor__, __rxor__, __ixor__ = _binary("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _binary("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _binary("bitwise_right_shift")
    __eq__ = _comparison("equal")
    __ne__ = _comparison("not_equal")
    __lt__ = _comparison("less")
    __le__ = _comparison("less_equal")
    __gt__ = _comparison("greater")
    __ge__ = _comparison("greater_equal")


class Constant(Array):
    """A snapshot of an array, which is embedded in the code of each function that uses it."""

    __slots__ = ("_data", "_last_use")
    __hash__ = object.__hash__

    def __init__(self, array: Any) -> None:
        self._data = to_numpy(array).copy()
        self._is_argument = False
        self._last_use: tuple[Any, Value] = (None, None)

    def _node(self) -> Value:
        trace, value = self._last_use
        if trace is not current_trace():
            trace, value = current_trace(), current_trace().builder.constant(self._data)
            self._last_use = trace, value
        return value

    def _is_weak(self) -> bool:
        return False

    def _update(self, result: Array) -> Array:
        return result

    def __eq__(self, other: Any) -> Any:
        return super().__eq__(other) if active_trace() else self is other

    @property
    def dtype(self) -> DType:
        return self._data.dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        return self._data.shape

    def __repr__(self) -> str:
        return f"tw.constant({self._data!r})"


def constant(array: Any) -> Array:
    """A snapshot of `array`. Unlike a captured array, it is not read again at each call."""
    if isinstance(array, Constant):
        return array
    if trace := active_trace():
        trace.frozen.append(array)
    return Constant(array if _native.is_array(array) else np.asarray(array))
