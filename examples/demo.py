"""A fused dense layer: on the CPU, then on an NVIDIA GPU or, without one, in the simulator."""

import statistics
import sys
import timeit

import numpy as np

import tilewright as tw


def dense(x: tw.Array, w: tw.Array, b: tw.Array) -> tw.Array:
    return tw.nn.gelu(x @ w + b)


def random_inputs(rows: int, columns: int, depth: int, dtype: np.dtype) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    shapes = [(rows, depth), (depth, columns), (columns,)]
    return [random.uniform(-1, 1, shape).astype(dtype) for shape in shapes]


def run_and_check(module: tw.Module, inputs: list[np.ndarray]) -> None:
    (kernel,) = module.kernels
    sizes = "×".join(map(str, kernel.sizes))
    print(f"  gelu(x @ w + b), {sizes} in {inputs[0].dtype}: one kernel for {module.targets[0]}")
    verdict = tw.reference.check(module, inputs, module(*inputs))
    print(f"  {verdict.message}")
    if not verdict.passed:
        sys.exit(1)


def on_cpu() -> None:
    print(f"On the CPU, with {tw.thread_count()} threads:")
    rows, columns, depth = 512, 1536, 384
    inputs = random_inputs(rows, columns, depth, tw.float32)
    module = tw.jit(dense).compile(*inputs)
    run_and_check(module, inputs)
    seconds = statistics.median(timeit.repeat(lambda: module(*inputs), number=1, repeat=100))
    print(
        f"  {seconds * 1e3:.2f} ms a call, {2 * rows * columns * depth / seconds / 1e9:.0f} GFLOP/s"
    )


def on_nvidia() -> None:
    try:
        print(f"On the GPU, {tw.describe_device('cuda')}:")
        device = "cuda"
    except tw.DeviceError:
        print("In the simulator, since there is no NVIDIA GPU here:")
        device = "sim"
    inputs = random_inputs(128, 256, 384, tw.float16)
    module = tw.jit(dense, device=device).compile(*inputs)
    run_and_check(module, inputs)
    count = sum(map(module.emit("ptx").count, ["mma.sync", "wgmma.mma_async", "tcgen05.mma"]))
    print(f"  its PTX has {count} tensor-core instructions")


if __name__ == "__main__":
    try:
        on_cpu()
        on_nvidia()
    except tw.Error as error:
        sys.exit(str(error))
