"""Long programs give right results. `make bench ARGS='--family scaling'` times them."""

import subprocess
import sys

import numpy as np
import pytest

import tilewright as tw
from bench import long_programs, scaling

X = np.random.default_rng(0).standard_normal((16, 16), np.float32)


@pytest.mark.parametrize(
    ("front_end", "form", "length"),
    [
        ("Toy", long_programs.chain, 3000),
        ("Toy", long_programs.many_functions, 1000),
        ("tensors", long_programs.reshapes, 500),
        ("tensors", long_programs.one_symbol, 200),
        ("memrefs", long_programs.many_constants, 200),
        ("memrefs", long_programs.sliding_window, 100),
        ("Python", long_programs.used_views, 200),
        ("Python", long_programs.skips, 600),
        ("ONNX", long_programs.views, 100),
        ("ONNX", long_programs.wide_concat, 20),
    ],
)
def test_each_front_end(tmp_path, front_end, form, length):
    if front_end == "ONNX":
        pytest.importorskip("onnx")
    source = scaling.write_program(tmp_path / "long", front_end, form, length)
    module, inputs = source.compiler()(), source.inputs()
    verdict = tw.reference.check(module, inputs, module(*inputs))
    assert verdict.passed, verdict.message


def test_a_pad_behind_thousands_of_views():
    def shuffle(xp, x):
        for _ in range(1001):
            x = xp.reshape(xp.flip(x.T, axis=0), (8, 32))
            x = xp.reshape(x, (16, 16))
        return xp.pad(x, 1)

    np.testing.assert_array_equal(tw.jit(lambda x: shuffle(tw, x))(X), shuffle(np, X))


def test_a_float_argument_that_a_long_loop_updates():
    def integrate(x, step):
        time = step
        for _ in range(300):
            time = time + step
            x = x + time
        return x

    np.testing.assert_array_equal(tw.jit(integrate)(np.zeros(5), 0.5), integrate(np.zeros(5), 0.5))


def test_the_check_says_when_a_network_is_too_deep_for_its_bound():
    rotation = np.linalg.qr(X)[0]

    @tw.jit
    def deep(x, w):
        for _ in range(200):
            x = x @ w
        return x

    verdict = tw.reference.check(deep, (X, rotation), deep(X, rotation))
    assert verdict.passed
    assert "for 256 the program is too deep" in verdict.message
    assert verdict.worst_error < 1e-3


def test_rolling_two_columns_by_a_symbolic_shift():
    function = tw.jit(lambda x, y: tw.roll(x, y.shape[0], axis=1))
    module = function.compile(tw.Spec((16, 2)), tw.Spec(("n",)))
    for shift in (1, 2):
        np.testing.assert_array_equal(module(X[:, :2], X[0, :shift]), np.roll(X[:, :2], shift, 1))


@pytest.mark.parametrize("shift", [3, -3])
def test_rolling_a_symbolic_size_keeps_it(shift):
    def roll(xp, x):
        for _ in range(50):
            x = xp.concat([x[shift:], x[:shift]])
        return x

    module = tw.jit(lambda x: roll(tw, x)).compile(tw.Spec(("n", 16)))
    for rows in (0, 2, 3, 16):
        np.testing.assert_array_equal(module(X[:rows]), roll(np, X[:rows]))


def test_ml_dtypes_is_imported_only_for_its_types():
    program = """
import sys, numpy as np, tilewright as tw
x = np.ones(4, np.float32)
tw.jit(lambda x: tw.astype(x, "f16") * tw.finfo(x).eps + np.int8(1))(x)
assert "ml_dtypes" not in sys.modules
narrow = tw.jit(lambda x: tw.astype(x, "bf16"))(x)
assert narrow.dtype == tw.bfloat16 == sys.modules["ml_dtypes"].bfloat16
assert tw.jit(lambda x: x)(x.astype(tw.float8_e5m2)).dtype.name == "float8_e5m2"
"""
    subprocess.run([sys.executable, "-c", program], check=True)
