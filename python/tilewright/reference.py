"""Checks results against the reference evaluator, which works out the tolerance by itself.

y = dense(x, w, b)
verdict = tw.reference.check(dense, (x, w, b), y)
assert verdict.passed, verdict.message
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tilewright import _native, _tree
from tilewright._capture import Arguments
from tilewright._errors import InputError, located
from tilewright._frameworks import to_numpy
from tilewright._jit import Function, Runnable, unbind
from tilewright._module import Source

__all__ = ["Verdict", "check", "evaluate", "poison"]


class Verdict(NamedTuple):
    passed: bool
    # Of the element that used the greatest share of its tolerance.
    worst_error: float
    tolerance: float
    message: str

    def __bool__(self) -> bool:
        return self.passed


def _graph_and_operands(function: Runnable, args: tuple[Any, ...]) -> tuple[Source, Any, list[Any]]:
    function, args = unbind("tw.reference", function, args)
    if isinstance(function, Function):
        arguments = Arguments(function._function, args, {})
        with function._lock():
            found = function._specialize(arguments)
        source, program, operands = (
            found.source,
            found.source.programs[0],
            found.operands(arguments),
        )
    elif function._source is None:
        raise located(InputError, "a loaded module does not hold the graph to check against")
    else:
        given, _, order = function._operands(args, {})
        source, program, operands = function._source, function._program(), [given[i] for i in order]
    return source, program, [x if isinstance(x, float) else to_numpy(x) for x in operands]


def evaluate(function: Runnable, args: Sequence[Any]) -> tuple[np.ndarray, ...]:
    """The results of `function(*args)`, computed in float64 and rounded once, as a flat tuple."""
    source, program, inputs = _graph_and_operands(function, tuple(args))
    shapes = _native.result_shapes(program.signature, inputs)
    dtypes = [result.dtype for result in program.signature.results]
    outputs = tuple(map(np.empty, shapes, dtypes))
    with source.lock():
        _native.evaluate(program, inputs, outputs)
    return outputs


def check(function: Runnable, args: Sequence[Any], results: Any) -> Verdict:
    """Whether `results` are a right answer to `function(*args)`, whoever computed them."""
    source, program, inputs = _graph_and_operands(function, tuple(args))
    outputs = [to_numpy(leaf) for _, leaf in _tree.leaves(results) if _native.is_array(leaf)]
    allows_tf32 = source.options.get("precision") == "tf32"
    has_schedule = source.options.get("schedule") is not None
    with source.lock():
        return Verdict(*_native.check(program, inputs, outputs, allows_tf32, has_schedule))


def poison(array: Any) -> None:
    """Fills a host array, meant for `out=`, with a pattern that `check` knows as never written."""
    _native.poison(array)
