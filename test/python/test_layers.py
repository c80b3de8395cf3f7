"""tw.nn's activations, softmax, norms and attention."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import FLOATS, any_layout, awkward, ordinary

import tilewright as tw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ACTIVATIONS = {
    "relu": lambda xp, x: xp.nn.relu(x),
    "sigmoid": lambda xp, x: xp.nn.sigmoid(x),
    "silu": lambda xp, x: xp.nn.silu(x),
    "gelu_tanh": lambda xp, x: xp.nn.gelu(x, approximate="tanh"),
}


@pytest.mark.sample(3)
@pytest.mark.parametrize("dtype", [*FLOATS, tw.int16], ids=str)
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation(device, name, dtype, rng):
    device.check(ACTIVATIONS[name], awkward(rng, (7, 45), dtype))


# Each takes two arrays of the shape (m, n), and two of the shape (n,).
ROWS = {
    "softmax": lambda xp, x, y, w, b: xp.nn.softmax(x),
    "softmax_down": lambda xp, x, y, w, b: xp.nn.softmax(x * 8, axis=0),
    "softmax_all": lambda xp, x, y, w, b: xp.nn.softmax(x, axis=(0, 1)),
    "log_softmax": lambda xp, x, y, w, b: xp.nn.log_softmax(x + b),
    "layer_norm": lambda xp, x, y, w, b: xp.nn.layer_norm(x + y, w, b),
    "layer_norm_plain": lambda xp, x, y, w, b: xp.nn.layer_norm(x, eps=0.25, axis=0),
    "layer_norm_all": lambda xp, x, y, w, b: xp.nn.layer_norm(x, y, bias=b, axis=(-2, -1)),
    "rms_norm": lambda xp, x, y, w, b: xp.nn.rms_norm(x + y, w),
}
SHAPES = [[(m, n), (m, n), (n,), (n,)] for m, n in [(3, 0), (1, 1), (7, 13), (70, 301), (3, 2500)]]


@pytest.mark.sample(3)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", ROWS)
def test_rows(device, name, dtype, rng):
    shapes = SHAPES[rng.integers(2, len(SHAPES))]
    device.check(ROWS[name], *(any_layout(rng, ordinary(rng, shape, dtype)) for shape in shapes))


@pytest.mark.sample(2)
@pytest.mark.parametrize("name", ROWS)
def test_rows_of_symbolic_sizes(device, name, rng):
    device.check_shapes(ROWS[name], [("m", "n"), ("m", "n"), ("n",), ("n",)], SHAPES, rng)


def test_eps_as_an_argument(device, rng):
    device.check(lambda xp, x, eps: xp.nn.rms_norm(x, eps=eps), ordinary(rng, (5, 40)), 0.5)


def test_norms_in_f16_of_values_whose_squares_are_beyond_f16(device):
    x = np.tile(np.float16([-1024, 1024]), (3, 50))
    for result in device.jit(lambda x: (tw.nn.layer_norm(x), tw.nn.rms_norm(x)))(x):
        assert_array_equal(result, np.sign(x))


# The shapes of q, k and v.
ATTENTIONS = {
    "plain": [(37, 16), (70, 16), (70, 16)],
    "heads": [(2, 3, 65, 32), (2, 3, 65, 32), (2, 3, 65, 32)],
    "odd": [(3, 7, 5), (3, 131, 5), (3, 131, 19)],
    "more_queries": [(2, 150, 8), (2, 9, 8), (2, 9, 8)],
    "grouped": [(2, 6, 18, 16), (2, 2, 40, 16), (2, 2, 40, 24)],
    "one_key_head": [(2, 4, 18, 16), (2, 1, 40, 16), (2, 1, 40, 16)],
    "shared_keys": [(2, 1, 4, 9, 16), (3, 2, 33, 16), (3, 2, 33, 16)],
    "one_query": [(1, 4, 1, 64), (1, 2, 1500, 64), (1, 2, 1500, 64)],
    "no_keys": [(2, 3, 8), (2, 0, 8), (2, 0, 4)],
    "no_queries": [(2, 0, 8), (2, 5, 8), (2, 5, 4)],
    "no_features": [(2, 3, 0), (2, 5, 0), (2, 5, 4)],
}


def mask_of(rng, kind, q, k, dtype):
    """It hides the first third of the keys from some queries, and all from others."""
    shape = {"keys": (k[-2],), "heads": (*q[:-1], k[-2])}.get(kind, (q[-2], k[-2]))
    sees = rng.random(shape) < 0.7
    sees[..., : k[-2] // 3] &= rng.random((*shape[:-1], 1)) < 0.5
    sees &= rng.random((*shape[:-1], 1)) < 0.9
    return np.where(sees, ordinary(rng, shape), -np.inf).astype(dtype) if kind == "added" else sees


@pytest.mark.sample(8)
@pytest.mark.parametrize("kind", ["none", "causal", "bool", "added", "keys", "heads"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention(device, name, dtype, kind, rng):
    shapes = ATTENTIONS[name]
    operands = [ordinary(rng, shape, dtype) for shape in shapes]
    if rng.random() < 0.3:
        operands = [any_layout(rng, x) for x in operands]
    if kind not in ("none", "causal"):
        operands.append(mask_of(rng, kind, *shapes[:2], dtype))
    causal = kind == "causal" or (kind != "none" and rng.random() < 0.3)
    device.check(lambda xp, *x: xp.nn.attention(*x, causal=causal), *operands)


@pytest.mark.sample(2)
@pytest.mark.parametrize("dtype", [tw.float32, tw.bfloat16], ids=str)
@pytest.mark.parametrize("heads", [(2, 2), (4, 2), ("h", "g")], ids=str)
def test_attention_on_a_growing_cache(device, heads, dtype, rng):
    def program(xp, q, k, v):
        return xp.nn.attention(q, k, v, causal=True, offset=k.shape[-2] - q.shape[-2])

    specs = [("b", heads[0], "new", 16), ("b", heads[1], "all", 16), ("b", heads[1], "all", 16)]
    of_q, of_k = (6, 3) if heads[0] == "h" else heads
    shapes = [
        [(batch, of_q, new, 16), (batch, of_k, total, 16), (batch, of_k, total, 16)]
        for batch, new, total in [(1, 1, 1), (2, 1, 300), (1, 35, 35), (2, 5, 70), (1, 9, 4)]
    ]
    device.check_shapes(program, specs, shapes, rng, dtype)


def test_attention_with_a_scale_and_an_offset_of_the_call(device, rng):
    def program(xp, q, k, v, scale, offset):
        return xp.nn.attention(q, k, v, causal=True, scale=scale, offset=offset)

    operands = [ordinary(rng, shape) for shape in ATTENTIONS["plain"]]
    device.check(program, *operands, -0.5, np.array(11, np.int32))


def test_attention_with_large_scores(device, rng):
    q, k, v = (ordinary(rng, shape) for shape in ATTENTIONS["odd"])
    device.check(lambda xp, *x: xp.nn.attention(*x, scale=32.0), q, k, v)


def test_nan_goes_through_attention(device, rng):
    q, k, v = (ordinary(rng, shape) for shape in ATTENTIONS["plain"])
    q[3, 0] = k[20, 1] = np.nan
    result = device.jit(lambda *x: tw.nn.attention(*x, causal=True))(q, k, v)
    rows = np.arange(len(q))
    assert_array_equal(np.isnan(result), np.tile(((rows == 3) | (rows >= 20))[:, None], 16))
