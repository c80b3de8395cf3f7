"""Matmuls on sm_90a: tensor maps, wgmma, and warps with roles."""

import re

import numpy as np
import pytest
from harness import Device
from samples import LAYOUTS, ordinary

import tilewright as tw

F16, BF16, F32 = tw.float16, tw.bfloat16, tw.float32
ORDERS = [(a, b) for a in ("contiguous", "transposed") for b in ("contiguous", "transposed")]


def tiled(rows, columns, depth, *outer, **knobs):
    spread = [*outer, ("i", rows), ("j", columns)]
    loops = [{"axis": axis, "step": step, "parallel": True} for axis, step in spread]
    return {"loops": [*loops, {"axis": "k", "step": depth}], "knobs": knobs}


def matmul(xp, a, b):
    return a @ b


def dense(xp, x, w, b):
    return xp.nn.gelu(x @ w + b)


def operands(rng, m, n, k, dtype=BF16, layouts=ORDERS[0]):
    shapes = zip([(m, k), (k, n)], layouts, strict=True)
    return [LAYOUTS[layout](ordinary(rng, shape, dtype)) for shape, layout in shapes]


def check(device, program, *args, wgmma=True, **options):
    module = device.compile(program, *args, **options)
    device.check_compiled(module, program, *args)
    ptx = module.emit("ptx")
    assert ("wgmma" in ptx) == wgmma
    return ptx


@pytest.mark.parametrize("layouts", ORDERS, ids="-".join)
@pytest.mark.parametrize(
    "schedule",
    [
        pytest.param(tiled(128, 256, 64, cluster=2), id="cluster"),
        pytest.param(tiled(128, 128, 32, teams=2, stages=3), id="teams"),
        pytest.param(tiled(256, 32, 128), id="tall", marks=pytest.mark.sample(2)),
        pytest.param(tiled(64, 16, 16, teams=2, cluster=2, group=4), id="tiny"),
    ],
)
def test_tiles_and_transpositions(hopper, schedule, layouts, rng):
    """No size is a multiple of its tile, and the row tiles are odd in number."""
    dtype = F16 if layouts[0] == layouts[1] else BF16
    check(hopper, matmul, *operands(rng, 264, 280, 136, dtype, layouts), schedule=schedule)


@pytest.mark.parametrize(
    "shape", [(40, 24, 16), (5, 72, 1024), (64, 64, 64), (200, 136, 48), (72, 64, 4096)]
)
def test_default_schedules(hopper, shape, rng):
    check(hopper, matmul, *operands(rng, *shape))


@pytest.mark.parametrize("teams", [1, 2])
def test_parts_of_the_depth(hopper, teams, rng):
    schedule = tiled(64, 64, 64, ("k", 192), teams=teams, cluster=2)
    check(hopper, dense, *operands(rng, 128, 136, 456), ordinary(rng, 136, BF16), schedule=schedule)


@pytest.mark.parametrize(
    ("program", "shapes", "by_copy_engine"),
    [
        pytest.param(dense, [136], True, id="bias-gelu"),
        pytest.param(lambda xp, a, b, c, d: a @ b * c + d, [(200, 1), (200, 136)], True, id="rows"),
        pytest.param(lambda xp, a, b, c: a @ b + c.T, [(136, 200)], True, id="transposed"),
        pytest.param(lambda xp, a, b: xp.astype(a @ b, F32), [], True, id="f32"),
        pytest.param(lambda xp, a, b: xp.sin(a @ b), [], True, id="library"),
        pytest.param(lambda xp, a, b: xp.isnan(a @ b), [], False, id="bool"),
    ],
)
def test_epilogues(hopper, program, shapes, by_copy_engine, rng):
    args = [*operands(rng, 200, 136, 72), *(ordinary(rng, shape, BF16) for shape in shapes)]
    ptx = check(hopper, program, *args, schedule=tiled(64, 64, 64, teams=2))
    assert ptx.count(".entry") == 1
    assert not re.search(r"\bcall", ptx)
    assert ("st.global" not in ptx) == by_copy_engine


def test_an_operand_that_the_epilogue_reads_too(hopper, rng):
    x = ordinary(rng, (64, 64), F16)
    hopper.check(lambda xp, x: x @ x + x, x, schedule=tiled(64, 64, 64))


def test_a_result_with_odd_rows_is_stored_by_threads(hopper, rng):
    a, b = operands(rng, 136, 77, 72, layouts=("contiguous", "transposed"))
    assert "st.global" in check(hopper, matmul, a, b)


@pytest.mark.parametrize("right", [(2, 3, 72, 80), (3, 72, 80), (2, 1, 72, 80)])
def test_batches(hopper, right, rng):
    a, b = ordinary(rng, (2, 3, 136, 72), F16), ordinary(rng, right, F16)
    check(hopper, matmul, a, b)


def test_symbolic_sizes(hopper, rng):
    module = hopper.compile(matmul, tw.Spec(("b", "m", "k"), BF16), tw.Spec(("b", "k", "n"), BF16))
    assert "wgmma" in module.emit("ptx")
    for b, m, n, k in [
        (2, 130, 264, 72),
        (3, 17, 8, 8),
        (1, 40, 8, 0),
        (0, 40, 8, 8),
        (1, 40, 9, 7),
    ]:
        args = ordinary(rng, (b, m, k), BF16), ordinary(rng, (b, k, n), BF16)
        hopper.check_compiled(module, matmul, *args)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        pytest.param(lambda a, b: (a[:, :68].copy(), b[:68]), {}, id="odd-rows"),
        pytest.param(lambda a, b: (a[:, 1:65], b[:64]), {}, id="misaligned"),
        pytest.param(lambda a, b: (a[::-1], b), {}, id="backwards"),
        pytest.param(lambda a, b: (a, b), {"schedule": tiled(64, 64, 64, wgmma=0)}, id="knob"),
        pytest.param(lambda a, b: (a, b), {"schedule": tiled(32, 64, 64)}, id="short-tile"),
    ],
)
def test_other_operands_take_the_ordinary_path(hopper, change, options, rng):
    ptx = check(hopper, matmul, *change(*operands(rng, 72, 80, 72)), wgmma=False, **options)
    assert "mma.sync" in ptx and "cp.async.c" in ptx and "cp.async.bulk" not in ptx


def test_a_gathered_image_takes_the_ordinary_path(hopper, rng):
    args = ordinary(rng, (1, 9, 9, 32), BF16), ordinary(rng, (3, 3, 32, 64), BF16)
    ptx = check(
        hopper, lambda xp, x, w: xp.nn.conv2d(x, w, padding=1, layout="NHWC"), *args, wgmma=False
    )
    assert "cp.async.cg" in ptx


def test_a_skinny_product_is_split_along_its_depth():
    specs = tw.Spec((8, 8192), BF16), tw.Spec((8192, 1024), BF16)
    ptx = Device("sim", "cuda:sm_90a").compile(matmul, *specs).emit("ptx")
    assert "wgmma" in ptx and ptx.count(".entry") == 2


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ({"teams": 3}, "teams must be from 1 to 2, not 3"),
        ({"cluster": 0}, "cluster must be from 1 to 2, not 0"),
        ({"teams": 2, "warps": 8}, "two teams need 4 warps each"),
        ({"stages": 9}, "KiB of shared memory"),
    ],
)
def test_knobs_are_checked(knobs, message):
    specs = [tw.Spec((1024, 1024), F16)] * 2
    with pytest.raises(tw.ScheduleError, match=f"in the schedule of matmul_0: .*{message}"):
        Device("sim", "cuda:sm_90a").compile(matmul, *specs, schedule=tiled(128, 128, 64, **knobs))


@pytest.mark.parametrize("program", [matmul, dense])
def test_the_machine_code_of_a_large_product(program):
    specs = [tw.Spec((4096, 4096), BF16)] * 2 + [tw.Spec(4096, BF16)] * (program is dense)
    sass = Device("sim", "cuda:sm_90a").compile(program, *specs).emit("sass")
    assert all(name in sass for name in ("HGMMA", "UTMALDG", "UTMASTG", "USETMAXREG"))
    assert not re.search(r"\b(STL|LDL)\b", sass)
    # If ptxas had serialized them, each wgmma would be waited for.
    assert sass.count("WARPGROUP.DEPBAR") < sass.count("HGMMA")


@pytest.fixture(scope="module")
def launch_by_hand():
    """Runs a kernel's PTX, after a change, with two blocks that take three programs each."""
    rng = np.random.default_rng(0)
    a, b = (np.float16(rng.integers(-2, 3, shape)) for shape in [(128, 320), (320, 384)])
    schedule = tiled(64, 128, 64, teams=2, cluster=2, stages=2)
    ptx = Device("sim", "cuda:sm_90a").compile(matmul, a, b, schedule=schedule).emit("ptx")

    def launch(change):
        c = np.zeros((128, 384), np.float16)
        boxes = [(a, (64, 64)), (b, (32, 64)), (c, (16, 64))]
        maps = [tw.sim.TensorMap(array, box, 128) for array, box in boxes]
        counters = tw.sim.launch(change(ptx), "matmul_0", 2, 384, a, b, c, 6, *maps)
        np.testing.assert_array_equal(c, np.float32(a) @ np.float32(b))
        return counters

    return launch


def test_a_cluster_fetches_its_common_operand_once(launch_by_hand):
    counters = launch_by_hand(lambda ptx: ptx)
    assert counters["global_load_bytes"] == 2 * 320 * (3 * 128 + 384)
    assert counters["global_store_bytes"] == 32 * counters["global_store_sectors"] == 2 * 128 * 384
    assert counters["shared_bank_conflicts"] == 0


@pytest.mark.parametrize(
    "step",
    [
        r"fence\.mbarrier_init[^;]*;",
        r"barrier\.cluster\.wait[^;]*;",
        r"@!over bra again;",
        r"mbarrier\.arrive\.expect_tx[^;]*;",
        r"@%p\d+ mbarrier\.arrive\.shared::cluster[^;]*;",
        r"wgmma\.fence[^;]*;",
        r"wgmma\.commit_group[^;]*;",
        r"wgmma\.wait_group[^;]*;",
        r"bar\.(sync|arrive) [^;]*;",
        r"fence\.proxy[^;]*;",
    ],
)
def test_the_simulator_misses_no_missing_step(step, launch_by_hand):
    """Each of these, taken out in turn, is a fault."""
    places = []
    launch_by_hand(lambda ptx: places.extend(re.finditer(step, ptx)) or ptx)
    assert places
    for place in places:
        with pytest.raises(tw.SimulationError):
            launch_by_hand(lambda ptx, place=place: ptx[: place.start()] + ptx[place.end() :])
