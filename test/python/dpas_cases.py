"""Kernels with DPAS and 2D block loads, for a device that has them.

test_intel.py runs this file with `--device opencl:as-pvc`. On an Intel GPU, use `--device opencl`.
"""

import numpy as np
import programs
import pytest
from samples import LAYOUTS, ordinary
from test_gpu_code import ORDERS, matmul, operands, tiled
from test_narrow_dots import TYPES, product_of

import tilewright as tw

F16, BF16, F32 = tw.float16, tw.bfloat16, tw.float32
DPAS, BLOCKS = "matrix_mad", "2d_block_read"


def check(device, program, *args, blocks, **options):
    module = device.compile(program, *args, **options)
    code = module.emit("llvm")
    assert (DPAS in code, BLOCKS in code) == (True, blocks)
    device.check_compiled(module, program, *args)
    return code


def test_the_chip_is_detected(device):
    module = device.compile(lambda xp, x: -x, tw.Spec((4,), F32))
    assert module.targets[0] in ("xe:pvc", "xe:bmg")


@pytest.mark.parametrize(
    "layouts",
    [ORDERS[0], ORDERS[3], *(pytest.param(x, marks=pytest.mark.full) for x in ORDERS[1:3])],
    ids="-".join,
)
@pytest.mark.parametrize("dtype", [F16, pytest.param(BF16, marks=pytest.mark.full)], ids=str)
def test_blocks_with_ragged_edges(device, dtype, layouts, rng):
    """No row but the first starts at a multiple of 64 bytes, and each size ends within a block."""
    args = operands(rng, 72, 88, 104, dtype, layouts)
    code = check(device, matmul, *args, blocks=True, schedule=tiled(32, 64, 32, warps=4))
    assert "2d_block_prefetch" in code
    assert "barrier" not in code.partition("define")[2].partition(DPAS)[0]


@pytest.mark.parametrize(
    "layout", ["contiguous", pytest.param("transposed", marks=pytest.mark.full)]
)
def test_tf32(device, layout, rng):
    args = operands(rng, 20, 36, 44, F32, ("contiguous", layout))
    check(device, matmul, *args, blocks=True, precision="tf32", schedule=tiled(16, 32, 16, warps=2))


@pytest.mark.sample(3)
@pytest.mark.parametrize("layout", ["contiguous", "transposed"])
@pytest.mark.parametrize("types", ["i8", "i8_i8", "u8_i8", "i8_u8", "u8_u8"])
def test_bytes(device, types, layout, rng):
    a = ordinary(rng, (20, 176), TYPES[types][0])
    b = LAYOUTS[layout](ordinary(rng, (176, 144), TYPES[types][1]))
    check(device, product_of(TYPES[types]), a, b, blocks=True, schedule=tiled(16, 32, 64, warps=1))


@pytest.mark.sample(8)
@pytest.mark.parametrize("layouts", ORDERS, ids="-".join)
@pytest.mark.parametrize("sizes", [(40, 48, 48), (19, 37, 45)], ids=["narrow", "odd"])
@pytest.mark.parametrize("dtype", [BF16, F32, tw.int8], ids=str)
def test_operands_that_pass_through_shared_memory(device, dtype, sizes, layouts, rng):
    sizes = [size // 2 for size in sizes] if dtype == F32 else sizes
    options = {"precision": "tf32", "schedule": tiled(32, 32, 32, warps=4)}
    check(device, matmul, *operands(rng, *sizes, dtype, layouts), blocks=False, **options)


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    ("schedule", "blocks"),
    [
        (tiled(2, 32, 32, warps=2), True),
        (tiled(4, 16, 128, warps=4), True),
        (tiled(16, 8, 16, warps=1), False),
        (tiled(16, 16, 16, warps=8), True),
        (tiled(32, 32, 32, warps=4, stages=1), True),
        (tiled(32, 32, 16, warps=4, stages=8), True),
        (tiled(32, 32, 32, warps=4, blocks=0), False),
        (tiled(128, 128, 16, warps=64), True),
    ],
    ids=["2 rows", "deep", "8 columns", "idle warps", "1 stage", "8 stages", "knob", "64 warps"],
)
def test_a_schedule(device, schedule, blocks, rng):
    args = operands(rng, 70, 72, 200, F16)
    check(device, matmul, *args, blocks=blocks, schedule=schedule)


def test_a_dense_layer_with_its_default_schedule(device, rng):
    check(device, programs.dense, *programs.dense_inputs(rng, BF16, 24, 64, 72), blocks=True)


def test_attention(device, rng):
    args = [ordinary(rng, (2, 40, 64), F16) for _ in "qkv"]
    assert "sub_group_reduce_add" in check(device, programs.causal_attention, *args, blocks=True)


@pytest.mark.full
def test_a_convolution(device, rng):
    x, w = ordinary(rng, (1, 8, 9, 9), F16), ordinary(rng, (16, 8, 3, 3), F16)
    check(device, lambda xp, x, w: xp.nn.conv2d(x, w, padding=1), x, w, blocks=False)


@pytest.mark.full
def test_symbolic_sizes_on_both_sides_of_the_guards(device, rng):
    module = device.compile(matmul, tw.Spec(("m", "k"), F16), tw.Spec(("k", "n"), F16))
    assert BLOCKS in module.emit("llvm")
    for sizes in [(3, 64, 64), (33, 72, 136), (33, 56, 64), (33, 64, 8), (5, 7, 9), (4, 64, 0)]:
        device.check_compiled(module, matmul, *operands(rng, *sizes, F16))


def test_what_lies_beside_a_view_does_not_leak_into_it(device, rng):
    a, b = np.full((2, 96, 128), np.nan, F16)
    a, b = a[8:28, 8:52], b[8:52, 24:60]
    a[:], b[:] = ordinary(rng, a.shape, F16), ordinary(rng, b.shape, F16)
    check(device, matmul, a, b, blocks=True, schedule=tiled(16, 32, 32, warps=2))
