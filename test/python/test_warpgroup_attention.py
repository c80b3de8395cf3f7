"""Attention on sm_90a: tensor maps, and wgmma beside the softmax."""

import re

import numpy as np
import pytest
from harness import Device
from samples import LAYOUTS, ordinary
from test_warpgroups import check

import tilewright as tw

F16, BF16, F32 = tw.float16, tw.bfloat16, tw.float32
SIMULATED = Device("sim", "cuda:sm_90a")


def tiled(rows, keys, width, batches=("b0",), parts=None, **knobs):
    spread = [(axis, 1) for axis in batches] + [("j", parts)] * bool(parts)
    spread += [("i", rows), ("d", width)]
    loops = [{"axis": axis, "step": step, "parallel": True} for axis, step in spread]
    walked = [{"axis": "j", "step": keys}, {"axis": "k", "step": width}]
    return {"loops": loops + walked, "knobs": knobs}


def plain(xp, q, k, v):
    return xp.nn.attention(q, k, v)


def causal(xp, q, k, v):
    return xp.nn.attention(q, k, v, causal=True)


def masked(xp, q, k, v, mask):
    return xp.nn.attention(q, k, v, mask)


def heads(rng, count, queries, keys, width, dtype=BF16):
    return [ordinary(rng, (count, length, width), dtype) for length in (queries, keys, keys)]


@pytest.mark.parametrize(
    ("program", "width", "dtype"),
    [(plain, 64, F16), (causal, 128, BF16), (causal, 80, F16), (plain, 256, BF16)],
)
def test_default_schedules(hopper, program, width, dtype, rng):
    check(hopper, program, *heads(rng, 2, 70, 150, width, dtype))


@pytest.mark.parametrize("program", [plain, causal])
@pytest.mark.parametrize(
    "knobs", [{}, {"overlap": 1, "stages": 2, "group": 2}, {"overlap": 0, "stages": 5}], ids=str
)
def test_blocks_take_several_programs(hopper, program, knobs, rng):
    """No length is a multiple of its tile, and the last wave of programs is not whole."""
    check(hopper, program, *heads(rng, 3, 260, 200, 32), schedule=tiled(128, 32, 32, **knobs))


@pytest.mark.parametrize("offset", [-140, 45])
def test_queries_that_see_no_key_or_more(hopper, offset, rng):
    def shifted(xp, q, k, v):
        return xp.nn.attention(q, k, v, causal=True, offset=offset)

    check(hopper, shifted, *heads(rng, 3, 200, 100, 16), schedule=tiled(128, 32, 16))


@pytest.mark.parametrize(
    ("shape", "dtype", "maps"),
    [
        pytest.param((72, 160), tw.bool, 5, id="bool"),
        pytest.param((2, 72, 160), BF16, 5, id="bias"),
        pytest.param((72, 160), F32, 5, id="wide-bias"),
        pytest.param((2, 1, 160), tw.bool, 4, id="padded-keys"),
    ],
)
def test_masks(hopper, shape, dtype, maps, rng):
    mask = ordinary(rng, shape, dtype)
    mask[..., :130] = False if dtype == tw.bool else -np.inf
    mask[..., 1:5, :] = mask.flat[0]
    ptx = check(hopper, masked, *heads(rng, 2, 72, 160, 64), mask)
    assert ptx.count("prefetch.tensormap") == maps


def test_threads_load_a_mask_that_the_copy_engine_cannot_take(hopper, rng):
    args = *heads(rng, 2, 130, 77, 16), ordinary(rng, (130, 77), tw.bool)
    assert "ld.global" in check(hopper, masked, *args, schedule=tiled(128, 32, 16))


def test_grouped_heads_that_are_interleaved_in_memory(hopper, rng):
    q, k, v = (ordinary(rng, (2, 136, count, 32), F16).swapaxes(1, 2) for count in (4, 2, 2))
    check(hopper, causal, q, k, v)


def test_transposed_operands(hopper, rng):
    args = [x.mT.copy().mT for x in heads(rng, 2, 136, 72, 32)]
    check(hopper, plain, *args, schedule=tiled(128, 32, 32))


def test_a_softmax_of_the_users_own_with_an_epilogue(hopper, rng):
    def gated(xp, q, k, v, gate):
        scores = 5 * xp.tanh(xp.matmul(q, k.mT, dtype=F32) / 5)
        return xp.nn.attention(q, k, v, scale=0.3) * gate, xp.astype(xp.nn.softmax(scores), F16) @ v

    args = *heads(rng, 1, 64, 136, 32, F16), ordinary(rng, 32, F16)
    ptx = check(hopper, gated, *args)
    assert "mma.sync" not in ptx


def test_long_keys_are_split_over_idle_cores(hopper, rng):
    assert check(hopper, plain, *heads(rng, 1, 64, 2100, 16)).count(".entry") == 2


def test_infinities_past_the_end_do_not_leak(hopper, rng):
    q, k, v = heads(rng, 2, 64, 140, 16)
    k[:, 132:] = v[:, 132:] = np.inf
    assert np.isfinite(hopper.check(plain, q, k[:, :132], v[:, :132]).astype(F32)).all()


def test_symbolic_lengths(hopper, rng):
    specs = [tw.Spec(("b", length, 32), BF16) for length in "mnn"]
    module = hopper.compile(causal, *specs)
    assert "wgmma" in module.emit("ptx")
    for sizes in [(3, 260, 270), (1, 17, 5), (2, 40, 0), (0, 40, 8), (2, 3, 130)]:
        hopper.check_compiled(module, causal, *heads(rng, *sizes, 32))


@pytest.mark.sample(12)
@pytest.mark.parametrize("seed", range(60))
def test_random_sizes_masks_and_schedules(hopper, seed, rng):
    count, queries, keys = rng.integers(2, 4), rng.integers(40, 300), 16 * rng.integers(5, 14)
    width, offset = int(rng.choice([16, 24, 32, 64])), int(rng.integers(-39, 60))
    causality = {"causal": True, "offset": offset} if rng.random() < 0.6 else {}
    args = heads(rng, count, queries, keys - 3 * (seed % 4 == 0), width, [F16, BF16][seed % 2])
    if shape := [(), (queries, args[1].shape[1]), (count, 1, args[1].shape[1])][seed % 3]:
        args.append(ordinary(rng, shape, [tw.bool, args[0].dtype][rng.integers(2)]))
    choices = {"overlap": [0, 1, 2], "stages": [2, 3, 4], "group": [0, 1, 2], "parts": [0, 0, 128]}
    schedule = tiled(
        int(rng.choice([64, 128])),
        int(rng.choice([16, 32, 64])),
        1 << (width - 1).bit_length(),
        **{name: int(rng.choice(values)) for name, values in choices.items()},
    )
    check(hopper, lambda xp, *args: xp.nn.attention(*args, **causality), *args, schedule=schedule)


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        pytest.param("offset", {}, id="misaligned"),
        pytest.param("reversed", {}, id="backwards"),
        pytest.param("contiguous", {"schedule": tiled(64, 64, 16, wgmma=0)}, id="knob"),
        pytest.param("contiguous", {"schedule": tiled(32, 64, 16)}, id="short-tile"),
    ],
)
def test_other_operands_take_the_ordinary_path(hopper, layout, options, rng):
    q, k, v = heads(rng, 2, 64, 136, 16)
    ptx = check(hopper, plain, q, LAYOUTS[layout](k), v, wgmma=False, **options)
    assert "mma.sync" in ptx and "cp.async.cg" in ptx


@pytest.mark.parametrize(
    ("knobs", "message"),
    [({"overlap": 3}, "overlap must be from 0 to 2, not 3"), ({"group": -1}, "from 0 to 1024")],
)
def test_knobs_are_checked(knobs, message):
    specs = [tw.Spec((2, 512, 64), F16)] * 3
    with pytest.raises(tw.ScheduleError, match=f"in the schedule of attention_0: .*{message}"):
        SIMULATED.compile(plain, *specs, schedule=tiled(128, 128, 64, **knobs))


@pytest.mark.parametrize(
    ("program", "length", "width", "mask"),
    [
        (plain, 4096, 64, None),
        (causal, "n", 128, None),
        pytest.param(causal, 4000, 128, None, marks=pytest.mark.full),
        pytest.param(causal, 4096, 256, None, marks=pytest.mark.full),
        pytest.param(masked, 4096, 128, tw.bool, marks=pytest.mark.full),
        pytest.param(masked, 4096, 128, BF16, marks=pytest.mark.full),
    ],
)
def test_the_machine_code_of_long_sequences(program, length, width, mask):
    specs = [tw.Spec((64, length, width), BF16)] * 3
    specs += [tw.Spec((length, length), mask)] if mask else []
    kernels = SIMULATED.compile(program, *specs).emit("sass").split(".section\t.text.")
    (sass,) = (kernel for kernel in kernels if "HGMMA" in kernel)
    assert all(name in sass for name in ("UTMALDG", "USETMAXREG"))
    assert not re.search(r"\b(STL|LDL)\b", sass)
    # One wait for each product before, in and after the loop: ptxas has serialized none.
    waits = list(re.finditer(r"WARPGROUP\.DEPBAR\.LE gsb0, 0x(\d)", sass))
    assert [wait[1] for wait in waits] == ["0", "1", "0", "0"]
    overlapped = sass[waits[1].end() : waits[2].start()]
    assert overlapped.count("MUFU.EX2") >= 32


@pytest.fixture(scope="module")
def launch_by_hand():
    """Runs a kernel's PTX, after a change, with one block that takes all three programs."""
    rng = np.random.default_rng(0)
    q, k, v = heads(rng, 1, 384, 96, 32, F16)
    mask = ordinary(rng, (384, 96), tw.bool)
    args = q[0], k[0], v[0], mask
    module = SIMULATED.compile(masked, *args, schedule=tiled(128, 32, 32, (), stages=2))
    ptx, expected = module.emit("ptx"), module(*args)

    def launch(change):
        out = np.zeros_like(expected)
        boxes = [(q[0], 128, 64), (k[0], 32, 64), (v[0], 32, 64), (mask, 128, 32), (out, 16, 64)]
        maps = [tw.sim.TensorMap(array, (rows, 32), swizzle) for array, rows, swizzle in boxes]
        buffers = q, k, mask, v, out
        counters = tw.sim.launch(change(ptx), "attention_0", 1, 384, *buffers, 3, *maps)
        np.testing.assert_array_equal(out, expected)
        return counters

    return launch


def test_each_program_fetches_its_bytes_once_without_bank_conflicts(launch_by_hand):
    counters = launch_by_hand(lambda ptx: ptx)
    assert counters["global_load_bytes"] == 2 * 32 * (384 + 3 * 2 * 96) + 384 * 96
    assert counters["shared_bank_conflicts"] == 0


@pytest.mark.parametrize(
    ("step", "redundant"),
    [
        # One wait only ends a basic block. The producer's wait for room for the queries is
        # implied by that for the keys, in programs that have more tiles than there are stages.
        (r"\{ \.reg \.pred over[^}]*\}", 2),
        (r"mbarrier\.arrive\.expect_tx[^;]*;", 0),
        (r"@%p\d+ mbarrier\.arrive\.shared[^;]*;", 0),
        (r"wgmma\.(commit|wait)_group[^;]*;", 0),
        (r"wgmma\.fence[^;]*;", 1),  # in the loop, the first product's covers the second
    ],
    ids=["wait", "expect", "release", "products", "fence"],
)
def test_the_simulator_misses_no_missing_step(step, redundant, launch_by_hand):
    """Each of these, taken out in turn, is a fault."""
    places = []
    launch_by_hand(lambda ptx: places.extend(re.finditer(step, ptx)) or ptx)
    faults = 0
    for place in places:
        try:
            launch_by_hand(lambda ptx, place=place: ptx[: place.start()] + ptx[place.end() :])
        except tw.SimulationError:
            faults += 1
    assert 0 < faults == len(places) - redundant
