"""Element types, random data and layouts."""

import numpy as np

import tilewright as tw

FLOATS = (tw.float16, tw.bfloat16, tw.float32, tw.float64)
FLOAT8S = (tw.float8_e4m3fn, tw.float8_e5m2)
SIGNED = (tw.int8, tw.int16, tw.int32, tw.int64)
UNSIGNED = (tw.uint8, tw.uint16, tw.uint32, tw.uint64)
INTEGERS = SIGNED + UNSIGNED
NUMBERS = INTEGERS + FLOATS
DTYPES = (tw.bool, *NUMBERS)


def ordinary(rng, shape, dtype=tw.float32):
    """Floats near 0, and integers over their whole range."""
    if dtype in FLOATS + FLOAT8S:
        return np.asarray(rng.standard_normal(shape)).astype(dtype)
    if dtype == tw.bool:
        return np.asarray(rng.random(shape) < 0.5)
    return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True))


def awkward(rng, shape, dtype):
    """Ordinary values, mixed with those at which functions have special cases."""
    values = ordinary(rng, shape, dtype)
    if dtype in FLOATS:
        values *= np.asarray(4.0 ** rng.integers(-2, 4, shape)).astype(dtype)
        special = [0.0, -0.0, 0.5, 1, -1, 2, -2.5, 3, np.inf, -np.inf, np.nan]
    elif dtype == tw.bool:
        return values
    else:
        limits = np.iinfo(dtype)
        special = [0, 1, 2, 3, 7, limits.min, limits.max] + ([-1, -2, -7] if limits.min else [])
    chosen = np.asarray(rng.choice(np.array(special, dtype), shape))
    return np.where(rng.random(shape) < 0.3, chosen, values)


def _filled(view, values):
    view[...] = values
    return view


def _transposed(x):
    return x.T.copy().T


def _sliced(x):
    """Rows with gaps between them."""
    padded = np.zeros([size + 3 for size in x.shape], x.dtype)
    return _filled(padded[(*(slice(1, size + 1) for size in x.shape), ...)], x)


def _stepped(x):
    return _filled(np.zeros((*x.shape, 3), x.dtype)[..., 1], x)


def _reversed(x):
    backwards = (*[slice(None, None, -1)] * x.ndim, ...)
    return x[backwards].copy()[backwards]


def _broadcast(x):
    return np.broadcast_to(x[:1], x.shape) if x.ndim else x


def _offset_by(count_of):
    def layout(x):
        start = count_of(x)
        raw = np.zeros(x.nbytes + start, np.uint8)
        return _filled(raw[start:].view(x.dtype).reshape(x.shape), x)

    return layout


def _read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


# Each gives an array of the same shape and type, and all but `broadcast` the same values.
LAYOUTS = {
    "contiguous": np.copy,
    "transposed": _transposed,
    "sliced": _sliced,
    "stepped": _stepped,
    "reversed": _reversed,
    "broadcast": _broadcast,
    "offset": _offset_by(lambda x: x.itemsize),
    "unaligned": _offset_by(lambda x: 1),
    "read_only": _read_only,
}


def any_layout(rng, x):
    return LAYOUTS[rng.choice(list(LAYOUTS))](x)
