"""Tilewright and its peers. Each turns a workload into the call that its users would make."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import tilewright as tw
from bench import operators
from bench.workloads import Workload


class System:
    devices: tuple[str, ...] = ("cpu",)

    def function(self, workload: Workload) -> Callable[..., Any] | None:
        """None if the system has no form of this workload."""
        raise NotImplementedError

    def convert(self, array: Any) -> Any:
        """From the machine's own arrays: NumPy's on the CPU, and PyTorch's on a GPU."""
        return array


class Tilewright(System):
    def function(self, workload: Workload, **options: Any) -> tw.Function:
        bound = functools.partial(workload.function, operators.TilewrightOperators())
        return tw.jit(bound, **options)


class NumPy(System):
    def function(self, workload: Workload) -> Callable[..., Any]:
        return functools.partial(workload.function, operators.NumPyOperators())


class Torch(System):
    """On a GPU, its matmuls are cuBLAS's."""

    devices = ("cpu", "cuda")

    def function(self, workload: Workload) -> Callable[..., Any]:
        import torch

        torch.set_num_threads(tw.thread_count())
        torch.set_grad_enabled(False)
        # Sums of f16 and bf16 stay in f32, as ours do.
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
        return functools.partial(workload.function, operators.TorchOperators())

    def convert(self, array: Any) -> Any:
        import torch

        # A copy has the alignment that PyTorch gives its own tensors.
        return torch.tensor(array) if isinstance(array, np.ndarray) else array


class TorchCompile(Torch):
    def function(self, workload: Workload) -> Callable[..., Any]:
        import torch

        torch.compiler.reset()  # or it falls back to eager after a few shapes
        eager = super().function(workload)
        return torch.compile(lambda *inputs: eager(*inputs), dynamic=False, fullgraph=True)


class Jax(System):
    def jit(self, workload: Workload) -> Any:
        import jax

        return jax.jit(functools.partial(workload.function, operators.JaxOperators()))

    def function(self, workload: Workload) -> Callable[..., Any]:
        compiled = self.jit(workload)
        return lambda *inputs: compiled(*inputs).block_until_ready()

    def convert(self, array: Any) -> Any:
        import jax

        return jax.device_put(array, jax.devices("cpu")[0])


class Triton(System):
    devices = ("cuda",)

    def function(self, workload: Workload) -> Callable[..., Any] | None:
        from bench import triton_kernels

        return triton_kernels.function_for(workload)


PEERS: dict[str, System] = {
    "numpy": NumPy(),
    "torch": Torch(),
    "torch.compile": TorchCompile(),
    "jax": Jax(),
    "triton": Triton(),
}
