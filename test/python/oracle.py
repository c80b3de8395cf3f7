"""NumPy as a namespace for the programs under test, with every float held in float64."""

import math

import nn_oracle
import numpy as np
import samples

FLOATS = samples.FLOATS + samples.FLOAT8S


def _widen(x):
    return x.astype(np.float64) if isinstance(x, np.ndarray) and x.dtype in FLOATS else x


def _astype(x, dtype):
    x, dtype = np.asarray(x), np.dtype(dtype)
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return _widen(x.astype(dtype))
    # NumPy leaves this undefined out of range. We saturate, and NaN becomes 0.
    limits = np.iinfo(dtype)
    result = np.where(np.abs(x - limits.max / 2) < 2.0**65, x, 0).astype(dtype)
    result[x <= limits.min], result[x >= limits.max] = limits.min, limits.max
    return result


def _hypot(x, y):
    """With the roundings of a sum of squares, which show in float64. NumPy's own has fewer."""
    plain = np.sqrt(x * x + y * y)
    return np.where((plain > 1e-150) & (plain < np.inf), plain, np.hypot(x, y))


class _Namespace:
    astype = staticmethod(_astype)
    erfc = staticmethod(np.vectorize(math.erfc, otypes=[np.float64]))
    hypot = staticmethod(_hypot)
    erf = staticmethod(nn_oracle.erf)
    rsqrt = staticmethod(lambda x: 1 / np.sqrt(x))
    nn = nn_oracle

    @staticmethod
    def matmul(a, b, dtype=None):
        return np.matmul(a, b, dtype=np.float64 if dtype in FLOATS else dtype)

    def __getattr__(self, name):
        return getattr(np, name)


NUMPY = _Namespace()


def evaluate(program, args, dtypes):
    """The results, with floats rounded to `dtypes`. NumPy must agree on all other types."""
    with np.errstate(all="ignore"):
        results = program(NUMPY, *map(_widen, args))
        arrays = map(np.asarray, results if isinstance(results, tuple) else (results,))
        rounded = []
        for array, dtype in zip(arrays, dtypes, strict=True):
            assert array.dtype == dtype or (array.dtype in FLOATS and dtype in FLOATS)
            rounded.append(array.astype(dtype))
        return rounded
