"""Triton's autotuner, on short lists and with short trials."""

import functools
from collections.abc import Sequence
from typing import Any

import triton
import triton.testing


@functools.cache
def tuned(kernel: Any, names: str, tiles: tuple[tuple[int, ...], ...], key: Sequence[str]) -> Any:
    """A tile has a size for each letter of `names`, then its warps and its stages."""
    configs = [
        triton.Config(dict(zip(names, sizes, strict=True)), num_warps=warps, num_stages=stages)
        for *sizes, warps, stages in tiles
    ]
    trial = functools.partial(triton.testing.do_bench, warmup=2, rep=15)
    return triton.autotune(configs, key=list(key), do_bench=trial)(kernel)
