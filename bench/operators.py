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

    def attention(self, q: Any, k: Any, v: Any) -> Any:
        return self.softmax(q @ k.mT * q.shape[-1] ** -0.5) @ v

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

    def gelu(self, x: Any) -> Any:
        return self._nn.gelu(x, approximate=False)

    def softmax(self, x: Any) -> Any:
        return self._nn.softmax(x)

    def column_variance(self, x: Any) -> Any:
        return x.var(axis=0)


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

    def attention(self, q: Any, k: Any, v: Any) -> Any:
        # The fused kernels want four dimensions.
        return self._nn.scaled_dot_product_attention(q[None], k[None], v[None])[0]

    def row_minimum(self, x: Any) -> Any:
        return x.amin(-1)

    def column_variance(self, x: Any) -> Any:
        return x.var(0, correction=0)

    def scale_add(self, a: Any, b: Any) -> Any:
        return a.add(b, alpha=3)
