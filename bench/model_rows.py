"""The rows of the families of whole models."""

import functools
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tilewright as tw
from bench import model_costs, model_systems, models
from bench.machines import Cpu
from bench.measure import Contenders, disagreement, interleaved_medians
from bench.model_systems import MODEL_PEERS, ONNX_RUNTIME
from bench.models import Case
from bench.processes import ProcessFailed, in_fresh_process
from bench.report import OURS, Row, describe

SECONDS_FOR_A_PROCESS = 300
# By tw.load, by tw.compile with an empty cache, and by tw.compile again.
WAYS_TO_START = ("loaded", "compiled", "cached")


def _timed(case: Case, peers: list[str], rounds: int) -> Row:
    """ONNX Runtime's outputs are the reference, whether or not it is timed."""
    row = Row("models", case.name)
    path, feed, threads = models.path_of(case.model), case.inputs(), tw.thread_count()
    reference = model_systems.onnx_runtime(path, feed, threads)
    expected = reference(feed)
    contenders: Contenders = {}
    for name in (OURS, *peers):
        try:
            if name == OURS:
                run = model_systems.ours(path)
            else:
                run = reference if name == ONNX_RUNTIME else MODEL_PEERS[name](path, feed, threads)
            faults = (disagreement(*pair, "f32") for pair in zip(run(feed), expected, strict=True))
            if fault := next(filter(None, faults), None):
                row.failures[name] = fault
            else:
                contenders[name] = run, [(feed,)]
        except Exception as error:  # a system that is missing or broken must not end the run
            row.failures[name] = describe(error)
    row.seconds = interleaved_medians(contenders, Cpu(), rounds)
    return row


class _Costs:
    """Measures each once, though several families show it."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self.compile_seconds = functools.cache(self._compile)
        self.start = functools.cache(self._start)

    def _compiled(self, model: str) -> Path:
        return Path(self._folder.name, f"{model}.twm")

    def _compile(self, model: str) -> float:
        return _apart(model_costs.compile_ours, models.path_of(model), self._compiled(model))

    def _start(self, system: str, case: Case) -> model_costs.Start:
        if system == OURS:
            self.compile_seconds(case.model)
            return _apart(model_costs.start_ours, self._compiled(case.model), case.inputs())
        path = models.path_of(case.model)
        return _apart(model_costs.start_onnx_runtime, path, case.inputs(), tw.thread_count())

    def peak_bytes(self, way: str, case: Case) -> int:
        if way == "loaded":
            return self.start(OURS, case).peak_bytes
        cache = Path(self._folder.name, "cache")
        if way == "compiled":  # which leaves its entry for the next way
            shutil.rmtree(cache, ignore_errors=True)
        path = models.path_of(case.model)
        return int(_apart(model_costs.start_from_source, path, case.inputs(), cache).peak_bytes)


_apart: Any = functools.partial(in_fresh_process, seconds=SECONDS_FOR_A_PROCESS)
_costs = functools.cache(_Costs)


def _cost(family: str, case: Case, peers: list[str]) -> Row:
    """ONNX Runtime compiles as it loads, so it has the same time in both families."""
    row = Row(family, case.model)
    for system in (OURS, *peers):
        try:
            if family == "model-compile" and system == OURS:
                row.seconds[system] = _costs().compile_seconds(case.model)
            else:
                row.seconds[system] = _costs().start(system, case).load_seconds
        except ProcessFailed as error:
            row.failures[system] = str(error)
    return row


def _memory(way: str, case: Case, peers: list[str]) -> Row:
    row = Row("model-memory", f"{case.name}, {way}")
    for system in (OURS, *peers):
        try:
            row.peak_bytes[system] = (
                _costs().peak_bytes(way, case)
                if system == OURS
                else _costs().start(system, case).peak_bytes
            )
        except ProcessFailed as error:
            row.failures[system] = str(error)
    return row


def rows(family: str, cases: list[Case], peers: list[str], rounds: int) -> Iterator[Row]:
    if family in ("model-compile", "model-load"):  # which have one row for each model
        cases = list({case.model: case for case in reversed(cases)}.values())[::-1]
    for case in cases:
        if family == "models":
            yield _timed(case, peers, rounds)
        elif family == "model-memory":
            yield from (_memory(way, case, peers) for way in WAYS_TO_START)
        else:
            yield _cost(family, case, peers)
