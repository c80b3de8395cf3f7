"""Matmuls whose operands the copy engine fetches for mma.sync, as on sm_120."""

import re

import numpy as np
import pytest
from harness import Device
from samples import ordinary
from test_warpgroups import BF16, F16, ORDERS, dense, matmul, operands, tiled

import tilewright as tw

SM_120 = Device("sim", "cuda:sm_120")


def check(program, *args, device=SM_120, by_copy_engine=True, **options):
    module = device.compile(program, *args, **options)
    device.check_compiled(module, program, *args)
    ptx = module.emit("ptx")
    assert "mma.sync" in ptx
    assert ("cp.async.bulk.tensor" in ptx) == by_copy_engine
    return ptx


@pytest.mark.parametrize("layouts", ORDERS, ids="-".join)
@pytest.mark.parametrize(
    "schedule",
    [
        pytest.param(tiled(128, 128, 32), id="square"),
        pytest.param(tiled(64, 64, 128, stages=2), id="deep", marks=pytest.mark.sample(2)),
        pytest.param(tiled(32, 32, 16, teams=2), id="tiny", marks=pytest.mark.sample(2)),
    ],
)
def test_tiles_and_transpositions(schedule, layouts, rng):
    dtype = F16 if layouts[0] == layouts[1] else BF16
    ptx = check(matmul, *operands(rng, 264, 136, 136, dtype, layouts), schedule=schedule)
    assert "st.global" not in ptx


@pytest.mark.parametrize("chip", ["sm_100", "sm_120a", "sm_121", "sm_121f"])
def test_default_schedules(chip, rng):
    args = *operands(rng, 200, 136, 72), ordinary(rng, 136, BF16)
    check(dense, *args, device=Device("sim", f"cuda:{chip}"))


def test_a_long_depth_is_split(rng):
    assert check(matmul, *operands(rng, 40, 64, 4096)).count(".entry") == 2


def test_knobs_choose_it_on_sm_90a(rng):
    schedule = tiled(64, 64, 64, wgmma=0, tma=1, cluster=2)
    args = operands(rng, 136, 72, 200)
    ptx = check(matmul, *args, device=Device("sim", "cuda:sm_90a"), schedule=schedule)
    assert "multicast" in ptx


def test_symbolic_sizes(rng):
    shapes = [[(b, m, k), (b, k, n)] for b, m, n, k in [(2, 130, 136, 72), (1, 40, 9, 7)]]
    SM_120.check_shapes(matmul, [("b", "m", "k"), ("b", "k", "n")], shapes, rng, BF16)


@pytest.mark.parametrize(
    ("depth", "options"), [(68, {}), (72, {"schedule": tiled(64, 64, 32, tma=0)})], ids=str
)
def test_other_operands_take_cp_async(depth, options, rng):
    ptx = check(matmul, *operands(rng, 72, 80, depth), by_copy_engine=False, **options)
    assert "cp.async.c" in ptx


def test_a_cluster_needs_multicast():
    specs = [tw.Spec((1024, 1024), F16)] * 2
    with pytest.raises(tw.ScheduleError, match="cluster must be 1, not 2: sm_120 has no multicast"):
        SM_120.compile(matmul, *specs, schedule=tiled(128, 128, 32, cluster=2))


def test_the_machine_code_of_a_large_product():
    sass = SM_120.compile(matmul, *[tw.Spec((4096, 4096), BF16)] * 2).emit("sass")
    assert all(name in sass for name in ("HMMA", "LDSM", "UTMALDG", "UTMASTG"))
    assert not re.search(r"\b(STL|LDL|LDGSTS|CALL)\b", sass)


def test_whole_sectors_and_no_bank_conflicts(rng):
    a, b = (np.float16(rng.integers(-2, 3, shape)) for shape in [(128, 256), (256, 256)])
    c = np.zeros((128, 256), F16)
    ptx = SM_120.compile(matmul, a, b, schedule=tiled(128, 128, 32)).emit("ptx")
    boxes = [(a, (128, 32), 64), (b, (32, 64), 128), (c, (16, 64), 128)]
    maps = [tw.sim.TensorMap(*box) for box in boxes]
    counters = tw.sim.launch(ptx, "matmul_0", 1, 288, a, b, c, 2, *maps)
    np.testing.assert_array_equal(c, np.float32(a) @ np.float32(b))
    assert counters["global_store_bytes"] == 32 * counters["global_store_sectors"] == c.nbytes
    assert counters["shared_bank_conflicts"] == 0
