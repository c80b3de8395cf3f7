"""Each reduction in each type, along each kind of axis; and the fused programs built on them."""

import functools

import numpy as np
import pytest
from harness import Device
from samples import DTYPES, FLOATS, LAYOUTS, NUMBERS, any_layout, ordinary

import tilewright as tw

pytestmark = pytest.mark.filterwarnings("ignore:Mean of empty slice")

SHAPES = {"empty": (0, 3), "one": (1, 1), "odd": (7, 13), "tiles": (150, 277)}
TYPES = {"mean": FLOATS, "any": DTYPES, "all": DTYPES}
CASES = [
    (name, dtype)
    for name in ("sum", "prod", "max", "min", "mean", "any", "all")
    for dtype in TYPES.get(name, NUMBERS)
]


def program_of(name, axis, keepdims=False):
    return lambda xp, x: getattr(xp, name)(x, axis=axis, keepdims=keepdims)


def operand_of(rng, name, shape, dtype):
    """Values for which the answer depends on each of them."""
    if name in ("any", "all"):
        return ((rng.random(shape) < 1 / max(shape)) == (name == "any")).astype(dtype)
    x = ordinary(rng, shape, dtype)
    if name == "prod":
        return (1 + x / 64).astype(dtype) if dtype in FLOATS else x | 1
    return x


def has_an_answer(name, shape, axis):
    return name not in ("max", "min") or 0 not in (shape if axis is None else [shape[axis]])


@pytest.mark.sample(8)
@pytest.mark.parametrize("size", SHAPES)
@pytest.mark.parametrize(("name", "dtype"), CASES, ids=str)
def test_fixed(device, name, dtype, size, rng):
    shape = SHAPES[size]
    axis = rng.choice([axis for axis in (0, 1, None) if has_an_answer(name, shape, axis)])
    x = any_layout(rng, operand_of(rng, name, shape, dtype))
    device.check(program_of(name, axis, keepdims=rng.random() < 0.5), x)


@pytest.mark.sample(10)
@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize(("name", "dtype"), CASES, ids=str)
def test_symbolic(device, name, dtype, axis, rng):
    program = program_of(name, axis)
    module = device.compile(program, tw.Spec(("m", "n"), dtype))
    for shape in SHAPES.values():
        x = operand_of(rng, name, shape, dtype)
        if has_an_answer(name, shape, axis):
            device.check_compiled(module, program, x)
        else:
            with pytest.raises(tw.ShapeError):
                module(x)


@pytest.mark.sample(4)
@pytest.mark.parametrize("axis", [0, 1, -1, (0, 1), (0, 2), (1, 2), (), None], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_axes_and_layouts(device, layout, axis, rng):
    device.check(program_of("sum", axis), LAYOUTS[layout](ordinary(rng, (5, 34, 71))))


@pytest.mark.sample(2)
@pytest.mark.parametrize("shape", [(100_003,), (3, 20_011), (20_011, 3)], ids=str)
@pytest.mark.parametrize("name", ["sum", "max"])
def test_long_axis(device, name, shape, rng):
    device.check(program_of(name, int(np.argmax(shape))), ordinary(rng, shape))


def mean(xp, x, axis, dtype):
    """A mean is rounded to its type. The oracle, which holds float64, has to be told so."""
    return xp.astype(xp.mean(x, axis=axis, keepdims=True), dtype)


def softmax(xp, x, axis, dtype):
    exp = xp.exp(x - xp.max(x, axis=axis, keepdims=True))
    return exp / xp.sum(exp, axis=axis, keepdims=True)


def variance(xp, x, axis, dtype):
    return mean(xp, (x - mean(xp, x, axis, dtype)) ** 2, axis, dtype)


def normalize(xp, x, axis, dtype):
    return (x - mean(xp, x, axis, dtype)) * xp.rsqrt(variance(xp, x, axis, dtype) + 2**-10)


@pytest.mark.sample(4)
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("function", [softmax, variance, normalize])
def test_several_passes(device, function, dtype, axis, rng):
    program = functools.partial(function, axis=axis, dtype=dtype)
    device.check(program, ordinary(rng, (70, 301), dtype))
    module = device.compile(program, tw.Spec(("m", "n"), dtype))
    for shape in [(1, 1), (7, 13), (70, 301), (3, 2500)]:
        device.check_compiled(module, program, ordinary(rng, shape, dtype))


ALONG_AN_AXIS = {
    "cumulative_sum": lambda xp, x, axis: xp.cumulative_sum(x, axis=axis),
    "sum": lambda xp, x, axis: xp.sum(x, axis=axis),
    "argmax": lambda xp, x, axis: xp.argmax(x, axis=axis),
    "below_max": lambda xp, x, axis: x - xp.max(x, axis=axis, keepdims=True),
}


@pytest.mark.sample(20)
@pytest.mark.parametrize("seed", range(50))
@pytest.mark.parametrize("name", ALONG_AN_AXIS)
def test_one_long_side_among_short_ones(device, name, seed, rng):
    """A tile then spans several dimensions, and its threads can lie in many ways."""
    shape = rng.choice([2, 3, 4, 5, 8, 13], size=rng.integers(3, 5))
    axis = int(rng.integers(len(shape)))
    shape[axis] = rng.choice([9, 16, 31, 32, 64, 100])
    x = ordinary(rng, tuple(shape), (tw.float32, tw.float64, tw.int16)[seed % 3])
    device.check(functools.partial(ALONG_AN_AXIS[name], axis=axis), any_layout(rng, x))


@pytest.mark.parametrize(
    ("shape", "axis"), [((300_001,), None), ((40_003, 5), 0), ((5000, 300), 0), ((3, 99_999), 1)]
)
def test_a_long_reduction_with_few_results(device, shape, axis, rng):
    x = rng.standard_normal(shape, np.float32)
    device.check(lambda xp, x: xp.sqrt(xp.mean(x * x, axis=axis)), x)


def test_a_long_depth_with_a_small_product(device, rng):
    x = rng.standard_normal((20_001, 11), np.float32)
    device.check(lambda xp, x: x.T @ x, x)


def test_an_empty_axis_inside_another_reduced_one(device):
    x = np.ones((4, 6, 5), np.float32)[:, :3, :0]
    module = device.compile(
        lambda xp, x, y: xp.sum(x * y, axis=(1, 2)), x, np.ones((3, 1), x.dtype)
    )
    np.testing.assert_array_equal(module(x, np.ones((3, 1), x.dtype)), np.zeros(4))


def test_dividing_by_a_subnormal_sum_does_not_overflow(device):
    x = np.full((2, 4), 1e-41, np.float32)
    shares = device.jit(lambda x: x / tw.sum(x, axis=1, keepdims=True))(x)
    np.testing.assert_array_equal(shares, np.full((2, 4), 0.25))


def test_rows_with_a_weight_each_are_not_taken_for_a_pool(rng):
    def program(xp, x, w):
        return ((x - w) ** 2).sum(axis=(1, 2))

    x, w = ordinary(rng, (40, 3, 500)), ordinary(rng, (3, 1))
    (kernel,) = Device("cpu").compile(program, x, w).kernels
    assert kernel.schedules[0]["vector_axis"] == "k"
    Device("cpu").check(program, x, w)
