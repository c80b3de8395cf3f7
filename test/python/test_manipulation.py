"""Joining, splitting, padding, repeating and their kind."""

import numpy as np
import pytest
from samples import DTYPES, any_layout, ordinary

import tilewright as tw

# Each takes an array of the shape (m, n, 6).
PROGRAMS = {
    "concat": lambda xp, x: xp.concat([x, x[::-1], x[:1]]),
    "concat_inner": lambda xp, x: xp.concat([x[..., 4:], x, x[..., :0]], axis=-1),
    "concat_middle": lambda xp, x: xp.concat([xp.maximum(x, x[..., :1]), x[:, 1:]], axis=1),
    "concat_flat": lambda xp, x: xp.concat([x, x.T], axis=None),
    "concat_then_reduce": lambda xp, x: xp.max(xp.concat([x, x[..., ::2]], axis=2), axis=2),
    "stack": lambda xp, x: xp.stack([x, x[::-1]]),
    "stack_last": lambda xp, x: xp.stack([x, x[:, ::-1], x], axis=-1),
    "unstack": lambda xp, x: xp.unstack(x, axis=-1)[1::2],
    "split": lambda xp, x: tuple(xp.split(x, 3, axis=2)),
    "split_at": lambda xp, x: tuple(xp.split(x, [1, -1], axis=1)),
    "flip": lambda xp, x: xp.flip(x),
    "flip_two": lambda xp, x: xp.flip(x, axis=(0, -1)),
    "swapaxes": lambda xp, x: xp.swapaxes(x, 0, -1).swapaxes(1, -2),
    "roll": lambda xp, x: xp.roll(x, 2, axis=1),
    "roll_two": lambda xp, x: xp.roll(x, (-100, 7), axis=(0, 2)),
    "roll_flat": lambda xp, x: xp.roll(x, -5),
    "tile": lambda xp, x: xp.tile(x, (2, 3)),
    "tile_more": lambda xp, x: xp.tile(x, (2, 1, 2, 1)),
    "tile_none": lambda xp, x: xp.tile(x, (0,)),
    "repeat": lambda xp, x: xp.repeat(x, 3, axis=1),
    "repeat_flat": lambda xp, x: xp.repeat(x, 2),
    "repeat_each": lambda xp, x: xp.repeat(x, [2, 0, 1, 0, 0, 3], axis=-1),
    "broadcast_arrays": lambda xp, x: tuple(xp.broadcast_arrays(x[:, None, :, 0], x[None, ..., 1])),
    "pad": lambda xp, x: xp.pad(x, 1),
    "pad_each": lambda xp, x: xp.pad(x, ((0, 2), (0, 0), (3, 9)), constant_values=1),
    "pad_computed": lambda xp, x: xp.pad(xp.maximum(x, x[..., :1]), (2, 0))[1:],
    "tril": lambda xp, x: xp.tril(x),
    "triu": lambda xp, x: xp.triu(x.T, k=-1),
}
SHAPES = [(2, 0, 6), (1, 1, 6), (3, 7, 6), (34, 45, 6)]


@pytest.mark.sample(13)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", PROGRAMS)
def test_fixed(device, name, dtype, rng):
    shape = SHAPES[rng.choice(len(SHAPES), p=[0.1, 0.1, 0.4, 0.4])]
    device.check(PROGRAMS[name], any_layout(rng, ordinary(rng, shape, dtype)))


@pytest.mark.sample(2)
@pytest.mark.parametrize("name", PROGRAMS)
def test_symbolic(device, name, rng):
    device.check_shapes(PROGRAMS[name], [("m", "n", 6)], [[shape] for shape in SHAPES], rng)


@pytest.mark.parametrize("mode", ["edge", "wrap", "reflect", "symmetric"])
def test_padding_with_elements(device, mode, rng):
    def program(xp, x):
        return xp.pad(x, ((1, 8), (0, 0), (5, 2)), mode=mode)

    shapes = [[(1, 2, 1)], [(3, 0, 2)], [(4, 3, 37)]]
    device.check_shapes(program, [("a", "b", "c")], shapes, rng)


@pytest.mark.sample(2)
@pytest.mark.parametrize("mode", ["edge", "wrap", "reflect", "symmetric"])
def test_padding_of_a_large_array(device, mode, rng):
    def program(xp, x):
        return xp.pad(x, ((0, 0), (3, 0), (2, 5)), mode=mode)

    device.check(program, ordinary(rng, (2, 130, 127), tw.uint8))


def test_padding_with_a_value_of_the_call(device, rng):
    device.check(lambda xp, x, v: xp.pad(x, (1, 2), constant_values=v), ordinary(rng, (3, 9)), 2.5)


def test_joining_promotes(device, rng):
    arrays = [
        ordinary(rng, (3, size), t) for size, t in [(4, tw.int8), (0, tw.int32), (9, tw.uint8)]
    ]
    assert device.check(lambda xp, *x: xp.concat(x, axis=1), *arrays).dtype == tw.int32


@pytest.mark.sample(3)
@pytest.mark.parametrize("dtype", [tw.uint8, tw.bfloat16, tw.float32, tw.int64], ids=str)
@pytest.mark.parametrize("count", [2, 3, 4])
def test_interleaving(device, count, dtype, rng):
    arrays = [ordinary(rng, (3, 45), dtype) for _ in range(count)]
    device.check(lambda xp, *columns: xp.stack(columns, axis=-1), *arrays)


def test_joining_many(device, rng):
    device.check(lambda xp, x: xp.stack([x * i for i in range(70)], axis=1), ordinary(rng, (9, 3)))


def test_appending_to_a_cache(device, rng):
    shapes = [[(2, past, 16), (2, new, 16)] for past, new in [(0, 3), (5, 1), (70, 0), (33, 33)]]
    specs = [(2, "past", 16), (2, "new", 16)]
    device.check_shapes(lambda xp, a, b: xp.concat([a, b], axis=1), specs, shapes, rng)


def test_captured_counts_of_repeat_do_not_go_stale():
    counts = np.array([1, 2])
    function = tw.jit(lambda x: tw.repeat(x, counts))
    assert function(np.array([5, 6])).tolist() == [5, 6, 6]
    counts[:] = 3, 1
    assert function(np.array([5, 6])).tolist() == [5, 5, 5, 6]


def test_broadcast_shapes():
    function = tw.jit(lambda x: (x, tw.broadcast_shapes(x.shape, (4, 1, 1)), tw.broadcast_shapes()))
    assert function(np.ones((2, 3)))[1:] == ((4, 2, 3), ())
    assert tw.broadcast_shapes((2, 1), (3,)) == (2, 3)
    with pytest.raises(tw.ShapeError, match="cannot be broadcast"):
        tw.broadcast_shapes((2,), (3,))
