"""Each kind of fault is reported, with its thread and its line, and right kernels have none."""

import numpy as np
import pytest
from ptx_producers import handwritten, llvm, nvidia

import tilewright as tw

TILE = ".shared .align 16 .b32 tile[64]; .shared .align 16 .b32 next[64];"
# Line 10. %d0 is the thread's element of x, and %r0 is its element of the tile.
OWN = "mad.wide.u32 %d0, %t, 4, %a0; mov.u32 %r0, tile; mad.lo.u32 %r0, %t, 4, %r0;\n"


def run(body, grid=1, block=64, x=None, **options):
    """The body starts at line 11."""
    x = np.arange(64, dtype=np.int32) if x is None else x
    return tw.sim.launch(
        handwritten(OWN + body, "x", declarations=TILE), "k", grid, block, x, **options
    )


def report(body, **options):
    with pytest.raises(tw.SimulationError) as caught:
        run(body, **options)
    return str(caught.value)


FAULTS = {
    "ld.global.u32 %r1, [%d0+4];": "global read of 4 bytes in kernel 'k', thread (63,0,0)",
    "st.u8 [%d0+-1], 0;": "at offset -1 of argument 1 (256 bytes)",
    "ld.u32 %r1, [0];": "the address 0x0 is near nothing",
    "st.shared.u32 [%r0+4], 0;": "at offset 256 of tile (256 bytes)",
    ".local .b32 stack[2]; ld.local.u32 %r1, [stack+8];": "out-of-bounds local read",
    "ld.param.u32 %r1, [x+8];": "out-of-bounds param read",
    "ld.global.v2.u32 {%r1, %r2}, [%d0];": "misaligned global read of 8 bytes",
    "ld.shared.u16 %h0, [%r0+1];": "misaligned shared read",
    "cp.async.ca.shared.global [tile], [%a0], 4, 8;": "it reads 8 bytes for a copy of 4",
    "setp.eq.u32 %p0, %t, 41; @%p0 trap;": "trap in kernel 'k', thread (41,0,0) of block (0,0,0)",
    "shfl.sync.idx.b32 %r1, %t, 0, 31, 0xFFFF;": "leaves out lane 16 itself",
    "bar.sync 16;": "invalid barrier",
    "bar.sync 0, 96;": "warp 1 waits at barrier 0",
    "shr.u32 %r1, %t, 5; bar.sync %r1;": "deadlock",
    "setp.lt.u32 %p0, %t, 8; @%p0 bar.warp.sync -1; bar.sync 0;": "lanes 0x000000ff of warp 0 wait",
    "setp.eq.u32 %p0, %t, 3; @%p0 exit; movmatrix.sync.m8n8.trans.b16 %r1, %t;": "all 32 lanes",
    "again: bra again;": "step limit reached",
    "again: ld.volatile.u32 %r1, [%d0]; bra again;": "more than 100000 warp instructions",
}


@pytest.mark.parametrize("body", FAULTS)
def test_fault(body):
    text = report(body, step_limit=100_000)
    assert text.startswith("<ptx>:11:1: error: ")
    assert FAULTS[body] in text


def test_endless_recursion():
    ptx = handwritten("call f;", declarations=".func f() { call f; }")
    with pytest.raises(tw.SimulationError, match="stack overflow"):
        tw.sim.launch(ptx, "k", 1, 1)


def test_dynamic_shared_memory_has_its_exact_size():
    ptx = handwritten("st.shared.u8 [pool+100], 0;", declarations=".extern .shared .b8 pool[];")
    tw.sim.launch(ptx, "k", 1, 1)
    tw.sim.launch(ptx, "k", 1, 1, shared_bytes=101)
    with pytest.raises(tw.SimulationError, match=r"of dynamic shared memory \(100 bytes\)"):
        tw.sim.launch(ptx, "k", 1, 1, shared_bytes=100)


def test_a_register_starts_as_poison():
    x = np.zeros(64, np.float32)
    run("st.u32 [%d0], %r1; mov.u32 %r1, 0;", grid=4, x=x)
    assert np.isnan(x).all()


ALL_BUT_41 = "setp.ne.u32 %p0, %t, 41; @%p0 st.shared.u32 [%r0], -1;\n"
UNINITIALIZED = {
    ALL_BUT_41 + "ld.shared.u32 %r1, [%r0];": "thread (41,0,0)",
    "st.shared.u16 [%r0], 1; ld.shared.u32 %r1, [%r0];": "at offset 2 of tile",
    "atom.shared.add.u32 %r1, [%r0], 1;": "uninitialized shared read of 4 bytes",
    ".local .b32 own[2]; st.local.u32 [own], 1; ld.local.u32 %r1, [own+4];": "local read",
    # Only the third read matters, and only as an address, a sign or a truth.
    "ld.shared.u32 %r2, [%r0];\nld.shared.u32 %r2, [%r0];\nld.shared.u32 %r1, [next];": "line 13",
    "ld.shared.u32 %r1, [%r0]; ld.shared.u32 %r1, [%r1+1024];": "uninitialized shared read",
    "ld.shared.u32 %r1, [%r0]; max.s32 %r1, %r1, 0;": "uninitialized shared read",
    "ld.shared.u32 %r1, [%r0]; min.u32 %r1, %r1, 1;": "uninitialized shared read",
}


@pytest.mark.parametrize("body", UNINITIALIZED, ids=range(len(UNINITIALIZED)))
def test_an_uninitialized_read_that_matters(body):
    x = np.arange(64, dtype=np.int32)
    assert UNINITIALIZED[body] in report(body + "st.u32 [%d0], %r1;", x=x)
    np.testing.assert_array_equal(x, np.arange(64))


def test_an_uninitialized_read_that_does_not_matter_is_counted():
    x = np.zeros(64, np.int32)
    counters = run(ALL_BUT_41 + "ld.shared.u32 %r1, [%r0]; @%p0 st.u32 [%d0], %r1;", grid=3, x=x)
    assert counters["uninitialized_reads"] == 3
    np.testing.assert_array_equal(x, np.where(np.arange(64) == 41, 0, -1))


@pytest.mark.parametrize(
    "add", ["ld.u32 %r1, [%d0]; st.u32 [%d0+256], %r1;", "red.add.u32 [%d0], 1;"]
)
def test_uninitialized_global_memory(add):
    x = tw.sim.Uninitialized(np.zeros(128, np.int32))
    assert "at offset 0 of argument 1" in report(add, x=x)
    assert "uninitialized_reads" not in run("st.u32 [%d0], -1;" + add, x=x)


REVERSE = """__device__ inline float at(const float *tile, int i) { return tile[i]; }
__device__ inline float mirrored(const float *tile, int i) { return at(tile, 63 - i); }
extern "C" __global__ void reverse(float *x) {
  __shared__ float tile[64];
  tile[threadIdx.x] = x[threadIdx.x];
  x[threadIdx.x] = mirrored(tile, threadIdx.x);
}"""


@pytest.mark.parametrize(
    ("produce", "option", "read"),
    [
        (nvidia, "-lineinfo", r"kernel.cu:1:\d+, inlined at \S*kernel.cu:6:"),
        (llvm, "-gline-tables-only", r"\S+:1:"),
    ],
    ids=["nvidia", "llvm"],
)
def test_both_accesses_of_a_race_have_their_source_lines(produce, option, read):
    with pytest.raises(tw.SimulationError) as caught:
        tw.sim.launch(produce(REVERSE, "sm_80", option), "reverse", 1, 64, np.ones(64, np.float32))
    caught.match(r"line \d+ \(\S+:5:\d+\): st\.shared")
    caught.match(rf"line \d+ \(\S*{read}\d+.*\): ld\.shared")


def test_printf(capfd):
    source = r"""extern "C" __global__ void greet(const float *x) {
        printf("%s %d.%u: %5.2f%% %-4x|%lld %c%*d\n", "block", blockIdx.x, threadIdx.x,
               x[threadIdx.x], 255, -1LL << 40, 'z', 3, 7);
    }"""
    tw.sim.launch(nvidia(source), "greet", 5, 2, np.float32([0.5, -3]))
    expected = [
        f"block {block}.{thread}: {x:5.2f}% ff  |{-1 << 40} z  7"
        for block in range(5)
        for thread, x in enumerate([0.5, -3])
    ]
    assert capfd.readouterr().out.splitlines() == expected


def only(thread, text):
    return f"setp.eq.u32 %p0, %t, {thread}; @%p0 {text}\n"


WRITE, READ = "st.{0}.u32 [{1}], 7;", "ld.{0}.u32 %r1, [{1}];"
PLACES = [("shared", "tile"), ("global", "%a0")]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("first", "second"), [(0, 5), (5, 0), (3, 40), (40, 3)])
@pytest.mark.parametrize(
    "accesses",
    [
        (WRITE, READ),
        (READ, WRITE),
        (WRITE, "st.{}.u8 [{}+3], 9;"),
        ("red.{}.add.u32 [{}], 1;", READ),
    ],
)
def test_races_are_found_whichever_thread_runs_first(place, first, second, accesses):
    earlier, later = (
        only(first, accesses[0].format(*place)),
        only(second, accesses[1].format(*place)),
    )
    text = report(earlier + later)
    assert f"data race on {place[0]} memory" in text
    assert all(part in text for part in (f"({first},0,0)", f"({second},0,0)", "line 11", "line 12"))

    run(earlier + "bar.sync 0;" + later)
    run(earlier + "barrier.sync 3, 64;" + later)
    report(earlier + "shfl.sync.idx.b32 %r2, %t, 0, 31, -1;" + later)
    (run if first // 32 == second // 32 else report)(earlier + "bar.warp.sync -1;" + later)


def test_a_write_races_with_any_of_many_readers():
    halves = "setp.lt.u32 %p1, %t, 16; selp.u32 %r2, 0xFFFF, 0xFFFF0000, %p1; bar.warp.sync %r2;\n"
    write = only(20, "st.shared.u32 [tile], 1;")
    assert "thread (0,0,0)" in report("ld.shared.u32 %r1, [tile];" + halves + write, block=32)
    run("setp.ge.u32 %p2, %t, 16; @%p2 ld.shared.u32 %r1, [tile];" + halves + write, block=32)


def test_neighbouring_bytes_and_equal_values_do_not_race():
    x = np.zeros(64, np.uint8)
    run("cvt.u64.u32 %d1, %b; add.u64 %d1, %d1, %a0; st.u8 [%d1], %b;", grid=64, x=x)
    np.testing.assert_array_equal(x, np.arange(64))
    run("st.u32 [%a0], 5; ld.u32 %r1, [%a0];", grid=3)


def test_races_between_blocks_repeat_and_change_nothing():
    x = np.arange(64, dtype=np.int32)
    body = "mad.wide.u32 %d1, %b, 4, %a0; ld.u32 %r1, [%d1+4];\nst.u32 [%d1], %r1;"
    (text,) = {report(body, grid=63, block=1, x=x) for _ in range(20)}
    assert (
        "12:1: error: data race on global memory in kernel 'k', thread (0,0,0) of block (1,0,0)"
        in text
    )
    assert "the read by thread (0,0,0) of block (0,0,0) at line 11" in text
    np.testing.assert_array_equal(x, np.arange(64))


def test_the_first_faulting_block_is_reported():
    body = "mad.wide.u32 %d1, %b, 4, %a0; st.u32 [%d1], %b;"
    assert all("block (64,0,0)" in report(body, grid=500, block=1) for _ in range(20))


@pytest.mark.parametrize(
    ("store", "load"), [("release", "acquire"), ("relaxed", "acquire"), ("release", "relaxed")]
)
@pytest.mark.parametrize(("writer", "reader"), [(0, 1), (1, 0), (40, 2)])
def test_a_flag_orders_only_with_release_and_acquire(store, load, writer, reader):
    body = f"""{only(reader, "bra wait;")}{only(writer, "st.u32 [%a0+4], 9;")}
               @%p0 st.{store}.gpu.u32 [%a0], 1; exit;
        wait:  ld.{load}.gpu.u32 %r1, [%a0]; setp.eq.u32 %p1, %r1, 0; @%p1 bra wait;
               ld.u32 %r1, [%a0+4];"""
    if "relaxed" in (store, load):
        assert "data race" in report(body)
    else:
        run(body)


COPY = "cp.async.ca.shared.global [%r0], [%d0], 4; cp.async.commit_group;\n"


@pytest.mark.parametrize(
    "access", ["ld.shared.u32 %r1, [%r0];", "st.shared.u32 [%r0], -5;", "st.u32 [%d0], -5;"]
)
def test_a_copy_owns_its_bytes_until_it_is_waited_for(access):
    for too_little in ("", "bar.sync 0;", "cp.async.wait_group 1;"):
        assert "races with the asynchronous" in report(COPY + too_little + access)
    for enough in (
        "cp.async.wait_all;",
        "cp.async.commit_group; bar.sync 0; cp.async.wait_group 1;",
    ):
        run(COPY + enough + access)


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("frob.u32 %r1;", 1, "does not know the instruction 'frob.u32'"),
        ("add.fast.f32 %r1, %r1, %r1;", 1, "the modifier '.fast'"),
        ("mul.wide.u64 %d1, %d1, %d1;", 1, "cannot have the type .u64"),
        ("add.u32 %r1, %r1, %r1, %r1;", 1, "takes 3 operands, but has 4"),
        ("add.u32 %r1, %r1;", 1, "needs more than 2 operands"),
        ("add.u32 %r1, %r10, 1;", 14, "'%r10' is not declared"),
        ("add.u32 %r1, %d1, 1;", 14, "'%d1' is a .b64 register"),
        ("bra nowhere;", 5, "there is no label 'nowhere'"),
        ("ld.global.u32 %r1, [tile];", 1, "'tile', which is in shared memory"),
        ("mov.u32 %r1, 0x1G;", 14, "not a number"),
    ],
)
def test_bad_text_is_a_located_error(text, column, message):
    with pytest.raises(tw.InputError) as caught:
        run(text)
    assert str(caught.value).startswith(f"<ptx>:11:{column}: error: ")
    assert message in str(caught.value)
