"""The simulator on CuTe's PTX. Its kernels are the proof of every kind of matrix descriptor, of the
shapes of tensor memory, and of pipelines across a cluster."""

import ml_dtypes
import mutation
import numpy as np
import pytest
from ptx_producers import cute

import tilewright as tw


def hopper():
    return cute("cute_hopper.cu", "sm_90a")


def blackwell():
    return cute("cute_blackwell.cu", "sm_100a")


def product(ptx, kernel, rows=64, operand=np.float16, result=np.float32):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, (count, 64)).astype(operand) for count in (rows, 64))
    c = np.zeros((rows, 64), result)
    tw.sim.launch(ptx, kernel, 1, 128, a.view(np.uint8), b.view(np.uint8), c)
    np.testing.assert_array_equal(c, np.float64(a) @ np.float64(b).T)


def pipelined(ptx):
    rng = np.random.default_rng(0)
    a, b = (np.float16(rng.integers(-2, 3, (rows, 5 * 64))) for rows in (128, 64))
    c = np.zeros((128, 64), np.float16)
    maps = [tw.sim.TensorMap(x, (rows, 64), 128) for x, rows in [(a, 64), (b, 32), (c, 64)]]
    counters = tw.sim.launch(ptx, "pipelined", 2, 256, *maps, 5, cluster=2)
    np.testing.assert_array_equal(c, np.float64(a) @ np.float64(b).T)
    assert counters["global_load_bytes"] == a.nbytes + b.nbytes
    assert counters["shared_bank_conflicts"] == 0


def pair(ptx, rows):
    rng = np.random.default_rng(0)
    a, b = (np.float16(rng.integers(-4, 5, (count, 64))) for count in (rows, 64))
    c = np.zeros((rows, 64), np.float32)
    maps = [tw.sim.TensorMap(x, (len(x) // 2, 64), 128) for x in (a, b)]
    tw.sim.launch(ptx, f"pair_{rows}", 2, 128, *maps, c, cluster=2)
    np.testing.assert_array_equal(c, np.float64(a) @ np.float64(b).T)


@pytest.mark.parametrize("kernel", ["unswizzled", "narrow", "medium", "from_registers"])
def test_wgmma(kernel):
    product(hopper(), kernel)


def test_a_pipeline_with_multicast():
    pipelined(hopper())


@pytest.mark.parametrize(
    "case",
    [
        ("unswizzled", 128, np.float16, np.float32),
        ("short_rows", 64, ml_dtypes.bfloat16, np.float32),
        ("half_sums", 128, np.float16, np.float16),
        ("wide_units", 128, np.float32, np.float32),
        ("integers", 128, np.int8, np.int32),
    ],
    ids=lambda case: case[0],
)
def test_tcgen05(case):
    product(blackwell(), *case)


@pytest.mark.parametrize("rows", [128, 256])
def test_a_pair_of_blocks(rows):
    pair(blackwell(), rows)


PIPELINE_RULES = {
    r"fence\.mbarrier_init": "the cluster's barrier after it is a release too",
    r"mbarrier\.try_wait": "of the producer's two last waits, the second implies the first",
}


@pytest.mark.parametrize(
    ("produce", "kernel", "run", "rules"),
    [
        (hopper, "from_registers", lambda ptx: product(ptx, "from_registers"), {}),
        (hopper, "pipelined", pipelined, PIPELINE_RULES),
        (blackwell, "unswizzled", lambda ptx: product(ptx, "unswizzled", 128), {}),
        (blackwell, "pair_128", lambda ptx: pair(ptx, 128), {}),
    ],
    ids=["registers", "pipeline", "tcgen05", "pair"],
)
def test_mutation(produce, kernel, run, rules):
    mutation.check(produce(), run, rules, kernel)
