"""Each elementwise function in each type that the array API standard gives it."""

import numpy as np
import pytest
from samples import DTYPES, FLOATS, INTEGERS, LAYOUTS, NUMBERS, any_layout, awkward, ordinary

import tilewright as tw

SHAPES = {"empty": (3, 0), "one": (1, 1), "odd": (7, 13), "tiles": (67, 136)}
BITS = (tw.bool, *INTEGERS)

# The names of functions, with their number of operands and their types.
GROUPS = [
    ("sqrt rsqrt cbrt exp exp2 expm1 log log2 log10 log1p erf erfc", 1, FLOATS),
    ("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh", 1, FLOATS),
    ("real imag conj", 1, NUMBERS),
    ("reciprocal signbit", 1, FLOATS),
    ("abs negative positive sign square floor ceil trunc round isnan isinf isfinite", 1, NUMBERS),
    ("divide copysign atan2 hypot logaddexp", 2, FLOATS),
    ("add subtract multiply floor_divide remainder pow maximum minimum", 2, NUMBERS),
    ("less less_equal greater greater_equal", 2, NUMBERS),
    ("equal not_equal", 2, DTYPES),
    ("logical_not", 1, (tw.bool,)),
    ("logical_and logical_or logical_xor", 2, (tw.bool,)),
    ("bitwise_invert", 1, BITS),
    ("bitwise_and bitwise_or bitwise_xor", 2, BITS),
    ("bitwise_left_shift bitwise_right_shift", 2, INTEGERS),
    ("where", 3, DTYPES),
]
ARITY = {name: arity for names, arity, _ in GROUPS for name in names.split()}
CASES = [(name, dtype) for names, _, dtypes in GROUPS for name in names.split() for dtype in dtypes]


def program_of(name):
    return lambda xp, *operands: getattr(xp, name)(*operands)


def operands_of(rng, name, shape, dtype):
    operands = [awkward(rng, shape, dtype) for _ in range(ARITY[name])]
    if name == "where":
        operands[0] = ordinary(rng, shape, tw.bool)
    elif dtype in INTEGERS and (name == "pow" or name.endswith("shift")):
        operands[1] = rng.integers(0, 70, shape).astype(dtype)  # past the type's width too
    return operands


def test_every_function_has_cases():
    assert ARITY | {"nextafter": 2} == tw._native.ELEMENTWISE_ARITIES


@pytest.mark.parametrize(("name", "dtype"), CASES, ids=str)
def test_result_type_is_numpys(name, dtype, rng):
    operands = operands_of(rng, name, (2,), dtype)
    (result,) = tw.reference.evaluate(tw.jit(getattr(tw, name)), operands)
    with np.errstate(all="ignore"):
        assert result.dtype == getattr(np, name, np.exp)(*operands).dtype


@pytest.mark.sample(16)
@pytest.mark.parametrize("size", SHAPES)
@pytest.mark.parametrize(("name", "dtype"), CASES, ids=str)
def test_fixed(device, name, dtype, size, rng):
    operands = operands_of(rng, name, SHAPES[size], dtype)
    device.check(program_of(name), *(any_layout(rng, operand) for operand in operands))


@pytest.mark.sample(8)
@pytest.mark.parametrize(("name", "dtype"), CASES, ids=str)
def test_symbolic(device, name, dtype, rng):
    specs = [tw.Spec(("m", "n"), x.dtype) for x in operands_of(rng, name, (1, 1), dtype)]
    module = device.compile(program_of(name), *specs)
    for shape in SHAPES.values():
        operands = operands_of(rng, name, shape, dtype)
        device.check_compiled(module, program_of(name), *operands)
    device.check_compiled(module, program_of(name), *(any_layout(rng, x) for x in operands))


@pytest.mark.sample(6)
@pytest.mark.parametrize("size", ["odd", "tiles"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [tw.bool, tw.int8, tw.bfloat16, tw.float32, tw.int64], ids=str)
def test_layouts(device, dtype, layout, size, rng):
    x, y = (ordinary(rng, SHAPES[size], dtype) for _ in range(2))
    device.check(lambda xp, x, y: xp.maximum(x, y), LAYOUTS[layout](x), y)


@pytest.mark.sample(8)
@pytest.mark.parametrize("source", DTYPES, ids=str)
@pytest.mark.parametrize("target", DTYPES, ids=str)
def test_astype(device, source, target, rng):
    device.check(lambda xp, x: xp.astype(x, target), awkward(rng, (9, 53), source))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_nextafter(device, dtype, rng):
    """Apart from the others, since NumPy must compute it in the operands' own type."""
    x, y = (awkward(rng, SHAPES["tiles"], dtype) for _ in range(2))
    function = device.jit(lambda x, y: tw.nextafter(tw.nextafter(x, y), y))
    result = function(x, y)
    assert tw.reference.check(function, (x, y), (result,)).passed
    with np.errstate(all="ignore"):
        expected = np.nextafter(np.nextafter(x, y), y)
    np.testing.assert_array_equal(result.astype(np.float64), expected.astype(np.float64))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_gelu(device, dtype, rng):
    device.check(lambda xp, x: xp.nn.gelu(x * 4), ordinary(rng, SHAPES["tiles"], dtype))


def spelled_out_gelu(xp, x):
    return 0.5 * x * (1 + xp.erf(x / 2**0.5))


def test_spelled_out_gelu(device, rng):
    device.check(spelled_out_gelu, awkward(rng, SHAPES["tiles"], tw.float32))


@pytest.mark.parametrize("gelu", [tw.nn.gelu, lambda x: spelled_out_gelu(tw, x)])
def test_gelu_has_no_division_or_branch_on_nvidia(gelu):
    ptx = tw.jit(gelu, target="cuda:sm_80").compile(tw.Spec((4096,), tw.bfloat16)).emit("ptx")
    assert "fma.rn.f32" in ptx
    assert "div." not in ptx
    assert "bra" not in ptx


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    "shapes",
    [
        ((), ()),
        ((), (5, 37)),
        ((37,), (5, 37)),
        ((45, 1), (1, 70)),
        ((3, 1, 19), (33, 1)),
        ((2, 1, 3, 1, 5), (7, 1, 4, 1)),
        ((1, 0), (4, 1)),
    ],
    ids=str,
)
def test_broadcasting(device, shapes, rng):
    device.check(lambda xp, a, b: a - b, *(ordinary(rng, shape) for shape in shapes))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_floats_and_literals_take_the_arrays_type(device, dtype, rng):
    y = device.check(lambda xp, x, s: (x + 3) * s - 0.5, ordinary(rng, (5, 41), dtype), 1.25)
    assert y.dtype == dtype
