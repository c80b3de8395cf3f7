"""For mypy --strict, which also refuses an `ignore` that has no error to hide."""

from typing import assert_type

import numpy as np

import tilewright as tw


@tw.jit
def dense(x: tw.Array, w: tw.Array) -> tw.Array:
    assert_type(tw.exp(x), tw.Array)
    assert_type(tw.sum(x, axis=-1), tw.Array)
    tw.exp(x, x)  # type: ignore[call-arg]
    tw.no_such_function(x)  # type: ignore[attr-defined]
    return tw.nn.gelu(tw.maximum(x @ w, 0))


module = dense.compile(tw.Spec(("batch", 8), tw.float32), np.ones((8, 8), "f4"))
assert_type(dense, tw.Function)
assert_type(module, tw.Module)
assert_type(module.kernels[0].name, str)
assert_type(tw.load("dense.twm"), tw.Module)
assert_type(tw.__version__, str)
module(np.ones((2, 8), "f4"), np.ones((8, 8), "f4"))
module.no_such_method()  # type: ignore[attr-defined]
tw.compile("model.onnx", traget="cpu")  # type: ignore[call-arg]
