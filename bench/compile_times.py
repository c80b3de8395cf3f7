"""From a Python function to machine code, with every cache off."""

import functools
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np

import tilewright as tw
from bench import workloads
from bench.machines import Machine
from bench.report import OURS, Row
from bench.systems import Jax, Tilewright
from bench.workloads import Workload


def _median_seconds(action: Callable[[], Any]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _compile_ours(workload: Workload, target: str) -> tw.Module:
    specs = [tw.Spec(shape, workload.dtype) for shape in workload.inputs]
    return Tilewright().function(workload, target=target, cache=False).compile(*specs)


def _compile_jax(workload: Workload) -> None:
    import jax

    jax.clear_caches()
    specs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in workload.inputs]
    Jax().jit(workload).lower(*specs).compile()


def _compile_triton(target: str) -> None:
    from bench import triton_kernels

    with (
        tempfile.TemporaryDirectory() as empty,
        mock.patch.dict(os.environ, TRITON_CACHE_DIR=empty),
    ):
        triton_kernels.compile_matmul(int(re.findall(r"sm_(\d+)", target)[0]))


def rows(chosen: list[Workload], machine: Machine, peers: list[str]) -> Iterator[Row]:
    for workload in chosen:
        row = Row("compile", workload.name)
        try:
            target = _compile_ours(workload, machine.device).targets[0]
        except tw.Error as error:
            yield Row("compile", workload.name, failures={OURS: str(error)})
            continue
        actions: dict[str, Callable[[], Any]] = {
            OURS: functools.partial(_compile_ours, workload, target)
        }
        if "jax" in peers:
            actions["jax"] = functools.partial(_compile_jax, workload)
        is_plain = workload.function is workloads.MATMULS["NN"] and workload.dtype == "bf16"
        if "triton" in peers and is_plain and workload.family == "large":
            actions["triton"] = functools.partial(_compile_triton, target)
        for name, action in actions.items():
            try:
                row.seconds[name] = _median_seconds(action)
            except Exception as error:  # a peer that is missing or broken must not end the run
                row.failures[name] = f"{type(error).__name__}: {error}".splitlines()[0]
        yield row
