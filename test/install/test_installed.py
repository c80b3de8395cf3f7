"""What holds for the package however it was installed."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

HERE = Path(__file__).parent

NEGATION = """
ir_version: 8 opset_import { version: 18 }
graph {
  node { op_type: "Neg" input: "x" output: "y" }
  input { name: "x" type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }
  output { name: "y" type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }
}
"""
AFTER_ANOTHER_PROTOBUF = """
import ctypes, sys
ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
import numpy, tilewright
print(tilewright.compile(sys.argv[2], cache=False)(numpy.float32([1, 2])))
"""
BY_THE_ENTRY_POINT = """
import sys, torch
x = torch.rand(5, 7)
compiled = torch.compile(lambda x: x.exp().sum(1), backend="tilewright")
torch.testing.assert_close(compiled(x), x.exp().sum(1))
assert "tilewright" in sys.modules
"""


def output_of(*command):
    return subprocess.check_output(command, text=True)


def test_the_examples_run(installed):
    pages = [ROOT / "README.md", ROOT / "docs/getting-started.md"]
    installed.run("python", ROOT / "test/python/manual.py", *pages)


def test_the_command_and_the_package_are_the_installed_ones(installed):
    code = "import tilewright as tw; print(tw.__version__, tw.__file__)"
    version, file = installed.run("python", "-c", code).strip().split(" ", 1)
    assert Path(file).is_relative_to(installed.site)
    assert version in installed.run("tilewright", "--version")


@pytest.mark.parametrize("order", ["tilewright torch triton", "triton torch tilewright"])
def test_it_shares_a_process_with_pytorch_and_triton(git, order):
    shutil.rmtree(git.folder / "home/.triton", ignore_errors=True)
    git.run("python", HERE / "beside_peers.py", *order.split())


def test_pytorch_finds_the_back_end_by_its_name(git):
    git.run("python", "-c", BY_THE_ENTRY_POINT)


def test_another_protobuf_in_the_process_is_not_used(installed, tmp_path):
    """This one has the name and the functions of the one that we link, and each of them traps."""
    real = output_of("clang-22", "-print-file-name=libprotobuf-lite.so").strip()
    soname = re.search(r"SONAME +(\S+)", output_of("objdump", "-p", real))[1]
    functions = re.findall(r" T (_Z\S+)", output_of("nm", "--dynamic", real))
    assert len(functions) > 100
    source = "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in functions)
    other, model = tmp_path / soname, tmp_path / "negation.onnx"
    flags = ["-shared", "-fPIC", f"-Wl,-soname,{soname}", "-xc", "-"]
    subprocess.run(["clang-22", *flags, "-o", other], input=source, text=True, check=True)
    encode = ["protoc", "--encode=onnx.ModelProto", "-I/usr/include/onnx", "onnx.proto"]
    model.write_bytes(subprocess.check_output(encode, input=NEGATION.encode()))
    assert installed.run("python", "-c", AFTER_ANOTHER_PROTOBUF, other, model) == "[-1. -2.]\n"


def test_a_type_checker_knows_the_package(wheel):
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", wheel.python]
    user = shutil.copy(HERE / "typed_user.py", wheel.folder)
    wheel.run(*mypy, "--python-version", "3.12", user)
