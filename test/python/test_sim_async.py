"""mbarriers, bulk copies, tensor maps and clusters: what they do, and each way to misuse them."""

import re

import mutation
import numpy as np
import pytest
from ptx_producers import handwritten, kernels, nvidia

import tilewright as tw


def share(ptx):
    x, y = np.arange(128, dtype=np.int32), np.zeros((2, 2, 64), np.int32)
    counters = tw.sim.launch(ptx, "share", 4, 64, x, y)
    np.testing.assert_array_equal(y, 3 * x.reshape(2, 1, 64) + [[1], [0]])
    return counters


def test_a_cluster_shares_a_copy():
    counters = share(nvidia(kernels("cluster.cu"), "sm_90a"))
    assert counters["global_load_bytes"] == 128 * 4


@pytest.mark.parametrize(
    ("old", "new", "which", "report"),
    [
        (r"barrier\.cluster\.wait;", "", 0, "none has been initialized"),
        (r"barrier\.cluster\.wait;", "", 1, "it arrives again, but has not waited"),
        (r"barrier\.cluster\.arrive;", "barrier.cluster.arrive.relaxed;", 1, "data race on shared"),
        (
            r"barrier\.cluster\.arrive;\s*(//.*\s*)*barrier\.cluster\.wait;",
            "bar.sync 0;",
            2,
            "ended",
        ),
        (r"mbarrier\.arrive\.expect_tx[^;]*;", "", 0, "waits for an mbarrier"),
        (r"mbarrier\.try_wait\S+\s+(\S+),[^;]*;", r"mov.pred \1, 1;", 0, "owns its bytes until"),
        (r"fence\.proxy[^;]*;", "", 0, "no fence.proxy.async lies between"),
        (r"cp\.async\.bulk\.commit_group;", "", 0, "unfinished asynchronous operation"),
        (r"cp\.async\.bulk\.wait_group[^;]*;", "", 0, "unfinished asynchronous operation"),
    ],
)
def test_a_missing_step_is_found(old, new, which, report):
    ptx = nvidia(kernels("cluster.cu"), "sm_90a")
    found = list(re.finditer(old, ptx))[which]
    with pytest.raises(tw.SimulationError, match=report):
        share(ptx[: found.start()] + found.expand(new) + ptx[found.end() :])


def test_a_grid_is_made_of_whole_clusters():
    with pytest.raises(tw.SimulationError, match=r"not made of whole clusters of \(2,1,1\)"):
        tw.sim.launch(nvidia(kernels("cluster.cu"), "sm_90a"), "share", 3, 64, None, None)


SHARED = ".shared .align 1024 .b8 tile[1024]; .shared .align 8 .b64 gate;"
LOAD = (
    "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
    "[tile+{}], [%a0, {{{}, {}}}], [gate];"
)
WAIT = "again: mbarrier.try_wait.parity.shared.b64 %p0, [gate], 0; @!%p0 bra again;"


def run(body, tensor, y=None):
    """One thread, with `tensor` as %a0. The barrier awaits one arrival."""
    ptx = handwritten("mbarrier.init.shared.b64 [gate], 1;" + body, "map", "y", declarations=SHARED)
    ptx = ptx.replace(".param .u64 map", ".param .align 64 .b8 map[128]")
    ptx = ptx.replace("ld.param.u64 %a0, [map];", "cvta.param.u64 %a0, map;")
    tw.sim.launch(ptx, "k", 1, 1, tensor, y)


@pytest.mark.parametrize("swizzle", [0, 32, 64, 128])
def test_a_box_is_swizzled_and_filled_with_zeros(swizzle):
    width = (swizzle or 16) // 4
    x = np.arange(1, 7 * 32 + 1, dtype=np.int32).reshape(7, 32)[:, :30]
    y = np.zeros((8 * width // 4, 4), np.int32)
    first = 32 - width
    body = f"""mbarrier.arrive.expect_tx.shared.b64 _, [gate], {y.nbytes};
        {LOAD.format(0, first, -1)} {WAIT}
        cp.async.bulk.global.shared::cta.bulk_group [%a1], [tile], {y.nbytes};
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    run(body, tw.sim.TensorMap(x, (8, width), swizzle), y)
    chunks = np.arange(len(y))
    places = chunks ^ chunks // 8 % (width // 4)
    np.testing.assert_array_equal(y[places].reshape(8, -1), np.pad(x, ((1, 0), (0, 2)))[:, first:])


FAULTS = {
    LOAD.format(16, 0, 0): "is not a multiple of 128",
    LOAD.format(0, 1, 0): "element 1 does not start 16 aligned bytes",
    LOAD.format(1024, 0, 0): "out-of-bounds shared write",
    LOAD.format(0, 0, 0) * 2: "races with the asynchronous write",
    LOAD.format(0, 0, 0).replace("%a0", "%a1"): "there is no tensor map",
    LOAD.format(0, 0, 0).replace("[gate]", "[tile+512]"): "none has been initialized",
    "mbarrier.arrive.expect_tx.shared.b64 _, [gate], 256;"
    + LOAD.format(0, 0, 0)
    + WAIT: "warp 0 waits for an mbarrier",
    "mbarrier.arrive.shared.b64 _, [gate], 2;": "2 arrive, but its phase awaits 1",
    "mbarrier.inval.shared.b64 [gate];" + WAIT: "none has been initialized",
    "mapa.shared::cluster.u32 %r0, 1024, 1; ld.shared::cluster.u8 %r0, [%r0];": "out-of-bounds",
}


@pytest.mark.parametrize("body", FAULTS, ids=range(len(FAULTS)))
def test_fault(body):
    x = np.zeros((8, 4), np.int32)
    with pytest.raises(tw.SimulationError, match=FAULTS[body]):
        run(body, tw.sim.TensorMap(x, x.shape), x)


def test_threads_may_invalidate_an_mbarrier_together_once_all_are_done_with_it():
    def launch(*steps):
        body = "setp.eq.u32 %p1, %t, 0;" + "".join(steps)
        tw.sim.launch(handwritten(body, declarations=SHARED), "k", 1, 64)

    start = "@%p1 mbarrier.init.shared.b64 [gate], 64;"
    use, end = "mbarrier.arrive.shared.b64 _, [gate];", "mbarrier.inval.shared.b64 [gate];"
    meet = "bar.sync 0;"
    launch(end, meet, start, meet, use, meet, end)
    others_end = "@!%p1 " + end
    for steps in [(others_end, start), (start, others_end), (start, meet, use, end)]:
        with pytest.raises(tw.SimulationError, match="data race"):
            launch(*steps)


@pytest.mark.parametrize(
    ("array", "box", "swizzle", "report"),
    [
        (np.zeros((8, 6), np.int32), (8, 4), 0, "stride of 24 bytes"),
        (np.zeros((8, 8), np.int32)[:, 1:], (8, 4), 0, "address .* not a multiple of 16"),
        (np.zeros((8, 8), np.int32), (300, 4), 0, "not from 1 to 256"),
        (np.zeros((8, 8), np.int32), (8, 4), 64, "its swizzle spans 64"),
        (np.zeros((8, 8), np.int32).T, (8, 4), 0, "the last of them contiguous"),
    ],
)
def test_an_invalid_tensor_map_is_refused(array, box, swizzle, report):
    with pytest.raises(tw.Error, match=report):
        run("", tw.sim.TensorMap(array, box, swizzle))


def test_blocks_of_a_cluster_exchange_values():
    x, y = np.arange(128, dtype=np.int32).reshape(2, 64), np.zeros((2, 64), np.int32)

    def exchange(ptx):
        tw.sim.launch(ptx, "exchange", 2, 64, x, y)
        np.testing.assert_array_equal(y, 1000 * x[::-1] + x[::-1, ::-1])

    mutation.check(nvidia(kernels("exchange.cu"), "sm_90a"), exchange, {})
