"""The options that `jit` and `compile` share."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from tilewright import _native
from tilewright._errors import DeviceError, Error, InputError, ScheduleError, file_name, located
from tilewright._schedule import Schedule


class Options(TypedDict, total=False):
    # Such as "cpu" or "cuda:sm_90a", or several. By default, it follows the device.
    target: str | Sequence[str] | None
    # "cpu", "cuda", "cuda:1", "hip", "opencl" or "sim".
    # By default, where the arrays are, or the target's first.
    device: str | None
    # "tf32" lets f32 dots round their factors to TF32.
    precision: str | None
    # Values for symbolic sizes, by name.
    dims: Mapping[str, int] | None
    # One schedule, or one for each kernel by name: a tw.Schedule, or JSON as a dictionary, as
    # text or in a file.
    schedule: Schedule | Mapping[str, Any] | str | os.PathLike[str] | None
    # False skips the cache of compiled modules on disk.
    cache: bool


def check_options(options: Options) -> None:
    for name in options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise located(InputError, f"there is no option {name!r}", f"the options are {known}")
    if options.get("precision") not in (None, "f32", "tf32"):
        raise located(InputError, f"precision={options['precision']!r} is not 'f32' or 'tf32'")
    if not all(
        isinstance(name, str) for name in [options.get("device") or "", *named_targets(options)]
    ):
        raise located(
            InputError, "a target or a device is a string, such as 'cuda:sm_90a' or 'sim'"
        )
    if not named_targets(options):
        raise located(InputError, "the list of targets is empty")
    for name, size in (options.get("dims") or {}).items():
        if not isinstance(size, int) or not 0 <= size < 2**63:
            raise located(
                InputError, f"dims gives {name!r} the value {size!r}, which is not a size"
            )


def named_targets(options: Options) -> list[str]:
    target: Any = options.get("target")
    return list(target) if isinstance(target, (list, tuple)) else [target or ""]


def device_for(named: str | None, gpu: str | None) -> str:
    """The device to run on, given where the arrays are. Empty leaves the choice to the target."""
    if gpu is None:
        return named or ""
    if named not in (None, gpu, gpu.partition(":")[0]):
        raise located(DeviceError, f"the arrays are on {gpu}, but the device is {named!r}")
    return gpu


def resolve_targets(options: Options, gpu: str | None) -> list[str]:
    device = device_for(options.get("device"), gpu)
    targets = named_targets(options)

    def resolve(target: str) -> str:
        try:
            return str(_native.resolve_target(target, device))
        except Error:
            if len(targets) == 1:
                raise
            # Of several targets, not all need be for this device.
            return str(_native.resolve_target(target, ""))

    return [resolve(target) for target in targets]


def _bind_schedules(given: Any, kernels: Callable[[], list[Any]]) -> Any:
    """`given`, with each tw.Schedule in it as the JSON for its kernel."""
    named = {"": given} if isinstance(given, Schedule) else given
    if not isinstance(named, Mapping) or not any(isinstance(it, Schedule) for it in named.values()):
        return given
    spaces = {space.kernel: space for space in kernels()}
    # Kernels that prepare for another come before it. A matmul may be the only kernel once a
    # schedule has fused the others into it.
    latest_first = reversed(spaces.values())
    spaces[""] = max(latest_first, key=lambda it: it.kernel.startswith("matmul"), default=None)
    return {
        name: json.loads(it._follow(spaces.get(name))[0]) if isinstance(it, Schedule) else it
        for name, it in named.items()
    }


def _schedule_json(schedule: Any) -> tuple[str, str]:
    """The text, and the name that errors call it."""
    if schedule is None:
        return "", ""
    if isinstance(schedule, str) and schedule.lstrip().startswith("{"):
        return schedule, "<schedule>"
    try:
        if isinstance(schedule, (str, os.PathLike)):
            with open(schedule, encoding="utf-8") as file:
                return file.read() or " ", file_name(schedule)
        return json.dumps(schedule), "<schedule>"
    except (OSError, TypeError, ValueError) as error:
        raise located(ScheduleError, f"cannot read the schedule: {error}") from None


def compile_options(programs: Any, options: Options, targets: list[str]) -> Any:
    def with_schedule(schedule: Any) -> Any:
        return _native.CompileOptions(
            targets,
            dict(options.get("dims") or {}),
            *_schedule_json(schedule),
            options.get("precision") == "tf32",
            bool(options.get("cache", True)),
        )

    def kernels() -> Any:
        return _native.list_kernels(programs, with_schedule(None))

    return with_schedule(_bind_schedules(options.get("schedule"), kernels))


def describe_device(name: str) -> str:
    """What a device such as "cpu" or "hip:1" is here. Raises tw.DeviceError if there is none."""
    return str(_native.describe_device(name))


def thread_count() -> int:
    """How many threads kernels use on the CPU. TILEWRIGHT_NUM_THREADS limits it."""
    return int(_native.thread_count())
