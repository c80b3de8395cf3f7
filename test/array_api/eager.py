"""An eager array namespace over Tilewright, for the public array-api-tests suite.

Whatever one of the suite's test files calls is compiled by tw.jit and run. What its helpers and
Hypothesis call, to make inputs and to compare results, goes to NumPy: that is quick, and Tilewright
does not judge itself. So does a function that Tilewright lacks, whose own test is skipped.
"""

import operator
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import hypothesis
import numpy as np
import pytest

import tilewright as tw

__array_api_version__ = tw.__array_api_version__
# Tilewright has no complex types, but the suite cannot start without one.
complex128 = np.dtype(np.complex128)

# These move data into and out of the namespace, which a traced function never does.
FROM_NUMPY = {"asarray", "from_dlpack"}
# These give no arrays, so they need no trace.
UNTRACED = {tw.broadcast_shapes, tw.can_cast, tw.finfo, tw.iinfo, tw.isdtype, tw.result_type}


def replaced(tree: Any, kind: Any, replace: Callable[[Any], Any]) -> Any:
    if isinstance(tree, kind):
        return replace(tree)
    if isinstance(tree, dict):
        return {key: replaced(item, kind, replace) for key, item in tree.items()}
    if type(tree) in (list, tuple):
        return type(tree)(replaced(item, kind, replace) for item in tree)
    return tree


def wrapped(results: Any) -> Any:
    return replaced(results, np.ndarray | np.generic, Array)


def direct(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    args, kwargs = replaced((args, kwargs), Array, lambda x: x.data)
    with np.errstate(all="ignore"):
        return wrapped(function(*args, **kwargs))


def reject_complex(operands: Any) -> None:
    def check(x: Any) -> None:
        if np.result_type(x.dtype if isinstance(x, Array) else x).kind != "c":
            return
        if hypothesis.currently_in_test_context():
            hypothesis.reject()
        pytest.skip("Tilewright has no complex types")

    replaced(operands, Array | np.dtype | complex, check)


def compiled(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Arrays become the program's arguments, and all else is fixed in it."""
    reject_complex((args, kwargs))
    arrays: list[np.ndarray] = []
    replaced((args, kwargs), Array, lambda x: arrays.append(x.data))

    def program(*traced: Any) -> Any:
        rest = iter(traced)
        positional, named = replaced((args, kwargs), Array, lambda _: next(rest))
        results = function(*positional, **named)
        # A program must return an array, which unstack of an empty one does not.
        return results, tw.zeros(()) if isinstance(results, tuple) and not results else None

    return wrapped(tw.jit(program, cache=False)(*arrays)[0])


def calling_file() -> str:
    """The name of the nearest file on the stack but this one."""
    frame: Any = sys._getframe()
    while frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return Path(frame.f_code.co_filename).name


def run(ours: Any, numpys: Any, *args: Any, **kwargs: Any) -> Any:
    if ours is None and f"::test_{numpys.__name__}" in os.environ.get("PYTEST_CURRENT_TEST", ""):
        pytest.skip(f"Tilewright has no {numpys.__name__}")
    if ours is None or not calling_file().startswith("test_"):
        return direct(numpys, *args, **kwargs)
    if ours in UNTRACED:
        reject_complex((args, kwargs))
        return direct(ours, *args, **kwargs)
    return compiled(ours, *args, **kwargs)


class Array:
    device = None

    def __init__(self, data: Any) -> None:
        self.data = np.asarray(data)

    def __getattr__(self, name: str) -> Any:
        if name in ("T", "mT"):
            return run(operator.attrgetter(name), operator.attrgetter(name), self)
        if name in ("dtype", "shape", "ndim", "size"):
            return getattr(self.data, name)
        raise AttributeError(name)

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        return sys.modules[__name__]

    def __getitem__(self, index: Any) -> Any:
        # All other tests index only to read results, one element at a time.
        execute = compiled if calling_file() == "test_array_object.py" else direct
        return execute(operator.getitem, self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        direct(operator.setitem, self, index, value)


def define_operator(name: str, function: Callable[..., Any]) -> None:
    def method(*operands: Any) -> Any:
        # test_outer multiplies elements one by one, to make its expected result.
        is_tested = calling_file() != "test_linalg.py" or name == "matmul"
        return run(function, function, *operands) if is_tested else direct(function, *operands)

    setattr(Array, f"__{name}__", method)


def define_arithmetic(name: str) -> None:
    plain, update = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")
    define_operator(name, plain)
    define_operator(f"r{name}", lambda x, y: plain(y, x))
    # A program cannot write its arguments.
    define_operator(f"i{name}", lambda x, y: update(x.copy(), y))


def define_conversion(name: str) -> None:
    setattr(Array, f"__{name}__", lambda x: getattr(x.data, f"__{name}__")())


for _name in [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
]:
    define_arithmetic(_name)
for _name in ["abs", "neg", "pos", "invert", "eq", "ne", "lt", "le", "gt", "ge"]:
    define_operator(_name, getattr(operator, _name))
for _name in ["bool", "int", "float", "complex", "index", "repr"]:
    define_conversion(_name)


def counterpart(ours: Any, numpys: Any, name: str) -> Any:
    """The namespace's `name`: a function of `ours` made eager, or a type or a constant as it is."""
    theirs = getattr(numpys, name)
    own = getattr(ours, name, None)
    if not callable(theirs) or theirs in np.sctypeDict.values():
        return getattr(ours, name)

    def function(*args: Any, **kwargs: Any) -> Any:
        if name in FROM_NUMPY:
            return direct(theirs, *args, **kwargs)
        return run(own, theirs, *args, **kwargs)

    return function


linalg = SimpleNamespace(
    **{
        name: counterpart(tw.linalg, np.linalg, name)
        for name in np.linalg.__all__
        if name.islower()
    }
)


def repeat(x: Array, repeats: Any, /, **options: Any) -> Any:
    """The counts decide the result's shape, so they are fixed in the program."""
    counts = repeats.data.tolist() if isinstance(repeats, Array) else repeats
    return run(tw.repeat, np.repeat, x, counts, **options)


def __getattr__(name: str) -> Any:
    return counterpart(tw, np, name)
