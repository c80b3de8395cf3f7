"""The inputs that each fuzzer starts from, made from the examples and the tests."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
TESTS = ROOT / "test" / "python"
COMMAND = ROOT / "build" / "bin" / "tilewright"


def texts(*patterns):
    return [path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def output(*arguments):
    """Empty if the command refuses."""
    return subprocess.run([COMMAND, *arguments], capture_output=True, check=False).stdout


def toy():
    for text in texts("examples/*.toy", "test/lit/toy/*.toy", "test/lit/toy/errors.test"):
        for part in re.split(r"(?m)^(?://|#)--- .*\n", text):
            if "def " in part:
                yield re.sub(r"(?m)^\s*#.*\n", "", part)


def schedule():
    yield from texts("test/python/stored/matmul-*.json")
    for text in texts("test/python/stored/tuning-*.json"):
        records = json.loads(text)
        yield json.dumps({**records, "winners": records["winners"][:1], "trials": []})
        yield json.dumps({**records, "winners": [], "trials": records["trials"][:1]})
    for target in ("cpu", "cuda:sm_90a"):
        yield output("compile", ROOT / "examples/dense.mlir", "-t", target, "--emit", "schedule")
    split = {"split": "i", "segments": [{"end": 8, "loops": [{"axis": "k", "fuse": ["lhs"]}]}, {}]}
    yield json.dumps({"loops": [{"axis": "j", "step": 4, "buffer": True}], **split})
    for text in texts("examples/*.mlir", "test/lit/linalg/*", "test/python/test_loop_*.py"):
        for found in re.findall(r'(?s)\{\s*"[a-z]\w*["#\[].{,300}', text):
            for name, axis in zip("mnr", "ijk", strict=True):
                found = re.sub(rf'"{name}\b', f'"{axis}', found)
            yield f"loop.schedule = {found}"
    yield '#a = {pack = 1}\nloop.schedule = {"i[:8:]" = {"j" = #a}, "i[8:]" = {"j"}, "k"}'
    yield '!t = tensor<?x4xf32>\n#m = affine_map<(i) -> (i + 1)>\nfunc.func @"\\C3\\A9"(%x#1: !t)'


def kernel(body):
    header = ".version 9.0\n.target sm_100a\n.address_size 64\n"
    return f"{header}.entry k(.param .u64 p) {{\n{body}\n}}\n"


def ptx():
    """Whole modules are slow to read, so most seeds hold one instruction."""
    sources = [*ROOT.glob("examples/*.mlir"), *TESTS.glob("gpu_modules/*.mlir")]
    runs = [(source, ["-t", "cuda:sm_90a"]) for source in sources]
    runs += [(source, []) for source in TESTS.glob("target_cases/ok_*.mlir")]
    forms = {}
    for source, options in runs:
        text = output("compile", source, *options, "--emit", "ptx").decode()
        yield re.sub(r"//.*", "", text)
        registers = "".join(sorted(set(re.findall(r"\.reg [^;]*<", text)))).replace("<", "<9999>;")
        for line, form in re.findall(r"(?m)^\s*((?:@\S+\s+)?([a-z][\w.:]*)\s[^;]*;)", text):
            forms.setdefault(form, f"{registers}\n{line}")
    yield from map(kernel, forms.values())

    registers = ".reg .pred %p<9>; .reg .b32 %r<99>, %t; .reg .b64 %a<9>; .reg .f32 %f<99>;"
    for text in texts("test/python/test_sim_*.py"):
        for line in set(re.findall(r"\b[a-z]\w+\.[\w.:]+ [%\[{a-d][^;\"\n]*", text)):
            bits = re.findall(r"\.[bsuf](16|32|64)\b", line) or [32]
            yield kernel(f"{registers} .reg .b{bits[0]} d; .reg .b{bits[-1]} a, b, c;\n{line};")
    yield (
        kernel(
            ".reg .b32 i; .shared .align 8 .b8 s[64]; T: .branchtargets A, B;\n"
            ".loc 1 2 3, inlined_at 1 4 5\nA: brx.idx i, T; B: { .param .b32 x; ret; }"
        )
        + '.file 1 "a.cu"\n.const .f32 c[2] = {1.5, 0f3F800000}; .global .u64 g[] = {generic(c)+4};'
    )


def npy():
    x = np.arange(6).reshape(1, 2, 3)
    arrays = [x.astype(dtype) for dtype in ("f4", ">f8", "?", "u2")]
    for array in [*arrays, np.asfortranarray(x), np.float16(1), x[:, :0], np.zeros(1, "f4,i4")]:
        for version in (1, 2, 3):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.asarray(array), (version, 0))
            yield file.getvalue()


def twm():
    yield from (path.read_bytes() for path in TESTS.glob("stored/*.twm"))
    for source in [*ROOT.glob("examples/*.mlir"), *ROOT.glob("test/c/*.mlir")]:
        for target in ("cpu", "cuda:sm_90a"):
            yield output("compile", source, "-t", target, "-o", "/dev/stdout")


def onnx():
    """ONNX's node tests, and our random nodes. Small integer inputs become constants."""
    sys.path.insert(0, str(TESTS))
    import onnx_suite
    from onnx import numpy_helper
    from onnx_text import parse
    from random_nodes import random_model

    for name, case in onnx_suite.cases().items():
        graph = case.model.graph
        for declared, array in list(zip(graph.input, case.data_sets[0][0], strict=False))[1:]:
            if isinstance(array, np.ndarray | np.generic) and array.size <= 8:
                graph.initializer.append(numpy_helper.from_array(np.asarray(array), declared.name))
        if "_expanded" not in name:
            yield case.model.SerializeToString()
    rng = np.random.default_rng(0)
    for operator in ("Conv", "Pad", "Slice", "Reshape", "Expand", "Gather", "Concat", "Add") * 5:
        yield random_model(rng, operator)[0].SerializeToString()
    yield parse(
        """(float[n, 4] x) => (float[] y) {
          s = Shape(x) t = Mul(s, one) u = local.F<along=0>(t) y = Reshape(x, u) }
        <domain: "local", opset_import: ["": 18]>
        F<along>(x) => (y) { y = Concat<axis: int=@along>(x) }""",
        one=[1],
    ).SerializeToString()


def strings():
    yield from re.findall(r"\w+:[\w-]+", output("targets").decode())
    yield from ("cuda:sm_100f+ptx88", "sim", "é\x1b[0m", "-3", "4*s0*s1 - s2 + 1")
    yield from ("max(floordiv(s0 + s1 - 1, s1), 1)*s0", "min(s5, 8*s8)*floordiv(s2 + 1, 1)")
