"""Each way to misuse the registers of wgmma, setmaxnreg and tensor memory."""

import numpy as np
import pytest
from ptx_producers import handwritten

import tilewright as tw

SHARED = ".shared .align 1024 .b8 tile[8192]; .shared .align 8 .b64 gate; .shared .b32 slot;"


def run(body, threads=128, directives="", x=None):
    ptx = handwritten(body, "x", declarations=SHARED).replace(") {", f") {directives} {{")
    return tw.sim.launch(ptx, "k", 1, threads, x)


def report(body, **options):
    with pytest.raises(tw.SimulationError) as caught:
        run(body, **options)
    return str(caught.value)


FENCE, COMMIT = "wgmma.fence.sync.aligned;", "wgmma.commit_group.sync.aligned;"
WGMMA = (
    "mov.u64 %d0, tile; shr.u64 %d0, %d0, 4;\n"
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 "
    "{%r0, %r1, %r2, %r3}, {%r4, %r5, %r6, %r7}, %d0, 1, 1, 1, 0;\n"
)


def wait(groups):
    return f"wgmma.wait_group.sync.aligned {groups};"


@pytest.mark.parametrize(
    ("use", "message"),
    [
        ("add.f32 %r8, %r0, %r0;", "it reads a sum of the wgmma at line 11"),
        ("mov.b32 %r3, 0;", "it overwrites a sum"),
        ("mov.b32 %r3, %r9;", "it overwrites a sum"),
        ("add.u32 %r5, %t, 1;", "it overwrites a factor"),
        ("mov.b32 %r8, %r1; mov.b32 %r9, %r8; neg.f32 %r9, %r9;", "it reads a sum"),
    ],
)
def test_wgmma_owns_its_registers_until_it_is_waited_for(use, message):
    for too_little in ("", wait(0), COMMIT, COMMIT + wait(1)):
        assert message in report(FENCE + WGMMA + too_little + use)
    for enough in (COMMIT + wait(0), COMMIT + COMMIT + wait(1)):
        run(FENCE + WGMMA + enough + use)


def test_wgmma_needs_a_fence_after_its_registers_have_changed():
    first = FENCE + WGMMA + COMMIT + wait(0)
    assert "before its first" in report(WGMMA)
    assert "registers at line 12" in report(first + "neg.f32 %r0, %r0;" + WGMMA)
    run(first + "neg.f32 %r0, %r0;" + FENCE + WGMMA + COMMIT + wait(0))
    run(first + WGMMA + WGMMA + COMMIT + wait(0))


def test_a_wait_is_for_the_whole_warpgroup():
    first_warp = "setp.ge.u32 %p0, %t, 32; @%p0 exit;"
    run(FENCE + WGMMA + COMMIT + first_warp + wait(0) + "st.shared.u32 [tile], 1;")
    assert "products of its warpgroup" in report(first_warp + FENCE + WGMMA + COMMIT + wait(0))


def resize(giver, taker, threads=384):
    """The first warpgroup gives, and the others take. 384 threads start with 168 registers."""
    body = f"setp.lt.u32 %p0, %t, 128; @%p0 {giver}; @!%p0 {taker};"
    run(body, threads, f".reqntid {threads}")


def test_registers_move_between_warpgroups():
    resize("setmaxnreg.dec.sync.aligned.u32 40", "setmaxnreg.inc.sync.aligned.u32 232")


@pytest.mark.parametrize(
    ("giver", "taker", "message"),
    [
        ("dec.sync.aligned.u32 40", "inc.sync.aligned.u32 240", "(?s)deadlock.* 72 more registers"),
        ("dec.sync.aligned.u32 176", "inc.sync.aligned.u32 168", "the warp has 168 registers"),
        ("dec.sync.aligned.u32 40", "inc.sync.aligned.u32 160", "the warp has 168 registers"),
    ],
)
def test_the_budget_of_registers(giver, taker, message):
    with pytest.raises(tw.SimulationError, match=message):
        resize(f"setmaxnreg.{giver}", f"setmaxnreg.{taker}")


def test_a_warpgroup_moves_its_registers_as_one():
    first = "setp.lt.u32 %p0, %t, 32; @%p0 setmaxnreg.dec.sync.aligned.u32 40;"
    others = "@!%p0 setmaxnreg.dec.sync.aligned.u32 48;"
    assert "this warp skips it" in report(first, directives=".maxnreg 96")
    assert "asks for 40 registers" in report(first + others, directives=".maxnreg 96")


ALLOCATE = "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], {};"
FREE = "tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r0, 32;"
# %r0 is the address, %r1 that of the warp's lanes, and %d0 describes a tile of zeros.
START = f"""setp.lt.u32 %p0, %t, 32; setp.eq.u32 %p1, %t, 0; @%p0 {ALLOCATE.format(32)}
    @%p1 mbarrier.init.shared.b64 [gate], 1; mov.u32 %r2, tile; mad.lo.u32 %r2, %t, 4, %r2;
    st.shared.u32 [%r2], 0; fence.proxy.async; bar.sync 0; ld.shared.u32 %r0, [slot];
    and.b32 %r1, %t, 96; mad.lo.u32 %r1, %r1, 0x10000, %r0;
    mov.u64 %d0, tile; shr.u64 %d0, %d0, 4; or.b64 %d0, %d0, 0x400000000000;"""
END = f"bar.sync 0; @%p0 {FREE}"
STORE = "tcgen05.st.sync.aligned.32x32b.x1.b32 [%r1], {%t};"
LOAD = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r3}, [%r1];"
STORED, LOADED = "tcgen05.wait::st.sync.aligned;", "tcgen05.wait::ld.sync.aligned;"
MMA = "@%p1 tcgen05.mma.cta_group::1.kind::f16 [%r0], %d0, %d0, 0x8040010, 0;"
DONE = """@%p1 tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [gate];
    again: mbarrier.try_wait.parity.shared.b64 %p2, [gate], 0; @!%p2 bra again;"""
RESULT = "mad.wide.u32 %d1, %t, 4, %a0; st.u32 [%d1], %r3;"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (STORE + STORED + LOAD + LOADED, np.arange(128)),
        (STORE + STORED + "bar.sync 0;" + MMA + MMA + DONE + LOAD + LOADED, np.zeros(128)),
    ],
    ids=["moves", "product"],
)
def test_tensor_memory(body, expected):
    x = np.full(128, -1, np.int32)
    run(START + body + RESULT + END, x=x)
    np.testing.assert_array_equal(x, expected)


def test_a_product_can_scale_its_sums_and_skip_lanes():
    x = np.zeros(128, np.float32)
    fill = STORE.replace("x1", "x16").replace("{%t}", "{" + ", ".join(["%r4"] * 16) + "}")
    scaled = MMA.replace(", 0;", ", {0, 1, 0, 0}, 1, 2;")
    body = f"mov.f32 %r4, 8.0; {fill} {STORED} bar.sync 0; {scaled} {DONE} {LOAD} {LOADED}"
    run(START + body + RESULT + END, x=x)
    np.testing.assert_array_equal(x, np.where(np.arange(128) == 32, 8, 2))


FAULTS = {
    STORE + LOAD + END: "until its tcgen05.wait",
    STORE + STORED + MMA + DONE + END: "data race on tensor memory",
    MMA + "bar.sync 0;" + LOAD + END: "until the mbarrier of a tcgen05.commit",
    MMA + "bar.sync 0; st.shared.u32 [%r2], 1;": "data race on shared memory",
    MMA + END: "this deallocation is of lanes 0 to 15",
    STORE + STORED + LOAD + END: "races with the asynchronous read",
    MMA + "setp.eq.u32 %p1, %t, 32;" + MMA: "nothing orders the two threads",
    LOAD + LOADED + RESULT + END: "uninitialized read of tensor memory",
    LOAD.replace("%r1", "%r0"): "warp 3 reaches only lanes 96 to 127, not lane 0",
    LOAD.replace("%r1", "%r1+32"): "are not all allocated",
    LOAD.replace("%r1", "%r1+0x80000"): "is not a multiple of 16",
    LOAD.replace("%r1", "%t"): "do not agree on its address",
    MMA.replace("0x8040010", "0x2040010"): "there is no shape of 32 x 16",
    MMA.replace("0x8040010", "0x8040020"): "the type of its sums",
    MMA.replace("::1", "::2").replace("0x8", "0x10"): "an even number of blocks",
    "mov.u64 %d0, 64;" + MMA: "bits 46 to 48 must hold 1",
    ALLOCATE.format(48): "48 columns are not a power of two",
    ALLOCATE.format(512): "leave no 512 columns",
    "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;"
    + ALLOCATE.format(32): "has relinquished its permit",
    FREE: "no allocation of 32 columns starts at",
    "": "the block ends without a tcgen05.dealloc",
}


@pytest.mark.parametrize("body", FAULTS, ids=range(len(FAULTS)))
def test_fault_in_tensor_memory(body):
    assert FAULTS[body] in report(START + body, x=np.zeros(128, np.int32))
