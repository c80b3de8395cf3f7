"""Runs a PTX kernel from any compiler on the CPU, and checks its bounds, alignment and races.

counters = tw.sim.launch(ptx, "saxpy", (n + 127) // 128, 128, 2.0, x, y, n)
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright import _native
from tilewright._errors import InputError, located

__all__ = ["TensorMap", "Uninitialized", "launch"]


@dataclass(frozen=True)
class TensorMap:
    """An argument that stands for a CUtensorMap of a host array.

    `box` has a side for each of the array's dimensions, in their order. `swizzle` is 32, 64 or 128
    bytes, or 0 for none.
    """

    array: Any
    box: Sequence[int]
    swizzle: int = 0

    def __post_init__(self) -> None:
        if not all(0 <= operator.index(size) < 2**32 for size in (*self.box, self.swizzle)):
            raise located(InputError, "a tensor map's box or swizzle is out of range")


@dataclass(frozen=True)
class Uninitialized:
    """A host array that stands for fresh memory: no result may depend on what it holds at first."""

    unwritten: Any


def launch(
    ptx: str,
    kernel: str,
    grid: int | Sequence[int],
    block: int | Sequence[int],
    *args: Any,
    cluster: int | Sequence[int] | None = None,
    shared_bytes: int | None = None,
    step_limit: int = _native.DEFAULT_STEP_LIMIT,
) -> dict[str, int]:
    """Runs the kernel and returns its counters. A fault raises SimulationError.

    A host array is passed as the address of its first element, and is updated in place unless there
    is a fault. An int or a float takes the size of its parameter, None is a null pointer, and bytes
    are passed as they are.

    `cluster` groups the blocks of a kernel that does not do so itself.
    `shared_bytes` sizes dynamic shared memory, which by default is all that the chip allows.
    `step_limit` is how many warp instructions a block may execute.
    """
    sizes = _three_sizes("grid", grid), _three_sizes("block", block)
    blocks = None if cluster is None else _three_sizes("cluster", cluster)
    values = [_plain(value) for value in args]
    return _native.simulate(ptx, kernel, *sizes, blocks, shared_bytes, step_limit, values)


def _three_sizes(name: str, given: Any) -> list[int]:
    sizes = [operator.index(size) for size in (given if np.ndim(given) else [given])]
    if not 1 <= len(sizes) <= 3 or not all(0 < size < 2**32 for size in sizes):
        raise located(InputError, f"the {name} must be one to three positive sizes, not {given}")
    return sizes + [1] * (3 - len(sizes))


def _plain(value: Any) -> Any:
    if value is None:
        return 0
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, float | np.float32):
        return float(value)
    return value.tobytes() if isinstance(value, np.generic) else value
