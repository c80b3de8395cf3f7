"""The code for AMD GPUs: its instructions, its registers, and its numbers in the emulator."""

import re

import numpy as np
import pytest
from harness import AMD_CHIPS, emulated
from programs import log_sum_exp_of_dot, softmax
from samples import LAYOUTS, ordinary
from tuning import matmul_file, run

import tilewright as tw

pytestmark = pytest.mark.usefixtures("amd_emulator")

F16, BF16, F32, F64 = tw.float16, tw.bfloat16, tw.float32, tw.float64
E4M3, E5M2 = tw.float8_e4m3fn, tw.float8_e5m2

# The types of the two operands and of the product, and the instruction on each of AMD_CHIPS.
FMA32, FMA64 = "v_(dual_)?fmac?_f32", "v_fmac?_f64"
WIDE_BF16 = ["x16bf16_1k", "x16_bf16", "x32_bf16", "x16_bf16", "x16_bf16"]
BYTES = ["x16i8", "x32_i8", "x64_i8", "x16_iu8", "x16_iu8"]
DOTS = {
    "f16": ((F16, F16, F16), ["x16f16", "x16_f16", "x32_f16", "x16_f16", "x16_f16"]),
    "bf16": ((BF16, BF16, BF16), WIDE_BF16),
    "f32": ((F32, F32, F32), ["x4f32", "x4_f32", "x4_f32", FMA32, FMA32]),
    "tf32": ((F32, F32, F32), ["x4f32", "x8_xf32", "x4_f32", FMA32, FMA32]),
    "f64": ((F64, F64, F64), ["x4f64", "x4_f64", "x4_f64", FMA64, FMA64]),
    "i8": ((tw.int8, tw.int8, tw.int32), BYTES),
    "u8_i8": ((tw.uint8, tw.int8, tw.int32), BYTES),
    "u8": ((tw.uint8, tw.uint8, tw.uint32), BYTES),
    "f8": (
        (E4M3, E5M2, F32),
        ["x16bf16_1k", "x16_bf16", "x32_bf8_fp8", "x16_bf16", "x16_bf8_fp8"],
    ),
}
ORDERS = [(a, b) for a in ("contiguous", "transposed") for b in ("contiguous", "transposed")]


def product_of(kind):
    result = DOTS[kind][0][2]
    return lambda xp, a, b: xp.astype(a, result) @ xp.astype(b, result)


def precision_of(kind):
    return "tf32" if kind == "tf32" else None


def instruction_of(kind, chip):
    ending = DOTS[kind][1][AMD_CHIPS.index(chip)]
    unit = "mfma" if chip.startswith("gfx9") else "wmma"
    return ending if ending.startswith("v_") else rf"v_{unit}_\w+_16x16{ending}\b"


def tiled(rows, columns, depth, **knobs):
    spread = [{"axis": a, "step": s, "parallel": True} for a, s in [("i", rows), ("j", columns)]]
    return {"loops": [*spread, {"axis": "k", "step": depth}], "knobs": knobs}


def attention(xp, q, k, v):
    return xp.nn.attention(q, k, v, causal=True)


def assert_no_scratch(assembly):
    assert set(re.findall(r"\.private_segment_fixed_size: (\d+)", assembly)) == {"0"}
    assert set(re.findall(r"\.uses_dynamic_stack: (\w+)", assembly)) == {"false"}


@pytest.mark.parametrize("chip", AMD_CHIPS)
@pytest.mark.parametrize("kind", DOTS)
def test_a_dot_runs_on_the_matrix_units(kind, chip, rng):
    lhs, rhs, _ = DOTS[kind][0]
    layouts = ORDERS[rng.integers(len(ORDERS))]
    a = LAYOUTS[layouts[0]](ordinary(rng, (48, 272), lhs))
    b = LAYOUTS[layouts[1]](ordinary(rng, (272, 80), rhs))
    module = emulated(chip).compile(product_of(kind), a, b, precision=precision_of(kind))
    emulated(chip).check_compiled(module, product_of(kind), a, b)
    assert re.search(instruction_of(kind, chip), module.emit("asm"))


@pytest.mark.sample(6)
@pytest.mark.parametrize("chip", AMD_CHIPS)
@pytest.mark.parametrize(
    "sizes", [(4096, 4096, 4096), (1000, 1001, 1003), ("m", "n", "k")], ids=str
)
@pytest.mark.parametrize("kind", DOTS)
def test_a_large_dot_needs_no_scratch(kind, sizes, chip):
    (m, n, k), (lhs, rhs, _) = sizes, DOTS[kind][0]
    specs = tw.Spec((m, k), lhs), tw.Spec((k, n), rhs)
    module = emulated(chip).compile(product_of(kind), *specs, precision=precision_of(kind))
    assembly = module.emit("asm")
    assert re.search(instruction_of(kind, chip), assembly)
    assert_no_scratch(assembly)


FUSED = {
    "gelu": (lambda xp, x, w, b: xp.nn.gelu(x @ w + b), [(2048, 1024), (1024, 4096), (4096,)]),
    "attention_64": (attention, [(4, 16, 2048, 64)] * 3),
    "attention_128": (attention, [(4, 16, 2048, 128)] * 3),
    "log_sum_exp": (log_sum_exp_of_dot, [(4096, 256), (256, 4096)]),
    "convolution": (
        lambda xp, x, w: xp.nn.conv2d(x, w, padding=1),
        [(32, 128, 28, 28), (128, 128, 3, 3)],
    ),
}


@pytest.mark.sample(6)
@pytest.mark.parametrize("chip", AMD_CHIPS)
@pytest.mark.parametrize("dtype", [F16, F32], ids=str)
@pytest.mark.parametrize("name", FUSED)
def test_a_fused_dot_needs_no_scratch(name, dtype, chip):
    program, shapes = FUSED[name]
    assembly = emulated(chip).compile(program, *(tw.Spec(s, dtype) for s in shapes)).emit("asm")
    assert re.search(instruction_of("f16" if dtype == F16 else "f32", chip), assembly)
    assert_no_scratch(assembly)


@pytest.mark.sample(2)
@pytest.mark.parametrize("chip", ["gfx1100", "gfx1201"])
@pytest.mark.parametrize(
    ("program", "shapes", "dtype"),
    [
        (*FUSED["attention_128"], tw.float64),
        (FUSED["convolution"][0], [(1, 16, 14, 14), (32, 16, 3, 3)], tw.int32),
    ],
    ids=["attention", "convolution"],
)
def test_a_dot_without_matrix_units_needs_no_scratch(program, shapes, dtype, chip):
    module = emulated(chip).compile(program, *(tw.Spec(s, dtype) for s in shapes))
    assert_no_scratch(module.emit("asm"))


@pytest.mark.parametrize("chip", ["gfx90a", "gfx1201"])
@pytest.mark.parametrize("dtype", [E4M3, E5M2], ids=str)
def test_a_dot_keeps_every_8_bit_float(dtype, chip):
    a, ones = np.zeros((256, 32), np.uint8), np.ones((32, 16), dtype)
    a[np.arange(256), np.arange(256) % 32] = np.arange(256)
    result = emulated(chip).jit(lambda *x: product_of("f8")(tw, *x))(a.view(dtype), ones)
    expected = np.arange(256, dtype=np.uint8).view(dtype).astype(np.float32)
    np.testing.assert_array_equal(np.asarray(result)[:, 0], expected)


@pytest.mark.parametrize("chip", AMD_CHIPS)
def test_attention(chip, rng):
    emulated(chip).check(attention, *(ordinary(rng, (2, 100, 64), F16) for _ in "qkv"))


@pytest.mark.sample(3)
@pytest.mark.parametrize("chip", AMD_CHIPS)
@pytest.mark.parametrize("layouts", ORDERS, ids="-".join)
def test_a_pipelined_dot_has_only_wide_accesses(layouts, chip, rng):
    a, b = (LAYOUTS[layout](ordinary(rng, (128, 128), F16)) for layout in layouts)
    module = emulated(chip).compile(product_of("f16"), a, b, schedule=tiled(128, 128, 32, warps=4))
    emulated(chip).check_compiled(module, product_of("f16"), a, b)
    assembly = module.emit("asm")
    assert set(re.findall(r"global_load_(\w+)", assembly)) <= {"dwordx4", "b128"}
    assert not re.search(r"ds_(read|load)_u16", assembly)
    transposes = chip == "gfx950" and layouts != ("contiguous", "transposed")
    assert ("ds_read_b64_tr_b16" in assembly) == transposes


@pytest.mark.parametrize("chip", ["gfx942", "gfx1201"])
def test_a_row_is_reduced_across_lanes(chip, rng):
    x = ordinary(rng, (40, 512))
    module = emulated(chip).compile(softmax, x)
    emulated(chip).check_compiled(module, softmax, x)
    assembly = module.emit("asm")
    assert set(re.findall(r"global_(?:load|store)_(\w+)", assembly)) <= {"dwordx4", "b128"}
    assert "quad_perm" in assembly
    assert ("ds_bpermute" in assembly) == (chip == "gfx942")


def test_math_needs_no_library(rng):
    def program(xp, x):
        return xp.sin(x * 1e9) + xp.exp(x) + xp.pow(xp.abs(x), x)

    module = emulated("gfx90a").compile(program, x := ordinary(rng, 300))
    emulated("gfx90a").check_compiled(module, program, x)
    assert all("@llvm." in line for line in re.findall(r"declare .*", module.emit("llvm")))
    assert_no_scratch(module.emit("asm"))


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (tiled(128, 128, 128, stages=2), "it needs 128 KiB of shared memory; gfx942 has 64 KiB"),
        (tiled(64, 64, 32, warps=32), "warps must be a power of two from 1 to 16, not 32"),
    ],
)
def test_a_schedule_that_the_chip_cannot_take(schedule, message):
    spec = tw.Spec((512, 512), F16)
    with pytest.raises(tw.ScheduleError, match=message):
        emulated("gfx942").compile(product_of("f16"), spec, spec, schedule=schedule)


@pytest.mark.parametrize("chip", ["gfx1151", "gfx1200", "gfx1250"])
def test_other_chips_compile(chip):
    spec = tw.Spec((64, 64), F16)
    module = tw.jit(lambda a, b: a @ b, target=f"rocm:{chip}").compile(spec, spec)
    assert ("v_wmma" in module.emit("asm")) == (chip != "gfx1250")


def test_one_module_holds_code_for_each_vendor(tmp_path, rng):
    targets = ["cpu", "cuda:sm_80", "rocm:gfx942", "rocm:gfx1100", "xe:pvc"]
    source, saved = matmul_file(tmp_path), tmp_path / "all.twm"
    run("compile", source, "-o", saved, *(f"--target={target}" for target in targets))
    a, b, c = (ordinary(rng, shape) for shape in [(24, 32), (32, 40), (24, 40)])
    for device in ["cpu", "sim", emulated("gfx942").name, emulated("gfx1100").name]:
        result = np.asarray(tw.load(saved, device=device)(a, b, c))
        np.testing.assert_allclose(result, a @ b + c, atol=1e-4)
    with pytest.raises(tw.Error, match="gfx950"):
        tw.load(saved, device=emulated("gfx950").name)(a, b, c)

    for origin in (source, saved):
        run("compile", origin, "-t", "rocm:gfx1100", "--emit", "hsaco", "-o", tmp_path / "code")
        stored = tw.load(saved).emit("hsaco", target="rocm:gfx1100")
        assert (tmp_path / "code").read_bytes() == stored
    assert b"amdhsa--gfx1100" in stored


FAULTY = """
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @reverse(%x: memref<64xf32>)
        workgroup(%s: memref<64xf32, #gpu.address_space<workgroup>>) kernel {
      %own = gpu.thread_id x
      %read = arith.constant READ : index
      %last = arith.constant LAST : index
      %from = arith.addi %own, %read : index
      %other = arith.subi %last, %own : index
      %v = memref.load %x[%from] : memref<64xf32>
      memref.store %v, %s[%own] : memref<64xf32, #gpu.address_space<workgroup>>
      BARRIER
      %w = memref.load %s[%other] : memref<64xf32, #gpu.address_space<workgroup>>
      memref.store %w, %x[%own] : memref<64xf32>
      gpu.return
    }
  }
  func.func @main(%x: memref<64xf32>) {
    %one = arith.constant 1 : index
    %threads = arith.constant 64 : index
    gpu.launch_func @kernels::@reverse blocks in (%one, %one, %one)
        threads in (%threads, %one, %one) args(%x : memref<64xf32>)
    return
  }
}
"""


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({}, None),
        ({"BARRIER": ""}, "race"),
        ({"READ": "1000000"}, "outside all device memory"),
        ({"LAST": "62"}, "outside the block's shared memory"),
    ],
)
def test_the_emulator_finds_faults(change, fault, tmp_path):
    text = FAULTY
    for word, value in ({"READ": "0", "LAST": "63", "BARRIER": "gpu.barrier"} | change).items():
        text = text.replace(word, value)
    (tmp_path / "reverse.mlir").write_text(text)
    gpu = emulated("gfx1100")
    module = tw.compile(tmp_path / "reverse.mlir", device=gpu.name, target=gpu.target)
    x = np.arange(64, dtype=np.float32)
    if fault is None:
        module(x)
        assert x.tolist() == list(range(63, -1, -1))
    else:
        with pytest.raises(tw.Error, match=fault):
            module(x)
