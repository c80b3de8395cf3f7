"""The GPU workloads as a user of Triton would write them, with autotuned tiles."""

# Triton's kernels take no annotations but tl.constexpr.
# mypy: disable-error-code="no-untyped-def"

import functools
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from typing import Any
from unittest import mock

import triton
import triton.language as tl

from bench import triton_attention, workloads
from bench.operators import EPSILON
from bench.triton_tuning import tuned

# Rows, columns, depth, warps and stages.
TILES = (
    (128, 256, 64, 8, 3),
    (128, 128, 64, 4, 4),
    (128, 128, 32, 4, 3),
    (64, 64, 64, 4, 4),
    (16, 64, 128, 4, 4),
    (128, 16, 64, 4, 3),
)


@triton.jit
def matmul_kernel(
    a, b, bias, c, m, n, k, a_row, a_column, b_row, b_column,
    GELU: tl.constexpr, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr,
):  # fmt: skip
    # Tiles are visited in bands of 8 rows, so that neighbouring programs share operands in L2.
    band, within = tl.program_id(0) // (8 * tl.cdiv(n, N)), tl.program_id(0) % (8 * tl.cdiv(n, N))
    height = tl.minimum(8, tl.cdiv(m, M) - 8 * band)
    rows = (8 * band + within % height) * M + tl.arange(0, M)
    columns = within // height * N + tl.arange(0, N)
    depth = tl.arange(0, K)
    lhs = a + rows[:, None] * a_row + depth[None, :] * a_column
    rhs = b + depth[:, None] * b_row + columns[None, :] * b_column
    total = tl.zeros((M, N), tl.float32)
    for start in range(0, k, K):
        x = tl.load(lhs, (rows[:, None] < m) & (depth[None, :] < k - start), 0.0)
        y = tl.load(rhs, (depth[:, None] < k - start) & (columns[None, :] < n), 0.0)
        total = tl.dot(x, y, total, input_precision="ieee")
        lhs += K * a_column
        rhs += K * b_row
    if GELU:
        total += tl.load(bias + columns, columns < n, 0.0).to(tl.float32)[None, :]
        total *= 0.5 + 0.5 * tl.erf(total * 0.7071067811865476)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * n + columns[None, :], total, inside)


@triton.jit
def softmax_kernel(x, y, n, N: tl.constexpr):
    columns = tl.arange(0, N)
    at = tl.program_id(0) * n + columns
    row = tl.load(x + at, columns < n, -float("inf")).to(tl.float32)
    exp = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, exp / tl.sum(exp, 0), columns < n)


@triton.jit
def layer_norm_kernel(x, residual, scale, shift, y, n, epsilon, N: tl.constexpr):
    columns = tl.arange(0, N)
    inside, at = columns < n, tl.program_id(0) * n + columns
    row = tl.load(x + at, inside, 0.0).to(tl.float32) + tl.load(residual + at, inside, 0.0)
    centered = tl.where(inside, row - tl.sum(row, 0) / n, 0.0)
    normal = centered * tl.rsqrt(tl.sum(centered * centered, 0) / n + epsilon)
    result = normal * tl.load(scale + columns, inside) + tl.load(shift + columns, inside)
    tl.store(y + at, result, inside)


@triton.jit
def rms_norm_kernel(x, scale, y, n, epsilon, N: tl.constexpr):
    columns = tl.arange(0, N)
    inside, at = columns < n, tl.program_id(0) * n + columns
    row = tl.load(x + at, inside, 0.0).to(tl.float32)
    normal = row * tl.rsqrt(tl.sum(row * row, 0) / n + epsilon)
    tl.store(y + at, normal * tl.load(scale + columns, inside), inside)


@triton.jit
def column_variance_kernel(x, y, m, n, M: tl.constexpr, N: tl.constexpr):
    # One pass, over the distances from the first row, which is near enough to the mean.
    columns = tl.program_id(0) * N + tl.arange(0, N)
    first = tl.load(x + columns, columns < n, 0.0)[None, :]
    sums, squares = tl.zeros((M, N), tl.float32), tl.zeros((M, N), tl.float32)
    for start in range(0, m, M):
        rows = (start + tl.arange(0, M))[:, None]
        inside = (rows < m) & (columns[None, :] < n)
        block = tl.load(x + rows * n + columns[None, :], inside, 0.0)
        distance = tl.where(inside, block - first, 0.0)
        sums += distance
        squares += distance * distance
    mean = tl.sum(sums, 0) / m
    tl.store(y + columns, tl.sum(squares, 0) / m - mean * mean, columns < n)


@triton.jit
def dot_row_minimum_kernel(a, b, c, m, n, k, K: tl.constexpr, M: tl.constexpr, N: tl.constexpr):
    rows, depth = tl.program_id(0) * M + tl.arange(0, M), tl.arange(0, K)
    inside = (rows[:, None] < m) & (depth[None, :] < k)
    x = tl.load(a + rows[:, None] * k + depth[None, :], inside, 0.0)
    least = tl.full((M,), float("inf"), tl.float32)
    for start in range(0, n, N):
        columns = (start + tl.arange(0, N))[None, :]
        y = tl.load(b + depth[:, None] * n + columns, (depth[:, None] < k) & (columns < n), 0.0)
        least = tl.minimum(least, tl.min(tl.where(columns < n, tl.dot(x, y), float("inf")), 1))
    tl.store(c + rows, least, rows < m)


@triton.jit
def scale_add_kernel(a, b, c, count, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(c + at, tl.load(a + at, at < count) + 3 * tl.load(b + at, at < count), at < count)


@triton.jit
def transpose_add_kernel(a, b, c, m, n, N: tl.constexpr):
    rows = (tl.program_id(1) * N + tl.arange(0, N))[:, None]
    columns = (tl.program_id(0) * N + tl.arange(0, N))[None, :]
    inside, at = (rows < m) & (columns < n), rows * n + columns
    tl.store(c + at, tl.load(a + columns * m + rows, inside) + tl.load(b + at, inside), inside)


def matmul(a: Any, b: Any, bias: Any = None) -> Any:
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty((m, n))

    def grid(tile: dict[str, int]) -> tuple[int]:
        return (triton.cdiv(m, tile["M"]) * triton.cdiv(n, tile["N"]),)

    has_bias = bias is not None
    tuned(matmul_kernel, "MNK", TILES, ("m", "n", "k", "a_row", "b_row", "GELU"))[grid](
        a, b, bias if has_bias else c, c, m, n, k, *a.stride(), *b.stride(), GELU=has_bias
    )
    return c


def softmax(x: Any) -> Any:
    (m, n), y = x.shape, x.new_empty(x.shape)
    softmax_kernel[m,](x, y, n, N=triton.next_power_of_2(n), num_warps=8)
    return y


def residual_layer_norm(x: Any, residual: Any, scale: Any, shift: Any) -> Any:
    (m, n), y = x.shape, x.new_empty(x.shape)
    width = triton.next_power_of_2(n)
    layer_norm_kernel[m,](x, residual, scale, shift, y, n, EPSILON, N=width, num_warps=8)
    return y


def rms_norm(x: Any, scale: Any) -> Any:
    (m, n), y = x.shape, x.new_empty(x.shape)
    rms_norm_kernel[m,](x, scale, y, n, EPSILON, N=triton.next_power_of_2(n), num_warps=8)
    return y


def column_variance(x: Any) -> Any:
    (m, n), y = x.shape, x.new_empty(x.shape[1])
    kernel = tuned(column_variance_kernel, "MN", ((256, 32, 16, 1), (256, 16, 8, 1)), "mn")
    kernel[lambda tile: (triton.cdiv(n, tile["N"]),)](x, y, m, n)
    return y


def dot_row_minimum(a: Any, b: Any) -> Any:
    (m, k), n, c = a.shape, b.shape[1], a.new_empty(a.shape[0])
    kernel = tuned(dot_row_minimum_kernel, "MN", ((128, 128, 8, 3), (64, 128, 4, 3)), "mnk")
    kernel[lambda tile: (triton.cdiv(m, tile["M"]),)](a, b, c, m, n, k, K=triton.next_power_of_2(k))
    return c


def scale_add(a: Any, b: Any) -> Any:
    c = a.new_empty(a.shape)
    scale_add_kernel[triton.cdiv(c.numel(), 1024),](a, b, c, c.numel(), N=1024)
    return c


def transpose_add(a: Any, b: Any) -> Any:
    (m, n), c = b.shape, b.new_empty(b.shape)
    transpose_add_kernel[triton.cdiv(n, 64), triton.cdiv(m, 64)](a, b, c, m, n, N=64, num_warps=8)
    return c


_FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    workloads.product: lambda a, b, form: matmul(a, b if form == "NN" else b.T),
    workloads.dense_gelu: matmul,
    workloads.softmax: softmax,
    workloads.residual_layer_norm: residual_layer_norm,
    workloads.rms_norm: rms_norm,
    workloads.column_variance: column_variance,
    workloads.dot_row_minimum: dot_row_minimum,
    workloads.attend: triton_attention.attention,
    workloads.scale_add: scale_add,
    workloads.transpose_add: transpose_add,
}


def function_for(workload: workloads.Workload) -> Callable[..., Any] | None:
    is_batched_matmul = workload.function is workloads.product and len(workload.output) > 2
    if is_batched_matmul or workload.function not in _FUNCTIONS:
        return None
    return functools.partial(_FUNCTIONS[workload.function], **workload.options)


def _compile(
    kernel: Any, target: str, types: dict[str, str], constants: dict[str, Any], **options: int
) -> Any:
    """To a cubin, without a cache or a GPU. Other arguments are integers, and all are aligned."""
    types = dict.fromkeys(kernel.arg_names, "i32") | types | dict.fromkeys(constants, "constexpr")
    aligned = {
        (index,): [["tt.divisibility", 16]]
        for index, kind in enumerate(types.values())
        if kind not in ("constexpr", "fp32")
    }
    sm = int(re.findall(r"sm_(\d+)", target)[0])
    with (
        tempfile.TemporaryDirectory() as empty,
        mock.patch.dict(os.environ, TRITON_CACHE_DIR=empty, TRITON_DEFAULT_FP_FUSION="1"),
    ):
        return triton.compile(
            triton.compiler.ASTSource(kernel, types, constants, aligned),
            target=triton.backends.compiler.GPUTarget("cuda", sm, 32),
            options=options,
        )


def compile_matmul(target: str) -> Any:
    m, n, k, warps, stages = TILES[0]
    types = dict.fromkeys(("a", "b", "bias", "c"), "*bf16")
    constants = {"a_column": 1, "b_column": 1, "GELU": False, "M": m, "N": n, "K": k}
    return _compile(matmul_kernel, target, types, constants, num_warps=warps, num_stages=stages)


def compile_attention(target: str, width: int, causal: bool) -> Any:
    m, n, warps, stages = triton_attention.TILES[0]
    kernel = triton_attention.attention_kernel
    types = dict.fromkeys(("q", "k", "v", "out"), "*bf16") | {"scale": "fp32"}
    constants = {"CAUSAL": causal, "D": width, "M": m, "N": n}
    return _compile(kernel, target, types, constants, num_warps=warps, num_stages=stages)


def sass_of(compiled: Any) -> str:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        cubin.write(compiled.asm["cubin"])
        cubin.flush()
        return subprocess.check_output([triton.knobs.nvidia.nvdisasm.path, cubin.name], text=True)
