"""Element types. They are NumPy's, with bfloat16 and the 8-bit floats from ml_dtypes."""

from typing import Any

import ml_dtypes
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
float8_e4m3fn: DType = np.dtype(ml_dtypes.float8_e4m3fn)
float8_e5m2: DType = np.dtype(ml_dtypes.float8_e5m2)
float16: DType = np.dtype("float16")
bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")

BY_SHORT_NAME = {
    "bool": bool_,
    "i8": int8,
    "i16": int16,
    "i32": int32,
    "i64": int64,
    "u8": uint8,
    "u16": uint16,
    "u32": uint32,
    "u64": uint64,
    "f8E4M3FN": float8_e4m3fn,
    "f8E5M2": float8_e5m2,
    "f16": float16,
    "bf16": bfloat16,
    "f32": float32,
    "f64": float64,
}
_BY_NAME = BY_SHORT_NAME | {dtype.name: dtype for dtype in BY_SHORT_NAME.values()}


def kind_of(dtype: DType) -> str:
    """One of "b", "i", "u" and "f". NumPy's own `kind` does not count these two as floats."""
    return "f" if dtype in (bfloat16, float8_e4m3fn) else dtype.kind


def as_dtype(given: Any) -> DType:
    """Takes a type of NumPy, PyTorch or JAX, or a name such as "float32", "f32" or "f4"."""
    if isinstance(given, str) and given in ("i8", "u8"):
        name = np.dtype(given).name
        raise located(
            DTypeError,
            f"{given!r} is {name} in NumPy, and has 8 bits in MLIR",
            f"write {name!r} or {BY_SHORT_NAME[given].name!r}",
        )
    try:
        is_numpys = isinstance(given, type) or (isinstance(given, str) and given not in _BY_NAME)
        name = np.dtype(given).name if is_numpys else str(given)
        return _BY_NAME[name.removeprefix("torch.")]
    except (KeyError, TypeError):
        raise located(
            DTypeError,
            f"{given!r} is not an element type",
            f"the types are {', '.join(dtype.name for dtype in BY_SHORT_NAME.values())}",
        ) from None
