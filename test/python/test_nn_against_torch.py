"""tw.nn means what PyTorch means. Our answer is the reference's, to which devices are held."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as functional

import tilewright as tw


def compare(ours, theirs, *arrays):
    (result,) = tw.reference.evaluate(tw.jit(ours), arrays)
    expected = theirs(*map(torch.from_numpy, arrays)).numpy()
    np.testing.assert_allclose(result, expected, rtol=1e-12, atol=1e-13, strict=True)


def test_activations_and_norms(rng):
    x, w, b = rng.standard_normal((3, 9)) * 4, rng.standard_normal(9), rng.standard_normal(9)
    for name in ("relu", "sigmoid", "silu", "gelu"):
        compare(getattr(tw.nn, name), getattr(functional, name), x)
    compare(lambda x: tw.nn.gelu(x, "tanh"), lambda x: functional.gelu(x, approximate="tanh"), x)
    compare(tw.nn.softmax, lambda x: functional.softmax(x, -1), x)
    compare(tw.nn.log_softmax, lambda x: functional.log_softmax(x, -1), x)
    compare(tw.nn.layer_norm, lambda x, w, b: functional.layer_norm(x, [9], w, b), x, w, b)
    compare(tw.nn.rms_norm, lambda x, w: functional.rms_norm(x, [9], w, 1e-6), x, w)


@pytest.mark.parametrize(("queries", "keys"), [(3, 7), (7, 3)])
def test_attention(queries, keys, rng):
    def theirs(*arrays, causal=False):
        return functional.scaled_dot_product_attention(*arrays, is_causal=causal, enable_gqa=True)

    arrays = [rng.standard_normal(s) for s in [(2, 6, queries, 4), *[(2, 2, keys, 4)] * 2]]
    compare(
        lambda *x: tw.nn.attention(*x, causal=True), lambda *x: theirs(*x, causal=True), *arrays
    )
    compare(tw.nn.attention, theirs, *arrays, rng.random((6, queries, keys)) < 0.3)
    compare(tw.nn.attention, theirs, *arrays, rng.standard_normal((2, 1, 1, keys)))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    "options", [((2, 1), (1, 2), (1, 2), 2), (1, "same", (3, 1), 2), (3, "valid", 1, 2)], ids=str
)
def test_convolution(options, rng):
    arrays = [rng.standard_normal(shape) for shape in [(2, 4, 9, 8), (6, 2, 2, 3), 6]]
    compare(
        lambda *x: tw.nn.conv2d(*x, *options), lambda *x: functional.conv2d(*x, *options), *arrays
    )


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
def test_every_edge_of_a_pool(name, rng):
    """After the padding come dilation and ceil_mode, or ceil_mode and count_include_pad."""
    lasts = [(1, 2), (False, True)] if name == "max_pool2d" else [(False, True)] * 2
    for taps, stride, padding, *last in itertools.product(
        (1, 2, 3, 4), (1, 2, 3), (0, 1, 2), *lasts
    ):
        if padding > taps // 2:
            continue
        options = taps, stride, padding, *last
        ours, theirs = (
            lambda x, module=module, options=options: getattr(module, name)(x, *options)
            for module in (tw.nn, functional)
        )
        compare(ours, theirs, rng.standard_normal((1, 1, 7, 8)))
        compare(ours, theirs, rng.standard_normal((1, 1, 9, 12)))
