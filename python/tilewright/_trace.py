"""The state of one run of a user's function on traced arrays."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from tilewright import _native
from tilewright._dtypes import DType, as_dtype
from tilewright._errors import DeviceError, DTypeError, Place, TraceError, located, user_location
from tilewright._frameworks import to_numpy
from tilewright._layout import ArrayInfo, Extent, Pattern, dense_strides

# A _native.Value: a node of the graph.
Value = Any


class _Active(threading.local):
    trace: "Trace | None" = None


_active = _Active()


def active_trace() -> "Trace | None":
    return _active.trace


def current_trace() -> "Trace":
    if _active.trace is None:
        raise located(
            TraceError,
            "this works only inside a function that tw.jit is tracing",
            "put @tw.jit on your function, or wrap one of ours, as in tw.jit(tw.exp)(x)",
        )
    return _active.trace


class Trace:
    def __init__(
        self, name: str, *, gpu: str | None, takes_snapshots: bool, sizes: dict[str, int]
    ) -> None:
        """`sizes` has the values of symbols in the call being traced, where they have any."""
        self._builder = _native.Builder(name)
        self._gpu = gpu
        self._takes_snapshots = takes_snapshots
        self._sizes = sizes
        self._nodes: dict[int, Value] = {}
        self.symbols: list[str] = []
        # The symbols whose values the function has looked at.
        self.pinned: set[str] = set()
        # The real arrays that met traced ones, and those of them that became further arguments.
        self.read: list[Any] = []
        self.captured: list[Any] = []
        # The arrays given to tw.constant.
        self.frozen: list[Any] = []
        # The user's current line, where that is not on the stack.
        self.place: Place | None = None

    @contextlib.contextmanager
    def activate(self) -> Iterator[None]:
        outer, _active.trace = _active.trace, self
        try:
            yield
        finally:
            _active.trace = outer

    @property
    def builder(self) -> Any:
        """The builder, set to the user's current line."""
        self._builder.set_location(*(self.place or user_location()))
        return self._builder

    def argument(self, name: str, pattern: Pattern) -> Value:
        shape = [self.extent(size) for size in pattern.shape]
        if pattern.order is None:
            strides = [self.extent(stride) for stride in pattern.strides]
        else:
            strides = dense_strides(shape, pattern.order, _native.SizeExpr(1))
        return self.builder.argument(name, pattern.dtype, shape, strides, pattern.alignment)

    def extent(self, extent: Extent) -> Any:
        if isinstance(extent, int):
            return _native.SizeExpr(extent)
        if not isinstance(extent, str):
            return extent
        if extent not in self.symbols:
            self.symbols.append(extent)
        return self._builder.symbol(extent)

    def value_of(self, size: Any) -> int | None:
        """What a symbolic size is in this call. The trace is then good for that value alone."""
        names = {self.symbols[index] for index in size.symbols}
        if not names <= self._sizes.keys():
            return None
        self.pinned |= names
        return int(size.evaluate([self._sizes.get(name, 0) for name in self.symbols]))

    def literal(self, number: bool | int | float) -> Value:
        if isinstance(number, bool):
            return self._builder.literal_bool(number)
        if isinstance(number, float):
            return self._builder.literal_float(float(number))
        if -(2**63) <= number < 2**63:
            return self._builder.literal_integer(int(number))
        if 0 <= number < 2**64:
            return self._builder.literal_unsigned(int(number))
        raise located(DTypeError, f"the integer {number} does not fit in 64 bits")

    def listed(self, numbers: Any, dtype: DType | None = None) -> Value:
        """A constant, from nested lists of numbers."""
        try:
            array = np.asarray(numbers, dtype)
        except TraceError:
            raise located(
                TraceError,
                "a list of traced values is not an array",
                "join them with tw.stack; if the list is an argument, pass np.asarray of it",
            ) from None
        except (ValueError, TypeError, OverflowError) as error:
            raise located(DTypeError, f"this list is not an array: {error}") from None
        as_dtype(array.dtype)
        return self.builder.constant(array)

    def capture(self, array: Any) -> Value:
        """A real array that the function has got hold of by itself."""
        if id(array) not in self._nodes:
            self.read.append(array)
            self._nodes[id(array)] = self._capture_new(array)
        return self._nodes[id(array)]

    def _capture_new(self, array: Any) -> Value:
        if isinstance(array, np.generic):
            return self.builder.constant(np.asarray(array))
        if self._takes_snapshots:
            return self.builder.constant(to_numpy(array))
        info = ArrayInfo.of(array)
        if info.gpu != self._gpu:
            raise located(
                DeviceError,
                f"a captured array is on {place_name(info.gpu)}, "
                f"but the arguments are on {place_name(self._gpu)}",
                "move it there, or embed it with tw.constant",
            )
        self.captured.append(array)
        return self.argument(f"captured.{len(self.captured) - 1}", Pattern.exactly(info))


def place_name(gpu: str | None) -> str:
    return gpu or "the host"
