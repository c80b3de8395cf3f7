"""What whole models need: folded batch norms, merged projections, channels kept last, and
attention as exporters spell it. Each program is also run."""

import json

import numpy as np
import pytest
from programs import softmax
from test_constants import CPU, compiled, constant, normal

import tilewright as tw


def kinds_of(module):
    return [kernel.name.rpartition("_")[0] for kernel in module.kernels]


def batch_norm(xp, x, statistics, shape):
    mean, variance, gamma, beta = (constant(xp, s.reshape(shape)) for s in statistics)
    return (x - mean) / xp.sqrt(variance * variance + 0.5) * gamma + beta


def test_a_batch_norm_folds_into_a_convolution(device, rng):
    weights, bias, statistics = normal(rng, 12, 5, 3, 3), normal(rng, 12), normal(rng, 4, 12)

    def program(xp, x):
        y = xp.nn.conv2d(x, constant(xp, weights), constant(xp, bias), padding=1)
        return batch_norm(xp, y, statistics, (12, 1, 1))

    kernels = compiled(device, program, normal(rng, 2, 5, 6, 7)).emit("kernels")
    assert (kernels.count("arith.mulf"), kernels.count("arith.addf")) == (1, 1)
    assert "arith.subf" not in kernels


@pytest.mark.parametrize("weights_first", [False, True])
def test_scales_of_columns_fold_into_a_matmul(rng, weights_first):
    weights, statistics = normal(rng, 9, 9), normal(rng, 4, 9)

    def program(xp, x):
        if weights_first:
            return batch_norm(xp, constant(xp, weights) @ x, statistics, (9, 1))
        return batch_norm(xp, x @ constant(xp, weights).T, statistics, (9,))

    assert compiled(CPU, program, normal(rng, 9, 9)).emit("kernels").count("arith.mulf") == 1


def test_other_scales_stay_behind_the_product(rng):
    weights, scale = normal(rng, 9, 9), normal(rng, 9)

    def of_rows(xp, x):
        return x @ constant(xp, weights) * constant(xp, scale[:, None])

    def of_shared_weights(xp, x):
        shared = constant(xp, weights)
        return x @ shared @ shared * constant(xp, scale)

    def of_halves(xp, x):
        narrow = xp.astype(x, xp.float16) @ constant(xp, weights.astype("f2"))
        return narrow * constant(xp, scale.astype("f2"))

    for program, products in (of_rows, 2), (of_shared_weights, 3), (of_halves, 2):
        kernels = compiled(CPU, program, normal(rng, 9, 9)).emit("kernels")
        assert kernels.count("arith.mulf") == products


def test_sibling_projections_are_one_product(device, rng):
    weights = [normal(rng, 16, 16), normal(rng, 16, 16), normal(rng, 24, 16)]
    biases = [normal(rng, 16), None, normal(rng, 24)]

    def heads(xp, x, w, b):
        y = x @ constant(xp, w).T
        y = y if b is None else constant(xp, b) + y
        return xp.permute_dims(xp.reshape(y, (*x.shape[:2], 2, len(w) // 2)), (0, 2, 1, 3))

    def program(xp, x):
        q, k, v = (heads(xp, x / 4, *pair) for pair in zip(weights, biases, strict=True))
        return softmax(xp, q @ k.mT) @ v

    def on_one_input(xp, x):
        q, k, v = (heads(xp, x, *pair) for pair in zip(weights, biases, strict=True))
        return softmax(xp, q @ k.mT / 16) @ v

    module = device.compile(on_one_input, tw.Spec(("batch", "length", 16), tw.float32))
    assert kinds_of(module) == ["matmul", "attention"]
    for shape in (1, 3, 16), (2, 19, 16):
        device.check_compiled(module, on_one_input, normal(rng, *shape))
    assert kinds_of(compiled(device, program, normal(rng, 2, 19, 16))).count("matmul") == 3


def exported_attention(xp, q, k, v, mask):
    weights = softmax(xp, (q * 0.6) @ (k.mT * 0.6) + mask)
    return xp.where(xp.isnan(weights), 0.0, weights) @ v


def test_attention_as_exporters_spell_it(device, rng):
    q, k, v = normal(rng, 2, 21, 8), normal(rng, 2, 130, 8), normal(rng, 2, 130, 13)
    mask = np.where(rng.random((21, 130)) < 0.3, -np.inf, 0).astype("f4")
    mask[2], mask[3, :100] = -np.inf, -np.inf
    mask[4, 5], mask[5, 129], mask[6, 7] = np.nan, np.inf, np.finfo("f4").max
    v[1, 9, 3] = np.nan
    module = device.compile(exported_attention, q, k, v, mask)
    assert kinds_of(module) == ["attention"]
    with np.errstate(invalid="ignore"):
        expected = exported_attention(np, *(x.astype("f8") for x in (q, k, v, mask)))
    assert not expected[0, [2, 4, 5]].any()
    np.testing.assert_allclose(module(q, k, v, mask), expected, rtol=0, atol=1e-5)


def test_channels_lie_last_between_convolutions(device, rng):
    shapes = (16, 3, 3, 3), (16, 1, 3, 3), (16, 8, 1, 1), (16, 32, 3, 3)
    weights = [normal(rng, *shape) / 4 for shape in shapes]

    def program(xp, x):
        stem, depthwise, grouped, last = (constant(xp, w) for w in weights)
        x = xp.nn.max_pool2d(xp.nn.relu(xp.nn.conv2d(x, stem, padding=1)), 3, 2, 1)
        y = xp.nn.conv2d(xp.nn.conv2d(x, depthwise, padding=1, groups=16), grouped, groups=2)
        z = xp.nn.conv2d(xp.concat([x, x + y], axis=1), last, padding=1)
        return xp.reshape(z, (-1, 16 * 5 * 6)) * 2, xp.mean(z, axis=(2, 3)), y

    module = device.compile(program, tw.Spec(("batch", 3, 9, 11), tw.float32))
    for batch in 1, 3:
        device.check_compiled(module, program, normal(rng, batch, 3, 9, 11))
    assert list(module.kernels[1].sizes[1:4]) == [5, 6, 16]


@pytest.mark.parametrize("depth, columns", [(270, 1003), (5000, 52)])
def test_large_weights_are_fetched_ahead(rng, depth, columns):
    weights = normal(rng, depth, columns)

    def program(xp, x):
        return x @ constant(xp, weights)

    module = CPU.compile(program, tw.Spec(("rows", depth), tw.float32))
    assert any(
        loop.get("prefetch") for loop in json.loads(module.emit("schedule"))["matmul_0"]["loops"]
    )
    assert "tile.prefetch" in module.emit("tile")
    for rows in 0, 1, 7, 100, 301:
        CPU.check_compiled(module, program, normal(rng, rows, depth))


@pytest.mark.parametrize("stride, dilation, padding", [(1, 1, 1), (2, 1, 3), (1, 3, 4), (3, 2, 7)])
@pytest.mark.parametrize("corner", [1, np.inf])
def test_padding_is_skipped_only_beside_finite_weights(rng, stride, dilation, padding, corner):
    weights = normal(rng, 3, 3, 16, 24)
    weights[0, 0, 0, 0] = corner

    def program(xp, x):
        filters = constant(xp, weights)
        return xp.nn.conv2d(x, filters, None, stride, padding, dilation, layout="NHWC")

    module = CPU.compile(program, tw.Spec((2, "height", 9, 16), tw.float32))
    assert ("kernel.finite" in module.emit("kernels")) == (corner == 1)
    for height in 1, 8:
        result = CPU.check_compiled(module, program, normal(rng, 2, height, 9, 16))
        assert np.isnan(result[0, 0, 0, 0]) == (corner != 1)


@pytest.mark.parametrize("extreme", [np.inf, -3.4e38, 0])
def test_an_extreme_scale_is_not_folded(extreme):
    weights = np.float32([[30, 30], [-20, -20]])
    scale = np.float32([2, extreme])
    x = np.ones((3, 2), "f4")
    with np.errstate(all="ignore"):
        for program in (lambda x: x @ weights * scale), (lambda x: x @ weights / scale):
            np.testing.assert_allclose(CPU.jit(program)(x), program(x), rtol=1e-6)
