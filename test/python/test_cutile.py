"""The cutile back end: its bytecode, its code for each chip, and its errors.

The conformance suite checks its numbers; see conftest.py.
"""

import re
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest
from gpu_traffic import counters_of
from harness import Device
from numpy.testing import assert_array_equal
from programs import causal_attention, softmax
from samples import FLOAT8S, ordinary

import tilewright as tw

BF16, F32 = tw.bfloat16, tw.float32
SIMULATED = Device("sim", "cutile:sm_80")
NVIDIA_TOOLS = Path(distribution("nvidia-cuda-tileiras").locate_file("nvidia/cu13/bin"))


def matmul(xp, a, b):
    return a @ b


def compile_for(chip, program, *shapes, dtype=BF16, **options):
    specs = [tw.Spec(shape, dtype) for shape in shapes]
    return Device("cuda", f"cutile:{chip}").compile(program, *specs, **options)


def loops(**steps):
    return [{"axis": axis, "step": step, "parallel": axis != "k"} for axis, step in steps.items()]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a shell script the only tileiras, which says that it is of some release."""

    def write(release, body):
        script = tmp_path / "bin" / "tileiras"
        script.parent.mkdir(exist_ok=True)
        version = f'[ "$1" = --version ] && echo "tools, V{release}" && exit'
        script.write_text(f"#!/bin/sh\n{version}\n{body}\n")
        script.chmod(0o755)

    monkeypatch.setenv("TILEWRIGHT_CUDA_DIR", str(tmp_path))
    return write


REAL = f'exec "{NVIDIA_TOOLS}/tileiras" "$@"'


# Bytecode


def every_kind_of_op(xp, x, n, h, b):
    floats = xp.exp(x) * xp.tanh(x) - xp.sqrt(x) / xp.log(x) + xp.maximum(x, -xp.floor(x)) ** x
    whole = (n // 3 ^ n << n | abs(n) % 5) + xp.astype(x, xp.int32) + xp.astype(n, xp.uint8) // 7
    bytes_product = xp.astype(b, xp.int32) @ xp.astype(b, xp.int32).T
    return (
        floats,
        whole,
        xp.cumulative_sum(n, axis=1),
        xp.cumulative_sum(xp.reshape(n, (2, 12, 4)), axis=1),
        softmax(xp, x),
        n @ n.T,
        bytes_product,
        causal_attention(xp, h, h, h),
        xp.take(x, n[0], axis=0),
    )


def compile_every_kind():
    shapes = [((8, 12), F32), ((8, 12), tw.int32), ((2, 96, 16), BF16), ((16, 32), tw.int8)]
    return SIMULATED.compile(every_kind_of_op, *(tw.Spec(*each) for each in shapes))


def disassembled(bytecode, folder):
    (folder / "module.tilebc").write_bytes(bytecode)
    command = [NVIDIA_TOOLS / "tileirdisasm", folder / "module.tilebc"]
    return subprocess.check_output(command, text=True)


def words_of(text):
    """With each value named by where it was defined, and a list of results written out."""
    text = re.sub(
        r"(%\w+):(\d+) =", lambda m: ", ".join(f"{m[1]}#{i}" for i in range(int(m[2]))) + " =", text
    )
    words, places = [], {}
    for line in text[text.index("entry") :].splitlines():
        results = re.match(r"\s*((?:%[\w#-]+,? )+)=", line)
        arguments = re.findall(r"(%\w+)(?=: | in )|(?<=\(|\s)(%\w+)(?= = %)", line)
        for name in re.findall(r"%[\w#-]+", (results[1] if results else "") + str(arguments)):
            places[name] = max(places.values(), default=0) + 1
        words += [places.get(word, word) for word in re.findall(r"%[\w#-]+|[\w.]+|\S", line)]
    return words


@pytest.mark.parametrize("kind", ["fixed", "symbolic", "ordered"])
def test_the_text_is_what_nvidias_disassembler_reads_in_the_bytecode(kind, tmp_path):
    if kind == "fixed":
        module = compile_every_kind()
    elif kind == "symbolic":
        module = compile_for("sm_90", matmul, ("b", 32, "k"), ("b", "k", 16))
    else:
        schedule = {"loops": loops(k=8, i=8, j=8), "knobs": {"occupancy": 2, "worker_warps": 4}}
        module = compile_for("sm_80", matmul, (16, 16), (16, 16), schedule=schedule)
    theirs = disassembled(module.emit("tilebc"), tmp_path)
    assert words_of(module.emit("cutile")) == [*words_of(theirs), "}"]


@pytest.mark.parametrize(("release", "version"), [("13.1.80", 1), ("13.2.51", 2), ("14.0.1", 3)])
def test_the_bytecode_version_follows_tileiras(release, version, install, rng):
    def program(xp, a, b):
        return xp.tanh(xp.exp(a @ b))

    install(release, REAL)
    args = ordinary(rng, (9, 40)), ordinary(rng, (40, 7))
    module = SIMULATED.compile(program, *args, schedule={"loops": loops(i=8, j=8, k=8)})
    assert module.emit("tilebc")[:10] == b"\x7fTileIR\0" + bytes([13, version])
    SIMULATED.check_compiled(module, program, *args)


def test_a_saved_module_holds_the_cubin_and_the_bytecode_and_runs(tmp_path, rng, monkeypatch):
    a, b = (rng.integers(-3, 4, (20, 20)).astype(np.float32) for _ in range(2))
    module = SIMULATED.compile(matmul, a, b)
    module.save(tmp_path / "m.twm")
    monkeypatch.setenv("TILEWRIGHT_CUDA_DIR", str(tmp_path))
    loaded = tw.load(tmp_path / "m.twm", device="sim")
    assert loaded.emit("cubin").startswith(b"\x7fELF")
    assert "mmaf" in disassembled(loaded.emit("tilebc"), tmp_path)
    assert_array_equal(loaded(a, b), a @ b)


# Code


@pytest.mark.parametrize(
    ("chip", "instructions"),
    [
        ("sm_80", [r"HMMA\.16816\.F32\.BF16", r"LDGSTS\S*\.128"]),
        ("sm_90", [r"HGMMA\.64x256x16\.F32\.BF16", "UTMALDG"]),
        ("sm_100", [r"UTCHMMA\.2CTA", "UTMALDG"]),
        ("sm_120", [r"HMMA\.16816\.F32\.BF16", "UTMALDG"]),
    ],
)
def test_a_bf16_matmul_uses_each_chips_tensor_cores(chip, instructions):
    sass = compile_for(chip, matmul, (4096, 4096), (4096, 4096)).emit("sass")
    assert [wanted for wanted in instructions if not re.search(wanted, sass)] == []
    assert not re.search(r"\b(LDL|STL)\b", sass)


@pytest.mark.parametrize(
    ("program", "shapes"),
    [
        (lambda xp, a, b: a.mT @ b.mT, [(9, 512, 1024), (9, 1024, 512)]),
        (matmul, [("m", 256), (256, 128)]),
        (causal_attention, [(3, 256, 64)] * 3),
    ],
    ids=["batches", "symbolic_rows", "attention"],
)
def test_the_driver_can_describe_the_operands_to_the_copy_engine(program, shapes):
    kernels = compile_for("sm_90", program, *shapes).emit("ptx").split(".entry")
    usual = next(kernel for kernel in kernels if "wgmma" in kernel and "bulk.tensor" in kernel)
    assert "cp.async.ca" not in usual
    assert "tensormap.cp_fenceproxy" not in usual  # which kernels need that make their own


def test_a_short_loop_of_dots_is_not_unrolled_whole():
    schedule = {"loops": loops(i=32, j=32, k=16)}
    ptx = compile_for("sm_80", matmul, (32, 512), (512, 32), schedule=schedule).emit("ptx")
    assert 0 < ptx.count("mma.sync") < 32 * 2  # trips, and instructions of a warp in each


@pytest.mark.parametrize(
    "program", [softmax, lambda xp, x: x.T + 1], ids=["softmax", "transposition"]
)
def test_aligned_arrays_move_once_in_16_bytes(program):
    module = compile_for("sm_80", program, (64, 1024), dtype=F32)
    counters = counters_of(module)
    for way in ("load", "store"):
        assert counters[f"global_{way}_bytes"] == 32 * counters[f"global_{way}_sectors"] == 1 << 18
    assert set(re.findall(r"(?:ld|st)\.global(\S*)", module.emit("ptx"))) == {".v4.b32"}


def test_a_long_dot_of_bytes_wraps():
    def program(xp, a):
        return xp.astype(a, xp.int32) @ xp.astype(a, xp.int32).T

    a = np.full((8, 33280), 255, np.uint8)
    result = SIMULATED.check(program, a, schedule={"loops": loops(i=8, j=8, k=128)})
    assert_array_equal(result, 33280 * 255 * 255 - 2**32)


@pytest.mark.parametrize("dtype", FLOAT8S, ids=str)
def test_8_bit_floats_work_on_a_chip_without_them(dtype, rng):
    def program(xp, a, b):
        return a @ b, xp.max(a, axis=1), a + a

    args = ordinary(rng, (20, 40), dtype), ordinary(rng, (40, 24), dtype)
    module = SIMULATED.compile(program, *args)
    SIMULATED.check_compiled(module, program, *args)
    assert re.search(r"mma\.sync\S+\.f16", module.emit("ptx"))


def test_sums_wait_in_scratch_of_each_programs_own(rng):
    nest = [{"axis": "i", "step": 16, "parallel": True}, *loops(k=8), {"axis": "j", "step": 8}]
    args = ordinary(rng, (40, 24), BF16), ordinary(rng, (24, 20), BF16)
    module = SIMULATED.compile(matmul, *args, schedule={"loops": nest})
    assert "ptr_to_ptr" in module.emit("cutile")
    SIMULATED.check_compiled(module, matmul, *args)


def test_loads_beside_sums_in_memory_are_waited_for(rng):
    """Left free to move them, tileiras 13.5 reads their copies too early."""
    a, b = ordinary(rng, (13, 40), tw.float32), ordinary(rng, (40, 50), tw.float32)
    SIMULATED.check(matmul, a, b, schedule=Path(__file__).with_name("stored") / "matmul-v1.json")
    SIMULATED.check(matmul, a, b, schedule={"loops": [*loops(j=16, k=1), {"axis": "i"}]})


def test_a_padded_window_is_not_copied_to_global_scratch(rng):
    """tileiras 13.5 can drop the barrier after such a copy, in a loop's last trip."""

    def pool(xp, x):
        return xp.nn.max_pool2d(x, 3, 1, 1)

    x = ordinary(rng, (1, 6, 9, 9), F32)
    [kernel] = SIMULATED.compile(pool, x).kernels
    nest = [{"axis": axis, "step": 4} for axis in kernel.axes]
    nest[0]["pack"] = ["padded"]
    module = SIMULATED.compile(pool, x, schedule={"loops": nest})
    assert "ptr_to_ptr" not in module.emit("cutile")
    SIMULATED.check_compiled(module, pool, x)


# Errors


def compile_two_kernels(chip="sm_90", **options):
    return compile_for(chip, lambda xp, x: (x + 1, x @ x), (16, 16), **options)


def test_a_missing_tileiras_says_what_to_install(install):
    with pytest.raises(tw.DeviceError, match=r'(?s)cannot find tileiras.*"tilewright\[cutile\]"'):
        compile_two_kernels()


def test_an_old_tileiras_says_what_to_install(install):
    install("13.2.51", """echo "for the --gpu-name option: Cannot find option named"; exit 1""")
    with pytest.raises(tw.DeviceError, match=r"(?s)13.2.51 is too old for sm_90.*pip install"):
        compile_two_kernels()


def test_an_error_of_tileiras_names_its_kernel(install):
    install("13.3.0", 'if grep -q matmul_ "$5"; then echo out of luck; exit 1; fi; : >"$4"')
    with pytest.raises(tw.Error, match=r"cannot assemble matmul_\d for sm_90: .*out of luck"):
        compile_two_kernels()


def test_tileiras_has_a_time_limit(install, monkeypatch):
    install("13.3.0", "exec sleep 1000")
    monkeypatch.setenv("TILEWRIGHT_TOOL_SECONDS", "2")
    with pytest.raises(tw.DeviceError, match=r"matmul_\d.*did not finish in 2 s"):
        compile_two_kernels()


def test_an_older_toolkit_does_not_get_in_the_way(install, tmp_path, monkeypatch):
    install("13.1.80", "exit 1")
    monkeypatch.delenv("TILEWRIGHT_CUDA_DIR")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert compile_two_kernels().emit("tilebc")[9] == 3


def test_a_knob_takes_only_its_values():
    schedule = {"loops": [], "knobs": {"worker_warps": 2}}
    with pytest.raises(tw.ScheduleError, match="worker_warps must be one of 4, 8, not 2"):
        compile_for("sm_80", matmul, (8, 8), (8, 8), schedule=schedule)


def test_a_grid_beyond_the_limit_of_cuda_tile_is_refused():
    schedule = {"loops": [{"axis": "i", "step": 1, "parallel": True}]}
    with pytest.raises(tw.DeviceError, match="16777216 blocks, and CUDA Tile launches at most"):
        SIMULATED.jit(tw.negative, schedule=schedule)(np.zeros(1 << 24, np.int8))


def test_a_small_transposed_operand_is_loaded_aligned(rng):
    weights = rng.standard_normal((8, 8), np.float32)

    def program(xp, x):
        return x @ (tw.constant(weights) if xp is tw else weights).T

    SIMULATED.check_shapes(program, [("n", 8)], [[(2, 8)], [(70, 8)]], rng)


@pytest.mark.parametrize(("shape", "axis"), [((8, 32, 5), 1), ((13, 4, 16, 5), 2)])
def test_warps_keep_their_parts_of_a_scan_apart(shape, axis, rng):
    SIMULATED.check(lambda xp, x: xp.cumulative_sum(x, axis=axis), ordinary(rng, shape, F32))


def test_a_small_operand_beside_a_transposed_one_is_loaded_aligned(rng):
    shapes = [(2, 8, 17), (2, 1, 8)]
    SIMULATED.check_shapes(lambda xp, x, y: x.mT * y, shapes, [shapes], rng, tw.float16)


def test_the_chips_that_do_not_work_are_refused():
    with pytest.raises(tw.Error, match="needs sm_80 or later"):
        compile_two_kernels("sm_75")
    with pytest.raises(tw.DeviceError, match="cutile:sm_80 runs there"):
        tw.jit(tw.negative, target="cutile:sm_90", device="sim")(np.ones(4))
