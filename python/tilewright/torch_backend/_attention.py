"""Attention, and the transformer layers that PyTorch runs as one operator."""

from typing import Any

import tilewright as tw
from tilewright._array import Array
from tilewright.torch_backend._layers import linear
from tilewright.torch_backend._table import Call, cast, is_constant, lowers, require

# scaled_dot_product_attention becomes one of these four, or else its formula.


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def _attention(
    call: Call,
    q: Array,
    k: Array,
    v: Array,
    dropout: float = 0,
    causal: bool = False,
    *,
    attn_mask: Array | None = None,
    scale: Any = None,
) -> Array:
    require(is_constant(dropout, 0), "it has dropout")
    return tw.nn.attention(q, k, v, attn_mask, causal, scale)


@lowers("_scaled_dot_product_flash_attention.default")
def _flash_attention(
    call: Call,
    q: Array,
    k: Array,
    v: Array,
    dropout: float = 0,
    causal: bool = False,
    debug: bool = False,
    *,
    scale: Any = None,
) -> Array:
    """Its causal mask aligns the last query with the last key."""
    require(is_constant(dropout, 0), "it has dropout")
    offset = k.shape[-2] - q.shape[-2] if causal else None
    return tw.nn.attention(q, k, v, None, causal, scale, offset=offset)


@lowers("_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention")
def _biased_attention(
    call: Call,
    q: Array,
    k: Array,
    v: Array,
    bias: Array | None,
    for_gradients: bool,
    dropout: float = 0,
    causal: bool = False,
    debug: bool = False,
    *,
    scale: Any = None,
) -> Array:
    return _attention(call, q, k, v, dropout, causal, attn_mask=bias, scale=scale)


@lowers("_native_multi_head_attention")
def _multi_head_attention(
    call: Call,
    q: Array,
    k: Array,
    v: Array,
    width: Any,
    heads: Any,
    in_weight: Array,
    in_bias: Array,
    out_weight: Array,
    out_bias: Array,
    mask: Array | None = None,
    gives_weights: bool = True,
    averages_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Array, Array | None]:
    """The mask is true for what is hidden, and a row that is all hidden gives NaN."""

    def project(x: Array, weight: Array, bias: Array) -> Array:
        rounded = cast(linear(call, x, weight, bias), call.dtype)
        return tw.swapaxes(tw.reshape(rounded, (*x.shape[:2], heads, width // heads)), 1, 2)

    shape = q.shape
    q, k, v = map(project, (q, k, v), tw.split(in_weight, 3), tw.split(in_bias, 3))
    scores = tw.matmul(q, k.mT, dtype=call.wide_dtype) * (width // heads) ** -0.5
    if mask is not None:
        is_for_keys = mask_type == 1
        scores = tw.where(mask[:, None, None] if is_for_keys else mask, -tw.inf, scores)
    weights = cast(tw.nn.softmax(scores), call.dtype)
    result = linear(call, tw.reshape(tw.swapaxes(weights @ v, 1, 2), shape), out_weight, out_bias)
    if not gives_weights:
        return result, None
    return result, tw.mean(weights, 1) if averages_weights else weights


@lowers("_transformer_encoder_layer_fwd")
def _encoder_layer(
    call: Call,
    x: Array,
    width: Any,
    heads: Any,
    in_weight: Array,
    in_bias: Array,
    out_weight: Array,
    out_bias: Array,
    uses_gelu: bool,
    normalizes_first: bool,
    eps: float,
    *rest: Any,
) -> Array:
    first_norm, second_norm, up, down = (rest[start : start + 2] for start in range(0, 8, 2))
    mask, mask_type = (*rest[8:], None, None)[:2]

    def attend(x: Array) -> Array:
        weights = in_weight, in_bias, out_weight, out_bias
        return _multi_head_attention(
            call, x, x, x, width, heads, *weights, mask, False, False, mask_type
        )[0]

    def feed_forward(x: Array) -> Array:
        hidden = (tw.nn.gelu if uses_gelu else tw.nn.relu)(linear(call, x, *up))
        return linear(call, cast(hidden, call.dtype), *down)

    for block, (weight, bias) in (attend, first_norm), (feed_forward, second_norm):
        if normalizes_first:
            x = cast(x + block(tw.nn.layer_norm(x, weight, bias, eps)), call.dtype)
        else:
            x = cast(tw.nn.layer_norm(x + block(x), weight, bias, eps), call.dtype)
    return x
