"""The exceptions, and the place in the user's code that they point at."""

import os
import sys
from types import CodeType
from typing import TypeVar


class Error(Exception):
    """Any fault that Tilewright reports."""


class InputError(Error, ValueError):
    """A file, an argument or an option is wrong."""


class ShapeError(Error, ValueError):
    """Shapes do not fit an operation or a compiled signature."""


class DTypeError(Error, TypeError):
    """An element type does not fit an operation or a compiled signature."""


class IndexingError(Error, IndexError):
    """An index is out of range."""


class TraceError(Error, TypeError):
    """A traced function asked for something that is not known until it runs."""


class UnsupportedError(Error, NotImplementedError):
    """The program is valid, but Tilewright cannot compile it."""


class ScheduleError(Error, ValueError):
    """A schedule is malformed or illegal, or matches no kernel."""


class DeviceError(Error, RuntimeError):
    """A device, its driver or one of its tools is missing or has failed."""


class OutOfMemoryError(DeviceError, MemoryError):
    """The host or a device has too little memory left."""


class SimulationError(Error, RuntimeError):
    """The simulator found a fault in a kernel."""


class InternalError(Error, RuntimeError):
    """A bug in Tilewright."""


_PACKAGE = os.path.dirname(__file__) + os.sep
_ErrorT = TypeVar("_ErrorT", bound=Error)
Place = tuple[str, int, int]


# By the code's id, since hashing code takes as long as reading its positions.
_positions: dict[int, tuple[CodeType, list[tuple[int, int]]]] = {}
_MOST_REMEMBERED = 64


def _positions_in(code: CodeType) -> list[tuple[int, int]]:
    """The line and column of each instruction. Python finds one only by reading all before it."""
    if (known := _positions.get(id(code))) is None:
        if len(_positions) >= _MOST_REMEMBERED:
            _positions.clear()
        places = [(line or 0, (column or 0) + 1) for line, _, column, _ in code.co_positions()]
        known = _positions[id(code)] = code, places
    return known[1]


def file_name(path: str | os.PathLike[str]) -> str:
    """As messages show it. A path need not be UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def user_location() -> Place:
    """The file, line and column of the innermost caller outside this package."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    line, column = _positions_in(frame.f_code)[frame.f_lasti // 2]
    return file_name(frame.f_code.co_filename), line, column


def located(
    kind: type[_ErrorT], message: str, note: str = "", place: Place | None = None
) -> _ErrorT:
    """An error at the user's line, in the form that the compiler's own have."""
    file, line, column = place or user_location()
    return kind(f"{file}:{line}:{column}: error: {message}" + (f"\nnote: {note}" if note else ""))
