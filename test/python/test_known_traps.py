"""Faults that other compilers have had with attention, windows, gathers and large or empty arrays.

Each is here as it was met, and then as its whole kind. test_numerics.py has those of plain
arithmetic.
"""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import FLOATS, INTEGERS, ordinary

import tilewright as tw


def row(*values):
    """An image of one channel and one row."""
    return np.float32(values).reshape(1, 1, 1, -1)


@pytest.mark.parametrize("is_added", [False, True])
def test_a_fully_masked_attention_row_gives_zeros(device, is_added):
    zeros, v = np.zeros((2, 2), np.float32), np.float32([[2, 4], [6, 8]])
    mask = np.array([[True, True], [False, False]])
    mask = np.where(mask, 0, -np.inf).astype(np.float32) if is_added else mask
    assert_array_equal(device.jit(tw.nn.attention)(zeros, zeros, v, mask), [[4, 6], [0, 0]])


@pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
def test_masked_blocks_at_either_end_of_long_rows(device, dtype, rng):
    q, k, v = (ordinary(rng, (2, length, 16), dtype) for length in (4, 1100, 1100))
    mask = np.zeros((4, 1100), bool)
    mask[1, -1] = mask[2, 0] = mask[3, 700] = True
    result = device.jit(tw.nn.attention)(q, k, v, mask)
    assert_array_equal(result[:, 0], 0)
    assert_array_equal(result[:, 1:], v[:, [-1, 0, 700]])


def test_causal_queries_before_the_first_key_give_zeros(device, rng):
    q, k, v = (ordinary(rng, (length, 8)) for length in (150, 20, 20))
    result = device.jit(lambda *x: tw.nn.attention(*x, causal=True, offset=-130))(q, k, v)
    assert_array_equal(result[:131], [*np.zeros((130, 8)), v[0]])


def test_softmax_of_an_odd_row_of_equal_low_values(device):
    result = device.jit(tw.nn.softmax)(np.full((64, 509), -200, np.float32))
    assert_allclose(result, 1 / 509, rtol=2**-22)


def test_an_edge_window_of_a_pool_has_its_own_divisor(device):
    pool = device.jit(lambda x: tw.nn.avg_pool2d(x, (1, 3), (1, 2), (0, 1), ceil_mode=True))
    assert_array_equal(pool(row(2, 4, 6, 8)), row(2, 6, 4))


def test_dilation_with_automatic_padding(device):
    convolve = device.jit(lambda x, w: tw.nn.conv2d(x, w, dilation=3, padding="same"))
    assert_array_equal(convolve(row(1, 2, 3, 4, 5), row(1, 10)), row(30, 41, 52, 3, 4))


@pytest.mark.sample(6)
@pytest.mark.parametrize("padding", ["same", "same_lower"])
@pytest.mark.parametrize(
    ("taps", "stride", "dilation"), list(itertools.product([1, 2, 3], repeat=3))
)
def test_automatic_padding_of_every_small_size(device, taps, stride, dilation, padding, rng):
    def program(xp, x, w):
        return xp.nn.conv2d(x, w, stride=stride, padding=padding, dilation=dilation)

    weights = (1, 1, taps, taps)
    shapes = [[(1, 1, size, 8 - size), weights] for size in range(1, 8)]
    device.check_shapes(program, [(1, 1, "h", "w"), weights], shapes, rng)


def test_negative_gather_indices_count_from_the_end(device):
    result = device.jit(tw.take)(np.float32([10, 20, 30, 40]), np.array([-4, -1, 2]))
    assert result.tolist() == [10, 40, 30]


GATHERS = {
    "take": lambda x, i: tw.take(x, i, axis=1),
    "take_along_axis": lambda x, i: tw.take_along_axis(x, i[None], axis=1),
    "indexing": lambda x, i: x[:, i].sum(),
}


@pytest.mark.sample(3)
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("name", GATHERS)
def test_an_index_out_of_range_is_an_error(device, name, dtype):
    function, x = device.jit(GATHERS[name]), np.ones((2, 4), np.float32)
    limits, line = np.iinfo(dtype), GATHERS[name].__code__.co_firstlineno
    for wrong in {4, -5, limits.min, limits.max, 2**32} - {0}:
        if limits.min <= wrong <= limits.max:
            indices = np.array([1] * 70 + [wrong], dtype)
            for call in (function, lambda *args: tw.reference.evaluate(function, args)):
                with pytest.raises(
                    tw.IndexingError, match=rf"py:{line}:.*{name} .*axis 1, of size 4"
                ):
                    call(x, indices)
    assert np.all(function(x, np.full(71, 3, dtype)) > 0)


def test_every_index_is_out_of_range_of_an_empty_axis(device):
    module = device.compile(lambda xp, x, i: x[i], tw.Spec(("n", 3)), tw.Spec("m", tw.int64))
    assert module(np.ones((0, 3), np.float32), np.zeros(0, np.int64)).shape == (0, 3)
    with pytest.raises(tw.IndexingError):
        module(np.ones((0, 3), np.float32), np.zeros(1, np.int64))


# Each keeps the shape of a square matrix, and reads other elements than the one that it writes.
IN_PLACE = {
    "flip": lambda xp, x: x[::-1, ::-1],
    "roll": lambda xp, x: xp.roll(x, 1, axis=0),
    "shift": lambda xp, x: xp.pad(x, 1)[:-2, 2:],
    "take": lambda xp, x: x[(xp.arange(x.shape[0]) * 7) % x.shape[0]],
    "scan": lambda xp, x: xp.cumulative_sum(x, axis=0),
    "pool": lambda xp, x: xp.nn.max_pool2d(x[None, None], 3, 1, 1)[0, 0],
}


@pytest.mark.parametrize("name", IN_PLACE)
def test_an_output_that_is_the_input(device, name, rng):
    x = rng.integers(-9, 9, (150, 150)).astype(np.float32)
    expected = device.check(IN_PLACE[name], x)
    assert_array_equal(device.jit(lambda x: IN_PLACE[name](tw, x))(x, out=x), expected)


# Each takes an array of the shape (70001, 1, 2, 2).
BATCHED = {
    "attention": lambda xp, x: xp.nn.attention(x, x, x),
    "convolution": lambda xp, x: xp.nn.conv2d(x, x[:1]),
    "pool": lambda xp, x: xp.nn.avg_pool2d(x, 2),
    "scan": lambda xp, x: xp.cumulative_sum(x, axis=-1),
    "argmax": lambda xp, x: xp.argmax(x, axis=-1),
    "einsum": lambda xp, x: xp.einsum("bhij,bhjk->bik", x, x),
}


@pytest.mark.sample(4)
@pytest.mark.parametrize("name", BATCHED)
def test_more_batches_than_a_grid_dimension_holds(device, name, rng):
    device.check(BATCHED[name], ordinary(rng, (70001, 1, 2, 2)))


# Each takes an array of the shape (65537, 32768), and gives a vector that ends in its last element.
BEYOND_32_BITS = {
    "slice": lambda x: x[::4096, -1],
    "flip": lambda x: tw.flip(x.reshape(-1))[:5][::-1],
    "take": lambda x: tw.take(x, tw.arange(3) - 3),
    "rows": lambda x: x[tw.arange(3, dtype=tw.int32) + 65534].max(axis=1),
    "pool": lambda x: tw.nn.max_pool2d(x[None, None], (1, 2), (4096, 32766)).reshape(-1),
    "pad": lambda x: tw.pad(x, 1)[1::4096, -2],
}


@pytest.mark.full
@pytest.mark.parametrize("name", [*BEYOND_32_BITS, "argmax"])
def test_offsets_beyond_32_bits(device, name):
    if device.is_simulated:
        pytest.skip("the simulator's records of two billion elements take too much memory")
    x = np.zeros((65537, 32768), np.int8)
    x[-1, -1] = 9
    if name == "argmax":
        assert device.jit(tw.argmax)(x) == x.size - 1
    else:
        assert np.trim_zeros(device.jit(BEYOND_32_BITS[name])(x), "f").tolist() == [9]
