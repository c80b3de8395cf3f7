"""tw.profile: how fast each kernel is, how fast it could be, and what holds it back."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from tilewright import _native, _tree
from tilewright._errors import InputError, TraceError, located
from tilewright._jit import Runnable, unbind
from tilewright._module import PathLike
from tilewright._plan import is_operand, own_keywords


@dataclass(frozen=True)
class Line:
    file: str
    line: int


@dataclass(frozen=True)
class Spread:
    """Of the samples whose median is reported, in seconds."""

    least: float
    lower_quartile: float
    upper_quartile: float
    samples: int


@dataclass(frozen=True)
class Roofline:
    # The least time that the machine's limits allow, and that as a share of the time taken.
    limit_seconds: float
    share: float
    # "compute" or "memory".
    bound: str
    peak_gflops: float
    peak_gbytes: float


@dataclass(frozen=True)
class Resources:
    # For each thread; the next two are for each block.
    registers: int
    threads: int
    shared_bytes: int
    occupancy: float | None


@dataclass(frozen=True)
class Obstacle:
    reason: str
    remedy: str


@dataclass(frozen=True)
class KernelProfile:
    """What is not known is None: times in the simulator, and a hand-written kernel's work."""

    name: str
    source: list[Line]
    # Of an ONNX model: the names of the nodes that it computes.
    nodes: list[str]
    seconds: float | None
    spread: Spread | None
    flops: int | None
    bytes: int | None
    # Both per second.
    gflops: float | None
    gbytes: float | None
    roofline: Roofline | None
    resources: Resources | None
    # For one call. The report's `unavailable` says why one is None.
    counters: dict[str, float | None]


def _kernel_of(found: dict[str, Any]) -> KernelProfile:
    kinds = {"spread": Spread, "roofline": Roofline, "resources": Resources}
    parts: dict[str, Any] = {key: kind(**found[key]) for key, kind in kinds.items() if found[key]}
    parts["source"] = [Line(**line) for line in found["source"]]
    return KernelProfile(**found | parts)


class Profile:
    """What tw.profile found. It prints as a table."""

    def __init__(self, report: Any) -> None:
        self._report = report
        found = json.loads(report.json())
        self.target: str = found["target"]
        self.device: str = found["device"]
        # Of a whole call, without the time that Python adds.
        self.seconds: float | None = found["seconds"]
        self.kernels = [_kernel_of(kernel) for kernel in found["kernels"]]
        # By a counter's name, or "roofline".
        self.unavailable = {name: Obstacle(**why) for name, why in found["unavailable"].items()}

    def to_json(self) -> str:
        """What `tilewright profile --json` prints."""
        return str(self._report.json())

    def plot(self, path: PathLike) -> None:
        """Draws the roofline, as SVG."""
        self._report.plot(path)

    def trace(self, path: PathLike) -> None:
        """Writes the kernels of a typical call as a trace that Perfetto opens."""
        self._report.trace(path)

    def __repr__(self) -> str:
        return str(self._report.table()).rstrip()


def _names_of(counters: Any) -> list[str]:
    names = counters.split(",") if isinstance(counters, str) else counters
    names = list(names) if isinstance(names, Iterable) else [names]
    for name in names:
        if not isinstance(name, str):
            raise located(InputError, f"counters= takes names, such as 'cycles', not {name!r}")
    return [name.strip() for name in names]


def profile(
    function: Runnable,
    /,
    *args: Any,
    counters: str | Iterable[str] = (),
    seconds: float = 0.3,
    **kwargs: Any,
) -> Profile:
    """Profiles a jitted function, or a module, on these arguments. None of them is written.

    `counters` are names from tw.list_counters. Calls are timed for about `seconds` in all.
    """
    called, args = unbind("tw.profile", function, args)
    if not isinstance(seconds, Real):
        raise located(InputError, f"seconds must be a number above 0, not {seconds!r}")
    names = _names_of(counters)
    plan = called._plan(args, kwargs)
    if plan is None:
        raise located(TraceError, "tw.profile needs real arrays, so it cannot be traced")
    operands = [leaf for _, leaf in _tree.leaves((args, own_keywords(kwargs))) if is_operand(leaf)]
    operands += plan.captured
    arguments = [operands[index] for index in plan.order]
    stream = plan.gpu_memory.handle(kwargs.get("stream")) if plan.gpu_memory else 0
    return Profile(_native.profile(plan.executable, arguments, names, float(seconds), stream))


def list_counters(target: str = "", *, device: str = "") -> dict[str, str]:
    """The counters of a target or a device, each with its meaning. A named chip needs no GPU."""
    return dict(_native.list_counters(target, device))


def cpu_peak() -> float:
    """Measures how many f32 operations all our threads can do in a second."""
    return float(_native.cpu_peak())


def cpu_bandwidth(footprint: int) -> float:
    """Measures the bytes read and written in a second, by a copy that touches `footprint` bytes."""
    if footprint < 0:
        raise located(InputError, f"a footprint cannot be {footprint} bytes")
    return float(_native.cpu_bandwidth(footprint))
