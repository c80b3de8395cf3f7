"""The rules of docs/numerics.md, and faults that other compilers have had, with exact answers."""

import platform

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import FLOATS, ordinary

import tilewright as tw


def softmax(x):
    exp = tw.exp(x - x.max(axis=-1, keepdims=True))
    return exp / exp.sum(axis=-1, keepdims=True)


def test_a_call_in_place_runs_once(device):
    x = np.float32([3, 5, 7])
    add_ten = device.jit(lambda x: x + 10)
    assert add_ten(x, out=x).tolist() == [13, 15, 17]
    assert add_ten(x, out=x).tolist() == [23, 25, 27]


@pytest.mark.parametrize("length", [6, 2**16, pytest.param(2**22, marks=pytest.mark.full)])
def test_a_copy_between_overlapping_views(device, length):
    x = np.arange(length, dtype=np.float32)
    device.jit(lambda x: x * 1)(x[:-2], out=x[2:])
    assert_array_equal(x, [0, 1, *range(length - 2)])


def test_a_matmul_onto_its_own_operand(device, rng):
    x = rng.integers(-3, 4, (70, 70)).astype(np.float32)
    expected = x @ x.T
    assert_array_equal(device.jit(lambda a, b: a @ b)(x, x.T, out=x), expected)


@pytest.mark.full
def test_offsets_beyond_32_bits(device):
    if device.is_simulated:
        pytest.skip("simulating two billion elements takes too long")
    x = np.zeros((65537, 32768), np.int8)
    x[-1, -1] = 9
    y = device.jit(lambda x: x + 1)(x).reshape(-1)
    assert (y[-1], y[:-1].min(), y[:-1].max()) == (10, 1, 1)


def test_more_batches_than_a_grid_dimension_holds(device):
    batches = np.arange(70001, dtype=np.float32)
    a = np.stack([batches, np.ones_like(batches)], axis=-1)[:, None]
    b = np.tile(np.float32([[2], [1]]), (70001, 1, 1))
    assert_array_equal(device.jit(tw.matmul)(a, b).ravel(), 2 * batches + 1)


def test_an_empty_inner_dimension_gives_zeros(device):
    out = np.full((3, 5), np.nan, np.float32)
    device.jit(tw.matmul)(np.ones((3, 0), np.float32), np.ones((0, 5), np.float32), out=out)
    assert_array_equal(out, 0)


@pytest.mark.parametrize("rows", [64, pytest.param(8192, marks=pytest.mark.full)])
def test_softmax_of_an_odd_row_length(device, rows):
    y = device.jit(softmax)(np.full((rows, 509), -200, np.float32))
    assert_allclose(y, 1 / 509, rtol=2**-22)


def test_a_softmax_written_out_gives_nan_for_a_masked_row(device):
    def attend(q, k, v, mask):
        return softmax(tw.where(mask, q @ k.T, -tw.inf)) @ v

    zeros, v = np.zeros((2, 2), np.float32), np.float32([[2, 4], [6, 8]])
    y = device.jit(attend)(zeros, zeros, v, np.array([[True, True], [False, False]]))
    assert_array_equal(y, [[4, 6], [np.nan, np.nan]])


def test_the_default_target_is_the_host():
    ones = np.ones((256, 256), np.float32)
    module = tw.jit(tw.matmul).compile(ones, ones)
    assert_array_equal(module(ones, ones), 256)
    assert module.targets[0].startswith("cpu:")
    assert {"x86_64": "vfmadd", "aarch64": "fmla"}[platform.machine()] in module.emit("asm")


@pytest.mark.every_chip
def test_an_f32_dot_keeps_all_its_bits(device):
    a = np.eye(64, dtype=np.float32) * np.float32(1 + 2**-20)
    assert_array_equal(device.jit(tw.matmul)(a, np.eye(64, dtype=np.float32)), a)


@pytest.mark.parametrize("dtype", [tw.float16, tw.bfloat16], ids=str)
def test_narrow_floats_accumulate_in_f32(device, dtype):
    ones = np.ones((16, 4096), dtype)
    dots, sums = device.jit(lambda x: (x @ x.T, x.sum(axis=1)))(ones)
    assert_array_equal(dots.astype(np.float32), 4096)
    assert_array_equal(sums.astype(np.float32), 4096)


@pytest.mark.parametrize("shape", [(2**25,), (2**25, 2)], ids=["along_a_row", "down_columns"])
def test_a_long_sum_is_exact(device, shape, request):
    if device.is_simulated and not request.config.getoption("full"):
        pytest.skip("the simulator takes long over this; it runs with --full")
    assert_array_equal(device.jit(lambda x: x.sum(axis=0))(np.ones(shape, np.float32)), 2**25)


@pytest.mark.parametrize("axis", [0, 1])
def test_variance_far_from_zero(device, axis, rng):
    x = (1e4 + rng.standard_normal((300, 310))).astype(np.float32)
    variance = device.jit(lambda x: ((x - x.mean(axis, keepdims=True)) ** 2).mean(axis))
    for function in (variance, device.jit(lambda x: x.var(axis))):
        assert_allclose(function(x), x.astype(np.float64).var(axis), rtol=1e-3)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_nan_goes_through_max_min_and_relu(device, dtype, rng):
    x = ordinary(rng, (37, 37), dtype)
    x[np.arange(0, 37, 2), np.arange(0, 37, 2)] = np.nan
    rows, columns, relu = device.check(lambda xp, x: (x.max(1), x.min(0), xp.maximum(x, 0)), x)
    assert_array_equal(np.isnan(rows), np.arange(37) % 2 == 0)
    assert_array_equal(np.isnan(columns), np.arange(37) % 2 == 0)
    assert_array_equal(np.isnan(relu), np.isnan(x))


@pytest.mark.parametrize("dtype", [tw.float16, tw.float32], ids=str)
def test_padding_never_meets_an_infinity(device, dtype):
    a, b = np.ones((5, 7), dtype), np.ones((7, 3), dtype)
    a[4, 6] = b[6, 2] = np.inf
    expected = np.full((5, 3), 7.0)
    expected[4, :] = expected[:, 2] = np.inf
    assert_array_equal(device.jit(tw.matmul)(a, b), expected)


def test_padding_never_enters_a_reduction(device):
    reduce = device.jit(lambda x: (x.max(axis=1), tw.exp(x * 0).sum(axis=1), (1 / x).sum(axis=1)))
    results = reduce(np.full((3, 13), -2, np.float32))
    assert [result.tolist() for result in results] == [[-2] * 3, [13] * 3, [-6.5] * 3]


def test_integers_wrap_and_divide_as_in_python(device):
    a, b = np.int32([7, -7, 7, 5, -(2**31), 2**31 - 1]), np.int32([2, 2, -2, 0, -1, 1])
    total, quotient, rest = device.jit(lambda a, b: (a + b, a // b, a % b))(a, b)
    assert total.tolist() == [9, -5, 5, 5, 2**31 - 1, -(2**31)]
    assert quotient.tolist() == [3, -4, -4, 0, -(2**31), 2**31 - 1]
    assert rest.tolist() == [1, 1, -1, 0, 0, 0]


def test_signed_zeros_and_infinities(device):
    x = np.float32([-0.0, 0.0, np.inf, -np.inf])
    exp, log, tanh = device.jit(lambda x: (tw.exp(x), tw.log(x), tw.tanh(x)))(x)
    assert_array_equal(exp, [1, 1, np.inf, 0])
    assert_array_equal(log, [-np.inf, -np.inf, np.inf, np.nan])
    assert tanh.tobytes() == np.float32([-0.0, 0.0, 1, -1]).tobytes()


def test_the_same_call_gives_the_same_bits(device, rng):
    x, w = ordinary(rng, (96, 700)), ordinary(rng, (700, 80))
    function = device.jit(lambda x, w: (softmax(x @ w), x.sum()))
    assert len({b"".join(y.tobytes() for y in function(x, w)) for _ in range(3)}) == 1


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (tw.int8, tw.uint8, tw.int16),
        (tw.uint32, tw.int32, tw.int64),
        (tw.float32, tw.float64, tw.float64),
        (tw.float16, tw.bfloat16, tw.float32),
        (tw.int64, tw.float16, tw.float16),
        (tw.bool, tw.uint8, tw.uint8),
    ],
    ids=str,
)
def test_promotion(a, b, expected):
    (y,) = tw.reference.evaluate(tw.jit(tw.add), [np.ones(2, a), np.ones(2, b)])
    assert (y.dtype, tw.result_type(a, b), y.tolist()) == (expected, expected, [2, 2])


def test_the_reference_rejects_a_wrong_or_unwritten_element(rng):
    a, b = ordinary(rng, (20, 30)), ordinary(rng, (30, 10))
    matmul, y = tw.jit(tw.matmul), a @ b
    assert tw.reference.check(matmul, (a, b), y).passed
    y[19, 9] += 1e-3
    assert not tw.reference.check(matmul, (a, b), y).passed
    y = a @ b
    tw.reference.poison(y[3:4, 5:6])
    assert not tw.reference.check(matmul, (a, b), y).passed
