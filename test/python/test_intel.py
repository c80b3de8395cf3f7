"""The code for Intel's GPUs. The conformance suite itself runs on the `opencl` device."""

import os
import platform
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import programs
import pytest
from harness import Device
from intel_tools import NEWER_COMPILER, compile_for_pvc
from test_gpu_code import matmul, tiled
from test_loop_attributes import matmul as scheduled_matmul
from test_narrow_dots import TYPES, product_of
from tuning import COMMAND

import tilewright as tw

F16, BF16, F32 = tw.float16, tw.bfloat16, tw.float32

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="Intel's tools are for x86-64")
needs_newer_compiler = pytest.mark.skipif(
    not NEWER_COMPILER.exists(),
    reason="it needs conda-forge's intel-graphics-compiler 1.0.17537.20: "
    "put micromamba on the PATH, and run `scripts/setup.sh test`",
)


def compiled(program, *specs, chip="pvc", **options):
    return Device("cpu", ("cpu", f"xe:{chip}")).compile(program, *specs, **options)


def spirv_of(module, chip="pvc"):
    return module.emit("spirv", target=f"xe:{chip}")


def squares(size, *dtypes):
    return [tw.Spec((size, size), dtype) for dtype in dtypes]


@on_x86
@pytest.mark.parametrize("chip", ["pvc", pytest.param("bmg", marks=pytest.mark.full)])
def test_dpas_kernels_with_the_reference_builtins(chip, request):
    """In a process of its own, since OpenCL's loader reads its layers once."""
    cases = Path(__file__).with_name("dpas_cases.py")
    options = ["-q", "-p", "no:cacheprovider", f"--device=opencl:as-{chip}"]
    options += ["--full"] * request.config.getoption("full")
    assert subprocess.run([sys.executable, "-m", "pytest", cases, *options]).returncode == 0


@on_x86
@pytest.mark.parametrize(
    ("program", "dtypes", "operands"),
    [
        (matmul, (F16, F16), ("hf", "hf")),
        (matmul, (BF16, BF16), ("bf", "bf")),
        (product_of(TYPES["i8_i8"]), (tw.int8, tw.int8), ("b", "b")),
        (product_of(TYPES["u8_i8"]), (tw.uint8, tw.int8), ("ub", "b")),
        (product_of(TYPES["i8_u8"]), (tw.int8, tw.uint8), ("b", "ub")),
        (product_of(TYPES["u8_u8"]), (tw.uint8, tw.uint8), ("ub", "ub")),
    ],
    ids=["f16", "bf16", "i8_i8", "u8_i8", "i8_u8", "u8_u8"],
)
def test_the_offline_compiler_gives_dpas(program, dtypes, operands, tmp_path):
    module = compiled(program, *squares(32, *dtypes))
    code = compile_for_pvc(spirv_of(module), tmp_path, newer=False)
    assert code.undefined == []
    assert re.search(r"dpas\.8x8 .*:{1} +\S+:{0} ".format(*operands), code.assembly)


@on_x86
@needs_newer_compiler
@pytest.mark.parametrize(
    ("program", "specs", "kind"),
    [
        (matmul, squares(2048, F16, F16), "hf"),
        (lambda xp, a, b: a @ b.T, squares(2048, BF16, BF16), "bf"),
        (matmul, squares(2048, F32, F32), "tf32"),
        (product_of(TYPES["u8_i8"]), squares(2048, tw.uint8, tw.int8), "ub"),
        (programs.causal_attention, [tw.Spec((8, 1024, 64), F16)] * 3, "hf"),
    ],
    ids=["f16", "bf16 transposed", "tf32", "bytes", "attention"],
)
def test_large_dots_load_blocks_and_spill_nothing(program, specs, kind, tmp_path):
    code = compile_for_pvc(spirv_of(compiled(program, *specs, precision="tf32")), tmp_path)
    assert code.undefined == []
    assert re.search(rf"dpas\.8x8 .*:{kind} ", code.assembly)
    assert "load_block2d" in code.assembly
    assert re.search(r"grf_count: +256", code.metadata)
    assert not re.search("spill_size|private_size", code.metadata)


@pytest.mark.parametrize("chip", ["generic", "pvc", "bmg"])
@pytest.mark.parametrize(
    ("program", "shapes"),
    [
        (programs.dense, [("m", 64), (64, 64), (64,)]),
        (programs.layer_norm, [("m", 96), ("m", 96), (96,)]),
    ],
    ids=["dense", "layer norm"],
)
def test_the_spirv_is_valid(program, shapes, chip):
    module = compiled(program, *(tw.Spec(shape, BF16) for shape in shapes), chip=chip)
    spirv = spirv_of(module, chip)
    subprocess.run(["spirv-val", "--target-env", "spv1.4", "-"], input=spirv, check=True)
    assert (b"matrix_mad" in spirv) == (chip != "generic" and program is programs.dense)


def test_a_module_does_not_depend_on_those_before_or_beside_it():
    specs = [tw.Spec(("m", "n"), F32)] * 2 + [tw.Spec(("n",), F32)]
    jit = Device("opencl", "xe:generic").compile
    with ThreadPoolExecutor(2) as pool:
        all_code = pool.map(lambda _: jit(programs.layer_norm, *specs).emit("spirv"), range(60))
    assert len(set(all_code)) == 1


def test_the_command_finds_the_spirv_in_a_module_for_several_vendors(tmp_path):
    device = Device("cpu", ("cpu", "cuda:sm_80", "rocm:gfx942", "xe:pvc"))
    module = device.compile(matmul, *squares(32, F16, F16))
    module.save(tmp_path / "all.twm")
    command = [COMMAND, "compile", "all.twm", "--emit", "spirv", "-o", "out.spv"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "out.spv").read_bytes() == spirv_of(module)


def test_f32_is_true_f32_unless_tf32_is_asked_for():
    assert b"matrix_mad" not in spirv_of(compiled(matmul, *squares(32, F32, F32)))


def test_a_row_is_summed_by_its_subgroup():
    module = compiled(lambda xp, x: xp.sum(x, axis=1), tw.Spec((256, 256), F32))
    assert "OpGroupFAdd" in module.emit("asm", target="xe:pvc")


@pytest.mark.parametrize(
    ("chip", "schedule", "message"),
    [
        ("generic", tiled(64, 64, 16, warps=64), "warps must be a power of two from 1 to 32"),
        ("generic", tiled(128, 128, 128, warps=16), "shared memory; generic has 64 KiB"),
        ("pvc", tiled(64, 64, 16, stages=0), "stages must be from 1"),
    ],
)
def test_a_schedule_that_the_chip_cannot_run(chip, schedule, message):
    with pytest.raises(tw.Error, match=message):
        Device("opencl", f"xe:{chip}").compile(matmul, *squares(256, F32, F32), schedule=schedule)


@on_x86
def test_the_cpu_runtime_gets_kernels_without_dpas():
    ones = np.ones((16, 32), F16)
    module = tw.jit(lambda x: x @ x.T, target="xe", device="opencl").compile(ones)
    assert list(module.targets) == ["xe:generic"]
    np.testing.assert_array_equal(module(ones), 32)


@on_x86
def test_the_weight_of_an_only_key_is_exactly_one(rng):
    q, k, v = (rng.normal(size=(length, 16)).astype(F16) for length in (4, 40, 40))
    result = Device("opencl").jit(tw.nn.attention)(q, k, v, np.eye(4, 40, dtype=bool))
    np.testing.assert_array_equal(result, v[:4])


NEGATIONS = {
    "minus": lambda xp, x: -x,
    "product": lambda xp, x: x * -1,
    "quotient": lambda xp, x: x / -1,
    "from minus zero": lambda xp, x: -0.0 - x,
    "sign": lambda xp, x: xp.copysign(x, -1.0),
    "either": lambda xp, x: xp.where(x > 0, -x, -xp.abs(x)),
    "then more": lambda xp, x: xp.exp(-x),
}


@on_x86
@pytest.mark.parametrize("dtype", [F16, F32, tw.float64])
@pytest.mark.parametrize("negate", NEGATIONS.values(), ids=NEGATIONS)
def test_each_work_item_keeps_its_negation_across_a_barrier(negate, dtype, rng):
    def program(xp, x, places):
        return negate(xp, xp.take_along_axis(x, places, axis=1))

    x, places = rng.normal(size=(3, 5, 36)).astype(dtype), rng.integers(5, size=(3, 1, 36))
    Device("opencl").check(program, x, places)


@on_x86
def test_many_values_that_live_across_barriers(tmp_path):
    """glibc spoils freed memory here, so a driver that goes on using some crashes every time."""
    schedule = """"r", "m", "m#11", "r#13",
        "n[:4]" = {"m#5", "m#4", "m#2" = {"vectorize"}, "r#12" = {"vectorize"}},
        "n[4:]" = {"r#4", "n#17" = {"vectorize"}, "r#2" = {"vectorize"}}"""
    (tmp_path / "f.mlir").write_text(scheduled_matmul(schedule, m=17, n=22, r=22))
    command = [COMMAND, "run", tmp_path / "f.mlir", "--device", "opencl", "--check"]
    subprocess.run(command, env={**os.environ, "MALLOC_PERTURB_": "165"}, check=True)
