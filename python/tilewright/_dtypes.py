"""Element types. They are NumPy's, with bfloat16 and the 8-bit floats from ml_dtypes."""

import functools
from typing import Any

import numpy as np

from tilewright._errors import DTypeError, located

DType = np.dtype[Any]

bool_: DType = np.dtype("bool")
int8: DType = np.dtype("int8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
uint8: DType = np.dtype("uint8")
uint16: DType = np.dtype("uint16")
uint32: DType = np.dtype("uint32")
uint64: DType = np.dtype("uint64")
float16: DType = np.dtype("float16")
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")

# NumPy's name for each of the compiler's.
_NAMES = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2": "float8_e5m2",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
}
_SPELLINGS = _NAMES | {name: name for name in _NAMES.values()}
# Importing ml_dtypes can take ten times as long as NumPy, so it waits until one of these is used.
FROM_ML_DTYPES = ("bfloat16", "float8_e4m3fn", "float8_e5m2")


@functools.cache
def named(spelling: str) -> DType:
    name = _SPELLINGS[spelling]
    if name not in FROM_ML_DTYPES:
        return np.dtype(name)
    import ml_dtypes

    dtype: DType = np.dtype(getattr(ml_dtypes, name))
    return dtype


def kind_of(dtype: DType) -> str:
    """One of "b", "i", "u" and "f". NumPy's own `kind` does not count all of ours as floats."""
    return "f" if dtype.type.__name__ in FROM_ML_DTYPES else dtype.kind


def as_dtype(given: Any) -> DType:
    """Takes a type of NumPy, PyTorch or JAX, or a name such as "float32", "f32" or "f4"."""
    if isinstance(given, str) and given in ("i8", "u8"):
        name = np.dtype(given).name
        raise located(
            DTypeError,
            f"{given!r} is {name} in NumPy, and has 8 bits in MLIR",
            f"write {name!r} or {_NAMES[given]!r}",
        )
    try:
        is_numpys = isinstance(given, type) or (isinstance(given, str) and given not in _SPELLINGS)
        name = np.dtype(given).name if is_numpys else str(given)
        return named(name.removeprefix("torch."))
    except (KeyError, TypeError):
        raise located(
            DTypeError,
            f"{given!r} is not an element type",
            f"the types are {', '.join(_NAMES.values())}",
        ) from None
