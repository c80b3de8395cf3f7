"""The programs that are timed. Each is written once, over the operators of bench.operators.

Matmul shapes read M×N×K. The letters say which operands are stored transposed: NT is a @ b.T.
Attention reads batch × heads × tokens × width, and a convolution batch × channels × side.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Workload:
    family: str
    name: str
    # Called with the operators of a system, the inputs, the weights, and the options by name.
    function: Callable[..., Any]
    inputs: tuple[Shape, ...]
    output: Shape
    # Of its dots alone.
    flops: int
    dtype: str
    options: dict[str, Any] = field(default_factory=dict)
    # Fixed for inference, so each system gets them ahead of the calls.
    weights: tuple[Shape, ...] = ()
    # The most elements that must be held at once between its kernels.
    intermediates: int = 0

    @property
    def elements(self) -> int:
        """That it must read and write."""
        return sum(math.prod(shape) for shape in (*self.inputs, *self.weights, self.output))

    def bind(self, ops: Any, weights: Any = ()) -> Callable[..., Any]:
        """As a function of its inputs."""
        function = functools.partial(self.function, ops, **self.options)
        return (lambda *inputs: function(*inputs, *weights)) if weights else function

    def within(self, family: str) -> "Workload":
        return dataclasses.replace(self, family=family)


def _name(kind: str, sizes: Shape, dtype: str, detail: str = "") -> str:
    words = kind, "×".join(map(str, sizes)), detail, "" if dtype == "f32" else dtype
    return " ".join(filter(None, words))


def product(ops: Any, a: Any, b: Any, form: str = "NN") -> Any:
    return (a if form[0] == "N" else a.T) @ (b if form[1] == "N" else b.T)


def matmul(family: str, sizes: Shape, dtype: str, form: str = "NN") -> Workload:
    m, n, k = sizes
    inputs = ((m, k) if form[0] == "N" else (k, m), (k, n) if form[1] == "N" else (n, k))
    name = _name(f"matmul {form}", sizes, dtype)
    return Workload(family, name, product, inputs, (m, n), 2 * m * n * k, dtype, {"form": form})


def batched_matmul(sizes: Shape, dtype: str) -> Workload:
    batch, m, n, k = sizes
    inputs = ((batch, m, k), (batch, k, n))
    name = _name("batched matmul", sizes, dtype)
    return Workload("odd", name, product, inputs, (batch, m, n), 2 * math.prod(sizes), dtype)


def dense_gelu(ops: Any, x: Any, w: Any, b: Any) -> Any:
    return ops.gelu(ops.dense(x, w, b))


def softmax(ops: Any, x: Any) -> Any:
    return ops.softmax(x)


def residual_layer_norm(ops: Any, x: Any, residual: Any, scale: Any, shift: Any) -> Any:
    return ops.layer_norm(x + residual, scale, shift)


def rms_norm(ops: Any, x: Any, scale: Any) -> Any:
    return ops.rms_norm(x, scale)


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
        rms_norm: ((sizes, (n,)), sizes, 0),
        dot_row_minimum: (((m, k), (k, n)), (m,), 2 * m * n * k),
        column_variance: ((sizes,), (n,), 0),
        transpose_add: (((n, m), sizes), sizes, 0),
        scale_add: ((sizes, sizes), sizes, 0),
    }
    return Workload(
        family, _name(function.__name__, sizes, dtype), function, *forms[function], dtype
    )


def attend(ops: Any, q: Any, k: Any, v: Any, causal: bool = False) -> Any:
    return ops.attention(q, k, v, causal)


def attention(family: str, sizes: Shape, dtype: str, causal: bool = False) -> Workload:
    name = _name("attention", sizes, dtype, "causal" if causal else "")
    flops = (2 if causal else 4) * math.prod(sizes) * sizes[2]
    return Workload(family, name, attend, (sizes,) * 3, sizes, flops, dtype, {"causal": causal})


def decoding(sizes: Shape, group: int, dtype: str) -> Workload:
    """One query in each head against a cache of these sizes, whose heads serve `group` each."""
    batch, heads, _, width = sizes
    query = (batch, heads * group, 1, width)
    name = _name("one query", sizes, dtype, f"groups of {group}")
    flops = 4 * math.prod(sizes) * group
    return Workload("attention", name, attend, (query, sizes, sizes), query, flops, dtype)


def convolve(ops: Any, x: Any, w: Any, b: Any, layout: str, stride: int, groups: int) -> Any:
    return ops.convolution_relu(x, w, b, layout, stride, groups)


def convolution(
    layout: str, sizes: Shape, filters: int | None, window: int, stride: int, dtype: str
) -> Workload:
    """With bias and relu, padded by half its window. Without `filters` it is depthwise."""
    batch, channels, side = sizes
    groups, outputs = (1, filters) if filters else (channels, channels)
    reduced = (side - 1) // stride + 1

    def image(depth: int, size: int) -> Shape:
        return (batch, depth, size, size) if layout == "NCHW" else (batch, size, size, depth)

    weights = (outputs, channels // groups, window, window)
    kind = f"{window}×{window}" + (f"/{stride}" if stride > 1 else "")
    return Workload(
        "convolution",
        _name(f"{kind} {layout}", sizes, dtype, f"to {filters}" if filters else "depthwise"),
        convolve,
        (image(channels, side),),
        image(outputs, reduced),
        2 * batch * reduced**2 * math.prod(weights),
        dtype,
        {"layout": layout, "stride": stride, "groups": groups},
        (weights, (outputs,)),
    )


def feed_forward_blocks(ops: Any, x: Any, *weights: Any) -> Any:
    for start in range(0, len(weights), 4):
        up, up_bias, down, down_bias = weights[start : start + 4]
        x = x + ops.dense(dense_gelu(ops, x, up, up_bias), down, down_bias)
    return x


def feed_forward(sizes: Shape, blocks: int) -> Workload:
    rows, width, hidden = sizes
    return Workload(
        "memory",
        _name(f"{blocks} feed-forward blocks", sizes, "f32"),
        feed_forward_blocks,
        ((rows, width),),
        (rows, width),
        4 * math.prod(sizes) * blocks,
        "f32",
        weights=((width, hidden), (hidden,), (hidden, width), (width,)) * blocks,
        intermediates=rows * (hidden + 2 * width),  # a block's input, hidden layer and output
    )
