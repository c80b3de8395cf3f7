"""Fused kernels on NVIDIA GPUs: their numbers, their memory traffic and their registers.

The simulator fails a run that has a race.
"""

import re

import numpy as np
import pytest
from gpu_traffic import assert_no_spills, blocks_of, counters_of, simulated
from samples import LAYOUTS, ordinary

import tilewright as tw

F16, BF16, F32, F64 = tw.float16, tw.bfloat16, tw.float32, tw.float64
CHIPS = ["sm_75", "sm_80", "sm_90", "sm_120"]


def attention(**options):
    return lambda xp, *arrays: xp.nn.attention(*arrays, **options)


def convolution(**options):
    return lambda xp, x, w, b: xp.nn.relu(xp.nn.conv2d(x, w, b, **options))


def residual_norm(xp, x, y, weight, bias):
    return xp.nn.layer_norm(x + y, weight, bias)


def nearest(xp, x, centres):
    return xp.min(x @ centres.T, axis=1)


def draw(rng, shapes, dtype):
    return [ordinary(rng, shape, dtype) for shape in shapes]


def checked(chip, program, arrays, **options):
    module = simulated(chip).compile(program, *arrays, **options)
    result = simulated(chip).check_compiled(module, program, *arrays)
    assert len(module.kernels) == 1
    return module, result


def parallel(**steps):
    return [{"axis": axis, "step": step, "parallel": True} for axis, step in steps.items()]


def sequential(**steps):
    return [{"axis": axis, "step": step} for axis, step in steps.items()]


ROWS = (96, 1000)
# The counters know no cache, so these have no small operand that each thread reads again.
MEMORY_BOUND = {
    "softmax": (lambda xp, x: xp.nn.softmax(x), [ROWS]),
    "column_softmax": (lambda xp, x: xp.nn.softmax(x, axis=0), [(200, 512)]),
    "residual_layer_norm": (lambda xp, x, y: xp.nn.layer_norm(x + y), [(256, 768)] * 2),
    "rms_norm": (lambda xp, x: xp.nn.rms_norm(x), [(256, 768)]),
    "column_variance": (lambda xp, x: xp.var(x, axis=0), [(250, 256)]),
    "middle_sum": (lambda xp, x: xp.sum(x, axis=1), [(6, 200, 96)]),
    "argmax": (lambda xp, x: xp.argmax(x, axis=1), [ROWS]),
    "transpose_add": (lambda xp, x, y: x.T + y, [(256, 320), (320, 256)]),
    "cumulative_sum": (lambda xp, x: xp.cumulative_sum(x, axis=1), [ROWS]),
    "column_cumulative_sum": (lambda xp, x: xp.cumulative_sum(x, axis=0), [(300, 256)]),
    "pad": (lambda xp, x: xp.pad(x, ((1, 2), (8, 16))), [(128, 192)]),
    "one_query": (attention(), [(2, 1, 64), (2, 2000, 64), (2, 2000, 64)]),
    "one_query_grouped": (attention(), [(8, 1, 64), (2, 2000, 64), (2, 2000, 64)]),
    "average_pool": (lambda xp, x: xp.nn.avg_pool2d(x, 3, 1, 1, layout="NHWC"), [(1, 56, 56, 32)]),
    "max_pool": (lambda xp, x: xp.nn.max_pool2d(x, 3, 2, 1), [(2, 8, 112, 112)]),
}


@pytest.mark.parametrize("dtype", [F16, F32], ids=str)
@pytest.mark.parametrize("name", MEMORY_BOUND)
def test_a_memory_bound_kernel_moves_little_more_than_it_must(name, dtype, rng):
    program, shapes = MEMORY_BOUND[name]
    arrays = draw(rng, shapes, dtype)
    module, result = checked("sm_90", program, arrays)
    counters = counters_of(module)
    least = sum(array.nbytes for array in arrays) + result.nbytes
    assert least <= counters["global_load_bytes"] + counters["global_store_bytes"] <= 1.1 * least


HEADS = [(64, 4096, 64)] * 3
WIDE_HEADS = [(32, 4000, 128)] * 3
LARGE = {
    "attention": (attention(), HEADS),
    "causal": (attention(causal=True), WIDE_HEADS),
    "biased": (attention(), [*HEADS, (4096, 4096)]),
    "grouped": (attention(causal=True), [(32, 2048, 96), (8, 2048, 96), (8, 2048, 96)]),
    "symbolic_attention": (attention(causal=True), [("b", "n", 64)] * 3),
    "one_query": (attention(), [(32, 1, 128), (8, 32768, 128), (8, 32768, 128)]),
    "nearest": (nearest, [(32768, 64), (2000, 64)]),
    "deep_nearest": (nearest, [(32768, 768), (2000, 768)]),
    "nchw": (convolution(padding=1), [(32, 128, 28, 28), (128, 128, 3, 3), (128,)]),
    "nhwc": (convolution(padding=1, layout="NHWC"), [(32, 28, 28, 128), (3, 3, 128, 128), (128,)]),
    "stem": (convolution(padding=3, stride=2), [(32, 3, 224, 224), (64, 3, 7, 7), (64,)]),
    "depthwise": (convolution(padding=1, groups=96), [(32, 96, 56, 56), (96, 1, 3, 3), (96,)]),
    "residual_layer_norm": (residual_norm, [(8192, 4096), (8192, 4096), (4096,), (4096,)]),
    "column_variance": (lambda xp, x: xp.var(x, axis=0), [(2000, 4096)]),
    "cumulative_sum": (lambda xp, x: xp.cumulative_sum(x, axis=1), [(64, 100_000)]),
}


@pytest.mark.sample(12)
@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("dtype", [F16, BF16, F32], ids=str)
@pytest.mark.parametrize("name", LARGE)
def test_a_fused_kernel_does_not_spill(name, dtype, chip):
    program, shapes = LARGE[name]
    assert_no_spills(simulated(chip).compile(program, *[tw.Spec(s, dtype) for s in shapes]))


def test_attention_stages_each_tile_once_and_keeps_its_weights_in_registers(rng):
    arrays = draw(rng, [(1, 128, 64), (1, 512, 64), (1, 512, 64)], BF16)
    schedule = {"loops": parallel(i=128) + sequential(j=64), "knobs": {"warps": 4}}
    module, _ = checked("sm_80", attention(), arrays, schedule=schedule)
    counters = counters_of(module)
    assert counters["global_load_bytes"] == sum(array.nbytes for array in arrays)
    assert counters["shared_bank_conflicts"] == 0
    (loop,) = re.findall(r"(?s)(\$L__\w+):(.*?)bra(?:\.uni)? \s*\1;", module.emit("ptx"))
    assert "cp.async.cg" in loop[1]
    assert "st.shared" not in loop[1]
    assert len(re.findall(r"\bbar(?:rier)?\.", loop[1])) == 1


def test_causal_attention_skips_the_blocks_that_are_hidden(rng):
    arrays = draw(rng, [(1, 512, 32)] * 3, F16)
    schedule = {"loops": parallel(i=64) + sequential(j=64)}
    full, causal = (
        counters_of(checked("sm_80", attention(causal=flag), arrays, schedule=schedule)[0])
        for flag in (False, True)
    )
    assert causal["instructions.mma"] * 64 == full["instructions.mma"] * 36


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_a_convolution_runs_on_tensor_cores(layout, rng):
    shapes = {"NCHW": [(2, 24, 9, 11), (40, 24, 3, 3)], "NHWC": [(2, 9, 11, 24), (3, 3, 24, 40)]}
    arrays = draw(rng, [*shapes[layout], (40,)], F16)
    ptx = checked("sm_80", convolution(padding=1, layout=layout), arrays)[0].emit("ptx")
    assert "mma.sync" in ptx
    # Channels that come last are copied 16 bytes at a time, padding or not.
    assert ("ld.global.nc.b16" in ptx.split("mma.sync")[0]) == (layout == "NCHW")


@pytest.mark.parametrize("dtype", [tw.int8, tw.uint8], ids=str)
@pytest.mark.parametrize("rhs", ["contiguous", "transposed"])
@pytest.mark.parametrize("lhs", ["contiguous", "transposed"])
def test_a_dot_of_bytes_runs_on_tensor_cores(lhs, rhs, dtype, rng):
    a = LAYOUTS[lhs](ordinary(rng, (128, 256), dtype))
    b = LAYOUTS[rhs](ordinary(rng, (256, 64), tw.int8))
    schedule = {"loops": parallel(i=128, j=64) + sequential(k=128)}
    module, _ = checked(
        "sm_80", lambda xp, a, b: xp.matmul(a, b, dtype=tw.int32), [a, b], schedule=schedule
    )
    counters = counters_of(module)
    assert f"m16n8k32.row.col.s32.{dtype.kind.replace('i', 's')}8.s8.s32" in module.emit("ptx")
    assert counters["global_load_bytes"] == a.nbytes + b.nbytes
    assert counters["shared_bank_conflicts"] == 0
    assert "ld.shared.b8" not in module.emit("ptx")


def test_a_small_product_with_a_long_depth_spreads_over_blocks(rng):
    arrays = draw(rng, [(40, 9000), (9000, 48)], F16)
    module, _ = checked("sm_80", lambda xp, a, b: a @ b, arrays)
    assert blocks_of(module)[0] >= 54


def test_rows_are_gathered_in_whole_vectors(rng):
    arrays = [ordinary(rng, (100, 256), F16), rng.integers(-100, 100, 300)]
    module = simulated("sm_80").compile(lambda xp, x, at: xp.take(x, at, axis=0), *arrays)
    simulated("sm_80").check_compiled(module, lambda xp, x, at: xp.take(x, at, axis=0), *arrays)
    assert "ld.global.nc.v4.b32" in module.emit("ptx")
    assert "ld.global.nc.b16" not in module.emit("ptx")


def random_knobs(rng):
    return {"warps": 2 ** int(rng.integers(4)), "stages": int(rng.integers(1, 4))}


def random_steps(rng, axes):
    return {axis: int(rng.choice([1, 3, 8, 16, 16, 24, 32, 32])) for axis in axes}


def random_size(rng):
    return int(rng.integers(2, 7)) * int(rng.choice([1, 5, 8, 8]))


@pytest.mark.sample(15)
@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("seed", range(75))
def test_attention_takes_any_tile(seed, chip, rng):
    queries, keys, depth, width = (random_size(rng) for _ in range(4))
    dtype = rng.choice([F16, BF16, F32, F64])
    arrays = draw(rng, [(2, queries, depth), (2, keys, depth), (2, keys, width)], dtype)
    arrays = [LAYOUTS[rng.choice(["contiguous"] * 4 + ["transposed", "sliced"])](x) for x in arrays]
    if seed % 3:
        arrays.append(ordinary(rng, (queries, keys), tw.bool if seed % 3 == 1 else dtype))
    loops = parallel(b0=1, **random_steps(rng, "id")) + parallel(j=32) * (seed % 5 == 0)
    loops += sequential(**random_steps(rng, rng.choice(["j", "jk"])))
    schedule = {"loops": loops, "knobs": random_knobs(rng)}
    precision = "tf32" if dtype == F32 and seed % 4 == 0 else None
    checked(chip, attention(causal=seed % 2 == 1), arrays, schedule=schedule, precision=precision)


@pytest.mark.sample(15)
@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("seed", range(40))
def test_a_scan_takes_any_tile(seed, chip, rng):
    def program(xp, x):
        return xp.cumulative_sum(x, axis=seed % 2)

    x = ordinary(rng, (random_size(rng), 4 * random_size(rng)), rng.choice([F16, F32, tw.int64]))
    loops = parallel(i=int(rng.choice([1, 3, 8]))) + sequential(k=2 ** int(rng.integers(9)))
    checked(chip, program, [x], schedule={"loops": loops, "knobs": random_knobs(rng)})


@pytest.mark.sample(15)
@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("seed", range(50))
def test_a_convolution_of_any_shape(seed, chip, rng):
    groups, layout = int(rng.choice([1, 1, 2])), ["NCHW", "NHWC"][seed % 2]
    channels, filters = (int(rng.choice([1, 3, 8, 12, 16, 40])) for _ in "cf")
    window, size = rng.integers(1, 4, 2).tolist(), rng.integers(5, 14, 2).tolist()
    shapes = [(2, channels * groups, *size), (filters * groups, channels, *window)]
    if layout == "NHWC":
        shapes = [(2, *size, channels * groups), (*window, channels, filters * groups)]
    arrays = draw(rng, [*shapes, (filters * groups,)], rng.choice([F16, BF16, F32, tw.int8]))
    stride, dilation, padding = (rng.integers(low, 3, 2).tolist() for low in (1, 1, 0))
    program = convolution(
        stride=stride, dilation=dilation, padding=padding, groups=groups, layout=layout
    )
    specs = list(arrays)
    if seed % 3 == 0:
        image = ("n", shapes[0][1], "h", "w") if layout == "NCHW" else ("n", "h", "w", shapes[0][3])
        specs[0] = tw.Spec(image, arrays[0].dtype)
    simulated(chip).check_compiled(simulated(chip).compile(program, *specs), program, *arrays)


@pytest.mark.sample(15)
@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("seed", range(50))
def test_a_dot_of_integers_takes_any_tile(seed, chip, rng):
    m, n, k = (2 * random_size(rng) for _ in "mnk")
    dtype = rng.choice([tw.int8, tw.int8, tw.uint8, tw.int16])
    wide = rng.choice([dtype, tw.int32, tw.int32, tw.int64])
    arrays = draw(rng, [(m, k), (k, n)], dtype)
    arrays = [LAYOUTS[rng.choice(["contiguous", "transposed", "sliced"])](x) for x in arrays]
    loops = parallel(**random_steps(rng, "ij")) + sequential(k=int(rng.choice([4, 16, 32, 64])))
    schedule = {"loops": loops, "knobs": random_knobs(rng)}
    checked(chip, lambda xp, a, b: xp.matmul(a, b, dtype=np.dtype(wide)), arrays, schedule=schedule)
