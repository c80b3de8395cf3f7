"""Variance, searches, cumulative sums and differences."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import DTYPES, FLOATS, NUMBERS, any_layout, awkward, ordinary

import tilewright as tw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SHAPES = [(1, 1), (7, 13), (70, 277)]
FUNCTIONS = {
    "var": lambda xp, x, axis: xp.var(x, axis=axis),
    "std": lambda xp, x, axis: xp.std(x, axis=axis, correction=1, keepdims=True),
    "var_fraction": lambda xp, x, axis: x.var(axis, ddof=0.5),
    "argmax": lambda xp, x, axis: xp.argmax(x, axis=axis),
    "argmin": lambda xp, x, axis: x.argmin(axis, keepdims=True),
    "count_nonzero": lambda xp, x, axis: xp.count_nonzero(x > 0, axis=axis, keepdims=True),
    "cumsum": lambda xp, x, axis: x.cumsum(axis),
    "cumulative_sum": lambda xp, x, axis: xp.cumulative_sum(
        x, axis=axis or 0, include_initial=True
    ),
    "cumulative_prod": lambda xp, x, axis: xp.cumulative_prod(x, axis=axis or -1),
    "diff": lambda xp, x, axis: xp.diff(x, axis=axis or 0),
    "diff_twice": lambda xp, x, axis: xp.diff(x, n=2, axis=axis or -1, append=x),
    "vector_norm": lambda xp, x, axis: xp.linalg.vector_norm(x, axis=axis),
}


def operand_of(rng, name, shape, dtype):
    x = ordinary(rng, shape, dtype)
    if name == "cumulative_prod" and dtype != tw.bool:
        return (1 + x / 64).astype(dtype) if dtype in FLOATS else x | 1
    return x


@pytest.mark.sample(12)
@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_fixed(device, name, dtype, axis, rng):
    shape = SHAPES[rng.choice(3, p=[0.1, 0.4, 0.5])]
    x = any_layout(rng, operand_of(rng, name, shape, dtype))
    device.check(lambda xp, x: FUNCTIONS[name](xp, x, axis), x)


@pytest.mark.sample(3)
@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_symbolic(device, name, axis, rng):
    def program(xp, x):
        return FUNCTIONS[name](xp, x, axis)

    module = device.compile(program, tw.Spec(("m", "n")))
    for shape in SHAPES + ([] if name.startswith("arg") else [(0, 3), (3, 0)]):
        device.check_compiled(module, program, operand_of(rng, name, shape, tw.float32))


def test_a_variance_in_f16_whose_sum_is_beyond_f16(device):
    x = np.tile(np.float16([-100, 100]), 500)
    assert device.jit(tw.var)(x) == 10_000


@pytest.mark.sample(3)
@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("dtype", [tw.float16, tw.float32, tw.float64, tw.uint8], ids=str)
@pytest.mark.parametrize(("shape", "axis"), [((9, 300), 1), ((300, 37), 0), ((2, 70_001), 1)])
def test_the_first_of_equals_and_the_first_nan_win(device, name, dtype, shape, axis, rng):
    x = rng.integers(0, 40, shape).astype(dtype)
    lines = np.moveaxis(x, axis, -1)
    if dtype in FLOATS:
        lines[0, rng.integers(100, 300, 3)] = np.nan
        lines[-1] = -np.inf if name == "argmax" else np.inf
    assert_array_equal(
        device.jit(lambda x: getattr(tw, name)(x, axis))(x), getattr(np, name)(x, axis)
    )


@pytest.mark.sample(3)
@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("dtype", [tw.bool, tw.uint8, tw.int64, tw.bfloat16, tw.float32], ids=str)
@pytest.mark.parametrize("lengths", [[32_768], [33_001], [1, 255, 256, 257, 700]], ids=str)
def test_a_search_of_one_row_in_blocks(device, name, dtype, lengths, rng):
    spec = tw.Spec((1, "n" if lengths[1:] else lengths[0]), dtype)
    module = device.jit(lambda x: getattr(tw, name)(x, 1)).compile(spec)
    best = name == "argmax"
    for length in lengths:
        for places in ([], [-1], [0, -1], rng.integers(length, size=3)):
            x = np.full((1, length), not best, dtype)
            x[0, places] = best
            if dtype in FLOATS and rng.random() < 0.5:
                x[0, rng.integers(length, size=2)] = np.nan
            assert_array_equal(module(x), getattr(np, name)(np.float64(x), 1), strict=True)


@pytest.mark.sample(2)
@pytest.mark.parametrize(("shape", "axis"), [((70_001,), 0), ((3, 5, 700), 1), ((5000, 3), 0)])
def test_a_long_scan_between_other_ops(device, shape, axis, rng):
    x = rng.integers(-9, 9, shape).astype(np.float32)
    result = device.jit(lambda x: tw.cumulative_sum(x * 2, axis=axis) - x)(x)
    assert_array_equal(result, np.cumsum(x * 2, axis) - x)


@pytest.mark.parametrize("dtype", [tw.float16, tw.bfloat16], ids=str)
def test_a_scan_of_narrow_floats_accumulates_in_f32(device, dtype):
    result = device.jit(tw.cumulative_sum)(np.ones(5000, dtype))
    assert_array_equal(result, np.arange(1, 5001, dtype=np.float32).astype(dtype))


@pytest.mark.sample(2)
@pytest.mark.parametrize("dtype", [tw.bool, tw.int8, tw.uint16, tw.float64], ids=str)
def test_a_scan_in_a_given_type(device, dtype, rng):
    def program(xp, x):
        return xp.cumulative_sum(x, axis=1, dtype=dtype), xp.cumulative_prod(x[0], dtype=dtype)

    device.check(program, rng.integers(0, 9, (5, 70), np.int32))


def test_diff_with_numbers_at_its_ends(device, rng):
    device.check(lambda xp, x: xp.diff(x, axis=0, prepend=0, append=1.5), ordinary(rng, (9, 5)))


@pytest.mark.sample(4)
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_searchsorted(device, dtype, side, rng):
    table = awkward(rng, (rng.choice([0, 1, 31, 32, 100]),), dtype)
    table = table[np.argsort(table.astype(float) if dtype in FLOATS else table)]
    values = awkward(rng, (3, 30), dtype)
    device.check(lambda xp, a, v: xp.searchsorted(a, v, side=side), table, values)


def test_searchsorted_with_a_sorter_and_symbolic_sizes(device, rng):
    def program(xp, table, order, values):
        return xp.searchsorted(table, values, sorter=order)

    module = device.compile(program, tw.Spec("n"), tw.Spec("n", tw.int64), tw.Spec("m"))
    for size in (1, 300):
        table = ordinary(rng, size)
        device.check_compiled(module, program, table, np.argsort(table), ordinary(rng, 50))


def test_uint64_compares_exactly_with_signed_integers(device):
    wide = np.array([0, 1, 5, 2**63, 2**64 - 1], np.uint64)[:, None]
    signed = np.array([-(2**63), -1, 0, 5, 2**63 - 1])
    for name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"):
        for pair in [(wide, signed), (signed.astype(np.int8), wide)]:
            result = device.jit(getattr(tw, name))(*pair)
            assert result.tolist() == getattr(np, name)(*(x.astype(object) for x in pair)).tolist()
    found = device.jit(lambda x: tw.isin(x, [-1, 5]))(wide)
    assert found.ravel().tolist() == [False, False, True, False, False]


@pytest.mark.sample(2)
@pytest.mark.parametrize("order", [0, 1, 3, -1, 0.5, np.inf, -np.inf])
def test_vector_norm(device, order, rng):
    x = ordinary(rng, (4, 5, 19), tw.float64)
    device.check(lambda xp, x: xp.linalg.vector_norm(x, axis=(0, 2), ord=order, keepdims=True), x)
