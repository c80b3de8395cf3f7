"""Programs that several test files use, spelled out as users write them."""

from samples import ordinary

import tilewright as tw


def softmax(xp, x):
    powers = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return powers / xp.sum(powers, axis=-1, keepdims=True)


def layer_norm(xp, x, residual, scale):
    centred = x + residual
    centred = centred - xp.mean(centred, axis=-1, keepdims=True)
    return centred / xp.sqrt(xp.mean(centred * centred, axis=-1, keepdims=True) + 1e-5) * scale


def attention(xp, q, k, v):
    return softmax(xp, q @ k.mT * 0.3) @ v


def attention_that_divides_last(xp, q, k, v):
    scores = (q * 0.3) @ k.mT
    powers = xp.exp(scores - xp.max(scores, axis=-1, keepdims=True))
    return powers @ v / xp.sum(powers, axis=-1, keepdims=True)


def causal_attention(xp, q, k, v):
    sees = xp.arange(k.shape[-2]) <= xp.arange(q.shape[-2])[:, None]
    return softmax(xp, xp.where(sees, q @ k.mT * 0.3, -xp.inf)) @ v


def log_sum_exp_of_dot(xp, a, b):
    product = a @ b
    top = xp.max(product, axis=-1, keepdims=True)
    return xp.log(xp.sum(xp.exp(product - top), axis=-1, keepdims=True)) + top


def dense(xp, x, w, b):
    return xp.maximum(x @ w + b, 0)


def dense_inputs(rng, dtype=tw.float32, m=45, n=70, k=53):
    return [ordinary(rng, shape, dtype) for shape in [(m, k), (k, n), (n,)]]
