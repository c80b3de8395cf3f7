"""Transposes, reshapes, broadcasts and constants, which fold into the loads of kernels."""

import numpy as np
import pytest
from samples import DTYPES, LAYOUTS, any_layout, ordinary

import tilewright as tw

SHAPES = {"empty": (2, 0, 6), "one": (1, 1, 6), "odd": (3, 7, 6), "tiles": (70, 45, 6)}

PROGRAMS = {
    "identity": lambda xp, x: x,
    "reverse_axes": lambda xp, x: x.T,
    "matrix_transpose": lambda xp, x: xp.matrix_transpose(x),
    "permute_dims": lambda xp, x: xp.permute_dims(x, (1, 0, -1)),
    "moveaxis": lambda xp, x: xp.moveaxis(x, 0, -1),
    "flatten": lambda xp, x: xp.reshape(x, (-1,)),
    "split": lambda xp, x: xp.reshape(x, (x.shape[0] * x.shape[1], 2, 3)).mT,
    "flatten_transposed": lambda xp, x: xp.reshape(x.T, (3, 2 * x.shape[1] * x.shape[0])),
    "expand_and_squeeze": lambda xp, x: xp.squeeze(xp.expand_dims(x, (0, -2)), 0)[..., None],
    "broadcast_to": lambda xp, x: xp.broadcast_to(x[:, None], (x.shape[0], 3, *x.shape[1:])),
    "ones_like": lambda xp, x: xp.ones_like(x),
}


@pytest.mark.sample(16)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", PROGRAMS)
def test_symbolic(device, name, dtype, rng):
    module = device.compile(PROGRAMS[name], tw.Spec(("m", "n", 6), dtype))
    for shape in SHAPES.values():
        device.check_compiled(module, PROGRAMS[name], ordinary(rng, shape, dtype))


@pytest.mark.sample(16)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", PROGRAMS)
def test_fixed(device, name, dtype, rng):
    shape = SHAPES[rng.choice(list(SHAPES), p=[0.1, 0.1, 0.4, 0.4])]
    device.check(PROGRAMS[name], any_layout(rng, ordinary(rng, shape, dtype)))


@pytest.mark.sample(3)
@pytest.mark.parametrize("dtype", [tw.int8, tw.float16, tw.float32, tw.float64], ids=str)
def test_transpose_and_add(device, dtype, rng):
    a, b = ordinary(rng, (131, 200), dtype), ordinary(rng, (200, 131), dtype)
    device.check(lambda xp, a, b: a.T + b, a, b)


@pytest.mark.sample(4)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_embedded_constant(device, dtype, rng):
    table = any_layout(rng, ordinary(rng, (9, 37), dtype))
    frozen = tw.constant(table)
    x = ordinary(rng, (9, 37), dtype)
    np.testing.assert_array_equal(
        device.jit(lambda x: tw.maximum(x, frozen))(x), np.maximum(x, table)
    )


@pytest.mark.parametrize("layout", sorted(LAYOUTS.keys() - {"broadcast", "read_only"}))
def test_layout_of_out(device, layout, rng):
    x = ordinary(rng, (19, 45))
    out = LAYOUTS[layout](np.full_like(x, np.nan))
    assert device.jit(lambda x: -x)(x, out=out) is out
    np.testing.assert_array_equal(out, -x)
