"""The programs that are timed. Each is written once, over the operators of bench.operators.

Matmul shapes read M×N×K. The letters say which operands are stored transposed: NT is a @ b.T.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Workload:
    family: str
    name: str
    # Called with the operators of a system, then the inputs.
    function: Callable[..., Any]
    inputs: tuple[Shape, ...]
    output: Shape
    # Of its dots alone.
    flops: int
    dtype: str

    @property
    def elements(self) -> int:
        """That it must read and write."""
        return sum(math.prod(shape) for shape in (*self.inputs, self.output))


def _name(kind: str, sizes: Shape, dtype: str) -> str:
    return f"{kind} {'×'.join(map(str, sizes))}" + ("" if dtype == "f32" else f" {dtype}")


MATMULS: dict[str, Callable[..., Any]] = {
    "NN": lambda ops, a, b: a @ b,
    "NT": lambda ops, a, b: a @ b.T,
    "TN": lambda ops, a, b: a.T @ b,
    "TT": lambda ops, a, b: a.T @ b.T,
}


def matmul(family: str, sizes: Shape, dtype: str, form: str = "NN") -> Workload:
    m, n, k = sizes
    inputs = ((m, k) if form[0] == "N" else (k, m), (k, n) if form[1] == "N" else (n, k))
    name = _name(f"matmul {form}", sizes, dtype)
    return Workload(family, name, MATMULS[form], inputs, (m, n), 2 * m * n * k, dtype)


def batched_matmul(sizes: Shape, dtype: str) -> Workload:
    batch, m, n, k = sizes
    inputs = ((batch, m, k), (batch, k, n))
    name = _name("batched matmul", sizes, dtype)
    return Workload("odd", name, MATMULS["NN"], inputs, (batch, m, n), 2 * math.prod(sizes), dtype)


def dense_gelu(ops: Any, x: Any, w: Any, b: Any) -> Any:
    return ops.gelu(ops.dense(x, w, b))


def softmax(ops: Any, x: Any) -> Any:
    return ops.softmax(x)


def residual_layer_norm(ops: Any, x: Any, residual: Any, scale: Any, shift: Any) -> Any:
    return ops.layer_norm(x + residual, scale, shift)


def attention(ops: Any, q: Any, k: Any, v: Any) -> Any:
    return ops.attention(q, k, v)


def dot_row_minimum(ops: Any, a: Any, b: Any) -> Any:
    return ops.row_minimum(a @ b)


def column_variance(ops: Any, x: Any) -> Any:
    return ops.column_variance(x)


def transpose_add(ops: Any, a: Any, b: Any) -> Any:
    return a.T + b


def scale_add(ops: Any, a: Any, b: Any) -> Any:
    return ops.scale_add(a, b)


def fused(family: str, function: Callable[..., Any], sizes: Shape, dtype: str) -> Workload:
    m, n, k = (*sizes, 0)[:3]
    forms: dict[Callable[..., Any], tuple[tuple[Shape, ...], Shape, int]] = {
        dense_gelu: (((m, k), (k, n), (n,)), (m, n), 2 * m * n * k),
        softmax: ((sizes,), sizes, 0),
        residual_layer_norm: ((sizes, sizes, (n,), (n,)), sizes, 0),
        attention: ((sizes,) * 3, sizes, 4 * m * n * n * k),  # heads × tokens × width
        dot_row_minimum: (((m, k), (k, n)), (m,), 2 * m * n * k),
        column_variance: ((sizes,), (n,), 0),
        transpose_add: (((n, m), sizes), sizes, 0),
        scale_add: ((sizes, sizes), sizes, 0),
    }
    return Workload(
        family, _name(function.__name__, sizes, dtype), function, *forms[function], dtype
    )


class _Sizes:
    """Gives the listed sizes or, with a seed, others within a factor of 1.5 of them."""

    def __init__(self, seed: int | None) -> None:
        self._random = None if seed is None else random.Random(seed)

    def __call__(self, *sizes: int, step: int = 1) -> Shape:
        if self._random is None:
            return sizes
        scaled = (size * 1.5 ** self._random.uniform(-1, 1) for size in sizes)
        return tuple(round(size / step) * step if size > step else round(size) for size in scaled)


def _cpu(near: _Sizes) -> list[Workload]:
    large = [near(1024, 1024, 1024, step=16), near(2048, 2048, 2048, step=16)]
    large += [near(512, 3072, 768, step=16), near(1000, 1001, 1003)]
    return [
        *(matmul("large", sizes, "f32", form) for sizes in large for form in MATMULS),
        matmul("odd", near(1, 4096, 1024), "f32"),
        matmul("odd", near(5, 768, 768), "f32"),
        matmul("odd", near(10000, 9, 256), "f32"),
        batched_matmul(near(512, 12, 12, 12), "f32"),
        matmul("odd", near(48, 48, 48), "f32"),
        fused("fused", dense_gelu, near(256, 1536, 384), "f32"),
        fused("fused", softmax, near(4096, 512), "f32"),
        fused("fused", residual_layer_norm, near(2048, 768), "f32"),
        fused("fused", attention, near(12, 512, 64), "f32"),
        fused("fused", dot_row_minimum, near(4096, 512, 32), "f32"),
        fused("fused", column_variance, near(4096, 512), "f32"),
        fused("fused", transpose_add, near(1024, 1536), "f32"),
    ]


def _gpu(near: _Sizes) -> list[Workload]:
    def cube(size: int) -> Shape:
        return near(size, size, size, step=128)

    return [
        *(matmul("large", cube(size), "bf16") for size in (2048, 4096, 8192)),
        matmul("large", cube(4096), "bf16", "NT"),
        matmul("large", cube(4096), "f16"),
        matmul("large", cube(4096), "f32"),
        matmul("odd", near(1, 8192, 8192, step=8), "bf16"),
        matmul("odd", near(16, 4096, 4096, step=8), "bf16", "NT"),
        matmul("odd", near(1000, 1001, 1003), "bf16"),
        matmul("odd", near(100000, 9, 256), "bf16"),
        batched_matmul(near(16384, 12, 12, 12), "bf16"),
        fused("fused", dense_gelu, near(4096, 3072, 768, step=64), "bf16"),
        fused("fused", dot_row_minimum, near(32768, 2048, 64, step=8), "bf16"),
        fused("memory", softmax, near(16384, 4096, step=8), "bf16"),
        fused("memory", residual_layer_norm, near(16384, 4096, step=8), "bf16"),
        fused("memory", scale_add, near(8192, 4096), "f32"),
        fused("memory", transpose_add, near(8192, 4096, step=8), "f32"),
    ]


def draw(device: str, seed: int | None) -> list[Workload]:
    return (_cpu if device == "cpu" else _gpu)(_Sizes(seed))
