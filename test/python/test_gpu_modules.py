"""Hand-written gpu.modules, run through their host functions and compared with NumPy."""

import functools
import math
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tilewright as tw

SOURCES = Path(__file__).parent / "gpu_modules"
EXAMPLE = Path(__file__).parents[2] / "examples" / "saxpy.mlir"


@functools.cache
def compiled(name, device_name, target, **dims):
    return tw.compile(SOURCES / name, device=device_name, target=target, dims=dims, cache=False)


@pytest.fixture(params=["sim", "opencl", "cuda"])
def gpu(request):
    if request.param == "cuda" and "cuda" not in (request.config.getoption("device") or []):
        pytest.skip("it needs a GPU, and --device cuda")
    return request.param


@pytest.fixture
def hosts(gpu):
    return compiled("hosts.mlir", gpu, None, steps=4)


@pytest.fixture
def memory(gpu):
    return compiled("memory.mlir", gpu, None)


@pytest.fixture
def nvidia(hopper):
    return compiled("nvidia.mlir", hopper.name, hopper.target)


def floats(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def test_an_argument_is_updated_in_place(gpu, rng, tmp_path):
    tw.compile(EXAMPLE, device=gpu).save(tmp_path / "saxpy.twm")
    saxpy = tw.load(tmp_path / "saxpy.twm", device=gpu)
    for size in (0, 1, 700):
        x, y = floats(rng, size), floats(rng, 2 * size)[::2]
        expected = (2.5 * x.astype(np.float64) + y).astype(np.float32)
        assert saxpy(2.5, x, y) is y
        np.testing.assert_array_equal(y, expected)
    doubled = 2 * x
    np.testing.assert_array_equal(saxpy(1.0, x, x), doubled)
    with pytest.raises(tw.ShapeError, match="requires that"):
        saxpy(1.0, x[:5], y)


def test_a_loop_of_launches(hosts, rng):
    x = floats(rng, 5)
    original = x.copy()
    np.testing.assert_array_equal(hosts["ping_pong"](x, 4), x * 2 * 3 * 4)
    np.testing.assert_array_equal(x, original)
    with pytest.raises(tw.ShapeError, match="steps is 5"):
        hosts["ping_pong"](x, 5)


def test_the_host_computes_an_argument_from_memory(hosts):
    x = np.array([1, 2, 5], np.float32)
    total, _ = hosts["normalize"](x)
    assert total == 8
    assert x.tolist() == [0.125, 0.25, 0.625]


@pytest.mark.parametrize("column", [0, 3])
def test_views(hosts, rng, column):
    matrix = floats(rng, 4, 5)
    expected = matrix.copy()
    expected[1:, column] = 2 * matrix[0, :3]
    np.testing.assert_array_equal(hosts["views"](matrix, column, 2.0), expected)


@pytest.mark.parametrize(("size", "factor"), [(4, 2), (5, -1)])
def test_a_branch_on_sizes(hosts, rng, size, factor):
    x = floats(rng, size)
    np.testing.assert_array_equal(hosts["branches"](x.copy()), factor * x)


def test_scalars_of_each_type(hosts):
    given, fixed = hosts["scalars"](1, -128, -5, 2**52 + 1, 0.1, 0.1, 0.1, 0.1)
    rounded = [float(kind(0.1)) for kind in (np.float16, ml_dtypes.bfloat16, np.float32, float)]
    assert given.tolist() == [1, -128, -5, 2**52 + 1, *rounded]
    assert fixed.tolist() == [1, -3, -70000, -(2**63), -1.5, 2.5, -0.25, 0]
    assert np.signbit(fixed[-1])


def test_an_integer_that_does_not_fit_is_refused(hosts):
    with pytest.raises(tw.ShapeError, match="b is 128"):
        hosts["scalars"](1, 128, 0, 0, 0.0, 0.0, 0.0, 0.0)
    for bad in (2**53 + 1, 0.5):
        with pytest.raises(tw.DTypeError, match="must be an integer"):
            hosts["scalars"](1, 0, 0, bad, 0.0, 0.0, 0.0, 0.0)


@pytest.mark.parametrize(("a", "b"), [(7, 2), (-7, 2), (3, 3), (0, 5), (-9, 3)])
def test_integer_arithmetic(hosts, a, b):
    quotient = math.trunc(a / b)
    expected = [quotient, a - quotient * b, a // b, -(-a // b), quotient if a <= b else b, a >> 2]
    assert [int(x) for x in hosts["arithmetic"](a, b)] == expected


def test_each_call_starts_from_the_globals_initial_values(hosts):
    for _ in range(2):
        counts, filled = hosts["globals"]()
        assert counts.tolist() == [3, 4, 6, 8]
        assert filled.tolist() == [[7] * 3] * 2


@pytest.mark.parametrize("step", [1, 2, -1])
def test_one_array_for_several_arguments(memory, step):
    x, y = np.zeros((2, 8), np.int32)[:, ::step]
    memory["aliases"](x, x, y)
    assert set(x) == {2}
    memory["aliases"](x, y, y)
    assert (set(x), set(y)) == ({4}, {1})
    memory["aliases"](x, x, x)
    assert set(x) == {12}


def test_arguments_may_interleave_but_not_overlap(memory):
    x = np.arange(12, dtype=np.int32)
    for a, b, c in [(x[:4], x[3:7], x[8:]), (x[:4], x[4:8], x[3::-1]), (x[:8:2], x[2::3], x[8:])]:
        with pytest.raises(tw.InputError, match="writes its argument 'a', which may overlap"):
            memory["aliases"](a, b, c)
    expected = x.reshape(4, 3).copy()
    expected[:, :2] += 1
    expected[:, 0] += expected[:, 2]
    memory["aliases"](x[::3], x[1::3], x[2::3])
    np.testing.assert_array_equal(x, expected.ravel())


def test_a_buffer_lasts_while_its_address_is_out(memory):
    assert memory["address"](np.array(0, np.int32)) == 11


def test_a_launch_shares_a_global_with_the_host(memory):
    assert [memory["variable"]() for _ in range(2)] == [34, 34]


@pytest.mark.parametrize(("a", "b"), [(-1, 2), (6, -2)])
def test_arithmetic_that_feeds_no_size_wraps(memory, a, b):
    wide, out = 2**40 + 3, np.array(0, np.int32)
    below, quotient, square, _ = memory["wrapping"](a, b, wide, out)
    assert below == (a % 2**32 < b % 2**32)
    assert quotient == math.trunc(a / b)
    assert int(square) % 2**64 == wide**2 % 2**64
    assert int(out) % 2**32 == a * 1103515245 % 2**32
    with pytest.raises(tw.ShapeError, match="b is 0"):
        memory["wrapping"](a, 0, wide, out)


def test_an_llvm_kernel_takes_bare_pointers(gpu):
    pointers = compiled("pointers.mlir", gpu, None)
    assert pointers(np.array(0, np.int32), np.array(10, np.int32), -3) == 7


def test_three_dimensions(hosts):
    numbers = hosts["three_dimensions"](np.zeros((2, 3, 4, 2, 3, 2), np.int32))
    assert numbers.ravel().tolist() == list(range(numbers.size))


def test_wmma(nvidia, rng):
    a, b = rng.integers(-4, 5, (2, 16, 16)).astype(np.float16)
    c = rng.integers(-4, 5, (16, 16)).astype(np.float32)
    np.testing.assert_array_equal(nvidia["wmma"](a, b, c.copy()), a.astype(np.float32) @ b + c)


def test_tensor_maps_and_wgmma(nvidia, rng):
    a, b = rng.integers(-4, 5, (2, 64, 64)).astype(np.float16)
    product = nvidia["warpgroup"](a, b, np.zeros((64, 64), np.float32))
    np.testing.assert_array_equal(product, a.astype(np.float32) @ b)


def test_clusters(nvidia):
    places = nvidia["clusters"](np.zeros((6, 2), np.int64))
    assert places.tolist() == [list(divmod(block, 2)) for block in range(6)]


def test_one_module_for_three_vendors(gpu, rng):
    targets = ["rocm:gfx942", "cuda:sm_80", "rocm:gfx1201", "xe:pvc"]
    module = tw.compile(SOURCES / "portable.mlir", target=targets, device=gpu)
    assert module.targets == targets

    x = rng.integers(-8, 9, (3, 64, 4)).astype(np.float32) / 4
    y, total = module(x)
    picked = x[:, np.arange(64), np.arange(64) % 4].astype(np.float64)
    expected = np.tanh(picked) + np.vectorize(math.erf)(picked)
    np.testing.assert_allclose(y.astype(np.float64), expected[:, ::-1], rtol=2**-8)
    assert total == x.sum()

    assert ".entry reverse" in module.emit("ptx")
    for chip in ("gfx942", "gfx1201"):
        assert f"amdhsa--{chip}".encode() in module.emit("hsaco", target=f"rocm:{chip}")
    assert module.emit("spirv").startswith(b"\x03\x02\x23\x07")


CALLER = """
func.func private @shift(i32) -> i32
func.func @main(%x: memref<i32>) {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1)
             threads(%g, %h, %i) in (%j = %c1, %k = %c1, %l = %c1) {
    %old = memref.load %x[] : memref<i32>
    %new = func.call @shift(%old) : (i32) -> i32
    memref.store %new, %x[] : memref<i32>
    gpu.terminator
  }
  return
}
"""


def test_the_cache_follows_a_librarys_contents(gpu, tmp_path):
    source, library = tmp_path / "caller.mlir", tmp_path / "my library.ll"
    source.write_text(CALLER)
    backend = "xe" if gpu == "opencl" else "cuda"
    for amount in (10, 20):
        library.write_text(f"define i32 @shift(i32 %x) {{ %y = add i32 %x, {amount} ret i32 %y }}")
        module = tw.compile(source, device=gpu, attach=f'{backend} l="{library}"')
        assert module(np.array(1, np.int32)) == 1 + amount
    with pytest.raises(tw.InputError, match=r"caller.mlir:8:\d+: error: .* symbol 'shift'"):
        tw.compile(source, device=gpu)
