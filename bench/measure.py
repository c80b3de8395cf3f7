"""Checks and times one workload on every system."""

import math
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import tilewright as tw
from bench.machines import DTYPES, Inputs, Machine
from bench.report import OURS, Row, describe
from bench.systems import PEERS, Tilewright
from bench.workloads import Workload

SAMPLES_PER_ROUND = 5

# A function and the inputs to call it with, by the name of its system.
Contenders = dict[str, tuple[Callable[..., Any], list[Inputs]]]


@dataclass(frozen=True)
class Pace:
    sample_seconds: float
    round_seconds: float


STEADY = Pace(sample_seconds=0.01, round_seconds=0.15)


def interleaved_medians(
    contenders: Contenders, machine: Machine, rounds: int, pace: Pace = STEADY
) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, (function, inputs) in contenders.items():
            machine.settle()
            calls = len(inputs)
            while (each := machine.seconds(function, inputs, calls)) * calls < pace.sample_seconds:
                calls *= 2  # which also wakes its threads and fills the caches
            if each > STEADY.round_seconds:  # beside which waking up takes no time
                samples[name].append(each)
                continue
            count = min(SAMPLES_PER_ROUND, math.ceil(pace.round_seconds / each))
            samples[name] += [machine.seconds(function, inputs, calls) for _ in range(count)]
    return {name: statistics.median(times) for name, times in samples.items()}


@dataclass(frozen=True)
class Operands:
    """The same in every process."""

    inputs: list[Inputs]
    weights: Inputs

    @classmethod
    def draw(cls, workload: Workload, machine: Machine) -> "Operands":
        inputs = machine.inputs(workload.inputs, workload.dtype)
        return cls(inputs, machine.weights(workload.weights, workload.dtype))


def check_ours(workload: Workload, operands: Operands) -> str | None:
    """What the reference finds wrong with our result."""
    ours, inputs = Tilewright().function(workload, operands.weights), operands.inputs[0]
    try:
        verdict = tw.reference.check(ours, inputs, ours(*inputs))
    except tw.Error as error:
        return str(error)
    return None if verdict.passed else verdict.message


def disagreement(result: Any, expected: Any, dtype: str) -> str | None:
    """Systems sum and round in their own ways. This asks only that they compute the same thing."""
    if result.shape != expected.shape:
        return f"its result has the shape {tuple(result.shape)}"
    error = float(abs(result - expected).max() / abs(expected).max())
    return None if error <= (1e-4 if dtype == "f32" else 4e-2) else f"it differs by {error:.2g}"


def agreeing_contenders(
    workload: Workload, machine: Machine, peers: list[str], failures: dict[str, str]
) -> Contenders:
    """Ourselves, and the peers that give our answer. The others go into `failures`."""
    operands = Operands.draw(workload, machine)
    ours = Tilewright().function(workload, operands.weights)
    expected = machine.to_floats(ours(*operands.inputs[0]))
    contenders: Contenders = {OURS: (ours, operands.inputs)}
    for name in peers:
        try:
            function = PEERS[name].function(workload, operands.weights)
            if function is None:
                continue
            own = [tuple(map(PEERS[name].convert, arrays)) for arrays in operands.inputs]
            fault = disagreement(machine.to_floats(function(*own[0])), expected, workload.dtype)
            if fault:
                failures[name] = fault
            else:
                contenders[name] = function, own
        except Exception as error:  # a peer that is missing or broken must not end the run
            failures[name] = describe(error)
    return contenders


def measure(
    workload: Workload,
    machine: Machine,
    peers: list[str],
    rounds: int,
    checked: Mapping[str, str | None],
) -> Row:
    """`checked` has what `check_ours` said of the rows that were checked ahead."""
    row = Row(workload.family, workload.name, flops=workload.flops)
    if workload.name in checked:
        fault = checked[workload.name]
    else:
        fault = check_ours(workload, Operands.draw(workload, machine))
    if fault:
        row.failures[OURS] = fault
        return row
    row.bytes = workload.elements * DTYPES[workload.dtype].itemsize
    row.limit_seconds = max(
        row.flops / machine.peak(workload.dtype), row.bytes / machine.bandwidth(row.bytes)
    )
    contenders = agreeing_contenders(workload, machine, peers, row.failures)
    row.seconds = interleaved_medians(contenders, machine, rounds)
    return row
