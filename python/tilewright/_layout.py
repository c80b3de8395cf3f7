"""What a function is specialized on: the types, sizes and layouts of its arrays.

An array is first compiled for exactly as it is. Sizes that keep changing become symbols:

    (8, 768), (16, 768)    code for each
    (24, 768)              code for ("x.shape[0]", 768), which serves all later ones
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilewright import _native
from tilewright._dtypes import DType, as_dtype, float32
from tilewright._errors import ShapeError, located

# A number, or the name of a symbol. A trace also takes expressions of its own symbols.
Extent = int | str

VALUES_UNTIL_SYMBOLIC = 3


@dataclass(frozen=True, init=False)
class Spec:
    """Stands for a row-major array in `compile`. A string in its shape names a symbolic size."""

    shape: tuple[Extent, ...]
    dtype: DType

    def __init__(self, shape: Iterable[Extent] | Extent, dtype: Any = float32) -> None:
        sizes = (shape,) if isinstance(shape, (int, str)) else tuple(shape)
        for size in sizes:
            if not (size if isinstance(size, str) else hasattr(size, "__index__") and size >= 0):
                raise located(ShapeError, f"{size!r} is neither a size nor the name of one")
        object.__setattr__(self, "shape", tuple(s if isinstance(s, str) else int(s) for s in sizes))
        object.__setattr__(self, "dtype", as_dtype(dtype))


class ArrayInfo(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    alignment: int
    gpu: str | None
    address: int

    @classmethod
    def of(cls, array: Any) -> "ArrayInfo":
        return cls(*_native.describe(array))

    def dense_order(self) -> tuple[int, ...] | None:
        """Its axes from the outermost in, if its elements lie side by side without gaps."""
        axes = range(len(self.shape))
        if 0 in self.shape:
            return tuple(axes)
        # The stride of a single element means nothing, so such an axis keeps its place.
        walked = [axis for axis in axes if self.shape[axis] > 1]
        by_stride = iter(sorted(walked, key=lambda axis: -self.strides[axis]))
        order = tuple(next(by_stride) if axis in walked else axis for axis in axes)
        dense = dense_strides(self.shape, order, 1)
        return order if all(self.strides[axis] == dense[axis] for axis in walked) else None

    def byte_range(self) -> range:
        reaches = [
            (size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)
        ]
        first = sum(reach for reach in reaches if reach < 0)
        end = sum(reach for reach in reaches if reach > 0) + 1
        itemsize = self.dtype.itemsize
        return range(self.address + first * itemsize, self.address + end * itemsize)


def dense_strides(shape: Sequence[Any], order: Sequence[int], one: Any) -> list[Any]:
    """The strides of an array without gaps whose axes, from the outermost in, are `order`."""
    return [
        math.prod((shape[inner] for inner in order[order.index(axis) + 1 :]), start=one)
        for axis in range(len(shape))
    ]


@dataclass(frozen=True)
class Pattern:
    """The arrays that one parameter is compiled for. It has `order` if they are dense."""

    dtype: DType
    shape: tuple[Extent, ...]
    alignment: int
    order: tuple[int, ...] | None
    strides: tuple[Extent, ...] = ()

    @classmethod
    def exactly(cls, info: ArrayInfo) -> "Pattern":
        order = info.dense_order()
        if order is not None:
            return cls(info.dtype, info.shape, info.alignment, order)
        pairs = zip(info.shape, info.strides, strict=True)
        strides = tuple(stride if size > 1 else 0 for size, stride in pairs)
        return cls(info.dtype, info.shape, info.alignment, None, strides)

    @classmethod
    def of_spec(cls, spec: Spec, dims: dict[str, int]) -> "Pattern":
        shape = tuple(
            dims.get(size, size) if isinstance(size, str) else size for size in spec.shape
        )
        return cls(spec.dtype, shape, _native.VECTOR_ALIGNMENT, tuple(range(len(shape))))

    @property
    def extents(self) -> tuple[Extent, ...]:
        return self.shape + self.strides


def _may_be_symbolic(value: Extent) -> bool:
    """A size of 1 broadcasts, and strides of 0 and 1 get code of their own."""
    return value not in (-1, 0, 1)


def match(patterns: Sequence[Pattern], exact: Sequence[Pattern]) -> dict[str, int] | None:
    """The values that the symbols of `patterns` take in `exact`, or None if they do not fit."""
    values: dict[str, Any] = {}
    for pattern, given in zip(patterns, exact, strict=True):
        if (pattern.order, pattern.alignment) != (given.order, given.alignment):
            return None
        for extent, value in zip(pattern.extents, given.extents, strict=True):
            if isinstance(extent, str) and _may_be_symbolic(value):
                extent = values.setdefault(extent, value)
            if extent != value:
                return None
    return values


class History:
    """The arrays that one function, with one structure of arguments, has been compiled for."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._seen: list[Sequence[Pattern]] = []
        # The symbols that the function needs the value of.
        self.pinned: set[str] = set()

    def record(self, exact: Sequence[Pattern]) -> None:
        if exact not in self._seen:
            self._seen.append(exact)

    def generalize(self, exact: Sequence[Pattern]) -> list[Pattern]:
        """`exact`, with symbols for what keeps changing. Sizes that change alike share one."""
        symbols: dict[tuple[Extent, ...], str] = {}
        patterns = []
        for index, (name, now) in enumerate(zip(self._names, exact, strict=True)):
            past = [*(seen[index] for seen in self._seen), now]
            shape = list(now.shape)
            for axis, sizes in enumerate(zip(*(array.shape for array in past), strict=True)):
                if _keeps_changing(sizes):
                    symbol = symbols.setdefault(sizes, f"{name}.shape[{axis}]")
                    shape[axis] = shape[axis] if symbol in self.pinned else symbol
            strides = list(now.strides)
            for axis, stride in enumerate(now.strides):
                earlier = [array.strides[axis] for array in past if array.strides]
                if _keeps_changing(earlier) or (
                    _may_be_symbolic(stride) and tuple(shape) != now.shape
                ):
                    strides[axis] = f"{name}.strides[{axis}]"
            patterns.append(
                Pattern(now.dtype, tuple(shape), now.alignment, now.order, tuple(strides))
            )
        return patterns


def _keeps_changing(values: Sequence[Extent]) -> bool:
    return len(set(values)) >= VALUES_UNTIL_SYMBOLIC and _may_be_symbolic(values[-1])
