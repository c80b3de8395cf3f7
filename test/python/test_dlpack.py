"""Arrays of JAX, and of any other DLPack producer."""

import numpy as np
import pytest

import tilewright as tw


@pytest.fixture(scope="module")
def jax():
    import jax

    jax.config.update("jax_platforms", "cpu")
    return jax


@pytest.mark.parametrize("dtype", [tw.bool, tw.int32, tw.bfloat16, tw.float32], ids=str)
def test_jax_in_and_out(jax, dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    y = tw.jit(tw.matrix_transpose)(jax.device_put(x))
    assert isinstance(y, jax.Array)
    np.testing.assert_array_equal(np.asarray(y), x.T, strict=True)


def test_jax_arrays_are_never_written(jax):
    x = jax.device_put(np.ones(3, np.float32))
    with pytest.raises(tw.InputError, match="read-only"):
        tw.jit(tw.exp)(x, out=x)


class Producer:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def test_an_unknown_producer_is_not_copied_and_gets_numpy_results():
    negate, x = tw.jit(tw.negative), np.arange(3.0)
    assert negate(Producer(x)).tolist() == [0, -1, -2]
    negate(np.ones(3), out=Producer(x))
    assert x.tolist() == [-1, -1, -1]
