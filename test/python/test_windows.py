"""Convolution and pooling."""

import numpy as np
import pytest
from samples import DTYPES, FLOATS, any_layout, ordinary

import tilewright as tw
from tilewright import _native
from tilewright._array import build, node_of

LAYOUTS = ("NCHW", "NHWC")

# The shapes of the image and the weights in NCHW, and the options.
CONVOLUTIONS = {
    "plain": ((2, 5, 9, 21), (19, 5, 3, 3), {}),
    "padded": ((1, 16, 14, 14), (32, 16, 3, 3), {"padding": 1}),
    "pointwise": ((2, 24, 7, 7), (17, 24, 1, 1), {}),
    "pointwise_strided": ((1, 8, 9, 10), (16, 8, 1, 1), {"stride": 2}),
    "stem": ((1, 3, 23, 37), (16, 3, 7, 7), {"stride": 2, "padding": 3}),
    "uneven": ((2, 3, 11, 19), (4, 3, 2, 5), {"stride": (3, 1), "padding": ((0, 2), (4, 1))}),
    "dilated": ((1, 4, 13, 20), (9, 4, 3, 2), {"dilation": (2, 3), "padding": (2, 0)}),
    "same": ((1, 4, 10, 11), (5, 4, 4, 2), {"padding": "same", "stride": (2, 3), "dilation": 2}),
    "same_lower": ((1, 4, 10, 11), (5, 4, 2, 4), {"padding": "same_lower"}),
    "round_planes": ((1, 3, 32, 16), (70, 3, 3, 3), {"padding": 1}),
    "whole_image": ((3, 4, 5, 6), (7, 4, 5, 6), {"padding": "valid"}),
    "only_padding": ((1, 2, 1, 2), (3, 2, 3, 3), {"padding": 4}),
    "grouped": ((2, 12, 8, 9), (18, 4, 3, 3), {"groups": 3, "padding": 1}),
    "grouped_unpadded": ((2, 12, 8, 9), (18, 4, 3, 2), {"groups": 3, "stride": (1, 2)}),
    "depthwise": ((2, 19, 12, 17), (19, 1, 3, 3), {"groups": 19, "padding": 1}),
    "depthwise_twice": ((1, 8, 12, 35), (16, 1, 5, 5), {"groups": 8, "stride": 2, "padding": 2}),
    "no_images": ((0, 3, 5, 5), (4, 3, 3, 3), {"padding": 1}),
    "no_channels": ((2, 0, 5, 5), (4, 0, 3, 3), {"padding": 1}),
}


def in_layout(layout, image, weights=None):
    if layout == "NCHW":
        return image, weights
    return [image[d] for d in (0, 2, 3, 1)], weights and [weights[d] for d in (2, 3, 1, 0)]


@pytest.mark.sample(6)
@pytest.mark.parametrize("dtype", [tw.float32, *FLOATS, tw.int32], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution(device, name, layout, dtype, rng):
    image, weights, options = CONVOLUTIONS[name]
    operands = [ordinary(rng, s, dtype) for s in (*in_layout(layout, image, weights), weights[:1])]
    if rng.random() < 0.3:
        operands = [any_layout(rng, x) for x in operands]
    if rng.random() < 0.5:
        device.check(lambda xp, *x: xp.nn.conv2d(*x, layout=layout, **options), *operands[:2])
    else:
        device.check(
            lambda xp, *x: xp.nn.relu(xp.nn.conv2d(*x, layout=layout, **options)), *operands
        )


@pytest.mark.sample(5)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution_of_symbolic_sizes(device, name, layout, rng):
    (batch, channels, height, width), weights, options = CONVOLUTIONS[name]
    specs = in_layout(layout, ("n", channels, "h", "w"), weights)
    shapes = [
        in_layout(layout, (batch + more, channels, height + more, width + 5 * more), weights)
        for more in (0, 1)
    ]
    device.check_shapes(
        lambda xp, x, w: xp.nn.conv2d(x, w, layout=layout, **options), specs, shapes, rng
    )


def test_a_convolution_of_int8_into_int32(device, rng):
    x, w = ordinary(rng, (1, 9, 9, 16), tw.uint8), ordinary(rng, (3, 3, 16, 24), tw.int8)
    options = {"padding": 1, "layout": "NHWC", "dtype": tw.int32}
    device.check(lambda xp, x, w: xp.nn.conv2d(x, w, **options), x, w)


@pytest.mark.parametrize("window", [(3,), (2, 3, 2)], ids=str)
def test_the_builder_convolves_over_any_number_of_axes(device, window, rng):
    def convolve(x, w):
        options = _native.WindowOptions([], [], _native.Padding.GIVEN, [], False, False)
        return build("convolution", node_of(x), node_of(w), None, 1, options, None)

    image = (2, 3, *[size + 4 for size in window])
    x, w = (rng.integers(-9, 9, shape).astype(np.float32) for shape in (image, (5, 3, *window)))
    axes = tuple(range(2, len(image)))
    windows = np.lib.stride_tricks.sliding_window_view(x, window, axes)
    expected = np.tensordot(windows, w, ([1, *range(-len(window), 0)], [1, *axes]))
    np.testing.assert_array_equal(device.jit(convolve)(x, w), np.moveaxis(expected, -1, 1))


def test_a_small_network(device, rng):
    def program(xp, x, first, second):
        hidden = xp.nn.max_pool2d(xp.nn.relu(xp.nn.conv2d(x * 0.25, first, padding=1)), 3, 2, 1)
        hidden = hidden + xp.nn.conv2d(hidden, second, padding="same", groups=8)
        return xp.mean(xp.nn.avg_pool2d(hidden, 2), axis=(2, 3))

    shapes = (2, 3, 16, 19), (8, 3, 3, 3), (8, 1, 3, 3)
    device.check(program, *(ordinary(rng, shape) for shape in shapes))


def test_a_sample_of_a_large_convolution_is_checked(rng):
    """Here the reference evaluates only the windows of some results."""
    function = tw.jit(lambda x, w: tw.nn.conv2d(x[..., ::-1] * 2, w, None, (2, 1), 3, (1, 2)))
    x, w = ordinary(rng, (2, 24, 200, 190)), ordinary(rng, (48, 24, 3, 3))
    result = function(x, w)
    verdict = tw.reference.check(function, (x, w), result)
    assert verdict.passed, verdict.message
    assert "sampled" in verdict.message
    result[-1, 0, -2, 1] += 0.01
    assert not tw.reference.check(function, (x, w), result).passed


POOLS = {
    "halving": {"kernel_size": 2},
    "overlapping": {"kernel_size": 3, "stride": 2, "padding": 1},
    "dense": {"kernel_size": (2, 5), "stride": 1, "padding": (0, 2)},
    "one": {"kernel_size": 1, "stride": (1, 3)},
    "ceil": {"kernel_size": 3, "stride": 2, "ceil_mode": True},
    "ceil_padded": {"kernel_size": (2, 4), "stride": (2, 3), "padding": (1, 2), "ceil_mode": True},
    "dilated": {"kernel_size": 3, "stride": 2, "padding": ((2, 0), (1, 2)), "dilation": 2},
    "same": {"kernel_size": (4, 3), "stride": (1, 2), "padding": "same"},
    # These take two passes.
    "large": {"kernel_size": (5, 4), "padding": 1, "ceil_mode": True},
    "large_dilated": {"kernel_size": (4, 7), "stride": (3, 2), "padding": "same", "dilation": 2},
}
FUNCTIONS = {
    "max": lambda xp, x, **options: xp.nn.max_pool2d(x, **options),
    "avg": lambda xp, x, **options: xp.nn.avg_pool2d(x, **options),
    "avg_inside": lambda xp, x, **options: xp.nn.avg_pool2d(x, count_include_pad=False, **options),
}
IMAGES = [(1, 1, 5, 5), (0, 2, 6, 7), (2, 3, 8, 9), (1, 19, 13, 38)]


@pytest.mark.sample(20)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", POOLS)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_pool(device, function, name, layout, dtype, rng):
    shape, _ = in_layout(layout, IMAGES[rng.choice(4, p=[0.1, 0.1, 0.4, 0.4])])
    x = any_layout(rng, ordinary(rng, shape, dtype))
    device.check(lambda xp, x: FUNCTIONS[function](xp, x, layout=layout, **POOLS[name]), x)


@pytest.mark.sample(5)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", POOLS)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_pool_of_symbolic_sizes(device, function, name, layout, rng):
    def program(xp, x):
        return FUNCTIONS[function](xp, x, layout=layout, **POOLS[name])

    shapes = [in_layout(layout, shape)[:1] for shape in IMAGES]
    device.check_shapes(program, [("a", "b", "c", "d")], shapes, rng)


def test_a_window_as_large_as_a_symbolic_image(device, rng):
    shapes = [[shape] for shape in IMAGES]
    program = lambda xp, x: xp.nn.avg_pool2d(x, x.shape[2:], 1)  # noqa: E731
    device.check_shapes(program, [("n", "c", "h", "w")], shapes, rng)


def test_nan_and_infinity_stay_in_their_own_windows(device, rng):
    x = ordinary(rng, (1, 2, 9, 20))
    x[0, 0, 0, -1], x[0, 1, 4, 0], x[0, 1, -1, -1] = np.inf, np.nan, -np.inf

    def program(xp, x, w):
        pools = xp.nn.max_pool2d(x, 3, 1, 1), xp.nn.avg_pool2d(x, 3, 2, 1)
        return *pools, xp.nn.conv2d(x, w, padding=1)

    device.check(program, x, ordinary(rng, (3, 2, 3, 3)))
