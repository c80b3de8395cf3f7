"""tw.profile and `tilewright profile`. No test looks at how long anything takes."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import tilewright as tw

ROOT = Path(__file__).parents[2]
COMMAND = Path(tw.__file__).parents[2] / "bin" / "tilewright"
BRIEFLY = {"seconds": 0.001}

PRODUCT = """func.func @product(%a: tensor<64x48xf32>, %b: tensor<48x32xf32>) -> tensor<64x32xf32> {
  %zero = arith.constant dense<0.0> : tensor<64x32xf32>
  %c = linalg.matmul ins(%a, %b : tensor<64x48xf32>, tensor<48x32xf32>) outs(%zero : tensor<64x32xf32>) -> tensor<64x32xf32>
  return %c : tensor<64x32xf32>
}
"""  # noqa: E501


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def command(*arguments, status=0, **environment):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    assert done.returncode == status, done.stderr
    return done.stdout if status == 0 else done.stderr


@pytest.fixture
def product(tmp_path):
    (tmp_path / "product.mlir").write_text(PRODUCT)
    return tmp_path / "product.mlir"


def two_layers(x, w):
    hidden = x @ w
    hidden = tw.maximum(hidden, 0)
    return hidden @ w


def causal(q, k, v):
    return tw.nn.attention(q, k, v, causal=True)


M, N, K = 24, 40, 56
# A function, its arguments, its flops and the elements that it reads and writes.
HAND_COUNTS = {
    "matmul": (tw.matmul, [(M, K), (K, N)], 2 * M * N * K, M * K + K * N + M * N),
    "batched": (tw.matmul, [(3, M, K), (K, N)], 6 * M * N * K, 3 * M * K + K * N + 3 * M * N),
    "dense": (
        lambda x, w, b: tw.maximum(x @ w + b, 0),
        [(M, K), (K, N), (N,)],
        2 * M * N * K + 2 * M * N,
        M * K + K * N + N + M * N,
    ),
    "broadcast": (lambda x, y: x * y + x, [(M, N), (N,)], 2 * M * N, 2 * M * N + N),
    "sum": (lambda x: tw.sum(x, axis=1), [(M, N)], M * N, M * N + M),
    "transpose": (lambda x: x.T, [(M, N)], 0, 2 * M * N),
    "slice": (lambda x: -x[::2, :8], [(M, N)], M * 4, M * 8),
    "stencil": (lambda x: x[1:] - x[:-1], [(N,)], N - 1, 2 * N - 1),
    # max, subtract, exp, sum and multiply; and a reciprocal for each row
    "softmax": (tw.nn.softmax, [(M, N)], 5 * M * N + M, 2 * M * N),
    "conv": (
        lambda x, w: tw.nn.conv2d(x, w, padding=1),
        [(1, 4, 10, 10), (8, 4, 3, 3)],
        2 * 8 * 100 * 36,
        400 + 8 * 36 + 800,
    ),
}


@pytest.mark.parametrize("name", HAND_COUNTS)
def test_work_matches_hand_counts(name):
    function, shapes, flops, elements = HAND_COUNTS[name]
    arguments = [ones(*shape) for shape in shapes]
    (kernel,) = tw.profile(tw.jit(function), *arguments, **BRIEFLY).kernels
    assert (kernel.flops, kernel.bytes) == (flops, 4 * elements)


def test_a_gather_reads_only_its_rows():
    take = tw.jit(lambda table, rows: table[rows])
    kernels = tw.profile(take, ones(1000, 16), ones(5, dtype=np.int64), **BRIEFLY).kernels
    assert kernels[-1].bytes == 5 * 8 + 2 * 5 * 16 * 4


def test_a_causal_mask_leaves_a_triangle():
    q = ones(2, 64, 32)
    (full,) = tw.profile(tw.jit(tw.nn.attention), q, q, q, **BRIEFLY).kernels
    (masked,) = tw.profile(tw.jit(causal), q, q, q, **BRIEFLY).kernels
    assert full.flops == pytest.approx(4 * 2 * 64 * 64 * 32, rel=0.06)
    assert masked.flops == pytest.approx(4 * 2 * (64 * 65 // 2) * 32, rel=0.06)
    assert full.bytes == masked.bytes == 4 * q.nbytes


def test_a_loaded_module_counts_for_the_sizes_of_the_call(tmp_path):
    specs = tw.Spec(("rows", K), tw.float64), tw.Spec((K, N), tw.float64)
    tw.jit(lambda x, w: x @ w).compile(*specs).save(tmp_path / "m.twm")
    for rows in (0, 1, 33):
        x, w = ones(rows, K, dtype=np.float64), ones(K, N, dtype=np.float64)
        (kernel,) = tw.profile(tw.load(tmp_path / "m.twm"), w=w, x=x, **BRIEFLY).kernels
        assert kernel.flops == 2 * rows * N * K
        assert kernel.bytes == 8 * (rows * K + K * N + rows * N) or rows == 0


def test_figures_follow_from_each_other():
    report = tw.profile(tw.jit(two_layers), ones(M, K), ones(K, K), **BRIEFLY)
    first = two_layers.__code__.co_firstlineno
    lines = [[(it.file, it.line - first) for it in kernel.source] for kernel in report.kernels]
    assert lines == [[(__file__, 1), (__file__, 2)], [(__file__, 3)]]
    assert f"test_profiler.py:{first + 1}-{first + 2}" in str(report)
    for kernel in report.kernels:
        spread, roofline = kernel.spread, kernel.roofline
        assert 0 < spread.least <= spread.lower_quartile <= kernel.seconds <= spread.upper_quartile
        assert kernel.gflops == pytest.approx(kernel.flops / kernel.seconds / 1e9)
        compute, memory = kernel.gflops / roofline.peak_gflops, kernel.gbytes / roofline.peak_gbytes
        assert roofline.share == pytest.approx(max(compute, memory))
        assert roofline.bound == ("compute" if compute > memory else "memory")


@pytest.mark.parametrize(
    ("factor", "total", "roof"),
    [
        (tw.int8, tw.int32, "8-bit dots"),
        (tw.int16, tw.int32, "16-bit dots"),
        (tw.float16, tw.float32, "f32"),
        (tw.float8_e5m2, tw.float32, "f32"),
    ],
)
def test_only_integer_dots_have_their_own_peak_on_a_cpu(factor, total, roof, tmp_path):
    x = ones(K, K, dtype=factor)
    tw.profile(tw.jit(tw.matmul), x, x, dtype=total, **BRIEFLY).plot(tmp_path / "roofline.svg")
    assert f">{roof}: " in (tmp_path / "roofline.svg").read_text()


@pytest.mark.parametrize("where", ["cpu", "sim"])
def test_the_arguments_are_left_alone(where):
    module = tw.compile(ROOT / "examples" / "matmul.mlir", device=where)
    arguments = ones(8, 8, dtype=np.float16), ones(8, 8, dtype=np.float16), ones(8, 8)
    assert tw.profile(module, *arguments, **BRIEFLY).kernels
    assert all((argument == 1).all() for argument in arguments)


def test_arguments_are_taken_as_a_call_takes_them():
    bias = ones(N)

    class Layer:
        @tw.jit
        def apply(self, parts, repeats, *, scale):
            return (parts["x"][::-1] + bias) * scale * repeats

    (kernel,) = tw.profile(Layer().apply, {"x": ones(M, N)}, 2, scale=0.5, **BRIEFLY).kernels
    assert kernel.bytes == 4 * (2 * M * N + N)


def test_a_fault_of_the_call_is_raised():
    for where in ("cpu", "sim"):
        with pytest.raises(tw.IndexingError):
            tw.profile(tw.jit(lambda x, at: x[at], device=where), ones(4), np.array([9]))


def test_a_cached_module_has_the_lines_of_the_file_at_hand(product, tmp_path):
    cache = {"TILEWRIGHT_CACHE_DIR": str(tmp_path / "cache")}
    moved = tmp_path / "moved.mlir"
    moved.write_text("// Two lines\n// further down.\n" + PRODUCT)
    for file, line in [(product, 3), (moved, 5), (product, 3)]:
        (kernel,) = json.loads(command("profile", file, "--json", "-d", "sim", **cache))["kernels"]
        assert kernel["source"] == [{"file": str(file), "line": line}]
    assert len(list((tmp_path / "cache").glob("*/*"))) == 1


def test_a_hand_written_kernel_has_a_line_but_no_work(tmp_path):
    text = (ROOT / "examples" / "saxpy.mlir").read_text()
    line = 1 + text[: text.rindex("gpu.launch_func")].count("\n")
    for file in (tmp_path / "first.mlir", tmp_path / "second.mlir"):
        file.write_text(text)
        kernel = json.loads(command("profile", file, "--json", "-d", "sim"))["kernels"][-1]
        assert kernel["source"] == [{"file": str(file), "line": line}]
        assert kernel["flops"] is None and kernel["counters"]["sim.global_store_bytes"] > 0


def test_software_events_are_read():
    names = ["task-clock", "page-faults", "PERF_COUNT_SW_TASK_CLOCK"]  # the last through libpfm4
    report = tw.profile(tw.jit(two_layers), ones(M, K), ones(K, K), counters=names, **BRIEFLY)
    assert report.unavailable == {}
    for kernel in report.kernels:
        assert list(kernel.counters) == names
        assert kernel.counters["task-clock"] > 0 and kernel.counters[names[2]] > 0
        assert kernel.counters["page-faults"] >= 0


def test_a_counter_is_read_or_says_why_not():
    names = ["cycles", "instructions", "gpu.cycles", "dram__bytes_read.sum", "sim.bank_conflicts"]
    report = tw.profile(tw.jit(tw.exp), ones(99), counters=names, **BRIEFLY)
    (kernel,) = report.kernels
    assert kernel.seconds > 0 and set(names[2:]) <= report.unavailable.keys()
    for name, value in kernel.counters.items():
        if why := report.unavailable.get(name):
            assert value is None and why.reason in str(report) and why.remedy
        else:
            assert value > 0


@pytest.mark.parametrize(
    ("where", "typed", "nearest"),
    [
        ("cpu", "task-clok", "task-clock"),
        ("cpu", "page_faults", "page-faults"),
        ("sim", "sim.bank_conflict", "sim.bank_conflicts"),
        ("sim", "global_load_bytes", "sim.global_load_bytes"),
        ("sim", "dram__bytes_raed.sum", "dram__bytes_read.sum"),
        ("sim", "gpu.dram__bytes_read.summ", "dram__bytes_read.sum"),
        ("sim", "gpu.cycle", "gpu.cycles"),
    ],
)
def test_an_unknown_name_gets_the_nearest(where, typed, nearest):
    with pytest.raises(tw.InputError, match=f"the nearest are {re.escape(nearest)},"):
        tw.profile(tw.jit(tw.exp, device=where), ones(8), counters=[typed])


def test_counters_are_listed():
    assert {"cycles", "task-clock"} <= tw.list_counters("cpu").keys()
    assert {"sim.bank_conflicts", "sim.instructions.mma"} <= tw.list_counters(device="sim").keys()
    assert "DRAM" in tw.list_counters("cuda:sm_80")["dram__bytes_read.sum"]
    assert "\ndram__bytes_read.sum " in command("profile", "--list-counters", "-t", "cuda:sm_90a")


def test_counters_are_listed_beside_pytorch_and_its_own_cupti():
    code = "import torch, tilewright as tw; print(*tw.list_counters('cuda:sm_80'))"
    assert "dram__bytes_read.sum" in subprocess.check_output(
        [sys.executable, "-c", code], text=True
    )


def test_without_cupti(product, tmp_path):
    command("compile", product, "-t", "cuda:sm_80", "-o", tmp_path / "m.twm")
    bare = {"TILEWRIGHT_CUDA_DIR": str(tmp_path)}
    listing = command("profile", "--list-counters", "-t", "cuda:sm_80", status=1, **bare)
    assert "pip install nvidia-cuda-cupti" in listing
    table = command("profile", tmp_path / "m.twm", "-d", "sim", "--counters", "gpu.x__y", **bare)
    assert "gpu.x__y unavailable" in table and "matmul_0" in table


def test_the_simulator_counts_each_kernel_exactly_and_has_no_times():
    def chain(x):  # of enough kernels that a call is replayed as a graph
        for _ in range(5):
            x = tw.cumulative_sum(x[:, :-4], axis=1)
        return x

    function, x = tw.jit(chain, device="sim"), ones(8, 64)
    for _ in range(4):
        function(x)
    report = tw.profile(function, x)
    assert report.seconds is None and len(report.kernels) == 5
    for columns, kernel in zip(range(60, 40, -4), report.kernels, strict=True):
        assert kernel.seconds is None and kernel.roofline is None
        assert kernel.counters["sim.global_load_bytes"] == 8 * columns * 4
        assert kernel.counters["sim.global_store_bytes"] == 8 * columns * 4
        assert kernel.counters["sim.bank_conflicts"] >= 0


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a", "sm_120"])
def test_registers_are_those_of_the_cubin(chip, tmp_path):
    x = ones(64, 64, dtype=np.float16)
    module = tw.jit(lambda a, b: a @ b).compile(x, x, target=f"cuda:{chip}", device="sim")
    (kernel,) = tw.profile(module, x, x).kernels
    (tmp_path / "k.ptx").write_text(module.emit("ptx"))
    ptxas = re.search(r"(/\S+/ptxas)", command("doctor"))[1]
    flags = ["-v", "-arch", chip, "-o", tmp_path / "k.cubin", tmp_path / "k.ptx"]
    log = subprocess.run([ptxas, *flags], capture_output=True, text=True, check=True).stderr
    assert f"Used {kernel.resources.registers} registers" in log
    assert kernel.resources.shared_bytes >= 2048 and 0 < kernel.resources.occupancy <= 1


def test_names_stay_text_in_the_picture_and_the_trace(tmp_path):
    name = '<a>&"\\'
    file = tmp_path / f"{name}.mlir"
    file.write_text(PRODUCT.replace("@product", r'@"<a>&\22\5C"'))
    plot, trace = tmp_path / "roofline.svg", tmp_path / "trace.json"
    options = "--json", "--plot", plot, "--trace", trace, "--seconds", 0.001
    assert json.loads(command("profile", file, *options))["function"] == name
    texts = [it.text for it in ElementTree.parse(plot).iter() if it.tag.endswith("text")]
    assert f"Roofline of {name}" in texts and "matmul_0" in texts
    assert json.loads(trace.read_text())["traceEvents"][-1]["args"]["source"] == f"{file}:3"


def test_the_trace_has_a_slice_for_each_kernel(tmp_path):
    tw.profile(tw.jit(two_layers), ones(M, K), ones(K, K), **BRIEFLY).trace(tmp_path / "t.json")
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert all({"name", "ph", "pid", "tid"} <= event.keys() for event in events)
    first, second = (event for event in events if event["ph"] == "X")
    assert (first["name"], second["name"]) == ("matmul_0", "matmul_1")
    assert 0 == first["ts"] < first["ts"] + first["dur"] <= second["ts"]


def test_wrong_usage(product):
    assert "FILE" in command("profile", status=2)
    assert "above 0" in command("profile", product, "--seconds", 0, status=2)
    assert "replace the input" in command("profile", product, "--plot", product, status=2)
    for options in ({"seconds": -1}, {"seconds": "1"}, {"counters": [1]}):
        with pytest.raises(tw.InputError):
            tw.profile(tw.jit(tw.exp), ones(1), **options)
    with pytest.raises(tw.InputError, match=r"tw\.jit"):
        tw.profile(two_layers, ones(1))


def test_gdb_stops_in_a_kernel_by_name(product):
    steps = "set breakpoint pending on", "break matmul_0", "run", "backtrace 1"
    gdb = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"]
    gdb += [word for step in steps for word in ("-ex", step)]
    done = subprocess.run([*gdb, "--args", COMMAND, "run", product], capture_output=True, text=True)
    assert re.search(r"#0 .* matmul_0 \(\)", done.stdout), done.stdout + done.stderr


def test_perf_reports_a_kernel_by_name(product, tmp_path):
    perf = ["perf", "--buildid-dir", tmp_path / "debug"]
    record = [*perf, "record", "--no-buildid", "-e", "cpu-clock:u", "-o", "perf.data"]
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "check": True}
    subprocess.run([*record, COMMAND, "profile", product], **options)
    report = subprocess.run([*perf, "report", "-i", "perf.data", "--sort", "symbol"], **options)
    assert "matmul_0" in report.stdout
