"""The functions of the array API standard that ask about element types."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright import _native
from tilewright._arguments import choice_of
from tilewright._array import Array
from tilewright._dtypes import FROM_ML_DTYPES, DType, as_dtype, bool_, float64, int64, kind_of
from tilewright._errors import DTypeError, located

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "",
    "numeric": "iuf",
}
_NUMBER_TYPES = {bool: bool_, int: int64, float: float64}


def _dtype_of(array_or_dtype: Any) -> DType:
    is_array = isinstance(array_or_dtype, (Array, np.generic)) or _native.is_array(array_or_dtype)
    return as_dtype(array_or_dtype.dtype if is_array else array_or_dtype)


def _is_weak(operand: Any) -> bool:
    return type(operand) in _NUMBER_TYPES or (isinstance(operand, Array) and operand._is_weak())


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The type of an operation on these. A Python number takes the type of the arrays."""
    if not arrays_and_dtypes:
        raise located(DTypeError, "result_type needs at least one array or type")
    types: dict[bool, list[DType]] = {False: [bool_], True: [bool_]}
    for x in arrays_and_dtypes:
        types[_is_weak(x)].append(
            _NUMBER_TYPES[type(x)] if type(x) in _NUMBER_TYPES else _dtype_of(x)
        )
    strong, weak = (functools.reduce(_native.promote_types, types[key]) for key in (False, True))
    dtype: DType = _native.promote_with_weak(strong, weak)
    return dtype


def can_cast(from_: Any, to: Any, /) -> bool:
    """Whether promotion takes `from_` to `to`. As in the standard, it never does across kinds."""
    source, target = _dtype_of(from_), as_dtype(to)
    if kind_of(source) + kind_of(target) == "ui":
        return source.itemsize < target.itemsize
    return kind_of(source) == kind_of(target) and result_type(source, target) == target


def isdtype(dtype: Any, kind: Any) -> bool:
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, str):
        return kind_of(as_dtype(dtype)) in choice_of(_KINDS, kind, "a kind")
    return as_dtype(dtype) == as_dtype(kind)


def _require_kind(name: str, type: Any, kinds: str) -> DType:
    dtype = _dtype_of(type)
    if kind_of(dtype) not in kinds:
        raise located(DTypeError, f"{name} is not defined for {dtype}")
    return dtype


@dataclass(frozen=True)
class FloatInfo:
    """Its numbers are Python's, so they take the type of the array that they meet."""

    dtype: DType
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float

    @property
    def tiny(self) -> float:
        return self.smallest_normal


def finfo(type: Any, /) -> FloatInfo:
    dtype = _require_kind("finfo", type, "f")
    if dtype.name in FROM_ML_DTYPES:
        import ml_dtypes

        info = ml_dtypes.finfo(dtype)
    else:
        info = np.finfo(dtype)
    limits = (info.eps, info.max, info.min, info.smallest_normal)
    return FloatInfo(dtype, info.bits, *map(float, limits))


def iinfo(type: Any, /) -> Any:
    return np.iinfo(_require_kind("iinfo", type, "iu"))
