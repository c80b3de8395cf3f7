"""PyTorch's symbolic integers as tw.Size. Each of its symbols becomes one of the builder's."""

import functools
import math
import operator
from collections.abc import Callable, Container
from typing import Any

import sympy
import torch
from torch.utils._sympy import functions

from tilewright._size import Size, expression_of, size_from
from tilewright._trace import current_trace

NUMBERS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)


def _method(name: str) -> Callable[[Any, Any], Any]:
    return lambda a, b: size_from(getattr(expression_of(a), name)(expression_of(b)))


_OPERATIONS: dict[type, Callable[[Any, Any], Any]] = {
    sympy.Add: operator.add,
    sympy.Mul: operator.mul,
    sympy.Pow: lambda base, count: math.prod([base] * count),
    functions.FloorDiv: operator.floordiv,
    functions.CleanDiv: operator.floordiv,
    functions.Mod: operator.mod,
    functions.PythonMod: operator.mod,
    functions.Min: _method("lesser"),
    functions.Max: _method("greater"),
}


class SymbolicInt(Size):
    """It keeps PyTorch's own form, which can be compared: PyTorch then guards on the answer."""

    __slots__ = ("original",)

    def __init__(self, expression: Any, original: Any) -> None:
        super().__init__(expression)
        self.original = original


def original_of(size: Any) -> Any:
    return size.original if isinstance(size, SymbolicInt) else size


def symbol_of(number: Any) -> Any:
    """The symbol that `number` is, if it is one that can be a size."""
    if not isinstance(number, torch.SymInt) or number.node.hint is None:
        return None
    term = number.node.expr
    return term if term.is_Symbol and number.node.shape_env.bound_sympy(term).lower >= 0 else None


def is_size(number: Any, symbols: Container[Any]) -> bool:
    """Whether size_of() can spell it, with these symbols alone."""

    def is_spelled(term: Any) -> bool:
        if term.is_Atom:
            return term.is_Integer or term in symbols
        if term.is_Pow and not (term.exp.is_Integer and term.exp > 0):
            return False
        return type(term) in _OPERATIONS and all(map(is_spelled, term.args))

    return is_spelled(number.node.expr) if isinstance(number, torch.SymInt) else type(number) is int


def size_of(number: Any) -> Any:
    def spell(term: Any) -> Any:
        if term.is_Atom:
            return int(term) if term.is_Integer else Size(current_trace().extent(term.name))
        return functools.reduce(_OPERATIONS[type(term)], map(spell, term.args))

    if isinstance(number, int):
        return number
    size = spell(number.node.expr)
    return size if isinstance(size, int) else SymbolicInt(size.expression, number)


def shape_of(tensor: Any) -> tuple[Any, ...]:
    """Only the constant 1 broadcasts here, so a size that is 1 now must stay so."""
    return tuple(
        1 if example_of(size) == 1 and size == 1 else size_of(size) for size in tensor.shape
    )


def example_of(number: Any) -> int:
    """Its value in the call that PyTorch traced."""
    return int(number.node.hint if isinstance(number, torch.SymInt) else number)
