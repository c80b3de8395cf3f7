"""Sorts, and what is built on them. The CPU has kernels of its own for them."""

import numpy as np
import pytest
from samples import DTYPES, awkward, ordinary

import tilewright as tw


def sorts(x, axis=-1, descending=False):
    return tw.argsort(x, axis, descending=descending), tw.sort(x, axis, descending=descending)


def assert_sorts(function, x, axis=-1, descending=False):
    numbers = x if x.dtype.kind in "iub" else x.astype(float)
    ranks = np.searchsorted(np.sort(numbers, axis=None), numbers)
    expected = np.argsort(-ranks if descending else ranks, axis, kind="stable")
    order, ordered = function(x)
    np.testing.assert_array_equal(order, expected)
    np.testing.assert_array_equal(
        ordered.astype(float), np.take_along_axis(numbers, expected, axis)
    )


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    "shape, axis, dtype",
    [
        ((3, 37), 1, tw.float32),
        ((20, 2, 3), 0, tw.uint8),
        ((2, 2100), -1, tw.float32),
        ((2, 0), 1, tw.int32),
        ((2, 1), 1, tw.float16),
    ],
    ids=str,
)
@pytest.mark.sample(2)
def test_sort_is_stable_with_nan_last(device, shape, axis, dtype, descending, rng):
    function = device.jit(lambda x: sorts(x, axis, descending))
    assert_sorts(function, awkward(rng, shape, dtype), axis, descending)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", [*DTYPES, tw.float8_e4m3fn], ids=str)
@pytest.mark.sample(4)
def test_each_method_of_the_cpu(dtype, descending, rng):
    function = tw.jit(lambda x: sorts(x, descending=descending), cache=False)
    module = function.compile(tw.Spec(("rows", "n"), dtype))
    for length in (0, 1, 16, 17, 32, 33, 160, 161, 1024, 1025, 4096, 4097, 8192, 8193, 2**18 + 1):
        for draw in (awkward, ordinary):
            x = draw(rng, (3, length), tw.float32 if dtype == tw.float8_e4m3fn else dtype)
            with np.errstate(all="ignore"):
                assert_sorts(module, x.astype(dtype), descending=descending)


@pytest.mark.parametrize("dtype", [tw.float32, tw.int64, tw.uint16], ids=str)
def test_the_sorting_network_at_each_length(dtype, rng):
    module = tw.jit(sorts, cache=False).compile(tw.Spec((2, "n"), dtype))
    for length in range(17, 1025):
        assert_sorts(module, awkward(rng, (2, length), dtype))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", [tw.float32, tw.float64], ids=str)
def test_zeros_and_nans_keep_their_bits_and_their_order(dtype, descending, rng):
    bits = np.dtype(f"u{dtype.itemsize}")
    payloads = np.array([np.nan, -np.nan], dtype).view(bits) | np.array([[0], [1], [99]], bits)
    others = np.array([0, -0.0, np.inf, -np.inf, 1, np.finfo(dtype).smallest_subnormal], dtype)
    choices = np.concatenate([payloads.view(dtype).ravel(), others, -others])
    function = tw.jit(lambda x: tw.sort(x, descending=descending), cache=False)
    module = function.compile(tw.Spec(("rows", "n"), dtype))
    for length in (2, 16, 17, 100, 8193, 2**18 + 1):
        # Some rows lack one kind or another.
        x = np.stack([rng.choice(rng.choice(choices, 6), length) for _ in range(8)])
        ranks = np.searchsorted(np.sort(choices), x)
        order = np.argsort(-ranks if descending else ranks, kind="stable")
        np.testing.assert_array_equal(
            module(x).view(bits), np.take_along_axis(x, order, 1).view(bits)
        )


@pytest.mark.parametrize(
    "dtype", [tw.float16, tw.bfloat16, tw.float8_e4m3fn, tw.float8_e5m2], ids=str
)
def test_every_value_of_a_narrow_float(dtype, rng):
    bits = rng.permutation(256**dtype.itemsize).astype(f"u{dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        assert_sorts(tw.jit(sorts, cache=False), bits.view(dtype))


def test_a_sort_is_one_kernel():
    module = tw.jit(tw.sort, target="cpu", cache=False).compile(tw.Spec((9, 99), tw.float32))
    assert len(module.kernels) == 1


def test_a_long_row_has_as_few_kernels_as_a_short_one():
    function = tw.jit(tw.argsort, target="cpu", cache=False)
    short, long = (function.compile(tw.Spec((n,), tw.float32)).kernels for n in (10, 100_000))
    assert len(long) == len(short)


def test_a_sort_passes_the_reference_and_is_not_tuned(rng):
    function = tw.jit(lambda x: tw.sort(x.T + 1), cache=False)
    x = rng.integers(-50, 50, (200, 5))
    assert tw.reference.check(function, [x], function(x)).passed
    assert "a sort or a scatter has no choices" in str(tw.tune(function, x, trials=2))


def test_a_printed_graph_with_a_sort_reads_back(tmp_path, rng):
    x = ordinary(rng, (3, 40))
    (tmp_path / "sort.mlir").write_text(tw.jit(tw.argsort).compile(x).emit("graph"))
    np.testing.assert_array_equal(tw.compile(tmp_path / "sort.mlir")(x), np.argsort(x))


def test_isin(device, rng):
    def program(xp, x, y):
        return xp.isin(x, y), xp.isin(x, [3, 4], invert=True), xp.isin(2, x), xp.isin(x, 7)

    device.check(program, rng.integers(0, 20, (4, 9)), rng.integers(0, 20, (2, 3), np.int8))


def test_isin_among_many(device, rng):
    module = device.jit(tw.isin).compile(tw.Spec((3, "n"), tw.float32), tw.Spec(("m",), tw.float32))
    x = rng.integers(-9, 400, (3, 150)).astype(np.float32)
    x[0, :3] = np.nan, -0.0, 500
    for y in (np.array([], np.float32), np.append(x[1, :140], np.float32([np.nan, 0]))):
        np.testing.assert_array_equal(module(x, y), np.isin(x, y))
