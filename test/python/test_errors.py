"""A mistake gets one error, of the right class, that points at the user's line."""

import inspect

import numpy as np
import pytest

import tilewright as tw

X = np.ones((2, 3), np.float32)


def assign(x):
    x[0] = 1


def image(x):
    return x[None, None]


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
        (lambda x: x[..., 0, ...], tw.IndexingError, "one ellipsis"),
        (lambda x: x[:, [0, -4]], tw.IndexingError, "index -4 .* axis 1"),
        (lambda x: x[::0], tw.InputError, "step"),
        (lambda x: x[0.5:], tw.DTypeError, "bound of a slice"),
        (lambda x: x[x > 0], tw.DTypeError, "use where"),
        (lambda x: x[x], tw.DTypeError, "integers as indices"),
        (lambda x: x[: x.argmax()], tw.TraceError, "not known"),
        (lambda x: x[[0, 1], [0, 1, 2]], tw.ShapeError, "cannot broadcast"),
        (lambda x: tw.take_along_axis(x, [0]), tw.ShapeError, "as many dimensions"),
        (lambda x: tw.asarray([x, x]), tw.TraceError, "tw.stack"),
        (lambda x: tw.asarray([[1], [1, 2]]), tw.DTypeError, "not an array"),
        (lambda x: tw.concat([x, x.T]), tw.ShapeError, "join the shapes .2, 3. and .3, 2."),
        (lambda x: tw.stack([]), tw.ShapeError, "at least one"),
        (lambda x: tw.stack([x, x], axis=3), tw.ShapeError, "distinct axes"),
        (lambda x: tw.split(x, 2, axis=1), tw.ShapeError, "2 equal parts"),
        (lambda x: tw.roll(x, (1, 2, 3), (0, 1)), tw.ShapeError, "3 shifts for 2 axes"),
        (lambda x: tw.tile(x, -1), tw.ShapeError, "-1 times"),
        (lambda x: tw.tile(x, 2**60), tw.ShapeError, "too many elements"),
        (lambda x: tw.repeat(x, [1, 2], axis=1), tw.ShapeError, "2 counts"),
        (lambda x: tw.repeat(x, x.argmax()), tw.TraceError, "depend on the values"),
        (lambda x: tw.pad(x, -1), tw.ShapeError, "cannot add -1"),
        (lambda x: tw.pad(x, [(1, 1)] * 3), tw.ShapeError, "each dimension"),
        (lambda x: tw.pad(x, 1, "mean"), tw.InputError, "reflect"),
        (lambda x: tw.pad(x[:0], 1, "edge"), tw.ShapeError, "no elements"),
        (lambda x: tw.arange(0, 5, 0), tw.InputError, "step"),
        (lambda x: tw.arange(tw.inf), tw.InputError, "cannot go"),
        (lambda x: tw.eye(-1), tw.ShapeError, "negative"),
        (lambda x: tw.tril(x[0]), tw.ShapeError, "2 dimensions"),
        (lambda x: tw.argmax(x[:0], axis=0), tw.ShapeError, "argmax has no value"),
        (lambda x: tw.cumulative_sum(x), tw.ShapeError, "needs an axis"),
        (lambda x: tw.diff(x, n=-1), tw.InputError, "order"),
        (lambda x: tw.searchsorted(x, x), tw.ShapeError, "vector"),
        (lambda x: tw.searchsorted(x[0], x, side="up"), tw.InputError, "'left' or 'right'"),
        (lambda x: tw.einsum("ij,jk", x), tw.InputError, "2 operand"),
        (lambda x: tw.einsum("i", x), tw.ShapeError, "does not fit"),
        (lambda x: tw.einsum("ii", x), tw.ShapeError, "'i' has both the sizes 2 and 3"),
        (lambda x: tw.einsum("ij->k", x), tw.InputError, "no operand has"),
        (lambda x: tw.einsum("ij->ii", x), tw.InputError, "repeats"),
        (lambda x: tw.einsum("i1", x), tw.InputError, "cannot read '1'"),
        (lambda x: tw.einsum("i...->i", x), tw.InputError, "needs a"),
        (lambda x: tw.tensordot(x, x, 1), tw.ShapeError, "3 and 2 differ"),
        (lambda x: tw.tensordot(x, x, 3), tw.InputError, "from 0 to 2"),
        (lambda x: tw.vecdot(x, x[:, :1]), tw.ShapeError, "3 and 1 differ"),
        (lambda x: tw.linalg.cross(x.T, x.T), tw.ShapeError, "size 3"),
        (lambda x: tw.nn.gelu(x, "fast"), tw.InputError, "tanh"),
        (lambda x: tw.nn.layer_norm(x, x[:, 0]), tw.ShapeError, "weight"),
        (lambda x: tw.nn.attention(x, x.T, x), tw.ShapeError, "last size"),
        (lambda x: tw.nn.attention(x, x, x, x > 0), tw.ShapeError, "mask"),
        (lambda x: tw.nn.attention(x, x, x, x.argmax()), tw.DTypeError, "bool mask"),
        (lambda x: tw.nn.attention(x, x, x, offset=1), tw.InputError, "causal=True"),
        (
            lambda x: tw.nn.attention(tw.ones((3, 1, 1)), x[..., None], x[..., None]),
            tw.ShapeError,
            "multiple",
        ),
        (lambda x: tw.nn.conv2d(x, x), tw.ShapeError, "4 dimensions"),
        (lambda x: tw.nn.conv2d(image(x), tw.ones((1, 2, 1, 1))), tw.ShapeError, "for 2 channels"),
        (lambda x: tw.nn.conv2d(image(x), image(x), x[0]), tw.ShapeError, "bias"),
        (lambda x: tw.nn.conv2d(image(x), image(x), groups=0), tw.ShapeError, "0 groups"),
        (lambda x: tw.nn.conv2d(image(x), image(x), stride=0), tw.InputError, "stride"),
        (lambda x: tw.nn.conv2d(image(x), image(x), padding="full"), tw.InputError, "same"),
        (lambda x: tw.nn.conv2d(image(x), image(x), dilation=2), tw.ShapeError, "spans 3 elements"),
        (lambda x: tw.nn.max_pool2d(x, 2), tw.ShapeError, "4 dimensions"),
        (lambda x: tw.nn.max_pool2d(image(x), 0, 1), tw.ShapeError, "size 0"),
        (lambda x: tw.nn.avg_pool2d(image(x), 1, padding=-1), tw.InputError, "negative"),
        (lambda x: tw.nn.avg_pool2d(image(x), 1, layout="CHWN"), tw.InputError, "NHWC"),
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
        (lambda f: tw.jit(tw.exp)(X.tolist()), tw.TraceError, "np.asarray"),
        (lambda f: f.compile(X)(x=X.tolist()), tw.InputError, "np.asarray"),
        (lambda f: tw.compile("model.twm"), tw.InputError, "tw.load"),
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


@pytest.mark.parametrize(
    "function", [np.sum, np.mean, np.max, np.var, np.argmax, np.cumsum, np.any]
)
def test_numpy_may_call_a_method_of_a_traced_array(function):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_allclose(tw.jit(function)(x, axis=0), function(x, axis=0), strict=True)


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


def test_a_type_code_that_numpy_reads_otherwise_is_refused():
    x = np.array([1000, -300], np.int32)
    assert tw.jit(lambda x: tw.astype(x, "i2"))(x).dtype == np.int16
    with pytest.raises(tw.Error, match="'i8' is int64 in NumPy"):
        tw.jit(lambda x: tw.astype(x, "i8"))(x)
