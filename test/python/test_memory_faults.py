"""Memory that runs out, that must not grow, and that a model's weights must not fill twice."""

import contextlib
import ctypes
import gc
import itertools
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fresh import in_fresh_process, status_bytes
from tuning import COMMAND, matmul_file, run

import tilewright as tw

MIB = 1 << 20
LIBC = ctypes.CDLL(None)
WIDTH, LAYERS = 1024, 16
WEIGHT_BYTES = LAYERS * WIDTH * WIDTH * 4


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Each layer halves its input."""
    from onnx import TensorProto, helper, numpy_helper, save

    half = np.eye(WIDTH, dtype=np.float32) / 2
    graph = helper.make_graph(
        [helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"x{n + 1}"]) for n in range(LAYERS)],
        "layers",
        [helper.make_tensor_value_info("x0", TensorProto.FLOAT, [8, WIDTH])],
        [helper.make_tensor_value_info(f"x{LAYERS}", TensorProto.FLOAT, [8, WIDTH])],
        [numpy_helper.from_array(half, f"w{n}") for n in range(LAYERS)],
    )
    path = tmp_path_factory.mktemp("model") / "layers.onnx"
    save(helper.make_model(graph), path)
    return path


def mappings():
    return Path("/proc/self/maps").read_text().splitlines()


def check_model(module):
    np.testing.assert_array_equal(module(np.ones((8, WIDTH), np.float32)), 0.5**LAYERS)


def print_peak_of_compiling(model):
    tw.jit(lambda x: x @ x, cache=False)(np.ones((8, 8), np.float32))  # brings the compiler in
    before = status_bytes("VmRSS")
    check_model(tw.compile(model))
    print(status_bytes("VmHWM") - before)


def test_a_model_is_in_memory_once(model, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TILEWRIGHT_NUM_THREADS", "2")
    monkeypatch.delenv("TMPDIR", raising=False)
    for _ in ("compiled", "cached"):
        assert 0.9 < int(in_fresh_process(print_peak_of_compiling, model)) / WEIGHT_BYTES < 1.4


def test_a_module_outlives_the_file_of_its_model(model, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(model.read_bytes())
    module = tw.compile(path, cache=False)
    path.write_bytes(b"")
    check_model(module)
    (expected,) = tw.reference.evaluate(module, [np.ones((8, WIDTH), np.float32)])
    np.testing.assert_array_equal(expected, 0.5**LAYERS)


@contextlib.contextmanager
def room_for(size):
    earlier = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (status_bytes("VmSize") + size, earlier[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, earlier)


def run_out_in_calls():
    x = np.ones((1 << 18, 8), np.float32)
    wide, back = np.ones((8, 512), np.float32), np.ones((512, 8), np.float32)
    spec = tw.Spec(("rows", 8), tw.float32)
    in_result = tw.jit(lambda x: x @ wide).compile(spec)
    in_workspace = tw.jit(lambda x: x @ wide @ back).compile(spec)
    for module, expected in ((in_result, 8), (in_workspace, 4096)):
        with room_for(100 * MIB):
            with pytest.raises(tw.OutOfMemoryError, match="out of memory"):
                module(x)
            np.testing.assert_array_equal(module(x[:100]), expected)


def test_memory_runs_out_in_a_call():
    assert issubclass(tw.OutOfMemoryError, MemoryError)
    in_fresh_process(run_out_in_calls)


def run_out_in_loading(path):
    api, handle, contents = (
        ctypes.CDLL(tw._native.__file__),
        ctypes.c_void_p(),
        Path(path).read_bytes(),
    )
    api.tw_last_error.restype = ctypes.c_char_p
    with room_for(WEIGHT_BYTES // 4):
        with pytest.raises(tw.OutOfMemoryError):
            tw.load(path)
        assert api.tw_module_load_file(path.encode(), ctypes.byref(handle)) != 0
        assert b"out of memory" in api.tw_last_error()
        size = ctypes.c_size_t(len(contents))
        assert api.tw_module_load_bytes(contents, size, ctypes.byref(handle)) != 0
        assert b"out of memory" in api.tw_last_error()
    check_model(tw.load(path))


def test_memory_runs_out_in_loading(model, tmp_path):
    tw.compile(model).save(tmp_path / "model.twm")
    in_fresh_process(run_out_in_loading, tmp_path / "model.twm")


def run_out_in_compiling(model, step):
    """With more and more room, until it is enough."""

    def several_kernels():
        x = np.ones((8, 8), np.float32)
        assert tw.jit(lambda x: tw.sum(tw.max(x @ x, axis=0)), cache=False)(x) == 64

    for work in (several_kernels, lambda: check_model(tw.compile(model, cache=False))):
        for room in itertools.count(0, int(step)):
            with contextlib.suppress(MemoryError), room_for(room):
                work()
                break
        assert room > 0


def test_memory_runs_out_in_compiling(model, request):
    in_fresh_process(
        run_out_in_compiling, model, (2 if request.config.getoption("full") else 48) * MIB
    )


def test_memory_runs_out_in_the_command(model, tmp_path):
    (path,) = {line.split(maxsplit=5)[5] for line in mappings() if "/libtilewright.so" in line}
    library, refusals = Path(path).stat().st_size, 0
    for room in itertools.count(64 * MIB, 64 * MIB):
        limit = ["prlimit", f"--as={library + room}"]
        command = [*limit, COMMAND, "run", model, "--no-cache", "-o", tmp_path / "y.npy"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode == 0:
            break
        assert done.returncode == 1
        assert "out of memory" in done.stderr
        refusals += 1
    assert refusals > 0
    huge = matmul_file(tmp_path, 1 << 16, 1 << 16, 1)
    assert "memory" in run("run", huge, status=1, through=limit).stderr


class HeapInfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def holdings():
    """Bytes of the heap, descriptors and mappings."""
    gc.collect()
    LIBC.mallinfo2.restype = HeapInfo
    mapped, used = LIBC.mallinfo2().counts[4:8:3]
    return np.array([used + mapped, len(os.listdir("/proc/self/fd")), len(mappings())])


def repeat_and_compare(work, count):
    for number in range(20):
        work(number)
    before = holdings()
    for number in range(20, 20 + int(count)):
        work(number)
    grown = holdings() - before
    assert (grown <= [64 << 10, 0, 2]).all(), grown


def call_often(count):
    function, x = tw.jit(lambda x, y: {"sum": x + y, "max": tw.max(x)}), np.ones((4, 9), np.float32)

    def call(number):
        function(x[: 1 + number % 4], float(number))
        if number % 100 == 0:
            with contextlib.suppress(tw.Error):
                function(x, x.T)

    repeat_and_compare(call, 1000)
    before = sys.getallocatedblocks()
    repeat_and_compare(call, count)
    grown = sys.getallocatedblocks() - before
    assert grown < 500, grown  # Python caches the names of some attributes.


def test_calls_hold_on_to_nothing():
    in_fresh_process(call_often, 100_000)


def compile_often(folder, count):
    x, table = np.ones(4, np.float32), np.ones((1 << 14, 4), np.float32)

    def compile_one(number):
        module = tw.jit(lambda x: x * table + number, cache=number % 2 == 0).compile(x)
        module.save(f"{folder}/m.twm")
        assert module(x)[0, 0] == tw.load(f"{folder}/m.twm")(x)[0, 0] == 1 + number

    repeat_and_compare(compile_one, count)


def test_compiles_hold_on_to_nothing(tmp_path, monkeypatch, request):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))
    in_fresh_process(compile_often, tmp_path, 1000 if request.config.getoption("full") else 60)


def test_a_module_keeps_no_copy_of_constants_that_were_folded():
    x, halves = np.ones((8, 512), np.float32), np.eye(512, dtype=np.float32) / 2
    module = tw.jit(lambda x: x @ (tw.asarray(halves) * 4), cache=False).compile(x)

    def files_on_disk():
        return sum("(deleted)" in line for line in mappings())

    gc.collect()
    before = files_on_disk()
    for _ in range(3):
        assert "kernel.constant" in module.emit("kernels")
    assert files_on_disk() == before
    np.testing.assert_array_equal(module(x), 2 * x)
