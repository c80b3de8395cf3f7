"""tw.jit: traces a function for the arguments that it is called with, compiles it and runs it."""

import functools
import inspect
import types
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Unpack, overload

from tilewright import _native
from tilewright._capture import Arguments, Graph, capture, new_trace
from tilewright._environment import Environment, Guard
from tilewright._errors import Error, InputError, ShapeError, TraceError, located
from tilewright._frameworks import detached
from tilewright._layout import ArrayInfo, History, Pattern, Spec, match
from tilewright._locks import ProcessLock
from tilewright._module import Module, Source, Tunable
from tilewright._options import Options, check_options, device_for, resolve_targets
from tilewright._plan import CALL_KEYWORDS, Plan, common_gpu, own_keywords, result_home
from tilewright._trace import Trace


def _exact_patterns(arrays: list[Any]) -> list[Pattern]:
    return [Pattern.exactly(ArrayInfo.of(array)) for array in arrays]


@dataclass
class Specialization:
    """One trace, and the calls that it is good for."""

    patterns: list[Pattern]
    graph: Graph
    captured: list[Any]
    captured_patterns: list[Pattern]
    guards: tuple[Guard, ...]
    source: Source
    gpu: str | None
    executable: Any = None

    def is_current(self) -> bool:
        return _native.guards_hold(self.guards) and (
            _exact_patterns(self.captured) == self.captured_patterns
        )

    def operands(self, arguments: Arguments) -> list[Any]:
        return [operand for _, operand in arguments.operands] + self.captured

    def result_shapes(self, arguments: Arguments) -> list[list[int]]:
        signature = self.graph.programs[0].signature
        shapes: list[list[int]] = _native.result_shapes(signature, self.operands(arguments))
        return shapes

    def accepts(self, arguments: Arguments, exact: list[Pattern]) -> bool:
        if match(self.patterns, exact) is None:
            return False
        try:
            self.result_shapes(arguments)
        except ShapeError:  # a constraint between symbols
            return False
        return True


@dataclass
class _Family:
    """The calls that differ only in sizes and layouts."""

    history: History
    specializations: list[Specialization] = field(default_factory=list)


class Function(_native.Dispatcher):
    """A function under tw.jit. A call also takes `out=` for its results, and a CUDA `stream=`."""

    # These are the function's.
    __name__: str
    __qualname__: str

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        super().__init__()
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._options = options
        self._families: dict[Hashable, _Family] = {}
        self._lock = ProcessLock()

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        """Like a plain function, it is pickled by name."""
        return str(self.__qualname__)

    def __repr__(self) -> str:
        return f"tw.jit({self._function!r})"

    def compile(self, *args: Any, **kwargs: Any) -> Module:
        """Compiles for arguments like these, of which any array may be a tw.Spec.

        The module takes the arrays and floats. All else is fixed, and captured arrays are copied
        into it. The options of tw.jit may be given here too.
        """
        signature = inspect.signature(self._function)
        given = (kwargs.keys() & Options.__annotations__.keys()) - signature.parameters.keys()
        options: Any = self._options | {name: kwargs.pop(name) for name in given}
        check_options(options)
        bound = signature.bind(*args, **kwargs)
        arguments = Arguments(self._function, bound.args, bound.kwargs)
        patterns = _declared_patterns(arguments, dict(options.get("dims") or {}))
        gpu = common_gpu([(n, detached(x)) for n, x in arguments.arrays if not isinstance(x, Spec)])
        trace = new_trace(self._function, gpu=gpu, takes_snapshots=True, sizes={})
        source = _source(capture(self._function, arguments, patterns, trace), options, gpu)
        source.fixed = [leaf for _, leaf in arguments.statics]
        return Module(source.compile(), device=options.get("device"), source=source)

    def _plan(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Plan | None:
        """For the dispatcher. None means that the call is part of another function's trace."""
        arguments = Arguments(self._function, args, own_keywords(kwargs))
        if arguments.are_traced():
            return None
        with self._lock():
            found = self._specialize(arguments)
            if found.executable is None:
                device = device_for(self._options.get("device"), found.gpu)
                found.executable = _native.Executable.load(
                    found.source.compile().function(""), device
                )
        operands = found.operands(arguments)
        return Plan(
            found.executable,
            range(len(operands)),
            tuple(found.captured),
            found.guards,
            found.result_shapes(arguments),
            found.graph.tree,
            *result_home(operands, found.gpu),
        )

    def _for_tuning(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tunable:
        arguments = Arguments(self._function, args, own_keywords(kwargs))
        with self._lock():
            found = self._specialize(arguments)
        device = device_for(self._options.get("device"), found.gpu)
        return found.source, found.source.programs[0], found.operands(arguments), device

    def _compile_again(self) -> None:
        with self._lock():
            for family in self._families.values():
                for known in family.specializations:
                    known.executable = None
            self._forget_plans()

    def _inline(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if any(kwargs.get(name) is not None for name in CALL_KEYWORDS):
            raise located(TraceError, "out= and stream= belong to the outermost call of tw.jit")
        return self._function(*args, **own_keywords(kwargs))

    def _specialize(self, arguments: Arguments) -> Specialization:
        names = [name for name, _ in arguments.arrays]
        family = self._families.setdefault(arguments.family(), _Family(History(names)))
        current = [known for known in family.specializations if known.is_current()]
        if len(current) < len(family.specializations):
            family.specializations = current
            self._forget_plans()

        exact = _exact_patterns([array for _, array in arguments.arrays])
        for known in current:
            if known.accepts(arguments, exact):
                return known
        gpu = common_gpu(arguments.operands)
        fresh = self._trace_symbolic(arguments, exact, family.history, gpu)
        fresh = fresh or self._trace(arguments, exact, {}, gpu)[0]
        family.history.record(exact)
        family.specializations.append(fresh)
        return fresh

    def _trace_symbolic(
        self, arguments: Arguments, exact: list[Pattern], history: History, gpu: str | None
    ) -> Specialization | None:
        """Traces with symbols for the sizes that keep changing, if there are any and that works."""
        while (patterns := history.generalize(exact)) != exact:
            try:
                fresh, trace = self._trace(arguments, patterns, match(patterns, exact) or {}, gpu)
            except (Error, TypeError):  # which a trace with plain numbers either avoids or repeats
                return None
            if not trace.pinned:
                return fresh if fresh.accepts(arguments, exact) else None
            history.pinned |= trace.pinned
        return None

    def _trace(
        self, arguments: Arguments, patterns: list[Pattern], sizes: dict[str, int], gpu: str | None
    ) -> tuple[Specialization, Trace]:
        statics = [leaf for _, leaf in arguments.statics]
        before = Environment(self._function, statics)
        trace = new_trace(self._function, gpu=gpu, takes_snapshots=False, sizes=sizes)
        graph = capture(self._function, arguments, patterns, trace)
        after = Environment(self._function, statics)
        guards = (*after.guards(before), *after.content_guards(trace.read, trace.frozen))
        captured = trace.captured, _exact_patterns(trace.captured)
        source = _source(graph, self._options, gpu)
        return Specialization(patterns, graph, *captured, guards, source, gpu), trace


# What can be profiled, tuned and checked. A method is one under tw.jit.
Runnable = Function | Module | types.MethodType


def unbind(
    user: str, function: Runnable, args: tuple[Any, ...]
) -> tuple[Function | Module, tuple[Any, ...]]:
    """The same call, with a method's instance among its arguments. `user` is named in the error."""
    called: Any = function
    if isinstance(function, types.MethodType):
        called, args = function.__func__, (function.__self__, *args)
    if not isinstance(called, (Function, Module)):
        raise located(
            InputError,
            f"{user} takes a jitted function or a module, not a {type(called).__name__}",
            "wrap a function in tw.jit first",
        )
    return called, args


def _source(graph: Graph, options: Options, gpu: str | None) -> Source:
    # A trace has put the values of `dims` in place already.
    return Source(graph.programs, {**options, "dims": None}, resolve_targets(options, gpu))


def _declared_patterns(arguments: Arguments, dims: dict[str, int]) -> list[Pattern]:
    arrays = [array for _, array in arguments.arrays]
    named = {size for array in arrays if isinstance(array, Spec) for size in array.shape}
    for name in dims.keys() - named:
        raise located(InputError, f"dims names {name!r}, but no tw.Spec has a size of that name")
    return [
        Pattern.of_spec(array, dims)
        if isinstance(array, Spec)
        else Pattern.exactly(ArrayInfo.of(detached(array)))
        for array in arrays
    ]


@overload
def jit(function: Callable[..., Any], /, **options: Unpack[Options]) -> Function: ...
@overload
def jit(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Function]: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Compiles a function of arrays when it is called. Use it as `@tw.jit` or `@tw.jit(...)`.

    The options are target=, device=, precision=, dims=, schedule= and cache=.
    """
    check_options(options)
    if function is None:
        return functools.partial(jit, **options)
    if not callable(function):
        raise located(InputError, f"tw.jit takes a function, not a {type(function).__name__}")
    return Function(function, options)
