"""The systems that run whole models. Each is imported only when it is used.

Every one reads the same ONNX file and computes in f32. The peers are told the sizes of the inputs
ahead, which is their best form. Tilewright compiles once, for all sizes.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bench.models import Feed

# Gives the outputs in the model's order.
Run = Callable[[Feed], Sequence[Any]]

ONNX_RUNTIME = "onnxruntime"


def run_of(module: Any) -> Run:
    def run(feed: Feed) -> Sequence[Any]:
        results = module(**feed)
        return results if isinstance(results, tuple) else (results,)

    return run


@functools.lru_cache(maxsize=1)
def ours(path: Path) -> Run:
    import tilewright as tw

    return run_of(tw.compile(path, target="cpu"))


def onnx_runtime(path: Path, feed: Feed, threads: int) -> Run:
    """With an empty `feed` it takes any sizes."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    for symbol, size in _symbols(path, feed).items() if feed else ():
        options.add_free_dimension_override_by_name(symbol, size)
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return functools.partial(session.run, None)


def _symbols(path: Path, feed: Feed) -> dict[str, int]:
    import onnx

    return {
        dimension.dim_param: size
        for given in onnx.load(path, load_external_data=False).graph.input
        for dimension, size in zip(
            given.type.tensor_type.shape.dim, feed[given.name].shape, strict=True
        )
        if dimension.dim_param
    }


def openvino(path: Path, feed: Feed, threads: int) -> Run:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It would report its use.
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: list(array.shape) for name, array in feed.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,  # The calling thread is the other systems' too.
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True, share_outputs=True).to_tuple()


MODEL_PEERS = {ONNX_RUNTIME: onnx_runtime, "openvino": openvino}
