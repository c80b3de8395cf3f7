"""tw.sim.launch: its arguments and its counters."""

import numpy as np
import pytest
from ptx_producers import handwritten, llvm

import tilewright as tw

AXPY = """extern "C" __global__ __attribute__((launch_bounds(64)))
          void axpy(float a, const float *x, float *y, short step) {
            y[threadIdx.x] += a * x[int(threadIdx.x) * step];
          }"""


def axpy(*args, grid=1, block=8, kernel="axpy"):
    return tw.sim.launch(llvm(AXPY), kernel, grid, block, *args)


@pytest.mark.parametrize("a", [2.0, np.float32(2), np.float64(2), np.float32(2).tobytes()])
def test_scalars_and_views(a):
    x, y = np.arange(8, dtype=np.float32), np.ones(8, np.float32)
    axpy(a, x[::-1], y, np.int64(-1))
    np.testing.assert_array_equal(y, 2 * x[::-1] + 1)


def test_torch_tensors_are_updated_in_place():
    torch = pytest.importorskip("torch")
    y = torch.ones(8)
    axpy(3.0, y, y, 1)
    assert y.tolist() == [4] * 8


def test_overlapping_arrays_are_one_allocation():
    x = np.ones(9, np.float32)
    with pytest.raises(tw.SimulationError, match="data race"):
        axpy(1.0, x[1:], x[:8], 1)


def test_a_read_only_array_is_never_written():
    y = np.frombuffer(bytes(32), np.float32)
    with pytest.raises(tw.SimulationError, match="write to read-only memory"):
        axpy(1.0, np.ones(8, np.float32), y, 1)


X = np.zeros(128, np.float32)


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        ((1.0, X, X), {}, "takes 4 arguments, but 3 were given"),
        ((1.0, X, X, 2**16), {}, "argument 4 does not fit"),
        ((1.0, X, X, 1.5), {}, "argument 4 does not fit"),
        ((X, X, X, 1), {}, "argument 1 does not fit"),
        ((1.0, X, X, 1), {"kernel": "saxpy"}, "its kernels are: axpy"),
        ((1.0, X, X, 1), {"grid": (1, 0)}, "one to three positive sizes"),
        ((1.0, X, X, 1), {"block": 128}, "its .maxntid allows 64"),
    ],
)
def test_bad_launches(args, options, message):
    with pytest.raises(tw.Error, match=message):
        axpy(*args, **options)


@pytest.mark.parametrize(
    ("load", "stride", "sectors", "conflicts"),
    [
        ("u32 %r1", 4, 4, 0),
        ("u32 %r1", 0, 1, 0),
        ("u32 %r1", 8, 8, 1),
        ("u32 %r1", 128, 32, 31),
        ("u32 %r1", 132, 32, 0),
        ("u16 %h1", 2, 2, 0),
        ("v4.u32 {%r1, %r2, %r3, %r4}", 16, 16, 0),
        ("v4.u32 {%r1, %r2, %r3, %r4}", 64, 32, 4 * 3),
    ],
)
def test_sectors_and_bank_conflicts(load, stride, sectors, conflicts):
    body = f"""mad.wide.u32 %d0, %t, {stride}, %a0; ld.global.{load}, [%d0];
               mov.u32 %r0, tile; mad.lo.u32 %r0, %t, {stride}, %r0; ld.shared.{load}, [%r0];"""
    ptx = handwritten(body, "x", declarations=".shared .align 16 .b8 tile[8192];")
    counters = tw.sim.launch(ptx, "k", 3, 32, np.zeros(8192, np.uint8))
    assert counters["global_load_sectors"] == 3 * sectors
    assert counters["shared_bank_conflicts"] == 3 * conflicts
    assert (counters["instructions.mad"], counters["instructions"]) == (3 * 2, 3 * 8)
