"""Operators of neural networks, for use inside tw.jit. Their answers are PyTorch's."""

from typing import Any

from tilewright import _native
from tilewright._arguments import (
    Axes,
    axes_of,
    choice_of,
    integer_of,
    listed,
    margins_of,
    optional_dtype,
    shape_of,
)
from tilewright._array import Array, build, node_of, optional_node
from tilewright._errors import InputError, ShapeError, located
from tilewright._size import expression_of

__all__ = [
    "attention",
    "avg_pool2d",
    "conv2d",
    "gelu",
    "layer_norm",
    "log_softmax",
    "max_pool2d",
    "relu",
    "rms_norm",
    "sigmoid",
    "silu",
    "softmax",
]

_PADDINGS = {
    "valid": _native.Padding.GIVEN,
    "same": _native.Padding.SAME_UPPER,
    "same_lower": _native.Padding.SAME_LOWER,
}


def relu(x: Any, /) -> Array:
    return build("activation", "relu", node_of(x))


def sigmoid(x: Any, /) -> Array:
    return build("activation", "sigmoid", node_of(x))


def silu(x: Any, /) -> Array:
    return build("activation", "silu", node_of(x))


def gelu(x: Any, /, approximate: str = "none") -> Array:
    """x * Phi(x), with the exact Phi from erf, or with its approximation by "tanh"."""
    name = choice_of({"none": "gelu", "tanh": "gelu_tanh"}, approximate, "approximate")
    return build("activation", name, node_of(x))


def softmax(x: Any, /, axis: Axes = -1) -> Array:
    return build("softmax", node_of(x), axes_of(axis), False)


def log_softmax(x: Any, /, axis: Axes = -1) -> Array:
    return build("softmax", node_of(x), axes_of(axis), True)


def _norm_options(axis: Axes, eps: Any, weight: Any, bias: Any = None) -> Any:
    parameters = optional_node(weight), optional_node(bias)
    return _native.NormOptions(axes_of(axis), node_of(eps), *parameters)


def layer_norm(
    x: Any, /, weight: Any = None, bias: Any = None, eps: Any = 1e-5, *, axis: Axes = -1
) -> Array:
    """(x - mean) / sqrt(variance + eps) * weight + bias."""
    return build("layer_norm", node_of(x), _norm_options(axis, eps, weight, bias))


def rms_norm(x: Any, /, weight: Any = None, eps: Any = 1e-6, *, axis: Axes = -1) -> Array:
    """x / sqrt(mean(x**2) + eps) * weight."""
    return build("rms_norm", node_of(x), _norm_options(axis, eps, weight))


def attention(
    q: Any,
    k: Any,
    v: Any,
    mask: Any = None,
    causal: bool = False,
    scale: Any = None,
    *,
    offset: Any = None,
) -> Array:
    """softmax(q @ k.mT * scale) @ v, for arrays of shape (..., heads, length, features).

    `k` and `v` may have fewer heads than `q`. A bool `mask` is true where a query sees a key, and a
    float one is added to the scores. With `causal`, query i sees the keys up to i + offset. A query
    that sees no key gives zeros. `scale` is 1 / sqrt(features) unless it is given.
    """
    if offset is not None and not causal:
        raise located(InputError, "attention's offset has a meaning only with causal=True")
    last = node_of(0 if offset is None else offset) if causal else None
    options = _native.AttentionOptions(optional_node(mask), last, optional_node(scale))
    return build("attention", node_of(q), node_of(k), node_of(v), options)


def _for_both_axes(given: Any, role: str) -> list[Any]:
    entries = listed(given)
    if len(entries) not in (1, 2):
        raise located(ShapeError, f"{role} needs one entry, or (height, width), not {given!r}")
    return [entries[0], entries[-1]]


def _window_options(
    stride: Any, padding: Any, dilation: Any, layout: str, ceil_mode: bool = False
) -> Any:
    strides = [integer_of(step, "a stride") for step in _for_both_axes(stride, "stride")]
    dilations = [integer_of(step, "a dilation") for step in _for_both_axes(dilation, "dilation")]
    if isinstance(padding, str):
        kind, margins = choice_of(_PADDINGS, padding, "padding"), []
    else:
        kind = _native.Padding.GIVEN
        margins = [margins_of(widths) for widths in _for_both_axes(padding, "padding")]
    channels_last = choice_of({"NCHW": False, "NHWC": True}, layout, "layout")
    return _native.WindowOptions(strides, dilations, kind, margins, bool(ceil_mode), channels_last)


def conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: Any = 1,
    *,
    layout: str = "NCHW",
    dtype: Any = None,
) -> Array:
    """The weights are (filters, channels / groups, height, width) for the layout "NCHW", and
    (height, width, channels / groups, filters) for "NHWC".

    `padding` is a number, (height, width), ((top, bottom), (left, right)), "valid", "same" or
    "same_lower". With `dtype` it multiplies and sums in that type.
    """
    image = node_of(x)
    if len(image.shape) != 4:
        raise located(ShapeError, f"conv2d needs an image of 4 dimensions, not {len(image.shape)}")
    operands = image, node_of(weight), optional_node(bias), expression_of(groups)
    options = _window_options(stride, padding, dilation, layout)
    return build("convolution", *operands, options, optional_dtype(dtype))


def max_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    *,
    layout: str = "NCHW",
) -> Array:
    """`stride` is `kernel_size` unless it is given. `padding` is as for conv2d."""
    window = _for_both_axes(kernel_size, "kernel_size")
    steps = window if stride is None else stride
    options = _window_options(steps, padding, dilation, layout, ceil_mode)
    return build("max_pool", node_of(x), shape_of(window), options)


def avg_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    *,
    dilation: Any = 1,
    layout: str = "NCHW",
) -> Array:
    """As max_pool2d. What `ceil_mode` lets stick out beyond the padding never counts."""
    window = _for_both_axes(kernel_size, "kernel_size")
    steps = window if stride is None else stride
    options = _window_options(steps, padding, dilation, layout, ceil_mode)
    return build("average_pool", node_of(x), shape_of(window), options, bool(count_include_pad))
