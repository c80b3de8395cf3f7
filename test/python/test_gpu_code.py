"""The code for NVIDIA GPUs: its instructions, its memory traffic and its numbers."""

import re

import pytest
from gpu_traffic import assert_no_spills, blocks_of, counters_of, simulated
from samples import LAYOUTS, any_layout, ordinary

import tilewright as tw

F16, BF16, F32, F64 = tw.float16, tw.bfloat16, tw.float32, tw.float64


def loop(axis, step, **settings):
    return {"axis": axis, "step": step, **settings}


def tiled(rows, columns, depth, **knobs):
    spread = [loop("i", rows, parallel=True), loop("j", columns, parallel=True)]
    return {"loops": [*spread, loop("k", depth)], "knobs": knobs}


def matmul(xp, a, b):
    return a @ b


def dense(xp, x, w, b):
    return xp.nn.gelu(x @ w + b)


def softmax(xp, x):
    e = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return e / xp.sum(e, axis=-1, keepdims=True)


def operands(rng, m, n, k, dtype, layouts=("contiguous", "contiguous")):
    shapes = zip([(m, k), (k, n)], layouts, strict=True)
    return [LAYOUTS[layout](ordinary(rng, shape, dtype)) for shape, layout in shapes]


def assert_moves_each_byte_once(counters, read, written):
    assert counters["global_load_bytes"] == read == 32 * counters["global_load_sectors"]
    assert counters["global_store_bytes"] == written == 32 * counters["global_store_sectors"]
    assert counters.get("shared_bank_conflicts", 0) == 0


ORDERS = [(a, b) for a in ("contiguous", "transposed") for b in ("contiguous", "transposed")]
ASYNC_COPY = r"cp\.async\.cg\.shared\.global .*, 16\b"


@pytest.mark.parametrize("layouts", ORDERS, ids="-".join)
@pytest.mark.parametrize(
    ("chip", "dtype", "precision", "schedule", "instructions"),
    [
        ("sm_75", F16, None, tiled(128, 128, 32), [r"m16n8k8\S+\.f16", "ldmatrix", r"nc\.v4"]),
        ("sm_80", BF16, None, tiled(128, 128, 64), [r"m16n8k16\S+\.bf16", "ldmatrix", ASYNC_COPY]),
        ("sm_90a", F32, "tf32", tiled(128, 128, 32), [r"m16n8k8\S+\.tf32", ASYNC_COPY]),
        ("sm_120", F32, None, tiled(128, 128, 16), [r"fma\.rn\.f32", r"shared\.v4", ASYNC_COPY]),
        ("sm_80", F64, None, tiled(128, 128, 8), [r"fma\.rn\.f64", r"shared\.v2\.b64"]),
    ],
    ids=["f16", "bf16", "tf32", "f32", "f64"],
)
def test_a_pipelined_dot(chip, dtype, precision, schedule, instructions, layouts, rng):
    a, b = operands(rng, 128, 128, 256, dtype, layouts)
    module = simulated(chip).compile(matmul, a, b, schedule=schedule, precision=precision)
    result = simulated(chip).check_compiled(module, matmul, a, b)
    ptx = module.emit("ptx")
    assert [wanted for wanted in instructions if not re.search(wanted, ptx)] == []
    assert ("mma.sync" in ptx) == (dtype.itemsize == 2 or precision == "tf32")
    assert_moves_each_byte_once(counters_of(module), a.nbytes + b.nbytes, result.nbytes)


def test_an_epilogue_is_fused_and_stores_16_bytes(rng):
    args = *operands(rng, 64, 64, 64, F16), ordinary(rng, 64, F16)
    module = simulated("sm_80").compile(dense, *args, schedule=tiled(64, 64, 32))
    simulated("sm_80").check_compiled(module, dense, *args)
    assert len(module.kernels) == 1
    assert set(re.findall(r"st\.global\S+", module.emit("ptx"))) == {"st.global.v4.b32"}


@pytest.mark.parametrize("dtype", [F16, F32, F64], ids=str)
@pytest.mark.parametrize(
    "program",
    [
        pytest.param(lambda xp, x: x * 2, id="elementwise"),
        pytest.param(lambda xp, x: x.T * 2, id="transpose"),
        pytest.param(softmax, id="softmax"),
    ],
)
def test_a_streaming_kernel_is_wide_and_coalesced(program, dtype, rng):
    x = ordinary(rng, (128, 512), dtype)
    module = simulated("sm_90a").compile(program, x)
    simulated("sm_90a").check_compiled(module, program, x)
    accesses = re.findall(r"(?:ld|st)\.global\S+", module.emit("ptx"))
    assert all(access.endswith(("v4.b32", "v2.b64")) for access in accesses)
    assert_moves_each_byte_once(counters_of(module), x.nbytes, x.nbytes)


@pytest.mark.parametrize("axis", [0, 1, None])
def test_a_reduction_reads_whole_sectors_once(axis, rng):
    def program(xp, x):
        return xp.sum(x, axis=axis)

    x = ordinary(rng, (256, 512))
    module = simulated("sm_80").compile(program, x)
    simulated("sm_80").check_compiled(module, program, x)
    counters = counters_of(module, launches=1)  # A second one reads only partial sums.
    assert counters["global_load_bytes"] == x.nbytes == 32 * counters["global_load_sectors"]
    assert "shfl.sync.bfly" in module.emit("ptx")


def test_a_gather_takes_the_layout_of_its_indices():
    def program(xp, x, places):
        return xp.take_along_axis(x[:, None], places[None], -1).sum(1)

    module = simulated("sm_80").compile(program, tw.Spec((5, 90)), tw.Spec((16, 77), tw.int64))
    assert "bar.sync" not in module.emit("ptx").split(".entry")[-1]


def test_a_long_sum_spreads_over_blocks():
    module = simulated("sm_90a").compile(lambda xp, x: xp.sum(x), tw.Spec((1 << 26,), F32))
    assert blocks_of(module)[0] >= 132


def test_only_the_last_tile_of_an_odd_length_is_narrow(rng):
    module = simulated("sm_80").compile(lambda xp, x: -x, ordinary(rng, 100_003))
    counters = counters_of(module)
    assert counters["global_load_bytes"] == 4 * 100_003
    assert counters["global_load_sectors"] <= 100_003 // 8 + 4 * 64


def test_symbolic_sizes_have_an_aligned_fast_path(rng):
    specs = tw.Spec(("m", "k"), F16), tw.Spec(("k", "n"), F16)
    module = simulated("sm_80").compile(matmul, *specs)
    *fast, general = module.emit("ptx").split(".entry")[1:]
    assert fast
    assert all(re.search(ASYNC_COPY, kernel) for kernel in fast)
    assert "mma.sync" in general
    for sizes in [(3, 40, 72), (130, 40, 72), (33, 35, 37), (2, 8, 40_000)]:
        simulated("sm_80").check_compiled(module, matmul, *operands(rng, *sizes, F16))


def specs_of(dtype, *shapes):
    return [tw.Spec(shape, dtype) for shape in shapes]


@pytest.mark.parametrize("chip", ["sm_75", "sm_80", "sm_90a", "sm_120"])
@pytest.mark.parametrize("dtype", [F16, BF16, F32, F64], ids=str)
@pytest.mark.parametrize(
    ("program", "shapes"),
    [
        pytest.param(matmul, [(4096, 4096), (4096, 4096)], id="large"),
        pytest.param(lambda xp, a, b: a @ b.T, [(4000, 4008), (3000, 4008)], id="transposed"),
        pytest.param(matmul, [(4001, 4003), (4003, 4005)], id="odd"),
        pytest.param(matmul, [(4096, 65536), (65536, 4096)], id="deep"),
        pytest.param(matmul, [("m", "k"), ("k", "n")], id="symbolic"),
        pytest.param(dense, [(4000, 1024), (1024, 4000), (4000,)], id="dense"),
        pytest.param(softmax, [(4096, 8191)], id="softmax"),
    ],
)
@pytest.mark.sample(10)
def test_default_schedules_do_not_spill(program, shapes, dtype, chip):
    assert_no_spills(simulated(chip).compile(program, *specs_of(dtype, *shapes)))


def random_knobs(rng):
    return {"warps": 2 ** int(rng.integers(4)), "stages": int(rng.integers(1, 4))}


def random_size(rng):
    return int(rng.choice([1, 2, 3, 5, 8, 12, 16, 24, 32, 64]))


@pytest.mark.sample(10)
@pytest.mark.parametrize("seed", range(400))
def test_a_dot_takes_any_tile(device, seed, rng):
    dtype = rng.choice([F16, F16, BF16, F32, F32, F64])
    sizes = [int(rng.integers(1, 10)) * int(rng.choice([1, 7, 8, 8])) for _ in "mnk"]
    layouts = rng.choice(["contiguous", "transposed", "sliced", "stepped", "reversed", "offset"], 2)
    arrays = operands(rng, *sizes, dtype, layouts)
    schedule = tiled(random_size(rng), random_size(rng), min(random_size(rng), 32))
    schedule |= {"knobs": random_knobs(rng), "vector_axis": str(rng.choice(["i", "j", "j"]))}
    precision = "tf32" if dtype == F32 and seed % 2 else None
    device.check(matmul, *arrays, schedule=schedule, precision=precision)


@pytest.mark.sample(10)
@pytest.mark.parametrize("seed", range(200))
def test_a_reduction_takes_any_tile(device, seed, rng):
    axes = tuple(rng.permutation(3)[: rng.integers(1, 3)].tolist())

    def program(xp, x, y):
        total = xp.max(x + y, axis=axes, keepdims=True)
        return total if seed % 2 else x - total

    dtype = rng.choice([tw.int8, F16, F32, tw.int64])
    shape = [int(rng.integers(2, 6)) * int(rng.choice([1, 4])) for _ in range(3)]
    arrays = [any_layout(rng, ordinary(rng, shape, dtype)) for _ in "xy"]
    kernel = device.compile(program, *arrays).kernels[-1]
    loops = [loop(axis, min(random_size(rng), 16), parallel=True) for axis in kernel.axes]
    schedule = {"loops": loops, "knobs": random_knobs(rng)}
    device.check(program, *arrays, schedule={kernel.name: schedule})


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (tiled(128, 128, 64, stages=4), r"(?s)needs 256 KiB .* sm_80 has 163 KiB.*stages to 2"),
        (tiled(128, 256, 128), r"(?s)needs 192 KiB .*128x256x128 .*smaller tiles"),
        (tiled(128, 128, 8, warps=1), "each of 32 threads 512 elements"),
        (tiled(32, 32, 8, warps=3), "power of two from 1 to 32, not 3"),
        (tiled(32, 32, 8, warps=64), "power of two from 1 to 32, not 64"),
        (tiled(32, 32, 8, stages=0), "stages must be from 1"),
    ],
)
def test_a_schedule_beyond_the_chip_is_refused_with_numbers(schedule, message):
    with pytest.raises(tw.ScheduleError, match=message):
        simulated("sm_80").compile(matmul, *specs_of(F32, *[(512, 512)] * 2), schedule=schedule)


@pytest.mark.parametrize(
    ("chip", "version"),
    [("sm_75", "6.3"), ("sm_80", "7.0"), ("sm_80+ptx84", "8.4"), ("sm_100f", "8.8")],
)
def test_the_header_follows_the_chip_record(chip, version):
    ptx = simulated(chip).compile(lambda xp, x: x + 1, tw.Spec(8)).emit("ptx")
    assert f".version {version}\n.target {chip.partition('+')[0]}\n" in ptx


def test_a_ptx_version_that_cannot_be_written_is_refused():
    with pytest.raises(tw.Error, match=r"the versions are 70, 71"):
        simulated("sm_80+ptx79").compile(lambda xp, x: x + 1, tw.Spec(8))


def test_generated_kernels_are_verified_and_get_the_version_that_they_need():
    specs = specs_of(tw.float16, *[(64, 64)] * 2)
    assert ".version 6.5\n" in simulated("sm_75").compile(matmul, *specs).emit("ptx")
    with pytest.raises(tw.Error, match=r"ldmatrix\S* needs PTX 6.5 .* cuda:sm_75\+ptx63"):
        simulated("sm_75+ptx63").compile(matmul, *specs)
    with pytest.raises(tw.Error, match="tensor programs need sm_75 or later"):
        simulated("sm_70").compile(matmul, *specs)


def test_a_missing_ptxas_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("TILEWRIGHT_CUDA_DIR", str(tmp_path))
    with pytest.raises(tw.DeviceError, match="pip install nvidia-cuda-nvcc"):
        simulated("sm_80").compile(lambda xp, x: x + 1, tw.Spec(8))


def test_an_old_ptxas_says_what_to_install(monkeypatch, tmp_path):
    ptxas = tmp_path / "bin" / "ptxas"
    ptxas.parent.mkdir()
    refusal = "ptxas fatal   : Value 'sm_120' is not defined for option 'gpu-name'"
    ptxas.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exit\necho "{refusal}" >&2\nexit 255\n')
    ptxas.chmod(0o755)
    monkeypatch.setenv("TILEWRIGHT_CUDA_DIR", str(tmp_path))
    with pytest.raises(
        tw.DeviceError, match=r"(?s)CUDA 12.8.*pip install --upgrade nvidia-cuda-nvcc"
    ):
        simulated("sm_120").compile(lambda xp, x: x + 1, tw.Spec(8))
    with pytest.raises(tw.DeviceError, match="pip install nvidia-nvvm"):
        simulated("sm_120").compile(lambda xp, x: xp.exp(x), tw.Spec(8))
