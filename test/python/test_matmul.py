"""Matmul in each type, shape and layout, alone and with what fuses into it."""

import pytest
from harness import Device
from samples import FLOATS, INTEGERS, LAYOUTS, NUMBERS, any_layout, ordinary

import tilewright as tw

# M, N and K.
SIZES = {
    "no_rows": (0, 5, 3),
    "no_depth": (3, 5, 0),
    "one": (1, 1, 1),
    "row": (1, 301, 77),
    "column": (301, 1, 77),
    "outer": (33, 47, 1),
    "odd": (7, 13, 19),
    "narrow": (211, 9, 40),
    "deep": (5, 6, 2100),
    "aligned": (136, 144, 104),
    "tiles": (150, 277, 141),
}


def matmul(xp, a, b):
    return a @ b


def operands_of(rng, sizes, dtype):
    m, n, k = sizes
    return ordinary(rng, (m, k), dtype), ordinary(rng, (k, n), dtype)


@pytest.mark.every_chip
@pytest.mark.sample(4)
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_fixed(device, dtype, size, rng):
    device.check(matmul, *operands_of(rng, SIZES[size], dtype))


@pytest.mark.sample(8)
@pytest.mark.parametrize("size", ["no_depth", "one", "odd", "tiles"])
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_wrap(device, dtype, size, rng):
    device.check(matmul, *(any_layout(rng, x) for x in operands_of(rng, SIZES[size], dtype)))


@pytest.mark.sample(2)
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_symbolic(device, dtype, rng):
    module = device.compile(matmul, tw.Spec(("m", "k"), dtype), tw.Spec(("k", "n"), dtype))
    for sizes in SIZES.values():
        device.check_compiled(module, matmul, *operands_of(rng, sizes, dtype))
    strided = (any_layout(rng, x) for x in operands_of(rng, SIZES["odd"], dtype))
    device.check_compiled(module, matmul, *strided)


def test_each_remainder_of_symbolic_sizes(device, rng):
    module = device.compile(matmul, tw.Spec(("m", 45)), tw.Spec((45, "n")))
    for m in range(1, 25):
        device.check_compiled(module, matmul, *operands_of(rng, (m, 9 * m, 45), tw.float32))


@pytest.mark.sample(8)
@pytest.mark.parametrize("size", ["row", "aligned", "tiles"])
@pytest.mark.parametrize("side", ["lhs", "rhs", "both"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [tw.float16, tw.float32], ids=str)
def test_layouts(device, dtype, layout, side, size, rng):
    a, b = operands_of(rng, SIZES[size], dtype)
    arrange = LAYOUTS[layout]
    device.check(matmul, a if side == "rhs" else arrange(a), b if side == "lhs" else arrange(b))


@pytest.mark.sample(3)
@pytest.mark.parametrize("dtype", [tw.bfloat16, tw.float32], ids=str)
@pytest.mark.parametrize(
    "shapes",
    [
        ((19,), (19,)),
        ((19,), (19, 37)),
        ((37, 19), (19,)),
        ((19,), (3, 19, 5)),
        ((40, 12, 12), (40, 12, 12)),
        ((3, 70, 33), (33, 41)),
        ((70, 33), (3, 33, 41)),
        ((2, 1, 9, 17), (3, 17, 20)),
        ((0, 4, 5), (5, 6)),
    ],
    ids=str,
)
def test_vectors_and_batches(device, shapes, dtype, rng):
    device.check(matmul, *(ordinary(rng, shape, dtype) for shape in shapes))


@pytest.mark.sample(3)
@pytest.mark.parametrize("dtype", [tw.float16, tw.float32, tw.float64, tw.int8], ids=str)
@pytest.mark.parametrize("batch", [2, 19, 1100])
@pytest.mark.parametrize(
    "sizes", [(9, 1, 5), (1, 6, 600), (3, 3, 3), (13, 22, 7), (2, 2, 0)], ids=str
)
def test_interleaved_matrices(sizes, batch, dtype, rng):
    def program(xp, a, b, bias):
        return xp.einsum("ikn,kjn->ijn", a, b) + bias

    m, n, k = sizes
    shapes = [(m, k, batch), (k, n, batch), (batch,)]
    Device("cpu").check(program, *(ordinary(rng, shape, dtype) for shape in shapes))


def test_each_lane_takes_one_of_many_weighted_sums(rng):
    def program(xp, x, w):
        return (x * w).sum(axis=1)

    specs = [("c", "k", "n"), ("k", "n")]
    module = Device("cpu").compile(program, *(tw.Spec(spec) for spec in specs))
    assert module.kernels[0].schedules[-1]["vector_axis"] == "b0"
    shapes = [[(c, k, n), (k, n)] for c, k, n in [(1, 1, 1), (7, 600, 70), (30, 3, 2001)]]
    Device("cpu").check_shapes(program, specs, shapes, rng)


@pytest.mark.every_chip
@pytest.mark.parametrize("size", ["odd", "aligned"])
def test_tf32(device, size, rng):
    device.check(matmul, *operands_of(rng, SIZES[size], tw.float32), precision="tf32")


# Of x (m, k), w (k, n) and b (n,).
FUSED = {
    "relu": lambda xp, x, w, b: xp.maximum(x @ w + b, 0),
    "gelu": lambda xp, x, w, b: xp.nn.gelu(x @ w + b),
    "producer": lambda xp, x, w, b: xp.tanh(x) @ (w * b),
    "transposed_result": lambda xp, x, w, b: (x @ w + b).T,
    "row_minimum": lambda xp, x, w, b: xp.min(x @ w + b, axis=1),
    "chain": lambda xp, x, w, b: xp.tanh(x @ w + b) @ w.T,
    "two_results": lambda xp, x, w, b: (x @ w, x @ w * b),
    "widened": lambda xp, x, w, b: xp.astype(x, tw.float64) @ xp.astype(w, tw.float64),
}


@pytest.mark.sample(4)
@pytest.mark.parametrize("size", ["odd", "tiles"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", FUSED)
def test_fused(device, name, dtype, size, rng):
    x, w = operands_of(rng, SIZES[size], dtype)
    device.check(FUSED[name], x, w, ordinary(rng, w.shape[1], dtype))


def test_changing_sizes_and_strides(device, rng):
    function = device.jit(lambda a, b: a @ b)
    for m, k in [(9, 20), (10, 21), (11, 22), (140, 75), (2, 2), (1, 5), (0, 5)]:
        a, b = operands_of(rng, (m, 24, k), tw.float32)
        device.check_compiled(function, matmul, LAYOUTS["sliced"](a), LAYOUTS["transposed"](b))
