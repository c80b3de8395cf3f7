"""Matmuls on sm_100 and its kin: tcgen05, with two stages of sums in tensor memory."""

import re

import numpy as np
import pytest
from harness import Device
from samples import ordinary
from test_warpgroups import BF16, F16, F32, ORDERS, dense, matmul, operands, tiled

import tilewright as tw

BLACKWELL = Device("sim", "cuda:sm_100f")


def check(program, *args, device=BLACKWELL, tcgen05=True, **options):
    module = device.compile(program, *args, **options)
    device.check_compiled(module, program, *args)
    ptx = module.emit("ptx")
    assert ("tcgen05.mma" in ptx) == tcgen05
    return ptx


@pytest.mark.parametrize(
    ("schedule", "layouts"),
    [
        (tiled(128, 256, 64, cluster=2), ORDERS[0]),
        (tiled(128, 128, 32, warps=4, stages=3), ORDERS[1]),
        (tiled(256, 32, 128), ORDERS[2]),
        (tiled(256, 64, 16, warps=4), ORDERS[3]),
        (tiled(64, 16, 32, cluster=2, group=4), ORDERS[3]),
        (tiled(64, 256, 64, warps=8), ORDERS[2]),
    ],
    ids=["cluster", "four-warps", "tall", "tall-four-warps", "tiny", "wide"],
)
def test_tiles_and_transpositions(schedule, layouts, rng):
    """No size is a multiple of its tile, and each block takes several programs."""
    dtype = F16 if layouts[0] == layouts[1] else BF16
    check(matmul, *operands(rng, 392, 280, 136, dtype, layouts), schedule=schedule)


@pytest.mark.parametrize(
    ("chip", "shape"),
    [
        ("sm_100a", (200, 136, 48)),
        ("sm_100f", (5, 72, 1024)),
        ("sm_103a", (64, 64, 64)),
        ("sm_103f", (72, 64, 4096)),
        ("sm_110a", (40, 40, 16)),
    ],
)
def test_default_schedules(chip, shape, rng):
    check(matmul, *operands(rng, *shape), device=Device("sim", f"cuda:{chip}"))


@pytest.mark.parametrize("layouts", ORDERS[1:3], ids="-".join)
def test_8_bit_floats(layouts, rng):
    a = operands(rng, 144, 80, 160, tw.float8_e4m3fn, layouts)[0]
    b = operands(rng, 144, 80, 160, tw.float8_e5m2, layouts)[1]
    ptx = check(lambda xp, a, b: xp.astype(a, F32) @ xp.astype(b, F32), a, b)
    assert "kind::f8f6f4" in ptx


@pytest.mark.parametrize(
    ("program", "shapes"),
    [
        pytest.param(dense, [136], id="bias-gelu"),
        pytest.param(lambda xp, a, b, c, d: a @ b * c + d.T, [(200, 1), (136, 200)], id="rows"),
        pytest.param(lambda xp, a, b: xp.astype(a @ b, F32), [], id="f32"),
        pytest.param(lambda xp, a, b: xp.isnan(a @ b), [], id="bool"),
    ],
)
def test_epilogues(program, shapes, rng):
    args = [*operands(rng, 200, 136, 72), *(ordinary(rng, shape, BF16) for shape in shapes)]
    assert check(program, *args, schedule=tiled(128, 64, 64)).count(".entry") == 1


def test_symbolic_sizes(rng):
    specs = tw.Spec(("b", "m", "k"), BF16), tw.Spec(("b", "k", "n"), BF16)
    module = BLACKWELL.compile(matmul, *specs)
    assert "tcgen05.mma" in module.emit("ptx")
    for b, m, n, k in [(2, 130, 264, 72), (3, 17, 8, 8), (1, 40, 8, 0), (1, 40, 9, 7)]:
        args = ordinary(rng, (b, m, k), BF16), ordinary(rng, (b, k, n), BF16)
        BLACKWELL.check_compiled(module, matmul, *args)


@pytest.mark.parametrize("schedule", [tiled(64, 64, 64, tcgen05=0), tiled(32, 64, 64)])
def test_other_schedules_take_mma_sync(schedule, rng):
    ptx = check(matmul, *operands(rng, 72, 80, 72), tcgen05=False, schedule=schedule)
    assert "mma.sync" in ptx


def test_a_cluster_fetches_its_common_operand_once(rng):
    a, b = (np.float16(rng.integers(-2, 3, shape)) for shape in [(256, 128), (128, 256)])
    c = np.zeros((256, 256), np.float16)
    ptx = BLACKWELL.compile(matmul, a, b, schedule=tiled(128, 128, 64, cluster=2)).emit("ptx")
    boxes = [(a, (128, 64)), (b, (32, 64)), (c, (16, 64))]
    maps = [tw.sim.TensorMap(array, box, 128) for array, box in boxes]
    counters = tw.sim.launch(ptx, "matmul_0", 2, 384, a, b, c, 4, *maps)
    np.testing.assert_array_equal(c, np.float32(a) @ np.float32(b))
    assert counters["global_load_bytes"] == 2 * a.nbytes + b.nbytes
    assert counters["shared_bank_conflicts"] == 0


@pytest.mark.parametrize(("chip", "program"), [("sm_100f", matmul), ("sm_103a", dense)])
def test_the_machine_code_of_a_large_product(chip, program):
    specs = [tw.Spec((4096, 4096), BF16)] * 2 + [tw.Spec(4096, BF16)] * (program is dense)
    sass = Device("sim", f"cuda:{chip}").compile(program, *specs).emit("sass")
    assert all(name in sass for name in ("UTCHMMA", "LDTM", "UTMALDG", "UTMASTG"))
    assert not re.search(r"\b(STL|LDL)\b", sass)
