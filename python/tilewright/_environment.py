"""What a traced function can read besides its arguments, so that a trace never goes stale.

The walk starts at the function. It follows the globals that its code names, its closure and its
defaults, and from there containers, the attributes that the code names, and the user's other
functions. Each link becomes a guard that every call checks.
"""

import bisect
import contextlib
import dis
import functools
import inspect
import itertools
import sys
import sysconfig
import types
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from tilewright import _native
from tilewright._errors import Error
from tilewright._frameworks import detached, framework_of_array, to_numpy
from tilewright._layout import ArrayInfo


class Read(IntEnum):
    """As Guards::Kind in src/Guards.h."""

    ITEM = 0
    ATTRIBUTE = 1
    LENGTH = 2
    PREDICATE = 3


class Guard(NamedTuple):
    read: Read
    holder: Any
    key: Any = None
    expected: Any = None


# Of a longer container, only the length is checked.
MOST_GUARDED_ITEMS = 1024
# Comparing an array this small costs no more than passing it.
_SMALL_ARRAY_BYTES = 256

_LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_IMPLICIT_NAMES = {"__call__", "__getitem__", "__wrapped__", "forward"}
_NAMES_THAT_READ_ELEMENTS = {"float", "int", "item", "tolist"}
_ATOMS = (int, float, complex, str, bytes, type(None), np.dtype)
_MISSING = object()


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that `code` loads, and every name and string that could be an attribute."""
    loads = {op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL"}
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            inner_loads, inner_names = _names_in(constant)
            loads |= inner_loads
            names |= inner_names
        elif isinstance(constant, str) and constant.isidentifier():
            names.add(constant)
    return frozenset(loads), frozenset(names)


def _package_of(module_name: str | None) -> str:
    return (module_name or "").partition(".")[0]


def _attributes_of(holder: Any) -> set[str]:
    """All that `inspect.getattr_static` can find in it."""
    classes = type(holder).__mro__ + (holder.__mro__ if issubclass(type(holder), type) else ())
    names = set[str]().union(*map(vars, classes))
    with contextlib.suppress(Exception):  # It has none, or is a proxy.
        names.update(object.__getattribute__(holder, "__dict__"))
    return names


class Environment:
    """What `function` and the static arguments `roots` can reach at this moment."""

    def __init__(self, function: Callable[..., Any], roots: Iterable[Any]) -> None:
        self.arrays: list[Any] = []
        self._guards: dict[tuple[Read, int, Any], Guard] = {}
        self._own_package = _package_of(getattr(function, "__module__", None))
        self._names = set(_IMPLICIT_NAMES)
        self._visited: dict[int, Any] = {}
        # Objects with attributes, and the names of those that have not been looked up.
        self._objects: list[tuple[Any, set[str]]] = []
        self._pending = [function, *roots]
        while self._pending:
            while self._pending:
                self._visit(self._pending.pop())
            for holder, unread in self._objects:
                for name in unread & self._names:
                    unread.remove(name)
                    self._visit_attribute(holder, name)

    def guards(self, before: "Environment") -> list[Guard]:
        """All but those on what the function itself changes, such as a count of its traces."""

        def is_unchanged(place: tuple[Read, int, Any], guard: Guard) -> bool:
            earlier = before._guards.get(place)
            return earlier is not None and _native.guards_hold([earlier])

        return [
            guard
            for place, guard in self._guards.items()
            if is_unchanged(place, guard) or _native.is_array(guard.expected)
        ]

    def content_guards(self, read: list[Any], frozen: list[Any]) -> list[Guard]:
        """Guards on the elements of arrays that the function may have computed with as it ran.

        In `x @ (w * 2)`, NumPy doubles a captured `w` while we trace, and we meet only the product.
        `read` are the arrays that we met, and `frozen` those that the user took a snapshot of.
        """
        reachable, met, snapshots = _Memory(self.arrays), _Memory(read), _Memory(frozen)
        has_computed = bool(self._names & _NAMES_THAT_READ_ELEMENTS) or any(
            array not in reachable for array in read
        )
        return [
            Guard(Read.PREDICATE, _Contents(array))
            for array in self.arrays
            if _can_change(array) and array not in snapshots
            if has_computed or (array.nbytes <= _SMALL_ARRAY_BYTES and array not in met)
        ]

    def _is_library(self, module_name: str | None) -> bool:
        package = _package_of(module_name)
        if package == "tilewright" or package in sys.stdlib_module_names:
            return True
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package != self._own_package and file.startswith(_LIBRARY_FOLDERS)

    def _guard(self, read: Read, holder: Any, key: Any, value: Any) -> None:
        self._guards[read, id(holder), key] = Guard(read, holder, key, value)
        self._pending.append(value)

    def _visit(self, value: Any) -> None:
        if id(value) in self._visited:
            return
        self._visited[id(value)] = value
        if isinstance(value, np.generic) or _native.is_array(value):
            self.arrays.append(value)
        elif isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, types.MethodType):
            self._pending += [value.__func__, value.__self__]
        elif isinstance(value, functools.partial):
            self._pending += [value.func, value.args, value.keywords]
        elif isinstance(value, (tuple, list, dict)):
            self._visit_container(value)
        elif isinstance(value, (types.ModuleType, type)):
            if not self._is_library(
                value.__module__ if isinstance(value, type) else value.__name__
            ):
                self._objects.append((value, _attributes_of(value)))
        elif not isinstance(value, _ATOMS):
            self._visit_instance(value)

    def _visit_instance(self, instance: Any) -> None:
        self._objects.append((instance, _attributes_of(instance)))
        if hasattr(type(instance), "__getattr__") and type(instance).__dictoffset__:
            # Like a torch.nn.Module, it is likely to keep further attributes in dictionaries.
            self._pending += [v for v in vars(instance).values() if isinstance(v, dict) and v]

    def _visit_function(self, function: types.FunctionType) -> None:
        if self._is_library(function.__globals__.get("__name__")):
            self._pending.append(getattr(function, "__wrapped__", None))
            return
        loads, names = _names_in(function.__code__)
        self._names |= names
        for name in loads & function.__globals__.keys():
            self._guard(Read.ITEM, function.__globals__, name, function.__globals__[name])
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # not assigned yet
                self._guard(Read.ATTRIBUTE, cell, "cell_contents", cell.cell_contents)
        self._pending += [function.__defaults__, function.__kwdefaults__]

    def _visit_container(self, container: tuple[Any, ...] | list[Any] | dict[Any, Any]) -> None:
        is_short = len(container) <= MOST_GUARDED_ITEMS
        if isinstance(container, tuple):
            self._pending += container if is_short else ()
            return
        self._guard(Read.LENGTH, container, None, len(container))
        if is_short:
            items = container.items() if isinstance(container, dict) else enumerate(container)
            for key, item in list(items):
                self._guard(Read.ITEM, container, key, item)

    def _visit_attribute(self, holder: Any, name: str) -> None:
        found = inspect.getattr_static(holder, name, _MISSING)
        if isinstance(found, property):
            self._pending.append(found.fget)
        elif isinstance(found, (staticmethod, classmethod)):
            self._pending.append(found.__func__)
        elif found is not _MISSING:
            with contextlib.suppress(Exception):  # from a descriptor that the trace may never read
                value = getattr(holder, name)
                if value is getattr(holder, name):
                    self._guard(Read.ATTRIBUTE, holder, name, value)
                else:  # a method, which is bound anew each time
                    self._pending.append(found)


def _bytes_of(array: Any) -> range:
    """The addresses of its elements; none for a scalar, or for an array that we cannot read."""
    if not isinstance(array, np.generic):
        with contextlib.suppress(Error):
            return ArrayInfo.of(detached(array)).byte_range()
    return range(0)


def _can_change(array: Any) -> bool:
    framework = framework_of_array(array)
    return bool(_bytes_of(array)) and (framework is None or framework.is_mutable)


class _Memory:
    """Contains some arrays, and their views."""

    def __init__(self, arrays: list[Any]) -> None:
        self._ids = set(map(id, arrays))
        ranges = sorted((r.start, r.stop) for r in map(_bytes_of, arrays))
        self._starts = [start for start, _ in ranges]
        # How far the first so many reach.
        self._reaches = [0, *itertools.accumulate((stop for _, stop in ranges), max)]

    def __contains__(self, array: Any) -> bool:
        if id(array) in self._ids:
            return True
        own = _bytes_of(array)
        return own.start < self._reaches[bisect.bisect_left(self._starts, own.stop)]


class _Contents:
    """True while an array holds the bits that it held at first."""

    def __init__(self, array: Any) -> None:
        self._array = array
        self._snapshot = self._bits().copy()

    def _bits(self) -> np.ndarray:
        view = to_numpy(self._array)
        return view.view(f"u{view.itemsize}")

    def __call__(self) -> bool:
        return bool(np.array_equal(self._bits(), self._snapshot))
