"""Products, convolutions, pools and norms.

Their further results serve gradients. An entry leaves those out, and applies if they are unused.
"""

import functools
from typing import Any

import tilewright as tw
from tilewright import _native
from tilewright._arguments import integer_of, margins_of, shape_of
from tilewright._array import Array, build, node_of
from tilewright._size import expression_of
from tilewright.torch_backend._table import Call, cast, is_constant, lowers, require


@lowers("mm.default bmm.default matmul mv dot")
def _product(call: Call, a: Array, b: Array) -> Array:
    return tw.matmul(a, b, dtype=call.wide_dtype)


@lowers("addmm.default baddbmm.default addmv")
def _biased_product(
    call: Call, bias: Array, a: Array, b: Array, *, beta: Any = 1, alpha: Any = 1
) -> Array:
    def scaled(x: Array, factor: Any) -> Array:
        return x if is_constant(factor, 1) else x * cast(factor, call.wide_dtype)

    product = scaled(_product(call, a, b), alpha)
    # With a factor of 0, even a NaN in the bias is ignored.
    return product if is_constant(beta, 0) else product + scaled(cast(bias, call.wide_dtype), beta)


@lowers("linear")
def linear(call: Call, x: Array, weight: Array, bias: Array) -> Array:
    return _biased_product(call, bias, x, weight.T)


def _for_each_axis(values: Any, count: int) -> list[Any]:
    return list(values) * count if len(values) == 1 else list(values)


def _window(count: int, stride: Any, padding: Any, dilation: Any, ceil_mode: bool = False) -> Any:
    strides, dilations = (
        [integer_of(step, "a step") for step in _for_each_axis(steps, count)]
        for steps in (stride, dilation)
    )
    margins = [margins_of(widths) for widths in _for_each_axis(padding, count)]
    return _native.WindowOptions(
        strides, dilations, _native.Padding.GIVEN, margins, ceil_mode, False
    )


def _along_channels(vector: Array, image: Array) -> Array:
    return tw.reshape(vector, (*vector.shape, *[1] * (image.ndim - 2)))


def _affine(x: Array, weight: Array | None, bias: Array | None) -> Array:
    if weight is not None:
        x = x * _along_channels(cast(weight, x.dtype), x)
    return x if bias is None else x + _along_channels(cast(bias, x.dtype), x)


@lowers("convolution")
def _convolution(
    call: Call,
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    output_padding: Any,
    groups: Any,
) -> Array:
    count, dtype = x.ndim - 2, call.wide_dtype
    if transposed:
        extras = zip(*(_for_each_axis(it, count) for it in (padding, output_padding)), strict=True)
        window = _window(count, stride, [(cut, cut - extra) for cut, extra in extras], dilation)
        operands = node_of(cast(x, dtype)), node_of(cast(weight, dtype))
        sums = build("transposed_convolution", *operands, integer_of(groups, "groups"), window)
    else:
        window = _window(count, stride, padding, dilation)
        sums = build(
            "convolution", node_of(x), node_of(weight), None, expression_of(groups), window, dtype
        )
    return _affine(sums, None, bias)


def _pool(method: str, call: Call, x: Array, count: int, kernel: Any, *options: Any) -> Array:
    """The image need not have a batch."""
    batch = x if x.ndim == count + 2 else x[None]
    pooled = build(method, node_of(batch), shape_of(_for_each_axis(kernel, count)), *options)
    return pooled if batch is x else pooled[0]


def _max_pool(
    count: int,
    call: Call,
    x: Array,
    kernel: Any,
    stride: Any = (),
    padding: Any = (0,),
    dilation: Any = (1,),
    ceil_mode: bool = False,
) -> Array:
    window = _window(count, stride or kernel, padding, dilation, ceil_mode)
    return _pool("max_pool", call, x, count, kernel, window)


def _average_pool(
    count: int,
    call: Call,
    x: Array,
    kernel: Any,
    stride: Any = (),
    padding: Any = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Array:
    require(divisor_override is None and tw.isdtype(x.dtype, "real floating"), "it is not a mean")
    window = _window(count, stride or kernel, padding, (1,), ceil_mode)
    return _pool("average_pool", call, x, count, kernel, window, count_include_pad)


for _count in (2, 3):
    lowers(f"max_pool{_count}d_with_indices")(functools.partial(_max_pool, _count))
    lowers(f"avg_pool{_count}d")(functools.partial(_average_pool, _count))


@lowers("_native_batch_norm_legit_no_training")
def _batch_norm(
    call: Call,
    x: Array,
    weight: Any,
    bias: Any,
    mean: Array,
    variance: Array,
    momentum: float,
    eps: float,
) -> Array:
    dtype = call.wide_dtype
    scale = tw.rsqrt(cast(variance, dtype) + eps) * (1 if weight is None else cast(weight, dtype))
    shift = (0 if bias is None else cast(bias, dtype)) - cast(mean, dtype) * scale
    return _affine(cast(x, dtype), scale, shift)


@lowers("native_group_norm")
def _group_norm(
    call: Call,
    x: Array,
    weight: Any,
    bias: Any,
    batch: Any,
    channels: Any,
    area: Any,
    groups: int,
    eps: float,
) -> Array:
    split = tw.reshape(
        cast(x, call.wide_dtype), (x.shape[0], groups, x.shape[1] // groups, *x.shape[2:])
    )
    normalized = tw.nn.layer_norm(split, eps=eps, axis=range(2, split.ndim))
    return _affine(tw.reshape(normalized, x.shape), weight, bias)


@lowers("native_layer_norm")
def _layer_norm(call: Call, x: Array, shape: Any, weight: Any, bias: Any, eps: float) -> Array:
    return tw.nn.layer_norm(x, weight, bias, eps, axis=range(-len(shape), 0))


@lowers("_fused_rms_norm")
def _rms_norm(call: Call, x: Array, shape: Any, weight: Any, eps: float | None) -> Array:
    eps = tw.finfo(call.wide_dtype).eps if eps is None else eps
    return tw.nn.rms_norm(x, weight, eps, axis=range(-len(shape), 0))
