"""Runs the code for chips that this machine may not be, under QEMU.

QEMU has no AVX-512. There the generator's LLVM IR, with its 512-bit vectors and its 32-register
tiles, is compiled for AVX2: that checks everything but LLVM's choice of instructions. x86's dots
of words get the definitions below, which follow Intel's manual.
"""

import functools
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from test_narrow_dots import SIZES, TYPES, operands_of, product_of

import tilewright as tw

# What a matmul's assembly must show.
CHIPS = {
    "x86-64-v3": r"vfmadd\d+p[sd]\s.*%ymm",
    "sapphirerapids": r"vfmadd\d+p[sd]\s.*%zmm",
    "neoverse-v2": r"fmla\s+v\d+\.(4s|2d)",
}


# A chip, the types of a dot, and what its assembly must show.
NARROW_DOTS = [
    ("x86-64-v3", "i8_i8", r"vpmaddwd\s.*%ymm"),
    ("x86-64-v4", "u8_i8", r"vpmaddwd\s.*%zmm"),
    ("alderlake", "u8_i8", r"\{vex\}\s+vpdpbusd\s.*%ymm"),
    ("sapphirerapids", "i8", r"vpdpbusd\s.*%zmm"),
    ("sapphirerapids", "i8_u8", r"vpdpbusd\s.*%zmm"),
    ("sapphirerapids", "i8_i8", r"vpdpwssd\s.*%zmm"),
    ("sapphirerapids", "u8_u8", r"vpdpwssd\s.*%zmm"),
    ("znver4", "bf16", r"vdpbf16ps\s.*%zmm"),
    ("neoverse-v2", "i8_i8", r"\bsdot\s"),
    ("neoverse-v2", "u8_u8", r"\budot\s"),
    ("neoverse-v2", "i8_u8", r"\busdot\s"),
]

# How each intrinsic widens its two operands.
WORD_DOTS = {
    "vpdpbusd": ("zext", "sext"),
    "vpdpwssd": ("sext", "sext"),
    "pmaddw": ("sext", "sext"),
    "dpbf16ps": ("bfloat", "bfloat"),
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


def widened(result, operand, cast, narrow, wide):
    if cast != "bfloat":
        return [f"{result} = {cast} {narrow} {operand} to {wide}"]
    bits = wide.replace("float", "i32")
    return [
        f"{result}.low = zext {narrow} {operand} to {bits}",
        f"{result}.high = shl {bits} {result}.low, splat (i32 16)",
        f"{result} = bitcast {bits} {result}.high to {wide}",
    ]


def define_word_dot(declaration):
    """Each lane's sum gains the products of the elements in that lane."""
    result, name, parameters = declaration.groups()
    *sums, narrow, _ = parameters.split(", ")
    (lanes, sum_type), (count, _) = (re.findall(r"(\d+) x (\w+)", t)[0] for t in (result, narrow))
    group, wide, f = int(count) // int(lanes), f"<{count} x {sum_type}>", "f" * (sum_type != "i32")
    widen_a, widen_b = next(casts for key, casts in WORD_DOTS.items() if key in name)
    lines = [
        f"define {result} @{name}({f'{result} %sums, ' * len(sums)}{narrow} %a, {narrow} %b) {{",
        *widened("%x", "%a", widen_a, narrow, wide),
        *widened("%y", "%b", widen_b, narrow, wide),
        f"%products = {f}mul {wide} %x, %y",
    ]
    total = "%sums" if sums else "zeroinitializer"
    for place in range(group):
        picks = ", ".join(f"i32 {lane}" for lane in range(place, int(count), group))
        lines += [
            f"%p{place} = shufflevector {wide} %products, {wide} poison, <{lanes} x i32> <{picks}>",
            f"%s{place} = {f}add {result} {total}, %p{place}",
        ]
        total = f"%s{place}"
    return "\n".join([*lines, f"ret {result} {total}", "}"])


def for_avx2(ir):
    # The words only pass through bfloat, which AVX2 would take for arithmetic.
    ir = ir.replace("@llvm.x86.avx512", "@defined").replace("x bfloat>", "x i16>")
    return re.sub(r"declare (<.*?>) @(defined[\w.]+)\((.*?)\).*", define_word_dot, ir)


def build(module, chip, folder):
    on_x86 = not chip.startswith("neoverse")
    architecture = "x86_64" if on_x86 else "aarch64"
    if on_x86 and chip != "x86-64-v3":
        source = folder / "kernel.ll"
        source.write_text(for_avx2(module.emit("llvm")))
    else:
        source = folder / "kernel.s"
        source.write_text(module.emit("asm"))
    flags = ["-march=x86-64-v3", "-mstackrealign"] if on_x86 else [f"-mcpu={chip}"]
    flags += ["-static", "-nostdlib", "-ffreestanding", "-fuse-ld=lld", "-Wl,-e,start"]
    flags += [f"--target={architecture}-linux-gnu", f"-DKERNEL={module.kernels[0].name}"]
    runner = Path(__file__).with_name("run_kernel.c")
    subprocess.run(["clang-22", *flags, source, runner, "-o", folder / "program"], check=True)
    return [f"qemu-{architecture}", "-cpu", "max", folder / "program"]


def run(command, module, arrays):
    """Returns the last array, as the first kernel left it."""
    offsets = 64 + np.cumsum([0, *(-(-array.nbytes // 64) * 64 for array in arrays)])
    call = re.search(r"call @\w+\((.*?)\)", module.emit("kernels"))[1]
    # A temporary stands for the last array.
    operands = [offsets[int(index or -2)] for index in re.findall(r"%(?:arg(\d+)|\d+)", call)]
    memory = np.resize(operands, 8).tobytes()
    for array, offset in zip(arrays, offsets, strict=False):
        memory = memory.ljust(offset) + array.tobytes()
    memory = subprocess.run(command, input=memory, capture_output=True, check=True).stdout
    return np.frombuffer(memory, arrays[-1].dtype, offset=offsets[-2]).reshape(arrays[-1].shape)


def check(chip, formula, args, folder, **options):
    """Gives the module."""
    options["target"] = f"cpu:{chip}"
    [schedule] = tw.jit(formula, **options).compile(*args).kernels[0].schedules
    for loop in schedule["loops"]:
        loop["parallel"] = False  # The runner has one program.
    module = tw.jit(formula, schedule=schedule, **options).compile(*args)

    on_host = tw.jit(formula)
    result = np.empty_like(on_host(*args))
    tw.reference.poison(result)
    result = run(build(module, chip, folder), module, [*args, result])
    verdict = tw.reference.check(on_host, args, result)
    assert verdict.passed, verdict.message
    return module


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("chip", CHIPS)
def test_default_schedule(chip, name, rng, tmp_path):
    formula, shapes, dtype = PROGRAMS[name]
    args = [rng.standard_normal(shape).astype(dtype) for shape in shapes]
    module = check(chip, formula, args, tmp_path)
    if module.kernels[0].name.startswith("matmul"):
        assert re.search(CHIPS[chip], module.emit("asm"))


@pytest.mark.parametrize("size", ["packed", pytest.param("streamed", marks=pytest.mark.full)])
@pytest.mark.parametrize(("chip", "types", "instruction"), NARROW_DOTS)
def test_narrow_dot(chip, types, instruction, size, rng, tmp_path):
    formula = functools.partial(product_of(TYPES[types]), tw)
    args = operands_of(rng, SIZES[size], TYPES[types])
    options = {"precision": "tf32"} if types == "bf16" else {}
    assert re.search(instruction, check(chip, formula, args, tmp_path, **options).emit("asm"))


@pytest.mark.parametrize("dtype", [tw.float32, tw.int16], ids=str)
@pytest.mark.parametrize("chip", CHIPS)
def test_sorting_network(chip, dtype, rng, tmp_path):
    x = rng.integers(-99, 99, 333).astype(dtype)
    module = tw.jit(tw.argsort, target=f"cpu:{chip}").compile(x)
    order = run(build(module, chip, tmp_path), module, [x, np.empty(x.shape, np.int32)])
    np.testing.assert_array_equal(order, np.argsort(x, kind="stable"))


@pytest.mark.parametrize("dtype", [tw.float32, tw.float64], ids=str)
@pytest.mark.parametrize("chip", CHIPS)
def test_sorting_bare_keys(chip, dtype, rng, tmp_path):
    x = (rng.integers(0, 99, 333) * rng.choice([-1.0, 1.0], 333)).astype(dtype)
    module = tw.jit(tw.sort, target=f"cpu:{chip}").compile(x)
    ordered = run(build(module, chip, tmp_path), module, [x, np.empty_like(x)])
    assert ordered.tobytes() == np.sort(x, kind="stable").tobytes()


def test_bf16_dots_keep_subnormals_by_default(tmp_path):
    args = np.full((19, 8), 2.0**-130, tw.bfloat16), np.full((8, 21), 2.0**100, tw.bfloat16)
    assert "vdpbf16ps" not in check("znver4", lambda a, b: a @ b, args, tmp_path).emit("asm")


def test_avx512_takes_masked_accesses_of_one_narrow_lane():
    steps = [("i", 1), ("j", 1), ("k", 5)]
    schedule = {"loops": [{"axis": a, "step": step} for a, step in steps], "vector_axis": "j"}
    function = tw.jit(lambda a, b: a @ b, target="cpu:x86-64-v4", schedule=schedule)
    module = function.compile(tw.Spec(("m", "k"), tw.float16), tw.Spec(("k", "n"), tw.float16))
    assert "masked.load.v1i16" in module.emit("llvm")
