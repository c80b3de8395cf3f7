"""Which operators share a kernel. Each program is also run."""

import numpy as np
import pytest
from programs import (
    attention,
    attention_that_divides_last,
    causal_attention,
    layer_norm,
    log_sum_exp_of_dot,
    softmax,
)

import tilewright as tw


def nearest(xp, points, centres):
    return xp.argmin(xp.sum(centres * centres, axis=1) - 2 * (points @ centres.T), axis=1)


def attention_and_its_weights(xp, q, k, v):
    weights = softmax(xp, q @ k.mT)
    return weights @ v, weights


def through_a_reciprocal(xp, q, k, v):
    scores = q @ k.mT
    powers = xp.exp(scores - xp.max(scores, axis=-1, keepdims=True))
    return powers * (1 / xp.sum(powers, axis=-1, keepdims=True)) @ v


def heads(xp, q, k, v):
    q, k, v = (xp.permute_dims(xp.reshape(x, (20, 3, 8)), (1, 0, 2)) for x in (q, k, v))
    return xp.reshape(xp.permute_dims(attention(xp, q, k, v), (1, 0, 2)), (20, 24))


def long_chain(xp, x):
    for _ in range(100):
        x = x * 0.5 + 1
    return x


HEADS = [(3, 21, 8), (3, 130, 8), (3, 130, 13)]
ATTENTION = ("attention", 3, 21, 13, 130, 8)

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
    "rms_norm": (lambda xp, x, r: xp.nn.rms_norm(x + r), [(9, 20)] * 2, [("reduce", 9, 20)]),
    "a_long_column_is_sampled_first": (
        lambda xp, x: xp.var(x, axis=0),
        [(300, 20)],
        [("reduce", 20, 19), ("reduce", 20, 300)],
    ),
    "row_minimum_of_a_dot": (
        lambda xp, a, b: xp.min(a @ b, axis=1),
        [(40, 20), (20, 27)],
        [("reduce", 40, 27, 20)],
    ),
    "column_sums_of_a_dot": (
        lambda xp, a, b: xp.sum(xp.tanh(a @ b), axis=0),
        [(40, 20), (20, 27)],
        [("reduce", 27, 40, 20)],
    ),
    "log_sum_exp_of_a_dot": (log_sum_exp_of_dot, [(40, 8), (8, 150)], [("reduce", 40, 150, 8)]),
    "nearest_centre": (nearest, [(40, 8), (150, 8)], [("reduce", 150, 8), ("reduce", 40, 150, 8)]),
    "a_dot_is_not_recomputed_for_each_pass": (
        lambda xp, a, b: softmax(xp, a @ b),
        [(40, 20), (20, 27)],
        [("matmul", 40, 27, 20), ("reduce", 40, 27)],
    ),
    "attention": (attention, HEADS, [ATTENTION]),
    "attention_that_divides_last": (attention_that_divides_last, HEADS, [ATTENTION]),
    "attention_with_all_sizes_equal": (
        attention_that_divides_last,
        [(20, 20)] * 3,
        [("attention", 20, 20, 20, 20)],
    ),
    "causal_attention": (causal_attention, HEADS, [ATTENTION]),
    "attention_by_name": (lambda xp, *qkv: xp.nn.attention(*qkv, causal=True), HEADS, [ATTENTION]),
    "attention_with_a_bias": (
        lambda xp, q, k, v, bias: xp.nn.softmax(q @ k.mT / 3 + bias) @ v,
        [*HEADS, (21, 130)],
        [ATTENTION],
    ),
    "attention_with_values_first": (
        lambda xp, q, k, v: v.mT @ softmax(xp, q @ k.mT).mT,
        HEADS,
        [ATTENTION],
    ),
    "attention_before_a_norm": (
        lambda xp, *qkv: xp.nn.rms_norm(attention_that_divides_last(xp, *qkv)),
        HEADS,
        [ATTENTION, ("reduce", 63, 13)],
    ),
    "heads_are_views": (heads, [(20, 24)] * 3, [("attention", 3, 20, 8, 20, 8)]),
    "grouped_heads_are_the_rows_of_one_query": (
        lambda xp, q, k, v: xp.tanh(xp.nn.attention(q, k, v)),
        [(6, 1, 16), (2, 300, 16), (2, 300, 16)],
        [("attention", 2, 3, 16, 300, 16)],
    ),
    "repeated_heads_are_not_copied": (
        lambda xp, q, k, v: attention(xp, q, xp.repeat(k, 2, axis=0), xp.repeat(v, 2, axis=0)),
        [(6, 21, 8), *HEADS[1:]],
        [("attention", 3, 42, 13, 130, 8)],
    ),
    "attention_through_a_reciprocal": (through_a_reciprocal, HEADS, [ATTENTION]),
    "a_norm_by_vecdot": (
        lambda xp, x: x / xp.sqrt(xp.vecdot(x, x))[:, None],
        [(9, 20)],
        [("reduce", 9, 20)],
    ),
    "a_cheap_op_is_computed_twice": (
        lambda xp, x: (h := x * 2 + 1) + h.T,
        [(20, 20)],
        [("elementwise", 20, 20)],
    ),
    "a_diagonal_of_merged_dimensions": (
        lambda xp, x: xp.linalg.diagonal(xp.reshape(x + 1, (6, 7)), offset=1),
        [(2, 3, 7)],
        [("elementwise", 42), ("elementwise", 6)],
    ),
    "weights_that_are_wanted_are_stored": (
        attention_and_its_weights,
        HEADS,
        [("matmul", 3, 21, 130, 8), ("reduce", 63, 130), ("matmul", 3, 21, 13, 130)],
    ),
    "convolution": (
        lambda xp, x, w, b: xp.nn.relu(xp.nn.conv2d(x, w, b, stride=2, padding=1)),
        [(2, 5, 13, 11), (10, 5, 3, 3), (10,)],
        [("matmul", 2, 7, 6, 10, 5, 3, 3)],
    ),
    "convolution_in_groups": (
        lambda xp, x, w, b: xp.nn.relu(xp.nn.conv2d(x, w, b, padding=2, dilation=2, groups=2)),
        [(1, 6, 9, 11), (8, 3, 3, 3), (8,)],
        [("matmul", 2, 9, 11, 4, 3, 3, 3)],
    ),
    "slices_join_their_user": (
        lambda xp, x: x[1:, ::-1] - xp.tanh(x[:-1]),
        [(9, 20)],
        [("elementwise", 8, 20)],
    ),
    "a_scan_has_a_prologue_and_an_epilogue": (
        lambda xp, x: xp.tanh(xp.cumulative_sum(x * x, axis=1)),
        [(9, 20)],
        [("scan", 9, 20)],
    ),
    "each_part_is_computed_into_a_concatenation": (
        lambda xp, a, b: xp.concat([a @ b, xp.exp(a)], axis=1),
        [(9, 20), (20, 7)],
        [("elementwise", 9, 20), ("matmul", 9, 7, 20)],
    ),
    "a_long_chain_is_cut": (long_chain, [(20,)], [("elementwise", 20)] * 2),
}


@pytest.mark.parametrize("name", CASES)
def test_kernels(name, device, rng):
    program, shapes, expected = CASES[name]
    args = [rng.standard_normal(shape, np.float32) for shape in shapes]
    module = device.compile(program, *args)
    assert [(kernel.name.split("_")[0], *kernel.sizes) for kernel in module.kernels] == expected
    device.check_compiled(module, program, *args)


@pytest.mark.parametrize("value", [-1e30, -1e10, 3e12])
def test_a_scaled_softmax_survives_large_values(device, value):
    x = np.full((2, 40), value, np.float32)
    np.testing.assert_allclose(device.jit(lambda x: softmax(tw, x * 0.3))(x), 1 / 40, rtol=1e-6)


@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize("program", [attention, attention_that_divides_last])
def test_spelled_out_attention_keeps_numpys_nans(device, rng, program, rows):
    q, k, v = (rng.standard_normal((4, n, 8), np.float32) for n in (rows, 700, 700))
    q = np.abs(q)
    k[0] = -np.inf  # no key is seen
    k[1, :400] = -np.inf  # whole blocks of them are not
    k[2, 300] = np.nan
    result = device.jit(lambda *qkv: program(tw, *qkv))(q, k, v)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(result, program(np, q, k, v), atol=1e-5)
    assert np.isnan(result).all(axis=(1, 2)).tolist() == [True, False, True, False]


def test_reductions_of_a_dot_pass_nan_on_and_keep_the_first_tie(device):
    a, b = np.ones((20, 4), np.float32), np.ones((4, 300), np.float32)
    b[:, [150, 290]] = 0
    least = device.jit(lambda a, b: (tw.min(a @ b, axis=1), tw.argmin(a @ b, axis=1)))
    assert [set(x) for x in least(a, b)] == [{0}, {150}]
    b[0, [201, 280]] = np.nan
    values, places = least(a, b)
    assert np.isnan(values).all() and set(places) == {201}


@pytest.mark.parametrize("keys", [1 << 15, 1 << 20])
def test_attention_sums_a_long_row_in_blocks(keys):
    q, k = np.zeros((8, 16, 1), np.float32), np.zeros((8, keys, 1), np.float32)
    v = np.broadcast_to(np.float32(0.1), (8, keys, 2))
    np.testing.assert_allclose(tw.jit(tw.nn.attention)(q, k, v), 0.1, rtol=1e-5)


def test_weights_may_be_narrower_than_their_scores(device, rng):
    def program(xp, s, v):
        return xp.astype(xp.exp(s - xp.max(s, axis=-1, keepdims=True)), xp.float32) @ v

    device.check(program, rng.standard_normal((20, 30)), rng.standard_normal((30, 5), np.float32))


def test_both_operands_of_a_matmul_are_padded(device, rng):
    def program(xp, a, b):
        return xp.pad(a, 1) @ xp.pad(b, 1)

    a, b = rng.standard_normal((3, 4)), rng.standard_normal((4, 9))
    device.check_compiled(device.compile(program, a, tw.Spec((4, "n"), b.dtype)), program, a, b)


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
