"""Compiled modules: made from a traced function or a file, saved, loaded and called."""

import functools
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Unpack

from tilewright import _native, _tree
from tilewright._dtypes import as_dtype
from tilewright._errors import DTypeError, InputError, located
from tilewright._layout import Spec
from tilewright._locks import ProcessLock
from tilewright._options import (
    Options,
    check_options,
    compile_options,
    device_for,
    named_targets,
    resolve_targets,
)
from tilewright._plan import (
    Plan,
    ResultTree,
    Slot,
    common_gpu,
    is_operand,
    own_keywords,
    result_home,
)

PathLike = str | os.PathLike[str]

_STORED_STAGES = {
    "ptx": "portable_code",
    "cubin": "code",
    "hsaco": "code",
    "spirv": "code",
    "tilebc": "tile_bytecode",
}
_BACKENDS_OF_STAGE = {
    **dict.fromkeys(("ptx", "cubin", "sass"), ("cuda", "cutile")),
    **dict.fromkeys(("cutile", "tilebc"), ("cutile",)),
    "hsaco": ("rocm",),
    "spirv": ("xe",),
    "llvm": ("cpu", "cuda", "rocm", "xe"),
}


@dataclass(frozen=True)
class Kernel:
    name: str
    axes: tuple[str, ...]
    # Of the axes. A symbolic one is given as text.
    sizes: tuple[int | str, ...]
    # One for each guarded alternative, in the form that `schedule=` takes.
    schedules: tuple[dict[str, Any], ...]


def _extents(sizes: list[Any], symbols: list[str]) -> tuple[int | str, ...]:
    return tuple(size.text(symbols) if size.constant is None else size.constant for size in sizes)


class Source:
    """What a module was compiled from. Its graphs are for one thread at a time."""

    def __init__(self, programs: Any, options: Options, targets: list[str]) -> None:
        self.programs = programs
        self.options = options
        self.targets = targets
        self.lock = ProcessLock()
        # The arguments, such as ints, that a traced function was specialized on.
        self.fixed: list[Any] = []

    def compile_options(self, targets: list[str]) -> Any:
        return compile_options(self.programs, self.options, targets)

    def compile(self) -> Any:
        with self.lock():
            return _native.compile(self.programs, self.compile_options(self.targets))


# What tw.tune needs of a call: the source, its program, the operands and the device.
Tunable = tuple[Source, Any, list[Any], str]


class _ModuleResults(ResultTree):
    """One array, or a tuple. `out=` is for those results that are not written to an argument."""

    def __init__(self, results: list[Any]) -> None:
        fresh = sum(result.tied_argument is None for result in results)
        super().__init__(Slot(0) if fresh == 1 else tuple(map(Slot, range(fresh))))

    def build(self, results: list[Any]) -> Any:
        return results[0] if len(results) == 1 else tuple(results)


_LIST_NOTE = "each number of a list counts as an argument; for an array, pass np.asarray of it"


def _is_number_list(argument: Any) -> bool:
    leaves = _tree.leaves(argument) if isinstance(argument, list) else []
    return any(isinstance(leaf, (int, float)) for _, leaf in leaves)


class Module(_native.Dispatcher):
    """Compiled code, with a variant for each target. Call it with arrays, in order or by name."""

    def __init__(
        self,
        compiled: Any,
        entry: str = "",
        device: str | None = None,
        source: Source | None = None,
    ) -> None:
        super().__init__()
        self._compiled = compiled
        self._entry = entry
        self._device = device
        self._source = source
        self._executables: dict[str, Any] = {}

    @functools.cached_property
    def _function(self) -> Any:
        return self._compiled.function(self._entry)

    @property
    def functions(self) -> list[str]:
        """The names of its functions. `module[name]` picks one of several."""
        return list(self._compiled.function_names)

    def __getitem__(self, name: str) -> "Module":
        self._compiled.function(name)
        return Module(self._compiled, name, self._device, self._source)

    @property
    def targets(self) -> list[str]:
        """The targets that it was compiled for, each with its chip."""
        return [variant.target for variant in self._function.variants]

    @property
    def arguments(self) -> dict[str, Spec | type]:
        """What a call takes, by name and in order: a tw.Spec for an array, or float or int."""
        signature = self._function.signature

        def describe(parameter: Any) -> Spec | type:
            if parameter.is_scalar:
                return float if parameter.symbol is None else int
            return Spec(_extents(parameter.shape, signature.symbols), parameter.dtype)

        return {it.name or str(index): describe(it) for index, it in enumerate(signature.arguments)}

    @property
    def kernels(self) -> list[Kernel]:
        """The kernels for its first target, in the order that they run."""
        symbols = self._function.signature.symbols
        return [
            Kernel(
                name,
                tuple(axes),
                _extents(sizes, symbols),
                tuple(json.loads(schedule) for schedule in schedules if schedule),
            )
            for name, axes, sizes, schedules in self._function.variants[0].kernels
        ]

    def save(self, path: PathLike) -> None:
        """Writes a .twm file, for tw.load, the command and the C API."""
        self._compiled.save(path)

    def emit(self, stage: str, *, target: str | None = None) -> Any:
        """A stage, such as "tile" or "ptx", as text; a binary, such as "cubin", as bytes.

        Of several targets it is for the first that has this stage, unless `target` names another.
        """
        if (held := _native.emit_gpu_modules(self._compiled, stage, target or "")) is not None:
            return held
        variant = self._variant((target,) if target else _BACKENDS_OF_STAGE.get(stage, ()))
        if stage in _STORED_STAGES:
            emitted = getattr(variant, _STORED_STAGES[stage])
        elif self._source is None:
            raise located(InputError, f"a loaded module does not hold the stage {stage!r}")
        else:
            with self._source.lock():
                options = self._source.compile_options([variant.target])
                emitted = _native.emit(self._program(), options, stage)
        return emitted if stage in ("cubin", "hsaco", "spirv", "tilebc") else emitted.decode()

    def _program(self) -> Any:
        assert self._source is not None
        return self._source.programs[self.functions.index(self._function.signature.name)]

    def _variant(self, targets: tuple[str, ...]) -> Any:
        for variant in self._function.variants:
            if not targets or {variant.target, variant.target.partition(":")[0]} & set(targets):
                return variant
        have = ", ".join(self.targets)
        raise located(InputError, f"the module has no code for {targets[0]}, only for {have}")

    def __repr__(self) -> str:
        return f"<tw.Module {', '.join(self.functions)}>"

    def _repeats_fixed_arguments(self, leaves: list[Any]) -> bool:
        """A call may look just like that of `compile`, or leave out what was fixed there."""
        given = [leaf for leaf in leaves if not is_operand(leaf)]
        fixed = self._source.fixed if self._source else []
        if not fixed or len(leaves) == len(self._function.signature.arguments):
            return False
        if given and given != fixed:
            raise located(InputError, f"the module was compiled for {fixed}, but got {given}")
        return True

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The leaves of the arguments by their parameters' names, in the order of the call."""
        signature = self._function.signature
        names = [
            parameter.name or str(index) for index, parameter in enumerate(signature.arguments)
        ]
        positional = [leaf for _, leaf in _tree.leaves(args)]
        named = list(_tree.leaves(kwargs))
        if self._repeats_fixed_arguments([*positional, *(leaf for _, leaf in named)]):
            positional = list(filter(is_operand, positional))
            named = [(name, leaf) for name, leaf in named if is_operand(leaf)]
        if len(positional) > len(names) or sorted(n for n, _ in named) != sorted(
            names[len(positional) :]
        ):
            given = ", ".join([f"{len(positional)} by position", *(name for name, _ in named)])
            raise located(
                InputError,
                f"{signature.name} takes the arguments ({', '.join(names)}), but got {given}",
                _LIST_NOTE if any(map(_is_number_list, [*args, *kwargs.values()])) else "",
            )
        return dict([*zip(names, positional, strict=False), *named])

    def _operands(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[list[Any], int, list[int]]:
        """A call's operands, how many the dispatcher finds, and their order as arguments."""
        bound = self._bind(args, kwargs)
        parameters = {p.name or str(i): p for i, p in enumerate(self._function.signature.arguments)}
        operands = {name: leaf for name, leaf in bound.items() if is_operand(leaf)}
        found = len(operands)
        for name, leaf in bound.items():
            is_scalar = parameters[name].is_scalar
            if is_scalar and isinstance(leaf, int):
                operands[name] = float(leaf)
            elif parameters[name].symbol is not None:
                kind = type(leaf).__name__
                raise located(DTypeError, f"{name} must be an integer, not a {kind}")
            elif name not in operands or is_scalar != isinstance(leaf, float):
                wanted = "a float" if is_scalar else "an array"
                raise located(DTypeError, f"{name} must be {wanted}, not a {type(leaf).__name__}")
        places = {name: place for place, name in enumerate(operands)}
        return list(operands.values()), found, [places[name] for name in parameters]

    def _for_tuning(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tunable:
        """A module without symbolic sizes needs no arguments."""
        if self._source is None:
            raise located(InputError, "tuning needs the source, which a loaded module lacks")
        if not args and not kwargs:
            return self._source, self._program(), [], self._device or ""
        operands, _, order = self._operands(args, own_keywords(kwargs))
        arguments = [operands[index] for index in order]
        names = [parameter.name for parameter in self._function.signature.arguments]
        gpu = common_gpu(list(zip(names, arguments, strict=True)))
        return self._source, self._program(), arguments, device_for(self._device, gpu)

    def _compile_again(self) -> None:
        assert self._source is not None
        self._compiled = self._source.compile()
        self.__dict__.pop("_function", None)
        self._executables = {}
        self._forget_plans()

    def _plan(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Plan:
        operands, found, order = self._operands(args, own_keywords(kwargs))
        signature = self._function.signature
        arguments = [operands[index] for index in order]
        shapes = _native.result_shapes(signature, arguments)
        gpu = common_gpu([(p.name, x) for p, x in zip(signature.arguments, arguments, strict=True)])
        device = device_for(self._device, gpu)
        if device not in self._executables:
            self._executables[device] = _native.Executable.load(self._function, device)
        results = signature.results
        is_plain = len(results) == 1 and results[0].tied_argument is None
        tree = None if is_plain else _ModuleResults(results)
        captured = tuple(operands[found:])
        home = result_home(operands, gpu)
        return Plan(self._executables[device], order, captured, (), shapes, tree, *home)


def load(path: PathLike, *, device: str | None = None, entry: str = "") -> Module:
    """Opens a .twm file. It holds native code: trust it as you would a shared library."""
    module = Module(_native.Module.load(path), device=device)
    return module[entry] if entry else module


class ModelProto(Protocol):
    """ONNX's own class, which need not be installed."""

    def SerializeToString(self) -> bytes: ...


def compile(
    path: PathLike | bytes | ModelProto,
    *,
    entry: str = "",
    dtype: Any = None,
    attach: str | Sequence[str] = (),
    **options: Unpack[Options],
) -> Module:
    """Compiles a .toy, .mlir or .onnx file, or an ONNX model as bytes or as a ModelProto.

    `entry` picks one function; `dtype` is for Toy's numbers.
    `attach` adds targets to the file's gpu.modules, each written as after the command's --attach.
    """
    check_options(options)
    if hasattr(path, "SerializeToString"):
        path = path.SerializeToString()
    if not isinstance(path, (str, os.PathLike, bytes)):
        raise located(
            InputError,
            "tw.compile takes a file or an ONNX model",
            "for a function, use tw.jit(f).compile",
        )
    if not isinstance(path, bytes) and os.fspath(path).endswith(".twm"):
        raise located(InputError, f"{path} is compiled already", "open it with tw.load")
    dims = dict(options.get("dims") or {})
    if not isinstance(path, bytes) and _native.holds_gpu_modules(path):
        if dtype is not None or options.get("schedule") or options.get("precision"):
            raise located(InputError, "dtype, schedule and precision do not apply to gpu.modules")
        compiled = _native.compile_gpu_modules(
            path,
            [target for target in named_targets(options) if target],
            [attach] if isinstance(attach, str) else list(attach),
            options.get("device") or "",
            entry,
            dims,
            bool(options.get("cache", True)),
        )
        return Module(compiled, device=options.get("device"))
    if attach:
        name = "the model" if isinstance(path, bytes) else os.fspath(path)
        raise located(InputError, f"{name} has no gpu.module to attach a target to")
    read = _native.Programs.load_model if isinstance(path, bytes) else _native.Programs.load
    programs = read(path, entry, None if dtype is None else as_dtype(dtype), dims)
    source = Source(programs, options, resolve_targets(options, None))
    return Module(source.compile(), device=options.get("device"), source=source)
