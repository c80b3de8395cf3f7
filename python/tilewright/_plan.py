"""Prepares a call for the dispatcher in src/, which then repeats it without any Python code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tilewright import _native, _tree
from tilewright._environment import Guard
from tilewright._errors import DeviceError, InputError, located
from tilewright._frameworks import Framework, GpuMemory, framework_of_array
from tilewright._layout import ArrayInfo
from tilewright._trace import place_name

# The keyword arguments that the dispatcher takes for itself.
CALL_KEYWORDS = ("out", "stream")


def is_operand(leaf: Any) -> bool:
    """Whether a leaf of the arguments gets its value at each call."""
    return isinstance(leaf, float) or _native.is_array(leaf)


def own_keywords(kwargs: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in kwargs.items() if name not in CALL_KEYWORDS}


def common_gpu(operands: Sequence[tuple[str, Any]]) -> str | None:
    """The GPU that all the named arrays are on, or None if all are on the host."""
    places = {ArrayInfo.of(x).gpu: name for name, x in operands[::-1] if not isinstance(x, float)}
    if len(places) > 1:
        found = " and ".join(f"{name} is on {place_name(gpu)}" for gpu, name in places.items())
        raise located(DeviceError, f"the arrays are on different devices: {found}")
    return next(iter(places), None)


@dataclass(frozen=True)
class Slot:
    """Stands for a result in a ResultTree."""

    index: int


class ResultTree:
    """The nesting of a function's results."""

    def __init__(self, template: Any) -> None:
        self._template = template
        self._slots = [path for path, leaf in _tree.leaves(template) if isinstance(leaf, Slot)]
        self._is_flat = (
            template == tuple(map(Slot, range(len(self._slots)))) and type(template) is tuple
        )

    def build(self, results: list[Any]) -> Any:
        if self._is_flat:
            return tuple(results)
        return _tree.map_leaves(
            lambda leaf: results[leaf.index] if isinstance(leaf, Slot) else leaf, self._template
        )

    def destinations(self, out: Any) -> list[Any]:
        """The arrays of `out=`, in the order of the results."""
        is_flat = self._is_flat and type(out) is tuple and len(out) == len(self._slots)
        if is_flat and all(map(_native.is_array, out)):
            return list(out)
        given = {path: leaf for path, leaf in _tree.leaves(out) if _native.is_array(leaf)}
        if given.keys() != set(self._slots):
            raise located(
                InputError,
                f"out= must hold {len(self._slots)} arrays, nested as the function's results are",
            )
        return [given[path] for path in self._slots]


@dataclass(frozen=True)
class Plan:
    """What src/Plan.cpp reads. A call's operands are its arrays and floats, then `captured`."""

    executable: Any
    # For each argument of the executable, the index of its operand.
    order: Sequence[int]
    captured: tuple[Any, ...]
    guards: tuple[Guard, ...]
    result_shapes: list[list[int]]
    # None if the result is one array.
    tree: Any
    # The library that results on the host belong to; None for NumPy.
    framework: Framework | None
    gpu_memory: GpuMemory | None


def result_home(
    operands: Sequence[Any], gpu: str | None
) -> tuple[Framework | None, GpuMemory | None]:
    """Results are of the first library among the arrays that is not NumPy, and on their device."""
    for operand in operands:
        if not isinstance(operand, float) and (framework := framework_of_array(operand)):
            return framework, None if gpu is None else framework.gpu_memory(operand, gpu)
    return None, None
