"""Names from a user's file stay text: in symbols, SQL, JSON, SVG and on the terminal."""

import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from tuning import run

import tilewright as tw

ODD = r"""-o "a", 'b'); DROP TABLE trials; -- \ </text>]]>&lt; %s%n {} {0} $(touch c) `d` é漢"""
ODD += "\n\r\x1bc\uffff"
NAMES = {"odd": ODD, "long": "n" * 10_000}
# A file's name need not be UTF-8.
STEM = ODD.replace("/", "") + os.fsdecode(b"\xe9")
SAXPY = Path(__file__).parents[2] / "examples" / "saxpy.mlir"
X = np.float32([1, 2, 3])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch, records):
    monkeypatch.chdir(tmp_path)
    yield
    assert not Path("c").exists()


def quoted(name):
    return '"' + "".join(f"\\{byte:02X}" for byte in name.encode()) + '"'


def as_mlir(name):
    text = """!t = tensor<?xf32>
    func.func @NAME(%x: !t) -> (!t, !t) {
      %0 = linalg.negf {loop.dims = [NAME]} ins(%x: !t) outs(%x: !t) -> !t
      %1 = linalg.abs ins(%0: !t) outs(%x: !t) -> !t
      return %0, %1 : !t, !t
    }"""
    Path(f"{STEM}.mlir").write_text(text.replace("NAME", quoted(name)))
    return f"./{STEM}.mlir"


def as_onnx(name):
    x, y = (
        helper.make_tensor_value_info(name + end, onnx.TensorProto.FLOAT, [name]) for end in "xy"
    )
    node = helper.make_node("Neg", [x.name], [y.name], name)
    onnx.save(helper.make_model(helper.make_graph([node], name, [x], [y])), f"{STEM}.onnx")
    return f"./{STEM}.onnx"


def as_toy(name):
    name = re.sub(r"\W", "", name, flags=re.ASCII)
    text = (
        f"def {name}({name}) {{ return {name} * {name}; }} def main() {{ print({name}([1, 2])); }}"
    )
    Path(f"{STEM}.toy").write_text(text)
    return f"./{STEM}.toy"


def as_gpu_module(name, any_kernel_name=True):
    symbols = "@(kernels|main|saxpy)" if any_kernel_name or name.isalnum() else "@(kernels|main)"
    text = re.sub(symbols, lambda it: "@" + quoted(name + it[1]), SAXPY.read_text())
    doubler = f"""llvm.func internal @{quoted(name)}(%x: f32) -> f32 attributes {{no_inline}} {{
      %y = llvm.fadd %x, %x : f32
      llvm.return %y : f32
    }}
    gpu.func"""
    call = f"%twice = llvm.call @{quoted(name)}(%sum) : (f32) -> f32\n memref.store %twice"
    text = text.replace("gpu.func", doubler).replace("memref.store %sum", call)
    Path(f"{STEM}.mlir").write_text(text)
    return f"./{STEM}.mlir"


def shown(*arguments, status=0):
    """Its output is UTF-8 without control characters."""
    done = run(*arguments, status=status)
    assert not re.search("[\0-\x09\x0b-\x1f]", done.stdout + done.stderr)
    return done.stdout


def words_of(plot):
    return "".join(ElementTree.parse(plot).getroot().itertext())


@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
@pytest.mark.parametrize("write", [as_mlir, as_onnx, as_toy])
def test_through_each_command(write, name):
    file = write(name)
    shown("compile", file, "-t", "cpu", "-t", "cuda:sm_80", "-o", "a.twm")
    assert shown("run", file, "--check") == shown("run", "a.twm", "-d", "sim")
    shown("check", file)
    Path("a.json").write_text(shown("compile", file, "--emit", "schedule"))
    shown("run", file, "--schedule", "a.json")
    shown("run", file, "--entry", name + "?", status=1)
    assert tw.load("a.twm").kernels

    options = ["-d", "sim", "--plot", "a.svg", "--trace", "trace.json"]
    assert json.loads(shown("profile", file, "--json", *options))["kernels"]
    assert json.loads(Path("trace.json").read_text())["traceEvents"]
    assert words_of("a.svg")
    shown("profile", file, "-d", "sim")


@pytest.mark.parametrize("write", [as_mlir, as_onnx])
def test_through_the_tuner_and_its_records(write):
    file = write(ODD)
    report = json.loads(shown("tune", file, "--trials", "2", "--json", "--plot", "a.svg"))
    assert report["trials"] > 0 and words_of("a.svg")
    shown("tune", file, "--trials", "2")
    exported = json.loads(shown("records", "--export", "-"))
    exported["winners"][0]["label"] = exported["winners"][0]["options"] = ODD
    Path("a.json").write_text(json.dumps(exported))
    shown("records", "--import", "a.json")
    assert r"é漢\n\r\x1bc" in shown("records")
    assert exported["winners"][0] in json.loads(shown("records", "--export", "-"))["winners"]


@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
def test_a_hand_written_kernel(device, name):
    if device.name == "cpu" or "cutile" in str(device.target):
        pytest.skip("a gpu.module is not for this target")
    file = as_gpu_module(name, any_kernel_name=device.name == "hip")
    module = tw.compile(file, device=device.name, target=device.target)
    y = X.copy()
    module(2.0, X, y)
    assert_array_equal(y, 6 * X)


def test_names_that_a_target_cannot_give_a_kernel():
    with pytest.raises(tw.UnsupportedError, match="PTX cannot name a function"):
        tw.compile(as_gpu_module(ODD), target="cuda:sm_80")
    with pytest.raises(tw.UnsupportedError, match="OpenCL cannot name a function"):
        tw.compile(as_gpu_module(ODD), target="xe:generic")
    with pytest.raises(tw.InputError, match=r"LLVM keeps names such as 'llvm\."):
        tw.compile(as_gpu_module("llvm."), target="rocm:gfx942")


def test_a_hand_written_kernel_through_the_commands():
    shown("compile", as_gpu_module(ODD), "-t", "rocm:gfx942", "-o", "a.twm")
    file = as_gpu_module(ODD, any_kernel_name=False)
    targets = ["-t", "cuda:sm_80", "-t", "rocm:gfx942", "-t", "xe:pvc"]
    shown("check", file, *targets)
    shown("compile", file, *targets, "--emit", "binary", "-o", "out/")
    assert len(os.listdir("out")) == 3
    shown("profile", file, "-d", "sim", "--plot", "a.svg")
    assert words_of("a.svg")


@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
def test_a_python_function(device, name):
    scope = {}
    exec(compile("def f(x): return -x", STEM + ".py", "exec"), scope)
    scope["f"].__name__ = name
    jitted = tw.jit(scope["f"], device=device.name, target=device.target)
    module = jitted.compile(tw.Spec((name,), tw.float32))
    assert_array_equal(module(X), -X)
    if device.name == "cpu":
        report = tw.profile(module, X, seconds=0.01)
        report.plot("a.svg")
        assert json.loads(report.to_json())["kernels"]
        assert "elementwise_0" in words_of("a.svg")
        assert r"é漢\n\r\x1bc" in repr(report)


def test_a_name_does_not_change_what_kind_of_file_it_is():
    text = """func.func @"gpu.module"(%gpu.launch: f32) -> f32 {
      return %gpu.launch : f32 loc("gpu.launch")
    }"""
    Path("a.mlir").write_text(text)
    assert tw.compile("a.mlir")(2.0) == 2
