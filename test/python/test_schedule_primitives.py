"""tw.Schedule."""

import inspect
import json

import pytest
from programs import dense, dense_inputs
from samples import ordinary

import tilewright as tw


def blocked():
    schedule = tw.Schedule(warps=2)
    schedule.tile("i", {"i1": 4}).tile("j", {"j1": 32, "j2": 16}).strip_mine("k", {"k1": 24})
    schedule.interchange(["j", "k", "i", "j1", "k1", "i1", "j2"])
    schedule.parallelize(["j"]).buffer_at("j").pack_at("k", 1).unroll({"k1": 3})
    return schedule.vectorize(["i1", "j2"])


def split():
    schedule = tw.Schedule(dims=["m", "n", "r"]).split("m", {"top": 0, "rest": 40})
    schedule.tile("n", {"n1": 16}).vectorize(["n1"]).parallelize(["top"])
    schedule.tile("m", {"m1": 4}, root="top").interchange(["n", "m", "r", "m1", "n1"], root="./top")
    return schedule.unroll({"r": 2}, root="rest")


def dictionary():
    loops = {
        "n": {"parallelize": True, "buffer": "default"},
        "r": {"pack": (1, None, False)},
        "m": {"vectorize": False},
        "r#depth": {"unroll": 3},
        "n#32": {"vectorize": None},
    }
    return tw.Schedule(loops, dims=["m", "n", "r"], sample={"depth": 24})


NESTS = {
    blocked: """
        warps = 2
        parallel for j step 32:  # buffer
          for k step 24:  # pack rhs
            for i step 4:
              for j step 16:
                for k step 1:  # unroll 3
                  tile i=4 j=16 k=1""",
    split: """
        m[0:40]:
          for n step 16:
            parallel for m step 4:
              for r step 1:
                for m step 1:
                  tile m=1 n=16 r=1
        m[40:]:
          for m step 1:
            for n step 16:
              for r step 1:  # unroll 2
                tile m=1 n=16 r=1""",
    dictionary: """
        parallel for n step 32:  # buffer
          for r step 24:  # pack rhs
            for m step 1:
              for r step 1:  # unroll 3
                tile m=1 n=32 r=1""",
}


@pytest.mark.parametrize("make", NESTS)
def test_a_schedule_prints_as_a_loop_nest(make):
    assert str(make()) == inspect.cleandoc(NESTS[make])


@pytest.mark.parametrize("make", NESTS)
def test_the_same_schedule_runs_on_every_device(make, device, rng):
    device.check(dense, *dense_inputs(rng), schedule=make())


def test_printing_follows_what_is_named():
    elementwise = (
        tw.Schedule().tile("i", {"a": 8}).interchange(["i", "a"], root="op").vectorize("a")
    )
    assert str(elementwise) == "for i step 8:\n  tile i=8"
    sampled = tw.Schedule({"m[:n:]": {}, "m[:]": {}}, dims=["m"], sample={"n": 2})
    assert json.loads(sampled.to_json(["i"]))["segments"][0] == {
        "end": 2,
        "loops": [{"axis": "i", "step": 1}],
    }


def test_the_module_has_the_schedule(rng):
    module = tw.jit(lambda *xs: dense(tw, *xs), schedule=blocked()).compile(*dense_inputs(rng))
    assert module.kernels[0].schedules == (json.loads(blocked().to_json()),)


def test_schedules_by_name_take_the_axes_of_their_kernels(device, rng):
    def program(xp, x, w):
        return xp.sum(xp.tanh(x) @ w, axis=0)

    schedules = {
        "elementwise_0": tw.Schedule().tile("i", {"lanes": 8}).vectorize(["lanes"]),
        "matmul_1": tw.Schedule().vectorize(["j"]).interchange(["i", "k", "j"]),
    }
    device.check(program, ordinary(rng, (9, 20)), ordinary(rng, (20, 7)), schedule=schedules)


@pytest.mark.parametrize("dtype", [tw.float32, tw.float16], ids=str)
@pytest.mark.parametrize("operands", [[0], [1], [0, 1]], ids=str)
def test_a_fused_producer_has_no_kernel(operands, dtype, device, rng):
    def program(xp, x, w, b):
        return xp.cos(x * 2) @ xp.exp(w + b) + b

    schedule = tw.Schedule().tile("i", {"i1": 16}).tile("j", {"j1": 16}).tile("k", {"k1": 16})
    schedule.vectorize(["i1", "j1", "k1"])
    for operand in operands:
        schedule.fuse_producer_at("ij"[operand], operand)
    inputs = dense_inputs(rng, dtype)
    module = device.compile(program, *inputs, schedule={"matmul_2": schedule})
    kept = [f"elementwise_{operand}" for operand in (0, 1) if operand not in operands]
    assert [kernel.name for kernel in module.kernels] == [*kept, "matmul_2"]
    device.check_compiled(module, program, *inputs)


def test_a_convolution_fuses_its_padding(device, rng):
    def program(xp, x, w):
        return xp.nn.conv2d(x, w, padding=1, layout="NHWC")

    inputs = ordinary(rng, (1, 6, 7, 3)), ordinary(rng, (3, 3, 3, 8))
    device.check(program, *inputs, schedule=tw.Schedule().fuse_producer_at("i", 0))


@pytest.mark.parametrize(
    "program",
    [lambda x, w: tw.cumulative_sum(x, axis=1) @ w, lambda x, w: ((e := tw.exp(x)), e @ w)],
)
def test_a_producer_that_must_be_stored_is_refused(program, rng):
    function = tw.jit(program, schedule={"matmul_1": tw.Schedule().fuse_producer_at("i", 0)})
    with pytest.raises(tw.ScheduleError, match="producer of lhs cannot be fused"):
        function(*dense_inputs(rng)[:2])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda s: s.tile("z", {"z1": 4}), "no loop 'z'"),
        (lambda s: s.tile("i", {"a": 4, "b": 8}), "larger than 'i#4'"),
        (lambda s: s.tile("i", {"a": 2.5}), "an integer"),
        (lambda s: s.tile("i", [4]), "a dictionary"),
        (lambda s: s.interchange(["i", "j"]), "each of i, j, k once"),
        (lambda s: s.vectorize(["i"]), "must be vectorized"),
        (lambda s: s.unroll({"k": 0}), "below 1"),
        (lambda s: s.unroll({"k": 2}, root="./none"), "no segment"),
        (lambda s: s.split("i", {"a": 3, "b": 9}), "skipped"),
        (lambda s: s.pack_at("k", 2), "0 or 1"),
        (lambda s: s.split("i", {"a": 0}).fuse_producer_at("j", 0, "a"), "inside a segment"),
    ],
)
def test_a_bad_primitive_is_refused(edit, message, rng):
    with pytest.raises(tw.ScheduleError, match=message):
        tw.jit(tw.matmul, schedule=edit(tw.Schedule()))(*dense_inputs(rng)[:2])


def test_an_error_names_the_line_of_its_primitive():
    schedule = tw.Schedule()
    line = schedule.unroll({"k": 0}) and inspect.currentframe().f_lineno
    with pytest.raises(tw.ScheduleError, match=f"test_schedule_primitives.py:{line}:"):
        str(schedule)


def test_a_schedule_beyond_the_chip_is_refused_with_the_numbers(rng):
    function = tw.jit(tw.matmul, target="cuda:sm_80", schedule=tw.Schedule(warps=64))
    with pytest.raises(tw.ScheduleError, match="from 1 to 32, not 64"):
        function.compile(*dense_inputs(rng)[:2])
