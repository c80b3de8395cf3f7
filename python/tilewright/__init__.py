"""Tilewright compiles functions of arrays into fused kernels for CPUs and GPUs.

@tw.jit
def dense(x, w, b):
    return tw.maximum(x @ w + b, 0)
"""

# ruff: noqa: F401

from collections.abc import Callable
from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from tilewright import _dtypes, _elementwise, _native, linalg, nn, reference, sim
from tilewright._array import Array, constant
from tilewright._creation import (
    arange,
    asarray,
    astype,
    empty,
    empty_like,
    eye,
    full,
    full_like,
    linspace,
    meshgrid,
    ones,
    ones_like,
    tril,
    triu,
    zeros,
    zeros_like,
)
from tilewright._dtypes import bool_ as bool
from tilewright._dtypes import (
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from tilewright._elementwise import clip
from tilewright._errors import (
    DeviceError,
    DTypeError,
    Error,
    IndexingError,
    InputError,
    InternalError,
    OutOfMemoryError,
    ScheduleError,
    ShapeError,
    SimulationError,
    TraceError,
    UnsupportedError,
)
from tilewright._indexing import take, take_along_axis
from tilewright._jit import Function, jit
from tilewright._layout import Spec
from tilewright._manipulation import (
    broadcast_arrays,
    broadcast_shapes,
    broadcast_to,
    concat,
    expand_dims,
    flip,
    matrix_transpose,
    moveaxis,
    pad,
    permute_dims,
    repeat,
    reshape,
    roll,
    split,
    squeeze,
    stack,
    swapaxes,
    tile,
    transpose,
    unstack,
)
from tilewright._module import Kernel, Module, compile, load
from tilewright._options import describe_device, thread_count
from tilewright._profile import Profile, cpu_bandwidth, cpu_peak, list_counters, profile
from tilewright._schedule import Schedule
from tilewright._size import Size
from tilewright._statistics import (
    all,
    any,
    argmax,
    argmin,
    argsort,
    count_nonzero,
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    diff,
    isin,
    max,
    mean,
    min,
    prod,
    searchsorted,
    sort,
    std,
    sum,
    var,
)
from tilewright._tune import TuneResult, export_records, import_records, tune
from tilewright._type_functions import can_cast, finfo, iinfo, isdtype, result_type
from tilewright.linalg import einsum, matmul, outer, tensordot, vecdot

__version__: str = _native.VERSION
__array_api_version__ = "2025.12"
newaxis = None
concatenate = concat

globals().update(_elementwise.ELEMENTWISE)
if TYPE_CHECKING:
    bfloat16: _dtypes.DType
    float8_e4m3fn: _dtypes.DType
    float8_e5m2: _dtypes.DType

    def __getattr__(name: str) -> Callable[..., Array]: ...
else:

    def __getattr__(name: str) -> _dtypes.DType:
        if name not in _dtypes.FROM_ML_DTYPES:
            raise AttributeError(f"module 'tilewright' has no attribute {name!r}")
        return _dtypes.named(name)

    def __dir__() -> list[str]:
        return [*globals(), *_dtypes.FROM_ML_DTYPES]
