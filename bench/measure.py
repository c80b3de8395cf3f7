"""Checks and times one workload on every system."""

import math
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

import tilewright as tw
from bench.machines import DTYPES, Inputs, Machine
from bench.report import OURS, Row
from bench.systems import PEERS, Tilewright
from bench.workloads import Workload

SAMPLE_SECONDS = 0.01
SAMPLES_PER_ROUND = 5

# A function and the inputs to call it with, by the name of its system.
Contenders = dict[str, tuple[Callable[..., Any], list[Inputs]]]


def interleaved_medians(contenders: Contenders, machine: Machine, rounds: int) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, (function, inputs) in contenders.items():
            machine.settle()
            calls = len(inputs)
            while (each := machine.seconds(function, inputs, calls)) * calls < SAMPLE_SECONDS:
                calls *= 2  # which also wakes its threads and fills the caches
            count = min(SAMPLES_PER_ROUND, math.ceil(0.15 / each))
            samples[name] += [machine.seconds(function, inputs, calls) for _ in range(count)]
    return {name: statistics.median(times) for name, times in samples.items()}


def _disagreement(result: np.ndarray, expected: np.ndarray, dtype: str) -> str | None:
    """Peers sum and round in their own ways. This asks only that they compute the same thing."""
    if result.shape != expected.shape:
        return f"its result has the shape {result.shape}"
    error = np.abs(result - expected).max() / np.abs(expected).max()
    return None if error <= (1e-4 if dtype == "f32" else 4e-2) else f"it differs by {error:.2g}"


def checked_contenders(
    workload: Workload, machine: Machine, peers: list[str], failures: dict[str, str]
) -> Contenders:
    """The systems that give the right answer. The others go into `failures`."""
    inputs = machine.inputs(workload.inputs, workload.dtype)
    ours = Tilewright().function(workload)
    try:
        result = ours(*inputs[0])
        verdict = tw.reference.check(ours, inputs[0], result)
    except tw.Error as error:
        failures[OURS] = str(error)
        return {}
    if not verdict.passed:
        failures[OURS] = verdict.message
        return {}

    expected = machine.to_floats(result)
    contenders: Contenders = {OURS: (ours, inputs)}
    for name in peers:
        try:
            function = PEERS[name].function(workload)
            if function is None:
                continue
            own = [tuple(map(PEERS[name].convert, arrays)) for arrays in inputs]
            fault = _disagreement(machine.to_floats(function(*own[0])), expected, workload.dtype)
            if fault:
                failures[name] = fault
            else:
                contenders[name] = function, own
        except Exception as error:  # a peer that is missing or broken must not end the run
            failures[name] = f"{type(error).__name__}: {error}".splitlines()[0]
    return contenders


def measure(workload: Workload, machine: Machine, peers: list[str], rounds: int) -> Row:
    row = Row(workload.family, workload.name, flops=workload.flops)
    row.bytes = workload.elements * DTYPES[workload.dtype].itemsize
    row.limit_seconds = max(
        row.flops / machine.peak(workload.dtype), row.bytes / machine.bandwidth(row.bytes)
    )
    contenders = checked_contenders(workload, machine, peers, row.failures)
    row.seconds = interleaved_medians(contenders, machine, rounds)
    return row
