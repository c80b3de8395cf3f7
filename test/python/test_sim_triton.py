"""The simulator on Triton's PTX. Its matmuls are the proof of the layouts of mma, ldmatrix,
wgmma, tcgen05 and tensor maps."""

from dataclasses import dataclass

import ml_dtypes
import mutation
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

# Triton places these by the kind of operation around them, whether or not data passes.
CAUTION = {
    r"bar(rier)?\.(warp\.)?sync": "steps that are needed anyway order all that it orders",
    r"fence\.proxy\.async": "no thread has written the operands since the last such fence",
}


@dataclass
class Descriptor:
    array: np.ndarray
    box: tuple

    def arguments(self, facts):
        """The compiler chooses the swizzle, and may move a tile in several boxes."""
        array = self.array.view(f"u{self.array.itemsize}")
        swizzle = facts["swizzle"] and 16 << facts["swizzle"]
        strides = [stride // array.itemsize for stride in array.strides]
        return [tw.sim.TensorMap(array, facts["block_size"], swizzle), *array.shape, *strides]


def type_of(arg):
    if isinstance(arg, Descriptor):
        return f"tensordesc<{POINTEES[arg.array.dtype.name]}{list(arg.box)}>"
    return f"*{POINTEES[arg.dtype.name]}" if isinstance(arg, np.ndarray) else "i32"


def launch(*args, **constants):
    ptx, run = prepare(*args, **constants)
    return run(ptx)


def prepare(kernel, sm, grid, *args, stages=3, options=None, **constants):
    """Gives the PTX, and a function that runs it.

    Like Triton's own launcher, it tells the compiler which arguments are multiples of 16.
    """
    types = [*map(type_of, args), *["constexpr"] * len(constants)]
    signature = dict(zip(kernel.arg_names, types, strict=True))
    hints = {
        (i,): [["tt.divisibility", 16]]
        for i, arg in enumerate(args)
        if isinstance(arg, np.ndarray) or (isinstance(arg, int) and arg % 16 == 0)
    }
    source = triton.compiler.ASTSource(kernel, signature, constants, hints)
    options = {"num_stages": stages, **(options or {})}
    compiled = triton.compile(source, GPUTarget("cuda", sm, 32), options)
    facts = compiled.metadata
    maps = iter(facts.tensordesc_meta or [])
    values = []
    for arg in args:
        if isinstance(arg, Descriptor):
            values += arg.arguments(next(maps))
        else:
            values.append(arg.view(np.uint8) if isinstance(arg, np.ndarray) else arg)
    scratch = tw.sim.Uninitialized(np.zeros((np.prod(grid), facts.global_scratch_size), np.uint8))
    values += [scratch if facts.global_scratch_size else None, None]
    return compiled.asm["ptx"], lambda ptx: tw.sim.launch(
        ptx,
        facts.name,
        grid,
        32 * facts.num_warps,
        *values,
        shared_bytes=facts.shared,
        step_limit=10**6,
    )


def product_opcode(sm):
    return {90: "instructions.wgmma", 100: "instructions.tcgen05"}.get(sm, "instructions.mma")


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
        (90, np.float16, np.float16, False, 112),
        (90, np.float32, np.float32, True, 112),
        (90, np.int8, np.int32, True, 112),
        (90, ml_dtypes.float8_e4m3fn, np.float32, True, 45),
        (100, np.float16, np.float16, False, 112),
        (100, ml_dtypes.bfloat16, np.float32, True, 45),
        (100, np.float32, np.float32, True, 112),
        (100, np.int8, np.int32, True, 112),
        (100, ml_dtypes.float8_e4m3fn, np.float32, False, 112),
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
    assert counters[product_opcode(sm)] > 0
    assert ("instructions.cp" in counters) == (k % 16 == 0)


@triton.jit
def described_matmul(a, b, c, k, flip_a: tl.constexpr, flip_b: tl.constexpr):
    rows: tl.constexpr = c.block_shape[0]
    columns: tl.constexpr = c.block_shape[1]
    i, j = tl.program_id(0) * rows, tl.program_id(1) * columns
    total = tl.zeros((rows, columns), tl.float32)
    for first in range(0, k, a.block_shape[0 if flip_a else 1]):
        left = a.load([first, i]).T if flip_a else a.load([i, first])
        right = b.load([j, first]).T if flip_b else b.load([first, j])
        total = tl.dot(left, right, total)
    c.store([i, j], total.to(c.dtype))


@pytest.mark.parametrize(
    ("tile", "flip_a", "flip_b", "result", "options"),
    [
        ((128, 128, 64), False, False, np.float16, {}),
        ((128, 64, 128), True, True, np.float32, {"num_warps": 8}),
        ((64, 32, 32), False, False, np.float16, {}),
        ((64, 16, 16), False, False, np.float16, {}),
        ((64, 8, 16), False, True, np.float16, {}),
        ((128, 64, 64), False, True, np.float16, {"num_ctas": 2}),
    ],
    ids=["plain", "transposed", "swizzle-64", "swizzle-32", "no-swizzle", "cluster"],
)
@pytest.mark.parametrize("sm", [90, 100])
def test_tensor_maps(sm, tile, flip_a, flip_b, result, options, rng):
    (rows, columns, depth), (m, n, k) = tile, (136, 72, 264)
    a, b = (rng.integers(-2, 3, shape).astype(np.float16) for shape in ((m, k), (k, n)))
    c = np.full((m, n), 77, result)
    described = [
        Descriptor(np.ascontiguousarray(x.T), box[::-1]) if flip else Descriptor(x, box)
        for x, box, flip in [(a, (rows, depth), flip_a), (b, (depth, columns), flip_b)]
    ]
    constants = {"flip_a": flip_a, "flip_b": flip_b}
    grid = (-(-m // rows) * options.get("num_ctas", 1), -(-n // columns))
    args = (*described, Descriptor(c, (rows, columns)), k)
    counters = launch(described_matmul, sm, grid, *args, options=options, **constants)
    np.testing.assert_array_equal(c, np.float64(a) @ np.float64(b))
    assert counters[product_opcode(sm)] > 0
    assert counters["global_store_bytes"] == c.nbytes


@triton.jit
def self_described_matmul(a, b, c, k, has_roles: tl.constexpr):
    left = tl.make_tensor_descriptor(a, (128, k), (k, 1), (128, 32))
    right = tl.make_tensor_descriptor(b, (k, 32), (32, 1), (32, 32))
    total = tl.zeros((128, 32), tl.float32)
    for first in tl.range(0, k, 32, warp_specialize=has_roles):
        total = tl.dot(left.load([0, first]), right.load([first, 0]), total)
    tl.make_tensor_descriptor(c, (128, 32), (32, 1), (128, 32)).store([0, 0], total)


def self_described(sm, has_roles, rng):
    a, b = (np.float16(rng.integers(-2, 3, shape)) for shape in ((128, 208), (208, 32)))
    c = np.zeros((128, 32), np.float32)
    ptx, run = prepare(self_described_matmul, sm, 1, a, b, c, 208, has_roles=has_roles)
    assert ("setmaxnreg" in ptx) == has_roles

    def check(ptx):
        c[:] = 77
        run(ptx)
        np.testing.assert_array_equal(c, np.float32(a) @ np.float32(b))

    return ptx, check


@pytest.mark.parametrize(("sm", "has_roles"), [(90, False), (100, False), (100, True)])
def test_mutation_of_a_matmul_that_writes_its_tensor_maps(sm, has_roles, rng):
    rules = CAUTION | {
        r"cp\.async\.bulk\.(commit_group|wait_group\.read)": "no store precedes a tensor map's",
    }
    if has_roles:
        rules[r"mbarrier\.(try_wait|arrive\.shared)"] = "they hand the sums on to no second tile"
    mutation.check(*self_described(sm, has_roles, rng), rules)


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


def attend(sm, side, rng):
    q, k, v = (np.float16(rng.normal(0, 0.5, (rows, side))) for rows in (side, 320, 320))
    out = np.zeros((side, side), np.float32)
    ptx, run = prepare(attention, sm, 1, q, k, v, out, 320, side=side)
    powers = np.exp(np.float64(q) @ np.float64(k).T)
    weights = powers / powers.sum(1, keepdims=True)
    rounding_of_powers = 2**-11 * (weights @ abs(v))

    def check(ptx):
        out[:] = 77
        run(ptx)
        assert (abs(out - weights @ v) <= rounding_of_powers).all()

    return ptx, check


@pytest.mark.parametrize(("sm", "side"), [(80, 32), (90, 64), (100, 64)])
def test_attention(sm, side, rng):
    """The second dot takes its left operand from registers on sm_90, and from tensor memory on
    sm_100."""
    ptx, check = attend(sm, side, rng)
    check(ptx)


@pytest.mark.parametrize("sm", [90, 100])
def test_mutation_of_attention(sm, rng):
    rules = CAUTION | {
        r"cp\.async\.commit_group": "its copies join the next group, which is waited for too",
        r"tcgen05\.wait": "another comes before the words are used again",
        r"mbarrier\.try_wait": "a later commit, which covers that product, has been waited for",
    }
    mutation.check(*attend(sm, 64, rng), rules)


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
