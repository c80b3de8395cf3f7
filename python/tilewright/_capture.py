"""Runs a function on traced arrays, and keeps the graph that it builds."""

import inspect
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from tilewright import _native, _tree
from tilewright._array import Array, Constant, node_of
from tilewright._errors import DTypeError, TraceError, located
from tilewright._layout import ArrayInfo, Pattern, Spec
from tilewright._plan import ResultTree, Slot, is_operand
from tilewright._size import Size
from tilewright._trace import Trace


def _is_parameter(leaf: Any) -> bool:
    return is_operand(leaf) or isinstance(leaf, Spec)


def _positional_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # a builtin
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[index] if index < len(names) else f"arg{index}" for index in range(count)]


class Arguments:
    """The arguments of one call, taken apart."""

    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self.args = args
        self.kwargs = kwargs
        named = [*zip(_positional_names(function, len(args)), args, strict=True), *kwargs.items()]
        leaves = [leaf for name, value in named for leaf in _tree.leaves(value, name)]
        # Each with its name: the arrays and floats, the arrays alone, and all else.
        self.operands = [(name, leaf) for name, leaf in leaves if _is_parameter(leaf)]
        self.arrays = [(name, leaf) for name, leaf in self.operands if not isinstance(leaf, float)]
        self.statics = [(name, leaf) for name, leaf in leaves if not _is_parameter(leaf)]

    def are_traced(self) -> bool:
        return any(
            isinstance(leaf, (Array, Size)) and not isinstance(leaf, Constant)
            for _, leaf in self.statics
        )

    def family(self) -> Hashable:
        """Equal for calls that differ only in sizes, layouts and the values of operands."""
        for name, leaf in self.statics:
            if not isinstance(leaf, Hashable):
                raise located(
                    DTypeError,
                    f"{name} is a {type(leaf).__name__}, which tw.jit cannot take",
                    "pass arrays and hashable values, or tuples, lists and dictionaries of them",
                )
        return _tree.structure(_describe_leaf, (self.args, self.kwargs))


def _describe_leaf(leaf: Any) -> Any:
    if isinstance(leaf, float):
        return float
    if isinstance(leaf, Spec):
        raise located(
            DTypeError, "a tw.Spec has no elements to compute with", "pass it to .compile"
        )
    if _native.is_array(leaf):
        info = ArrayInfo.of(leaf)
        return info.dtype, len(info.shape), info.gpu
    return type(leaf), leaf


@dataclass(frozen=True)
class Graph:
    programs: Any  # which hold one program
    # The nesting of the results; None if there is just one array.
    tree: ResultTree | None


def new_trace(function: Callable[..., Any], **settings: Any) -> Trace:
    name = re.sub(r"\W", "", getattr(function, "__name__", ""), flags=re.ASCII)
    return Trace(name or "function", **settings)


def capture(
    function: Callable[..., Any], arguments: Arguments, patterns: Sequence[Pattern], trace: Trace
) -> Graph:
    """Traces `function`, with an argument of the next pattern in place of each array."""
    names, remaining = (name for name, _ in arguments.operands), iter(patterns)
    results: list[Any] = []

    def parameter(leaf: Any) -> Any:
        if isinstance(leaf, float):
            return Array(trace.builder.scalar_argument(next(names)))
        if _is_parameter(leaf):
            return Array(trace.argument(next(names), next(remaining)), is_argument=True)
        return leaf

    def result(leaf: Any) -> Any:
        if isinstance(leaf, Size) and (value := trace.value_of(leaf.expression)) is not None:
            return value
        if not isinstance(leaf, (Array, Size)) and not _native.is_array(leaf):
            return leaf
        results.append(node_of(leaf))
        return Slot(len(results) - 1)

    with trace.activate():
        args, kwargs = _tree.map_leaves(parameter, (arguments.args, arguments.kwargs))
        template = _tree.map_leaves(result, function(*args, **kwargs))
    if not results:
        raise located(TraceError, "the traced function returns no array")
    for node in results:
        trace.builder.result(node)
    programs = _native.Programs.take(trace.builder.finish())
    return Graph(programs, None if isinstance(template, Slot) else ResultTree(template))
