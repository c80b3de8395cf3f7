"""Tilewright compiles functions of arrays into fused kernels for CPUs and GPUs.

@tw.jit
def dense(x, w, b):
    return tw.maximum(x @ w + b, 0)
"""

# ruff: noqa: F401

from collections.abc import Callable
from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from tilewright import _namespace, _native, nn, reference, sim
from tilewright._array import Array, constant
from tilewright._dtypes import (
    bfloat16,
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
from tilewright._dtypes import bool_ as bool
from tilewright._errors import (
    DeviceError,
    DTypeError,
    Error,
    IndexingError,
    InputError,
    InternalError,
    ScheduleError,
    ShapeError,
    SimulationError,
    TraceError,
    UnsupportedError,
)
from tilewright._jit import Function, jit
from tilewright._layout import Spec
from tilewright._module import Kernel, Module, compile, load
from tilewright._namespace import (
    all,
    any,
    asarray,
    astype,
    broadcast_to,
    clip,
    expand_dims,
    finfo,
    full,
    full_like,
    iinfo,
    matmul,
    matrix_transpose,
    max,
    mean,
    min,
    moveaxis,
    ones,
    ones_like,
    permute_dims,
    prod,
    reshape,
    result_type,
    squeeze,
    sum,
    zeros,
    zeros_like,
)
from tilewright._options import describe_device, thread_count
from tilewright._size import Size

__version__: str = _native.VERSION
newaxis = None

globals().update(_namespace.ELEMENTWISE)
if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Array]: ...
