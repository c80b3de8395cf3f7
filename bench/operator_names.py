"""What the names in the formulas of bench.operator_cases mean to each system."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import tilewright as tw
from bench.report import OURS

Names = dict[str, Any]


def _ours() -> Names:
    return vars(tw.linalg) | vars(tw.nn) | vars(tw) | {"copy": tw.asarray}


def _numpy() -> Names:
    return vars(np.linalg) | vars(np) | {"copy": functools.partial(np.array, order="C")}


@functools.cache
def _torch() -> Names:
    import torch
    from torch.nn import functional

    torch.set_num_threads(tw.thread_count())

    def pad(x: Any, width: int, mode: str = "constant") -> Any:
        return functional.pad(x[None], [width] * 4, {"edge": "replicate"}.get(mode, mode))[0]

    translated = {
        "astype": torch.Tensor.to,
        "attention": functional.scaled_dot_product_attention,
        "copy": lambda x: x.clone(memory_format=torch.contiguous_format),
        "cross": torch.linalg.cross,
        "layer_norm": lambda x: functional.layer_norm(x, x.shape[-1:]),
        "max": torch.amax,
        "min": torch.amin,
        "pad": pad,
        "permute_dims": torch.permute,
        "repeat": lambda x, counts, axis: x.repeat_interleave(
            counts if isinstance(counts, int) else torch.tensor(counts), axis
        ),
        "sort": lambda x, axis=-1: torch.sort(x, axis).values,
        "take_along_axis": lambda x, indices, axis: torch.gather(x, axis, indices),
    }
    return vars(functional) | vars(torch.linalg) | vars(torch) | translated


NAMES: dict[str, Callable[[], Names]] = {OURS: _ours, "numpy": _numpy, "torch": _torch}
