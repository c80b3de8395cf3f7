"""The hardware: its limits, its arrays, and how a call on it is timed."""

import functools
import itertools
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import tilewright as tw
from bench.workloads import Shape

# The inputs of a call. Calls take turns through a list of them.
Inputs = tuple[Any, ...]

DTYPES = {"f32": tw.float32, "f16": tw.float16, "bf16": tw.bfloat16}
WEIGHT_SPREAD = 0.03  # so that values keep their size from layer to layer


def compile_c(source: str, output: Path, *flags: str) -> None:
    path = Path(__file__).with_name(source)
    subprocess.run(["clang-22", "-O2", path, "-o", output, *flags], check=True)


class Cpu:
    device = "cpu"

    @functools.cached_property
    def _peak(self) -> float:
        return max(tw.cpu_peak() for _ in range(3))

    def description(self) -> str:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        return (
            f"{model[1] + ', ' if model else ''}{tw.describe_device('cpu')}; "
            f"FMA peak {self._peak / 1e9:.0f} GFLOP/s on {tw.thread_count()} threads"
        )

    def peak(self, dtype: str) -> float:
        return self._peak

    def bandwidth(self, footprint: int) -> float:
        self.settle()
        return max(tw.cpu_bandwidth(footprint) for _ in range(3))

    def inputs(self, shapes: Sequence[Shape], dtype: str) -> list[Inputs]:
        random = np.random.default_rng(0)
        return [tuple(random.standard_normal(s, np.float32).astype(DTYPES[dtype]) for s in shapes)]

    def weights(self, shapes: Sequence[Shape], dtype: str) -> Inputs:
        random = np.random.default_rng(1)
        return tuple(random.normal(0, WEIGHT_SPREAD, s).astype(DTYPES[dtype]) for s in shapes)

    def to_floats(self, array: Any) -> np.ndarray:
        return np.asarray(array, np.float32)

    def settle(self) -> None:
        """Waits until the threads of the last system have stopped spinning."""
        for _ in range(100 if tw.thread_count() > 1 else 0):
            before = time.process_time()
            time.sleep(0.01)
            if time.process_time() - before < 0.001:
                return

    def seconds(self, function: Callable[..., Any], inputs: list[Inputs], calls: int) -> float:
        """For each of so many calls in a row."""
        turns = itertools.repeat(inputs[0], calls)
        start = time.perf_counter()
        for arguments in turns:
            function(*arguments)
        return (time.perf_counter() - start) / calls


class Gpu:
    """Its compute limit is the best that cuBLAS reaches on a large matmul, not the data sheet's."""

    device = "cuda"

    def __init__(self) -> None:
        self._name = tw.describe_device("cuda")
        import torch

        self._torch = torch
        self._peaks: dict[str, float] = {}

    def description(self) -> str:
        return (
            f"{self._name}; cuBLAS bf16 {self.peak('bf16') / 1e12:.0f} TFLOP/s, "
            f"copy {self.bandwidth(1 << 30) / 1e12:.2f} TB/s"
        )

    def _best(self, function: Callable[..., Any], inputs: list[Inputs], calls: int) -> float:
        return min(self.seconds(function, inputs, calls) for _ in range(4))

    def peak(self, dtype: str) -> float:
        if dtype not in self._peaks:
            inputs = self.inputs([(8192, 8192)] * 2, dtype)
            self._peaks[dtype] = 2 * 8192**3 / self._best(self._torch.matmul, inputs, 4)
        return self._peaks[dtype]

    def bandwidth(self, footprint: int) -> float:
        """Of main memory, whatever the footprint, since the inputs rotate past the cache."""
        return self._bandwidth

    @functools.cached_property
    def _bandwidth(self) -> float:
        inputs = self.inputs([(1 << 27,)] * 2, "f32")
        return (1 << 30) / self._best(self._torch.Tensor.copy_, inputs, 10)

    def inputs(self, shapes: Sequence[Shape], dtype: str) -> list[Inputs]:
        """Enough sets of inputs that each has left the L2 cache before its next turn."""
        torch = self._torch
        torch.manual_seed(0)
        element = getattr(torch, DTYPES[dtype].name)
        first = tuple(torch.randn(shape, dtype=element, device="cuda") for shape in shapes)
        cache = torch.cuda.get_device_properties(0).L2_cache_size
        copies = min(3 * cache // sum(tensor.nbytes for tensor in first), 256)
        return [first, *(tuple(tensor.clone() for tensor in first) for _ in range(copies))]

    def weights(self, shapes: Sequence[Shape], dtype: str) -> Inputs:
        torch = self._torch
        torch.manual_seed(1)
        element = getattr(torch, DTYPES[dtype].name)
        return tuple(WEIGHT_SPREAD * torch.randn(s, dtype=element, device="cuda") for s in shapes)

    def to_floats(self, array: Any) -> Any:
        return array.float()

    def settle(self) -> None:
        self._torch.cuda.synchronize()

    def seconds(self, function: Callable[..., Any], inputs: list[Inputs], calls: int) -> float:
        start, end = (self._torch.cuda.Event(enable_timing=True) for _ in range(2))
        turns = itertools.islice(itertools.cycle(inputs), calls)
        start.record()
        for arguments in turns:
            function(*arguments)
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / calls


Machine = Cpu | Gpu
