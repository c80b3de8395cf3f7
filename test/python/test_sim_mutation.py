"""Mutation of our own kernels. Those of other compilers are mutated beside their other tests."""

import mutation
import numpy as np
import pytest
import xxhash
from harness import Device
from test_warpgroups import matmul, tiled

import tilewright as tw

NO_CLUSTER = {r"fence\.mbarrier_init": "without a cluster, the block's barrier does as much"}
RULES = {
    "sm_90a": {},
    "sm_100f": {r"bar\.warp\.sync": "the tcgen05.dealloc after it gathers the warp too"},
    "sm_120": NO_CLUSTER
    | {
        r"fence\.proxy": "unchecked: it lies between loads and the bulk copy that overwrites them",
    },
}


def attention(xp, q, k, v):
    return xp.nn.attention(q, k, v)


def check(chip, program, shapes, folder, rules, **options):
    """The PTX is changed within the module's file, so that it is launched as it always is."""
    rng = np.random.default_rng(0)
    args = [np.float16(rng.integers(-2, 3, shape)) for shape in shapes]
    device = Device("sim", f"cuda:{chip}")
    module = device.compile(program, *args, **options)
    expected = device.check_compiled(module, program, *args)
    module.save(folder / "right.twm")
    contents = (folder / "right.twm").read_bytes()[:-8]
    original = module.emit("ptx").strip()
    assert original.encode() in contents

    def run(ptx):
        changed = contents.replace(original.encode(), ptx.encode())
        path = folder / "mutant.twm"
        path.write_bytes(changed + xxhash.xxh3_64_intdigest(changed).to_bytes(8, "little"))
        np.testing.assert_array_equal(tw.load(path, device="sim")(*args), expected)

    mutation.check(original, run, rules)


@pytest.mark.parametrize(
    ("chip", "knobs"),
    [
        ("sm_90a", {"teams": 2, "cluster": 2}),
        ("sm_100f", {"cluster": 2, "warps": 8}),
        ("sm_120", {}),
    ],
)
def test_matmul(chip, knobs, tmp_path):
    """Each block takes four programs, and each program three stages."""
    schedule = tiled(64, 32, 32, stages=2, **knobs)
    check(chip, matmul, [(256, 96), (96, 128)], tmp_path, RULES[chip], schedule=schedule)


@pytest.mark.full
def test_attention(tmp_path):
    """Each block takes three programs."""
    why = "values are waited for twice, and an empty stage of keys implies one of queries"
    shapes = [(1, 12, 128, 64), (1, 12, 256, 64), (1, 12, 256, 64)]
    check("sm_90a", attention, shapes, tmp_path, NO_CLUSTER | {r"mbarrier\.try_wait": why})
