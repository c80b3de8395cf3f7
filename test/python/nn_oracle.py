"""tw.nn in plain NumPy, on float64."""

import itertools
import math

import numpy as np

erf = np.vectorize(math.erf, otypes=[np.float64])


def relu(x):
    return np.maximum(x, np.zeros((), x.dtype))


def sigmoid(x):
    return 1 / (1 + np.exp(-np.asarray(x, np.float64)))


def silu(x):
    return x * sigmoid(x)


def gelu(x, approximate="none"):
    x = np.asarray(x, np.float64)
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + erf(x / math.sqrt(2)))


def log_softmax(x, axis=-1):
    shifted = x - np.max(x, axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax(x, axis=-1):
    powers = np.exp(x - np.max(x, axis, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axis, keepdims=True)


def rms_norm(x, weight=1, eps=1e-6, axis=-1):
    return x / np.sqrt(np.mean(x * x, axis, keepdims=True) + eps) * weight


def layer_norm(x, weight=1, bias=0, eps=1e-5, axis=-1):
    return rms_norm(x - np.mean(x, axis, keepdims=True), weight, eps, axis) + bias


def attention(q, k, v, mask=None, causal=False, scale=None, offset=0):
    if q.ndim > 2 and k.ndim > 2 and 1 < k.shape[-3] < q.shape[-3]:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], axis=-3) for x in (k, v))
    scores = q @ k.mT * (max(q.shape[-1], 1) ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], int(offset), bool), scores, -np.inf)
    sees_nothing = np.all(scores == -np.inf, axis=-1, keepdims=True)
    return np.where(sees_nothing, 0, softmax(scores)) @ v


def _pair(given):
    return tuple(given) if isinstance(given, (tuple, list)) else (given, given)


def _sweep(size, taps, stride, padding, dilation, ceil_mode):
    """The indices that the window covers at each place of one axis, and where the padding ends."""
    span = (taps - 1) * dilation + 1
    if padding in ("same", "same_lower"):
        total = max((math.ceil(size / stride) - 1) * stride + span - size, 0)
        padding = (total // 2, total - total // 2)[:: 1 if padding == "same" else -1]
    before, after = _pair(0 if padding == "valid" else padding)
    starts = list(range(-before, size + after - span + 1, stride))
    if ceil_mode:
        starts = [s for s in range(-before, size, stride) if s - stride + span < size + after]
    return np.add.outer(starts, np.arange(taps) * dilation), size + after


def _windows(x, kernel, stride, padding, dilation, ceil_mode=False):
    """For each tap: its place in the window, the elements under it, whether those are in the image,
    and whether they are in the padded image."""
    settings = zip(x.shape[2:], *map(_pair, (kernel, stride, padding, dilation)), strict=True)
    (rows, bottom), (columns, right) = (_sweep(*each, ceil_mode) for each in settings)
    for i, j in itertools.product(range(rows.shape[1]), range(columns.shape[1])):
        row, column = rows[:, i, None], columns[None, :, j]
        inside = (row >= 0) & (row < x.shape[2]) & (column >= 0) & (column < x.shape[3])
        elements = x[:, :, row.clip(0, x.shape[2] - 1), column.clip(0, x.shape[3] - 1)]
        yield (i, j), elements, inside, (row < bottom) & (column < right)


def _in_layout(function):
    def converted(x, *args, layout="NCHW", **options):
        if layout == "NCHW":
            return function(x, *args, **options)
        if function.__name__ == "conv2d":
            args = (args[0].transpose(3, 2, 0, 1), *args[1:])
        return function(x.transpose(0, 3, 1, 2), *args, **options).transpose(0, 2, 3, 1)

    return converted


@_in_layout
def conv2d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, dtype=None):
    if dtype is not None and np.dtype(dtype).kind in "iu":
        x, weight = x.astype(dtype), weight.astype(dtype)
    products = []
    for (i, j), elements, inside, _ in _windows(x, weight.shape[2:], stride, padding, dilation):
        images = np.split(np.where(inside, elements, x.dtype.type(0)), groups, axis=1)
        pairs = zip(images, np.split(weight[:, :, i, j], groups), strict=True)
        products.append(np.concat([np.einsum("nchw,fc->nfhw", *pair) for pair in pairs], axis=1))
    total = np.sum(products, axis=0, dtype=products[0].dtype)
    return total if bias is None else total + bias[:, None, None]


@_in_layout
def max_pool2d(x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False):
    kind = x.dtype.kind
    lowest = -np.inf if kind == "f" else x.dtype.type(0 if kind == "b" else np.iinfo(x.dtype).min)
    taps = _windows(x, kernel_size, stride or kernel_size, padding, dilation, ceil_mode)
    return np.max([np.where(inside, elements, lowest) for _, elements, inside, _ in taps], axis=0)


@_in_layout
def avg_pool2d(
    x, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, dilation=1
):
    total, count = 0.0, 0
    taps = _windows(x, kernel_size, stride or kernel_size, padding, dilation, ceil_mode)
    for _, elements, inside, in_padded in taps:
        total = total + np.where(inside, elements.astype(np.float64), 0)
        count = count + (in_padded if count_include_pad else inside)
    return total / count
