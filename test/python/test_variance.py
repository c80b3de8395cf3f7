"""Variances whose data does not stay on chip take one pass, and lose nothing by it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilewright as tw

ROWS = 3001
FAR = np.float32(1e4)


def spelled_out(xp, x):
    return xp.mean((x - xp.mean(x, axis=0)) ** 2, axis=0)


PROGRAMS = {
    "columns": lambda xp, x: xp.var(x, axis=0),
    "spelled_out": spelled_out,
    "of_a_formula": lambda xp, x: xp.std(xp.abs(x) + 1, axis=0, correction=1),
    "all": lambda xp, x: xp.var(x),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_only_a_sample_is_read_twice(name, device, rng):
    x = rng.standard_normal((ROWS, 70), np.float32)
    module = device.compile(PROGRAMS[name], x)
    sample, whole = (np.prod(kernel.sizes) for kernel in module.kernels)
    assert whole == x.size
    assert sample < x.size / 15
    device.check_compiled(module, PROGRAMS[name], x)


def test_data_that_the_sample_misleads_on(device, rng):
    row = np.arange(ROWS)
    columns = [FAR * (row < ROWS // 16), FAR * (row == 0), FAR + 0 * row, row, -FAR * (row > 2990)]
    x = (np.stack(columns, axis=1) + rng.standard_normal((ROWS, 5))).astype(np.float32)
    variance = device.check(PROGRAMS["columns"], x)
    assert_allclose(variance, x.astype(float).var(axis=0), rtol=2e-5)


def test_values_that_are_not_finite_and_values_that_do_not_vary(device):
    x = np.full((ROWS, 5), 0.1, np.float32)
    x[0, 0], x[-1, 1], x[0, 2], x[-1, 3] = np.inf, -np.inf, np.nan, np.nan
    variance = device.jit(lambda x: x.var(axis=0))(x)
    assert_array_equal(variance[:4], np.nan)
    assert 0 <= variance[4] < 1e-15


def test_squares_overflow_only_if_the_result_does(device, rng):
    x = rng.standard_normal((320, 3), np.float32)
    x[:20] = 1.5e18
    assert_allclose(device.check(PROGRAMS["columns"], x), x.astype(float).var(axis=0), rtol=2e-5)


def test_symbolic_rows(device, rng):
    def squares(xp, x):
        return xp.sum((x - xp.mean(x, axis=0)) ** 2, axis=0)

    calls = [[(rows, 33)] for rows in (1, 2, 17, 1000)]
    device.check_shapes(squares, [("n", 33)], calls, rng)
    module = device.compile(squares, tw.Spec(("n", 33)))
    assert_array_equal(module(np.zeros((0, 33), np.float32)), 0)
