"""The functions that make arrays, and those that ask about types."""

import itertools

import numpy as np
import pytest
from samples import DTYPES, NUMBERS, ordinary

import tilewright as tw

# Each takes an array of the shape (m, n), and uses its sizes.
PROGRAMS = {
    "arange": lambda xp, x: xp.arange(x.shape[1]) + x,
    "arange_from": lambda xp, x: xp.arange(2, x.shape[1] + x.shape[0], 3),
    "arange_down": lambda xp, x: xp.arange(x.shape[1], -4, -2, dtype=tw.int16),
    "arange_floats": lambda xp, x: xp.arange(-1, 9.3, 0.25),
    "arange_empty": lambda xp, x: xp.arange(5, 1.0),
    "linspace": lambda xp, x: xp.linspace(-1, 2.5, x.shape[1]),
    "linspace_open": lambda xp, x: xp.linspace(3, 0, x.shape[0], endpoint=False, dtype=tw.float32),
    "linspace_integers": lambda xp, x: xp.linspace(-4, 4, 17, dtype=tw.int32),
    "eye": lambda xp, x: xp.eye(x.shape[0]) @ x,
    "eye_shifted": lambda xp, x: xp.eye(*x.shape, k=-1, dtype=tw.bool),
    "meshgrid": lambda xp, x: tuple(xp.meshgrid(x.sum(0), x.sum(1), xp.sum(x[:1], 1))),
    "meshgrid_ij": lambda xp, x: tuple(xp.meshgrid(x.sum(0), xp.arange(3), indexing="ij")),
    "full_like": lambda xp, x: xp.full_like(x, 7, dtype=tw.uint8, device=x.device),
    "list": lambda xp, x: x[..., None] * [1.0, 2.0],
}
SHAPES = [(0, 0), (1, 1), (7, 13), (40, 131)]


@pytest.mark.sample(4)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("name", PROGRAMS)
def test_fixed(device, name, shape, rng):
    device.check(PROGRAMS[name], ordinary(rng, shape))


@pytest.mark.sample(2)
@pytest.mark.parametrize("name", PROGRAMS)
def test_symbolic(device, name, rng):
    device.check_shapes(PROGRAMS[name], [("m", "n")], [[shape] for shape in SHAPES], rng)


@pytest.mark.sample(3)
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_each_type(device, dtype):
    function = device.jit(
        lambda x: tw.eye(3, 50, k=1, dtype=dtype) * tw.arange(50, dtype=dtype) + x
    )
    result = function(np.zeros(50, dtype))
    assert result.dtype == dtype
    np.testing.assert_array_equal(result.astype(float), np.eye(3, 50, 1) * np.arange(50))


def test_linspace_between_values_of_the_call(device):
    device.check(lambda xp, x, low, high: xp.linspace(low, high, 9) + x, np.zeros(9), 0.1, 0.7)


def test_a_symbolic_size_that_is_negative_is_refused():
    module = tw.jit(lambda x: tw.zeros(x.shape[0] - 3)).compile(tw.Spec("n"))
    with pytest.raises(tw.ShapeError, match="n - 3"):
        module(np.ones(2, np.float32))


def test_can_cast():
    for a, b in itertools.product(set(DTYPES) - {tw.bfloat16}, repeat=2):
        same_kind = a.kind == b.kind or a.kind + b.kind == "ui"
        assert tw.can_cast(a, b) == (same_kind and np.can_cast(a, b)), (a, b)
    assert tw.can_cast(tw.bfloat16, tw.float32)
    assert not tw.can_cast(tw.bfloat16, tw.float16)


def test_finfo_gives_python_numbers():
    info = tw.finfo(tw.bfloat16)
    assert (info.bits, info.eps, info.tiny, info.min) == (16, 2**-7, 2**-126, -info.max)
    assert type(info.eps) is type(info.max) is float


def test_isdtype():
    kinds = ["bool", "signed integer", "unsigned integer", "integral", "real floating", "numeric"]
    for dtype, kind in itertools.product(DTYPES, [*kinds, "complex floating", ("bool", tw.int8)]):
        like = tw.float16 if dtype == tw.bfloat16 else dtype
        assert tw.isdtype(dtype, kind) == np.isdtype(like, kind), (dtype, kind)


def test_result_type_with_numbers():
    assert tw.result_type(tw.float16, 1.0, 3) == tw.float16
    assert tw.result_type(np.ones(1, np.uint8), 1, True) == tw.uint8
    assert tw.result_type(tw.int8, 0.5) == tw.float64
    assert tw.result_type(tw.bool, 1) == tw.int64
