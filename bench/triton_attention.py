"""Attention as a user of Triton would write it, on contiguous batch × heads × tokens × width."""

# Triton's kernels take no annotations but tl.constexpr.
# mypy: disable-error-code="no-untyped-def"

import math
from typing import Any

import triton
import triton.language as tl

from bench.triton_tuning import tuned

# Queries, keys, warps and stages. Each divides the number of tokens.
TILES = ((128, 128, 8, 3), (128, 64, 8, 3), (64, 64, 4, 3))
KEYS_OF_A_SPLIT = 1024


@triton.jit
def _absorb(total, weight, top, scores, values):
    """One step of the online softmax, with scores in powers of two."""
    new_top = tl.maximum(top, tl.max(scores, 1))
    powers, shrink = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
    total = tl.dot(powers.to(values.dtype), values, total * shrink[:, None])
    return total, weight * shrink + tl.sum(powers, 1), new_top


@triton.jit
def attention_kernel(
    q, k, v, out, tokens, scale,
    CAUSAL: tl.constexpr, D: tl.constexpr, M: tl.constexpr, N: tl.constexpr,
):  # fmt: skip
    first = (tl.num_programs(0) - 1 - tl.program_id(0)) * M  # The longest rows start first.
    head = tl.program_id(1) * tokens * D + tl.arange(0, D)[None, :]
    rows, keys = (first + tl.arange(0, M))[:, None], tl.arange(0, N)
    queries = tl.load(q + head + rows * D)
    total, weight = tl.zeros((M, D), tl.float32), tl.zeros((M,), tl.float32)
    top = tl.full((M,), -float("inf"), tl.float32)
    for start in range(0, first if CAUSAL else tokens, N):
        at = head + (start + keys)[:, None] * D
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
        total, weight, top = _absorb(total, weight, top, scores, tl.load(v + at))
    if CAUSAL:
        for start in range(first, first + M, N):
            at = head + (start + keys)[:, None] * D
            scores = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
            scores = tl.where((start + keys)[None, :] <= rows, scores, -float("inf"))
            total, weight, top = _absorb(total, weight, top, scores, tl.load(v + at))
    tl.store(out + head + rows * D, total / weight[:, None])


@triton.jit
def split_kernel(
    q, k, v, means, logs, tokens, scale,
    GROUP: tl.constexpr, D: tl.constexpr, SPLIT: tl.constexpr, N: tl.constexpr,
):  # fmt: skip
    """A group's queries against one part of the cache: the results, and the logs of the sums."""
    split, head, width = tl.program_id(0), tl.program_id(1), tl.arange(0, D)[None, :]
    rows, is_query = head * GROUP + tl.arange(0, 16), tl.arange(0, 16) < GROUP
    queries = tl.load(q + rows[:, None] * D + width, is_query[:, None], 0.0)
    total, weight = tl.zeros((16, D), tl.float32), tl.zeros((16,), tl.float32)
    top = tl.full((16,), -float("inf"), tl.float32)
    for start in range(split * SPLIT, tl.minimum(tokens, split * SPLIT + SPLIT), N):
        keys = start + tl.arange(0, N)
        at, inside = (head * tokens + keys)[:, None] * D + width, keys < tokens
        scores = tl.dot(queries, tl.trans(tl.load(k + at, inside[:, None], 0.0))) * scale
        scores = tl.where(inside[None, :], scores, -float("inf"))
        values = tl.load(v + at, inside[:, None], 0.0)
        total, weight, top = _absorb(total, weight, top, scores, values)
    slots = rows * tl.num_programs(0) + split
    tl.store(means + slots[:, None] * D + width, total / weight[:, None], is_query[:, None])
    tl.store(logs + slots, top + tl.log2(weight), is_query)


@triton.jit
def join_kernel(means, logs, out, splits, D: tl.constexpr, S: tl.constexpr):
    slots, inside = tl.program_id(0) * splits + tl.arange(0, S), tl.arange(0, S) < splits
    log = tl.load(logs + slots, inside, -float("inf"))
    shares = tl.exp2(log - tl.max(log, 0))
    parts = tl.load(means + slots[:, None] * D + tl.arange(0, D)[None, :], inside[:, None], 0.0)
    result = tl.sum(parts * shares[:, None], 0) / tl.sum(shares, 0)
    tl.store(out + tl.program_id(0) * D + tl.arange(0, D), result)


def _one_query(q: Any, k: Any, v: Any, out: Any, scale: float) -> None:
    import torch

    batch, heads, tokens, width = k.shape
    queries, splits = batch * q.shape[1], triton.cdiv(tokens, KEYS_OF_A_SPLIT)
    means = q.new_empty((queries, splits, width), dtype=torch.float32)
    logs = means.new_empty((queries, splits))
    split_kernel[splits, batch * heads](
        q, k, v, means, logs, tokens, scale, q.shape[1] // heads, width, KEYS_OF_A_SPLIT, 64
    )
    join_kernel[queries,](means, logs, out, splits, width, triton.next_power_of_2(splits))


def attention(q: Any, k: Any, v: Any, causal: bool = False) -> Any:
    batch, heads, tokens, width = q.shape
    out, scale = q.new_empty(q.shape), math.log2(math.e) / math.sqrt(width)
    if tokens == 1:
        _one_query(q, k, v, out, scale)
    else:
        kernel = tuned(attention_kernel, "MN", TILES, ("tokens", "CAUSAL", "D"))
        kernel[lambda tile: (tokens // tile["M"], batch * heads)](
            q, k, v, out, tokens, scale, CAUSAL=causal, D=width
        )
    return out
