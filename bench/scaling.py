"""How the cost of a program grows when it becomes ten times as long.

Each length has a fresh process, which first takes the shortest such program through the same steps.
Times are CPU times, of all threads and of the tools that are started.
"""

import os
import re
import resource
import runpy
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import tilewright as tw
from bench import long_kernels, long_programs
from bench.processes import ProcessFailed, in_fresh_process, status_bytes
from bench.report import OURS, Row, Table
from bench.spellings import FRONT_ENDS, contents

FACTOR = 10
SECONDS_FOR_A_LENGTH = 300
COSTS = ("compile", "memory", "cache hit", "check")


@dataclass(frozen=True)
class Source:
    """`arguments` is None if the result has no reference to be checked against."""

    path: Path
    arguments: list[long_programs.Matrix] | None = None
    constants: tuple[long_programs.Matrix, ...] = ()
    target: str = "cpu"

    def compiler(self) -> Callable[[], Any]:
        """It starts from the file, or from a function that Python has read."""
        if self.path.suffix == ".ptx":
            text, array = self.path.read_text(), np.zeros(32, np.float32)
            return lambda: tw.sim.launch(text, "k0", 1, 32, array)
        if self.path.suffix != ".py":
            return lambda: tw.compile(self.path, target=self.target)
        data = {f"data_{matrix.name}": contents(matrix) for matrix in self.constants}
        function = runpy.run_path(str(self.path), data)["main"]
        specs = [tw.Spec(matrix.shape) for matrix in self.arguments or ()]
        return lambda: tw.jit(function, target=self.target).compile(*specs)

    def inputs(self) -> list[np.ndarray]:
        return [] if self.path.suffix == ".toy" else list(map(contents, self.arguments or ()))


def write_program(stem: Path, front_end: str, form: long_programs.Form, length: int) -> Source:
    program = long_programs.build(form, length)
    text = FRONT_ENDS[front_end].spell(program)
    path = stem.with_suffix(FRONT_ENDS[front_end].suffix)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    constants = tuple(step.output for step in program.steps if step.op == "constant")
    return Source(path, program.arguments, constants)


def _write_kernels(stem: Path, kind: str, form: Callable[[int], str], length: int) -> Source:
    path = stem.with_suffix(".ptx" if kind == "PTX" else ".mlir")
    path.write_text(form(length))
    return Source(path, target="cuda:sm_80" if kind == "gpu.module" else "cpu")


def _timed(action: Callable[[], Any]) -> tuple[Any, float]:
    def spent() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    start = spent()
    return action(), spent() - start


def _costs_of(source: Source) -> dict[str, float]:
    compile, costs = source.compiler(), {}
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    before = status_bytes("VmRSS")
    module, costs["compile"] = _timed(compile)
    costs["memory"] = status_bytes("VmHWM") - before
    if source.path.suffix != ".ptx":
        costs["cache hit"] = _timed(compile)[1]
    if source.arguments is not None:
        inputs = source.inputs()
        results = module(*inputs)
        verdict, costs["check"] = _timed(lambda: tw.reference.check(module, inputs, results))
        if not verdict:
            raise ValueError(verdict.message)
    return costs


def _costs_after(shortest: Source, source: Source, cache: str) -> dict[str, float]:
    os.environ["TILEWRIGHT_CACHE_DIR"] = cache
    _costs_of(shortest)
    return _costs_of(source)


def _measure(name: str, length: int, write: Callable[..., Source], *recipe: Any) -> Row:
    row = Row("scaling", f"{name}, {length * FACTOR}")
    with tempfile.TemporaryDirectory() as folder:
        shortest, *sources = (
            write(Path(folder, str(n)), *recipe, n) for n in (2, length, length * FACTOR)
        )
        try:
            short, long = (
                in_fresh_process(_costs_after, shortest, it, folder, seconds=SECONDS_FOR_A_LENGTH)
                for it in sources
            )
        except ProcessFailed as error:
            row.failures[OURS] = str(error)
            return row
    row.seconds[OURS], row.bytes = long["compile"], long["memory"]
    row.growth = {cost: long[cost] / short[cost] for cost in long if short[cost] > 0}
    return row


def rows(pattern: str) -> Iterator[Row]:
    recipes: list[tuple[Callable[..., Source], str, Any, int]] = [
        (write_program, name, form, length)
        for name, front_end in FRONT_ENDS.items()
        for form, length in long_programs.FORMS.items()
        if front_end.can_spell(long_programs.build(form, 2))
    ]
    for kind, forms in long_kernels.FORMS.items():
        recipes += [(_write_kernels, kind, form, length) for form, length in forms.items()]
    for write, kind, form, length in recipes:
        if re.search(pattern, name := f"{kind}: {form.__name__.replace('_', ' ')}"):
            yield _measure(name, length, write, kind, form)


class GrowthTable(Table):
    """The cost of compiling the longer program, and how many times each cost grew."""

    def __init__(self) -> None:
        super().__init__("scaling", "cpu", [])
        self._headings = ["scaling", "seconds", "MB", *COSTS]
        self._widths = [42, *[9] * (len(self._headings) - 1)]

    def _cells(self, row: Row) -> list[str]:
        totals = [f"{row.seconds[OURS]:.2f}", f"{row.bytes / 1e6:.0f}"] if row.seconds else ["", ""]
        growth = [f"{row.growth[cost]:.1f}×" if cost in row.growth else "" for cost in COSTS]
        return [row.name, *totals, *growth]
