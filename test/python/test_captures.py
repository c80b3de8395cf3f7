"""Nothing that a traced function reads goes stale, unless a snapshot was asked for."""

import types
from unittest import mock

import numpy as np
import pytest

import tilewright as tw

ONES = np.ones(2, np.float32)
BIAS = np.float32([1, 2])
SCALE = 2


def add_bias(x):
    return x + BIAS


def test_a_captured_array_is_read_at_each_call():
    w, traces = np.float32([[1, 2], [3, 4]]), []

    @tw.jit
    def function(x):
        traces.append(None)
        return x @ w.T

    assert function(ONES).tolist() == [3, 7]
    w[0, 0] = 11
    assert function(ONES).tolist() == [13, 7]
    assert len(traces) == 1


def test_rebinding_a_global_of_the_function_or_of_its_helper(monkeypatch):
    function = tw.jit(lambda x: add_bias(x) * SCALE)
    assert function(ONES).tolist() == [4, 6]
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert function(ONES).tolist() == [6, 9]
    monkeypatch.setitem(globals(), "BIAS", np.float32([[0], [4]]))
    assert function(ONES).tolist() == [[3, 3], [15, 15]]
    monkeypatch.setitem(globals(), "add_bias", tw.jit(lambda x: -x))
    assert function(ONES).tolist() == [-3, -3]


def test_rebinding_a_closure_variable():
    offset = 1.0
    function = tw.jit(lambda x: x + offset)
    assert function(ONES)[0] == 2
    offset = 5.0
    assert function(ONES)[0] == 6


def test_rebinding_inside_containers_and_objects():
    config = types.SimpleNamespace(layers=[{"w": ONES * 2}])

    @tw.jit
    def function(x):
        for layer in config.layers:
            x = x * layer["w"]
        return x

    assert function(ONES)[0] == 2
    config.layers[0]["w"] = ONES * 3
    assert function(ONES)[0] == 3
    config.layers.append({"w": ONES * 5})
    assert function(ONES)[0] == 15
    config.layers = []
    assert function(ONES)[0] == 1


def test_methods():
    class Layer:
        def __init__(self, gain):
            self.gain = gain

        @property
        def twice(self):
            return 2 * self.gain

        @tw.jit
        def apply(self, x):
            return x * self.twice

    first, second = Layer(1), Layer(2)
    assert (first.apply(ONES)[0], second.apply(ONES)[0]) == (2, 4)
    first.gain = ONES * 5
    assert first.apply(ONES)[0] == 10


@pytest.mark.parametrize(
    "derive",
    [lambda w: (w * 2)[:2], lambda w: w.sum(), lambda w: w[0], lambda w: float(w.max())],
    ids=["array", "sum", "element", "float"],
)
def test_what_numpy_computed_from_a_captured_array(derive):
    w = np.ones(1000)
    function = tw.jit(lambda x: x + derive(w))
    for value in (1, 3):
        w[:] = value
        np.testing.assert_array_equal(function(ONES), ONES + derive(w))


def test_a_captured_array_whose_shape_is_changed_in_place():
    w = np.float32([1, 2])
    function = tw.jit(lambda x: x * w)
    assert function(ONES).shape == (2,)
    w.resize((2, 1))
    assert function(ONES).tolist() == [[1, 1], [2, 2]]


def test_counting_traces_does_not_cause_them():
    count = 0

    @tw.jit
    def function(x):
        nonlocal count
        count += 1
        return -x

    for length in (2, 3, 2, 3):
        function(np.ones(length))
    assert count == 2


def test_an_object_that_has_every_attribute():
    spy = mock.Mock()
    function = tw.jit(lambda x: (spy.note(x.shape), -x)[1])
    assert [function(ONES)[0], function(ONES)[0], spy.note.call_count] == [-1, -1, 1]


def test_constants_and_modules_are_snapshots():
    w = np.float32([1, 2])
    frozen = tw.constant(w)
    functions = [
        tw.jit(lambda x: x * frozen),
        tw.jit(lambda x: x * tw.constant(w)),
        tw.jit(lambda x: x * w).compile(ONES),
        lambda x: tw.jit(lambda x, c: x * c.T)(x, frozen),
    ]
    for _ in range(2):
        assert [function(ONES).tolist() for function in functions] == [[1, 2]] * 4
        w[:] = 9
