"""Tilewright and its peers. Each turns a workload into the call that its users would make."""

from collections.abc import Callable
from typing import Any

import numpy as np

import tilewright as tw
from bench import operators, workloads
from bench.machines import Inputs
from bench.report import OUR_CUTILE
from bench.workloads import Workload

Call = Callable[..., Any]


def _as_hwio(weights: Any) -> Any:
    """Of a NumPy array or a tensor."""
    return weights.swapaxes(0, 3).swapaxes(1, 2).swapaxes(0, 1)


class System:
    devices: tuple[str, ...] = ("cpu",)
    # Whether its first call compiles, into a cache on disk.
    compiles = False

    def function(self, workload: Workload, weights: Inputs = ()) -> Call | None:
        """Takes the inputs. None if the system has no form of this workload."""
        raise NotImplementedError

    def convert(self, array: Any) -> Any:
        """From the machine's own arrays: NumPy's on the CPU, and PyTorch's on a GPU."""
        return array


class Tilewright(System):
    def function(self, workload: Workload, weights: Inputs = (), **options: Any) -> tw.Function:
        own = list(weights)
        if workload.options.get("layout") == "NHWC":
            own[0] = _as_hwio(own[0])
        constants = tuple(map(tw.constant, own))
        return tw.jit(workload.bind(operators.TilewrightOperators(), constants), **options)


class CuTile(System):
    """Our own cutile target. It stands beside the peers, but no ratio counts it."""

    devices = ("cuda",)
    compiles = True

    def function(self, workload: Workload, weights: Inputs = ()) -> Call:
        return Tilewright().function(workload, weights, target="cutile")


class NumPy(System):
    def function(self, workload: Workload, weights: Inputs = ()) -> Call | None:
        if workload.function is workloads.convolve:
            return None
        return workload.bind(operators.NumPyOperators(), weights)


class Torch(System):
    """On a GPU, its matmuls are cuBLAS's and its attention is FlashAttention's."""

    devices: tuple[str, ...] = ("cpu", "cuda")

    def __init__(self, make_operators: Callable[[], Any] = operators.TorchOperators) -> None:
        self._make_operators = make_operators

    def _prepare(self, workload: Workload, weights: Inputs) -> tuple[Any, list[Any]]:
        """Its operators, and the weights in its best form."""
        import torch

        torch.set_num_threads(tw.thread_count())
        torch.set_grad_enabled(False)
        # Sums of f16 and bf16 stay in f32, as ours do.
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
        torch.backends.cuda.enable_cudnn_sdp(False)  # which is a peer of its own
        torch.backends.cudnn.benchmark = True
        own = list(map(self.convert, weights))
        if workload.options.get("layout") == "NHWC":
            own[0] = own[0].to(memory_format=torch.channels_last)
        return self._make_operators(), own

    def function(self, workload: Workload, weights: Inputs = ()) -> Call | None:
        return workload.bind(*self._prepare(workload, weights))

    def convert(self, array: Any) -> Any:
        import torch

        # A copy has the alignment that PyTorch gives its own tensors.
        return torch.tensor(array) if isinstance(array, np.ndarray) else array


class TorchCompile(Torch):
    compiles = True

    def function(self, workload: Workload, weights: Inputs = ()) -> Call:
        import torch
        from torch._inductor import config

        torch.compiler.reset()  # or it falls back to eager after a few shapes
        config.freezing = bool(weights)
        config.compile_threads = 1  # A pool would outlive the compile.
        config.autotune_local_cache = False  # A choice made on a busy GPU must not be kept.
        ops, own = self._prepare(workload, weights)
        program, options = workload.function, workload.options
        # Only the parameters of a module are frozen.
        layer = torch.nn.ParameterList(torch.nn.Parameter(w, requires_grad=False) for w in own)

        def call(*inputs: Any) -> Any:
            return program(ops, *inputs, *(layer if own else ()), **options)

        return torch.compile(call, dynamic=False, fullgraph=True)


class Cudnn(Torch):
    """cuDNN's fused attention and convolution, through PyTorch."""

    devices = ("cuda",)

    def __init__(self) -> None:
        super().__init__(operators.CudnnOperators)

    def function(self, workload: Workload, weights: Inputs = ()) -> Call | None:
        is_fused = workload.function in (workloads.attend, workloads.convolve)
        return super().function(workload, weights) if is_fused else None


class Jax(System):
    def jit(self, workload: Workload, weights: Inputs) -> Any:
        import jax

        own = list(weights)
        if workload.function is workloads.convolve:
            own[0] = _as_hwio(own[0])
        return jax.jit(workload.bind(operators.JaxOperators(), tuple(map(self.convert, own))))

    def function(self, workload: Workload, weights: Inputs = ()) -> Call:
        compiled = self.jit(workload, weights)
        return lambda *inputs: compiled(*inputs).block_until_ready()

    def convert(self, array: Any) -> Any:
        import jax

        return jax.device_put(array, jax.devices("cpu")[0])


class Triton(System):
    devices = ("cuda",)
    compiles = True

    def function(self, workload: Workload, weights: Inputs = ()) -> Call | None:
        from bench import triton_kernels

        return triton_kernels.function_for(workload)


PEERS: dict[str, System] = {
    OUR_CUTILE: CuTile(),
    "numpy": NumPy(),
    "torch": Torch(),
    "torch.compile": TorchCompile(),
    "jax": Jax(),
    "cudnn": Cudnn(),
    "triton": Triton(),
}
