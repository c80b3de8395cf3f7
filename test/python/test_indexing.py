"""Slices, integer indices and gathers."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import DTYPES, INTEGERS, any_layout, ordinary

import tilewright as tw

SUBSCRIPTS = [
    "1:",
    ":-1, 2:-2",
    "::2, 1::3, ::5",
    "::-1",
    "..., ::-1",
    "-2::-3, 5:1:-2",
    ":, 100:",
    "-100:100, :0",
    "0",
    "-1, ..., 1",
    "1, -2, 0",
    "None, 1:, None, ..., None",
    ":, None, 1",
    "()",
    "[1, 0, -1, 1]",
    ":, [[0, 1], [-1, 1]]",
    "[0, 1], [1, -1]",
    "[0, 1], :, [[1], [0]]",
    "1, :, [0, 1, 1]",
    "::-1, [1, 0], 0",
    "None, [1], ..., [0, 1], :",
    "1:, None, [1, 1], None, ::2",
    "[]",
]
SHAPES = [(2, 2, 2), (5, 7, 3), (9, 33, 70)]


def program_of(subscript):
    return eval(f"lambda xp, x: x[{subscript}]")


@pytest.mark.sample(13)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("subscript", SUBSCRIPTS)
def test_fixed(device, subscript, dtype, rng):
    shape = SHAPES[rng.integers(len(SHAPES))]
    device.check(program_of(subscript), any_layout(rng, ordinary(rng, shape, dtype)))


@pytest.mark.sample(2)
@pytest.mark.parametrize("subscript", SUBSCRIPTS)
def test_symbolic(device, subscript, rng):
    device.check_shapes(program_of(subscript), [("a", "b", "c")], [[s] for s in SHAPES], rng)


@pytest.mark.parametrize("step", [None, 2, -1, -3, 10**30])
def test_every_bound_of_a_slice_on_a_symbolic_size(step):
    bounds = [None, 0, 1, 3, -1, -2, -5, 10**30, -(10**30)]
    slices = [slice(*pair, step) for pair in itertools.product(bounds, repeat=2)]
    function = tw.jit(lambda x: [x[each] for each in slices])
    for size in (7, 9, 11, 2, 3, 4, 5, 1, 0):  # it is symbolic from the third on
        x = np.arange(size)
        for result, each in zip(tw.reference.evaluate(function, [x]), slices, strict=True):
            assert_array_equal(result, x[each], f"{each} of {size}")


def test_bounds_that_are_sizes(device, rng):
    def program(xp, x, y):
        half = x.shape[1] // 2
        swapped = xp.concat([-x[:, half:], x[:, :half]], axis=1)
        return swapped, x[-y.shape[0] :], x[: y.shape[0]], x[x.shape[0] - 1]

    shapes = [[(4, 6), (2,)], [(1, 1), (3,)], [(37, 71), (20,)]]
    device.check_shapes(program, [("m", "n"), ("k",)], shapes, rng)


def test_a_chain_of_slices_in_a_stencil(device, rng):
    def program(xp, x):
        inner = x[1:][:-1]
        return inner[:, 2:] + inner[:, :-2] + x[2:, 1:-1] + x[:-2, 1:-1] - 4 * inner[:, 1:-1]

    device.check(program, ordinary(rng, (35, 67)))
    device.check_shapes(program, [("m", "n")], [[(1, 5)], [(3, 3)], [(35, 67)]], rng)


def test_iterating_gives_the_rows(device, rng):
    device.check(lambda xp, x: tuple(row * 2 for row in x), ordinary(rng, (3, 5)))


def indices_for(rng, size, shape, dtype=tw.int64):
    return np.asarray(rng.integers(0 if dtype.kind == "u" else -size, size, shape)).astype(dtype)


@pytest.mark.sample(5)
@pytest.mark.parametrize("axis", [0, 1, -1, None])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_take(device, dtype, axis, rng):
    x = any_layout(rng, ordinary(rng, (5, 3, 7), dtype))
    size = x.size if axis is None else x.shape[axis]
    shape = [(), (0,), (41,), (3, 19)][rng.integers(4)]
    indices = indices_for(rng, size, shape, INTEGERS[rng.integers(len(INTEGERS) - 1)])
    device.check(lambda xp, x, i: xp.take(x, i, axis=axis), x, any_layout(rng, indices))


@pytest.mark.parametrize(
    ("shape", "axis"), [((4, 9), 1), ((1, 40), -1), ((7, 35), 0), ((7, 1), 0), ((50,), None)]
)
def test_take_along_axis(device, shape, axis, rng):
    x = ordinary(rng, (4, 35))
    indices = indices_for(rng, x.size if axis is None else x.shape[axis], shape)
    device.check(lambda xp, x, i: xp.take_along_axis(x, i, axis=axis), x, indices)


def test_an_embedding_of_symbolic_sizes(device, rng):
    def program(xp, table, ids):
        return table[ids] * 2 + table[: ids.shape[1]]

    module = device.compile(program, tw.Spec(("v", 48)), tw.Spec(("b", "t"), tw.int32))
    for words, shape in [(9, (1, 1)), (100, (3, 17)), (5, (0, 4))]:
        ids = indices_for(rng, words, shape, tw.int32)
        device.check_compiled(module, program, ordinary(rng, (words, 48)), ids)


def test_gathers_of_computed_values_at_computed_indices(device, rng):
    def program(xp, x, labels):
        picked = xp.tanh(x)[xp.arange(x.shape[0]), labels]
        best = xp.take_along_axis(x, xp.argmax(x, axis=1, keepdims=True), axis=1)
        return xp.sum(picked), best, x[labels[labels]] @ x

    device.check(program, ordinary(rng, (21, 21)), indices_for(rng, 21, (21,)))


@pytest.mark.parametrize("shape", [(4,), (2, 3)], ids=str)
def test_a_symbolic_size_is_checked_against_a_constant_index(shape):
    module = tw.jit(lambda x: x[[0, 4]]).compile(tw.Spec(("n", *shape[1:])))
    with pytest.raises(tw.ShapeError, match="5 <= n"):
        module(np.ones(shape, np.float32))


def test_a_long_chain_of_slices_of_a_symbolic_size():
    def program(x):
        for _ in range(70):
            x = x[1:]
        return x

    module = tw.jit(program).compile(tw.Spec(("n",), tw.float32))
    for size in (3, 75):
        x = np.arange(size, dtype=np.float32)
        np.testing.assert_array_equal(module(x), x[70:])


def test_the_largest_offsets_do_not_wrap():
    x, most = np.arange(25, dtype=np.float32).reshape(5, 5) / 25, 2**63 - 1
    np.testing.assert_array_equal(tw.jit(lambda x: tw.tril(x, k=most))(x), x)
    np.testing.assert_array_equal(tw.jit(lambda x: tw.triu(x, k=-most))(x), x)
    rolled = tw.jit(lambda x: tw.roll(x, -most, axis=0))(x)
    np.testing.assert_array_equal(rolled, np.roll(x, -most % 5, axis=0))
    sees_all = tw.jit(lambda x: tw.nn.attention(x, x, x, causal=True, offset=most))(x)
    np.testing.assert_allclose(sees_all, tw.jit(tw.nn.attention)(x, x, x), rtol=1e-6)
