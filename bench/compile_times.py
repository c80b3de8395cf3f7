"""From a Python function to machine code, with every cache off."""

import functools
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import tilewright as tw
from bench.machines import Inputs, Machine
from bench.report import OURS, Row, describe
from bench.systems import Jax, Tilewright
from bench.workloads import Workload, attend


def _median_seconds(action: Callable[[], Any]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _compile_ours(workload: Workload, weights: Inputs, target: str) -> tw.Module:
    specs = [tw.Spec(shape, workload.dtype) for shape in workload.inputs]
    return Tilewright().function(workload, weights, target=target, cache=False).compile(*specs)


def _compile_jax(workload: Workload, weights: Inputs) -> None:
    import jax

    jax.clear_caches()
    specs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in workload.inputs]
    Jax().jit(workload, weights).lower(*specs).compile()


def _compile_triton(workload: Workload, target: str) -> None:
    from bench import triton_kernels

    if workload.function is attend:
        causal = workload.options.get("causal", False)
        triton_kernels.compile_attention(target, workload.output[-1], causal)
    else:
        triton_kernels.compile_matmul(target)


def rows(chosen: list[Workload], machine: Machine, peers: list[str]) -> Iterator[Row]:
    if machine.device == "cuda":  # whose time is dear: one row for each program
        chosen = list({row.function: row for row in reversed(chosen)}.values())[::-1]
    for workload in chosen:
        if workload.family == "memory":
            continue
        row = Row("compile", workload.name)
        weights = machine.weights(workload.weights, workload.dtype)
        try:
            target = _compile_ours(workload, weights, machine.device).targets[0]
        except tw.Error as error:
            yield Row("compile", workload.name, failures={OURS: str(error)})
            continue
        actions: dict[str, Callable[[], Any]] = {
            OURS: functools.partial(_compile_ours, workload, weights, target)
        }
        if "jax" in peers:
            actions["jax"] = functools.partial(_compile_jax, workload, weights)
        has_twin = workload.family == "large" or workload.function is attend
        if "triton" in peers and has_twin and workload.dtype == "bf16":
            actions["triton"] = functools.partial(_compile_triton, workload, target)
        for name, action in actions.items():
            try:
                row.seconds[name] = _median_seconds(action)
            except Exception as error:  # a peer that is missing or broken must not end the run
                row.failures[name] = describe(error)
        yield row
