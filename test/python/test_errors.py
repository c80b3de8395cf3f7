"""A mistake gets one error, of the right class, that points at the user's line."""

import inspect

import numpy as np
import pytest

import tilewright as tw

X = np.ones((2, 3), np.float32)


def assign(x):
    x[0] = 1


def add_in_place(x):
    x += 1


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda x: x @ x, tw.ShapeError, r"\(2, 3\) and \(2, 3\)"),
        (lambda x: x + x.T, tw.ShapeError, r"\(2, 3\).*\(3, 2\)"),
        (lambda x: x.reshape(4), tw.ShapeError, "reshape"),
        (lambda x: tw.sum(x, axis=2), tw.ShapeError, "axis 2"),
        (lambda x: tw.squeeze(x, 0), tw.ShapeError, "squeeze"),
        (lambda x: x[:, :, :], tw.IndexingError, "too many indices"),
        (lambda x: x & x, tw.DTypeError, "bitwise_and"),
        (lambda x: x + "a", tw.DTypeError, "str"),
        (lambda x: x + 2**64, tw.DTypeError, "64 bits"),
        (lambda x: x.astype(complex), tw.DTypeError, "not an element type"),
        (lambda x: x.sum(axis=0.5), tw.DTypeError, "axis"),
        (lambda x: x if x.sum() > 0 else -x, tw.TraceError, "tw.where"),
        (lambda x: float(x.sum()), tw.TraceError, "not known"),
        (lambda x: np.asarray(x), tw.TraceError, "not known"),
        (lambda x: np.exp(x), tw.TraceError, "tw.exp"),
        (lambda x: x[2], tw.IndexingError, "index 2 is out of range for axis 0, of size 2"),
        (assign, tw.TraceError, "out="),
        (add_in_place, tw.TraceError, "out="),
    ],
)
def test_a_mistake_inside_a_function(function, kind, message):
    with pytest.raises(kind, match=message) as caught:
        tw.jit(function)(X)
    line = function.__code__.co_firstlineno + (function.__name__ != "<lambda>")
    assert str(caught.value).startswith(f"{inspect.getfile(function)}:{line}:")


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda f: f(X.astype(np.complex64)), tw.DTypeError, "complex64"),
        (lambda f: f({X.shape}), tw.DTypeError, "x is a set"),
        (lambda f: f(tw.Spec(3)), tw.DTypeError, "compile"),
        (lambda f: f(1), tw.TraceError, "no array"),
        (lambda f: f(X, out=X.T.copy()), tw.ShapeError, "result"),
        (lambda f: f(X, out=X.astype(np.float64)), tw.DTypeError, "f64"),
        (lambda f: f(X, out=np.broadcast_to(X, X.shape)), tw.InputError, "read-only"),
        (lambda f: f(X, out=[1]), tw.DTypeError, "list"),
        (lambda f: f(X, stream="main"), tw.InputError, "stream"),
        (lambda f: f.compile(tw.Spec((-1, 3))), tw.ShapeError, "-1"),
    ],
)
def test_a_mistake_in_a_call(call, kind, message):
    with pytest.raises(kind, match=message):
        call(tw.jit(lambda x: -x))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targte": "cpu"}, "targte"),
        ({"target": "tpu"}, "tpu"),
        ({"target": "cuda:sm_1"}, "sm_1"),
        ({"target": []}, "target"),
        ({"device": "abacus"}, "abacus"),
        ({"target": "cpu", "device": "sim"}, "sim"),
        ({"target": "cuda:sm_80", "device": "cuda:99"}, "(?i)cuda"),
        ({"precision": "fast"}, "fast"),
    ],
)
def test_a_wrong_option(options, message):
    with pytest.raises(tw.Error, match=message):
        tw.jit(lambda x: -x, **options)(X)


def test_a_symbolic_size_is_not_a_number():
    with pytest.raises(tw.TraceError, match="batch is symbolic"):
        tw.jit(lambda x: x * len(x)).compile(tw.Spec("batch"))


def test_traced_arrays_live_only_inside_their_trace():
    leaked = []
    tw.jit(lambda x: leaked.append(x) or x)(X)
    with pytest.raises(tw.TraceError, match="outlived"):
        tw.jit(lambda x: x + leaked[0])(X)
    with pytest.raises(tw.TraceError, match="only inside"):
        tw.exp(X)


def test_an_argument_that_contains_itself():
    endless = []
    endless.append(endless)
    with pytest.raises(tw.InputError, match="nested"):
        tw.jit(lambda x: x)(endless)
