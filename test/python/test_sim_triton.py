"""The simulator on Triton's PTX. Its matmuls are the proof of mma's and ldmatrix's layouts."""

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import tilewright as tw

POINTEES = {
    "float16": "fp16",
    "bfloat16": "bf16",
    "float32": "fp32",
    "float64": "fp64",
    "float8_e4m3fn": "fp8e4nv",
    "int8": "i8",
    "int32": "i32",
}


def launch(kernel, sm, grid, *args, stages=3, **constants):
    """Like Triton's own launcher, it tells the compiler which arguments are multiples of 16."""
    is_array = [isinstance(arg, np.ndarray) for arg in args]
    types = [
        f"*{POINTEES[a.dtype.name]}" if array else "i32"
        for a, array in zip(args, is_array, strict=True)
    ]
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    hints = {
        (i,): [["tt.divisibility", 16]] for i, a in enumerate(args) if is_array[i] or a % 16 == 0
    }
    source = triton.compiler.ASTSource(kernel, signature, constants, hints)
    compiled = triton.compile(source, GPUTarget("cuda", sm, 32), {"num_stages": stages})
    values = [a.view(np.uint8) if array else a for a, array in zip(args, is_array, strict=True)]
    facts = compiled.metadata
    return tw.sim.launch(
        compiled.asm["ptx"],
        facts.name,
        grid,
        32 * facts.num_warps,
        *values,
        None,
        None,
        shared_bytes=facts.shared,
    )


@triton.jit
def matmul(a, b, c, m, n, k, transposed: tl.constexpr, side: tl.constexpr):
    rows = tl.program_id(0) * side + tl.arange(0, side)[:, None]
    columns = tl.program_id(1) * side + tl.arange(0, side)[None, :]
    total = tl.zeros((side, side), c.dtype.element_ty)
    for first in range(0, k, 32):
        depth = first + tl.arange(0, 32)
        left = tl.load(a + rows * k + depth[None, :], (rows < m) & (depth[None, :] < k), 0.0)
        offsets = columns * k + depth[:, None] if transposed else depth[:, None] * n + columns
        right = tl.load(b + offsets, (depth[:, None] < k) & (columns < n), 0.0)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


@pytest.mark.parametrize(
    ("sm", "operand", "accumulator", "transposed", "k"),
    [
        (80, np.float16, np.float32, False, 112),
        (80, np.float16, np.float16, True, 45),
        (86, ml_dtypes.bfloat16, np.float32, True, 112),
        (80, np.float32, np.float32, False, 112),
        (80, np.float64, np.float64, False, 112),
        (80, np.int8, np.int32, True, 112),
        (89, ml_dtypes.float8_e4m3fn, np.float32, True, 112),
        (120, np.float16, np.float32, False, 112),
    ],
)
def test_matmul(sm, operand, accumulator, transposed, k, rng):
    m, n = 70, 80
    a, b = (rng.integers(-4, 5, shape).astype(operand) for shape in ((m, k), (k, n)))
    c = np.full((m, n), 77, accumulator)
    stored_b = np.ascontiguousarray(b.T) if transposed else b
    counters = launch(matmul, sm, (2, 2), a, stored_b, c, m, n, k, transposed=transposed, side=64)
    np.testing.assert_array_equal(c, np.float64(a) @ np.float64(b))
    assert counters["instructions.mma"] > 0
    assert ("instructions.cp" in counters) == (k % 16 == 0)


@triton.jit
def softmax(x, y, best, n, width: tl.constexpr):
    columns = tl.arange(0, width)
    offsets = tl.program_id(0) * n + columns
    row = tl.load(x + offsets, columns < n, -float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row))
    tl.store(y + offsets, powers / tl.sum(powers), columns < n)
    tl.store(best + tl.program_id(0), tl.argmax(row, 0))


@pytest.mark.parametrize(
    ("sm", "dtype", "n"), [(80, ml_dtypes.bfloat16, 509), (100, np.float32, 512)]
)
def test_softmax(sm, dtype, n, rng):
    x = rng.normal(0, 2, (5, n)).astype(dtype)
    y, best = np.zeros((5, n), np.float32), np.zeros(5, np.int32)
    launch(softmax, sm, 5, x, y, best, n, width=512)
    powers = np.exp(np.float64(x))
    np.testing.assert_allclose(y, powers / powers.sum(1, keepdims=True), rtol=4e-6)
    np.testing.assert_array_equal(best, np.float64(x).argmax(1))


@triton.jit
def attention(q, k, v, out, length, side: tl.constexpr):
    tile = tl.arange(0, side)[:, None] * side + tl.arange(0, side)[None, :]
    queries = tl.load(q + tile)
    peak = tl.full((side,), -float("inf"), tl.float32)
    weight = tl.zeros((side,), tl.float32)
    total = tl.zeros((side, side), tl.float32)
    for first in range(0, length, side):
        scores = tl.dot(queries, tl.trans(tl.load(k + first * side + tile)))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        powers, fade = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        weight = weight * fade + tl.sum(powers, 1)
        values = tl.load(v + first * side + tile)
        total = tl.dot(powers.to(tl.float16), values, total * fade[:, None])
        peak = new_peak
    tl.store(out + tile, total / weight[:, None])


def test_attention(rng):
    q, k, v = (rng.normal(0, 0.5, (rows, 32)).astype(np.float16) for rows in (32, 128, 128))
    out = np.zeros((32, 32), np.float32)
    launch(attention, 80, 1, q, k, v, out, 128, side=32)
    powers = np.exp(np.float64(q) @ np.float64(k).T)
    weights = powers / powers.sum(1, keepdims=True)
    rounding_of_powers = 2**-11 * (weights @ abs(v))
    assert (abs(out - weights @ v) <= rounding_of_powers).all()


@triton.jit
def rearrange(x, transposed, running, ordered, totals, side: tl.constexpr):
    line = tl.arange(0, side)
    tile = line[:, None] * side + line[None, :]
    first = tl.program_id(0) * side * side
    values = tl.load(x + first + tile)
    tl.store(transposed + first + tile, tl.trans(values))
    tl.store(running + first + tile, tl.cumsum(values, 0))
    tl.store(ordered + first + tile, tl.sort(values))
    tl.atomic_add(totals + line, tl.sum(values.to(tl.float32), 0))


@pytest.mark.parametrize("sm", [80, 90])
def test_transpose_scan_sort_and_atomics(sm, rng):
    x = rng.integers(-30, 30, (3, 32, 32)).astype(np.float16)
    transposed, running, ordered = (np.zeros_like(x) for _ in range(3))
    totals = np.zeros(32, np.float32)
    launch(rearrange, sm, 3, x, transposed, running, ordered, totals, side=32)
    np.testing.assert_array_equal(transposed, x.transpose(0, 2, 1))
    np.testing.assert_array_equal(running, x.cumsum(1))
    np.testing.assert_array_equal(ordered, np.sort(x))
    np.testing.assert_array_equal(totals, np.float32(x).sum((0, 1)))
