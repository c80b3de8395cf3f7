"""What differs between the libraries whose arrays cross by DLPack.

None of them is imported here: whoever holds such an array has done that.
"""

import functools
import sys
from typing import Any

import numpy as np

from tilewright import _native
from tilewright._dtypes import DType
from tilewright._errors import InputError, located


def stream_handle(stream: Any) -> int:
    """The CUstream of a number, a torch.cuda.Stream, or an object with `__cuda_stream__`."""
    if isinstance(stream, int) and stream >= 0:
        return stream
    if hasattr(stream, "cuda_stream"):
        return int(stream.cuda_stream)
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    raise located(InputError, f"stream={stream!r} is not a CUDA stream")


class GpuMemory:
    """Gives the results of calls on one GPU, and the stream to run on."""

    # If not, a call waits for the library's work before it starts, and for its own at the end.
    orders_its_own_work = False

    def __init__(self, namespace: Any, device: Any, gpu: str) -> None:
        self.namespace = namespace
        self.device = device
        self.is_rocm = gpu.startswith("hip")
        self.index = int(gpu.partition(":")[2])

    def handle(self, stream: Any) -> int:
        return 0 if stream is None else stream_handle(stream)

    def empty(self, shape: list[int], dtype: DType, stream: Any) -> Any:
        if self.namespace.__name__ == "cupy":  # whose empty() takes no device
            with self.device:
                return self.namespace.empty(tuple(shape), dtype)
        return self.namespace.empty(tuple(shape), dtype=dtype, device=self.device)


class TorchGpuMemory(GpuMemory):
    """PyTorch's caching allocator reuses a block in the order of the stream it was taken on."""

    orders_its_own_work = True

    def handle(self, stream: Any) -> int:
        if stream is None:
            # What Triton and Inductor call: torch.cuda.current_stream() takes microseconds.
            return int(self.namespace._C._cuda_getCurrentRawStream(self.index))
        return stream_handle(stream)

    def empty(self, shape: list[int], dtype: DType, stream: Any) -> Any:
        torch = self.namespace
        if stream is None:
            return torch.empty(shape, dtype=_torch_dtype(dtype), device=self.device)
        if not isinstance(stream, torch.cuda.Stream):
            handle = stream_handle(stream)
            stream = (
                torch.cuda.ExternalStream(handle, self.device)
                if handle
                else torch.cuda.default_stream(self.device)
            )
        with torch.cuda.stream(stream):
            return self.empty(shape, dtype, None)


@functools.cache
def _torch_dtype(dtype: DType) -> Any:
    return getattr(sys.modules["torch"], dtype.name)


class _HostExport:
    """A DLPack capsule as the producer that `from_dlpack` wants."""

    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


class Framework:
    """Any DLPack producer. src/Framework.cpp calls the methods."""

    is_mutable = True
    # DLPack's table of C functions, which is used for PyTorch alone.
    exchange_api: Any = None

    def __init__(self, namespace: Any) -> None:
        self.namespace = namespace

    def export(self, array: Any) -> Any:
        """A DLPack capsule that views `array`."""
        try:
            return self._to_capsule(array)
        except (AttributeError, BufferError, RuntimeError, TypeError) as error:
            message = f"this {type(array).__name__} cannot be shared through DLPack: {error}"
            raise located(InputError, message) from error

    def _to_capsule(self, array: Any) -> Any:
        return array.__dlpack__()

    def adopt(self, capsule: Any) -> Any:
        """An array of this library that takes over a DLPack capsule of host memory."""
        return self.namespace.from_dlpack(_HostExport(capsule))

    def note_write(self, array: Any) -> None:
        """Called before `array` is overwritten."""

    def detach(self, array: Any) -> Any:
        """The same elements, without a history of gradients."""
        return array

    def to_host(self, array: Any) -> Any:
        return np.from_dlpack(array, device="cpu")

    def gpu_memory(self, like: Any, gpu: str) -> GpuMemory:
        return GpuMemory(self.namespace, like.device, gpu)


class Jax(Framework):
    is_mutable = False

    def to_host(self, array: Any) -> Any:
        return np.asarray(array)


class Torch(Framework):
    def __init__(self, namespace: Any) -> None:
        super().__init__(namespace)
        self.exchange_api = getattr(namespace.Tensor, "__dlpack_c_exchange_api__", None)

    def check_gradients(self) -> None:
        if self.namespace.is_grad_enabled():
            raise located(
                InputError,
                "a tensor requires gradients, which Tilewright does not compute",
                "call under torch.no_grad(), or pass tensor.detach()",
            )

    def _to_capsule(self, array: Any) -> Any:
        if array.requires_grad:
            self.check_gradients()
        # Unlike __dlpack__, this leaves the streams alone: we run on the current one.
        return self.namespace.utils.dlpack.to_dlpack(array.detach().resolve_neg())

    def adopt(self, capsule: Any) -> Any:
        return self.namespace.from_dlpack(capsule)

    def note_write(self, array: Any) -> None:
        if array.is_neg():
            raise located(InputError, "out= cannot be a tensor whose negative bit is set")
        self.namespace.autograd.graph.increment_version(array)

    def detach(self, array: Any) -> Any:
        return array.detach()

    def to_host(self, array: Any) -> Any:
        return array.detach().cpu()

    def gpu_memory(self, like: Any, gpu: str) -> GpuMemory:
        return TorchGpuMemory(self.namespace, like.device, gpu)


@functools.cache
def _framework_named(package: str) -> Framework:
    if package == "torch":
        return Torch(sys.modules["torch"])
    if package in ("jax", "jaxlib"):
        return Jax(sys.modules["jax.numpy"])
    namespace = sys.modules.get(package)
    return Framework(namespace if hasattr(namespace, "from_dlpack") else np)


def framework_of(array_type: type) -> Framework:
    """The library that gave this type its `__dlpack__`."""
    origin = next(base for base in reversed(array_type.__mro__) if "__dlpack__" in vars(base))
    return _framework_named(origin.__module__.partition(".")[0])


def framework_of_array(array: Any) -> Framework | None:
    """None for NumPy, which needs none."""
    return None if isinstance(array, (np.ndarray, np.generic)) else framework_of(type(array))


def detached(array: Any) -> Any:
    framework = framework_of_array(array)
    return framework.detach(array) if framework else array


def to_numpy(array: Any) -> np.ndarray:
    """A view of a host array, or a copy of one on a GPU."""
    framework = framework_of_array(array)
    view: np.ndarray = _native.host_view(framework.to_host(array) if framework else array)
    return view
