"""The operators of the workloads, in each system's best form."""

from typing import Any

import numpy as np

import tilewright as tw

EPSILON = 1e-5


class Spelled:
    """Written out with the functions of the array API standard."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp

    def dense(self, x: Any, w: Any, b: Any) -> Any:
        return x @ w + b

    def softmax(self, x: Any) -> Any:
        exp = self.xp.exp(x - x.max(axis=-1, keepdims=True))
        return exp / exp.sum(axis=-1, keepdims=True)

    def layer_norm(self, x: Any, scale: Any, shift: Any) -> Any:
        centered = x - x.mean(axis=-1, keepdims=True)
        variance = (centered * centered).mean(axis=-1, keepdims=True)
        return centered / self.xp.sqrt(variance + EPSILON) * scale + shift

    def attention(self, q: Any, k: Any, v: Any, causal: bool) -> Any:
        grouped = q.reshape(*k.shape[:2], -1, q.shape[-1])
        scores = grouped * q.shape[-1] ** -0.5 @ k.mT
        if causal:
            scores = self.xp.where(self.xp.tri(k.shape[-2], dtype=bool), scores, -np.inf)
        return (self.softmax(scores) @ v).reshape(q.shape)

    def row_minimum(self, x: Any) -> Any:
        return x.min(axis=-1)

    def column_variance(self, x: Any) -> Any:
        centered = x - x.mean(axis=0, keepdims=True)
        return (centered * centered).mean(axis=0)

    def scale_add(self, a: Any, b: Any) -> Any:
        return a + 3 * b


class TilewrightOperators(Spelled):
    def __init__(self) -> None:
        super().__init__(tw)

    def gelu(self, x: Any) -> Any:
        return tw.nn.gelu(x)

    def softmax(self, x: Any) -> Any:
        return tw.nn.softmax(x)

    def layer_norm(self, x: Any, scale: Any, shift: Any) -> Any:
        return tw.nn.layer_norm(x, scale, shift, eps=EPSILON)

    def rms_norm(self, x: Any, scale: Any) -> Any:
        return tw.nn.rms_norm(x, scale, eps=EPSILON)

    def attention(self, q: Any, k: Any, v: Any, causal: bool) -> Any:
        return tw.nn.attention(q, k, v, causal=causal)

    def column_variance(self, x: Any) -> Any:
        return tw.var(x, axis=0)

    def convolution_relu(
        self, x: Any, w: Any, b: Any, layout: str, stride: int, groups: int
    ) -> Any:
        padding = w.shape[-1 if layout == "NCHW" else 0] // 2
        y = tw.nn.conv2d(x, w, b, stride=stride, padding=padding, groups=groups, layout=layout)
        return tw.maximum(y, 0)


class NumPyOperators(Spelled):
    """Reuses its temporaries where it can."""

    def __init__(self) -> None:
        from scipy.special import ndtr  # type: ignore[import-untyped]

        super().__init__(np)
        self._normal_cdf = ndtr

    def dense(self, x: Any, w: Any, b: Any) -> Any:
        y = x @ w
        return np.add(y, b, out=y)

    def gelu(self, x: Any) -> Any:
        return np.multiply(x, self._normal_cdf(x), out=x)

    def softmax(self, x: Any) -> Any:
        y = x - x.max(axis=-1, keepdims=True)
        np.exp(y, out=y)
        y *= 1 / y.sum(axis=-1, keepdims=True)
        return y

    def layer_norm(self, x: Any, scale: Any, shift: Any) -> Any:
        x -= x.mean(axis=-1, keepdims=True)
        x *= (np.vecdot(x, x) / x.shape[-1] + EPSILON)[..., None] ** -0.5
        x *= scale
        return np.add(x, shift, out=x)


class JaxOperators(Spelled):
    def __init__(self) -> None:
        import jax

        super().__init__(jax.numpy)
        self._nn = jax.nn
        self._lax = jax.lax

    def gelu(self, x: Any) -> Any:
        return self._nn.gelu(x, approximate=False)

    def softmax(self, x: Any) -> Any:
        return self._nn.softmax(x)

    def column_variance(self, x: Any) -> Any:
        return x.var(axis=0)

    def convolution_relu(
        self, x: Any, w: Any, b: Any, layout: str, stride: int, groups: int
    ) -> Any:
        """Its weights are HWIO."""
        y = self._lax.conv_general_dilated(
            x,
            w,
            (stride, stride),
            [(w.shape[0] // 2,) * 2] * 2,
            dimension_numbers=(layout, "HWIO", layout),
            feature_group_count=groups,
        )
        return self._nn.relu(y + (b[:, None, None] if layout == "NCHW" else b))


class TorchOperators:
    def __init__(self) -> None:
        import torch

        self._nn = torch.nn.functional

    def dense(self, x: Any, w: Any, b: Any) -> Any:
        return b.addmm(x, w)

    def gelu(self, x: Any) -> Any:
        return self._nn.gelu(x)

    def softmax(self, x: Any) -> Any:
        return x.softmax(-1)

    def layer_norm(self, x: Any, scale: Any, shift: Any) -> Any:
        return self._nn.layer_norm(x, scale.shape, scale, shift, EPSILON)

    def rms_norm(self, x: Any, scale: Any) -> Any:
        return self._nn.rms_norm(x, scale.shape, scale, EPSILON)

    def attention(self, q: Any, k: Any, v: Any, causal: bool) -> Any:
        if q.shape[1] == k.shape[1]:
            return self._nn.scaled_dot_product_attention(q, k, v, is_causal=causal)
        # A group's single queries as the rows of one head read the cache once.
        grouped = q.view(*k.shape[:2], -1, q.shape[-1])
        return self._nn.scaled_dot_product_attention(grouped, k, v).reshape(q.shape)

    def convolution_relu(
        self, x: Any, w: Any, b: Any, layout: str, stride: int, groups: int
    ) -> Any:
        if layout == "NCHW":
            return self._convolution_relu(x, w, b, stride, groups)
        channels_last = x.permute(0, 3, 1, 2)
        return self._convolution_relu(channels_last, w, b, stride, groups).permute(0, 2, 3, 1)

    def _convolution_relu(self, x: Any, w: Any, b: Any, stride: int, groups: int) -> Any:
        return self._nn.conv2d(x, w, b, stride, w.shape[-1] // 2, 1, groups).relu_()

    def row_minimum(self, x: Any) -> Any:
        return x.amin(-1)

    def column_variance(self, x: Any) -> Any:
        return x.var(0, correction=0)

    def scale_add(self, a: Any, b: Any) -> Any:
        return a.add(b, alpha=3)


class CudnnOperators(TorchOperators):
    def __init__(self) -> None:
        import torch
        from torch.nn import attention

        super().__init__()
        self._attention = attention
        self._fused = torch.cudnn_convolution_relu

    def attention(self, q: Any, k: Any, v: Any, causal: bool) -> Any:
        with self._attention.sdpa_kernel(self._attention.SDPBackend.CUDNN_ATTENTION):
            return self._nn.scaled_dot_product_attention(
                q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1]
            )

    def _convolution_relu(self, x: Any, w: Any, b: Any, stride: int, groups: int) -> Any:
        return self._fused(x, w, b, [stride] * 2, [w.shape[-1] // 2] * 2, [1, 1], groups)
