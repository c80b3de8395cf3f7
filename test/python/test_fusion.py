"""Which operators share a kernel. Each program is also run."""

import numpy as np
import pytest
from harness import Device

import tilewright as tw


def softmax(xp, x):
    powers = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return powers / xp.sum(powers, axis=-1, keepdims=True)


def layer_norm(xp, x, residual, scale):
    centred = x + residual
    centred = centred - xp.mean(centred, axis=-1, keepdims=True)
    return centred / xp.sqrt(xp.mean(centred * centred, axis=-1, keepdims=True) + 1e-5) * scale


def long_chain(xp, x):
    for _ in range(100):
        x = x * 0.5 + 1
    return x


# A program, its arguments' shapes, and each kernel's kind and sizes.
CASES = {
    "epilogue": (
        lambda xp, x, w, b: xp.tanh(x @ w.T + b),
        [(9, 20), (17, 20), (17,)],
        [("matmul", 9, 17, 20)],
    ),
    "batch_merges_into_rows": (
        lambda xp, x, w: x @ w,
        [(3, 5, 20), (20, 7)],
        [("matmul", 15, 7, 20)],
    ),
    "through_reshapes": (
        lambda xp, x, w, b: xp.reshape(xp.reshape(x, (15, 20)) @ w, (3, 5, 7)) + b,
        [(3, 5, 20), (20, 7), (7,)],
        [("matmul", 15, 7, 20)],
    ),
    "a_spelled_out_product": (
        lambda xp, a, b: xp.sum(a[:, :, None] * b[None], axis=1),
        [(9, 20), (20, 7)],
        [("matmul", 9, 7, 20)],
    ),
    "an_activation_joins_the_earlier_matmul": (
        lambda xp, x, up, down: xp.tanh(x @ up) @ down,
        [(9, 20), (20, 30), (30, 7)],
        [("matmul", 9, 30, 20), ("matmul", 9, 7, 30)],
    ),
    "a_costly_row_is_computed_once": (
        lambda xp, x, row: x * xp.exp(row),
        [(9, 20), (20,)],
        [("elementwise", 20), ("elementwise", 9, 20)],
    ),
    "a_transpose_in_a_chain": (
        lambda xp, a, b: xp.abs(a).T * 2 + b,
        [(20, 9), (9, 20)],
        [("elementwise", 9, 20)],
    ),
    "softmax": (softmax, [(2, 9, 20)], [("reduce", 18, 20)]),
    "layer_norm": (layer_norm, [(9, 20), (9, 20), (20,)], [("reduce", 9, 20)]),
    "a_total_does_not_serialize_its_user": (
        lambda xp, x: x - xp.sum(x),
        [(9, 20)],
        [("reduce", 180), ("elementwise", 180)],
    ),
    "a_long_chain_is_cut": (long_chain, [(20,)], [("elementwise", 20)] * 2),
}


@pytest.mark.parametrize("name", CASES)
def test_kernels(name, rng):
    program, shapes, expected = CASES[name]
    args = [rng.standard_normal(shape, np.float32) for shape in shapes]
    cpu = Device("cpu")
    module = cpu.compile(program, *args)
    assert [(kernel.name.split("_")[0], *kernel.sizes) for kernel in module.kernels] == expected
    cpu.check_compiled(module, program, *args)


@pytest.mark.parametrize("value", [-1e30, -1e10, 3e12])
def test_a_scaled_softmax_survives_large_values(device, value):
    x = np.full((2, 40), value, np.float32)
    np.testing.assert_allclose(device.jit(lambda x: softmax(tw, x * 0.3))(x), 1 / 40, rtol=1e-6)


def test_an_epilogue_may_reuse_a_broadcast_operand(device, rng):
    a = np.broadcast_to(rng.standard_normal((100, 1), np.float32), (100, 100))
    w = rng.standard_normal((100, 100), np.float32)
    device.check(lambda xp, a, w: xp.tanh(a @ w * 0.1 + a), a, w)


def test_a_long_product_with_one_row_is_summed_in_blocks():
    depth = 1 << 20
    row = np.full((1, depth), 0.1, np.float32)
    ones = np.broadcast_to(np.ones(256, np.float32), (depth, 256))
    np.testing.assert_allclose(tw.jit(lambda a, b: a @ b)(row, ones), 0.1 * depth, rtol=1e-5)


def test_a_long_chain_of_scalars():
    def program(x, scale):
        for _ in range(10_000):
            scale = scale + 1
        return x * scale

    np.testing.assert_array_equal(tw.jit(program)(np.ones(4), 0.5), np.full(4, 10_000.5))


def test_many_split_reductions_of_different_sizes():
    specs = [tw.Spec((f"n{index}",), tw.float32) for index in range(70)]
    module = tw.jit(lambda *arrays: tuple(x.sum() for x in arrays)).compile(*specs)
    assert list(module(*(np.ones(size, np.float32) for size in range(70)))) == list(range(70))
