"""No legal schedule changes an answer. Inputs are small integers, so every order of summation
gives exactly NumPy's result."""

import math
import random

import numpy as np
import pytest

import tilewright as tw

STEPS = [1, 1, 2, 3, 4, 5, 8, 8, 16, 24, 64]

# Each has the shapes of its arguments, and a formula that NumPy can evaluate too.
PROGRAMS = {
    "matmul": (["mk", "kn"], lambda xp, a, b: a @ b),
    "transposed": (["km", "nk"], lambda xp, a, b: (a.T @ b.T).T),
    "dense": (["mk", "kn", "n"], lambda xp, a, b, c: xp.maximum(a @ b + c, 0)),
    "compared": (["mk", "kn"], lambda xp, a, b: a @ b > 0),
    "batched": (["bmk", "bkn"], lambda xp, a, b: a @ b),
    "row_maximum": (["mk"], lambda xp, a: xp.max(a - 9, axis=1)),
    "any_in_column": (["km"], lambda xp, a: xp.any(a > 2, axis=0)),
    "two_axis_sum": (["bmk", "k"], lambda xp, a, b: xp.sum(a + b, axis=(0, 2))),
    "joint": (["km", "km"], lambda xp, a, b: xp.sum(a, axis=0) - xp.max(a * b, axis=0)),
    "centred": (["mk"], lambda xp, a: a - xp.max(a, axis=1, keepdims=True)),
    "transpose_add": (["nm", "mn"], lambda xp, a, b: a.T + b),
}


def draw_loops(rng, axes, can_pack):
    loops = []
    for axis in rng.choices(axes, k=rng.randint(0, len(axes) + 2)):
        loop = {"axis": axis, "step": rng.choice(STEPS), "parallel": rng.random() < 0.4}
        loop["buffer"] = rng.random() < 0.15
        loop["unroll"] = rng.choice([1, 1, 1, 1, 1, 2])
        if rng.random() < 0.3:
            loop["shares"] = rng.randint(1, 3)
            loop["unit"] = math.gcd(loop["step"], rng.choice(STEPS))
        if can_pack and rng.random() < 0.25:
            loop["pack"] = [rng.choice(["lhs", "rhs"])]
        loops.append(loop)
    return loops


def draw_nest(rng, axes, can_pack, splits_left):
    nest = {"loops": draw_loops(rng, axes, can_pack)}
    if splits_left > 0 and rng.random() < 0.3:
        ends = [{"end": rng.randint(1, 20)}, {}]
        nest["split"] = rng.choice(axes)
        nest["segments"] = [end | draw_nest(rng, axes, can_pack, splits_left - 1) for end in ends]
    else:
        nest["loops"] += [{"axis": axis, "step": rng.choice(STEPS[:8])} for axis in axes]
    return nest


def draw_schedule(rng, name, axes, is_symbolic):
    if name == "centred":
        outer = [loop | {"buffer": False} for loop in draw_loops(rng, ["i"], False)]
        nest = {"loops": outer + draw_loops(rng, ["k"], False)}
    else:
        is_matmul = {"i", "j", "k"} <= set(axes)
        nest = draw_nest(rng, axes, is_matmul and not is_symbolic, 2)
    return nest | {"vector_axis": rng.choice(axes)}


@pytest.mark.sample(8)
@pytest.mark.parametrize("seed", range(450))
def test_random_schedule(seed, device):
    rng = random.Random(seed)
    name = list(PROGRAMS)[seed % len(PROGRAMS)]
    shapes, formula = PROGRAMS[name]
    floats = [np.float32, np.float32, np.float64, np.float16]
    dtype = rng.choice(
        [*floats, np.int16, np.int16] if name in ("matmul", "transposed", "dense") else floats
    )
    sizes = {"b": rng.randint(2, 3)} | {letter: rng.randint(2, 45) for letter in "mnk"}
    symbols = rng.sample("mnk", rng.choice([0, 0, 1, 3]))
    specs = [
        tw.Spec(tuple(size if size in symbols else sizes[size] for size in shape), dtype)
        for shape in shapes
    ]

    def function(*args):
        return formula(tw, *args)

    [kernel] = tw.jit(function).compile(*specs).kernels
    schedule = draw_schedule(rng, name, list(kernel.axes), bool(symbols))
    module = device.jit(function, schedule=schedule).compile(*specs)

    data = np.random.default_rng(seed)
    least = 1 if name in ("row_maximum", "joint", "centred") else 0
    for changed in ({}, {size: rng.choice([least, 1, 70]) for size in symbols}):
        sized = sizes | changed
        args = [data.integers(-3, 4, [sized[x] for x in shape]).astype(dtype) for shape in shapes]
        expected = formula(np, *(arg.astype(np.float64) for arg in args))
        result = ~expected if expected.dtype == bool else np.empty(expected.shape, dtype)
        if expected.dtype != bool:
            tw.reference.poison(result)
        module(*args, out=result)
        np.testing.assert_array_equal(result, expected.astype(result.dtype), err_msg=str(schedule))
