"""Arguments, results, and when a function is traced again."""

import collections
import gc
import math
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw


def numbers(*shape):
    return np.arange(math.prod(shape), dtype=np.float32).reshape(shape)


def counted(function, **options):
    """`function` under jit, and a list that gets an entry for each trace."""
    traces = []

    def wrapper(*args, **kwargs):
        traces.append(None)
        return function(*args, **kwargs)

    return tw.jit(wrapper, **options), traces


def test_a_decorated_function_keeps_its_name():
    @tw.jit(target="cpu")
    def dense(x, w, b):
        """A layer."""
        return tw.maximum(x @ w + b, 0)

    x, w, b = numbers(2, 3), numbers(3, 4), -10 * numbers(4)
    assert_array_equal(dense(x, b=b, w=w), np.maximum(x @ w + b, 0), strict=True)
    assert (dense.__name__, dense.__doc__) == ("dense", "A layer.")


def test_floats_are_run_time_arguments():
    scale, traces = counted(lambda x, factor: x * factor)
    for factor in (2.0, -0.5, np.float64(3)):
        assert_array_equal(scale(numbers(4), factor), numbers(4) * float(factor), strict=True)
    assert len(traces) == 1


def test_other_values_specialize():
    def function(x, value):
        return x + [1, True, "a", None, 2**70, tw.int8].index(value) + isinstance(value, bool)

    add, traces = counted(function)
    for _ in range(2):
        assert [add(numbers(1), v)[0] for v in (1, True, "a", None, 2**70)] == [0, 1, 2, 3, 4]
    assert len(traces) == 5


def test_numpy_scalars():
    y = tw.jit(lambda x, s, axis: (x * s).sum(axis))(numbers(2, 3), np.float32(2), np.int64(1))
    assert y.tolist() == [6, 24]


def test_containers_nest_in_and_out():
    Pair = collections.namedtuple("Pair", "low high")

    @tw.jit
    def function(inputs, pair):
        x, y = inputs["arrays"]
        return {"sum": x + y, "more": [Pair(x * pair.low, y * pair.high), None, 3]}

    x = numbers(3)
    result = function({"arrays": [x, x + 1]}, Pair(2.0, x))
    assert_array_equal(result["sum"], 2 * x + 1)
    assert_array_equal(result["more"][0].low, 2 * x)
    assert_array_equal(result["more"][0].high, (x + 1) * x)
    assert result["more"][1:] == [None, 3]


def test_the_order_of_keywords_and_keys_does_not_matter():
    subtract, pick = tw.jit(lambda a, b: a - b), tw.jit(lambda d: d["a"] - d["b"])
    one, three = np.float32([1]), np.float32([3])
    assert subtract(a=one, b=three) == subtract(b=three, a=one) == -2
    assert pick({"a": one, "b": three}) == pick({"b": three, "a": one}) == -2


def test_out_takes_the_nesting_of_the_results():
    function = tw.jit(lambda x: {"a": x + 1, "b": x + 2})
    out = {"b": np.empty(2, np.float32), "a": np.empty(2, np.float32)}
    assert function(numbers(2), out=out) is out
    assert (out["a"].tolist(), out["b"].tolist()) == ([1, 2], [2, 3])


def test_results_alias_nothing():
    x = numbers(4)
    first, second = tw.jit(lambda x: (x, x))(x)
    assert not np.shares_memory(first, x) and not np.shares_memory(first, second)
    assert_array_equal([first, second], [x, x])


def test_results_are_aligned_and_outlive_later_calls():
    add = tw.jit(lambda x, s: x + s)
    for length in (3, 1 << 21):
        kept = [add(np.zeros(length, np.float32), float(step)) for step in range(6)][::2]
        kept += [add(np.zeros(length, np.float32), 9.0) for _ in range(2)]
        assert [(y.min(), y.max()) for y in kept] == [(v, v) for v in (0, 2, 4, 9, 9)]
        assert all(y.ctypes.data % 64 == 0 and y.flags.writeable for y in kept)


def test_the_memory_of_a_large_result_is_reused():
    negate, x = tw.jit(lambda x: -x), np.zeros(1 << 22, np.float32)
    assert len({negate(x).ctypes.data for _ in range(4)}) == 1


def test_other_byte_orders_and_fields_of_records():
    records = np.zeros(5, [("flag", "u1"), ("value", "f4")])
    records["value"] = numbers(5)
    double = tw.jit(lambda x: x * 2)
    assert_array_equal(double(records["value"]), 2 * numbers(5))
    assert_array_equal(double(numbers(5).astype(">f4")), 2 * numbers(5))


def test_a_size_that_keeps_changing_becomes_symbolic():
    function, traces = counted(lambda x, y: (x + y).reshape(x.shape[0] * 2, 2) / x.shape[0])
    for rows in range(2, 30):
        x = numbers(rows, 4)
        np.testing.assert_array_max_ulp(function(x, x), (x + x).reshape(-1, 2) / rows)
    assert len(traces) == 3
    assert_array_equal(function(numbers(5, 4) * 0, numbers(1, 4) * 5), [[0, 1], [2, 3]] * 5)
    with pytest.raises(tw.ShapeError, match=r"\(5, 4\).*\(6, 4\)"):
        function(numbers(5, 4), numbers(6, 4))


@pytest.mark.parametrize(
    "number",
    [lambda n: len(range(n)), lambda n: 2 if n > 4 else 1, math.sqrt, lambda n: np.sqrt(n)],
)
def test_a_size_that_is_used_as_a_number_stays_fixed(number):
    function = tw.jit(lambda x: x * number(x.shape[0]))
    for length in (2, 3, 4, 9):
        assert function(np.ones(length))[0] == number(length)


def test_layouts_specialize():
    negate, traces = counted(lambda x: -x)
    x = numbers(8, 8)
    for view in (x, x.copy(), x.T, x.copy().T, x[:, ::-1], numbers(65)[1:].reshape(8, 8)):
        assert_array_equal(negate(view), -view)
    assert len(traces) == 4


def test_a_jitted_function_inside_another_is_inlined():
    double = tw.jit(lambda x: x * 2)
    outer = tw.jit(lambda x: double(x) + double(x=x))
    assert_array_equal(outer(numbers(3)), 4 * numbers(3))
    assert len(outer.compile(numbers(3)).kernels) == 1


def test_augmented_assignment_changes_an_intermediate():
    @tw.jit
    def function(x):
        y = alias = x * 2
        y += 1
        return alias

    assert function(numbers(2)).tolist() == [1, 3]


def test_numpy_arrays_on_the_left_of_an_operator():
    w = numbers(2, 2)
    assert_array_equal(tw.jit(lambda x: w @ x - (w < x))(w + 1), w @ (w + 1) - 1)


def test_threads_call_at_once(device):
    function = device.jit(lambda a, b: (a @ b) @ b)
    b, barrier = np.eye(40, dtype=np.float32) * 2, threading.Barrier(4)

    def work(value):
        barrier.wait()
        a = np.full((40, 40), value, np.float32)
        return all((function(a, b) == 4 * value).all() for _ in range(5))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


def test_threads_compile_at_once(device):
    def work(rows):
        return device.jit(lambda x: x @ x.T)(np.ones((rows, 3), np.float32)).sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(2, 10))) == [3 * rows**2 for rows in range(2, 10)]


def test_a_method_is_compiled_checked_and_tuned(records):
    class Layer:
        w = numbers(3)

        @tw.jit
        def apply(self, x):
            return x * self.w

    layer, x = Layer(), numbers(3)
    assert tw.reference.check(layer.apply, (x,), Layer.apply.compile(layer, x)(x))
    assert not tw.reference.check(layer.apply, (x,), x * layer.w + 1)
    assert tw.tune(layer.apply, x, trials=1).trials


def test_a_function_in_a_cycle_is_collected():
    class Layer:
        def __init__(self):
            self.w = numbers(3)
            self.apply = tw.jit(lambda x: x * self.w)

    layer = Layer()
    layer.apply(numbers(3))
    weight = weakref.ref(layer.w)
    del layer
    gc.collect()
    assert weight() is None


def test_calls_of_many_kernels_follow_their_arrays_and_sizes(device, rng):
    """On a GPU, those that keep coming are replayed as a graph."""

    def layers(xp, x, w):
        for _ in range(4):
            x = xp.maximum(x @ w, 0)
        return x

    module = device.compile(
        layers, tw.Spec(("rows", 32), tw.float16), tw.Spec((32, 32), tw.float16)
    )
    assert len(module.kernels) == 4
    for rows in (40, 40, 40, 40, 3, 40):
        args = [np.float16(rng.integers(-1, 2, (count, 32))) for count in (rows, 32)]
        device.check_compiled(module, layers, *args)
