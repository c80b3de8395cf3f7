"""Files as editors and other tools save them, in places and locales that people have."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from onnx_text import parse
from ptx_producers import handwritten
from tuning import COMMAND, run

import tilewright as tw

ROOT = Path(__file__).parents[2]
BUILD = Path(tw.__file__).parents[2]
STORED = Path(__file__).with_name("stored")
MATMUL = ROOT / "examples/matmul.mlir"
PTX = handwritten("// a comment\n  st.global.f32 [%a0], 1.5;", "p") + "\n"
# A file's text, and the command that it is the last argument of.
SAMPLES = {
    "toy": ((ROOT / "examples/layer.toy").read_text(), ["run"]),
    "mlir": ((ROOT / "examples/dense.mlir").read_text(), ["compile", "--emit", "kernels"]),
    "gpu.mlir": ((ROOT / "examples/saxpy.mlir").read_text(), ["check", "-t", "cuda:sm_80"]),
    "json": (
        (STORED / "matmul-v1.json").read_text(),
        ["compile", MATMUL, "--dim", "a_0=64", "--emit", "schedule", "--schedule"],
    ),
    "records.json": (
        (STORED / "tuning-v1.json").read_text(),
        ["records", "--export=-", "--import"],
    ),
    "ptx": (PTX, ["sim", "--kernel", "k", "--arg", "f32:1"]),
}


@pytest.mark.parametrize("extension", SAMPLES)
def test_as_a_windows_editor_saves_it(extension, tmp_path, records):
    text, command = SAMPLES[extension]
    plain, saved = (
        tmp_path / f"a.{extension}",
        tmp_path / "Mes données" / f"É 1.{extension.upper()}",
    )
    plain.write_text(text)
    saved.parent.mkdir()
    saved.write_text(text.rstrip().replace("  ", "\t"), encoding="utf-8-sig", newline="\r\n")
    assert run(*command, saved).stdout == run(*command, plain).stdout != ""


def piped(contents, *arguments):
    done = subprocess.run([COMMAND, *arguments, "/dev/stdin"], input=contents, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


@pytest.mark.parametrize("extension", SAMPLES)
def test_from_a_pipe(extension, tmp_path, records):
    text, command = SAMPLES[extension]
    (tmp_path / f"a.{extension}").write_text(text)
    language = ["-x", extension.split(".")[-1]] if extension.endswith(("toy", "mlir")) else []
    assert (
        piped(text.encode(), *command, *language)
        == run(*command, tmp_path / f"a.{extension}").stdout
    )


def test_a_model_and_an_array_from_a_pipe(tmp_path):
    model = parse("(float[2, 3] x) => (float[] y) { y = Neg(x) }").SerializeToString()
    (tmp_path / "a.ONNX").write_bytes(model)
    np.save(tmp_path / "x.npy", np.asfortranarray(np.arange(1, 7).reshape(2, 3), ">f4"))
    from_model = piped(model, "run", "--check", "-x", "onnx", "-i", tmp_path / "x.npy")
    from_array = piped((tmp_path / "x.npy").read_bytes(), "run", tmp_path / "a.ONNX", "-i")
    assert from_model == from_array
    assert re.findall(r"-\d", from_array) == ["-1", "-2", "-3", "-4", "-5", "-6"]


def test_ptx_with_the_zero_byte_that_nvrtc_ends_it_with():
    x = np.zeros(1, np.float32)
    tw.sim.launch(PTX + "\0", "k", 1, 1, x)
    assert x == 1.5


def test_paths_that_are_not_utf8_in_python(tmp_path):
    folder = tmp_path / os.fsdecode(b"donn\xe9es")
    folder.mkdir()
    schedule = shutil.copy(STORED / "matmul-v1.json", folder)
    module = tw.compile(shutil.copy(MATMUL, folder), schedule=schedule, dims={"a_0": 64})
    assert "matmul" in module.emit("graph")
    module.save(folder / "a.twm")
    assert tw.load(folder / "a.twm").kernels == module.kernels


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    """An environment whose locale writes 1,5."""
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", folder / "de_DE.UTF-8"], check=True)
    return {**os.environ, "LOCPATH": str(folder), "LC_ALL": "de_DE.UTF-8"}


PYTHON_HOST = """
import hashlib, locale, sys
import numpy as np
import tilewright as tw

locale.setlocale(locale.LC_ALL, "")
print(locale.str(1.5))
print(tw.compile(sys.argv[1], cache=False)())
x = np.float32([1.25, 2.5])
for target, stage in [
    ("cpu", "graph"), ("cpu", "tile"), ("cpu", "llvm"), ("cuda:sm_80", "ptx"),
    ("cutile:sm_80", "cutile"), ("rocm:gfx942", "llvm"), ("xe:pvc", "spirv"),
]:
    code = tw.jit(lambda x: tw.exp(x) * 1234.5, target=target, cache=False).compile(x).emit(stage)
    print(stage, hashlib.sha256(repr(code).encode()).hexdigest())
tw.sim.launch(sys.argv[2], "k", 1, 1, x)
print(x)
tw.import_records(sys.argv[3])
tw.export_records("/dev/stdout")
"""


def test_python_in_a_locale_with_a_decimal_comma(german, tmp_path):
    def lines(environment):
        files = [ROOT / "examples/layer.toy", PTX, STORED / "tuning-v1.json"]
        environment["TILEWRIGHT_TUNING_DB"] = str(tmp_path / f"{environment['LC_ALL']}.db")
        command = [sys.executable, "-u", "-c", PYTHON_HOST, *files]
        return subprocess.check_output(command, env=environment, text=True).splitlines()

    plain, local = lines({**german, "LC_ALL": "C.UTF-8"}), lines({**german})
    assert (plain[0], local[0]) == ("1.5", "1,5")
    assert plain[1:] == local[1:]


C_HOST = r"""
#include <locale.h>
#include <stdio.h>
#include <tilewright/runtime.h>

int main(int argc, char **argv) {
  setlocale(LC_ALL, "");
  float x[28] = {1.5f};
  DLTensor array = {x, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, (int64_t[]){7, 4}};
  TwModule *module;
  TwFunction *function;
  TwProfile *profile;
  if (tw_module_load_file(argv[1], &module) || tw_function_load(module, NULL, "cpu", &function) ||
      tw_function_profile(function, &array, 1, &(TwProfileOptions){.seconds = 0.01}, &profile))
    return fputs(tw_last_error(), stderr), 1;
  printf("%.1f\f%s", x[0], tw_profile_report(profile, TW_REPORT_JSON));
  printf("\f%s", tw_profile_report(profile, TW_REPORT_ROOFLINE));
}
"""


def test_c_in_a_locale_with_a_decimal_comma(german, tmp_path):
    library = BUILD / "lib"
    flags = [f"-I{ROOT}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-ltilewright_runtime"]
    build = ["clang-22", "-x", "c", "-", "-o", tmp_path / "host", *flags]
    subprocess.run(build, input=C_HOST, text=True, check=True)
    command = [tmp_path / "host", STORED / "projection-v4.twm"]
    own, report, plot = subprocess.check_output(command, env=german, text=True).split("\f")
    assert own == "1,5"
    assert json.loads(report)["kernels"]
    dots = list(ElementTree.fromstring(plot).iterfind(".//{*}circle"))
    assert dots and all(float(dot.get("cx")) > 0 for dot in dots)
