"""Schedules written by hand give the same answers as the default ones, on every device."""

import json

import numpy as np
import pytest
from programs import dense, dense_inputs
from samples import ordinary

import tilewright as tw


def loop(axis, step, **settings):
    return {"axis": axis, "step": step, **settings}


TILE = [loop("i", 4), loop("j", 16), loop("k", 2)]

MATMUL_SCHEDULES = {
    "blocked": {
        "loops": [loop("i", 32, parallel=True), loop("j", 32, parallel=True), loop("k", 16)]
    },
    "packed": {
        "loops": [
            loop("j", 32, parallel=True),
            loop("k", 16, pack=["rhs"]),
            loop("i", 8, pack=["lhs"]),
            loop("j", 16),
            loop("k", 1, unroll=4),
        ]
    },
    "steps_that_do_not_divide": {
        "loops": [
            loop("i", 21, parallel=True),
            loop("k", 11),
            loop("i", 5),
            loop("j", 12),
            loop("k", 3),
        ]
    },
    "sequential": {"loops": TILE},
    "split_rows": {
        "loops": [loop("j", 32, parallel=True)],
        "split": "i",
        "segments": [{"end": 24, "loops": TILE}, {"loops": [loop("i", 1), loop("k", 8)]}],
    },
    "split_reduction": {
        "loops": [loop("i", 16, parallel=True), loop("j", 16, parallel=True)],
        "split": "k",
        "segments": [{"end": 32, "loops": [loop("k", 16)]}, {"loops": [loop("k", 1)]}],
    },
    "reduction_outermost": {"loops": [loop("k", 16), loop("i", 8), loop("j", 16), loop("k", 4)]},
    "parallel_below_reduction": {
        "loops": [loop("k", 16), loop("i", 16, parallel=True), loop("j", 32, parallel=True)]
    },
    "inner_parallel": {"loops": [loop("i", 16), loop("j", 16, parallel=True), loop("k", 8)]},
    "buffered": {
        "loops": [loop("i", 16, parallel=True), loop("j", 32), loop("k", 16, buffer=True), *TILE]
    },
    "vectors_along_rows": {
        "loops": [loop("j", 4), loop("i", 16), loop("k", 1)],
        "vector_axis": "i",
    },
}


@pytest.mark.parametrize(
    "dtype", [tw.float32, pytest.param(tw.float16, marks=pytest.mark.sample(3))], ids=str
)
@pytest.mark.parametrize("name", MATMUL_SCHEDULES)
def test_matmul(device, name, dtype, rng):
    device.check(dense, *dense_inputs(rng, dtype), schedule=MATMUL_SCHEDULES[name])


@pytest.mark.sample(3)
@pytest.mark.parametrize("name", MATMUL_SCHEDULES)
def test_symbolic_matmul(device, name, rng):
    specs = tw.Spec(("m", "k")), tw.Spec(("k", "n")), tw.Spec("n")
    module = device.compile(dense, *specs, schedule=MATMUL_SCHEDULES[name])
    for m, n, k in [(45, 70, 53), (3, 2, 5), (30, 17, 0)]:
        device.check_compiled(module, dense, *dense_inputs(rng, m=m, n=n, k=k))


def row_schedules(row, column):
    return {
        "reduction_outermost": {"loops": [loop(column, 16), loop(row, 8)]},
        "inner_parallel": {"loops": [loop(row, 16), loop(row, 4, parallel=True), loop(column, 32)]},
        "split": {
            "loops": [loop(row, 4, parallel=True)],
            "split": column,
            "segments": [{"end": 64, "loops": [loop(column, 32)]}, {"loops": [loop(column, 1)]}],
        },
    }


@pytest.mark.parametrize("name", row_schedules("", ""))
@pytest.mark.parametrize(
    "program",
    [lambda xp, x: xp.sum(x * x, axis=1) + 1, lambda xp, x: xp.exp(x.T)],
    ids=["reduction", "elementwise"],
)
def test_other_kernels(device, program, name, rng):
    x = ordinary(rng, (77, 83))
    (kernel,) = device.compile(program, x).kernels
    device.check(program, x, schedule={kernel.name: row_schedules(*kernel.axes)[name]})


def test_the_module_records_the_schedule_that_was_given(device, rng):
    schedule = MATMUL_SCHEDULES["blocked"]
    (kernel,) = device.compile(dense, *dense_inputs(rng), schedule=schedule).kernels
    assert kernel.axes == ("i", "j", "k")
    assert [given["loops"] for given in kernel.schedules] == [schedule["loops"]]


def test_the_default_schedule_can_be_passed_back(device, rng, tmp_path):
    inputs = dense_inputs(rng)
    text = device.compile(dense, *inputs).emit("schedule")
    (tmp_path / "s.json").write_text(text)
    for schedule in (text, json.loads(text), tmp_path / "s.json"):
        device.check(dense, *inputs, schedule=schedule)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ({"conv": {"loops": TILE}}, "conv"),
        ({"loops": [loop("z", 4)]}, "'z'"),
        ({"loops": [loop("i", 0)]}, "step"),
        ('{"loops": [', "<schedule>"),
        ("missing.json", "missing.json"),
    ],
)
def test_a_bad_schedule_is_refused(schedule, message, rng):
    with pytest.raises(tw.ScheduleError, match=message):
        tw.jit(lambda x, w, b: x @ w + b, schedule=schedule)(*dense_inputs(rng))


def test_a_misspelled_knob_is_refused():
    with pytest.raises(tw.ScheduleError, match=r"no knob 'warp'\n.*warps"):
        tw.jit(tw.exp, schedule=tw.Schedule(warp=4)).compile(tw.Spec(8))


def test_a_refusal_to_pack_names_its_loop():
    schedule = {"loops": [loop("j", 32) | {"pack": ["rhs"]}, *TILE]}
    specs = tw.Spec((8, "depth"), tw.float32), tw.Spec(("depth", 64), tw.float32)
    with pytest.raises(tw.ScheduleError, match="'pack' on the loop over 'j' with step 32: cannot"):
        tw.jit(tw.matmul, schedule=schedule).compile(*specs)


def test_a_schedule_without_a_name_passes_over_kernels_that_prepare(device, rng):
    x = rng.standard_normal((3001, 70), np.float32)
    schedule = tw.Schedule().tile("i", {"lanes": 32}).interchange(["i", "k", "lanes"])
    schedule.vectorize(["lanes"])
    for program, args, given in [
        (lambda xp, x: xp.var(x, axis=0), [x], schedule),
        (lambda xp, x, at: xp.take(x, at, axis=0), [x, np.arange(9)], {"loops": [loop("i", 2)]}),
    ]:
        module = device.compile(program, *args, schedule=given)
        first, last = (kernel.schedules[0]["loops"] for kernel in module.kernels)
        assert last[0] in (loop("i", 32), loop("i", 2)) and first != last
        device.check_compiled(module, program, *args)
