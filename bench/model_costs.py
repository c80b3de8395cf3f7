"""What a whole model costs beside its calls. Each function here is for a fresh process.

That process imports one system alone, and its peak memory is all that it ever held: Python, the
system's libraries, the weights, the inputs and the outputs.
"""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from bench import model_systems
from bench.models import Feed
from bench.processes import status_bytes


@dataclass(frozen=True)
class Start:
    load_seconds: float
    peak_bytes: int


def compile_ours(model: Path, output: Path) -> float:
    import tilewright as tw

    start = time.perf_counter()
    module = tw.compile(model, target="cpu", cache=False)
    seconds = time.perf_counter() - start
    module.save(output)
    return seconds


def _after_a_call(run: model_systems.Run, feed: Feed, loading_since: float) -> Start:
    seconds = time.perf_counter() - loading_since
    run(feed)
    return Start(seconds, status_bytes("VmHWM"))


def start_ours(compiled: Path, feed: Feed) -> Start:
    import tilewright as tw

    start = time.perf_counter()
    return _after_a_call(model_systems.run_of(tw.load(compiled)), feed, start)


def start_from_source(model: Path, feed: Feed, cache: Path) -> Start:
    os.environ["TILEWRIGHT_CACHE_DIR"] = str(cache)
    start = time.perf_counter()
    return _after_a_call(model_systems.ours(model), feed, start)


def start_onnx_runtime(model: Path, feed: Feed, threads: int) -> Start:
    import onnxruntime  # noqa: F401  # before the clock starts

    start = time.perf_counter()
    return _after_a_call(model_systems.onnx_runtime(model, {}, threads), feed, start)
