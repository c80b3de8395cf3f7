"""The simulator on CUDA kernels, as NVIDIA's compiler and LLVM translate them."""

import functools
import operator
import struct

import ml_dtypes
import numpy as np
import pytest
from ptx_producers import kernels, llvm, nvidia

import tilewright as tw

launch = tw.sim.launch
equal = np.testing.assert_array_equal

BUILDS = {
    "nvidia": (nvidia, "sm_75"),
    "nvidia-debug": (nvidia, "sm_120", "-G"),
    "llvm": (llvm, "sm_90a"),
    "llvm-unoptimized": (llvm, "sm_121", "-O0"),
}


@pytest.fixture(params=BUILDS)
def control(request):
    produce, *options = BUILDS[request.param]
    return produce(kernels("control.cu"), *options)


def without(source, remark):
    """The source without its lines that end in that remark."""
    kept = [line for line in source.splitlines() if not line.endswith(f"// {remark}")]
    assert len(kept) < len(source.splitlines())
    return "\n".join(kept)


def test_divergent_loops(control, rng):
    def steps_from(n):
        return 0 if n == 1 else 1 + steps_from(3 * n + 1 if n % 2 else n // 2)

    start = rng.integers(1, 10**6, 150, np.uint32)
    steps = np.zeros(150, np.int32)
    launch(control, "collatz", 3, 70, start, steps, 150)
    equal(steps, [steps_from(int(n)) for n in start])


def test_local_arrays(control, rng):
    rows = rng.integers(-999, 999, (50, 37), np.int16)
    expected = np.sort(rows)
    launch(control, "sort_rows", 1, 50, rows, 37)
    equal(rows, expected)


def test_recursion_with_structs(control, rng):
    n = rng.integers(0, 10, 40, np.int32)
    sums, depths = np.zeros(40), np.zeros(40, np.int32)
    launch(control, "recurse", 1, 40, n, sums, depths)
    equal(sums, np.array([0, 1, 1, 2, 3, 5, 8, 13, 21, 34])[n] + 0.5)
    equal(depths, np.maximum(n - 1, 0) - 3)


def test_generic_pointers_into_every_space(control):
    out = np.zeros(64, np.int32)
    launch(control, "spaces", 1, 64, np.int32([7, 8, 9, 10]), out)
    for t in range(64):
        arrays = range(7, 11), range(1000, 1004), [t, 2 * t, 3 * t, 4 * t], [16, 25, 36, 49]
        assert out[t] == (*arrays, [-1, -2, -3, 0])[t % 5][t % 4]


def test_virtual_calls(control):
    out, side = np.zeros(40, np.int32), np.arange(40)
    launch(control, "areas", 1, 40, out)
    equal(out, side**2 * np.where(side % 3, 1, 6))


def test_widened_loads(control):
    out = np.zeros(8, np.float32)
    launch(control, "sum_triples", 1, 8, np.arange(31, dtype=np.float32), out)
    equal(out, 12 * np.arange(8) + 3)


def test_switch(control, rng):
    choices = rng.integers(0, 8, 64, np.int32)
    out = np.tile(np.int32([10, 20]), (64, 1))
    launch(control, "choose", 1, 64, choices, out)
    cases = [[5, 20], [10, 6], [17, 37], [10, 30], [200, 20], [10, 6], [3, 20], [-1, -1]]
    equal(out, np.array(cases)[choices])


def test_three_dimensions_and_a_struct_argument(control):
    out = np.zeros((24, 4, 3, 5))
    launch(control, "coordinates", (2, 3, 4), (5, 3, 4), struct.pack("f3q", 0.5, -1, 2**40, 3), out)
    equal(out, 0.5 * np.arange(out.size).reshape(out.shape) + [[-1], [2**40], [3]])


COOPERATION = kernels("cooperation.cu")


@pytest.mark.parametrize("width", [32, 8])
def test_shuffles(width, rng):
    x, out = rng.random(32), np.zeros((4, 32))
    launch(nvidia(COOPERATION), "shuffles", 1, 32, x, out, width)
    lane = np.arange(32)
    place = lane % width
    up, down = np.where(place >= 3, lane - 3, lane), np.where(place + 3 < width, lane + 3, lane)
    equal(out, x[[up, down, lane ^ 5, lane - place + (7 * lane + 1) % width]])


def test_votes_matches_and_reductions(rng):
    x, out = rng.integers(-2, 3, 32, np.int32), np.zeros((32, 8), np.int32)
    x[:8], x[8:16] = 2, -abs(x[8:16])
    launch(nvidia(COOPERATION), "votes", 1, 32, x, out)
    for group in map(np.array, (range(8), range(8, 16), range(16, 24), range(24, 32, 2))):
        mine, bits = x[group], 1 << group
        for lane in group:
            votes = [bits[mine > 0].sum(), all(mine > 0), any(mine > 0)]
            matches = [bits[mine == x[lane]].sum(), len(set(mine)) == 1]
            totals = [mine.sum(), mine.min(), functools.reduce(operator.xor, mine)]
            equal(out[lane], votes + matches + totals)


def test_lanes_meet_across_branches_and_reconverge(rng):
    x, out = rng.integers(1, 99, 32, np.int32), np.zeros(97, np.int32)
    launch(nvidia(COOPERATION), "meet_across_branches", 1, 32, x, out)
    equal(out[0:32:2], x[1::2])
    equal(out[1:32:2], -x[0::2])
    equal(out[33:64:2].view(np.uint32), 0xAAAAAAAA)
    equal(out[64:96], -1)
    assert out[96] == (x % 5).sum()


@pytest.mark.parametrize("positives", [0, 37, 100])
def test_barriers_that_count(positives):
    out = np.zeros(3, np.int32)
    launch(nvidia(COOPERATION), "count_in_block", 1, 100, np.int32(np.arange(100) < positives), out)
    equal(out, [positives, positives == 100, positives > 0])


def test_atomics(rng):
    x = rng.integers(-1000, 1000, 480, np.int32)
    ints, wide, halves = np.zeros(13, np.int32), np.zeros(2, np.uint64), np.zeros(2, np.float16)
    single, twice = np.zeros(1, np.float32), np.zeros(1)
    launch(nvidia(COOPERATION), "atomics", 5, 96, x, ints, wide, single, twice, halves)
    equal(ints[:8], np.bincount(x & 7))
    equal(ints[8:], [x.min(), x.max(), np.bitwise_xor.reduce(x), 480 % 7, -480 % 7])
    equal(wide, [(x.astype(np.uint64) << 24).sum(), x.astype(np.uint64).max()])
    equal([single[0], twice[0], *halves], [x.sum(), x.sum() / 4, 480, (x & 1).sum()])


def run_locked_sum(source, rng):
    x, total = rng.integers(0, 99, 120, np.int32), np.zeros(1, np.int32)
    launch(nvidia(source), "locked_sum", 3, 40, x, np.zeros(1, np.int32), total)
    assert total == x.sum()


def run_two_level_sum(source, rng):
    x = rng.integers(0, 99, 9 * 64, np.int32)
    partial, finished, total = (np.zeros(size, np.int32) for size in (9, 1, 1))
    launch(nvidia(source), "two_level_sum", 9, 64, x, partial, finished, total)
    assert total == x.sum()


def run_hand_over(source, rng):
    x, out = rng.integers(0, 10**6, (5, 32), np.int32), np.zeros((5, 32), np.int32)
    launch(nvidia(source), "hand_over", 1, 96, x, out, 5)
    equal(out, x[:, ::-1])


def run_pipeline(source, rng, m=64, n=128, k=104):
    a, b = (rng.integers(-8, 9, shape).astype(np.float16) / 4 for shape in ((m, k), (k, n)))
    c = np.full((m, n), np.nan, np.float32)
    counters = launch(nvidia(source), "matmul", (n // 64, m // 64), 128, a, b, c, n, k)
    equal(c, np.float64(a) @ np.float64(b))
    return counters


SYNCHRONIZED = [
    (run_locked_sum, "cooperation.cu", ["acquire", "release"]),
    (run_two_level_sum, "cooperation.cu", ["loaded", "halved", "release", "acquire", "decided"]),
    (run_hand_over, "cooperation.cu", ["emptied", "filled"]),
    (run_pipeline, "pipeline.cu", ["committed", "arrived", "visible", "consumed"]),
]


@pytest.mark.parametrize(("run", "file"), [case[:2] for case in SYNCHRONIZED])
def test_synchronized_kernels_pass(run, file, rng):
    run(kernels(file), rng)


@pytest.mark.parametrize(
    ("run", "file", "remark"),
    [(run, file, remark) for run, file, remarks in SYNCHRONIZED for remark in remarks],
)
def test_each_synchronization_is_needed(run, file, remark, rng):
    with pytest.raises(tw.SimulationError, match="data race"):
        run(without(kernels(file), remark), rng)


def test_counters_of_a_large_matmul(rng):
    counters = run_pipeline(kernels("pipeline.cu"), rng, 256, 256, 256)
    assert counters["instructions.mma"] == 256**3 // (16 * 8 * 16)
    assert counters["global_load_bytes"] == 16 * 2 * 64 * 256 * 2
    assert counters["global_load_sectors"] == counters["global_load_bytes"] // 32
    assert counters["global_store_bytes"] == 256 * 256 * 4


@pytest.mark.parametrize(
    ("kernel", "operand", "accumulator"),
    [
        ("f16_16x16", np.float16, np.float32),
        ("f16_32x8", np.float16, np.float32),
        ("f16_8x32", np.float16, np.float32),
        ("all_f16_16x16", np.float16, np.float16),
        ("bf16_16x16", ml_dtypes.bfloat16, np.float32),
        ("bf16_8x32", ml_dtypes.bfloat16, np.float32),
        ("tf32_16x16", np.float32, np.float32),
        ("f64_8x8", np.float64, np.float64),
        ("s8_16x16", np.int8, np.int32),
        ("u8_32x8", np.uint8, np.int32),
    ],
)
def test_wmma(kernel, operand, accumulator, rng):
    a, b = (rng.integers(-5, 6, (rows, 48)).astype(operand) for rows in (64, 32))
    c = rng.integers(-99, 99, (64, 32)).astype(accumulator)
    expected = np.float64(a) @ np.float64(b).T + 2 * c
    m, n = map(int, kernel.rpartition("_")[2].split("x"))
    launch(nvidia(kernels("wmma.cu")), kernel, (32 // n, 64 // m), 32, a, b, c, 32, 48)
    equal(c, expected)
