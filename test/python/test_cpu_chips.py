"""Runs the code for chips that this machine may not be, under QEMU.

QEMU has no AVX-512. There the generator's LLVM IR, with its 512-bit vectors and its 32-register
tiles, is compiled for AVX2: that checks everything but LLVM's choice of instructions.
"""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tilewright as tw

# The architecture, the stage that is run, and what a matmul's assembly must show.
CHIPS = {
    "x86-64-v3": ("x86_64", "asm", r"vfmadd\d+p[sd]\s.*%ymm"),
    "sapphirerapids": ("x86_64", "llvm", r"vfmadd\d+p[sd]\s.*%zmm"),
    "neoverse-v2": ("aarch64", "asm", r"fmla\s+v\d+\.(4s|2d)"),
}


def softmax(x):
    powers = tw.exp(x - tw.max(x, axis=-1, keepdims=True))
    return powers / tw.sum(powers, axis=-1, keepdims=True)


PROGRAMS = {
    "dense": (lambda x, w, b: tw.nn.gelu(x @ w + b), [(37, 450), (450, 203), (203,)], np.float32),
    "matmul_nt": (lambda a, b: a @ b.T, [(45, 70), (131, 70)], np.float64),
    "matmul_tn": (lambda a, b: a.T @ b, [(130, 50), (130, 99)], np.float32),
    "matmul_few_rows": (lambda a, b: a @ b, [(3, 100), (100, 301)], np.float32),
    "softmax": (softmax, [(9, 77)], np.float32),
    "short_sums": (lambda x: tw.sum(x, axis=1), [(21, 5)], np.float32),
    "transpose_add": (lambda a, b: a.T + b, [(35, 19), (19, 35)], np.float16),
}


def build(module, chip, folder):
    architecture, stage, _ = CHIPS[chip]
    source = folder / ("kernel.s" if stage == "asm" else "kernel.ll")
    source.write_text(module.emit(stage))
    on_x86 = architecture == "x86_64"
    flags = ["-march=x86-64-v3", "-mstackrealign"] if on_x86 else [f"-mcpu={chip}"]
    flags += ["-static", "-nostdlib", "-ffreestanding", "-fuse-ld=lld", "-Wl,-e,start"]
    flags += [f"--target={architecture}-linux-gnu", f"-DKERNEL={module.kernels[0].name}"]
    runner = Path(__file__).with_name("run_kernel.c")
    subprocess.run(["clang-22", *flags, source, runner, "-o", folder / "program"], check=True)
    return [f"qemu-{architecture}", "-cpu", "max", folder / "program"]


def run(command, module, arrays):
    """Returns the last array, as the kernel left it."""
    offsets = 64 + np.cumsum([0, *(-(-array.nbytes // 64) * 64 for array in arrays)])
    call = re.search(r"call @\w+\((.*?)\)", module.emit("kernels"))[1]
    operands = [offsets[int(index)] for index in re.findall(r"%arg(\d+)", call)]
    memory = np.resize(operands, 8).tobytes()
    for array, offset in zip(arrays, offsets, strict=False):
        memory = memory.ljust(offset) + array.tobytes()
    memory = subprocess.run(command, input=memory, capture_output=True, check=True).stdout
    return np.frombuffer(memory, arrays[-1].dtype, offset=offsets[-2]).reshape(arrays[-1].shape)


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("chip", CHIPS)
def test_default_schedule(chip, name, rng, tmp_path):
    formula, shapes, dtype = PROGRAMS[name]
    args = [rng.standard_normal(shape).astype(dtype) for shape in shapes]
    [schedule] = tw.jit(formula, target=f"cpu:{chip}").compile(*args).kernels[0].schedules
    for loop in schedule["loops"]:
        loop["parallel"] = False  # The runner has one program.
    module = tw.jit(formula, target=f"cpu:{chip}", schedule=schedule).compile(*args)
    if module.kernels[0].name.startswith("matmul"):
        assert re.search(CHIPS[chip][2], module.emit("asm"))

    on_host = tw.jit(formula)
    result = np.empty_like(on_host(*args))
    tw.reference.poison(result)
    result = run(build(module, chip, tmp_path), module, [*args, result])
    verdict = tw.reference.check(on_host, args, result)
    assert verdict.passed, verdict.message
