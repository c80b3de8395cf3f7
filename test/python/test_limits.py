"""Small files that ask for much. Each gets its error in little time and memory: docs/limits.md."""

import json
import re
import struct

import numpy as np
import onnx
import pytest
from onnx_text import parse
from ptx_producers import handwritten
from tuning import run

import tilewright as tw

MANY = 10**5
VECTOR = "tensor<?xf32>"
# Far above what a refusal takes. Without its limit, each case would run out of one of them.
CONFINED = ("prlimit", "--cpu=10", f"--data={1 << 30}")


def function(body, type=VECTOR):
    return f"func.func @f(%v: {type}) -> {type} {{\n{body}\nreturn %0 : {type}\n}}"


def negation(type):
    return function(f"%0 = arith.negf %v : {type}", type)


def chain(count, line):
    return "".join(line.format(n + 1, n) + "\n" for n in range(count))


def scheduled(attributes, type=VECTOR):
    return function(
        f"%0 = linalg.exp {{{attributes}}} ins(%v: {type}) outs(%v: {type}) -> {type}", type
    )


def calling_twice():
    header = "func.func {}@f{}(%x: f32) -> f32 {{"
    call = "%{} = func.call @f{}(%{}) : (f32) -> f32 "
    return (
        header.format("private ", 0)
        + "return %x : f32 }"
        + "".join(
            header.format("private " * (n < 59), n + 1)
            + call.format("a", n, "x")
            + call.format("b", n, "a")
            + "return %b : f32 }"
            for n in range(60)
        )
    )


def squaring():
    first = f"%c = arith.constant 0 : index\n%s0 = tensor.dim %v, %c : {VECTOR}\n"
    squares = chain(60, "%s{0} = arith.muli %s{1}, %s{1} : index")
    return function(f"{first}{squares}%0 = tensor.empty(%s60) : {VECTOR}")


MLIR_TEXT = {
    "brackets nest more than 256 deep$": lambda: "#a = " + "[" * MANY,
    ":1:.* brackets nest": lambda: "#a = " + "[affine_set<(i) : (i >= 0)>, " * MANY,
    "nest more than 256": lambda: "// old Mac lines\r#a = " + "[" * MANY,
    "256 deep once this alias": lambda: "!t0 = f32\n" + chain(MANY, "!t{} = tuple<!t{}>"),
    "more than 16 MiB": lambda: "!t0 = f32\n" + chain(60, "!t{0} = tuple<!t{1}, !t{1}>"),
    "up to 256 operators": lambda: "#m = affine_map<(i, j) -> (i" + " floordiv 2 + j" * MANY,
    "up to 2048 digits": lambda: function("%0 = arith.constant " + "9" * 10**6),
    "up to 65536 results": lambda: function("%0 = arith.negf %v#4000000000 : f32"),
    "up to 30 dimensions": lambda: negation(f"tensor<{'?x' * MANY}f32>"),
    r"name '\\xff' is not UTF-8": lambda: r'func.func private @"\FF"()',
    "holds a zero byte": lambda: r'func.func private @"a\00b"()',
}
MLIR_PROGRAMS = {
    "too many elements": lambda: negation(f"tensor<{2**32}x{2**32}xf32>"),
    "more than 1048576 operations": calling_twice,
    "does not follow from": squaring,
    "is not UTF-8": lambda: scheduled(r'loop.dims = ["\FF"]'),
    "more than 2048 keys": lambda: scheduled(
        'loop.dims = ["i"], loop.schedule = {"i"' + chain(9 * 10**4, ', "i#{}"') + "}"
    ),
}
TOY = {
    "up to 30 dimensions": f"def main() {{ var a<{'1, ' * MANY}1> = 1; }}",
    ":1:.* up to 30 dimensions": f"def main() {{ print({'[' * 99}1{']' * 99}); }}",
    "too many elements": f"def main() {{ var a<{2**32}, {2**32}> = 1; }}",
    r"found 'x{4000,} \.\.\. x{4000,4200}'$": "x" * 10**6,
}
SCHEDULES = {
    ":1:65: .* 64 levels deep": lambda: "[" * 10**7,
    "k0 must be one of": lambda: json.dumps({"loops": [], **{f"k{n}": 0 for n in range(2 * MANY)}}),
    "loops nest more than 256": lambda: json.dumps({"loops": [{"axis": "i"}] * MANY}),
    "more than 1024 segments": lambda: json.dumps({"split": "i", "segments": [{}] * MANY}),
    "warps must be an integer": lambda: json.dumps({"loops": [], "knobs": {"warps": 2**64 - 1}}),
}
PTX = {
    "brackets nest more than 256": lambda: "{" * MANY,
    "1024 ranges of registers": lambda: chain(MANY, ".reg .b32 %x{}_<1>;"),
    "may take 4 GiB": lambda: f".global .b8 x[{2**36}];",
    "1048576 targets": lambda: f"A: T: .branchtargets {'A, ' * MANY}A;" + "brx.idx %t, T;" * MANY,
}


@pytest.fixture
def refusal(tmp_path):
    def of(name, contents, *command):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return run(*command, tmp_path / name, status=1, through=CONFINED).stderr

    return of


def assert_says(text, pattern):
    assert re.search(pattern, text, re.MULTILINE), text


@pytest.mark.parametrize("command", ["run", "opt"])
@pytest.mark.parametrize("message", MLIR_TEXT)
def test_mlir_text(refusal, message, command):
    assert_says(refusal("a.mlir", MLIR_TEXT[message](), command), message)


@pytest.mark.parametrize("message", MLIR_PROGRAMS)
def test_mlir_programs(refusal, message):
    assert_says(refusal("a.mlir", MLIR_PROGRAMS[message](), "run"), message)


@pytest.mark.parametrize("message", TOY)
def test_toy(refusal, message):
    assert_says(refusal("a.toy", TOY[message], "run"), message)


@pytest.mark.parametrize("message", SCHEDULES)
def test_schedules(refusal, tmp_path, message):
    (tmp_path / "a.mlir").write_text(negation(VECTOR))
    command = ("run", tmp_path / "a.mlir", "--schedule")
    assert_says(refusal("a.json", SCHEDULES[message](), *command), message)


@pytest.mark.parametrize("message", PTX)
def test_ptx(refusal, message):
    assert_says(refusal("a.ptx", handwritten(PTX[message]()), "sim", "--kernel", "k"), message)


def test_ptx_kernels_that_all_reach_many_functions(tmp_path):
    functions = chain(20_000, ".shared .b8 s{0}; .func f{0}() {{ call f{1}; }}")
    kernels = chain(20_000, ".entry k{}() {{ call f20000; }}")
    text = handwritten("", declarations=".func f0() { }" + functions + kernels)
    (tmp_path / "a.ptx").write_text(text)
    run("sim", tmp_path / "a.ptx", "--kernel", "k", through=CONFINED)


def test_opt_survives_an_op_that_mlir_faults_on(refusal):
    text = scheduled("", "tensor<*xf32>").replace(
        "linalg.exp {} ins(%v:", "linalg.matmul ins(%v, %v: tensor<*xf32>,"
    )
    assert_says(refusal("a.mlir", text, "opt"), r"a\.mlir.*error: ")


@pytest.mark.parametrize(
    ("name", "command", "message"),
    [
        ("a.toy", ["run"], "up to 8 GiB"),
        ("a.mlir", ["opt"], "up to 8 GiB"),
        ("a.ptx", ["sim", "--kernel", "k"], "up to 8 GiB"),
        ("a.json", ["records", "--import"], "up to 8 GiB"),
        ("a.onnx", ["run"], "larger than 2 GiB"),
        ("a.twm", ["run"], "not a Tilewright module"),
    ],
)
def test_a_huge_file_is_refused_unread(tmp_path, name, command, message):
    with open(tmp_path / name, "wb") as file:
        file.truncate(9 << 30)
    assert message in run(*command, tmp_path / name, status=1, through=CONFINED).stderr


def test_npy(refusal, tmp_path):
    (tmp_path / "a.mlir").write_text(negation(VECTOR))
    command = ("run", tmp_path / "a.mlir", "-i")
    assert "not a .npy file" in run(*command, "/dev/zero", status=1, through=CONFINED).stderr
    start = b"\x93NUMPY\2\0" + struct.pack("<I", 2**32 - 1)
    assert "header may have up to" in refusal("a.npy", start, *command)


def test_onnx_functions_that_double(refusal):
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    functions = chain(40, header + " F{0}(x) => (y) {{ t = local.F{1}(x) y = local.F{1}(t) }}")
    last = f"{header} F0(x) => (y) {{ y = LogSoftmax(x) }}"
    model = parse(f"(float[2] x) => (float[] y) {{ y = local.F40(x) }} {functions} {last}")
    assert "more than 200000 nodes" in refusal("a.onnx", model.SerializeToString(), "run")


def test_onnx_loops_with_nothing_in_them(refusal):
    body = "b (int64 i, bool c, float[2] a) => (bool c, float[2] a) { }"
    for _ in range(3):
        nodes = f'r = Loop(trips, "", a) <body = {body}>'
        body = f"b (int64 i, bool c, float[2] a) => (bool c, float[2] r) {{ {nodes} }}"
    model = parse(f"(float[2] a) => (float[] r) {{ {nodes} }}", trips=1000)
    assert "more than 200000 nodes" in refusal("a.onnx", model.SerializeToString(), "run")


def test_onnx_sparse_tensors_that_are_huge_together(refusal):
    model = parse("(float[1] x) => (float[] y) { y = Add(x, w99) }")
    for n in range(100):
        values = onnx.numpy_helper.from_array(np.float32([1]), f"w{n}")
        indices = onnx.numpy_helper.from_array(np.int64([0]))
        model.graph.sparse_initializer.add(values=values, indices=indices, dims=[2**25])
    assert "elements in all" in refusal("a.onnx", model.SerializeToString(), "run")


def test_a_product_of_many_symbolic_sums(rng):
    x = rng.standard_normal([1, 2] + [1] * 10, np.float32)
    sizes = ", ".join(f"n{axis}" for axis in range(x.ndim))
    text = f"(float[{sizes}] x) => (float[] y) {{ y = Pad(x, pads) }}"
    module = tw.compile(parse(text, pads=[0] * x.ndim + [1] * x.ndim).SerializeToString())
    np.testing.assert_array_equal(module(x), np.pad(x, (0, 1)))


def test_a_schedule_of_no_axes(tmp_path):
    (tmp_path / "a.mlir").write_text(scheduled("loop.dims = []", "tensor<f32>"))
    assert tw.compile(tmp_path / "a.mlir")(np.zeros((), np.float32)) == 1
