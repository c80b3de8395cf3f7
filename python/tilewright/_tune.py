"""tw.tune: searches for faster schedules, which the function and later compiles then use."""

import json
import os
import sys
import threading
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from tilewright import _native
from tilewright._errors import InputError, located
from tilewright._jit import Runnable, unbind
from tilewright._module import PathLike

if TYPE_CHECKING:  # It is slow to import, and only tuning needs it.
    from concurrent.futures import Executor

_REFRESH_SECONDS = 0.1


@dataclass(frozen=True)
class Trial:
    target: str
    # "timed", "slow" (right, and stopped early), "crashed", "hung", "wrong" or "simulated".
    outcome: str
    seconds: float | None
    detail: str
    schedule: dict[str, Any]


@dataclass(frozen=True)
class TunedKernel:
    # Of all the program's kernels that are the same as this one.
    names: list[str]
    label: str
    # Of an ONNX model: the names of the nodes that they compute.
    nodes: list[str]
    # Under which it is recorded, one for each target.
    keys: list[dict[str, str]]
    # The fastest target, and the schedule that is now used there.
    target: str
    schedule: dict[str, Any] | None
    # From the last race of the two. They are equal unless it has improved.
    default_seconds: float | None
    best_seconds: float | None
    improved: bool
    # Why it was left alone, or why it failed.
    note: str
    failed: bool
    # With those of earlier runs.
    trials: list[Trial]


class TuneResult:
    """What tw.tune found. It prints as a summary."""

    def __init__(self, report: Any) -> None:
        self._report = report
        found = json.loads(report.json())
        self.kernels = [
            TunedKernel(**{**kernel, "trials": [Trial(**trial) for trial in kernel["trials"]]})
            for kernel in found["kernels"]
        ]
        self.trials = [trial for kernel in self.kernels for trial in kernel.trials]
        # How many of the trials were in the records already.
        self.resumed: int = found["resumed"]
        self.seconds: float = found["seconds"]
        # Why jobs had to be sent to the executor again, and how often.
        self.setbacks: dict[str, int] = found["setbacks"]

    @property
    def schedules(self) -> dict[str, Any]:
        """Those that beat their defaults, in the form that `schedule=` takes."""
        return {name: it.schedule for it in self.kernels if it.improved for name in it.names}

    def to_json(self) -> str:
        """What `tilewright tune --json` prints."""
        return str(self._report.json())

    def plot(self, path: PathLike) -> None:
        """Draws the best time against trials, as SVG."""
        self._report.plot(path)

    def __repr__(self) -> str:
        return str(self._report.text()).rstrip()


def _run_job(job: str, attempt: str) -> str:
    """Runs on an executor's worker. `attempt` keeps an executor from reusing an earlier answer."""
    return str(_native.run_tuning_job(job))


class _Sender:
    """Hands the tuner's jobs to an executor, from the tuner's threads."""

    def __init__(self, executor: "Executor") -> None:
        self._executor = executor
        self.stopped = threading.Event()

    def __call__(self, job: str) -> tuple[str | None, str]:
        from concurrent import futures

        try:
            future = self._executor.submit(_run_job, job, os.urandom(8).hex())
            while not self.stopped.is_set():
                if futures.wait([future], _REFRESH_SECONDS).done or future.cancelled():
                    return future.result(), ""
            future.cancel()
            return None, "tuning was interrupted"
        except Exception as error:
            return None, f"the executor raised {type(error).__name__}: {error}"


def _run(tuner: Any, sender: _Sender | None, progress: bool) -> None:
    """The tuner gets a thread of its own, so that this one can show progress and take Ctrl-C."""
    from concurrent import futures

    line = ""
    with futures.ThreadPoolExecutor(1) as thread:
        try:
            done = thread.submit(tuner.run)
            while not futures.wait([done], _REFRESH_SECONDS).done:
                if progress:
                    line = tuner.progress().ljust(len(line))
                    print(line, end="\r", file=sys.stderr, flush=True)
            done.result()
        finally:
            tuner.cancel()
            if sender:
                sender.stopped.set()
            if line:
                print(" " * len(line), end="\r", file=sys.stderr, flush=True)


def _check_positive(kind: Any, **values: Any) -> None:
    for name, value in values.items():
        if value is not None and not (isinstance(value, kind) and 0 < value < 2**31):
            noun = "a whole number" if kind is Integral else "a number"
            raise located(InputError, f"{name} must be {noun} above 0, not {value!r}")


def tune(
    function: Runnable,
    /,
    *args: Any,
    trials: int | None = None,
    seconds: float | None = None,
    executor: "Executor | None" = None,
    jobs: int = 8,
    time_limit: float | None = None,
    seed: int | None = None,
    progress: bool | None = None,
    **kwargs: Any,
) -> TuneResult:
    """Tunes a jitted function, or a compiled module, for arguments like these.

    Only their types, sizes and layouts are used. It stops at `trials` trials in all, counting those
    of earlier runs, or after `seconds`; by default at 100 for each kernel. A candidate that takes
    `time_limit` seconds has hung. `executor` is any concurrent.futures executor, and gets `jobs`
    jobs at a time. Progress is shown on a terminal, unless `progress` says otherwise.
    """
    from concurrent import futures

    function, args = unbind("tw.tune", function, args)
    _check_positive(Integral, trials=trials, jobs=jobs)
    _check_positive(Real, seconds=seconds, time_limit=time_limit)
    if executor is not None and not isinstance(executor, futures.Executor):
        raise located(
            InputError,
            f"executor= takes a concurrent.futures.Executor, not a {type(executor).__name__}",
            "for Dask, pass client.get_executor()",
        )
    source, program, operands, device = function._for_tuning(args, kwargs)
    sender = None if executor is None else _Sender(executor)
    limits = trials or 0, seconds or 0, time_limit or 0
    seed = int.from_bytes(os.urandom(8)) if seed is None else seed % 2**64
    with source.lock():
        options = source.compile_options(source.targets)
        tuner = _native.Tuner.create(
            program, options, operands, device, *limits, seed, sender, jobs
        )
    _run(tuner, sender, sys.stderr.isatty() if progress is None else progress)
    function._compile_again()
    return TuneResult(tuner.report())


def export_records(path: PathLike) -> None:
    """Writes all tuning records to a JSON file."""
    _native.export_records(path)


def import_records(path: PathLike) -> None:
    """Adds the tuning records of an exported file. What is compiled afterwards uses them."""
    _native.import_records(path)
